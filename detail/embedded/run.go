package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster/detail"
)

// Bulk runs are ingested as files and excised, and their keys sort before all
// that goes through the memtable. So Pebble's compactions never rewrite them.
const (
	bulkRegion  = 'b'
	smallRegion = 's'
)

// run is the rows of one load, or of several exported ones, in Pebble. It
// exists once the catalog names it.
type run struct {
	ID      uint64       `json:"id"`
	Bulk    bool         `json:"bulk,omitempty"`
	Bytes   int64        `json:"bytes"`
	Rows    uint64       `json:"rows"` // of members
	Tables  []table      `json:"tables"`
	Pending *detail.Load `json:"pending,omitempty"` // the journal entry, until exported
	// LastLoad is the highest id of its loads, and Above is above the Seq of each
	// member row. Format 1 recorded neither, and they are 0 then.
	Above    uint64        `json:"above,omitempty"`
	LastLoad detail.LoadID `json:"last_load,omitempty"`
	Ages     *ages         `json:"ages,omitempty"`
}

func runPrefix(dst []byte, region byte, id uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, region), id)
}

func (r *run) region() byte {
	if r.Bulk {
		return bulkRegion
	}
	return smallRegion
}

func (r *run) keys() pebble.KeyRange {
	return pebble.KeyRange{Start: runPrefix(nil, r.region(), r.ID), End: runPrefix(nil, r.region(), r.ID+1)}
}

const pairBytes = 16

func (r *run) appendKey(dst []byte, t table, last pair) []byte {
	dst = append(append(runPrefix(dst, r.region(), r.ID), t.Dim...), 0, byte(t.Kind))
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, last.item), last.member)
}

// runPart reads a run through a query's iterator.
type runPart struct {
	run   *run
	query *query
}

func (p runPart) tables() []table { return p.run.Tables }

func (p runPart) block(t table, from pair, _ *[]byte) ([]byte, error) {
	q := p.query
	q.key = p.run.appendKey(q.key[:0], t, from)
	if !q.iter.SeekGE(q.key) || !bytes.HasPrefix(q.iter.Key(), q.key[:len(q.key)-pairBytes]) {
		return nil, q.store.describe(q.iter.Error())
	}
	block, err := q.iter.ValueAndErr()
	return block, q.store.describe(err)
}

func (p runPart) appendBounds(dst []pair, t table) ([]pair, error) {
	for from := (pair{}); ; from = dst[len(dst)-1].next() {
		if block, err := p.block(t, from, nil); block == nil {
			return dst, err
		}
		key := p.query.iter.Key()
		key = key[len(key)-pairBytes:]
		dst = append(dst, pair{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])})
	}
}

// runSink writes a run's blocks through set, and notes what it holds.
type runSink struct {
	run *run
	set func(key, value []byte) error
	key []byte
}

func (s *runSink) put(t table, last pair, block []byte) error {
	if n := len(s.run.Tables); n == 0 || s.run.Tables[n-1] != t {
		s.run.Tables = append(s.run.Tables, t)
	}
	if s.run.Bytes += int64(len(block)); t.Kind == memberKind {
		s.run.Rows += uint64(rowsIn(block))
	}
	s.key = s.run.appendKey(s.key[:0], t, last)
	return s.set(s.key, block)
}

// draftRun is a run that has been built, and that the catalog does not name yet.
// If it never does, a bulk one is dropped at the next opening.
type draftRun struct {
	*run
	batch *pebble.Batch
}

// buildRun builds a run of about size bytes. Unless it fails, the caller closes its batch.
func (s *Store) buildRun(ctx context.Context, b *builder, size int64) (draftRun, error) {
	r := draftRun{&run{ID: s.lastRun.Add(1), Bulk: size >= s.options.bulkBytes()}, s.db.NewBatch()}
	var err error
	if r.Bulk {
		err = s.ingest(ctx, b, r.run)
	} else {
		err = b.build(ctx, &runSink{run: r.run, set: func(key, value []byte) error { return r.batch.Set(key, value, nil) }})
	}
	if r.Above, r.Ages = b.above, b.ages.result(); err != nil {
		return r, errors.Join(err, r.batch.Close())
	}
	return r, nil
}

// dropDraft frees the space of a run that will not be named. If it cannot, the next opening does.
func (s *Store) dropDraft(ctx context.Context, r draftRun) {
	if r.Bulk {
		_ = s.db.Excise(context.WithoutCancel(ctx), r.keys())
	}
}

// viewWith returns a query in which a draft's blocks can be read too.
func (s *Store) viewWith(r draftRun) (view *query, closeView func(), err error) {
	// Only an indexed batch can be read, and loads that nobody previews need not pay for one.
	indexed := s.db.NewIndexedBatch()
	s.mu.Lock()
	defer s.mu.Unlock()
	view = &query{store: s, catalog: s.catalog}
	if err = indexed.Apply(r.batch, nil); err == nil {
		view.iter, err = indexed.NewIter(nil)
	}
	if err != nil {
		return nil, nil, s.describe(errors.Join(err, indexed.Close()))
	}
	return view, func() {
		view.close()
		_ = indexed.Close() // it was never committed
	}, nil
}

// addRun commits a run together with edit.
func (s *Store) addRun(ctx context.Context, r draftRun, edit func(*catalog) error) error {
	return s.update(ctx, r.batch, func(next *catalog) error {
		next.Runs, next.LastRun = append(next.Runs, r.run), max(next.LastRun, r.ID)
		return edit(next)
	})
}

func (s *Store) ingest(ctx context.Context, b *builder, r *run) error {
	path, file, err := s.createTemp()
	if err != nil {
		return err
	}
	defer func() { _ = s.fs.Remove(path) }() // already gone if Pebble took it

	// Writing back as it goes hides most of the final sync.
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: 4 << 20})
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.pebble.MakeWriterOptions(0, s.db.TableFormat()))
	err = b.build(ctx, &runSink{run: r, set: w.Set})
	if closeErr := w.Close(); err == nil && closeErr != nil {
		err = fmt.Errorf("writing the store: %w", closeErr)
	}
	if err != nil || len(r.Tables) == 0 {
		return err
	}
	return s.describe(s.db.Ingest(ctx, []string{path}))
}

// dropUnlisted removes the bulk runs that a crash left outside the catalog.
func (s *Store) dropUnlisted(ctx context.Context) error {
	levels, err := s.db.SSTables()
	if err != nil {
		return err
	}
	listed := map[uint64]bool{}
	for _, r := range s.catalog.Runs {
		listed[r.ID] = true
	}
	for _, level := range levels {
		for _, file := range level {
			if key := file.Smallest.UserKey; key[0] == bulkRegion {
				if r := (run{ID: binary.BigEndian.Uint64(key[1:]), Bulk: true}); !listed[r.ID] {
					err = errors.Join(err, s.db.Excise(ctx, r.keys()))
				}
			}
		}
	}
	return err
}
