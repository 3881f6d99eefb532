package embedded

import (
	"cmp"
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// outlives reports whether a row shows that its item was written after a delete.
// A replacing load lowers its own delete to the order of its live rows.
func (r row) outlives(deleted roster.Order) bool {
	return deleted.Less(r.Order) || r.Order == deleted && r.Tie&1 == 0
}

// dropDead removes, in place, the rows below their floor and the expired removals.
// A set's highest row may stay all the same, dead, as a witness for Deletes.
func (b *builder) dropDead(s *scanner, parts []part, dim string, rows []row) ([]row, error) {
	replaced, dataset := floors{cursors: s.open(parts, table{dim, floorKind})}, b.datasetFloors[dim]
	deleted := floors{cursors: s.open(parts, deletes)}
	if len(replaced.cursors)+len(deleted.cursors) == 0 && b.expiry == 0 && dataset == (roster.Order{}) {
		return rows, nil
	}
	kept := rows[:0]
	drop := func(stored []part) error {
		known := floors{cursors: s.open(stored, deletes)}
		for len(rows) > 0 {
			var own []row
			own, rows = splitItem(rows)
			item := own[0].item
			ownFloor, ownDelete := replaced.of(item), deleted.of(item)
			floor, lastDelete := higher(dataset, higher(ownFloor, ownDelete)), higher(ownDelete, known.of(item))
			// A delete may yet come. But witnesses must not outnumber floors, or a dataset whose
			// items come and go would grow for ever. And a stamp would bring one to life.
			witness := -1
			if higher(lastDelete, ownFloor) != (roster.Order{}) && b.stamp == nil {
				witness = b.witnessOf(own, floor, lastDelete)
			}
			for i, r := range own {
				if b.keeps(r, floor) || i == witness {
					kept = append(kept, r)
				}
			}
		}
		return nil
	}
	lend := b.deleted
	if lend == nil {
		lend = func(use func([]part) error) error { return use(nil) }
	}
	err := lend(drop)
	return kept, err
}

func (b *builder) keeps(r row, floor roster.Order) bool {
	return !r.Less(floor) && (r.Seq >= b.expiry || r.Tie&1 == 0)
}

// witnessOf returns the index of the highest row that outlives a delete, or -1 if
// there is none, or one is kept anyway.
func (b *builder) witnessOf(own []row, floor, deleted roster.Order) int {
	witness := -1
	for i, r := range own {
		switch {
		case !r.outlives(deleted):
		case b.keeps(r, floor):
			return -1
		case witness < 0 || own[witness].Less(r.Order):
			witness = i
		}
	}
	return witness
}

// memberSearch looks through one dimension of ascending items.
type memberSearch struct {
	scanner      *scanner
	counts, rows []*cursor // of the same parts
}

func (s *scanner) search(parts []part, dim string) memberSearch {
	m := memberSearch{scanner: s, counts: s.open(parts, table{dim, countKind})}
	for _, c := range m.counts {
		m.rows = append(m.rows, s.open([]part{c.part}, table{dim, memberKind})...)
	}
	return m
}

// has reports whether any part has a wanted row of an item. No row below seq is
// wanted, so it reads only the ranges whose pre-counts do not put them wholly below.
func (m memberSearch) has(item, seq uint64, wanted func(row) bool) bool {
	var ranges []row
	for part, counts := range m.counts {
		ranges = counts.appendRange(ranges[:0], itemRange(item))
		for i, count := range ranges {
			if count.Tie != 0 && count.Tie <= seq {
				continue
			}
			within := keyRange{count.pair, itemRange(item).to}
			if i+1 < len(ranges) {
				within.to = ranges[i+1].pair
			}
			if slices.ContainsFunc(m.scanner.read(m.rows[part:part+1], within), wanted) {
				return true
			}
		}
	}
	return false
}

// Wiped implements detail.Store.
func (s *Store) Wiped(ctx context.Context, item uint64) (wiped bool, err error) {
	err = s.read(detail.Selection{All: true}, func(runs selected) error {
		var sc scanner
		wiped = !slices.ContainsFunc(runs.tablesOf(floorKind), func(t table) bool {
			floor := floors{sc.open(runs.all, t, deletes), runs.catalog.Floors[t.Dim]}.of(item)
			return sc.search(runs.all, t.Dim).has(item, floor.Seq, func(r row) bool { return r.Tie&1 == 0 && !r.Less(floor) })
		})
		return cmp.Or(sc.err, ctx.Err())
	})
	return wiped && err == nil, err
}

// Deletes implements detail.Store.
func (s *Store) Deletes(ctx context.Context, selection detail.Selection, items detail.Items, visit func(detail.Deletion) error) error {
	return s.read(selection, func(runs selected) error {
		var sc scanner
		chosen, deleted := sc.open(runs.chosen, deletes), floors{cursors: sc.open(runs.all, deletes)}
		written := openTexts(runs.all, attrs, items.From)
		var dims []memberSearch
		for _, t := range runs.tablesOf(memberKind) {
			dims = append(dims, sc.search(runs.all, t.Dim))
		}
		for item := firstItem(chosen, items.From); item < min(items.To, endOfTable.item); item = firstItem(chosen, item+1) {
			d := detail.Deletion{Item: item, Order: deleted.of(item)}
			d.Outlived = written.seek(item) && written.current.id == item && !written.current.order.Less(d.Order) ||
				slices.ContainsFunc(dims, func(m memberSearch) bool {
					return m.has(item, d.Order.Seq, func(r row) bool { return r.outlives(d.Order) })
				})
			if err := cmp.Or(sc.err, written.err, ctx.Err()); err != nil {
				return err
			}
			if err := visit(d); err != nil {
				return err
			}
		}
		return sc.err
	})
}
