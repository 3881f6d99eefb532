package release

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

// Drop takes out of a finished change the items that a later version has already
// settled: it has removed all members of emptied, and set the attributes of
// attributed. Both ascend. Only files with a row of theirs are written again.
func (d *Draft) Drop(emptied, attributed []uint64) (err error) {
	m := &d.manifest
	if err = d.uncount(emptied); err != nil {
		return err
	}
	keep := func(files []File, failure error) []File {
		err = cmp.Or(err, failure)
		return files
	}
	m.Change = keep(dropRows(d, m.Change, emptied, deltaKind, func(g *group, i int, removed, added []byte) deltaRow {
		return deltaRow{
			int64(g.item[i]), g.dims[g.dim[i]], g.cleared[i], orNull(&removed), orNull(&added),
			int64(g.count[i]), int64(g.digest[i]), int64(g.lo[i]), int64(g.hi[i]),
		}
	}))
	m.Attrs.Change = keep(dropRows(d, m.Attrs.Change, attributed, attrsKind, func(g *group, i int, _, text []byte) textRow {
		return textRow{int64(g.item[i]), orNull(new(string(text)))}
	}))
	return err
}

// uncount takes the items' share out of the draft's totals.
func (d *Draft) uncount(items []uint64) error {
	m := &d.manifest
	before, after := d.shelf.Content(d.ctx, d.base), d.shelf.cursor(d.ctx, d.base.Snapshot, slices.Concat(d.base.Deltas, m.Change))
	change := d.shelf.Change(d.ctx, m)
	for _, item := range items {
		var added uint64
		scanErr := change.Scan(roster.ItemSpan(item), func(c *delta.Change) error {
			added += uint64(len(c.Added))
			return nil
		})
		was, beforeErr := before.ItemTotals(item)
		is, afterErr := after.ItemTotals(item)
		if err := cmp.Or(scanErr, beforeErr, afterErr); err != nil {
			return err
		}
		growth := is.minus(was)
		d.growth, m.Added, m.Removed = d.growth.minus(growth), m.Added-added, m.Removed-(added-growth.Members)
	}
	return nil
}

// dropRows returns files without the rows of items. Bitmaps are copied as they are.
func dropRows[Row any](d *Draft, files []File, items []uint64, kind string, rowOf func(g *group, i int, removed, added []byte) Row) (kept []File, err error) {
	w := fileWriter[Row]{draft: d, kind: kind}
	for _, f := range files {
		l := newLayer(&reading{ctx: d.ctx, shelf: d.shelf}, []File{f}, kind)
		within := items[delta.Below(items, f.First.Item):delta.Below(items, f.Last.Item+1)]
		if !slices.ContainsFunc(within, func(item uint64) bool { return l.seek(roster.Key{Item: item}) && l.group.item[l.row] == item }) {
			if l.err != nil {
				return nil, l.err
			}
			kept = append(kept, f)
			continue
		}
		for from := (roster.Key{}); l.seek(from); {
			first, last := l.group.start(l.row), l.group.end(l.row)
			if _, dropped := slices.BinarySearch(within, last.Item); dropped {
				from = roster.Key{Item: last.Item + 1}
				continue
			}
			removed, added := l.blobs()
			l.ok(w.add(rowOf(l.group, l.row, bytes.Clone(removed), bytes.Clone(added)), first, last, len(removed)+len(added)+1))
			from = roster.Key{Item: last.Item, Dim: last.Dim, Member: last.Member + 1}
		}
		written, err := w.finish()
		if err = cmp.Or(l.err, err, d.out.Remove(d.ctx, f.Path)); err != nil {
			return nil, err
		}
		kept = append(kept, written...)
	}
	return kept, nil
}
