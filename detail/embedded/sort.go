package embedded

import "math/bits"

const (
	maxRadixBits  = 11
	insertionRows = 24
)

// radixSorter sorts rows by key, most significant digit first. Each bucket
// picks its digit from the range that its own keys span, so skewed, banded and
// random ids all take few passes.
type radixSorter struct {
	counts []uint32 // a stack, one frame per level
}

// sort orders rows, using spare, which is as long, as scratch space.
func (s *radixSorter) sort(rows, spare []row) {
	for i := 1; i < len(rows); i++ {
		if rows[i].less(rows[i-1].pair) {
			s.sortInto(rows, spare[:len(rows)], true, false)
			return
		}
	}
}

// sortInto sorts src, leaving the result in src if inPlace and else in other.
// byMember means that all rows are of one item.
func (s *radixSorter) sortInto(src, other []row, inPlace, byMember bool) {
	lo, hi := digitRange(src, byMember)
	if lo == hi && !byMember {
		byMember = true
		lo, hi = digitRange(src, true)
	}
	if lo == hi {
		if !inPlace {
			copy(other, src)
		}
		return
	}
	width := min(maxRadixBits, bits.Len(uint(len(src))))
	shift := uint(max(0, bits.Len64(hi-lo)-width)) & 63

	frame := len(s.counts)
	s.counts = append(s.counts, make([]uint32, (hi-lo)>>shift+1)...)
	ends := s.counts[frame:]
	scatter(other, src, ends, lo, shift, byMember)

	// Neighbouring small buckets are finished together by one insertion sort.
	home := other
	if inPlace {
		home = src
	}
	var start, smallFrom uint32
	for _, end := range ends {
		if end-start > insertionRows {
			insertionSort(home[smallFrom:start], other[smallFrom:start])
			s.sortInto(other[start:end], src[start:end], !inPlace, byMember)
			smallFrom = end
		}
		start = end
	}
	insertionSort(home[smallFrom:], other[smallFrom:])
	s.counts = s.counts[:frame]
}

func (r *row) digits(byMember bool) uint64 {
	if byMember {
		return r.member
	}
	return r.item
}

func digitRange(rows []row, byMember bool) (lo, hi uint64) {
	lo, hi = rows[0].digits(byMember), 0
	for i := range rows {
		value := rows[i].digits(byMember)
		lo, hi = min(lo, value), max(hi, value)
	}
	return lo, hi
}

// scatter moves src into dst by bucket, and leaves each bucket's end in ends.
func scatter(dst, src []row, ends []uint32, lo uint64, shift uint, byMember bool) {
	shift &= 63
	for i := range src {
		ends[(src[i].digits(byMember)-lo)>>shift]++
	}
	var total uint32
	for i, count := range ends {
		ends[i], total = total, total+count
	}
	for i := range src {
		at := &ends[(src[i].digits(byMember)-lo)>>shift]
		dst[*at] = src[i]
		*at++
	}
}

// insertionSort sorts src into dst, which may be the same slice.
func insertionSort(dst, src []row) {
	dst = dst[:len(src)]
	for i, r := range src {
		for ; i > 0 && r.less(dst[i-1].pair); i-- {
			dst[i] = dst[i-1]
		}
		dst[i] = r
	}
}
