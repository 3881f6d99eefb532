package roster

import (
	"cmp"
	"math"
	"strings"
)

// Key is a place in the order of published rows: item, dimension, member.
// Ids are JSON strings, since many JSON readers round large numbers.
type Key struct {
	Item   uint64 `json:"item,string"`
	Dim    string `json:"dim,omitempty"`
	Member uint64 `json:"member,string,omitempty"`
}

// Compare orders keys as cmp.Compare does.
func (k Key) Compare(other Key) int {
	if k.Item != other.Item {
		return cmp.Compare(k.Item, other.Item)
	}
	if k.Dim != other.Dim {
		return strings.Compare(k.Dim, other.Dim)
	}
	return cmp.Compare(k.Member, other.Member)
}

// Less reports whether k comes before other.
func (k Key) Less(other Key) bool { return k.Compare(other) < 0 }

// Span is the keys from From up to, but not including, To.
type Span struct {
	From Key `json:"from"`
	To   Key `json:"to"`
}

// Everything is the span of all keys.
func Everything() Span { return Span{To: Key{Item: math.MaxUint64}} }

// ItemSpan is the span of all dimensions of one item.
func ItemSpan(item uint64) Span { return Span{Key{Item: item}, Key{Item: item + 1}} }

// SetSpan is the span of one dimension of one item.
func SetSpan(item uint64, dim string) Span {
	return Span{Key{item, dim, 0}, Key{item, dim, MaxID + 1}}
}

// Empty reports whether the span holds no key.
func (s Span) Empty() bool { return !s.From.Less(s.To) }

// Intersect returns the keys that are in both spans.
func (s Span) Intersect(other Span) Span {
	if s.From.Less(other.From) {
		s.From = other.From
	}
	if other.To.Less(s.To) {
		s.To = other.To
	}
	return s
}
