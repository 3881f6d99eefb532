package ingest

import (
	"sync"

	"github.com/roster/roster"
)

// maxSpreadFloors bounds the memory of spreadFloors, to about 60 MB.
const maxSpreadFloors = 1 << 19

// spreadFloors gives a replace that is spread over rows one floor, at its first
// row. A floor at each row would kill the rows before it.
type spreadFloors struct {
	start uint64 // the load's first position

	mu    sync.Mutex
	first map[set]roster.Order
	// Once some floors have been written, their earlier rows may be yet to come.
	// From then on all floors go to the start of the load, which kills no row of theirs.
	overflowed bool
}

type set struct {
	item uint64
	dim  string
}

// take notes a batch's spread floors, and may move some to its floors.
func (s *spreadFloors) take(b *roster.Batch) {
	if len(b.SpreadFloors) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first == nil {
		s.first = map[set]roster.Order{}
	}
	for _, f := range b.SpreadFloors {
		had, ok := s.first[set{f.Item, f.Dim}]
		if !ok || had.Seq < f.Order.Seq || had.Seq == f.Order.Seq && f.Order.Tie < had.Tie {
			s.first[set{f.Item, f.Dim}] = f.Order
		}
	}
	if len(s.first) > maxSpreadFloors {
		s.overflowed = true
		s.moveTo(b)
	}
}

// moveTo is also called once all rows have been read.
func (s *spreadFloors) moveTo(b *roster.Batch) {
	for set, order := range s.first {
		if s.overflowed {
			order = roster.Rank(order.Seq, s.start, false)
		}
		b.Floors = append(b.Floors, roster.Floor{Item: set.item, Dim: set.dim, Order: order})
	}
	clear(s.first)
}
