package doris

import (
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
)

// preview implements detail.Preview. Only counts come back from Doris.
type preview struct {
	store *Store
	entry entry
	own   *loads
}

// previewing fills the statement of preview.sql.
type previewing struct {
	entering
	Range    interval // of items; it holds the boxes
	Sweeping bool
}

func previewOf(e entry, boxes []box) previewing {
	return previewing{entering{Load: e.ID, Stamp: e.Stamp, RemovalStamp: removalAt(*e.Stamp), Boxes: boxes}, readingOf(boxes, nil).Range, e.Sweeping}
}

// preview runs a commit's check on a load that is staged, and in no journal entry.
func (s *Store) preview(ctx context.Context, e entry, check func(context.Context, detail.Preview) error) error {
	if err := s.take(ctx, e, coverStep()); err != nil {
		return err
	}
	return check(ctx, preview{s, e, &loads{Staged: []detail.LoadID{e.ID}}})
}

// Spans cuts wherever a plan of the load's rows does, or under a floor over all
// items one of the stored rows. Otherwise they reach only from its first item to its last.
func (p preview) Spans(ctx context.Context) (spans []roster.Span, _ error) {
	own, stored, named := bigitem.NewPlanner(Limits()), bigitem.NewPlanner(Limits()), detail.Items{From: roster.MaxID + 1}
	err := p.store.bulk().counts(ctx, reading{Loads: p.own, Every: coarseSampling}, detail.AllItems(), func(start roster.Key, rows uint64) {
		own.Add(start, rows)
		named = detail.Items{From: min(named.From, start.Item), To: start.Item + 1}
	})
	if err == nil && p.entry.Sweeping {
		named, err = detail.AllItems(), p.store.Counts(ctx, detail.Selection{All: true}, detail.AllItems(), stored.Add)
	}
	tasks := append(own.Tasks(), stored.Tasks()...)
	slices.SortFunc(tasks, func(a, b bigitem.Task) int { return a.Span.To.Compare(b.Span.To) })
	var between roster.Span
	for _, task := range tasks {
		between = roster.Span{From: between.To, To: task.Span.To}
		if span := between.Intersect(named.Span()); !span.Empty() {
			spans = append(spans, span)
		}
	}
	return spans, err
}

func (p preview) Changes(ctx context.Context, span roster.Span, visit func(detail.Change)) error {
	boxes, via := boxesOf(span), p.store.bulk()
	if len(boxes) == 0 {
		return nil
	}
	err := via.bounded(ctx, func() error {
		return via.cutting().each(ctx, statement{"preview", previewOf(p.entry, boxes)}, func(r *row) error {
			visit(detail.Change{Item: r.number(0), Added: r.number(1), Removed: r.number(2), Keeps: r.number(3) > 0})
			return nil
		})
	})
	// Either the stored rows or the load's own may be too many.
	return via.orCut(ctx, span, p.own, via.orCut(ctx, span, nil, err))
}
