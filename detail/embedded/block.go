package embedded

import "slices"

// blockRows is the most rows in a block: the unit that a lookup decodes.
const blockRows = 512

// blockCodec holds the columns of one block. docs/format.md gives the layout.
type blockCodec struct {
	itemGaps, itemRows, memberGaps, seqs, ties [blockRows]uint64
}

// append encodes 1 to blockRows sorted rows. An item's first member is stored
// as its difference in bits from the previous item's first, since items tend to
// draw from the same bands of ids.
func (c *blockCodec) append(dst []byte, rows []row) []byte {
	n, items := len(rows), 0
	var last pair
	var first uint64
	for i := range rows {
		r := &rows[i]
		gap := r.member - last.member
		if r.item != last.item || i == 0 {
			c.itemGaps[items], c.itemRows[items] = r.item-last.item, uint64(i)
			gap, first = r.member^first, r.member
			items++
		}
		c.memberGaps[i], c.seqs[i], c.ties[i], last = gap, r.Seq, r.Tie, r.pair
	}
	for i := range items - 1 {
		c.itemRows[i] = c.itemRows[i+1] - c.itemRows[i]
	}
	c.itemRows[items-1] = uint64(n) - c.itemRows[items-1]

	dst = le.AppendUint16(le.AppendUint16(dst, uint16(n)), uint16(items))
	dst = appendSized(dst, c.itemGaps[:items])
	dst = appendPacked(dst, c.itemRows[:items])
	dst = appendSized(dst, c.memberGaps[:n])
	dst = appendPacked(dst, c.seqs[:n])
	dst = appendPacked(dst, c.ties[:n])
	return le.AppendUint64(dst, 0) // columnPadding
}

func rowsIn(block []byte) int { return int(le.Uint16(block)) }

// decode appends a block's rows to dst. Pebble has checked the block's checksum.
func (c *blockCodec) decode(dst []row, block []byte) []row {
	n, items := rowsIn(block), int(le.Uint16(block[2:]))
	block = readSized(c.itemGaps[:items], block[4:])
	itemRows, block := cutPacked(block, items)
	block = readSized(c.memberGaps[:n], block)
	seqs, block := cutPacked(block, n)
	ties, _ := cutPacked(block, n)

	dst = slices.Grow(dst, n)
	rows := dst[len(dst) : len(dst)+n]
	var item, first uint64
	at := 0
	for i, gap := range c.itemGaps[:items] {
		item, first = item+gap, first^c.memberGaps[at]
		c.memberGaps[at] = 0
		member := first
		for end := at + int(itemRows.at(i)); at < end; at++ {
			member += c.memberGaps[at]
			rows[at].pair = pair{item, member}
		}
	}
	for i := range rows {
		rows[i].Seq, rows[i].Tie = seqs.at(i), ties.at(i)
	}
	return dst[:len(dst)+n]
}

// blocks is encoded blocks on their way to a sink.
type blocks struct {
	data []byte
	ends []int
	last []pair
}

func (b *blocks) reset() { b.data, b.ends, b.last = b.data[:0], b.ends[:0], b.last[:0] }

func (b *blocks) encode(codec *blockCodec, rows []row) {
	for chunk := range slices.Chunk(rows, blockRows) {
		b.data = codec.append(b.data, chunk)
		b.end(chunk[len(chunk)-1].pair)
	}
}

func (b *blocks) end(last pair) { b.ends, b.last = append(b.ends, len(b.data)), append(b.last, last) }

// put makes blocks a sink for one table.
func (b *blocks) put(_ table, last pair, block []byte) error {
	b.data = append(b.data, block...)
	b.end(last)
	return nil
}

func (b *blocks) writeTo(out sink, t table) error {
	start := 0
	for i, end := range b.ends {
		if err := out.put(t, b.last[i], b.data[start:end]); err != nil {
			return err
		}
		start = end
	}
	return nil
}
