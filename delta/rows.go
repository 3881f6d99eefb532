package delta

import (
	"math"
	"slices"
)

// DefaultRowMembers keeps a row small enough that checking one member of a big
// item reads tens of kilobytes.
const DefaultRowMembers = 16 << 10

// Row is part of a Change in wire form.
type Row struct {
	Item           uint64
	Dim            string
	Lo, Hi         uint64 // the least and greatest member named; 0 if none is
	Cleared        bool
	Removed, Added []byte // nil if empty
	AddedCount     uint64
	Sum            Sum // of Added, minus that of Removed
}

// Rows collects changes as rows. The zero value is ready to use.
type Rows struct {
	RowMembers int // members after which a row ends; 0 means DefaultRowMembers
	List       []Row

	encoder Encoder
	// The rows' bitmaps lie in chunks. One growing slice would leave each of its
	// earlier copies alive.
	chunks [][]byte
	used   int
}

// Reset drops the rows and keeps their memory.
func (r *Rows) Reset() { r.List, r.used = r.List[:0], 0 }

// Append cuts a change into rows with ascending, disjoint member ranges.
func (r *Rows) Append(c *Change) {
	removed, added, cleared := c.Removed, c.Added, c.Cleared
	for cleared || len(removed)+len(added) > 0 {
		nRemoved, nAdded := len(removed), len(added)
		if limit := min(r.limit(removed), r.limit(added)); limit != math.MaxUint64 {
			nRemoved, nAdded = Below(removed, limit), Below(added, limit)
		}
		row := Row{Item: c.Item, Dim: c.Dim, Cleared: cleared, AddedCount: uint64(nAdded)}
		if nAdded > 0 {
			row.Lo, row.Hi = added[0], added[nAdded-1]
			row.Added, row.Sum = r.encode(added[:nAdded]), SumOf(c.Item, c.Dim, added[:nAdded])
		}
		if nRemoved > 0 {
			if nAdded == 0 || removed[0] < row.Lo {
				row.Lo = removed[0]
			}
			row.Hi = max(row.Hi, removed[nRemoved-1])
			row.Removed, row.Sum = r.encode(removed[:nRemoved]), row.Sum.Minus(SumOf(c.Item, c.Dim, removed[:nRemoved]))
		}
		r.List = append(r.List, row)
		removed, added, cleared = removed[nRemoved:], added[nAdded:], false
	}
}

// limit returns the member at which the next row starts. Rows end with a
// container, since a split one would be stored twice.
func (r *Rows) limit(members []uint64) uint64 {
	n := r.RowMembers
	if n == 0 {
		n = DefaultRowMembers
	}
	if len(members) <= n {
		return math.MaxUint64
	}
	return (members[n-1] | 0xffff) + 1
}

func (r *Rows) encode(members []uint64) []byte {
	const memberBytes, maxChunk = 22, 1 << 20 // a member alone in its bucket takes the most
	need := 8 + memberBytes*len(members)
	if r.used == 0 || cap(r.chunks[r.used-1])-len(r.chunks[r.used-1]) < need {
		if r.used == len(r.chunks) {
			r.chunks = append(r.chunks, nil)
		}
		r.chunks[r.used] = slices.Grow(r.chunks[r.used][:0], max(need, min(maxChunk, 4<<10<<min(2*r.used, 8))))
		r.used++
	}
	chunk := &r.chunks[r.used-1]
	start := len(*chunk)
	*chunk = r.encoder.Append(*chunk, members)
	return slices.Clip((*chunk)[start:])
}
