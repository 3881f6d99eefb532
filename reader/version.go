package reader

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/release"
)

// Version is one whole, immutable version of a dataset. Lookups take no lock.
// The id of a string item or member is roster.StringID of it.
type Version struct {
	view
	sum   delta.Sum // of the members that are held
	dims  []*dimension
	byDim map[string]*dimension
	attrs table
	names map[string]*table
}

// dimension is the sets of one dimension, by item. None is empty, or in both places.
type dimension struct {
	name  string
	small table
	big   directory[bigSet]
	// giants are a few of the biggest sets again, as they take most of the lookups.
	giants []giant
}

type giant struct {
	item uint64
	set  *bigSet
}

// findGiants chooses among the former ones and the sets that have changed since before.
func (d *dimension) findGiants(before *dimension) {
	const most, leastMembers = 4, 1 << 16
	var giants []giant
	consider := func(item uint64, set *bigSet) {
		if set != nil && set.count >= leastMembers && !slices.Contains(giants, giant{item, set}) {
			giants = append(giants, giant{item, set})
			slices.SortFunc(giants, func(a, b giant) int { return cmp.Compare(b.set.count, a.set.count) })
			giants = giants[:min(len(giants), most)]
		}
	}
	for _, g := range before.giants {
		consider(g.item, d.big.get(g.item))
	}
	for item, set := range d.big.apartFrom(&before.big) {
		consider(item, set)
	}
	d.giants = giants
}

func (d *dimension) set(item uint64) Set {
	if d == nil || item > roster.MaxID {
		return Set{}
	}
	for _, g := range d.giants {
		if g.item == item {
			return Set{big: g.set}
		}
	}
	if big := d.big.get(item); big != nil {
		return Set{big: big}
	}
	return Set{small: d.small.get(item)}
}

// Totals returns the counts and digest of what is held: with a shard, that shard's.
func (v *Version) Totals() release.Totals {
	totals := release.Totals{Items: v.own.Items, Members: v.sum.Count, Digest: release.Digest(v.sum.Digest)}
	if v.filtered() {
		totals.Items = 0
		for range v.Items() {
			totals.Items++
		}
	}
	return totals
}

func (v *Version) digest() release.Digest { return release.Digest(v.sum.Digest) }

// Lookup returns an item's members in one dimension, whatever the item's
// status. It is the empty set if there are none.
func (v *Version) Lookup(item uint64, dim string) *Set {
	set := v.set(item, dim) // Lookup is inlined, so this stays on the caller's stack
	return &set
}

func (v *Version) set(item uint64, dim string) Set {
	if len(v.dims) > 4 {
		return v.byDim[dim].set(item)
	}
	for _, d := range v.dims { // quicker than a hash
		if d.name == dim {
			return d.set(item)
		}
	}
	return Set{}
}

// setDims takes the dimensions that have members.
func (v *Version) setDims(byDim map[string]*dimension) {
	maps.DeleteFunc(byDim, func(_ string, d *dimension) bool { return d.big.empty() && d.small.blocks.empty() })
	v.byDim, v.dims = byDim, nil
	for _, name := range slices.Sorted(maps.Keys(byDim)) {
		v.dims = append(v.dims, byDim[name])
	}
}

// Dims returns the sorted dimensions in which an item has members.
func (v *Version) Dims(item uint64) []string {
	var dims []string
	for _, d := range v.dims {
		if set := d.set(item); !set.empty() {
			dims = append(dims, d.name)
		}
	}
	return dims
}

// Items yields the items that have members, in no particular order.
func (v *Version) Items() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i, d := range v.dims {
			once := func(item uint64) bool {
				return slices.ContainsFunc(v.dims[:i], func(d *dimension) bool { set := d.set(item); return !set.empty() }) || yield(item)
			}
			for item := range d.big.all() {
				if !once(item) {
					return
				}
			}
			for item := range d.small.apartFrom(new(table)) {
				if !once(item) {
					return
				}
			}
		}
	}
}

// Attrs returns an item's attributes, or nil.
func (v *Version) Attrs(item uint64) json.RawMessage {
	if text := v.attrs.get(min(item, roster.MaxID)); len(text) > 0 && item <= roster.MaxID {
		return bytes.Clone(text)
	}
	return nil
}

// Name returns the string behind a member of dim, or behind an item if dim is
// empty. It is "" for an id that stands for no string.
func (v *Version) Name(dim string, id uint64) string {
	if names := v.names[dim]; names != nil && id <= roster.MaxID {
		return string(names.get(id))
	}
	return ""
}
