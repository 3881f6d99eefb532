package embedded

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/roster/roster/detail"
)

// A backup is the catalog, a table file for each bulk run, and one for all small runs.
const (
	catalogFile = "catalog.json"
	smallFile   = "small.sst"
)

// runsByFile leaves out runs with no keys.
func (c *catalog) runsByFile() map[string][]*run {
	files := map[string][]*run{}
	for _, r := range slices.SortedFunc(slices.Values(c.Runs), func(a, b *run) int { return cmp.Compare(a.ID, b.ID) }) {
		name := smallFile
		if r.Bulk {
			name = fmt.Sprintf("run-%d.sst", r.ID)
		}
		if len(r.Tables) > 0 {
			files[name] = append(files[name], r)
		}
	}
	return files
}

// Backup writes the store as it is at one moment, while loads and merges go on. It
// reads each block, so damage to the store fails it. put makes one file of what write gives.
func (s *Store) Backup(ctx context.Context, put func(name string, write func(io.Writer) error) error) (detail.State, error) {
	q, err := s.query()
	if err != nil {
		return detail.State{}, err
	}
	defer q.close()
	err = put(catalogFile, func(w io.Writer) error { return json.NewEncoder(w).Encode(q.catalog) })
	for name, runs := range q.catalog.runsByFile() {
		if err == nil {
			err = put(name, func(w io.Writer) error { return q.copyRuns(ctx, w, runs) })
		}
	}
	return q.catalog.state(), err
}

func (q *query) copyRuns(ctx context.Context, w io.Writer, runs []*run) (err error) {
	out := sstable.NewWriter(tableFile{w}, q.store.pebble.MakeWriterOptions(0, q.store.db.TableFormat()))
	defer func() { err = cmp.Or(err, out.Close()) }()
	for _, r := range runs {
		keys := r.keys()
		for ok := q.iter.SeekGE(keys.Start); ok && bytes.HasPrefix(q.iter.Key(), keys.Start); ok = q.iter.Next() {
			block, err := q.iter.ValueAndErr()
			if err = cmp.Or(q.store.describe(err), ctx.Err()); err != nil {
				return err
			}
			if err := out.Set(q.iter.Key(), block); err != nil {
				return err
			}
		}
		if err := q.iter.Error(); err != nil {
			return q.store.describe(err)
		}
	}
	return nil
}

// tableFile is an objstorage.Writable whose file is another's to finish.
type tableFile struct{ w io.Writer }

func (f tableFile) Write(data []byte) error {
	_, err := f.w.Write(data)
	return err
}

func (tableFile) Finish() error { return nil }
func (tableFile) Abort()        {}

// Getter copies a file that Backup wrote. It fails unless the file is intact.
type Getter func(name string, to io.Writer) error

// CheckBackup gets every file of a backup, and refuses a newer format.
func CheckBackup(get Getter) error {
	c, err := getCatalog(get)
	if err != nil {
		return err
	}
	for name := range c.runsByFile() {
		if err := get(name, io.Discard); err != nil {
			return err
		}
	}
	return nil
}

func getCatalog(get Getter) (*catalog, error) {
	var text bytes.Buffer
	if err := get(catalogFile, &text); err != nil {
		return nil, err
	}
	c, err := parseCatalog(text.Bytes())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", catalogFile, err)
	}
	return c, nil
}

// Restore fills a new store that nothing else is using. After an error it is good for nothing.
func (s *Store) Restore(ctx context.Context, get Getter) error {
	c, err := getCatalog(get)
	if err != nil {
		return err
	}
	for name := range c.runsByFile() {
		path, file, err := s.createTemp()
		if err != nil {
			return err
		}
		if err := errors.Join(get(name, file), file.Sync(), file.Close()); err != nil {
			return err
		}
		if err := s.db.Ingest(ctx, []string{path}); err != nil {
			return s.describe(err)
		}
	}
	c.State.Moves++ // a rebuild that was planned since has a bookmark from another history
	s.resume(c)
	return s.change(ctx, func(next *catalog) error {
		*next = *c
		return nil
	})
}

// lag records that versions were published from loads which a restored store lacks.
type lag struct {
	Version uint64 `json:"version"`
	Loads   uint64 `json:"loads"`
}

// FallBehind keeps State.Loads below those of a published version, however many
// loads land. So the store counts as an old copy until it publishes a later
// version, which takes force, or Becomes the one that published.
func (s *Store) FallBehind(ctx context.Context, version, loads uint64) error {
	return s.change(ctx, func(next *catalog) error {
		next.Behind = &lag{version, max(loads, 1) - 1}
		return nil
	})
}
