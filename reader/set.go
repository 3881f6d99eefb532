package reader

import (
	"iter"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/roster/roster/delta"
)

const (
	// segmentMembers bounds what a small change to a big set copies.
	segmentMembers = 8 << 10
	// A segment is encoded anew once its changes pass this share of it, so a scattered
	// change costs a few times its own size and not the size of all that it touches.
	changeShare = 8
)

// Set is the immutable members of one item in one dimension.
type Set struct {
	dim      string
	sum      delta.Sum
	segments []segment // ascending, and none empty
}

var emptySet Set

// segment is a bitmap in wire form, which has no pointers for the collector to
// follow, with the changes since it was encoded.
type segment struct {
	last           uint64 // no member is greater
	count          int
	bitmap         []byte
	removed, added []uint64
}

func (g *segment) contains(member uint64) bool {
	if _, found := slices.BinarySearch(g.added, member); found {
		return true
	}
	_, gone := slices.BinarySearch(g.removed, member)
	return !gone && delta.Contains(g.bitmap, member)
}

// members returns the segment's members, which are valid until chain is next used.
func (g *segment) members(chain *delta.Chain) []uint64 {
	chain.Start(0, "")
	chain.Added, _ = delta.Decode(chain.Added, g.bitmap) // encoded here
	chain.Then(g.removed, g.added)
	return chain.Added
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
	return i < len(s.segments) && s.segments[i].contains(member)
}

// Members yields the members in ascending order.
func (s *Set) Members() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		var chain delta.Chain
		for i := range s.segments {
			for _, member := range s.segments[i].members(&chain) {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// Bitmap returns a copy of the members, which the caller may modify.
func (s *Set) Bitmap() *roaring64.Bitmap {
	all := roaring64.New()
	var chain delta.Chain
	for i := range s.segments {
		all.AddMany(s.segments[i].members(&chain))
	}
	all.RunOptimize()
	return all
}

// patcher is the scratch space of one update.
type patcher struct {
	changes, whole delta.Chain
	encoder        delta.Encoder
	encoded        []byte
	held           []bool
}

// apply changes a set that no Version holds yet. It replaces the segments that
// it touches, since earlier versions share them.
func (s *Set) apply(c *delta.Change, p *patcher) error {
	s.sum = s.sum.Plus(delta.SumOf(c.Item, c.Dim, c.Added)).Minus(delta.SumOf(c.Item, c.Dim, c.Removed))
	for removed, added := c.Removed, c.Added; len(removed)+len(added) > 0; {
		i, nRemoved, nAdded := s.find(least(removed, added)), len(removed), len(added)
		if i == len(s.segments) && i > 0 && s.segments[i-1].count < segmentMembers/4 {
			i-- // extend a small last segment, or rising ids would make one per version
		}
		if i < len(s.segments)-1 {
			nRemoved, nAdded = delta.Below(removed, s.segments[i].last+1), delta.Below(added, s.segments[i].last+1)
		}
		var g segment
		if i < len(s.segments) {
			g = s.segments[i]
		}
		if !p.patch(&g, removed[:nRemoved], added[:nAdded]) {
			return delta.ErrWrongBase
		}
		if changeShare*(len(g.removed)+len(g.added)) <= g.count {
			g.removed, g.added = slices.Clone(g.removed), slices.Clone(g.added)
			s.segments[i] = g
		} else {
			s.segments = slices.Replace(s.segments, i, min(i+1, len(s.segments)), p.cut(g.members(&p.whole))...)
		}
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

// patch adds to a segment's changes, which then lie in the patcher. It reports
// whether all that is removed was there, and nothing that is added.
func (p *patcher) patch(g *segment, removed, added []uint64) bool {
	p.changes.Start(0, "")
	p.changes.Then(g.removed, g.added)
	p.changes.Then(removed, added)
	g.count += len(added) - len(removed)
	if len(added) > 0 {
		g.last = max(g.last, added[len(added)-1])
	}
	fits := p.all(g, removed, true) && (g.bitmap == nil || p.all(g, added, false))
	g.removed, g.added = p.changes.Removed, p.changes.Added
	return fits
}

// all reports whether the segment holds all the members, or else none.
func (p *patcher) all(g *segment, members []uint64, held bool) bool {
	if len(members) == 0 {
		return true
	}
	p.held = append(p.held[:0], make([]bool, len(members))...)
	_ = delta.Mark(g.bitmap, members, p.held, true) // encoded here
	removed, added := g.removed, g.added
	for i, member := range members {
		removed, added = removed[delta.Below(removed, member):], added[delta.Below(added, member):]
		changed := len(removed) > 0 && removed[0] == member || len(added) > 0 && added[0] == member
		if (p.held[i] != changed) != held {
			return false
		}
	}
	return true
}

func (p *patcher) cut(members []uint64) (segments []segment) {
	for pieces := (len(members) + segmentMembers - 1) / segmentMembers; pieces > 0; pieces-- {
		n := len(members) / pieces
		p.encoded = p.encoder.Append(p.encoded[:0], members[:n])
		segments, members = append(segments, segment{last: members[n-1], count: n, bitmap: slices.Clone(p.encoded)}), members[n:]
	}
	return segments
}
