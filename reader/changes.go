package reader

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

// Change is what became of one item between two served versions: members of one
// dimension or, if Dim is empty, its attributes. A large change to a set comes in parts.
type Change struct {
	Version uint64 // that is now served
	Item    uint64
	Dim     string
	// Removed were there, and Added were not. Both ascend, and are valid only during the call.
	Removed, Added []uint64
	// Attrs are the item's new attributes, or nil if it has lost them.
	Attrs json.RawMessage
}

// changesSince visits all that differs from an earlier version. It passes over what the
// two share, so after a delta its cost follows the change.
func (v *Version) changesSince(before *Version, visit func(Change)) {
	dims := slices.AppendSeq(slices.Collect(maps.Keys(v.byDim)), maps.Keys(before.byDim))
	slices.Sort(dims)
	var d differ
	for _, name := range slices.Compact(dims) {
		was, is := cmp.Or(before.byDim[name], new(dimension)), cmp.Or(v.byDim[name], new(dimension))
		compare := func(item uint64) {
			d.compare(was.set(item), is.set(item), func(removed, added []uint64) {
				visit(Change{Version: v.Number(), Item: item, Dim: name, Removed: removed, Added: added})
			})
		}
		differing(&was.small, &is.small, func(item uint64) {
			if was.big.get(item) == nil && is.big.get(item) == nil {
				compare(item)
			}
		})
		for item, big := range is.big.apartFrom(&was.big) {
			if old := was.big.get(item); old == nil || !same(old.segments.chunks, big.segments.chunks) {
				compare(item)
			}
		}
		for item := range was.big.apartFrom(&is.big) {
			if is.big.get(item) == nil {
				compare(item)
			}
		}
	}
	differing(&before.attrs, &v.attrs, func(item uint64) { visit(Change{Version: v.Number(), Item: item, Attrs: v.Attrs(item)}) })
}

// differ is the scratch space for comparing sets.
type differ struct {
	change         delta.Change
	was, is, flips []uint64
}

// compare goes through both sets in ranges that end wherever a segment of either does.
func (d *differ) compare(was, is Set, visit func(removed, added []uint64)) {
	a, b := side{Set: was, members: d.was}, side{Set: is, members: d.is}
	for from := uint64(0); from <= roster.MaxID; {
		a.seek(from)
		b.seek(from)
		to := min(a.key, b.key)
		d.change.Start(0, "")
		if a.key == b.key && bytes.Equal(a.segment.base, b.segment.base) {
			d.flips = appendXor(d.flips[:0], a.segment.flips, b.segment.flips)
			for _, member := range d.flips[delta.Below(d.flips, from):] {
				if b.segment.contains(member, b.key) {
					d.change.Added = append(d.change.Added, member)
				} else {
					d.change.Removed = append(d.change.Removed, member)
				}
			}
		} else {
			d.change.Diff(a.within(from, to), b.within(from, to))
		}
		if !d.change.Empty() {
			visit(d.change.Removed, d.change.Added)
		}
		from = to + 1
	}
	d.was, d.is = a.members, b.members
}

// side is a place in a set. A small set is one segment, and an empty one follows the last.
type side struct {
	Set
	started, decoded bool
	key              uint64
	segment          segment
	members          []uint64
}

func (s *side) seek(from uint64) {
	if s.started && from <= s.key {
		return
	}
	s.started, s.decoded, s.key, s.segment = true, false, roster.MaxID, segment{base: s.small}
	if s.big != nil {
		if key, g := s.big.segments.ceiling(from); g != nil {
			s.key, s.segment = key, *g
		}
	}
}

func (s *side) within(from, to uint64) []uint64 {
	if !s.decoded {
		s.decoded, s.members = true, s.segment.appendTo(s.members[:0], s.key)
	}
	return s.members[delta.Below(s.members, from):delta.Below(s.members, to+1)]
}
