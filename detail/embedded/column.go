package embedded

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// columnPadding follows the last column of a block, so that decoders may load
// whole words.
const columnPadding = 8

var le = binary.LittleEndian

// appendPacked writes values as a base and offsets of one bit width. It suits
// values that lie close together. Signed bounds keep 0 and MaxUint64 close.
func appendPacked(dst []byte, values []uint64) []byte {
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	for _, v := range values {
		lo, hi = min(lo, int64(v)), max(hi, int64(v))
	}
	width := uint(bits.Len64(uint64(hi - lo)))
	if width > 56 { // beyond this a value could straddle nine bytes
		width = 64
	}
	dst = append(le.AppendUint64(dst, uint64(lo)), byte(width))
	if width == 0 {
		return dst
	}
	size := packedBytes(len(values), width)
	dst = slices.Grow(dst, size+columnPadding)
	out := dst[len(dst) : len(dst)+size+columnPadding]
	var word uint64
	var at, filled uint
	for _, v := range values {
		word |= (v - uint64(lo)) << (filled & 7)
		le.PutUint64(out[at:], word)
		filled += width
		at, word, filled = at+filled>>3, word>>(filled&^7), filled&7
	}
	return dst[:len(dst)+size]
}

func packedBytes(count int, width uint) int { return (count*int(width) + 7) / 8 }

// packedColumn reads what appendPacked wrote.
type packedColumn struct {
	data       []byte
	base, mask uint64
	width      uint
}

func cutPacked(src []byte, count int) (packedColumn, []byte) {
	width := uint(src[8])
	c := packedColumn{data: src[9:], base: le.Uint64(src), mask: 1<<width - 1, width: width}
	return c, c.data[packedBytes(count, width):]
}

func (c *packedColumn) at(i int) uint64 {
	bit := uint(i) * c.width
	return c.base + le.Uint64(c.data[bit>>3:bit>>3+8])>>(bit&7)&c.mask
}

// appendSized writes a half byte of length per value, then the values' low
// bytes. It suits gaps, of which a few are far larger than the rest.
func appendSized(dst []byte, values []uint64) []byte {
	at := (len(values) + 1) / 2
	room := at + 8*len(values) + columnPadding
	dst = slices.Grow(dst, room)
	out := dst[len(dst) : len(dst)+room]
	clear(out[:at])
	for i, v := range values {
		size := (bits.Len64(v) + 7) >> 3
		out[i>>1] |= byte(size) << (i & 1 * 4)
		le.PutUint64(out[at:], v)
		at += size
	}
	return dst[:len(dst)+at]
}

var sizeMasks = [16]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// readSized fills values from what appendSized wrote, and returns what follows.
func readSized(values []uint64, src []byte) []byte {
	at := (len(values) + 1) / 2
	for i := range values {
		size := src[i>>1] >> (i & 1 * 4) & 15
		values[i] = le.Uint64(src[at:at+8]) & sizeMasks[size]
		at += int(size)
	}
	return src[at:]
}
