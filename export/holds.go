package export

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// maxHeld bounds the held items, which the store rewrites with each commit. Past
// it, items are published with all others.
const maxHeld = 10_000

// Rate publishes some items less often. Their changes wait for Every, and then
// go out as one.
type Rate struct {
	Items map[uint64]bool
	Above uint64 // if not 0, also the items that have more members published
	Every time.Duration
}

// Pace says which items an export holds back. The zero value holds back only
// those that are held already.
type Pace struct {
	Rates []Rate // the first that fits an item counts
	// HeavyRows is how many rows of one item would hold up the others.
	HeavyRows uint64
	// Due are items, and AllDue all items, that are to wait no longer.
	Due    []uint64
	AllDue bool
	// Round numbers the export, so that a waiter can tell its changes from later ones.
	Round uint64
}

// hold is the unpublished changes of one item.
type hold struct {
	since detail.LoadID
	due   time.Time
	round uint64 // the first that passed it over
	// While it is claimed, further changes gather in later.
	claimed bool
	later   *hold
}

func (h *hold) join(other *hold) *hold {
	switch {
	case h == nil:
		return other
	case h.claimed:
		h.later = h.later.join(other)
	case other != nil:
		if h.since, h.round = min(h.since, other.since), min(h.round, other.round); other.due.Before(h.due) {
			h.due = other.due
		}
	}
	return h
}

// holds are the items that the main lane has left to the slow one.
type holds struct {
	mu    sync.Mutex
	items map[uint64]*hold
}

// restore takes over an earlier process's holds, which are all due. In a shared
// store, that process may record its last ones late.
func (hs *holds) restore(marks map[uint64]detail.LoadID) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.items == nil {
		hs.items = map[uint64]*hold{}
	}
	for item, since := range marks {
		if had := hs.items[item]; had == nil || since < min(had.since, cmp.Or(had.later, had).since) {
			hs.items[item] = had.join(&hold{since: since, due: time.Unix(0, 0)})
		}
	}
}

func (hs *holds) marks() map[uint64]detail.LoadID {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	marks := make(map[uint64]detail.LoadID, len(hs.items))
	for item, h := range hs.items {
		marks[item] = min(h.since, cmp.Or(h.later, h).since)
	}
	return marks
}

// claim marks the chosen items as being exported, and returns them with the
// least load that they wait for.
func (hs *holds) claim(choose func(*hold) bool) (items []detail.Items, since detail.LoadID) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for _, item := range slices.Sorted(maps.Keys(hs.items)) {
		if h := hs.items[item]; choose(h) {
			h.claimed, items, since = true, append(items, detail.Item(item)), min(cmp.Or(since, h.since), h.since)
		}
	}
	return items, since
}

// release ends the claims.
func (hs *holds) release(published bool) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for item, h := range hs.items {
		switch later := h.later; {
		case !h.claimed:
		case !published:
			h.claimed, h.later = false, nil
			h.join(later)
		case later != nil:
			hs.items[item] = later
		default:
			delete(hs.items, item)
		}
	}
}

// add holds what an export of loads passed over.
func (hs *holds) add(from *holder, loads []detail.LoadID, now time.Time) {
	if from == nil {
		return
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for item, wait := range from.waits {
		hs.items[item] = hs.items[item].join(&hold{since: slices.Min(loads), due: now.Add(wait), round: from.Round})
	}
	due := from.Due
	if from.AllDue {
		due = slices.Collect(maps.Keys(hs.items))
	}
	for _, item := range due {
		if h := hs.items[item]; h != nil {
			cmp.Or(h.later, h).due = now
		}
	}
}

// nextDue returns the zero time if nothing is held.
func (hs *holds) nextDue() (first time.Time) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for _, h := range hs.items {
		if first.IsZero() || h.due.Before(first) {
			first = h.due
		}
	}
	return first
}

// waiting reports whether a change from round or before waits in a chosen item.
func (hs *holds) waiting(round uint64, choose func(item uint64) bool) bool {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for item, h := range hs.items {
		if h.round <= round && choose(item) {
			return true
		}
	}
	return false
}

// holder decides, during one export, which touched items to pass over.
type holder struct {
	Pace
	held      map[uint64]detail.LoadID // when the export began
	published *release.Cursor
	waits     map[uint64]time.Duration // of those passed over
}

func (hs *holds) newHolder(pace Pace, published *release.Cursor) *holder {
	return &holder{Pace: pace, held: hs.marks(), published: published, waits: map[uint64]time.Duration{}}
}

// passesOver is asked first for the items with member rows, and then for those
// with attributes. It gives one item the same answer both times.
func (h *holder) passesOver(item, rows uint64) (bool, error) {
	if h == nil {
		return false, nil
	}
	if _, decided := h.waits[item]; decided {
		return true, nil
	}
	wait, err := h.wait(item)
	_, isHeld := h.held[item] // the slow lane may have it, so it must be passed over
	wanted := wait > 0 || h.HeavyRows > 0 && rows >= h.HeavyRows
	if err != nil || !isHeld && (!wanted || len(h.held)+len(h.waits) >= maxHeld) {
		return false, err
	}
	h.waits[item] = wait
	return true, nil
}

func (h *holder) wait(item uint64) (time.Duration, error) {
	for _, rate := range h.Rates {
		if rate.Items[item] {
			return rate.Every, nil
		}
		if rate.Above > 0 {
			if totals, err := h.published.ItemTotals(item); err != nil || totals.Members > rate.Above {
				return rate.Every, err
			}
		}
	}
	return 0, nil
}
