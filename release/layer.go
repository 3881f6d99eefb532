package release

import (
	"context"
	"errors"
	"sort"

	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

// reading is what the layers of one cursor share. The first failure sticks in
// err and makes every layer look exhausted, so each exported method returns err.
type reading struct {
	ctx   context.Context
	shelf *Shelf
	err   error
}

func (r *reading) ok(err error) bool {
	if r.err == nil {
		r.err = err
	}
	return r.err == nil
}

// layer is a position in files whose rows ascend and do not overlap.
type layer struct {
	*reading
	files []File
	// The columns of its bitmaps or text. A snapshot has no removed one.
	removedColumn, addedColumn string

	group *group
	row   int
	entry roster.Key // the least key known to lead to this group

	removedBlobs, addedBlobs blobs

	decodedGroup   *group
	decodedRow     int
	removed, added []uint64
}

func newLayer(r *reading, files []File, kind string) *layer {
	switch kind {
	case snapshotKind:
		return &layer{reading: r, files: files, addedColumn: "members"}
	case deltaKind:
		return &layer{reading: r, files: files, removedColumn: "removed", addedColumn: "added"}
	}
	return &layer{reading: r, files: files, addedColumn: "text"}
}

// seek moves to the first row that ends at or after key, if there is one.
func (l *layer) seek(key roster.Key) bool {
	g := l.group
	if g == nil || g.endsBefore(len(g.item)-1, key) || key.Less(l.entry) {
		if l.err != nil || !l.findGroup(key) {
			return false
		}
		g = l.group
	}
	// Most seeks stay put or go a little forward.
	lo, step := l.row, 1
	if lo > 0 && !g.endsBefore(lo-1, key) {
		lo = 0
	}
	for lo+step <= len(g.item) && g.endsBefore(lo+step-1, key) {
		lo, step = lo+step, 2*step
	}
	for step /= 2; step > 0; step /= 2 {
		if lo+step <= len(g.item) && g.endsBefore(lo+step-1, key) {
			lo += step
		}
	}
	l.row = lo
	return l.err == nil
}

func (l *layer) findGroup(key roster.Key) bool {
	if len(l.files) == 0 || l.files[len(l.files)-1].Last.Less(key) {
		return false
	}
	f := l.files[sort.Search(len(l.files), func(i int) bool { return !l.files[i].Last.Less(key) })]
	t, err := l.shelf.table(l.ctx, f)
	if !l.ok(err) || !l.ok(l.ctx.Err()) {
		return false
	}
	groups := t.file.RowGroups()
	first := sort.Search(len(groups), func(i int) bool {
		_, highest, _ := groups[i].ColumnChunks()[0].(*parquet.FileColumnChunk).Bounds()
		return highest.Uint64() >= key.Item
	})
	for index := first; index < len(groups); index++ {
		g, err := l.shelf.group(t, groupID{f.Path, index})
		if !l.ok(err) {
			return false
		}
		if !g.endsBefore(len(g.item)-1, key) {
			l.group, l.row, l.entry = g, 0, key
			if first := g.end(0); first.Less(key) {
				l.entry = first
			}
			return true
		}
	}
	return l.ok(l.shelf.damaged(f.Path, errors.New("it ends before its last key")))
}

// seekSet moves to the set's first row that ends at or after member, if any.
func (l *layer) seekSet(item uint64, dim string, member uint64) bool {
	// Going forward by item, most layers have no row of it, or just the one.
	if g := l.group; g != nil && l.err == nil && item <= g.item[len(g.item)-1] {
		if g.item[l.row] < item {
			l.row += delta.Below(g.item[l.row:], item)
		}
		if row := l.row; row > 0 && g.item[row-1] < item {
			if g.item[row] > item {
				return false
			}
			if member <= g.hi[row] && g.dims[g.dim[row]] == dim {
				return true
			}
		}
	}
	return l.seek(roster.Key{Item: item, Dim: dim, Member: member}) &&
		l.group.item[l.row] == item && l.group.dims[l.group.dim[l.row]] == dim
}

func (l *layer) lo() uint64 { return l.group.lo[l.row] }
func (l *layer) hi() uint64 { return l.group.hi[l.row] }

func (l *layer) sum() delta.Sum {
	return delta.Sum{Count: l.group.count[l.row], Digest: l.group.digest[l.row]}
}

func (l *layer) isSnapshot() bool { return l.removedColumn == "" }

// blobs returns the current row's values in wire form.
func (l *layer) blobs() (removed, added []byte) {
	added, err := l.addedBlobs.at(l.shelf, l.group, l.addedColumn, l.row)
	if l.ok(err) && !l.isSnapshot() {
		removed, err = l.removedBlobs.at(l.shelf, l.group, l.removedColumn, l.row)
		l.ok(err)
	}
	return removed, added
}

// members returns the current row's members from lo to hi, inclusive.
func (l *layer) members(lo, hi uint64) (removed, added []uint64) {
	if l.decodedGroup != l.group || l.decodedRow != l.row {
		removedBytes, addedBytes := l.blobs()
		var removedErr, addedErr error
		l.removed, removedErr = delta.Decode(l.removed[:0], removedBytes)
		l.added, addedErr = delta.Decode(l.added[:0], addedBytes)
		if l.isSnapshot() && addedErr == nil && uint64(len(l.added)) != l.sum().Count {
			addedErr = errors.New("a row's count is not that of its members")
		}
		l.checkBitmaps(removedErr, addedErr)
		l.decodedGroup, l.decodedRow = l.group, l.row
	}
	within := func(members []uint64) []uint64 {
		if lo <= l.lo() && hi >= l.hi() {
			return members
		}
		return members[delta.Below(members, lo):delta.Below(members, hi+1)]
	}
	return within(l.removed), within(l.added)
}

func (l *layer) checkBitmaps(removedErr, addedErr error) {
	if removedErr != nil || addedErr != nil {
		l.ok(l.shelf.damaged(l.group.path, errors.Join(removedErr, addedErr)))
	}
}
