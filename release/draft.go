package release

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/objstore"
)

// Options shape the files of new versions. The zero value has working defaults.
type Options struct {
	FileBytes  int // after which a file ends; default 16 MiB
	RowMembers int // see delta.Rows
	MaxChain   int // the most versions' deltas that a reader applies; default 16
	BloomBits  int // for each item in a file's bloom filter; default 24, as a chain's false positives add up
	Workers    int // for compaction; default one per core, up to eight
}

// Draft is a version being written. Nothing refers to its files until Commit.
// It is for one goroutine.
type Draft struct {
	ctx      context.Context
	out      objstore.Store
	shelf    *Shelf
	options  Options
	base     *Manifest // what the change was made against
	manifest Manifest  // lists only the draft's own files until Commit
	finished bool
	growth   Totals    // from the base
	target   *Manifest // if set, the content that the change leads to; see Become

	snapshot *snapshotWriter
	change   *deltaWriter
	attrs    *TextWriter
	names    map[string]*TextWriter

	token   string // keeps racing writers' files apart
	created []string
	saving  errgroup.Group
	failed  atomic.Bool // a file could not be saved
}

// NewDraft starts the version that head describes: its number, store, cause and
// so on. base is the version before, or nil for a first or reset one. shelf
// reads from out.
func NewDraft(ctx context.Context, out objstore.Store, shelf *Shelf, base *Manifest, head Manifest, options Options) *Draft {
	options.FileBytes = cmp.Or(options.FileBytes, 16<<20)
	options.MaxChain = cmp.Or(options.MaxChain, 16)
	options.BloomBits = cmp.Or(options.BloomBits, head.Policy.BloomBits, 24)
	options.Workers = cmp.Or(options.Workers, pipeline.DefaultWorkers())
	base = cmp.Or(base, &Manifest{})
	head.Format, head.Base = Format, base.Checksum
	d := &Draft{
		ctx: ctx, out: out, shelf: shelf, options: options, base: base, manifest: head,
		names: map[string]*TextWriter{}, token: strings.ToLower(rand.Text()[:8]),
	}
	d.saving.SetLimit(3)
	d.change, d.attrs = d.newDeltaWriter(base), d.newTextWriter(attrsKind)
	return d
}

func (d *Draft) newSnapshotWriter() *snapshotWriter {
	return &snapshotWriter{fileWriter: fileWriter[snapshotRow]{draft: d, kind: snapshotKind}}
}

func (d *Draft) newDeltaWriter(base *Manifest) *deltaWriter {
	return &deltaWriter{
		fileWriter: fileWriter[deltaRow]{draft: d, kind: deltaKind},
		base:       d.shelf.Content(d.ctx, base),
	}
}

func (d *Draft) newTextWriter(kind string) *TextWriter {
	return &TextWriter{fileWriter[textRow]{draft: d, kind: kind}}
}

// WriteSnapshot adds content in key order, to a draft with no base.
func (d *Draft) WriteSnapshot(rows []delta.Row) error {
	if d.snapshot == nil {
		d.snapshot = d.newSnapshotWriter()
	}
	return d.snapshot.write(rows)
}

// WriteChange adds changes to the base in key order.
func (d *Draft) WriteChange(rows []delta.Row) error { return d.change.write(rows) }

// Attrs returns the writer of changed attributes.
func (d *Draft) Attrs() *TextWriter { return d.attrs }

// Names returns the writer of a dimension's new names; "" is for items.
func (d *Draft) Names(dim string) *TextWriter {
	if d.names[dim] == nil {
		d.names[dim] = d.newTextWriter(namesKind)
	}
	return d.names[dim]
}

// Empty reports whether no member or attribute has been written. Names alone
// are no change: the load that first needs one mentions it again.
func (d *Draft) Empty() bool {
	m := &d.manifest
	return len(m.Change)+len(m.Snapshot)+len(m.Attrs.Change) == 0 &&
		d.change.empty() && d.attrs.files.empty() && (d.snapshot == nil || d.snapshot.empty())
}

// saveLater names a file, and then hashes and saves it in the background.
func (d *Draft) saveLater(kind string, f *File, buffer *fileBuffer) error {
	f.Version = d.manifest.Version
	dir := dataDir(f.Version)
	if d.manifest.Plan != "" {
		dir = PlanDir(d.manifest.Plan)
	}
	f.Path = fmt.Sprintf("%s/%s-%d-%s.parquet", dir, kind, len(d.created), d.token)
	d.created = append(d.created, f.Path)
	d.saving.Go(func() error {
		defer fileBuffers.Put(buffer)
		f.SHA256 = fmt.Sprintf("%x", sha256.Sum256(buffer.Bytes()))
		err := d.out.Write(d.ctx, f.Path, buffer.Bytes())
		if err != nil {
			d.failed.Store(true)
		}
		return err
	})
	if d.failed.Load() {
		return d.saving.Wait()
	}
	return nil
}

