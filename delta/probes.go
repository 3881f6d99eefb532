package delta

import (
	"math/bits"
	"slices"
)

// Probes looks the same members up in many bitmaps. The zero value is ready.
type Probes struct {
	members []uint64
	held    []bool
	filter  []uint64 // a bit for each member's hash; empty until it is needed
	shift   uint
	decoded []uint64
}

// Start takes ascending members, none of which is held yet.
func (p *Probes) Start(members []uint64, held []bool) {
	p.members, p.held, p.filter = members, held, p.filter[:0]
	clear(held)
}

// Mark is the function Mark for the members from start up to end. Where a bitmap
// is not much larger than those, reading all of it beats a search for each.
func (p *Probes) Mark(data []byte, start, end int, value bool) (err error) {
	members, held := p.members[start:end], p.held[start:end]
	if len(members) < 8 || len(data) > 16*len(members) {
		return Mark(data, members, held, value)
	}
	if len(p.filter) == 0 {
		p.buildFilter()
	}
	p.decoded, err = Decode(p.decoded[:0], data)
	at := 0
	for _, member := range p.decoded {
		if slot := p.slot(member); p.filter[slot/64]>>(slot%64)&1 == 0 {
			continue
		}
		if at += Below(members[at:], member); at < len(members) && members[at] == member {
			held[at] = value
		}
	}
	return err
}

func (p *Probes) slot(member uint64) uint64 { return member * 0x9e3779b97f4a7c15 >> (p.shift & 63) }

func (p *Probes) buildFilter() {
	width := bits.Len(uint(len(p.members))) + 4
	p.filter, p.shift = slices.Grow(p.filter, 1<<width/64)[:1<<width/64], uint(64-width)
	clear(p.filter)
	for _, member := range p.members {
		slot := p.slot(member)
		p.filter[slot/64] |= 1 << (slot % 64)
	}
}
