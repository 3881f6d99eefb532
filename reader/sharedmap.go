package reader

import (
	"iter"
	"maps"
)

const shardBits = 12

// sharedMap is an immutable map. An edited copy shares the shards that did not
// change. The zero value is empty.
type sharedMap[V any] struct {
	shards *[1 << shardBits]map[uint64]V
}

func shardOf(key uint64) uint64 { return key * 0x9e3779b97f4a7c15 >> (64 - shardBits) }

func (m sharedMap[V]) get(key uint64) (value V) {
	if m.shards != nil {
		value = m.shards[shardOf(key)][key]
	}
	return value
}

func (m sharedMap[V]) keys() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if m.shards == nil {
			return
		}
		for _, shard := range m.shards {
			for key := range shard {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// mapEdit makes a changed copy of a sharedMap.
type mapEdit[V any] struct {
	sharedMap[V]
	owned map[uint64]bool
}

func (e *mapEdit[V]) own(key uint64) map[uint64]V {
	if e.owned == nil {
		shards := new([1 << shardBits]map[uint64]V)
		if e.shards != nil {
			*shards = *e.shards
		}
		e.shards, e.owned = shards, map[uint64]bool{}
	}
	i := shardOf(key)
	if !e.owned[i] {
		shard := make(map[uint64]V, len(e.shards[i]))
		maps.Copy(shard, e.shards[i])
		e.shards[i], e.owned[i] = shard, true
	}
	return e.shards[i]
}

// put stores value if keep is set, and deletes the key otherwise.
func (e *mapEdit[V]) put(key uint64, value V, keep bool) {
	if keep {
		e.own(key)[key] = value
	} else {
		delete(e.own(key), key)
	}
}
