package reader

import (
	"iter"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/roster/roster/delta"
)

// segmentMembers bounds what a small change to a big set copies.
const segmentMembers = 32 << 10

// Set is the immutable members of one item in one dimension.
type Set struct {
	dim      string
	sum      delta.Sum
	segments []segment // ascending, and none empty
}

var emptySet Set

type segment struct {
	last    uint64
	members *roaring64.Bitmap
}

// Count returns the number of members.
func (s *Set) Count() uint64 { return s.sum.Count }

// find returns the first segment that ends at or after member.
func (s *Set) find(member uint64) int {
	return sort.Search(len(s.segments), func(i int) bool { return s.segments[i].last >= member })
}

// Contains reports whether member is in the set.
func (s *Set) Contains(member uint64) bool {
	i := s.find(member)
	return i < len(s.segments) && s.segments[i].members.Contains(member)
}

// Members yields the members in ascending order.
func (s *Set) Members() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, segment := range s.segments {
			for it := segment.members.Iterator(); it.HasNext(); {
				if !yield(it.Next()) {
					return
				}
			}
		}
	}
}

// Bitmap returns a copy of the members, which the caller may modify.
func (s *Set) Bitmap() *roaring64.Bitmap {
	all := roaring64.New()
	for _, segment := range s.segments {
		all.Or(segment.members.Clone())
	}
	return all
}

// apply changes a set that no Version holds yet. It replaces the segments that
// it touches, since earlier versions share them.
func (s *Set) apply(c *delta.Change) error {
	s.sum = s.sum.Plus(delta.SumOf(c.Item, c.Dim, c.Added)).Minus(delta.SumOf(c.Item, c.Dim, c.Removed))
	for removed, added := c.Removed, c.Added; len(removed)+len(added) > 0; {
		i, nRemoved, nAdded := s.find(least(removed, added)), len(removed), len(added)
		if i == len(s.segments) && i > 0 && s.segments[i-1].members.GetCardinality() < segmentMembers/4 {
			i-- // extend a small last segment, or rising ids would make one per version
		}
		if i < len(s.segments)-1 {
			nRemoved, nAdded = delta.Below(removed, s.segments[i].last+1), delta.Below(added, s.segments[i].last+1)
		}
		var before []uint64
		if i < len(s.segments) {
			before = s.segments[i].members.ToArray()
		}
		after := added[:nAdded]
		if len(before) > 0 {
			after = delta.Union(nil, delta.Subtract(nil, before, removed[:nRemoved]), after)
		}
		if len(after) != len(before)-nRemoved+nAdded {
			return delta.ErrWrongBase
		}
		s.segments = slices.Replace(s.segments, i, min(i+1, len(s.segments)), cut(after)...)
		removed, added = removed[nRemoved:], added[nAdded:]
	}
	return nil
}

func least(a, b []uint64) uint64 {
	if len(a) == 0 || len(b) > 0 && b[0] < a[0] {
		return b[0]
	}
	return a[0]
}

func cut(members []uint64) (segments []segment) {
	for pieces := (len(members) + segmentMembers - 1) / segmentMembers; pieces > 0; pieces-- {
		n := len(members) / pieces
		bitmap := roaring64.BitmapOf(members[:n]...)
		bitmap.RunOptimize()
		segments, members = append(segments, segment{members[n-1], bitmap}), members[n:]
	}
	return segments
}
