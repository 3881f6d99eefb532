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
	w.comparison, w.ctx, w.out = c, ctx, out
	for _, rows := range []*delta.Rows{&out.content, &out.changes} {
		rows.Reset()
		rows.RowMembers = c.options.Release.RowMembers
	}
	return detail.Splitting(span, w.compare)
}

func (w *worker) compare(span roster.Span) error {
	w.span = span
	next := span.From
	err := w.store.Aggregate(w.ctx, w.selection, span, func(g *detail.Group) error {
		if w.base == nil {
			w.out.content.Append(&delta.Change{Item: g.Item, Dim: g.Dim, Added: g.Live})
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
	if err != nil || w.base == nil {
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
	emptied := part == set && len(live) == 0
	if part != set {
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
	return w.published.Diff(&w.out.changes, &w.piece, part, live)
}

// diffTouched compares only the members that the selected loads wrote.
func (w *worker) diffTouched(g *detail.Group) error {
	w.probes = delta.Union(w.probes[:0], g.Live, g.Dead)
	w.held = slices.Grow(w.held[:0], len(w.probes))[:len(w.probes)]
	if err := w.published.Holds(g.Item, g.Dim, w.probes, w.held); err != nil {
		return err
	}
	w.piece.Start(g.Item, g.Dim)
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
