package embedded

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// aggregator is the scratch space of one Aggregate call.
type aggregator struct {
	scanner
	groups  []detail.Group
	members []uint64 // backs the groups
	covered []uint64 // items under a floor of the selected loads
	wanted  []keyRange
	killed  uint64 // rows met below a floor
}

// Aggregate implements detail.Store. Its memory follows the rows in span.
func (s *Store) Aggregate(ctx context.Context, selection detail.Selection, span roster.Span, visit func(*detail.Group) error) error {
	a := s.scanners.Get()
	defer s.scanners.Put(a)
	a.groups, a.members, a.killed = a.groups[:0], a.members[:0], 0
	err := s.read(selection, func(runs selected) error {
		for _, members := range runs.tablesOf(memberKind) {
			a.recycle()
			if r := dimRange(span, members.Dim); r.from.less(r.to) {
				a.aggregate(runs, members, r, selection)
			}
			if err := cmp.Or(a.err, ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.killedRead.Add(a.killed)
	slices.SortStableFunc(a.groups, func(x, y detail.Group) int { return cmp.Compare(x.Item, y.Item) })
	for i := range a.groups {
		if err := visit(&a.groups[i]); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregator) aggregate(runs selected, members table, r keyRange, selection detail.Selection) {
	dimFloors, all := table{members.Dim, floorKind}, selection.All
	a.covered = a.covered[:0]
	if !all {
		items := keyRange{pair{r.from.item, 0}, r.to}
		for _, floor := range a.read(a.open(runs.chosen, dimFloors, deletes), items) {
			a.covered = append(a.covered, floor.item)
		}
	}
	rows := a.read(a.open(runs.chosen, members), r)
	if others := a.open(runs.others, members); len(others) > 0 {
		least := leastSeq(rows)
		for i, c := range others {
			// rows stays valid: gathering only appends to it.
			if above := c.part.(runPart).run.Above; least <= above-1 || len(a.covered) > 0 {
				a.gather(others[i:i+1], a.rivals(rows, r, above)...)
			}
		}
		rows = a.merge()
	}
	f := floors{a.open(runs.all, dimFloors, deletes), runs.catalog.Floors[members.Dim]}
	a.members = room(a.members, 2*len(rows))
	eachItem(rows, a.covered, func(item uint64, own []row, covered bool) {
		g := detail.Group{Item: item, Dim: members.Dim, Whole: all || covered}
		floor := f.of(item)
		g.Live = a.filter(own, floor, 0)
		if !g.Whole {
			g.Dead = a.filter(own, floor, 1)
		}
		if floor != (roster.Order{}) {
			a.killed += countKilled(own, floor)
		}
		// A delete covers every dimension; most of them the item never had. But once
		// the delete has been exported, a merge may have dropped the rows that show which.
		if len(g.Live) > 0 || !all && (len(own) > 0 || selection.Since > 0 || selection.After != nil || item == r.from.item || item == r.to.item) {
			a.groups = append(a.groups, g)
		}
	})
}

func leastSeq(rows []row) uint64 {
	least := uint64(math.MaxUint64)
	for i := range rows {
		least = min(least, rows[i].Seq)
	}
	return least
}

func countKilled(rows []row, floor roster.Order) (n uint64) {
	for i := range rows {
		n += orderLessBit(rows[i].Order, floor)
	}
	return n
}

// rivals lists what must be read from another run: the whole of each covered item,
// and the touched keys that it could win. A stream's rows mostly outrank all that
// is stored, and then it is not read at all.
func (a *aggregator) rivals(rows []row, within keyRange, above uint64) []keyRange {
	a.wanted = a.wanted[:0]
	eachItem(rows, a.covered, func(item uint64, own []row, covered bool) {
		if covered {
			a.wanted = append(a.wanted, itemRange(item).intersect(within))
			return
		}
		for i := range own {
			if r := &own[i]; r.Seq <= above-1 { // if above is not known, all are
				a.wanted = append(a.wanted, keyRange{r.pair, r.next()})
			}
		}
	})
	return a.wanted
}

// eachItem visits, in order, the items that have rows or are covered.
func eachItem(rows []row, covered []uint64, visit func(item uint64, own []row, covered bool)) {
	for len(rows)+len(covered) > 0 {
		if len(covered) > 0 && (len(rows) == 0 || covered[0] < rows[0].item) {
			visit(covered[0], nil, true)
			covered = covered[1:]
			continue
		}
		var own []row
		own, rows = splitItem(rows)
		isCovered := len(covered) > 0 && covered[0] == own[0].item
		if isCovered {
			covered = covered[1:]
		}
		visit(own[0].item, own, isCovered)
	}
}

// filter returns the live members (dead 0) or the dead ones (dead 1). Removals
// come at random, so it does not branch on them.
func (a *aggregator) filter(rows []row, floor roster.Order, dead uint64) []uint64 {
	start := len(a.members)
	out, n := a.members[start:start+len(rows)], uint64(0)
	for i := range rows {
		r := &rows[i]
		out[n] = r.member
		n += (r.Tie&1 | orderLessBit(r.Order, floor)) ^ dead ^ 1
	}
	a.members = a.members[:start+int(n)]
	return out[:n:n]
}
