package export

import (
	"bytes"
	"cmp"
	"context"
	"sort"
	"sync"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/release"
)

// sink takes the outcome of a comparison, in key order.
type sink interface {
	WriteSnapshot(rows []delta.Row) error
	WriteChange(rows []delta.Row) error
	PutAttrs(item uint64, json []byte) error
	PutName(dim string, id uint64, text []byte) error
}

// comparison holds a selection of the store against a published version.
type comparison struct {
	store     detail.Store
	shelf     *release.Shelf
	options   Options
	base      *release.Manifest // if nil, the outcome is a snapshot and not a change
	selection detail.Selection
	ranges    []detail.Items // the items to compare, ascending
	holder    *holder        // if set, picks items to pass over

	schema  roster.Schema // of all that was read, once compareNames has returned
	tasks   []bigitem.Task
	emptied sync.Map // a set's roster.Key to its memoized isEmptied
}

// run compares members and attributes.
func (c *comparison) run(ctx context.Context, out sink) error {
	for _, items := range c.ranges {
		if err := c.plan(ctx, items); err != nil {
			return err
		}
	}
	if err := c.compareMembers(ctx, out); err != nil {
		return err
	}
	published := c.shelf.Texts(ctx, c.baseOrEmpty().Attrs.Files)
	for _, items := range c.ranges {
		if err := c.compareAttrs(ctx, items, published, out); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) runWithNames(ctx context.Context, out sink) error {
	if err := c.run(ctx, out); err != nil {
		return err
	}
	return c.compareNames(ctx, detail.AllItems(), out)
}

func (c *comparison) compareMembers(ctx context.Context, out sink) error {
	done, total := uint64(0), bigitem.Rows(c.tasks)
	return pipeline.Job[worker, outcome]{
		Tasks: len(c.tasks), Workers: c.options.Workers,
		Work: func(ctx context.Context, task int, w *worker, result *outcome) error {
			return w.run(ctx, c, c.tasks[task].Span, result)
		},
		Take: func(task int, result *outcome) error {
			done += c.tasks[task].Rows
			c.options.Progress(done, total)
			if c.base == nil {
				return out.WriteSnapshot(result.content.List)
			}
			return out.WriteChange(result.changes.List)
		},
	}.Run(ctx)
}

// isEmptied reports whether the store holds no member of a set that the plan
// cuts into segments. All its segments get the same answer, so one "cleared"
// can stand for their removals.
func (c *comparison) isEmptied(ctx context.Context, item uint64, dim string) (bool, error) {
	set := roster.SetSpan(item, dim)
	answer, _ := c.emptied.LoadOrStore(set.From, sync.OnceValues(func() (bool, error) {
		empty, all := true, c.selection
		all.All = true
		i := sort.Search(len(c.tasks), func(i int) bool { return set.From.Less(c.tasks[i].Span.To) })
		for ; empty && i < len(c.tasks) && c.tasks[i].Span.From.Less(set.To); i++ {
			err := detail.Splitting(set.Intersect(c.tasks[i].Span), func(span roster.Span) error {
				return c.store.Aggregate(ctx, all, span, func(*detail.Group) error {
					empty = false
					return nil
				})
			})
			if err != nil {
				return false, err
			}
		}
		return empty, nil
	}))
	return answer.(func() (bool, error))()
}

func (c *comparison) baseOrEmpty() *release.Manifest { return cmp.Or(c.base, &release.Manifest{}) }

func (c *comparison) compareAttrs(ctx context.Context, items detail.Items, published *release.TextCursor, out sink) error {
	next := items.From
	dropUpTo := func(item uint64) error { // attributes that only the files hold
		if !c.selection.All {
			return nil
		}
		return published.Range(next, item, func(id uint64, text []byte) error {
			if text == nil {
				return nil
			}
			return out.PutAttrs(id, nil)
		})
	}
	err := c.store.Attrs(ctx, c.selection, items, func(item uint64, json []byte) error {
		if passed, err := c.holder.passesOver(item, 0); passed || err != nil {
			return err
		}
		if err := dropUpTo(item); err != nil {
			return err
		}
		next = item + 1
		return putIfChanged(published, item, json, out.PutAttrs)
	})
	if err != nil {
		return err
	}
	return dropUpTo(items.To)
}

// compareNames runs last, and looks at the store afresh: the members may have
// come from loads that landed since the export began.
func (c *comparison) compareNames(ctx context.Context, ids detail.Items, out sink) error {
	loads, loadsErr := c.store.Pending(ctx)
	state, err := c.store.State(ctx)
	if err = cmp.Or(loadsErr, err); err != nil {
		return err
	}
	c.schema = state.Schema
	selection := detail.Selection{All: c.selection.All, Loads: loadIDs(loads), Since: c.selection.Since, After: c.selection.After}
	// Meanwhile the main lane may have held items of earlier loads.
	for _, since := range state.Held {
		selection.Since = min(selection.Since, since)
	}
	for _, dim := range c.schema.NameSpaces() {
		published := c.shelf.Texts(ctx, c.baseOrEmpty().Names[dim].Files)
		put := func(id uint64, text []byte) error { return out.PutName(dim, id, text) }
		err := c.store.Names(ctx, selection, dim, ids, func(id uint64, text []byte) error {
			return putIfChanged(published, id, text, put)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func putIfChanged(published *release.TextCursor, id uint64, text []byte, put func(uint64, []byte) error) error {
	had, err := published.Get(id)
	if err != nil || bytes.Equal(had, text) {
		return err
	}
	return put(id, text)
}
