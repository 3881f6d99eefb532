package doris

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// Limits are those of a task that is one query.
func Limits() bigitem.Limits { return bigitem.Limits{Items: 1000, Rows: 2 << 20} }

// maxMembers is what one span may decode to. Only a plan whose counts are far off meets it.
const maxMembers = 8 << 20

// aggregation is the result of one span, whole before any of it is used.
type aggregation struct {
	decoder
	members []uint64
	found   []found
	covered map[roster.Key]bool // sets, and with no dimension items, under a selected floor
}

// found is some members of one set.
type found struct {
	set         roster.Key
	whole, live bool
	from, to    int // in members
}

var aggregations pipeline.Pool[aggregation]

// Aggregate implements detail.Store. Under a selection of everything it is one query.
func (s *Store) Aggregate(ctx context.Context, selection detail.Selection, span roster.Span, visit func(*detail.Group) error) error {
	boxes := boxesOf(span)
	l, selected, err := s.resolve(ctx, selection)
	if err != nil || !selected || len(boxes) == 0 {
		return err
	}
	a, via := aggregations.Get(), s.sessionOf(selection, false)
	defer aggregations.Put(a)
	a.members, a.found, a.covered = a.members[:0], a.found[:0], nil
	err = via.bounded(ctx, func() error {
		if l == nil {
			return a.read(ctx, via, statement{"whole sets", readingOf(boxes, nil)}, true)
		}
		return s.aggregateChanges(ctx, via, a, readingOf(boxes, l), span)
	})
	if err = via.orCut(ctx, span, nil, err); err != nil {
		return err
	}
	return a.visit(visit)
}

func (s *Store) aggregateChanges(ctx context.Context, via session, a *aggregation, r reading, span roster.Span) error {
	a.covered = map[roster.Key]bool{}
	byDim := map[string][]uint64{}
	err := via.each(ctx, statement{"covered sets", r}, func(r *row) error {
		set := roster.Key{Item: r.number(0), Dim: r.text(1)}
		a.covered[set], byDim[set.Dim] = true, append(byDim[set.Dim], set.Item)
		return nil
	})
	if err == nil {
		err = a.read(ctx, via, statement{"touched sets", r}, false)
	}
	var state detail.State
	if err == nil && len(byDim[""]) > 0 {
		state, err = s.State(ctx)
	}
	var boxes []box
	for _, dim := range slices.Sorted(maps.Keys(byDim)) {
		dims := []string{dim}
		if dim == "" {
			dims = state.Schema.DimNames()
		}
		items := slices.DeleteFunc(byDim[dim], func(item uint64) bool { return dim != "" && a.covered[roster.Key{Item: item}] })
		boxes = append(boxes, a.cover(items, dim, dims, span)...)
	}
	for some := range slices.Chunk(boxes, 8) {
		if err == nil {
			err = a.read(ctx, via, statement{"whole sets", readingOf(some, nil)}, true)
		}
	}
	return err
}

// cover notes the sets of items that are read whole even if they are empty, and
// returns their boxes. dim is empty if they are all the items' sets.
func (a *aggregation) cover(items []uint64, dim string, dims []string, span roster.Span) (boxes []box) {
	var inner []uint64
	for _, item := range slices.Sorted(slices.Values(items)) {
		for _, dim := range dims {
			if !roster.SetSpan(item, dim).Intersect(span).Empty() {
				a.found = append(a.found, found{set: roster.Key{Item: item, Dim: dim}, whole: true, live: true})
			}
		}
		all := roster.ItemSpan(item)
		if dim != "" {
			all = roster.SetSpan(item, dim)
		}
		if part := all.Intersect(span); part == all {
			inner = append(inner, item)
		} else {
			boxes = append(boxes, boxesOf(part)...)
		}
	}
	for list := range slices.Chunk(inner, maxList) {
		boxes = append(boxes, box{interval: interval{list[0], list[len(list)-1]}, List: list, Dim: dim})
	}
	return boxes
}

func (a *aggregation) read(ctx context.Context, via session, st statement, whole bool) error {
	members, sets := len(a.members), len(a.found)
	via = via.cutting()
	return via.persist(ctx, func() error {
		a.members, a.found = a.members[:members], a.found[:sets]
		var dim string
		return via.stream(ctx, st, func(r *row) (err error) {
			if string(unescape(r.cells[1])) != dim {
				dim = r.text(1)
			}
			f := found{set: roster.Key{Item: r.number(0), Dim: dim}, whole: whole, live: r.number(2) == 1, from: len(a.members)}
			if !whole && (a.covered[f.set] || a.covered[roster.Key{Item: f.set.Item}]) {
				return nil
			}
			if a.members, err = a.appendCell(a.members, r.cells[3], maxMembers); errors.Is(err, errTooMany) {
				return fmt.Errorf("%s: %w", via.address, remoteError{error: err, tooLarge: true})
			}
			f.to = len(a.members)
			a.found, r.err = append(a.found, f), cmp.Or(r.err, err)
			return nil
		})
	})
}

func (a *aggregation) visit(visit func(*detail.Group) error) error {
	slices.SortFunc(a.found, func(x, y found) int { return x.set.Compare(y.set) })
	var g detail.Group
	for i, f := range a.found {
		g.Item, g.Dim, g.Whole = f.set.Item, f.set.Dim, f.whole
		if members := a.members[f.from:f.to:f.to]; !f.live {
			g.Dead = members
		} else if len(members) > 0 {
			g.Live = members
		}
		if i+1 < len(a.found) && a.found[i+1].set == f.set {
			continue
		}
		if err := visit(&g); err != nil {
			return err
		}
		g = detail.Group{}
	}
	return nil
}

// orCut returns err, as a detail.TooLarge if it is one of size or time and the
// span's rows can be halved. Those are a load's staged rows, if one is given.
func (s session) orCut(ctx context.Context, span roster.Span, staged *loads, err error) error {
	if !isTooLarge(err) {
		return err
	}
	cause := err
	return cmp.Or(s.each(ctx, statement{"extent", readingOf(boxesOf(span), staged)}, func(r *row) error {
		middle := func(i int) uint64 { return r.number(i) + (r.number(i+1)-r.number(i)+1)/2 }
		switch {
		case r.number(0) != r.number(1):
			return detail.TooLarge{Cut: roster.Key{Item: middle(0)}, Cause: cause}
		case r.text(2) != r.text(3):
			return detail.TooLarge{Cut: roster.Key{Item: r.number(0), Dim: r.text(3)}, Cause: cause}
		case r.number(4) != r.number(5):
			return detail.TooLarge{Cut: roster.Key{Item: r.number(0), Dim: r.text(2), Member: middle(4)}, Cause: cause}
		}
		return nil
	}), cause)
}

// Wiped implements detail.Store. Zone maps on the order pass over what lies below a floor.
func (s *Store) Wiped(ctx context.Context, item uint64) (bool, error) {
	live, err := column(ctx, s.session, statement{"first live member", readingOf(boxesOf(roster.ItemSpan(item)), nil)}, (*row).number)
	return err == nil && len(live) == 0, err
}
