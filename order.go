package roster

import (
	"strconv"
	"time"
)

// Order ranks the writes to one row: the higher one wins, whenever it arrives.
// Read as one 127-bit number it fits a Doris LARGEINT.
type Order struct {
	Seq uint64 // a counter, or nanoseconds since 1970
	Tie uint64 // position<<1 | negative
}

// Rank is the order of a write. Position is its place in the source, or 0 for
// an event that carries its own counter. A negative write (a removal, a delete,
// a pause) wins a tie.
func Rank(seq, position uint64, negative bool) Order {
	if position == 0 {
		// Above every file loaded as of this counter, so that such a file's floor
		// kills only what is below the counter.
		position = MaxID
	}
	if negative {
		return Order{seq, position<<1 | 1}
	}
	return Order{seq, position << 1}
}

// Less reports whether o loses to other.
func (o Order) Less(other Order) bool {
	return o.Seq < other.Seq || o.Seq == other.Seq && o.Tie < other.Tie
}

// Ordering says what a dataset's Order.Seq holds. The zero value is undecided.
type Ordering string

// The first load decides a dataset's ordering for good.
const (
	Counter Ordering = "counter"
	Clock   Ordering = "clock"
)

// Spell writes an Order.Seq as --as-of takes it.
func (o Ordering) Spell(seq uint64) string {
	if o == Counter {
		return strconv.FormatUint(seq, 10)
	}
	return time.Unix(0, int64(seq)).UTC().Format(time.RFC3339Nano)
}
