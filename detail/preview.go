package detail

import (
	"context"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/pipeline"
)

// Preview shows what a staged load would do to the loads that are visible, exported
// or not. It is safe for concurrent use, and valid during Commit.Check.
type Preview interface {
	// Spans returns ascending spans that hold every item which the load could change,
	// each small enough to read at once.
	Spans(ctx context.Context) ([]roster.Span, error)
	// Changes visits, in id order, the items that would change within span, and those
	// that the span cuts and that keep a member in it. It may add others. Before any
	// visit it may fail with a TooLarge.
	Changes(ctx context.Context, span roster.Span, visit func(Change)) error
}

// Change is what a load would do to an item's members within a span.
type Change struct {
	Item           uint64
	Added, Removed uint64
	Keeps          bool // some member is there before and after
}

// Effect sums up changes. An item comes with its first member, in any dimension,
// and goes with its last.
type Effect struct {
	AddedItems, RemovedItems uint64
	Added, Removed           uint64
}

func (e *Effect) add(c Change) {
	e.Added, e.Removed = e.Added+c.Added, e.Removed+c.Removed
	switch {
	case c.Keeps:
	case c.Added > 0 && c.Removed == 0:
		e.AddedItems++
	case c.Removed > 0 && c.Added == 0:
		e.RemovedItems++
	}
}

// Weigh returns the exact effect of a load, reading its spans in parallel.
func Weigh(ctx context.Context, p Preview, workers int) (e Effect, _ error) {
	spans, err := p.Spans(ctx)
	if err != nil {
		return e, err
	}
	var item Change // so far: it may go on in the next span
	err = pipeline.Job[struct{}, []Change]{
		Tasks: len(spans), Workers: workers,
		Work: func(ctx context.Context, task int, _ *struct{}, changes *[]Change) error {
			*changes = (*changes)[:0]
			return Splitting(spans[task], func(span roster.Span) error {
				return p.Changes(ctx, span, func(c Change) { *changes = append(*changes, c) })
			})
		},
		Take: func(_ int, changes *[]Change) error {
			for _, c := range *changes {
				if c.Item != item.Item {
					e.add(item)
					item = Change{Item: c.Item}
				}
				item.Added, item.Removed, item.Keeps = item.Added+c.Added, item.Removed+c.Removed, item.Keeps || c.Keeps
			}
			return nil
		},
	}.Run(ctx)
	e.add(item)
	return e, err
}
