package reader

import (
	"encoding/json"
	"iter"

	"github.com/roster/roster"
	"github.com/roster/roster/release"
)

// Version is one whole, immutable version of a dataset. Lookups take no lock.
// The id of a string item or member is roster.StringID of it.
type Version struct {
	manifest *release.Manifest
	items    sharedMap[[]*Set] // an item's sets, by dimension; none is empty
	attrs    sharedMap[string]
	names    map[string]sharedMap[string]
}

// Number returns the version's number.
func (v *Version) Number() uint64 { return v.manifest.Version }

// Totals returns the version's counts and digest.
func (v *Version) Totals() release.Totals { return v.manifest.Totals }

// Schema says which ids stand for strings. The caller must not modify it.
func (v *Version) Schema() roster.Schema { return v.manifest.Schema }

// Lookup returns an item's members in one dimension, whatever the item's
// status. It is the empty set if there are none.
func (v *Version) Lookup(item uint64, dim string) *Set {
	for _, set := range v.items.get(item) {
		if set.dim == dim {
			return set
		}
	}
	return &emptySet
}

// Dims returns the sorted dimensions in which an item has members.
func (v *Version) Dims(item uint64) []string {
	var dims []string
	for _, set := range v.items.get(item) {
		dims = append(dims, set.dim)
	}
	return dims
}

// Items yields the items that have members, in no particular order.
func (v *Version) Items() iter.Seq[uint64] { return v.items.keys() }

// Attrs returns an item's attributes, or nil.
func (v *Version) Attrs(item uint64) json.RawMessage {
	if text := v.attrs.get(item); text != "" {
		return json.RawMessage(text)
	}
	return nil
}

// Name returns the string behind a member of dim, or behind an item if dim is
// empty. It is "" for an id that stands for no string.
func (v *Version) Name(dim string, id uint64) string { return v.names[dim].get(id) }
