package reader

import (
	"context"
	"errors"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// Load reads one version into memory, checking every file and the digest. Number 0
// means the newest, even if that is a canary.
func Load(ctx context.Context, from objstore.Reader, number uint64) (*Version, error) {
	m, err := release.ReadManifest(ctx, from, number)
	if err != nil {
		return nil, err
	}
	return load(ctx, from, viewOf(m, shard{}))
}

func load(ctx context.Context, from objstore.Reader, v view) (_ *Version, err error) {
	shelf := release.NewShelf(from, release.CheckWhole)
	defer shelf.Close()
	u := newUpdate(&Version{}, v)
	if v.filtered() { // no digest is stated for what is kept, so all of it is checked
		err = shelf.CheckedScan(ctx, v.own, u.change)
	} else if err = u.loadSnapshot(ctx, from, v.own.Snapshot); err == nil {
		err = shelf.Change(ctx, &release.Manifest{Change: v.own.Deltas}).Scan(roster.Everything(), u.change)
	}
	if err == nil {
		err = u.finish(ctx, shelf, func(t release.Texts) []release.File { return t.Files })
	}
	if errors.Is(err, delta.ErrWrongBase) && !errors.Is(err, roster.ErrCorrupt) {
		err = roster.Corruptf("%s/%s is damaged: its files do not hold what it states: %w", from, release.ManifestPath(v.Number()), err)
	}
	if err != nil {
		return nil, err
	}
	return u.next, nil
}

// loadSnapshot reads the files in parallel, each into blocks and segments of its own.
func (u *update) loadSnapshot(ctx context.Context, from objstore.Reader, files []release.File) error {
	joined := func(i int) bool { // whether a set spans file i and the one before
		return 0 < i && i < len(files) && files[i-1].Last.Item == files[i].First.Item && files[i-1].Last.Dim == files[i].First.Dim
	}
	return pipeline.Job[fileLoader, loadedFile]{
		Tasks: len(files), Workers: pipeline.DefaultWorkers(),
		Work: func(ctx context.Context, i int, l *fileLoader, into *loadedFile) error {
			if i > 0 && !files[i-1].Last.Less(files[i].First) {
				return delta.ErrWrongBase
			}
			*into = loadedFile{dims: map[string]*loadedDim{}}
			l.loadedFile, l.edit, l.dim, l.big, l.members = into, u.edit, nil, nil, l.members[:0]
			if joined(i) {
				l.big = new(bigSet)
			}
			if err := l.rows.Scan(ctx, from, files[i], l.row); err != nil {
				return err
			}
			if joined(i+1) && l.big == nil {
				l.big = new(bigSet)
			}
			l.endSet()
			for _, d := range into.dims {
				d.small.endBlock(u.edit, &d.pending)
			}
			return nil
		},
		Take: func(_ int, f *loadedFile) error {
			u.next.sum = u.next.sum.Plus(f.sum)
			for name, loaded := range f.dims {
				u.own(name).extend(u.edit, &loaded.dimension)
			}
			return nil
		},
	}.Run(ctx)
}

// extend takes over sets that come after all of d's, but that the first may go on with d's last.
func (d *dimension) extend(e *edit, more *dimension) {
	for key, b := range more.small.blocks.all() {
		d.small.blocks.put(e, key, *b)
	}
	for item, rest := range more.big.all() {
		begun := d.big.get(item)
		if begun == nil {
			d.big.put(e, item, *rest)
			continue
		}
		begun.count += rest.count
		for key, g := range rest.segments.all() {
			begun.segments.put(e, key, *g)
		}
	}
}

type loadedFile struct {
	dims map[string]*loadedDim
	sum  delta.Sum
}

type loadedDim struct {
	dimension
	hash    delta.DimHash
	pending entryList
}

// fileLoader is one worker of a load.
type fileLoader struct {
	*loadedFile
	edit   *edit
	rows   release.SnapshotReader
	packer packer

	// The set that is being read: in big, but for its latest members.
	dim     *loadedDim
	item    uint64
	big     *bigSet
	members []uint64
}

func (l *fileLoader) row(item uint64, dim string, members []uint64) {
	if d := l.dim; d == nil || item != l.item || dim != d.name {
		if l.endSet(); d == nil || dim != d.name {
			if d = l.dims[dim]; d == nil {
				d = &loadedDim{dimension: dimension{name: dim}, hash: delta.HashDim(dim)}
				l.dims[dim] = d
			}
		}
		l.dim, l.item = d, item
	}
	l.sum = l.sum.Plus(l.dim.hash.SumOf(item, members))
	if len(l.members)+len(members) <= looseMembers {
		l.members = append(l.members, members...)
		return
	}
	if l.big == nil {
		l.big = new(bigSet)
	}
	if len(l.members) > 0 {
		members = append(slices.Grow(l.members, len(members)), members...)
		l.members = members[:0]
	}
	l.big.add(l.edit, &l.packer, members)
}

func (l *fileLoader) endSet() {
	if l.dim == nil {
		return
	}
	set := Set{big: l.big}
	if l.big == nil {
		set = l.packer.set(l.edit, l.members)
	} else {
		l.big.add(l.edit, &l.packer, l.members)
	}
	if set.big != nil {
		l.dim.big.put(l.edit, l.item, *set.big)
	} else if l.dim.pending.add(l.item, set.small); l.dim.pending.full() {
		l.dim.small.endBlock(l.edit, &l.dim.pending)
	}
	l.big, l.members = nil, l.members[:0]
}
