package value

import (
	"slices"
	"sort"
)

// Range is a closed interval. A nil end is unbounded.
type Range struct{ Low, High any }

// Ranges is a set of values as sorted, disjoint intervals. It never holds NULL.
type Ranges []Range

// Points returns the set of the given values.
func Points(values []any) Ranges {
	ranges := make([]Range, 0, len(values))
	for _, v := range values {
		if v != nil {
			ranges = append(ranges, Range{v, v})
		}
	}
	return Union(ranges)
}

// Union merges intervals in any order. It reuses their slice.
func Union(ranges []Range) Ranges {
	slices.SortFunc(ranges, func(a, b Range) int { return Compare(a.Low, b.Low) })
	merged := ranges[:0]
	for _, r := range ranges {
		last := len(merged) - 1
		switch {
		case last < 0 || merged[last].below(r.Low):
			merged = append(merged, r)
		case r.High == nil || merged[last].below(r.High):
			merged[last].High = r.High
		}
	}
	return merged
}

func (r Range) below(v any) bool { return r.High != nil && Compare(r.High, v) < 0 }

// Intersect returns the values that are in both sets.
func (s Ranges) Intersect(other Ranges) Ranges {
	var both Ranges
	for len(s) > 0 && len(other) > 0 {
		if other[0].High != nil && !s[0].below(other[0].High) {
			s, other = other, s
		}
		r := s[0] // the one that ends first
		if Compare(other[0].Low, r.Low) > 0 {
			r.Low = other[0].Low
		}
		if !r.below(r.Low) {
			both = append(both, r)
		}
		s = s[1:]
	}
	return both
}

// Locate reports whether v is in the set. If it is not, next is the start of
// the first interval above v, or nil if there is none or v is NULL.
func (s Ranges) Locate(v any) (next any, inside bool) {
	i := sort.Search(len(s), func(i int) bool { return !s[i].below(v) })
	if i == len(s) || v == nil {
		return nil, false
	}
	return s[i].Low, Compare(s[i].Low, v) <= 0
}

// Has reports whether v is in the set.
func (s Ranges) Has(v any) bool {
	_, inside := s.Locate(v)
	return inside
}
