package embedded

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/roster/roster"
)

// pair is the key of a row within its table.
type pair struct{ item, member uint64 }

var endOfTable = pair{math.MaxUint64, 0}

func (p pair) less(other pair) bool { return p.lessBit(other) == 1 }

// lessBit is 1 if p comes first. It has no branch to mispredict.
func (p pair) lessBit(other pair) uint64 {
	_, borrow := bits.Sub64(p.member, other.member, 0)
	_, borrow = bits.Sub64(p.item, other.item, borrow)
	return borrow
}

// orderLessBit is a.Less(b) as a number.
func orderLessBit(a, b roster.Order) uint64 { return pair{a.Seq, a.Tie}.lessBit(pair{b.Seq, b.Tie}) }

func (p pair) compare(other pair) int {
	return cmp.Or(cmp.Compare(p.item, other.item), cmp.Compare(p.member, other.member))
}

// next is the least key after p; members stop far short of overflow.
func (p pair) next() pair { return pair{p.item, p.member + 1} }

// row is a member's winning write, a floor (member 0), or a pre-count (Seq rows
// starting at member; Tie, unless 0, is above the Seq of each).
type row struct {
	pair
	roster.Order
}

// keyRange is the pairs from from up to, but not including, to.
type keyRange struct{ from, to pair }

func itemRange(item uint64) keyRange { return keyRange{pair{item, 0}, pair{item + 1, 0}} }

// dimRange is the part of a span that lies in one dimension's table.
func dimRange(span roster.Span, dim string) keyRange {
	project := func(key roster.Key) pair {
		switch {
		case dim < key.Dim:
			return pair{key.Item + 1, 0}
		case dim > key.Dim:
			return pair{key.Item, 0}
		}
		return pair{key.Item, key.Member}
	}
	return keyRange{project(span.From), project(span.To)}
}

func (r keyRange) intersect(other keyRange) keyRange {
	if r.from.less(other.from) {
		r.from = other.from
	}
	if other.to.less(r.to) {
		r.to = other.to
	}
	return r
}

// resolve keeps the winner of each key in sorted rows, in place.
func resolve(rows []row) []row {
	if len(rows) == 0 {
		return rows
	}
	// Repeats come at random, so the choices are masks and not branches.
	var kept uint64
	last, order := rows[0].pair, rows[0].Order
	for i := 1; i < len(rows); i++ {
		r := &rows[i]
		fresh := last.lessBit(r.pair)
		wins := -(fresh | orderLessBit(order, r.Order))
		order.Seq ^= (order.Seq ^ r.Seq) & wins
		order.Tie ^= (order.Tie ^ r.Tie) & wins
		last, kept = r.pair, kept+fresh
		out := &rows[kept]
		out.item, out.member, out.Seq, out.Tie = last.item, last.member, order.Seq, order.Tie
	}
	return rows[:kept+1]
}

// countBelow returns how many sorted rows come before key. It gallops, so its
// cost follows the answer.
func countBelow(rows []row, key pair) int {
	lo, step := 0, 1
	for lo+step <= len(rows) && rows[lo+step-1].less(key) {
		lo += step
		step *= 2
	}
	for step /= 2; step > 0; step /= 2 {
		if lo+step <= len(rows) && rows[lo+step-1].less(key) {
			lo += step
		}
	}
	return lo
}

// splitItem returns the rows of the first item, and the rest.
func splitItem(rows []row) (own, rest []row) {
	n := countBelow(rows, pair{rows[0].item + 1, 0})
	return rows[:n], rows[n:]
}
