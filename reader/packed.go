package reader

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/roster/roster/delta"
)

// packed is ascending members in the smallest of three forms, told apart by length:
//
//   - bitsetBytes: a bit for each id of one container. What holds it knows which.
//   - another multiple of 8: the members themselves.
//   - odd: a word for each container, their bodies, and a spare byte. A word is the
//     upper 47 bits of its members, a bit for runs, and 16 bits of the body's offset.
//
// The containers are Roaring's. Its wire form has no index of its 2^32 buckets, and
// spends 22 bytes on a member that is alone in one; this is never larger.
type packed []byte

const (
	bitsetBytes   = 8192
	bitsetMembers = 3600 // a fuller array is hardly smaller
	runsFlag      = 1 << 16
	minRunMembers = 16 // smaller containers are not worth counting runs in
	plainMembers  = 4  // no bitmap of so few is smaller than they are themselves
	// segmentBytes bounds what a change to a big set packs anew. Only a bit set reaches it.
	segmentBytes   = bitsetBytes
	segmentMembers = 64 << 10 // ends one too, as a few bytes of runs stand for many
	// looseMembers is how many members of a set are gathered before they are packed.
	looseMembers = 8 << 10
)

var le = binary.LittleEndian

func (p packed) containers() int { return int(le.Uint16(p)) / 8 }

// body returns the ith container's word and body.
func (p packed) body(i int) (uint64, []byte) {
	word, end := le.Uint64(p[8*i:]), len(p)-1
	if i+1 < p.containers() {
		end = int(le.Uint16(p[8*i+8:]))
	}
	return word, p[uint16(word):end]
}

// contains looks for a member below 2^63. within is any id of a bit set's container.
func (p packed) contains(member, within uint64) bool {
	low := int(uint16(member))
	switch {
	case len(p) == bitsetBytes:
		return member>>16 == within>>16 && p[low>>3]>>(low&7)&1 == 1
	case len(p)&1 == 0:
		return len(p) > 0 && le.Uint64(p[8*searchWords(p, 8, len(p)/8, member):]) == member
	}
	word, body := p.body(searchWords(p, 8, p.containers(), member>>16<<17))
	if word>>17 != member>>16 {
		return false
	}
	// Find the last member, or start of a run, that is not above low.
	shift, at := 1+word>>16&1, 0
	for n := len(body) >> shift; n > 1; n -= n >> 1 {
		at += n >> 1 &^ ((low - int(le.Uint16(body[(at+n>>1)<<shift:]))) >> 63)
	}
	first := int(le.Uint16(body[at<<shift:]))
	return first == low || word&runsFlag != 0 && first < low && low <= first+int(le.Uint16(body[4*at+2:]))
}

// count is for any form but a bit set.
func (p packed) count() (count int) {
	if len(p)&1 == 0 {
		return len(p) / 8
	}
	for i := range p.containers() {
		word, body := p.body(i)
		if word&runsFlag == 0 {
			count += len(body) / 2
			continue
		}
		for ; len(body) > 0; body = body[4:] {
			count += 1 + int(le.Uint16(body[2:]))
		}
	}
	return count
}

func (p packed) appendTo(dst []uint64, within uint64) []uint64 {
	if len(p)&1 == 0 {
		for at := 0; at < len(p); at += 8 {
			word := le.Uint64(p[at:])
			if len(p) != bitsetBytes {
				dst = append(dst, word)
				continue
			}
			for ; word != 0; word &= word - 1 {
				dst = append(dst, within&^0xffff|uint64(8*at+bits.TrailingZeros64(word)))
			}
		}
		return dst
	}
	for i := range p.containers() {
		word, body := p.body(i)
		for len(body) > 0 {
			member := word>>17<<16 | uint64(le.Uint16(body))
			if dst, body = append(dst, member), body[2:]; word&runsFlag != 0 {
				for more := range uint64(le.Uint16(body)) {
					dst = append(dst, member+more+1)
				}
				body = body[2:]
			}
		}
	}
	return dst
}

// packer writes packed members. The zero value is ready.
type packer struct {
	starts []int32 // where each container begins among the members, and the last ends
	runs   []int32 // of each container; 0 unless runs are its smallest form
	out    []byte
	inner  *packer // for use during a visit
}

