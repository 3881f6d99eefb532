package delta

import (
	"errors"
	"math/bits"
	"slices"
	"sort"
)

// MaxRowMembers bounds what one bitmap may decode to, so that a few damaged
// bytes cannot exhaust memory.
const MaxRowMembers = 1 << 22

var errBitmap = errors.New("not a valid Roaring bitmap")

// packed is one serialized container.
type packed struct {
	base    uint64
	members int
	isRuns  bool
	body    []byte // for runs, without their count
}

// bucket is a serialized 32-bit bitmap: the members that share their upper half.
type bucket struct {
	data     []byte // from its cookie to the end of the whole bitmap
	high     uint64
	count    int // of containers
	keysAt   int
	bodiesAt int
	runFlags []byte // nil if no container is runs
}

func cutBucket(high uint32, data []byte) (b bucket, ok bool) {
	if len(data) < 8 {
		return b, false
	}
	cookie, tables := le.Uint32(data), 2
	b = bucket{data: data, high: uint64(high) << 32, count: int(le.Uint32(data[4:])), keysAt: 8}
	if cookie&0xffff == cookieRuns {
		b.count, b.runFlags = int(cookie>>16)+1, data[4:]
		if b.keysAt = 4 + (b.count+7)/8; b.count < offsetThreshold {
			tables = 1
		}
	}
	b.bodiesAt = b.keysAt + 4*tables*b.count
	return b, (b.runFlags != nil || cookie == cookieNoRuns) && len(data) >= b.bodiesAt
}

// container returns the ith, which begins at an offset, and where it ends. That
// is past the data if the bitmap is cut short.
func (b *bucket) container(i, at int) (c packed, end int) {
	key := le.Uint32(b.data[b.keysAt+4*i:])
	c = packed{base: b.high | uint64(key<<16), members: int(key>>16) + 1}
	size := min(2*c.members, bitsetBytes)
	if c.isRuns = b.runFlags != nil && b.runFlags[i/8]>>(i%8)&1 == 1; c.isRuns && at+2 <= len(b.data) {
		size, at = 4*int(le.Uint16(b.data[at:])), at+2
	}
	if end = at + size; end <= len(b.data) {
		c.body = b.data[at:end]
	}
	return c, end
}

// seek is container without the offset, which it takes from the bucket's table.
func (b *bucket) seek(i int) (c packed, end int) {
	if offsetsAt := b.keysAt + 4*b.count; offsetsAt < b.bodiesAt {
		return b.container(i, int(le.Uint32(b.data[offsetsAt+4*i:])))
	}
	end = b.bodiesAt
	for j := range i + 1 {
		c, end = b.container(j, end)
	}
	return c, end
}

// find returns the first container, from the ith on, whose key is at least member's.
func (b *bucket) find(i int, member uint64) int {
	keys, key := b.data[b.keysAt:], uint16(member>>16)
	for n := b.count - i; n > 0; {
		half := n / 2
		if le.Uint16(keys[4*(i+half):]) < key {
			i, n = i+half+1, n-half-1
		} else {
			n = half
		}
	}
	return i
}

// eachBucket calls visit with each bucket until it returns a negative size.
// Empty data is the empty bitmap.
func eachBucket(data []byte, visit func(b bucket) (size int)) error {
	if len(data) == 0 {
		return nil
	}
	if len(data) < 8 {
		return errBitmap
	}
	buckets, data := le.Uint64(data), data[8:]
	for ; buckets > 0; buckets-- {
		if len(data) < 4 {
			return errBitmap
		}
		b, ok := cutBucket(le.Uint32(data), data[4:])
		if !ok {
			return errBitmap
		}
		size := visit(b)
		if size < 0 {
			return nil
		}
		if size > len(b.data) {
			return errBitmap
		}
		data = b.data[size:]
	}
	if len(data) > 0 {
		return errBitmap
	}
	return nil
}

