package reader

import (
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

// Set is the immutable members of one item in one dimension.
type Set struct {
	small packed
	big   *bigSet
}

// bigSet is a set that is too large to copy for a small change. A segment's key is at
// or above its members, and below the next segment's.
type bigSet struct {
	count    uint64
	segments directory[segment]
}

type segment struct {
	base  packed
	flips []uint64 // members that have been added or removed since base was packed
}

func (g *segment) contains(member, key uint64) bool {
	held := g.base.contains(member, key)
	if len(g.flips) == 0 {
		return held
	}
	return held != (g.flips[search(g.flips, member)] == member)
}

func (g *segment) appendTo(dst []uint64, key uint64) []uint64 {
	start := len(dst)
	if dst = g.base.appendTo(dst, key); len(g.flips) == 0 {
		return dst
	}
	end := len(dst)
	return slices.Delete(appendXor(dst, dst[start:end], g.flips), start, end)
}

// appendXor appends the members that are in just one of a and b.
func appendXor(dst, a, b []uint64) []uint64 {
	for _, member := range b {
		n := delta.Below(a, member)
		if dst, a = append(dst, a[:n]...), a[n:]; len(a) > 0 && a[0] == member {
			a = a[1:]
		} else {
			dst = append(dst, member)
		}
	}
	return append(dst, a...)
}

// Count returns the number of members.
func (s *Set) Count() uint64 {
	if s.big != nil {
		return s.big.count
	}
	return uint64(s.small.count())
}

func (s *Set) empty() bool { return s.big == nil && len(s.small) == 0 }

// Contains reports whether member is in the set.
func (s *Set) Contains(member uint64) bool {
	if member > roster.MaxID {
		return false
	}
	if s.big == nil {
		return s.small.contains(member, 0)
	}
	key, g := s.big.segments.ceiling(member)
	return g != nil && g.contains(member, key)
}

// pieces yields the members in ascending slices, each valid until the next.
func (s *Set) pieces() iter.Seq[[]uint64] {
	return func(yield func([]uint64) bool) {
		if s.big == nil {
			yield(s.small.appendTo(nil, 0))
			return
		}
		var members []uint64
		for key, g := range s.big.segments.all() {
			if members = g.appendTo(members[:0], key); !yield(members) {
				return
			}
		}
	}
}

// Members yields the members in ascending order.
func (s *Set) Members() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for members := range s.pieces() {
			for _, member := range members {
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
	for members := range s.pieces() {
		all.AddMany(members)
	}
	all.RunOptimize()
	return all
}

// Intersect returns the members that are also in other, which it only reads. Its cost
// follows the smaller of the two.
func (s *Set) Intersect(other *roaring64.Bitmap) *roaring64.Bitmap {
	both := roaring64.New()
	if s.Count() <= other.GetCardinality() {
		for members := range s.pieces() {
			both.AddMany(slices.DeleteFunc(members, func(member uint64) bool { return !other.Contains(member) }))
		}
		return both
	}
	batch := make([]uint64, 512)
	for theirs := other.ManyIterator(); ; {
		n := theirs.NextMany(batch)
		if n == 0 {
			return both
		}
		both.AddMany(slices.DeleteFunc(batch[:n], func(member uint64) bool { return !s.Contains(member) }))
	}
}

// smallBytes is the most that a set takes in a block, where a change copies all of it.
// Below it, what a big set needs beside its members would pass a twentieth of them.
const smallBytes = 4 << 10

// set packs a whole set. A small one is valid until the packer's next use.
func (p *packer) set(e *edit, members []uint64) (set Set) {
	if len(members) <= plainMembers {
		return Set{small: p.words(members)}
	}
	p.cut(members, func(piece packed, own []uint64) {
		if len(own) == len(members) && len(piece) <= smallBytes {
			set.small = piece
			return
		}
		if set.big == nil {
			set.big = &bigSet{count: uint64(len(members))}
		}
		set.big.store(e, p, piece, own)
	})
	return set
}

// add packs members into segments. No segment that the set has may cover any of them.
func (b *bigSet) add(e *edit, p *packer, members []uint64) {
	b.count += uint64(len(members))
	p.cut(members, func(piece packed, own []uint64) { b.store(e, p, piece, own) })
}

// store makes a segment of a piece, or two of one whose size the allocator rounds up by much.
func (b *bigSet) store(e *edit, p *packer, piece packed, members []uint64) {
	base := slices.Clone(piece)
	if len(base) <= smallBytes/2 || cap(base)-len(base) <= len(base)/7 {
		b.segments.put(e, members[len(members)-1], segment{base: base})
		return
	}
	if p.inner == nil {
		p.inner = new(packer)
	}
	for half := range slices.Chunk(members, (len(members)+1)/2) {
		p.inner.cut(half, func(piece packed, own []uint64) { b.store(e, p.inner, piece, own) })
	}
}
