// Package delta describes changes to member sets: it finds them, chains them,
// digests them and gives them their wire form. Members travel as ascending
// slices without repeats.
package delta

import (
	"errors"

	"github.com/cespare/xxhash/v2"
)

// ErrWrongBase marks a change that does not fit the members it is applied to.
var ErrWrongBase = errors.New("the delta was made for another base")

// Change is a change to a range of one set. It is strict: every removed member
// was there, and no added member was. A set's content is its change from empty.
type Change struct {
	Item    uint64
	Dim     string
	Cleared bool // the whole set is emptied first
	Removed []uint64
	Added   []uint64
}

// Start makes the change an empty one to a set, and keeps its memory.
func (c *Change) Start(item uint64, dim string) {
	*c = Change{Item: item, Dim: dim, Removed: c.Removed[:0], Added: c.Added[:0]}
}

// Empty reports whether the change does nothing.
func (c *Change) Empty() bool { return !c.Cleared && len(c.Removed)+len(c.Added) == 0 }

// Diff extends the change with what turns before into after, which lie above
// all the members that it names so far.
func (c *Change) Diff(before, after []uint64) {
	c.Removed = Subtract(c.Removed, before, after)
	c.Added = Subtract(c.Added, after, before)
}

// Chain folds consecutive changes to one range of a set into one.
type Chain struct {
	Change
	kept, fresh, spare []uint64
}

// Then extends the chain. What one link does and the next undoes cancels out.
func (c *Chain) Then(removed, added []uint64) {
	if len(c.Removed)+len(c.Added) == 0 {
		c.Removed, c.Added = append(c.Removed, removed...), append(c.Added, added...)
		return
	}
	c.kept, c.fresh = Subtract(c.kept[:0], c.Removed, added), Subtract(c.fresh[:0], removed, c.Added)
	c.spare = Union(c.spare[:0], c.kept, c.fresh)
	c.kept, c.fresh = Subtract(c.kept[:0], c.Added, removed), Subtract(c.fresh[:0], added, c.Removed)
	c.Added = Union(c.Added[:0], c.kept, c.fresh)
	c.Removed, c.spare = c.spare, c.Removed
}

// Sum is a count of members and their digest. Both wrap around, so the Sum of
// a change may be negative and is simply added.
type Sum struct{ Count, Digest uint64 }

// Plus adds two sums.
func (s Sum) Plus(other Sum) Sum { return Sum{s.Count + other.Count, s.Digest + other.Digest} }

// Minus takes other from s.
func (s Sum) Minus(other Sum) Sum { return Sum{s.Count - other.Count, s.Digest - other.Digest} }

// SumOf digests members of one set. The result is independent of their order
// and of how they are cut into segments.
func SumOf(item uint64, dim string, members []uint64) Sum {
	if len(members) == 0 {
		return Sum{}
	}
	return HashDim(dim).SumOf(item, members)
}

// DimHash is a dimension's part in a digest, for those who sum many sets of one.
type DimHash uint64

// HashDim hashes a dimension's name.
func HashDim(dim string) DimHash { return DimHash(xxhash.Sum64String(dim)) }

// SumOf is the function SumOf.
func (h DimHash) SumOf(item uint64, members []uint64) Sum {
	seed := Mix(Mix(item) + uint64(h))
	var digest uint64
	for _, member := range members {
		digest += Mix(seed ^ member)
	}
	return Sum{uint64(len(members)), digest}
}

// Mix is the finalizer of SplitMix64.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