// Decode appends the members of a bitmap to dst.
func Decode(dst []uint64, data []byte) ([]uint64, error) {
	if few, ok := decodeFew(dst, data); ok {
		return few, nil
	}
	start, valid := len(dst), true
	var nextHigh uint64 // buckets ascend
	err := eachBucket(data, func(b bucket) (size int) {
		dst, size, valid = b.appendTo(dst, start+MaxRowMembers)
		if valid = valid && b.high>>32 >= nextHigh && len(dst) <= start+MaxRowMembers; !valid {
			return -1
		}
		nextHigh = b.high>>32 + 1
		return size
	})
	if err == nil && (!valid || !Ascends(dst[start:])) {
		err = errBitmap
	}
	return dst, err
}

// decodeFew is Decode for the tiny bitmaps of arrays that most items have. It gives up on
// any other, and on a fault.
func decodeFew(dst []uint64, data []byte) (_ []uint64, ok bool) {
	const fewBytes = 256
	if len(data) < 8 || len(data) > fewBytes {
		return nil, false
	}
	start, buckets, data := len(dst), le.Uint64(data), data[8:]
	var next uint64 // the least that the next container's upper 48 bits may be
	for ; buckets > 0 && len(data) >= 12; buckets-- {
		high, count, bitmap := uint64(le.Uint32(data))<<16, int(le.Uint32(data[8:])), data[4:]
		at := 8 + 8*count
		if le.Uint32(bitmap) != cookieNoRuns || count == 0 || at > len(bitmap) {
			return nil, false
		}
		for i := range count {
			key := le.Uint32(bitmap[8+4*i:])
			upper, end := high|uint64(key&0xffff), at+2+2*int(key>>16)
			if upper < next || end > len(bitmap) || int(le.Uint32(bitmap[8+4*(count+i):])) != at {
				return nil, false
			}
			for next = upper + 1; at < end; at += 2 {
				dst = append(dst, upper<<16|uint64(le.Uint16(bitmap[at:])))
			}
		}
		next, data = high+1<<16, bitmap[at:]
	}
	return dst, buckets == 0 && len(data) == 0 && Ascends(dst[start:])
}

// Decode32 appends the members of the 32-bit bitmap that data begins with, under
// an upper half, and returns what follows it. It stops early once dst is longer
// than limit. The caller checks that the members ascend.
func Decode32(dst []uint64, high uint32, data []byte, limit int) (_ []uint64, rest []byte, _ error) {
	b, valid := cutBucket(high, data)
	var size int
	if valid {
		dst, size, valid = b.appendTo(dst, limit)
	}
	if !valid {
		return dst, nil, errBitmap
	}
	return dst, data[size:], nil
}

// Ascends reports whether each member is above the one before.
func Ascends(members []uint64) bool {
	for i := 1; i < len(members); i++ {
		if members[i-1] >= members[i] {
			return false
		}
	}
	return true
}

func (b *bucket) appendTo(dst []uint64, limit int) (_ []uint64, size int, valid bool) {
	members, onlyArrays := 0, b.runFlags == nil
	var nextKey uint32
	for i := range b.count {
		key := le.Uint32(b.data[b.keysAt+4*i:])
		if key&0xffff < nextKey || onlyArrays && !b.begins(i, b.bodiesAt+2*members) {
			return dst, 0, false
		}
		members, onlyArrays, nextKey = members+int(key>>16)+1, onlyArrays && key>>16 < maxArray, key&0xffff+1
	}
	if size = b.bodiesAt + 2*members; onlyArrays && size <= len(b.data) && len(dst)+members <= limit {
		return b.appendArrays(dst, members), size, true
	}
	size = b.bodiesAt
	for i := 0; i < b.count && len(dst) <= limit; i++ {
		c, end := b.container(i, size)
		if valid, size = b.begins(i, size), end; !valid || size > len(b.data) {
			return dst, 0, false
		}
		before := len(dst)
		if dst = c.appendTo(dst); len(dst)-before != c.members {
			return dst, 0, false
		}
	}
	return dst, size, true
}

