package export

import (
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// outcome is the result of one task.
type outcome struct{ content, changes delta.Rows }

// worker compares one span at a time.
type worker struct {
	*comparison
	ctx       context.Context
	span      roster.Span
	out       *outcome
	published *release.Cursor

	piece  delta.Change
	probes []uint64
	held   []bool
}

func (w *worker) run(ctx context.Context, c *comparison, span roster.Span, out *outcome) error {
	if w.published == nil && c.base != nil {
		w.published = c.shelf.Content(ctx, c.base)
	}
	w.comparison, w.ctx, w.span, w.out = c, ctx, span, out
	for _, rows := range []*delta.Rows{&out.content, &out.changes} {
		rows.Reset()
		rows.RowMembers = c.options.Release.RowMembers
	}
	next := span.From
	err := c.store.Aggregate(ctx, c.selection, span, func(g *detail.Group) error {
		if c.snapshot {
			out.content.Append(&delta.Change{Item: g.Item, Dim: g.Dim, Added: g.Live})
		}
		if c.base == nil {
			return nil
		}
		set := roster.SetSpan(g.Item, g.Dim)
		if err := w.removeAbsent(roster.Span{From: next, To: set.From}); err != nil {
			return err
		}
		if next = set.To; g.Whole {
			return w.diffWhole(g.Item, g.Dim, g.Live)
		}
		return w.diffTouched(g)
	})
	if err != nil || c.base == nil {
		return err
	}
	return w.removeAbsent(roster.Span{From: next, To: span.To})
}

// removeAbsent removes the published sets in a gap between the store's groups.
// Only under a selection of everything does a gap mean that they are gone.
func (w *worker) removeAbsent(gap roster.Span) error {
	for w.selection.All && !gap.Empty() {
		set, found, err := w.published.NextSet(gap.From)
		if !found || !set.Less(gap.To) {
			return err
		}
		if err := w.diffWhole(set.Item, set.Dim, nil); err != nil {
			return err
		}
		gap.From = roster.SetSpan(set.Item, set.Dim).To
	}
	return nil
}

// diffWhole compares all of a set that lies in the span.
func (w *worker) diffWhole(item uint64, dim string, live []uint64) error {
	set := roster.SetSpan(item, dim)
	part := set.Intersect(w.span)
	// A snapshot must hold what the change leads to, so it cannot take the word
	// of a second query.
	emptied := part == set && len(live) == 0
	if part != set && !w.snapshot {
		var err error
		if emptied, err = w.isEmptied(w.ctx, item, dim); err != nil {
			return err
		}
	}
	if emptied {
		if part.From != set.From {
			return nil
		}
		had, err := w.published.Sum(item, dim)
		w.out.changes.Append(&delta.Change{Item: item, Dim: dim, Cleared: had.Count > 0})
		return err
	}
	w.start(item, dim)
	err := w.published.Scan(part, func(before *delta.Change) error {
		n := delta.Below(live, before.Added[len(before.Added)-1]+1)
		w.piece.Diff(before.Added, live[:n])
		if live = live[n:]; len(w.piece.Removed) >= delta.DefaultRowMembers {
			w.out.changes.Append(&w.piece)
			w.start(item, dim)
		}
		return nil
	})
	w.piece.Added = append(w.piece.Added, live...)
	w.out.changes.Append(&w.piece)
	return err
}

func (w *worker) start(item uint64, dim string) {
	w.piece = delta.Change{Item: item, Dim: dim, Removed: w.piece.Removed[:0], Added: w.piece.Added[:0]}
}

// diffTouched compares only the members that the selected loads wrote.
func (w *worker) diffTouched(g *detail.Group) error {
	w.probes = delta.Union(w.probes[:0], g.Live, g.Dead)
	w.held = slices.Grow(w.held[:0], len(w.probes))[:len(w.probes)]
	if err := w.published.Holds(g.Item, g.Dim, w.probes, w.held); err != nil {
		return err
	}
	w.start(g.Item, g.Dim)
	live := g.Live
	for i, member := range w.probes {
		if len(live) > 0 && live[0] == member {
			if live = live[1:]; !w.held[i] {
				w.piece.Added = append(w.piece.Added, member)
			}
		} else if w.held[i] {
			w.piece.Removed = append(w.piece.Removed, member)
		}
	}
	w.out.changes.Append(&w.piece)
	return nil
}
