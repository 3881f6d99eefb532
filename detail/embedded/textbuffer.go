package embedded

import (
	"bytes"
)

const recentBits = 15

// textBuffer holds one text table's entries until they are spilled. An entry is
// kept as a row whose member is where its text lies, so the row sort orders it.
type textBuffer struct {
	rows   []row
	arena  []byte                   // each text after its length
	recent *[1 << recentBits]uint32 // an index into rows, plus one; only saves repeats
}

func (b *textBuffer) entry(r *row) entry {
	return entry{r.item, r.Order, b.arena[r.member+4:][:le.Uint32(b.arena[r.member:])]}
}

// add returns the bytes that the entry took.
func (b *textBuffer) add(e entry) int {
	if b.recent == nil && len(b.rows) >= 1<<recentBits/16 {
		b.recent = new([1 << recentBits]uint32)
	}
	if b.recent != nil {
		slot := &b.recent[spread(e.id, recentBits)]
		if at := int(*slot) - 1; at >= 0 && at < len(b.rows) && b.rows[at].item == e.id {
			if had := b.entry(&b.rows[at]); had.order == e.order && bytes.Equal(had.text, e.text) {
				return 0
			}
		}
		*slot = uint32(len(b.rows) + 1)
	}
	b.rows = append(room(b.rows, 1), row{pair{e.id, uint64(len(b.arena))}, e.order})
	b.arena = append(le.AppendUint32(room(b.arena, 4+len(e.text)), uint32(len(e.text))), e.text...)
	return rowBytes + 4 + len(e.text)
}

// spill writes the winner of each id, and empties the buffer.
func (b *textBuffer) spill(out sink, t table, sorter *radixSorter, spare *[]row) (err error) {
	*spare = room((*spare)[:0], len(b.rows))
	sorter.sort(b.rows, (*spare)[:len(b.rows)])
	texts := textWriter{out: out, table: t}
	for rest := b.rows; len(rest) > 0; {
		best := b.entry(&rest[0])
		for rest = rest[1:]; len(rest) > 0 && rest[0].item == best.id; rest = rest[1:] {
			if best, err = winner(t, best, b.entry(&rest[0])); err != nil {
				return err
			}
		}
		if err := texts.add(best); err != nil {
			return err
		}
	}
	b.rows, b.arena = b.rows[:0], b.arena[:0]
	return texts.flush()
}

// spread hashes an id to a slot of a cache.
func spread(id uint64, bits int) uint64 { return id * 0x9e3779b97f4a7c15 >> (64 - bits) }
