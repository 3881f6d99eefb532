package embedded

import (
	"encoding/binary"
	"math/bits"
)

// columnPadding follows the last column of a block, so that decoders may load
// whole words.
const columnPadding = 8

var le = binary.LittleEndian

// appendPacked writes values as a base and offsets of one bit width. It suits
// values that lie close together. Signed bounds keep counters' ties small.
func appendPacked(dst []byte, values []uint64) []byte {
	lo, hi := signedRange(values)
	width := uint(bits.Len64(uint64(hi - lo)))
	if width > 56 { // beyond this a value could straddle nine bytes
		width = 64
	}
	dst = append(le.AppendUint64(dst, uint64(lo)), byte(width))
	if width == 0 {
		return dst
	}
	size := packedBytes(len(values), width)
	dst = room(dst, size+columnPadding)
	out := dst[len(dst) : len(dst)+size+columnPadding]
	packBits(out, values, uint64(lo), width)
	return dst[:len(dst)+size]
}

// signedRange works from both ends, so that two chains of comparisons overlap.
func signedRange(values []uint64) (lo, hi int64) {
	lo, hi = int64(values[0]), int64(values[0])
	backLo, backHi := lo, hi
	for i, j := 0, len(values)-1; i <= j; i, j = i+1, j-1 {
		front, back := int64(values[i]), int64(values[j])
		lo, hi, backLo, backHi = min(lo, front), max(hi, front), min(backLo, back), max(backHi, back)
	}
	return min(lo, backLo), max(hi, backHi)
}

func packBits(out []byte, values []uint64, base uint64, width uint) {
	var word uint64
	var filled uint
	for _, v := range values {
		v -= base
		word |= v << (filled & 63)
		if filled += width; filled >= 64 {
			le.PutUint64(out, word)
			filled -= 64
			out, word = out[8:], v>>1>>((width-filled-1)&63)
		}
	}
	le.PutUint64(out, word)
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
	most := at + 8*len(values) + columnPadding
	dst = room(dst, most)
	out := dst[len(dst) : len(dst)+most]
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
