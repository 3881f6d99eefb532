package embedded

import (
	"slices"

	"github.com/roster/roster"
)

// scanner is the scratch space of one goroutine's reads.
//
// The first failure sticks in err and makes every table look exhausted, so
// whoever uses a scanner checks err before trusting what it read.
type scanner struct {
	merger
	codec   blockCodec
	buffer  []byte
	cursors []*cursor
	used    int
	err     error
}

// recycle ends the life of all cursors.
func (s *scanner) recycle() { s.used, s.err = 0, nil }

// open returns a cursor for each of the tables in each part that has it.
func (s *scanner) open(parts []part, tables ...table) []*cursor {
	start := s.used
	for _, t := range tables {
		for _, p := range parts {
			if !hasTable(p, t) {
				continue
			}
			if s.used == len(s.cursors) {
				s.cursors = append(s.cursors, new(cursor))
			}
			c := s.cursors[s.used]
			*c = cursor{scanner: s, part: p, table: t, decoded: c.decoded}
			s.used++
		}
	}
	return s.cursors[start:s.used:s.used]
}

func hasTable(p part, t table) bool {
	_, found := slices.BinarySearchFunc(p.tables(), t, table.compare)
	return found
}

// gather adds to the merger, from each cursor, the rows of ascending ranges.
func (s *scanner) gather(cursors []*cursor, ranges ...keyRange) {
	for _, c := range cursors {
		for _, r := range ranges {
			s.rows = c.appendRange(s.rows, r)
		}
		s.endSegment()
	}
}

// read returns the winning rows of a range. They are valid until the next read.
func (s *scanner) read(cursors []*cursor, r keyRange) []row {
	s.reset()
	s.gather(cursors, r)
	return s.merge()
}

// cursor moves forward through one table of one part.
type cursor struct {
	scanner *scanner
	part    part
	table   table
	decoded []row
	ahead   []row // the decoded rows not yet passed
	ended   bool
}

// seek moves to the first row at or after key, and reports whether there is one.
func (c *cursor) seek(key pair) bool {
	if len(c.ahead) == 0 || c.ahead[len(c.ahead)-1].less(key) {
		if c.ahead = nil; c.ended {
			return false
		}
		block, err := c.part.block(c.table, key, &c.scanner.buffer)
		if err != nil {
			c.scanner.err = err
		}
		if c.ended = block == nil; c.ended {
			return false
		}
		c.decoded = c.scanner.codec.decode(c.decoded[:0], block)
		c.ahead = c.decoded
	}
	c.ahead = c.ahead[countBelow(c.ahead, key):]
	return true
}

func (c *cursor) appendRange(dst []row, r keyRange) []row {
	for from := r.from; from.less(r.to) && c.seek(from); {
		last := c.ahead[len(c.ahead)-1].pair
		if dst = room(dst, len(c.ahead)); !last.less(r.to) {
			return append(dst, c.ahead[:countBelow(c.ahead, r.to)]...)
		}
		dst, from = append(dst, c.ahead...), last.next()
	}
	return dst
}

// firstItem returns the least item at or after from that any cursor holds.
func firstItem(cursors []*cursor, from uint64) uint64 {
	least := endOfTable.item
	for _, c := range cursors {
		if c.seek(pair{from, 0}) {
			least = min(least, c.ahead[0].item)
		}
	}
	return least
}

// floors answers, for ascending items, below which order rows are dead.
type floors struct {
	cursors []*cursor
	dataset roster.Order
}

func (f floors) of(item uint64) roster.Order {
	highest := f.dataset
	for _, c := range f.cursors {
		if c.seek(pair{item, 0}) && c.ahead[0].item == item && highest.Less(c.ahead[0].Order) {
			highest = c.ahead[0].Order
		}
	}
	return highest
}