// findStarts returns the number of containers.
func (p *packer) findStarts(members []uint64) int {
	starts, count := slices.Grow(p.starts[:0], len(members)+1)[:len(members)+1], 0
	if mid := len(members) / 2; mid > 32 && members[mid-32]>>16 == members[mid]>>16 { // dense: leap
		for at := 0; at < len(members); count++ {
			starts[count] = int32(at)
			at += delta.Below(members[at:], (members[at]|0xffff)+1)
		}
	} else if len(members) > 0 {
		starts[0], count = 0, 1
		for i := 1; i < len(members); i++ {
			starts[count] = int32(i)
			count += int((members[i-1]>>16 - members[i]>>16) >> 63) // 1 where a container begins
		}
	}
	starts[count], p.starts = int32(len(members)), starts
	return count
}

// cut packs members in pieces of up to segmentBytes. A piece is valid during its visit.
func (p *packer) cut(members []uint64, visit func(piece packed, members []uint64)) {
	count := p.findStarts(members)
	starts := p.starts
	p.runs = slices.Grow(p.runs[:0], count)[:count]
	from, size := 0, 0
	end := func(to int) {
		if own := members[starts[from]:starts[to]]; len(own) > 0 {
			visit(p.pack(members, from, to, size), own)
		}
		from, size = to, 0
	}
	for i := range count {
		own := members[starts[i]:starts[i+1]]
		body := 2 * len(own)
		if p.runs[i] = 0; len(own) >= minRunMembers {
			if runs := countRuns(own, min(len(own), bitsetMembers)/2); runs > 0 {
				p.runs[i], body = int32(runs), 4*runs
			}
		}
		if size+8+body >= segmentBytes || starts[i]-starts[from] >= segmentMembers || body > 2*bitsetMembers {
			end(i)
		}
		if body > 2*bitsetMembers {
			visit(p.bitset(own), own)
			from = i + 1
		} else {
			size += 8 + body
		}
	}
	end(count)
}

// countRuns returns 0 unless there are fewer runs than limit.
func countRuns(members []uint64, limit int) int {
	runs := 1
	for i := 1; i < len(members) && runs < limit; i++ {
		runs += int((members[i-1] + 1 - members[i]) >> 63) // 1 where there is a gap
	}
	if runs >= limit {
		return 0
	}
	return runs
}

func (p *packer) sized(size int) []byte {
	p.out = slices.Grow(p.out[:0], size)[:size]
	return p.out
}

func (p *packer) bitset(members []uint64) packed {
	var words [bitsetBytes / 8]uint64
	for _, member := range members {
		words[uint16(member)>>6] |= 1 << (member & 63)
	}
	return p.words(words[:])
}

func (p *packer) words(words []uint64) packed {
	out := p.sized(8 * len(words))
	for i, word := range words {
		le.PutUint64(out[8*i:], word)
	}
	return out
}

// pack writes the containers from from up to to, whose words and bodies take size bytes.
func (p *packer) pack(members []uint64, from, to, size int) packed {
	if own := members[p.starts[from]:p.starts[to]]; 8*len(own) <= size {
		return p.words(own)
	}
	out, at := p.sized(size+1), 8*(to-from)
	// Most containers are arrays of a few members. Their bodies lie end to end, and
	// one loop over all of them has no branch to mispredict.
	arraysFrom, arraysAt := p.starts[from], at
	for i := from; i < to; i++ {
		own := members[p.starts[i]:p.starts[i+1]]
		word := own[0]>>16<<17 | uint64(at)
		if p.runs[i] == 0 {
			at += 2 * len(own)
		} else {
			putArrays(out[arraysAt:], members[arraysFrom:p.starts[i]])
			putRuns(out[at:], own)
			word, at = word|runsFlag, at+4*int(p.runs[i])
			arraysFrom, arraysAt = p.starts[i+1], at
		}
		le.PutUint64(out[8*(i-from):], word)
	}
	putArrays(out[arraysAt:], members[arraysFrom:p.starts[to]])
	out[size] = 0
	return out
}

func putArrays(out []byte, members []uint64) {
	for i, member := range members {
		le.PutUint16(out[2*i:], uint16(member))
	}
}

func putRuns(out []byte, members []uint64) {
	for at := 0; len(members) > 0; at += 4 {
		n := 1
		for n < len(members) && members[n] == members[0]+uint64(n) {
			n++
		}
		le.PutUint32(out[at:], uint32(uint16(members[0]))|uint32(n-1)<<16)
		members = members[n:]
	}
}
