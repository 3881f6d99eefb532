// Package adapter turns outside bytes into event batches. A format's
// sub-package cuts its input into Parts and decodes each into a Table of cells;
// a Mapper checks the cells and makes events of them. So ids, ops and times are
// read by the same rules in every format.
package adapter

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
)

// Field is a part of an event.
type Field uint8

// The fields. Their names are the default column names.
const (
	Item Field = iota
	Member
	Dim
	Op
	Seq
	Time
	Attrs
	NumFields
	// Unmapped marks a column that is ignored.
	Unmapped = NumFields
)

var fieldNames = [NumFields]string{"item", "member", "dim", "op", "seq", "time", "attrs"}

const listColumn = "members"

func (f Field) String() string { return fieldNames[f] }

// Columns says where a source keeps each field. The zero value reads columns
// that have the fields' own names.
type Columns struct {
	// Names are columns that must exist. Ignore hides a field's default column.
	Names [NumFields]string `json:"names"`
	// Constants are values for every row, in place of a column.
	Constants [NumFields]string `json:"constants"`
	// Partition are values for every row of a source that lacks their column, as
	// key=value folders give them.
	Partition map[string]string `json:"-"`
	// List means that the text in the member column is a list. So does the name "members".
	List bool `json:"list,omitempty"`
	// ListSeparator parts such a list. Default: any of , ; | and, between numbers, spaces.
	ListSeparator string `json:"list_separator,omitempty"`
	// Header names the columns of a delimited file that has no header row.
	Header []string `json:"header,omitempty"`
	// Separator parts the cells of a delimited file. Default: found from the header.
	Separator byte `json:"separator,omitempty"`
	// Quotes says what quotes in a delimited file are.
	Quotes Quotes `json:"quotes,omitempty"`
	// HiveText reads all text as Hive's, whatever its separator.
	HiveText bool `json:"hive_text,omitempty"`
	// Zone is the zone of times that name none. Default: UTC.
	Zone *time.Location `json:"-"`
}

// SeparatorRule says what ParseSeparator takes.
const SeparatorRule = `one ASCII character that is no digit or quote, or "tab"`

// ParseSeparator reads a value for Columns.Separator.
func ParseSeparator(text string) (separator byte, ok bool) {
	if text == "tab" || text == `\t` {
		return '\t', true
	}
	if len(text) != 1 || strings.ContainsAny(text, "\"\r\n0123456789") {
		return 0, false
	}
	return text[0], true
}

// Quotes is a way to read quotes. By default they enclose cells, and a file in
// which they enclose what look like whole rows is refused.
type Quotes string

// The ways that settle it.
const (
	QuotesEnclose Quotes = "enclose"
	QuotesAreText Quotes = "text"
)

// Ignore as a column name leaves a field unread.
const Ignore = "-"

// Layout is how the columns of one source map to fields.
type Layout struct {
	Source    string
	Fields    []Field           // by column
	Names     [NumFields]string // as the source spells them; empty if absent
	Constants [NumFields][]byte // nil if the field has none
	List      bool
}

// Has reports whether the source has a column for the field.
func (l *Layout) Has(f Field) bool { return l.Names[f] != "" }

var nameFolder = strings.NewReplacer(" ", "_", "-", "_", "\u00a0", "_", "\n", "_", "\r", "")

func foldName(name string) string {
	return nameFolder.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// FieldOf returns the field that a column holds, whatever its letter case.
func (c *Columns) FieldOf(column string) Field {
	column = foldName(column)
	for f, name := range c.Names {
		if name != "" && name != Ignore && column == foldName(name) {
			return Field(f)
		}
	}
	if column == listColumn {
		column = Member.String()
	}
	if f := slices.Index(fieldNames[:], column); f >= 0 && c.Names[f] == "" && c.Constants[f] == "" {
		return Field(f)
	}
	return Unmapped
}

// IsList reports whether a column holds lists of members.
func (c *Columns) IsList(column string) bool {
	return c.FieldOf(column) == Member && (c.List || foldName(column) == listColumn)
}

// Bind maps the columns that a source has. Its error lists them.
func (c *Columns) Bind(source string, found []string) (*Layout, error) {
	l := &Layout{Source: source, Fields: make([]Field, len(found))}
	for i, column := range found {
		f := c.FieldOf(column)
		if l.Fields[i] = f; f == Unmapped {
			continue
		}
		if l.Has(f) {
			return nil, roster.Inputf("%s: both %q and %q could be the %s column; rename one", source, l.Names[f], column, f)
		}
		l.Names[f] = column
	}
	for column, value := range c.Partition {
		if f := c.FieldOf(column); f != Unmapped && !l.Has(f) {
			l.Names[f], l.Constants[f] = column, append([]byte{}, value...)
		}
	}
	for f, value := range c.Constants {
		if value != "" {
			l.Constants[f] = []byte(value)
		}
	}
	l.List = c.List || foldName(l.Names[Member]) == listColumn
	for f := range NumFields {
		named := c.Names[f] != "" && c.Names[f] != Ignore
		if !l.Has(f) && c.Constants[f] == "" && (named || f == Item || f == Member && c.needsMembers(l)) {
			want := f.String()
			if named {
				want = c.Names[f]
			}
			return nil, roster.Inputf("%s has no column %q; found %s. Name the right one with --%s, or under a source's fields", source, want, quoteAll(found), f)
		}
	}
	return l, nil
}

// needsMembers is false for a source of only deletes or attributes. One with a
// column left over more likely has its members there.
func (c *Columns) needsMembers(l *Layout) bool {
	op, _ := roster.ParseOp([]byte(c.Constants[Op]))
	return !l.Has(Attrs) && op != roster.Delete && c.Names[Member] != Ignore && (!l.Has(Op) || slices.Contains(l.Fields, Unmapped))
}

func quoteAll(names []string) string {
	const most = 50
	quoted := make([]string, 0, most+1)
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
