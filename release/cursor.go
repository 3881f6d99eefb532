package release

import (
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

// Cursor reads members through a snapshot and its deltas. It reads only the
// pages it needs, and is fastest going forward. It is for one goroutine.
type Cursor struct {
	*reading
	layers  []*layer
	content *Manifest // nil if the layers are only deltas
	dims    []string
	chain   delta.Chain
	probes  delta.Probes
}

// Content returns a cursor over a version's members.
func (s *Shelf) Content(ctx context.Context, m *Manifest) *Cursor {
	c := s.cursor(ctx, m.Snapshot, m.Deltas)
	c.content = m
	return c
}

// Change returns a cursor over what a version changed.
func (s *Shelf) Change(ctx context.Context, m *Manifest) *Cursor { return s.cursor(ctx, nil, m.Change) }

func (s *Shelf) cursor(ctx context.Context, snapshot, deltas []File) *Cursor {
	c := &Cursor{reading: &reading{ctx: ctx, shelf: s}}
	if len(snapshot) > 0 {
		c.layers = append(c.layers, newLayer(c.reading, snapshot, snapshotKind))
	}
	for _, files := range layersOf(deltas) {
		c.layers = append(c.layers, newLayer(c.reading, files, deltaKind))
	}
	return c
}

// firstLayer returns the earliest layer that matters to a set: the last that
// clears it, if any does. Only a set's first row in a layer may clear it.
func (c *Cursor) firstLayer(item uint64, dim string) (index int, cleared bool) {
	for i, l := range slices.Backward(c.layers) {
		if !l.isSnapshot() && l.seekSet(item, dim, 0) && l.group.cleared[l.row] {
			return i, true
		}
	}
	return 0, false
}

// NextSet returns the start of the first set with a row that ends at or after
// from. Later rows may have emptied that set.
func (c *Cursor) NextSet(from roster.Key) (set roster.Key, found bool, err error) {
	for _, l := range c.layers {
		if l.seek(from) {
			if end := l.group.end(l.row); !found || end.Less(set) {
				set, found = end, true
			}
		}
	}
	set.Member = 0
	return set, found && c.err == nil, c.err
}

// Scan visits what the layers do together within span, in key order, in pieces
// of bounded size. For content, that is only adding. A piece is valid during
// its visit, which must not use the cursor.
func (c *Cursor) Scan(span roster.Span, visit func(*delta.Change) error) error {
	for from := span.From; ; {
		set, found, err := c.NextSet(from)
		if !found || !set.Less(span.To) {
			return err
		}
		whole := roster.SetSpan(set.Item, set.Dim)
		if err := c.scanSet(whole.Intersect(span), visit); err != nil {
			return err
		}
		from = whole.To
	}
}

func (c *Cursor) scanSet(span roster.Span, visit func(*delta.Change) error) error {
	item, dim := span.From.Item, span.From.Dim
	first, cleared := c.firstLayer(item, dim)
	for lo := span.From.Member; lo < span.To.Member; {
		// A piece ends where the first of the layers' current rows does.
		hi := span.To.Member - 1
		for _, l := range c.layers[first:] {
			if l.seekSet(item, dim, lo) {
				hi = min(hi, l.hi())
			}
		}
		c.chain.Start(item, dim)
		c.chain.Cleared = cleared && lo == 0 && c.content == nil
		more := false
		for _, l := range c.layers[first:] {
			if l.seekSet(item, dim, lo) {
				if more = true; l.lo() <= hi {
					c.chain.Then(l.members(lo, hi))
				}
			}
		}
		if c.err != nil || !more {
			break
		}
		if c.content != nil && len(c.chain.Removed) > 0 {
			return c.shelf.damaged(ManifestPath(c.content.Version), delta.ErrWrongBase)
		}
		if !c.chain.Empty() {
			if err := visit(&c.chain.Change); err != nil {
				return err
			}
		}
		lo = hi + 1
	}
	return c.err
}

// Diff appends to rows what turns part of one set into live. piece is scratch space.
func (c *Cursor) Diff(rows *delta.Rows, piece *delta.Change, part roster.Span, live []uint64) error {
	piece.Start(part.From.Item, part.From.Dim)
	err := c.Scan(part, func(before *delta.Change) error {
		n := delta.Below(live, before.Added[len(before.Added)-1]+1)
		piece.Diff(before.Added, live[:n])
		if live = live[n:]; len(piece.Removed) >= delta.DefaultRowMembers {
			rows.Append(piece)
			piece.Start(part.From.Item, part.From.Dim)
		}
		return nil
	})
	piece.Added = append(piece.Added, live...)
	rows.Append(piece)
	return err
}

// Holds sets held[i] to whether the set has probes[i]. Probes ascend. Its cost
// follows the probes and not the set.
func (c *Cursor) Holds(item uint64, dim string, probes []uint64, held []bool) error {
	c.probes.Start(probes, held)
	for _, l := range c.layers {
		if !l.seekSet(item, dim, 0) {
			continue
		}
		if !l.isSnapshot() && l.group.cleared[l.row] {
			clear(held)
		}
		for at := 0; at < len(probes) && l.seekSet(item, dim, probes[at]); {
			start := at + delta.Below(probes[at:], l.lo())
			at = start + delta.Below(probes[start:], l.hi()+1)
			if at > start {
				removed, added := l.blobs()
				l.checkBitmaps(c.probes.Mark(removed, start, at, false), c.probes.Mark(added, start, at, true))
			}
		}
	}
	return c.err
}

// Sum returns a set's count and digest as the files state them.
func (c *Cursor) Sum(item uint64, dim string) (sum delta.Sum, err error) {
	for _, l := range slices.Backward(c.layers) {
		found := false
		for from := uint64(0); l.seekSet(item, dim, from); from = l.hi() + 1 {
			if found = true; l.isSnapshot() {
				sum = sum.Plus(l.sum())
			} else {
				sum = l.sum() // a delta row states the whole set's, afterwards
			}
		}
		if found {
			break
		}
	}
	return sum, c.err
}

// Dims returns the dimensions in which an item has, or lately had, members.
// The slice is valid until the next call.
func (c *Cursor) Dims(item uint64) ([]string, error) {
	c.dims = c.dims[:0]
	for from := (roster.Key{Item: item}); ; {
		set, found, err := c.NextSet(from)
		if !found || set.Item != item {
			return c.dims, err
		}
		c.dims, from = append(c.dims, set.Dim), roster.SetSpan(item, set.Dim).To
	}
}

// ItemTotals sums up an item over all dimensions.
func (c *Cursor) ItemTotals(item uint64) (totals Totals, err error) {
	dims, _ := c.Dims(item)
	for _, dim := range dims {
		sum, _ := c.Sum(item, dim)
		totals.add(sum)
	}
	totals.Items = min(totals.Members, 1)
	return totals, c.err
}
