package embedded

import (
	"cmp"
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// preview implements detail.Preview.
type preview struct {
	store *Store
	// own selects the draft, in a moment whose catalog has it as the only pending run.
	own         detail.Selection
	floors      map[string]roster.Order // the load's, over all items
	comparisons pipeline.Pool[comparison]
}

// preview runs a commit's check.
func (st *stage) preview(ctx context.Context, c detail.Commit, draft draftRun, floors map[string]roster.Order) error {
	view, closeView, err := st.store.viewWith(draft)
	if err != nil {
		return err
	}
	defer closeView()
	with := *view.catalog
	if with.State.Schema, err = with.State.Schema.Extend(c.Schema); err != nil {
		return err
	}
	with.Runs = nil
	for _, r := range append(slices.Clip(view.catalog.Runs), draft.run) {
		shown := *r
		if shown.Pending = nil; r == draft.run {
			shown.Pending = &detail.Load{ID: st.id}
		}
		with.Runs = append(with.Runs, &shown)
	}
	view.catalog = &with
	own := detail.Selection{Loads: []detail.LoadID{st.id}, At: &moment{view: view}}
	return c.Check(ctx, &preview{store: st.store, own: own, floors: floors})
}

func (p *preview) Spans(ctx context.Context) (spans []roster.Span, _ error) {
	selection, planner := p.own, bigitem.NewPlanner(bigitem.DefaultLimits())
	selection.All = len(p.floors) > 0
	err := p.store.Counts(ctx, selection, detail.AllItems(), planner.Add)
	for _, task := range planner.Tasks() {
		spans = append(spans, task.Span)
	}
	return spans, err
}

// comparison is the scratch space of one Changes call.
type comparison struct {
	stored  aggregator
	own     scanner
	changes []detail.Change
}

// sides are cursors on one dimension, without the draft and of the draft alone.
type sides struct {
	within                  keyRange
	stored, own             []*cursor
	storedFloors, ownFloors floors
}

func (c *comparison) open(runs selected, span roster.Span, dim string, ownFloor roster.Order) sides {
	c.stored.recycle()
	c.own.recycle()
	members, dimFloors := table{dim, memberKind}, table{dim, floorKind}
	return sides{
		dimRange(span, dim), c.stored.open(runs.others, members), c.own.open(runs.chosen, members),
		floors{c.stored.open(runs.others, dimFloors, deletes), runs.catalog.Floors[dim]},
		floors{c.own.open(runs.chosen, dimFloors, deletes), ownFloor},
	}
}

// Changes first compares what the load covers or touches. Of the rest it reads
// only enough to tell whether a changed item keeps a member.
func (p *preview) Changes(ctx context.Context, span roster.Span, visit func(detail.Change)) error {
	c := p.comparisons.Get()
	defer p.comparisons.Put(c)
	// The items at the span's ends may change in another.
	c.changes = append(c.changes[:0], detail.Change{Item: span.From.Item}, detail.Change{Item: min(span.To.Item, roster.MaxID)})
	err := p.store.read(p.own, func(runs selected) error {
		eachDim := func(step func(string, sides)) error {
			for _, dim := range runs.catalog.State.Schema.DimNames() {
				if s := c.open(runs, span, dim, p.floors[dim]); s.within.from.less(s.within.to) {
					step(dim, s)
				}
				if err := cmp.Or(c.stored.err, c.own.err, ctx.Err()); err != nil {
					return err
				}
			}
			return nil
		}
		if err := eachDim(func(dim string, s sides) { c.compare(s, c.own.open(runs.chosen, table{dim, floorKind}, deletes)) }); err != nil {
			return err
		}
		c.changes = sumByItem(c.changes)
		return eachDim(func(_ string, s sides) { c.findKept(s) })
	})
	for i := 0; i < len(c.changes) && err == nil; i++ {
		if change := c.changes[i]; change != (detail.Change{Item: change.Item}) {
			visit(change)
		}
	}
	return err
}

func (c *comparison) compare(s sides, covers []*cursor) {
	a := &c.stored
	a.covered = a.covered[:0]
	for _, floor := range c.own.read(covers, keyRange{pair{s.within.from.item, 0}, s.within.to}) {
		a.covered = append(a.covered, floor.item)
	}
	own, wanted := c.own.read(s.own, s.within), []keyRange{s.within}
	if s.ownFloors.dataset == (roster.Order{}) {
		wanted = a.rivals(own, s.within, 0)
	}
	a.reset()
	a.gather(s.stored, wanted...)
	for stored := a.merge(); len(stored)+len(own) > 0; {
		item := min(leadingItem(stored), leadingItem(own))
		end := pair{item + 1, 0}
		i, j := countBelow(stored, end), countBelow(own, end)
		c.changes = append(c.changes, s.change(item, stored[:i], own[:j]))
		stored, own = stored[i:], own[j:]
	}
}

func leadingItem(rows []row) uint64 {
	if len(rows) == 0 {
		return endOfTable.item
	}
	return rows[0].item
}

// change lays the draft's rows of an item over the stored ones.
func (s sides) change(item uint64, stored, own []row) detail.Change {
	c, before := detail.Change{Item: item}, s.storedFloors.of(item)
	after := higher(before, s.ownFloors.of(item))
	isLive := func(o, floor roster.Order) bool { return o.Tie&1 == 0 && !o.Less(floor) }
	for len(stored)+len(own) > 0 {
		var was bool
		var winner roster.Order
		if len(stored) == 0 || len(own) > 0 && own[0].member < stored[0].member {
			winner, own = own[0].Order, own[1:]
		} else {
			if was, winner = isLive(stored[0].Order, before), stored[0].Order; len(own) > 0 && own[0].member == stored[0].member {
				winner, own = higher(winner, own[0].Order), own[1:]
			}
			stored = stored[1:]
		}
		switch is := isLive(winner, after); {
		case was && is:
			c.Keeps = true
		case was:
			c.Removed++
		case is:
			c.Added++
		}
	}
	return c
}

func sumByItem(changes []detail.Change) []detail.Change {
	slices.SortFunc(changes, func(a, b detail.Change) int { return cmp.Compare(a.Item, b.Item) })
	sums := changes[:1]
	for _, c := range changes[1:] {
		if sum := &sums[len(sums)-1]; sum.Item == c.Item {
			sum.Added, sum.Removed, sum.Keeps = sum.Added+c.Added, sum.Removed+c.Removed, sum.Keeps || c.Keeps
		} else {
			sums = append(sums, c)
		}
	}
	return sums
}

// findKept looks, a block at a time, for a member that stays in each item that has
// shown none yet. So a giant set that the load leaves alone is hardly read.
func (c *comparison) findKept(s sides) {
	for i := range c.changes {
		change := &c.changes[i]
		if change.Keeps || s.ownFloors.of(change.Item) != (roster.Order{}) { // compare has read all of a covered set
			continue
		}
		for left := itemRange(change.Item).intersect(s.within); left.from.less(left.to) && !change.Keeps; {
			part := left
			for _, cursor := range slices.Concat(s.stored, s.own) {
				if cursor.seek(part.from) {
					part = part.intersect(keyRange{part.from, cursor.ahead[len(cursor.ahead)-1].next()})
				}
			}
			change.Keeps = s.change(change.Item, c.stored.read(s.stored, part), c.own.read(s.own, part)).Keeps
			left.from = part.to
		}
	}
}
