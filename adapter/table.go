package adapter

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/roster/roster"
)

// Source hands its parts to yield in source order.
type Source func(ctx context.Context, yield func(*Part) error) error

// Part is a run of rows that can be decoded apart from all others.
type Part struct {
	Layout   *Layout // the same for all parts of one source
	Rows     uint64  // counted without decoding them, blank ones too
	LastLine uint64
	// Decode fills the table, and calls flush whenever it is full and at the end.
	Decode func(t *Table, flush func() error) error
	// Release must be called once, whether or not the part was decoded.
	Release func()
}

// TableCells is about how many rows or members a decoder gathers per flush; few
// enough to stay in the cache.
const TableCells = 4096

// A Cell up to roster.MaxID is that number. One above it is Absent, or refers
// to text in its column.
type Cell = uint64

const (
	textCell Cell = 1 << 63
	// Absent is the cell of a field that a row does not have.
	Absent Cell = math.MaxUint64
)

// Column is one field's cells.
type Column struct {
	Cells []Cell
	Texts [][]byte
}

// Text returns a cell that refers to text, which is not copied.
func (c *Column) Text(text []byte) Cell {
	c.Texts = append(c.Texts, text)
	return textCell | Cell(len(c.Texts)-1)
}

// Parse is Text, but gives a number for text that the number would print as.
func (c *Column) Parse(text []byte) Cell {
	if len(text) > 0 && text[0] <= '9' {
		if number, n := LeadingNumber(text); n == len(text) {
			return number
		}
	}
	return c.Text(text)
}

// Bytes returns a cell as text; nil for Absent.
func (c *Column) Bytes(cell Cell) []byte {
	switch {
	case cell == Absent:
		return nil
	case cell > roster.MaxID:
		return c.Texts[cell-textCell]
	}
	return strconv.AppendUint(nil, cell, 10)
}

// Reset empties the column and keeps its memory.
func (c *Column) Reset() { c.Cells, c.Texts = c.Cells[:0], c.Texts[:0] }

// Place locates a row: its line, and its bytes in Table.Raw.
type Place struct {
	Line       uint64
	Start, End uint32
}

// Fault is a row that could not be split into cells.
type Fault struct {
	Place
	Cause string
}

// Table is decoded rows. A column is either empty or has a cell per row; the
// member column has one per member if MemberEnds is not empty.
type Table struct {
	Columns    [NumFields]Column
	MemberEnds []int // where each row's members end
	Places     []Place
	Times      []uint64 // if not empty, each row's time where it has none of its own
	Raw        []byte   // nil for a format that is not text
	Faults     []Fault
	Skipped    uint64 // blank rows, titles and repeated headers
}

// Reset empties the table and keeps its memory.
func (t *Table) Reset() {
	for f := range t.Columns {
		t.Columns[f].Reset()
	}
	t.MemberEnds, t.Places, t.Faults, t.Skipped = t.MemberEnds[:0], t.Places[:0], t.Faults[:0], 0
	t.Times = t.Times[:0]
}

// AppendRow adds a row that has the fields whose bits are in given. Its members
// are in their column already. A column is padded only once some row has its field.
func (t *Table) AppendRow(place Place, cells *[NumFields]Cell, given uint) {
	for f := range NumFields {
		c, has := &t.Columns[f], given&(1<<f) != 0
		if f == Member || !has && len(c.Cells) == 0 {
			continue
		}
		for len(c.Cells) < len(t.Places) {
			c.Cells = append(c.Cells, Absent)
		}
		cell := Absent
		if has {
			cell = cells[f]
		}
		c.Cells = append(c.Cells, cell)
	}
	members := &t.Columns[Member]
	if given&(1<<Member) == 0 {
		members.Cells = append(members.Cells, Absent)
	}
	t.Places, t.MemberEnds = append(t.Places, place), append(t.MemberEnds, len(members.Cells))
}

// Full reports whether it is time to flush.
func (t *Table) Full() bool {
	return max(len(t.Places), len(t.Columns[Member].Cells), len(t.Faults)) >= TableCells
}

var powersOfTen = [8]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}

// LeadingNumber reads the digits that text begins with, eight at a time. n is 0
// unless they are a number up to roster.MaxID with no leading zero.
func LeadingNumber(text []byte) (number uint64, n int) {
	// Branching on a full word lets the next load start before this one is counted.
	for {
		if len(text)-n < 8 {
			for ; n < len(text) && text[n]-'0' <= 9; n++ {
				number = number*10 + uint64(text[n]-'0')
			}
			break
		}
		word := binary.LittleEndian.Uint64(text[n:]) ^ 0x3030303030303030
		notDigits := (word | (word + 0x7676767676767676)) & 0x8080808080808080
		if notDigits != 0 || n > 19 {
			count := bits.TrailingZeros64(notDigits) >> 3 & 7
			number, n = number*powersOfTen[count]+eightDigits(word<<8<<((56-8*count)&63)), n+count
			break
		}
		number, n = number*1e8+eightDigits(word), n+8
	}
	if n > 19 || number > roster.MaxID || n > 1 && text[0] == '0' {
		return 0, 0
	}
	return number, n
}

// eightDigits reads digit values, one a byte, the first in the lowest.
func eightDigits(word uint64) uint64 {
	word = (word * 2561 >> 8 & 0x00ff00ff00ff00ff) * 6553601 >> 16 & 0x0000ffff0000ffff
	return word * 42949672960001 >> 32
}