// Finish ends the writing, and waits until the draft's files are durable.
func (d *Draft) Finish() (err error) {
	if d.finished {
		return nil
	}
	d.finished = true
	keep := func(files []File, failure error) []File {
		err = cmp.Or(err, failure)
		return files
	}
	m := &d.manifest
	m.Change, m.Attrs.Change, m.Names = keep(d.change.finish()), keep(d.attrs.files.finish()), map[string]Texts{}
	d.growth, m.Added, m.Removed = d.change.growth, d.change.effect.Added, d.change.effect.Removed
	if d.snapshot != nil {
		m.Snapshot = keep(d.snapshot.finish())
	}
	for dim, w := range d.names {
		m.Names[dim] = Texts{Change: keep(w.files.finish())}
	}
	return err
}

// Effect returns what a finished change does, before any Drop.
func (d *Draft) Effect() Effect { return d.change.effect }

// Manifest returns the version's description, which the caller may complete until Commit.
func (d *Draft) Manifest() *Manifest { return &d.manifest }

// Circumstances are what has happened beside a draft. The zero value is nothing.
type Circumstances struct {
	// Head is the newest version, if others have followed the draft's base. They
	// must have changed no item that the draft still changes; see Drop.
	Head *Manifest
	// Drafts are the others being written, whose files are no strays.
	Drafts []*Draft
	// Background means that Compact is being called, so that a commit need not
	// compact. Compaction is the result that awaits a version, if any.
	Background bool
	Compaction *Compaction
}

// Commit compacts if the chain is long, and publishes the version. The error
// matches ErrConflict if another exporter won.
func (d *Draft) Commit(schema roster.Schema, beside Circumstances) (*Manifest, error) {
	err := d.Finish()
	if err != nil {
		return nil, err
	}
	m, head := &d.manifest, cmp.Or(beside.Head, d.base)
	if d.snapshot == nil && d.target == nil {
		head = beside.Compaction.adopt(head)
	}
	if m.Schema, err = schema.Extend(head.Schema); err != nil {
		return nil, err
	}
	if err = d.follow(head); err == nil {
		err = d.split(head)
	}
	if err == nil && !beside.Background {
		err = d.compact()
	}
	if err = cmp.Or(err, d.ctx.Err()); err != nil {
		return nil, err
	}
	data, err := m.seal()
	if err != nil {
		return nil, err
	}
	// The number may be free only because its manifest has been deleted since.
	if newest, err := Newest(d.ctx, d.out); err != nil {
		return nil, err
	} else if newest >= m.Version {
		return nil, fmt.Errorf("version %d: %w", m.Version, ErrConflict)
	}
	err = d.out.PutIfAbsent(d.ctx, ManifestPath(m.Version), data)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("version %d: %w", m.Version, ErrConflict)
	}
	d.created = nil // even after an error the manifest may exist, and name them
	if err == nil {
		err = withdrawIfLate(d.ctx, d.out, m.Version)
	}
	if err != nil {
		return nil, err
	}
	d.removeStrays(beside.Drafts)
	return m, PointTo(d.ctx, d.out, m.Version)
}

// follow makes the manifest that of the version after head.
func (d *Draft) follow(head *Manifest) error {
	m := &d.manifest
	if m.Base != "" {
		m.Version, m.Base = head.Version+1, head.Checksum
	}
	if head.Store == m.Store && head != d.base {
		m.StoreLoads = max(m.StoreLoads, head.StoreLoads)
	}
	own := func(files []File) []File {
		for i := range files {
			files[i].Version = m.Version
		}
		return files
	}
	extend := func(before, texts Texts) Texts {
		if change := own(texts.Change); m.Base != "" {
			return Texts{Files: slices.Concat(before.Files, change), Change: change}
		}
		return Texts{Files: texts.Change}
	}
	m.Attrs = extend(head.Attrs, m.Attrs)
	for dim := range head.Names {
		m.Names[dim] = Texts{Change: m.Names[dim].Change}
	}
	for dim, texts := range m.Names {
		m.Names[dim] = extend(head.Names[dim], texts)
	}
	maps.DeleteFunc(m.Names, func(_ string, t Texts) bool { return len(t.Files) == 0 })

	m.Totals, m.Snapshot, m.Change = head.plus(d.growth), own(m.Snapshot), own(m.Change)
	switch {
	case d.target != nil:
		return d.takeTarget(head)
	case d.snapshot == nil:
		if m.Snapshot, m.Deltas = head.Snapshot, slices.Concat(head.Deltas, m.Change); m.Base == "" {
			m.Change = nil
		}
	default:
		m.Totals, m.Added = d.snapshot.totals, d.snapshot.totals.Members
	}
	return nil
}

// removeStrays deletes what crashed or losing writers of this number left. A
// failure only leaves litter, so it is not reported.
func (d *Draft) removeStrays(others []*Draft) {
	dir, written := dataDir(d.manifest.Version), d.manifest.Written()
	names, _ := d.out.List(d.ctx, dir)
	for _, name := range names {
		name = path.Join(dir, name)
		inUse := slices.ContainsFunc(written, func(f File) bool { return f.Path == name }) ||
			slices.ContainsFunc(others, func(other *Draft) bool { return strings.Contains(name, other.token) })
		if !inUse {
			_ = d.out.Remove(d.ctx, name)
		}
	}
}

// Close deletes the files of a draft that was not committed. What it cannot
// delete, the next commit does.
func (d *Draft) Close() {
	_ = d.saving.Wait()
	for _, name := range d.created {
		_ = d.out.Remove(context.WithoutCancel(d.ctx), name)
	}
	d.created = nil
}
