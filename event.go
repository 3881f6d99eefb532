package roster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// DefaultDim is the dimension of an event that names none.
const DefaultDim = "member"

// Op is what an event does.
type Op uint8

// The five ops. docs/events.md gives their effects.
const (
	Add Op = iota
	Remove
	Replace
	Delete
	Set
)

var opNames = [...]string{"add", "remove", "replace", "delete", "set"}

func (op Op) String() string { return opNames[op] }

// ParseOp reads an op in any letter case. Empty text means Add.
func ParseOp(text []byte) (Op, error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return Add, nil
	}
	for op, name := range opNames {
		if bytes.EqualFold(text, []byte(name)) {
			return Op(op), nil
		}
	}
	return 0, errors.New("not one of add, remove, replace, delete, set")
}

// Event is one valid change to an item.
type Event struct {
	Item     uint64
	Op       Op
	Dim      string   // for Add, Remove and Replace
	Members  []uint64 // likewise
	Attrs    Attrs    // for Set
	Seq      uint64
	Position uint64 // see Rank
	// Spread marks a Replace that has one member a row, and so goes on in others.
	Spread bool
}

// Floor kills the rows of an item that rank below it. Without a dimension it
// is a delete, which covers every dimension and the attributes.
type Floor struct {
	Item  uint64
	Dim   string
	Order Order
}

// ItemAttrs is one write of an item's attributes.
type ItemAttrs struct {
	Item   uint64
	JSON   []byte
	Order  Order
	Paused bool
}

// Name is the string behind an id: a member of Dim, or an item if Dim is empty.
type Name struct {
	Dim  string
	ID   uint64
	Text []byte
}

// Reject is a source row that could not become an event.
type Reject struct {
	Position uint64 `json:"-"` // unique in the dataset
	Load     uint64 `json:"load"`
	Source   string `json:"source"`
	Line     uint64 `json:"line"` // from 1; in Parquet, the row
	Column   string `json:"column,omitempty"`
	Value    string `json:"value"`
	Cause    string `json:"cause"`
	Row      string `json:"row"`
	// Message is set for a dead letter, whose Source is the source's name.
	Message *Message `json:"message,omitempty"`
}

// Stored returns the reject as stores keep it. It belongs to load, unless it names one.
func (r *Reject) Stored(load uint64) ([]byte, error) {
	own := *r
	own.Load = cmp.Or(r.Load, load)
	return json.Marshal(own)
}

// String gives the place and the cause on one line.
func (r *Reject) String() string {
	place := fmt.Sprintf("%s:%d", r.Source, r.Line)
	if m := r.Message; m != nil {
		place = fmt.Sprintf("%s, partition %d, offset %d", r.Source, m.Partition, m.Offset)
	}
	return place + ": " + r.Fault()
}

// Fault says what is wrong with the row.
func (r *Reject) Fault() string {
	if r.Column == "" {
		return fmt.Sprintf("%s: %.80q", r.Cause, r.Row)
	}
	return fmt.Sprintf("%s %.80q: %s", r.Column, r.Value, r.Cause)
}

// Message places a dead letter, so that a retry ranks it as it first would have.
type Message struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Time      uint64 `json:"time,string"` // nanoseconds since 1970
	Key       []byte `json:"key,omitempty"`
	// Bytes is the message, if it is not UTF-8 and so Row is not exact.
	Bytes []byte `json:"bytes,omitempty"`
}

// Receipt describes an input that has landed: a file, or an archived body.
type Receipt struct {
	Source   string
	Position uint64 // unique in the dataset
	JSON     []byte
}

// Batch holds events as columns, one entry per member. Whoever receives a
// batch copies what it keeps: the sender reuses its memory.
type Batch struct {
	Dims []string // the dimensions that Dim indexes

	Dim                    []uint16
	Item, Member, Seq, Tie []uint64

	Floors []Floor
	// SpreadFloors are those of Spread events with a position. Of the ones with
	// the same item, dimension and Seq only the first may land; ingest sees to that.
	SpreadFloors []Floor
	Attrs        []ItemAttrs
	Mentions     []uint64 // items of events that have no member row
	Names        []Name
	Rejects      []Reject
	Resolved     []uint64 // the positions of earlier rejects that are to be forgotten
	Receipts     []Receipt
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	*b = Batch{
		Dims: b.Dims[:0], Dim: b.Dim[:0], Item: b.Item[:0], Member: b.Member[:0], Seq: b.Seq[:0], Tie: b.Tie[:0],
		Floors: b.Floors[:0], SpreadFloors: b.SpreadFloors[:0],
		Attrs: b.Attrs[:0], Mentions: b.Mentions[:0], Names: b.Names[:0], Rejects: b.Rejects[:0],
	}
}

// DimIndex returns the index of dim in Dims, adding it if it is new.
func (b *Batch) DimIndex(dim string) uint16 {
	i := slices.Index(b.Dims, dim)
	if i < 0 {
		i, b.Dims = len(b.Dims), append(b.Dims, dim)
	}
	return uint16(i)
}

// AppendRow adds a member's row.
func (b *Batch) AppendRow(dim uint16, item, member uint64, order Order) {
	b.Dim = append(b.Dim, dim)
	b.Item = append(b.Item, item)
	b.Member = append(b.Member, member)
	b.Seq = append(b.Seq, order.Seq)
	b.Tie = append(b.Tie, order.Tie)
}

// Append adds the rows, floor or attributes that an event stands for.
func (b *Batch) Append(e *Event) {
	switch e.Op {
	case Delete:
		b.Floors = append(b.Floors, Floor{Item: e.Item, Order: Rank(e.Seq, e.Position, true)})
	case Set:
		order := Rank(e.Seq, e.Position, e.Attrs.Paused)
		if e.Position == 0 {
			order.Tie-- // so that a delete at the same counter kills a pause too
		}
		b.Attrs = append(b.Attrs, ItemAttrs{Item: e.Item, JSON: e.Attrs.JSON, Order: order, Paused: e.Attrs.Paused})
	case Add, Remove, Replace:
		dim, order := b.DimIndex(e.Dim), Rank(e.Seq, e.Position, e.Op == Remove)
		for _, member := range e.Members {
			b.AppendRow(dim, e.Item, member, order)
		}
		if floor := (Floor{e.Item, e.Dim, order}); e.Op == Replace && e.Spread && e.Position != 0 {
			b.SpreadFloors = append(b.SpreadFloors, floor)
		} else if e.Op == Replace {
			b.Floors = append(b.Floors, floor)
		}
		if len(e.Members) > 0 {
			return
		}
	}
	b.Mentions = append(b.Mentions, e.Item)
}
