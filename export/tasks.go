package export

import (
	"cmp"
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// plan adds tasks that tile items, but for those that the holder passes over.
func (c *comparison) plan(ctx context.Context, items detail.Items) error {
	planner := bigitem.NewPlanner(c.options.Limits)
	passed, err := c.count(ctx, items, planner)
	if err != nil {
		return err
	}
	// The store's counts say nothing of members that only the files hold.
	var files []release.File
	if c.selection.All && c.base != nil {
		files = slices.Concat(c.base.Snapshot, c.base.Deltas)
	}
	for _, task := range planner.Tasks() {
		for _, span := range without(task.Span.Intersect(items.Span()), passed) {
			for _, task.Span = range release.SplitAtFiles(span, files) {
				c.tasks = append(c.tasks, task)
				task.Rows = 0
			}
		}
	}
	return nil
}

// count gives the planner the pre-counts, and returns the items passed over.
func (c *comparison) count(ctx context.Context, items detail.Items, planner *bigitem.Planner) (passed []uint64, err error) {
	if c.holder == nil {
		return nil, c.store.Counts(ctx, c.selection, items, planner.Add)
	}
	var starts []roster.Key // of one item
	var counts []uint64
	var total uint64
	decide := func() {
		if len(starts) == 0 {
			return
		}
		passes, holdErr := c.holder.passesOver(starts[0].Item, total)
		if err = cmp.Or(err, holdErr); passes {
			passed, starts = append(passed, starts[0].Item), starts[:0]
		}
		for i, start := range starts {
			planner.Add(start, counts[i])
		}
		starts, counts, total = starts[:0], counts[:0], 0
	}
	countErr := c.store.Counts(ctx, c.selection, items, func(start roster.Key, rows uint64) {
		if len(starts) > 0 && start.Item != starts[0].Item {
			decide()
		}
		starts, counts, total = append(starts, start), append(counts, rows), total+rows
	})
	decide()
	return passed, cmp.Or(countErr, err)
}

// without returns what is left of span once the ascending items are cut out.
func without(span roster.Span, items []uint64) (left []roster.Span) {
	for _, item := range items[delta.Below(items, span.From.Item):] {
		gap := roster.ItemSpan(item)
		if !gap.From.Less(span.To) {
			break
		}
		left, span.From = append(left, roster.Span{From: span.From, To: gap.From}), gap.To
	}
	return slices.DeleteFunc(append(left, span), roster.Span.Empty)
}
