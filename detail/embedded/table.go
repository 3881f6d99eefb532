package embedded

import (
	"cmp"
	"strings"
)

// kind says what a table holds. The numbers are stored in keys.
type kind uint8

const (
	memberKind  kind = 1
	countKind   kind = 2 // follows memberKind, from which it is made
	floorKind   kind = 3 // with no dimension: deletes
	attrsKind   kind = 4
	nameKind    kind = 5 // with no dimension: names of items
	rejectKind  kind = 6
	mentionKind kind = 7 // the items of a load that replaces them; only ever staged
	receiptKind kind = 8 // its dimension is the source's name
)

// table is a sorted sequence of blocks within a part.
type table struct {
	Dim  string `json:"dim,omitempty"`
	Kind kind   `json:"kind"`
}

var (
	deletes  = table{Kind: floorKind}
	attrs    = table{Kind: attrsKind}
	rejects  = table{Kind: rejectKind}
	mentions = table{Kind: mentionKind}
)

func (t table) holdsText() bool {
	return t.Kind == attrsKind || t.Kind == nameKind || t.Kind == rejectKind || t.Kind == receiptKind
}

// compare is the order of tables' keys.
func (t table) compare(other table) int {
	return cmp.Or(strings.Compare(t.Dim, other.Dim), cmp.Compare(t.Kind, other.Kind))
}

// part is an immutable set of tables: a run in the store, or a spill of a load.
// The winner of a key is the highest order in any part, so parts may be read
// and merged in any order.
type part interface {
	tables() []table // sorted
	// block returns the first block whose last key is at least from, or nil. It
	// is valid until the next call with the same buffer or on the same query.
	block(t table, from pair, buffer *[]byte) ([]byte, error)
	// appendBounds appends the last key of each block.
	appendBounds(dst []pair, t table) ([]pair, error)
}

// sink takes blocks in key order, table by table.
type sink interface {
	put(t table, last pair, block []byte) error
}
