package embedded

import (
	"context"
	"maps"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

const (
	rowBytes = 32
	seenBits = 18

	firstSpillRows = 64 << 10
	pooledRows     = 256 << 10
	maxKeptBytes   = 8 << 20
)

// writer buffers batches, and sorts each bufferful into a spill.
type writer struct {
	stage       *stage
	memory      int
	spilledRows int
	keptBytes   int // of spills that stay in memory

	*buffers
	tables     []table
	tableIndex map[table]uint16

	texts     map[table]*textBuffer
	textBytes int

	seen []uint64 // recently mentioned items, plus one
}

// buffers pass from writer to writer, since a stream makes many small loads.
type buffers struct {
	rows, spare []row
	tableOf     []uint16 // for each row, an index into tables

	sorter  radixSorter
	codec   blockCodec
	encoded blocks
}

func (w *writer) Write(ctx context.Context, b *roster.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if incoming := len(b.Item) + len(b.Floors); len(w.rows)+incoming > w.spillRows() || w.textBytes > w.memory/2 {
		if err := w.spill(true); err != nil {
			return err
		}
	}
	w.addMembers(b)
	for _, f := range b.Floors {
		w.add(w.indexOf(table{f.Dim, floorKind}), row{pair{f.Item, 0}, f.Order})
	}
	if w.stage.scope == detail.ReplaceItems {
		w.mention(b.Item)
		w.mention(b.Mentions)
	}
	return w.addTexts(b)
}

func (w *writer) Close(context.Context) error {
	err := w.spill(false)
	if err == nil && cap(w.rows) <= pooledRows {
		w.stage.store.buffers.Put(w.buffers)
	}
	*w = writer{}
	return err
}

// maxRows leaves as much again for the sort's scratch space.
func (w *writer) maxRows() int { return w.memory / (2 * rowBytes) }

// spillRows grows with the load: a small one is cheaper to merge than to find
// memory for.
func (w *writer) spillRows() int {
	rows := firstSpillRows
	for 16*rows <= w.spilledRows {
		rows *= 4
	}
	return min(rows, w.maxRows())
}

func (w *writer) indexOf(t table) uint16 {
	i, ok := w.tableIndex[t]
	if !ok {
		i = uint16(len(w.tables))
		w.tables, w.tableIndex[t] = append(w.tables, t), i
	}
	return i
}

func (w *writer) add(tableIndex uint16, r row) {
	w.rows, w.tableOf = append(w.rows, r), append(w.tableOf, tableIndex)
}

func (w *writer) addMembers(b *roster.Batch) {
	indexes := make([]uint16, len(b.Dims))
	for i, dim := range b.Dims {
		indexes[i] = w.indexOf(table{dim, memberKind})
	}
	start, n := len(w.rows), len(b.Item)
	if want := w.spillRows(); start > 0 && cap(w.rows) < want { // not a tiny load
		w.rows = append(make([]row, 0, want), w.rows...)
	}
	w.rows, w.tableOf = room(w.rows, n)[:start+n], room(w.tableOf, n)[:start+n]
	rows, tableOf := w.rows[start:], w.tableOf[start:]
	for i := range rows {
		rows[i] = row{pair{b.Item[i], b.Member[i]}, roster.Order{Seq: b.Seq[i], Tie: b.Tie[i]}}
		tableOf[i] = indexes[b.Dim[i]]
	}
}

// mention records the items of a replacing load. The cache only saves repeats.
func (w *writer) mention(items []uint64) {
	if w.seen == nil {
		w.seen = make([]uint64, 1<<seenBits)
	}
	index := w.indexOf(mentions)
	for _, item := range items {
		if slot := &w.seen[spread(item, seenBits)]; *slot != item+1 {
			*slot = item + 1
			w.add(index, row{pair: pair{item, 0}})
		}
	}
}

func (w *writer) addTexts(b *roster.Batch) error {
	for _, a := range b.Attrs {
		w.textBytes += w.textsOf(attrs).add(entry{a.Item, a.Order, a.JSON})
	}
	// Names of items and of members alternate, so each has its own last table.
	var lastDim string
	var items, members *textBuffer
	for _, n := range b.Names {
		into := &members
		if n.Dim == "" {
			into = &items
		} else if n.Dim != lastDim {
			lastDim, members = n.Dim, nil
		}
		if *into == nil {
			*into = w.textsOf(table{n.Dim, nameKind})
		}
		w.textBytes += (*into).add(entry{id: n.ID, text: n.Text})
	}
	for _, r := range b.Rejects {
		text, err := r.Stored(uint64(w.stage.id))
		if err != nil {
			return err
		}
		w.textBytes += w.textsOf(rejects).add(entry{id: r.Position, text: text})
	}
	for _, position := range b.Resolved {
		w.textBytes += w.textsOf(rejects).add(entry{id: position, order: roster.Order{Seq: 1}})
	}
	for _, r := range b.Receipts {
		w.textBytes += w.textsOf(table{r.Source, receiptKind}).add(entry{id: r.Position, text: r.JSON})
	}
	return nil
}

func (w *writer) textsOf(t table) *textBuffer {
	if w.texts[t] == nil {
		w.texts[t] = new(textBuffer)
	}
	return w.texts[t]
}

// spill sorts the buffer into a new part of the stage, and empties it. A small load
// needs no file.
func (w *writer) spill(more bool) error {
	if len(w.rows)+w.textBytes == 0 {
		return nil
	}
	out := w.stage.newSpill()
	w.spilledRows += len(w.rows)
	rowsOf := w.splitByTable()
	tables := slices.AppendSeq(slices.Clone(w.tables), maps.Keys(w.texts))
	slices.SortFunc(tables, table.compare)
	for _, t := range tables {
		var err error
		if t.holdsText() {
			if len(w.texts[t].rows) == 0 {
				delete(w.texts, t) // idle tables keep no memory
				continue
			}
			err = w.texts[t].spill(out, t, &w.sorter, &w.spare)
		} else {
			err = w.sortRows(out, t, rowsOf[w.tableIndex[t]])
		}
		if err != nil {
			return err
		}
	}
	w.rows, w.tableOf, w.tables, w.textBytes = w.rows[:0], w.tableOf[:0], w.tables[:0], 0
	clear(w.tableIndex)
	if w.keptBytes += len(out.tail); more && w.keptBytes > min(w.memory/2, maxKeptBytes) {
		return out.release()
	}
	return nil
}

// splitByTable groups the buffered rows, and readies the scratch space.
func (w *writer) splitByTable() [][]row {
	if cap(w.spare) < len(w.rows) {
		w.spare = make([]row, cap(w.rows))
	}
	if len(w.tables) == 1 {
		return [][]row{w.rows}
	}
	counts := make([]int, len(w.tables))
	for _, i := range w.tableOf {
		counts[i]++
	}
	groups, start := make([][]row, len(w.tables)), 0
	for i, count := range counts {
		groups[i], start = w.spare[start:start:start+count], start+count
	}
	for at, i := range w.tableOf {
		groups[i] = append(groups[i], w.rows[at])
	}
	w.rows, w.spare = w.spare, w.rows
	return groups
}

func (w *writer) sortRows(out sink, t table, rows []row) error {
	w.sorter.sort(rows, w.spare[:len(rows)])
	for chunk := range slices.Chunk(resolve(rows), 64*blockRows) {
		w.encoded.reset()
		w.encoded.encode(&w.codec, chunk)
		if err := w.encoded.writeTo(out, t); err != nil {
			return err
		}
	}
	return nil
}
