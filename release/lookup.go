package release

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

// Lookups answers for single items of one version. It is safe for concurrent use.
type Lookups struct {
	finder   *Finder
	manifest *Manifest
	layers   [][]File // the snapshot, and then the deltas
}

// In returns the lookups in a version. It reads nothing.
func (f *Finder) In(m *Manifest) *Lookups {
	return &Lookups{f, m, append([][]File{m.Snapshot}, layersOf(m.Deltas)...)}
}

func (l *Lookups) search(ctx context.Context) *search { return &search{Finder: l.finder, ctx: ctx} }

// bitmaps passes a row's bitmaps to use, and blames the file if that fails.
func (r *row) bitmaps(isDelta bool, use func(removed, added []byte) error) {
	var removed, added []byte
	if isDelta {
		removed, added = r.blob("removed"), r.blob("added")
	} else {
		added = r.blob("members")
	}
	if r.err == nil {
		r.err = guard(r.cache.from, r.file.Path, func() error { return use(removed, added) })
	}
}

// Contains reads, in each layer from the latest, only the row that could name member.
func (l *Lookups) Contains(ctx context.Context, item uint64, dim string, member uint64) (bool, error) {
	s := l.search(ctx)
	for i, files := range slices.Backward(l.layers) {
		from := member
		if i > 0 {
			from = 0 // the set's first row says whether it is cleared
		}
		r := s.seekSet(files, item, dim, from)
		if r == nil {
			continue
		}
		cleared := i > 0 && r.int("cleared") == 1
		if r.int("hi") < member {
			r = s.seekSet(files, item, dim, member)
		}
		var wasRemoved, wasAdded [1]bool
		if probe := []uint64{member}; r != nil && r.int("lo") <= member {
			r.bitmaps(i > 0, func(removed, added []byte) error {
				return cmp.Or(delta.Mark(removed, probe, wasRemoved[:], true), delta.Mark(added, probe, wasAdded[:], true))
			})
		}
		if wasAdded[0] || wasRemoved[0] || cleared {
			return wasAdded[0] && s.err == nil, s.err
		}
	}
	return false, s.err
}

// Count reads no bitmap.
func (l *Lookups) Count(ctx context.Context, item uint64, dim string) (count uint64, _ error) {
	s := l.search(ctx)
	for i, files := range slices.Backward(l.layers) {
		r := s.seekSet(files, item, dim, 0)
		if r == nil {
			continue
		}
		for ; r != nil; r = s.seekSet(files, item, dim, r.int("hi")+1) {
			if i > 0 {
				count = 0 // a delta row states the whole set's, afterwards
			}
			count += r.int("count")
		}
		break
	}
	if s.err != nil {
		return 0, s.err
	}
	return count, nil
}

// strand is a layer's place in a scan of one set.
type strand struct {
	*row
	layer          int
	decoded        bool
	removed, added []uint64
}

func (t *strand) within(lo, hi uint64) (removed, added []uint64) {
	if !t.decoded {
		t.bitmaps(t.layer > 0, func(removed, added []byte) (err error) {
			if t.removed, err = delta.Decode(t.removed[:0], removed); err == nil {
				t.added, err = delta.Decode(t.added[:0], added)
			}
			return err
		})
	}
	t.decoded = true
	return t.removed[delta.Below(t.removed, lo):delta.Below(t.removed, hi+1)], t.added[delta.Below(t.added, lo):delta.Below(t.added, hi+1)]
}

// Scan visits a set's members in ascending pieces, each valid during its visit. visit
// returns the least member that it still wants, and rows below that are not read; above
// roster.MaxID it ends the scan.
func (l *Lookups) Scan(ctx context.Context, item uint64, dim string, from uint64, visit func(members []uint64) (next uint64)) error {
	s := l.search(ctx)
	var strands []*strand
	for i, files := range slices.Backward(l.layers) {
		if r := s.seekSet(files, item, dim, 0); r != nil {
			if strands = slices.Insert(strands, 0, &strand{row: r, layer: i}); i > 0 && r.int("cleared") == 1 {
				break
			}
		}
	}
	var chain delta.Chain
	for from <= roster.MaxID {
		// A piece ends where the first of the layers' current rows does.
		hi := roster.MaxID
		strands = slices.DeleteFunc(strands, func(t *strand) bool {
			if t.int("hi") < from {
				t.row, t.decoded = s.seekSet(l.layers[t.layer], item, dim, from), false
			}
			return t.row == nil
		})
		for _, t := range strands {
			hi = min(hi, t.int("hi"))
		}
		chain.Start(item, dim)
		for _, t := range strands {
			if t.int("lo") <= hi {
				chain.Then(t.within(from, hi))
			}
		}
		if s.err != nil || len(strands) == 0 {
			break
		}
		if len(chain.Removed) > 0 {
			return damaged(s.cache.from, ManifestPath(l.manifest.Version), delta.ErrWrongBase)
		}
		from = max(hi+1, visit(chain.Added))
	}
	return s.err
}

// Dims returns the sorted dimensions in which an item has, or lately had, members.
func (l *Lookups) Dims(ctx context.Context, item uint64) (dims []string, _ error) {
	s := l.search(ctx)
	for _, files := range l.layers {
		for r := s.seek(files, roster.Key{Item: item}); r != nil; r = s.seek(files, roster.SetSpan(item, r.dim()).To) {
			dims = append(dims, r.dim())
		}
	}
	slices.Sort(dims)
	return slices.Compact(dims), s.err
}

// Text returns an id's entry in one of the version's text tables, or nil.
func (l *Lookups) Text(ctx context.Context, table Texts, id uint64) ([]byte, error) {
	s := l.search(ctx)
	for _, files := range slices.Backward(layersOf(table.Files)) {
		if r := s.seek(files, roster.Key{Item: id}); r != nil {
			text := r.blob("text")
			return bytes.Clone(text), s.err
		}
	}
	return nil, s.err
}
