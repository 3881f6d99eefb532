package doris

import (
	"context"
	"slices"
	"sync"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// loads is a selection as read.sql takes it; nil is everything.
type loads struct {
	// Staged are pending loads. Without them, the selection is the loads below.
	Staged []detail.LoadID
	// A selected row is now that of a load in Written, or else of one from Least on.
	Written []detail.LoadID
	Least   detail.LoadID
	Except  []detail.LoadID
}

// moment keeps no data, as Doris has no snapshot across queries. It only saves
// asking twice for the loads after a bookmark.
type moment struct {
	sync.Mutex
	after map[*detail.Bookmark][]detail.LoadID
}

func (*moment) Close() {}

// Now implements detail.Store.
func (s *Store) Now(context.Context) (detail.Moment, error) {
	return &moment{after: map[*detail.Bookmark][]detail.LoadID{}}, nil
}

// loadsAfter returns the oldest loads after a bookmark: all, or more than maxList.
func (s *Store) loadsAfter(ctx context.Context, selection detail.Selection) ([]detail.LoadID, error) {
	m, isKept := selection.At.(*moment)
	if isKept {
		m.Lock()
		defer m.Unlock()
		if ids, known := m.after[selection.After]; known {
			return ids, nil
		}
	}
	ids, err := column(ctx, s.session, statement{"loads since", selection.After}, (*row).loadID)
	if err == nil && isKept {
		m.after[selection.After] = ids
	}
	return ids, err
}

// resolve returns false if the selection is empty. It reads the journal afresh:
// any load that is not exported may have overwritten a selected one's rows.
func (s *Store) resolve(ctx context.Context, selection detail.Selection) (_ *loads, found bool, err error) {
	if selection.All {
		return nil, true, nil
	}
	l, ids := new(loads), selection.Loads
	switch {
	case selection.After != nil:
		l.Except = selection.After.Seen
		ids, err = s.loadsAfter(ctx, selection)
	case selection.Since != 0:
		ids = append(slices.Clip(ids), selection.Since)
	default:
		l.Staged = ids
	}
	if err != nil || len(ids) == 0 {
		return nil, false, err
	}
	entries, err := s.unexported(ctx, entryFilter{Limit: 2 * maxList})
	written := slices.DeleteFunc(append(idsOf(entries), ids...), func(id detail.LoadID) bool { return slices.Contains(l.Except, id) })
	slices.Sort(written)
	if l.Least, written = written[0], slices.Compact(written); len(written) <= maxList && (selection.Since == 0 || selection.After != nil) {
		l.Written = written
	}
	return l, true, err
}

// sessionOf sends to the rebuilds' group what reads more than a change or one item.
func (s *Store) sessionOf(selection detail.Selection, oneItem bool) session {
	if selection.All && !oneItem || selection.After != nil {
		return s.bulk()
	}
	return s.session
}

// interval is the ids from First to Last, inclusive, so that both fit a BIGINT.
type interval struct{ First, Last uint64 }

func intervalOf(items detail.Items) interval {
	return interval{items.From, min(items.To-1, roster.MaxID)}
}

// box is keys that Doris can seek to: all its conditions hold at once.
type box struct {
	interval          // of items
	List     []uint64 // in place of that

	Dim, DimsAbove, DimsBelow string
	Members                   *interval
}

// boxesOf tiles a span. With OR in place of several boxes, a span that ends in a
// giant item would scan all of it.
func boxesOf(span roster.Span) (boxes []box) {
	from, to := span.From, span.To
	set := func(key roster.Key, first, end uint64) {
		if end = min(end, roster.MaxID+1); first < end && key.Dim != "" {
			boxes = append(boxes, box{interval: interval{key.Item, key.Item}, Dim: key.Dim, Members: &interval{first, end - 1}})
		}
	}
	dims := func(item uint64, above, below string) {
		boxes = append(boxes, box{interval: interval{item, item}, DimsAbove: above, DimsBelow: below})
	}
	switch {
	case span.Empty() || from.Item > roster.MaxID:
		return nil
	case from.Item == to.Item && from.Dim == to.Dim:
		set(from, from.Member, to.Member)
		return boxes
	case from.Item == to.Item:
		set(from, from.Member, roster.MaxID+1)
		dims(from.Item, from.Dim, to.Dim)
		set(to, 0, to.Member)
		return boxes
	}
	whole := detail.Items{From: from.Item, To: min(to.Item, roster.MaxID+1)}
	if from.Dim != "" {
		set(from, from.Member, roster.MaxID+1)
		dims(from.Item, from.Dim, "")
		whole.From++
	}
	if whole.From < whole.To {
		boxes = append(boxes, box{interval: intervalOf(whole)})
	}
	if to.Dim != "" && to.Item <= roster.MaxID {
		dims(to.Item, "", to.Dim)
		set(to, 0, to.Member)
	}
	return boxes
}

// reading fills the statements of read.sql.
type reading struct {
	Range interval // of items; it holds the boxes
	Boxes []box
	Loads *loads
	Dim   string
	Every uint64 // one member in so many is counted
}

func readingOf(boxes []box, l *loads) reading {
	r := reading{Range: boxes[0].interval, Boxes: boxes, Loads: l, Every: coarseSampling}
	for _, b := range boxes {
		r.Range = interval{min(r.Range.First, b.First), max(r.Range.Last, b.Last)}
	}
	return r
}