// begins reports whether the table of offsets, which Mark goes by, agrees with at.
func (b *bucket) begins(i, at int) bool {
	offsetsAt := b.keysAt + 4*b.count
	return offsetsAt == b.bodiesAt || int(le.Uint32(b.data[offsetsAt+4*i:])) == at
}

// appendArrays reads a bucket that has only arrays, mostly of a few members. It
// first marks where each begins, so that no loop ends at random.
func (b *bucket) appendArrays(dst []uint64, members int) []uint64 {
	dst = append(dst, make([]uint64, members)...)
	out, body, at := dst[len(dst)-members:], b.data[b.bodiesAt:][:2*members], 0
	for keys := b.data[b.keysAt:][:4*b.count]; len(keys) >= 4; keys = keys[4:] {
		key := le.Uint32(keys)
		out[at], at = uint64(key<<16), at+int(key>>16)+1
	}
	var base uint64
	for i := range out {
		base = max(base, out[i])
		out[i] = b.high | base | uint64(le.Uint16(body[2*i:]))
	}
	return dst
}

func (c packed) appendTo(dst []uint64) []uint64 {
	dst = slices.Grow(dst, c.members)
	switch limit := len(dst) + c.members; {
	case c.isRuns:
		for at := 0; at < len(c.body) && len(dst) <= limit; at += 4 {
			first, more := c.run(at / 4)
			for low := first; low <= min(first+more, 0xffff); low++ {
				dst = append(dst, c.base|uint64(low))
			}
		}
	case c.members > maxArray:
		for at := 0; at < bitsetBytes; at += 8 {
			for word := le.Uint64(c.body[at:]); word != 0; word &= word - 1 {
				dst = append(dst, c.base|uint64(at*8+bits.TrailingZeros64(word)))
			}
		}
	default:
		for at := 0; at+2 <= len(c.body); at += 2 {
			dst = append(dst, c.base|uint64(le.Uint16(c.body[at:])))
		}
	}
	return dst
}

func (c packed) run(i int) (first, more int) {
	return int(le.Uint16(c.body[4*i:])), int(le.Uint16(c.body[4*i+2:]))
}

func (c packed) contains(low int) bool {
	switch {
	case c.isRuns:
		i := sort.Search(len(c.body)/4, func(i int) bool { first, _ := c.run(i); return first > low })
		if i == 0 {
			return false
		}
		first, more := c.run(i - 1)
		return low <= first+more
	case c.members > maxArray:
		return c.body[low>>3]>>(low&7)&1 == 1
	}
	// Probes come at random, so this search does not branch on them.
	at := 0
	for n := c.members; n > 1; n -= n / 2 {
		at += n / 2 &^ ((low - int(le.Uint16(c.body[2*(at+n/2):]))) >> 63)
	}
	return int(le.Uint16(c.body[2*at:])) == low
}

// Mark sets marks[i] to value for each of the ascending probes that the bitmap
// holds. It reads only the containers that could hold one.
func Mark(data []byte, probes []uint64, marks []bool, value bool) error {
	i := 0
	return eachBucket(data, func(b bucket) int {
		for at := 0; i < len(probes) && probes[i] <= b.high|0xffffffff; {
			if probes[i] < b.high {
				i++
				continue
			}
			if at = b.find(at, probes[i]); at == b.count {
				break
			}
			c, end := b.seek(at)
			if end > len(b.data) {
				return end
			}
			for ; i < len(probes) && probes[i] <= c.base|0xffff; i++ {
				if probes[i] >= c.base && c.contains(int(uint16(probes[i]))) {
					marks[i] = value
				}
			}
		}
		if i == len(probes) {
			return -1
		}
		if b.count == 0 {
			return b.bodiesAt
		}
		_, end := b.seek(b.count - 1)
		return end
	})
}

// Contains reports whether a valid bitmap holds a member.
func Contains(data []byte, member uint64) bool {
	var held [1]bool
	_ = Mark(data, []uint64{member}, held[:], true) // valid, as the caller has said
	return held[0]
}
