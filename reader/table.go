package reader

import (
	"bytes"
	"iter"
	"runtime"
	"slices"
)

const (
	blockEntries = 64
	spareBytes   = 12      // that each entry adds to its block's room for a patch
	blockBytes   = 8 << 10 // of values, after which a block ends
)

// entries is ascending ids with a value each, in bytes that the collector need not scan.
type entries struct {
	n     int
	bytes []byte // each id in 8 with its value's end in 4, and then the values
}

const entryBytes = 12

func (e *entries) id(i int) uint64 { return le.Uint64(e.bytes[entryBytes*i:]) }

func (e *entries) value(i int) []byte {
	start := uint32(0)
	if i > 0 {
		start = le.Uint32(e.bytes[entryBytes*i-4:])
	}
	return e.bytes[entryBytes*e.n:][start:le.Uint32(e.bytes[entryBytes*i+8:])]
}

func (e *entries) get(id uint64) (value []byte, found bool) {
	if e.n > 0 {
		if i := searchWords(e.bytes, entryBytes, e.n, id); e.id(i) == id {
			return e.value(i), true
		}
	}
	return nil, false
}

// entryList builds entries. The zero value is empty.
type entryList struct {
	ids    []uint64
	ends   []uint32
	values []byte
}

func (l *entryList) reset() { l.ids, l.ends, l.values = l.ids[:0], l.ends[:0], l.values[:0] }

func (l *entryList) add(id uint64, value []byte) {
	l.values = append(l.values, value...)
	l.ids, l.ends = append(l.ids, id), append(l.ends, uint32(len(l.values)))
}

func (l *entryList) full() bool { return len(l.ids) >= blockEntries || len(l.values) >= blockBytes }

func (l *entryList) size() int { return entryBytes*len(l.ids) + len(l.values) }

// take empties the list, into spare if that is large enough.
func (l *entryList) take(spare []byte) entries {
	e := entries{len(l.ids), slices.Grow(spare[:0], l.size())}
	for i, id := range l.ids {
		e.bytes = le.AppendUint32(le.AppendUint64(e.bytes, id), l.ends[i])
	}
	e.bytes = append(e.bytes, l.values...)
	l.reset()
	return e
}

// overlaid yields the entries of both in order. Those of over win.
func overlaid(under, over entries) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for i, j, more := 0, 0, true; more && (i < under.n || j < over.n); {
			if j == over.n || i < under.n && under.id(i) < over.id(j) {
				more, i = yield(under.id(i), under.value(i)), i+1
				continue
			}
			if i < under.n && under.id(i) == over.id(j) {
				i++
			}
			more, j = yield(over.id(j), over.value(j)), j+1
		}
	}
}

// block is entries with their latest changes beside them, so that scattered changes
// do not copy every block. An empty value in patch is a removal.
type block struct {
	patched     uint64 // has the bitOf each id in patch, so that most lookups pass it over
	first       uint64 // of the ids in base
	base, patch entries
}

func bitOf(id uint64) uint64 { return 1 << (id * 0x9e3779b97f4a7c15 >> 58) }

func (b *block) all() iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for id, value := range overlaid(b.base, b.patch) {
			if len(value) > 0 && !yield(id, value) {
				return
			}
		}
	}
}

// table maps ids to bytes. A block's key is at or above its ids, and below the next block's.
type table struct{ blocks directory[block] }

// get returns nothing for an id that is absent.
func (t *table) get(id uint64) []byte {
	key, b := t.blocks.ceiling(id)
	if b == nil {
		return nil
	}
	if b.patched&bitOf(id) != 0 {
		if value, found := b.patch.get(id); found {
			return value
		}
	}
	if e := &b.base; id >= b.first {
		at, values := guess(id, b.first, key, e.n), e.bytes[entryBytes*e.n:]
		runtime.KeepAlive(values[len(values)*at/e.n]) // starts fetching about where the value lies
		if e.id(at) == id {
			return e.value(at)
		}
	}
	value, _ := b.base.get(id)
	return value
}

