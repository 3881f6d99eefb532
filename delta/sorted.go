package delta

import "slices"

// Subtract appends to dst the members of a that are not in b.
func Subtract(dst, a, b []uint64) []uint64 {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] == b[0]:
			a, b = a[1:], b[1:]
		case a[0] < b[0]:
			n := Below(a, b[0])
			dst, a = append(dst, a[:n]...), a[n:]
		default:
			b = b[Below(b, a[0]):]
		}
	}
	return append(dst, a...)
}

// Union appends to dst the members of a and of b.
func Union(dst, a, b []uint64) []uint64 {
	for len(a) > 0 && len(b) > 0 {
		if b[0] < a[0] {
			a, b = b, a
		}
		if a[0] == b[0] {
			b = b[1:]
			continue
		}
		n := Below(a, b[0])
		dst, a = append(dst, a[:n]...), a[n:]
	}
	return append(append(dst, a...), b...)
}

// Below returns how many members are less than limit. It gallops, so its cost
// follows the answer and not the length.
func Below(members []uint64, limit uint64) int {
	lo, step := 0, 1
	for lo+step <= len(members) && members[lo+step-1] < limit {
		lo += step
		step *= 2
	}
	n, _ := slices.BinarySearch(members[lo:min(lo+step-1, len(members))], limit)
	return lo + n
}
