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

// walk calls visit with each container, in order, until it returns false.
// Empty data is the empty bitmap.
func walk(data []byte, visit func(c packed) bool) error {
	if len(data) == 0 {
		return nil
	}
	if len(data) < 8 {
		return errBitmap
	}
	buckets, data := le.Uint64(data), data[8:]
	var nextKey uint64 // containers ascend
	for ; buckets > 0; buckets-- {
		if len(data) < 12 {
			return errBitmap
		}
		high, cookie := uint64(le.Uint32(data))<<32, le.Uint32(data[4:])
		count, keysAt, tables := int(le.Uint32(data[8:])), 12, 2
		var runFlags []byte
		if cookie&0xffff == cookieRuns {
			count, runFlags = int(cookie>>16)+1, data[8:]
			keysAt = 8 + (count+7)/8
			if count < offsetThreshold {
				tables = 1
			}
		} else if cookie != cookieNoRuns {
			return errBitmap
		}
		if len(data) < keysAt+4*tables*count {
			return errBitmap
		}
		keys := data[keysAt:]
		data = keys[4*tables*count:]
		for i := range count {
			key := le.Uint32(keys[4*i:])
			c := packed{base: high | uint64(key<<16), members: int(key>>16) + 1}
			size := min(2*c.members, bitsetBytes)
			if c.isRuns = runFlags != nil && runFlags[i/8]>>(i%8)&1 == 1; c.isRuns && len(data) >= 2 {
				size, data = 4*int(le.Uint16(data)), data[2:]
			}
			if len(data) < size || c.base>>16 < nextKey {
				return errBitmap
			}
			nextKey = c.base>>16 + 1
			c.body, data = data[:size], data[size:]
			if !visit(c) {
				return nil
			}
		}
	}
	if len(data) > 0 {
		return errBitmap
	}
	return nil
}

// Decode appends the members of a bitmap to dst.
func Decode(dst []uint64, data []byte) ([]uint64, error) {
	start, valid := len(dst), true
	err := walk(data, func(c packed) bool {
		before := len(dst)
		dst = c.appendTo(dst)
		valid = len(dst)-before == c.members && len(dst)-start <= MaxRowMembers
		return valid
	})
	for i := start + 1; i < len(dst); i++ {
		valid = valid && dst[i-1] < dst[i]
	}
	if err == nil && !valid {
		err = errBitmap
	}
	return dst, err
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
	_, found := sort.Find(c.members, func(i int) int { return low - int(le.Uint16(c.body[2*i:])) })
	return found
}

// Mark sets marks[i] to value for each of the ascending probes that the bitmap
// holds, without decoding it.
func Mark(data []byte, probes []uint64, marks []bool, value bool) error {
	i := 0
	return walk(data, func(c packed) bool {
		for ; i < len(probes) && probes[i] <= c.base|0xffff; i++ {
			if probes[i] >= c.base && c.contains(int(uint16(probes[i]))) {
				marks[i] = value
			}
		}
		return i < len(probes)
	})
}
