package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// Gate holds back a load that looks like an accident, before any of it lands. A load
// is weighed against the store and not against what is published, so that what earlier
// loads did is never laid at its door.
type Gate struct {
	release.Gate
	// Published, if set, has versions whose totals can spare counting the store.
	Published objstore.Reader
	// Limits bound a task of that count; by default bigitem.DefaultLimits.
	Limits bigitem.Limits
}

// checkRejected applies to any load, replacing or not.
func (g *Gate) checkRejected(s Summary) error {
	rows := s.Landed + s.Rejected
	if g.MaxRejected == nil || s.Rejected == 0 || float64(s.Rejected)/float64(rows) <= *g.MaxRejected {
		return nil
	}
	return release.Held("%s of %s rows are bad, more than the limit of %.4g%%; the first is %s", comma(s.Rejected), comma(rows), 100**g.MaxRejected, &s.Rejects[0])
}

func comma(n uint64) string { return humanize.Comma(int64(n)) }

// weighing is a gate at work on one replacing load.
type weighing struct {
	*Gate
	store   detail.Store
	workers int
}

// check is a detail.Commit's Check.
func (w weighing) check(ctx context.Context, p detail.Preview) error {
	state, err := w.store.State(ctx)
	if isOpen := w.MaxRemoved >= 1 && w.MinItems+w.MinMembers == 0; err != nil || isOpen || len(state.Schema.Dims) == 0 {
		return err
	}
	effect, err := detail.Weigh(ctx, p, w.workers)
	if err != nil || effect.Removed == 0 {
		return err
	}
	verdict := func(before release.Totals) error { return w.Check("the load", before, release.Effect(effect)) }
	// What passes in a dataset of some size passes in any larger one.
	passes := func(atLeast release.Totals) bool { return atLeast.Members >= effect.Removed && verdict(atLeast) == nil }
	if passes(w.publishedTotals(ctx, state)) {
		return nil
	}
	before, err := w.count(ctx, passes)
	if err != nil {
		return err
	}
	return verdict(before)
}

// holdEmpty is the Check of an input with no rows that would replace all. Its floor would
// also hide the events that come late, so it is held even if it removes nothing now.
func (w weighing) holdEmpty(ctx context.Context, p detail.Preview) error {
	effect, err := detail.Weigh(ctx, p, w.workers)
	if err != nil {
		return err
	}
	before, err := w.count(ctx, func(release.Totals) bool { return false })
	if err != nil {
		return err
	}
	return heldEmpty(fmt.Sprintf(": it would remove %s of %s items and %s of %s members",
		comma(effect.RemovedItems), comma(before.Items), comma(effect.Removed), comma(before.Members)))
}

func heldEmpty(counts string) error {
	return release.Held("the input has no rows, so --replace=all would empty the dataset%s", counts)
}

// publishedTotals are zero unless the newest version is the store's content, but for
// a stream's lag. It is not under a pin, or while a load of files awaits its export.
func (w weighing) publishedTotals(ctx context.Context, state detail.State) release.Totals {
	if w.Published == nil {
		return release.Totals{}
	}
	pending, err := w.store.Pending(ctx) // first: a load leaves the journal after its version is there
	if err != nil || slices.ContainsFunc(pending, func(l detail.Load) bool { return !l.Streamed }) {
		return release.Totals{}
	}
	m, err := release.ReadManifest(ctx, w.Published, 0)
	if err != nil || m.Pin != nil || m.Store != state.ID || m.StoreLoads > state.Loads || m.Version < state.Version {
		return release.Totals{}
	}
	return m.Totals
}

var errEnough = errors.New("enough has been counted")

// count adds up the store's items and members, until there are enough.
func (w weighing) count(ctx context.Context, enough func(release.Totals) bool) (sum release.Totals, err error) {
	type set struct{ item, members uint64 }
	var last uint64
	limits := cmp.Or(w.Limits, bigitem.DefaultLimits())
	for left, rows := detail.AllItems(), limits.Rows; left.From < left.To && err == nil; rows *= 8 {
		var spans []roster.Span
		if spans, left.From, err = w.plan(ctx, limits, left, rows); err != nil {
			break
		}
		err = pipeline.Job[struct{}, []set]{
			Tasks: len(spans), Workers: w.workers,
			Work: func(ctx context.Context, task int, _ *struct{}, sets *[]set) error {
				*sets = (*sets)[:0]
				return detail.Splitting(spans[task], func(span roster.Span) error {
					return w.store.Aggregate(ctx, detail.Selection{All: true}, span, func(g *detail.Group) error {
						*sets = append(*sets, set{g.Item, uint64(len(g.Live))})
						return nil
					})
				})
			},
			Take: func(_ int, sets *[]set) error {
				for _, s := range *sets {
					if sum.Items == 0 || s.item != last {
						sum.Items++
					}
					sum.Members, last = sum.Members+s.members, s.item
				}
				if enough(sum) {
					return errEnough
				}
				return nil
			},
		}.Run(ctx)
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return sum, err
}

// plan returns spans for the first of some items, of about so many rows in all, and the
// next item. Planning them all would itself cost in proportion to the dataset.
func (w weighing) plan(ctx context.Context, limits bigitem.Limits, items detail.Items, rows uint64) (spans []roster.Span, next uint64, _ error) {
	counting, stop := context.WithCancel(ctx)
	defer stop()
	var planned, item uint64
	planner, within := bigitem.NewPlanner(limits), items
	err := w.store.Counts(counting, detail.Selection{All: true}, items, func(start roster.Key, count uint64) {
		if planned >= rows && start.Item != item {
			within.To = item + 1
			stop()
			return
		}
		planner.Add(start, count)
		planned, item = planned+count, start.Item
	})
	if within != items {
		err = ctx.Err()
	}
	for _, task := range planner.Tasks() {
		spans = append(spans, task.Span.Intersect(within.Span()))
	}
	return spans, within.To, err
}
