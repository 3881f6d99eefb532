package doris

import (
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// Deletes implements detail.Store, a page of them at a time.
func (s *Store) Deletes(ctx context.Context, selection detail.Selection, items detail.Items, visit func(detail.Deletion) error) error {
	l, selected, err := s.resolve(ctx, selection)
	if err != nil || !selected {
		return err
	}
	via := s.sessionOf(selection, items.To == items.From+1)
	for items.From < items.To && items.From <= roster.MaxID {
		var page []detail.Deletion
		err := via.each(ctx, statement{"deletes", reading{Range: intervalOf(items), Loads: l}}, func(r *row) error {
			page = append(page, detail.Deletion{Item: r.number(0), Order: r.order(1)})
			return nil
		})
		if err != nil || len(page) == 0 {
			return err
		}
		outlived, err := via.outlived(ctx, page)
		for i := 0; i < len(page) && err == nil; i++ {
			page[i].Outlived = outlived[page[i].Item]
			err = visit(page[i])
		}
		if err != nil {
			return err
		}
		items.From = page[len(page)-1].Item + 1
	}
	return nil
}

// outliving asks about some deletes, of which none is below Least.
type outliving struct {
	Items []uint64
	Least roster.Order
}

func outlivingOf(deletes []detail.Deletion) outliving {
	o := outliving{Least: deletes[0].Order}
	for _, d := range deletes {
		if o.Items = append(o.Items, d.Item); d.Order.Less(o.Least) {
			o.Least = d.Order
		}
	}
	return o
}

// outlived asks about each big item alone: then zone maps on the order pass over
// what its delete killed, and the first row above it ends the query.
func (s session) outlived(ctx context.Context, deletes []detail.Deletion) (map[uint64]bool, error) {
	big, err := column(ctx, s, statement{"big items", outlivingOf(deletes).Items}, (*row).number)
	groups := [][]detail.Deletion{nil}
	for i, d := range deletes {
		if slices.Contains(big, d.Item) {
			groups = append(groups, deletes[i:i+1])
		} else {
			groups[0] = append(groups[0], d)
		}
	}
	outlived := map[uint64]bool{}
	for _, group := range groups {
		if err == nil && len(group) > 0 {
			err = s.each(ctx, statement{"outlived deletes", outlivingOf(group)}, func(r *row) error {
				outlived[r.number(0)] = true
				return nil
			})
		}
	}
	return outlived, err
}
