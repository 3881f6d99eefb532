package roster

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// ErrTooManyDims refuses a load that would take a dataset past MaxDims.
var ErrTooManyDims = Inputf("more than the limit of %d dimensions; is the dim column the right one?", MaxDims)

// Type says how ids are spelt. The zero value is undecided, and reads as Int.
type Type string

// The types of items and members.
const (
	Int    Type = "int"
	String Type = "string"
)

// Schema is what gives a dataset's stored ids and orders their meaning. It only
// grows: a decided part never changes.
type Schema struct {
	Order Ordering        `json:"order,omitempty"`
	Items Type            `json:"items,omitempty"`
	Dims  map[string]Type `json:"dims,omitempty"`
}

// DimNames returns the dimensions in key order.
func (s Schema) DimNames() []string { return slices.Sorted(maps.Keys(s.Dims)) }

// TypeOf returns the type of a dimension's members, or of items if dim is
// empty. An exclusion, "not:geo", has the type of "geo" and the reverse.
func (s Schema) TypeOf(dim string) Type {
	if dim == "" {
		return s.Items
	}
	base := strings.TrimPrefix(dim, "not:")
	return cmp.Or(s.Dims[dim], s.Dims[base], s.Dims["not:"+base])
}

// NameSpaces returns the dimensions whose members are strings, after "" if
// the items are.
func (s Schema) NameSpaces() []string {
	return slices.DeleteFunc(append([]string{""}, s.DimNames()...), func(dim string) bool { return s.TypeOf(dim) != String })
}

// Extend returns s with the parts of more that s leaves undecided. It refuses
// a change that would reinterpret stored data.
func (s Schema) Extend(more Schema) (Schema, error) {
	if s.Order != "" && more.Order != "" && s.Order != more.Order {
		return s, Inputf("the dataset is ordered by %s, and cannot also be ordered by %s", s.Order, more.Order)
	}
	if s.Items != "" && more.Items != "" && s.Items != more.Items {
		return s, Inputf("the dataset's items are of type %s, not %s; use another dataset", s.Items, more.Items)
	}
	out := Schema{Order: cmp.Or(s.Order, more.Order), Items: cmp.Or(s.Items, more.Items), Dims: map[string]Type{}}
	maps.Copy(out.Dims, s.Dims)
	for _, dim := range more.DimNames() {
		if had := out.TypeOf(dim); had != "" && had != more.Dims[dim] {
			return s, Inputf("the members of dimension %q are of type %s, not %s; use another dimension or dataset", dim, had, more.Dims[dim])
		}
		out.Dims[dim] = more.Dims[dim]
	}
	if len(out.Dims) > MaxDims {
		return s, ErrTooManyDims
	}
	return out, nil
}

// ParseID reads an item (dim empty) or a member as a user spells it.
func (s Schema) ParseID(dim, text string) (uint64, error) {
	if s.TypeOf(dim) == String {
		return StringID([]byte(text)), CheckString([]byte(text))
	}
	return ParseID([]byte(text))
}
