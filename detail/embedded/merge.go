package embedded

import "slices"

// merger combines sorted segments of rows into one, with a winner per key.
type merger struct {
	rows, spare []row
	ends        []int
}

func (m *merger) reset() { m.rows, m.ends = m.rows[:0], m.ends[:0] }

// endSegment marks the rows appended since the last call as one sorted segment.
func (m *merger) endSegment() {
	if n := len(m.rows); n > 0 && (len(m.ends) == 0 || m.ends[len(m.ends)-1] < n) {
		m.ends = append(m.ends, n)
	}
}

// merge returns the result, which also stays as the only segment.
func (m *merger) merge() []row {
	if len(m.ends) <= 1 {
		return m.rows
	}
	m.spare = room(m.spare[:0], len(m.rows))[:len(m.rows)]
	m.mergeInto(0, m.ends, true)
	m.rows = resolve(m.rows)
	m.ends = append(m.ends[:0], len(m.rows))
	return m.rows
}

// mergeInto merges the segments that end at ends, into rows or else into spare.
// Going depth first keeps the lower levels in the cache, and halving by rows
// keeps a large segment from being moved once per small one.
func (m *merger) mergeInto(start int, ends []int, intoRows bool) {
	end := ends[len(ends)-1]
	if len(ends) == 1 {
		if !intoRows {
			copy(m.spare[start:end], m.rows[start:end])
		}
		return
	}
	half, _ := slices.BinarySearch(ends, (start+end)/2)
	half = min(half, len(ends)-2)
	middle := ends[half]
	m.mergeInto(start, ends[:half+1], !intoRows)
	m.mergeInto(middle, ends[half+1:], !intoRows)
	if intoRows {
		mergeTwo(m.rows[start:end], m.spare[start:end], middle-start)
	} else {
		mergeTwo(m.spare[start:end], m.rows[start:end], middle-start)
	}
}

// mergeTwo merges src[:middle] and src[middle:] into dst.
func mergeTwo(dst, src []row, middle int) {
	a, aLast, b, bLast := 0, middle-1, middle, len(src)-1
	front, back := 0, len(dst)-1
	// While the sides are of like size, choose without branching, and from both
	// ends so that two chains of loads overlap.
	for {
		steps := min(aLast-a+1, bLast-b+1) / 2
		if steps == 0 || 32*steps < back-front {
			break
		}
		for range steps {
			takeB := int(src[b].lessBit(src[a].pair))
			takeA := int(src[bLast].lessBit(src[aLast].pair))
			dst[front] = src[a+(b-a)&-takeB]
			dst[back] = src[bLast+(aLast-bLast)&-takeA]
			a, b, front = a+1-takeB, b+takeB, front+1
			aLast, bLast, back = aLast-takeA, bLast-1+takeA, back-1
		}
	}
	few, many := src[a:aLast+1], src[b:bLast+1]
	if len(many) < len(few) {
		few, many = many, few
	}
	for i := range few {
		n := copy(dst[front:], many[:countBelow(many, few[i].pair)])
		dst[front+n], front, many = few[i], front+n+1, many[n:]
	}
	copy(dst[front:], many)
}
