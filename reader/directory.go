package reader

import (
	"iter"
	"slices"
)

// chunkEntries bounds what a change to a directory copies, beside its list of chunks.
const chunkEntries = 128

// edit stands for one update. What it has copied, it may change in place.
type edit struct{ _ byte }

// directory is a sorted map in two levels. It is immutable once its edit is over, and
// an edited copy shares the chunks that did not change. The zero value is empty.
type directory[V any] struct {
	lasts  []uint64 // each chunk's last key
	chunks []chunk[V]
	owner  *edit
}

type chunk[V any] struct {
	keys   []uint64
	values []V
	owner  *edit
}

// ceiling returns the first entry at or above key, or nil.
func (d *directory[V]) ceiling(key uint64) (uint64, *V) {
	i := 0
	if len(d.chunks) > 1 {
		i = search(d.lasts, key)
	} else if len(d.chunks) == 0 {
		return 0, nil
	}
	c := &d.chunks[i]
	if i > 0 && key <= d.lasts[i] {
		at := guess(key, d.lasts[i-1]+1, d.lasts[i], len(c.keys))
		if key > c.keys[at] {
			at++
		} else if at > 0 && key <= c.keys[at-1] {
			at--
		}
		if key <= c.keys[at] && (at == 0 || c.keys[at-1] < key) {
			return c.keys[at], &c.values[at]
		}
	}
	if i = search(c.keys, key); c.keys[i] < key {
		return 0, nil
	}
	return c.keys[i], &c.values[i]
}

// get returns the value at key, or nil.
func (d *directory[V]) get(key uint64) *V {
	if found, value := d.ceiling(key); found == key {
		return value
	}
	return nil
}

func (d *directory[V]) empty() bool { return len(d.chunks) == 0 }

// last returns the highest key of a directory that is not empty.
func (d *directory[V]) last() uint64 { return d.lasts[len(d.lasts)-1] }

func (d *directory[V]) all() iter.Seq2[uint64, *V] { return d.apartFrom(&directory[V]{}) }

// apartFrom yields the entries in order, but for the chunks that other shares.
func (d *directory[V]) apartFrom(other *directory[V]) iter.Seq2[uint64, *V] {
	return func(yield func(uint64, *V) bool) {
		for i, c := range d.chunks {
			if j := below(other.lasts, d.lasts[i]); j < len(other.chunks) && same(other.chunks[j].values, c.values) {
				continue
			}
			for j, key := range c.keys {
				if !yield(key, &c.values[j]) {
					return
				}
			}
		}
	}
}

// own returns the chunk where key belongs, as one that e may change.
func (d *directory[V]) own(e *edit, key uint64) (int, *chunk[V]) {
	if d.owner != e {
		*d = directory[V]{slices.Clone(d.lasts), slices.Clone(d.chunks), e}
	}
	if d.empty() {
		d.lasts, d.chunks = append(d.lasts, key), append(d.chunks, chunk[V]{owner: e})
	}
	i := min(below(d.lasts, key), len(d.chunks)-1)
	if c := d.chunks[i]; c.owner != e {
		d.chunks[i] = chunk[V]{slices.Clone(c.keys), slices.Clone(c.values), e}
	}
	return i, &d.chunks[i]
}

func (d *directory[V]) put(e *edit, key uint64, value V) {
	i, c := d.own(e, key)
	at := below(c.keys, key)
	if at < len(c.keys) && c.keys[at] == key {
		c.values[at] = value
		return
	}
	if len(c.keys) == chunkEntries {
		half := chunkEntries / 2
		if at == chunkEntries { // rising keys leave full chunks behind
			half = chunkEntries - 1
		}
		low := chunk[V]{slices.Clone(c.keys[:half]), slices.Clone(c.values[:half]), e}
		c.keys, c.values = slices.Delete(c.keys, 0, half), slices.Delete(c.values, 0, half)
		d.lasts, d.chunks = slices.Insert(d.lasts, i, low.keys[half-1]), slices.Insert(d.chunks, i, low)
		d.put(e, key, value)
		return
	}
	c.keys, c.values = slices.Insert(c.keys, at, key), slices.Insert(c.values, at, value)
	d.lasts[i] = c.keys[len(c.keys)-1]
}

// remove deletes a key that is there.
func (d *directory[V]) remove(e *edit, key uint64) {
	i, c := d.own(e, key)
	at := below(c.keys, key)
	if c.keys, c.values = slices.Delete(c.keys, at, at+1), slices.Delete(c.values, at, at+1); len(c.keys) > 0 {
		d.lasts[i] = c.keys[len(c.keys)-1]
	} else {
		d.lasts, d.chunks = slices.Delete(d.lasts, i, i+1), slices.Delete(d.chunks, i, i+1)
	}
}

func below(keys []uint64, key uint64) int {
	n, _ := slices.BinarySearch(keys, key)
	return n
}

// same reports whether two slices are one piece of memory.
func same[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