// apartFrom yields the ids in order, but for the blocks that other shares.
func (t *table) apartFrom(other *table) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for key, b := range t.blocks.apartFrom(&other.blocks) {
			if twin := other.blocks.get(key); twin != nil && same(b.base.bytes, twin.base.bytes) && same(b.patch.bytes, twin.patch.bytes) {
				continue
			}
			for id, value := range b.all() {
				if !yield(id, value) {
					return
				}
			}
		}
	}
}

// differing visits, once each, the ids whose values differ between two tables.
func differing(before, after *table, visit func(id uint64)) {
	for id, value := range after.apartFrom(before) {
		if !bytes.Equal(value, before.get(id)) {
			visit(id)
		}
	}
	for id := range before.apartFrom(after) {
		if len(after.get(id)) == 0 {
			visit(id)
		}
	}
}

// mayKeep reports whether changes of some bytes may stay beside what they change. All
// that is held then stays within a sixth of the content, with the allocator's rounding.
func mayKeep(changes int, base []byte) bool {
	return changes <= min(len(base)/10, len(base)/6-(cap(base)-len(base)))
}

// tableWriter changes a table in ascending order of ids.
type tableWriter struct {
	*table
	edit            *edit
	pending, merged entryList // pending all belongs to one block
	key             uint64    // of that block; above all ids if there is none
	changes, patch  entries
}

// put sets a value, or removes the id if that is empty. It shows after flush.
func (w *tableWriter) put(id uint64, value []byte) {
	if len(w.pending.ids) > 0 && (id > w.key || w.pending.full()) {
		w.flush()
	}
	if len(w.pending.ids) == 0 {
		var b *block
		if w.key, b = w.blocks.ceiling(id); b == nil {
			w.key = 1 << 63
		}
	}
	w.pending.add(id, value)
}

func (w *tableWriter) flush() {
	if len(w.pending.ids) == 0 {
		return
	}
	var old block
	key, b := w.blocks.ceiling(w.pending.ids[0])
	within := b != nil
	if !within && !w.blocks.empty() && !w.pending.full() { // or rising ids would make a block per version
		key, b = w.blocks.ceiling(w.blocks.last())
	}
	if b != nil {
		old = *b
	}
	w.changes = w.pending.take(w.changes.bytes)
	var patched uint64
	hidden := 0 // bytes of the base that the patch makes useless
	for id, value := range overlaid(old.patch, w.changes) {
		was, _ := old.base.get(id)
		if hidden += max(0, len(was)-len(value)); len(was)+len(value) > 0 {
			w.merged.add(id, value)
			patched |= bitOf(id)
		}
	}
	if within && mayKeep(w.merged.size()+hidden-spareBytes*old.base.n, old.base.bytes) {
		w.blocks.put(w.edit, key, block{patched, old.first, old.base, w.merged.take(nil)})
		return
	}
	w.patch = w.merged.take(w.patch.bytes)
	if b != nil {
		w.blocks.remove(w.edit, key)
	}
	w.rewrite(&block{base: old.base, patch: w.patch})
	if next, b := w.blocks.ceiling(key); within && b != nil && len(w.merged.ids) > 0 && w.merged.size() < blockEntries*entryBytes/2 {
		following := *b // a remnant joins it
		w.blocks.remove(w.edit, next)
		w.rewrite(&following)
	}
	w.endBlock(w.edit, &w.merged)
}

func (w *tableWriter) rewrite(b *block) {
	left := b.base.n + b.patch.n
	for id, value := range b.all() {
		// A few more entries are better kept than made a block of their own.
		if w.merged.full() && (left > blockEntries/4 || len(w.merged.ids) >= 2*blockEntries || len(w.merged.values) >= blockBytes) {
			w.endBlock(w.edit, &w.merged)
		}
		w.merged.add(id, value)
		left--
	}
}

// endBlock makes a block of a list, if it has entries, and empties it.
func (t *table) endBlock(e *edit, l *entryList) {
	if n := len(l.ids); n > 0 {
		first, last := l.ids[0], l.ids[n-1]
		t.blocks.put(e, last, block{first: first, base: l.take(nil)})
	}
}
