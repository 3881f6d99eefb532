// Package workload makes seeded, synthetic coupon events for the demo and the
// benchmark. Any row can be computed alone, so no size needs more memory.
package workload

import (
	"iter"
	"math"
	"math/bits"
	"sort"
)

// Shape describes a workload.
type Shape struct {
	Seed   uint64
	Events uint64
	Items  int
	// GiantShare is the share of rows that the biggest item holds, beside its
	// share as one of the rest.
	GiantShare float64
	// Skew is the Zipf exponent of the other items' sizes; 0 makes them equal.
	Skew float64
	// UpdateShare is the share of rows that rewrite an earlier pair; 60% of
	// those are removals.
	UpdateShare float64
	RandomIDs   bool // spread ids over 63 bits; else members lie in four dense bands
	EvenItems   bool // leave a gap after each item, so that its range does not tell who is absent
	Sorted      bool // in item order; else shuffled
}

// Coupons is the main workload: a giant and a long tail, at 250 events an item.
func Coupons(seed, events uint64) Shape {
	return Shape{Seed: seed, Events: events, Items: int(max(2, events/250)), GiantShare: 0.3, Skew: 1, UpdateShare: 0.2}
}

// Event is a member row.
type Event struct {
	Item, Member, Seq uint64
	Remove            bool
}

var bands = [4]uint64{100_000_000_000, 10_000_000_000_000, 600_000_000_000_000, 7_000_000_000_000_000_000}

// Workload computes a shape's rows.
type Workload struct {
	Shape
	pairs    uint64   // the rows before this one, in order of seq, add distinct pairs
	ends     []uint64 // where each item's pairs end, by rank
	universe uint64   // of members
}

// New prepares a workload.
func New(shape Shape) *Workload {
	w := &Workload{Shape: shape, pairs: shape.Events - uint64(float64(shape.Events)*shape.UpdateShare), ends: make([]uint64, shape.Items)}
	weights, total := make([]float64, shape.Items), 0.0
	for rank := range weights {
		if rank > 0 || shape.GiantShare == 0 {
			total += math.Pow(float64(rank+1), -shape.Skew)
		}
		weights[rank] = total
	}
	for rank, sum := range weights[:shape.Items-1] {
		w.ends[rank] = uint64(float64(w.pairs) * (shape.GiantShare + (1-shape.GiantShare)*sum/total))
	}
	w.ends[shape.Items-1] = w.pairs
	w.universe = max(4*w.ends[0], w.pairs, 1024) &^ 3
	return w
}

func (w *Workload) hash(salt, x uint64) uint64 {
	hi, lo := bits.Mul64(x^0xa0761d6478bd642f, (w.Seed+salt*0x9e3779b97f4a7c15)^0xe7037ed1a0b428db)
	hi, lo = bits.Mul64(hi^lo, 0x8ebc6af09c88c6e3)
	return hi ^ lo
}

// permute maps [0, n) onto itself: a Feistel network, repeated until in range.
func (w *Workload) permute(salt, x, n uint64) uint64 {
	half := (bits.Len64(n-1) + 1) / 2
	mask := uint64(1)<<half - 1
	for {
		left, right := x>>half, x&mask
		for round := range uint64(3) {
			left, right = right, left^w.hash(salt*3+round, right)&mask
		}
		if x = left<<half | right; x < n {
			return x
		}
	}
}

func (w *Workload) item(rank int) uint64 {
	switch {
	case w.RandomIDs:
		return w.hash(1, uint64(rank)) >> 1
	case w.EvenItems:
		return 10_000_000_000 + 2*w.permute(2, uint64(rank), uint64(w.Items))
	case w.Sorted:
		return 10_000_000_000 + uint64(rank)
	}
	return 10_000_000_000 + w.permute(2, uint64(rank), uint64(w.Items))
}

// member returns an item's nth member; past the item's size, one that it lacks.
func (w *Workload) member(rank int, n uint64) uint64 {
	slot := w.permute(uint64(rank)+16, n, w.universe)
	if w.RandomIDs {
		return w.hash(3, slot) >> 1
	}
	return bands[slot%4] + slot/4
}

// pair returns the item of the nth distinct pair, and its place in that item.
func (w *Workload) pair(n uint64) (rank int, place uint64) {
	if n < w.ends[0] {
		return 0, n
	}
	rank = sort.Search(len(w.ends), func(i int) bool { return w.ends[i] > n })
	return rank, n - w.ends[rank-1]
}

// Giant returns the biggest item.
func (w *Workload) Giant() uint64 { return w.item(0) }

// Event returns a row of the file.
func (w *Workload) Event(row uint64) Event {
	if w.Sorted {
		// An update follows the pair that it rewrites.
		n := row * w.pairs / w.Events
		return w.event(n, row, row > 0 && (row-1)*w.pairs/w.Events == n)
	}
	seq := w.permute(4, row, w.Events)
	if seq < w.pairs {
		return w.event(seq, seq, false)
	}
	return w.event(w.hash(5, seq)%w.pairs, seq, true)
}

func (w *Workload) event(pair, seq uint64, isUpdate bool) Event {
	rank, place := w.pair(pair)
	return Event{w.item(rank), w.member(rank, place), seq + 1, isUpdate && w.hash(6, seq)%100 < 60}
}

// Updates yields n of an endless stream of later updates, to pairs drawn from all
// over the workload. Each outranks those before it.
func (w *Workload) Updates(first, n uint64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for i := range n {
			if seq := w.laterSeq(0) + first + i; !yield(w.event(w.hash(7, seq)%w.pairs, seq, true)) {
				return
			}
		}
	}
}

// GiantChange returns n events that each change a member of the biggest item,
// all over its range. Round r adds members that it lacks; round r+1 removes
// half of them again and adds others.
func (w *Workload) GiantChange(round, n uint64) []Event {
	events := make([]Event, n)
	for i := range events {
		place, remove := w.ends[0]+round*n+uint64(i), round > 0 && i%2 == 0
		if remove {
			place = place - n + 1
		}
		events[i] = Event{w.Giant(), w.member(0, place), w.laterSeq(round), remove}
	}
	return events
}

func (w *Workload) laterSeq(round uint64) uint64 { return w.Events + 1 + round<<24 }
