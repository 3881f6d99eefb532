package embedded

import (
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"

	"github.com/roster/roster"
)

const textBlockBytes = 8 << 10

// entry is a row of a text table: an item's attributes, the string behind an
// id, or a rejected row.
type entry struct {
	id    uint64
	order roster.Order
	text  []byte
}

// winner picks between two entries of one id: the higher order, then the
// greater bytes. Two names for one id are an error.
func winner(t table, a, b entry) (entry, error) {
	if t.Kind == nameKind && !bytes.Equal(a.text, b.text) {
		return a, roster.Clash(a.id, string(a.text), string(b.text))
	}
	if a.order.Less(b.order) || a.order == b.order && bytes.Compare(a.text, b.text) < 0 {
		return b, nil
	}
	return a, nil
}

// checkNames fails if two tables give one id different names. Each leaps to the
// other's next id, so the cost follows the smaller.
func checkNames(a, b *textMerge) error {
	for id := uint64(0); a.seek(id) && b.seek(a.current.id); {
		if id = b.current.id; id == a.current.id {
			if _, err := winner(a.table, a.current, b.current); err != nil {
				return err
			}
			id++
		}
	}
	return cmp.Or(a.err, b.err)
}

// textWriter cuts ascending entries into blocks.
type textWriter struct {
	out   sink
	table table
	block []byte
	last  uint64
}

func (w *textWriter) add(e entry) error {
	if len(w.block) == 0 {
		w.last = 0
	}
	for _, number := range [...]uint64{e.id - w.last, e.order.Seq, e.order.Tie, uint64(len(e.text))} {
		w.block = binary.AppendUvarint(w.block, number)
	}
	w.block, w.last = append(w.block, e.text...), e.id
	if len(w.block) < textBlockBytes {
		return nil
	}
	return w.flush()
}

func (w *textWriter) flush() error {
	block := w.block
	if w.block = w.block[:0]; len(block) == 0 {
		return nil
	}
	return w.out.put(w.table, pair{w.last, 0}, block)
}

// textCursor moves forward through one text table of one part.
type textCursor struct {
	part         part
	current      entry
	block, ahead []byte
}

// advance moves to a later entry, the first whose id is at least id.
func (c *textCursor) advance(t table, id uint64, buffer *[]byte) (bool, error) {
	for {
		if len(c.ahead) == 0 {
			block, err := c.part.block(t, pair{id, 0}, buffer)
			if block == nil {
				return false, err
			}
			c.block = append(c.block[:0], block...)
			c.ahead, c.current.id = c.block, 0
		}
		var numbers [4]uint64
		for i := range numbers {
			number, size := binary.Uvarint(c.ahead)
			numbers[i], c.ahead = number, c.ahead[size:]
		}
		c.current = entry{c.current.id + numbers[0], roster.Order{Seq: numbers[1], Tie: numbers[2]}, c.ahead[:numbers[3]]}
		if c.ahead = c.ahead[numbers[3]:]; c.current.id >= id {
			return true, nil
		}
	}
}

// textMerge reads one text table across parts. As with a scanner, a failure
// sticks in err and ends the table.
type textMerge struct {
	table   table
	cursors textHeap
	current entry
	valid   bool
	buffer  []byte
	err     error
}

// openTexts passes over the ids below from.
func openTexts(parts []part, t table, from uint64) *textMerge {
	m := &textMerge{table: t}
	for _, p := range parts {
		if c := (&textCursor{part: p}); hasTable(p, t) && m.advance(c, from) {
			m.cursors = append(m.cursors, c)
		}
	}
	heap.Init(&m.cursors)
	return m
}

func (m *textMerge) advance(c *textCursor, id uint64) bool {
	ok, err := c.advance(m.table, id, &m.buffer)
	if err != nil {
		m.err = err
	}
	return ok
}

// seek moves current to the winning entry of the least id that is at least id.
func (m *textMerge) seek(id uint64) bool {
	if m.valid && m.current.id >= id {
		return true
	}
	m.valid = false
	for len(m.cursors) > 0 && m.err == nil {
		top := m.cursors[0]
		found := top.current
		if m.valid && found.id > m.current.id {
			break
		}
		if found.id >= id {
			if m.valid {
				found, m.err = winner(m.table, m.current, found)
			}
			found.text = append(m.current.text[:0], found.text...)
			m.current, m.valid = found, true
		}
		if m.advance(top, max(id, found.id+1)) {
			heap.Fix(&m.cursors, 0)
		} else {
			heap.Pop(&m.cursors)
		}
	}
	return m.valid && m.err == nil
}

// until visits the entries whose id is below to.
func (m *textMerge) until(to uint64, visit func(entry) error) error {
	for id := uint64(0); m.seek(id) && m.current.id < to; id = m.current.id + 1 {
		if err := visit(m.current); err != nil {
			return err
		}
	}
	return m.err
}

type textHeap []*textCursor

func (h textHeap) Len() int           { return len(h) }
func (h textHeap) Less(i, j int) bool { return h[i].current.id < h[j].current.id }
func (h textHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *textHeap) Push(c any)        { *h = append(*h, c.(*textCursor)) }
func (h *textHeap) Pop() any {
	c := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return c
}
