package delimited

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/internal/lines"
)

// Hive's defaults.
const (
	hiveSeparator     = '\x01'
	hiveListSeparator = "\x02"
	hiveNull          = `\N`
)

// IsHive reports whether text that begins with head is to be read by SplitHive.
// A table of one column has no separator to know it by, so its file's name counts.
func IsHive(head []byte, byHive bool, columns *adapter.Columns) bool {
	if columns.HiveText || len(columns.Header) == 0 || columns.Quotes == adapter.QuotesEnclose {
		return columns.HiveText
	}
	if columns.Separator != 0 {
		return columns.Separator == hiveSeparator
	}
	first, _, _ := bytes.Cut(head, []byte{'\n'})
	return bytes.ContainsAny(first, "\x01\x02") || byHive && len(columns.Header) == 1 && !bytes.ContainsAny(first, "\t,")
}

// hiveText is a file's shape.
type hiveText struct {
	layout        *adapter.Layout
	separator     byte
	listSeparator []byte
	header        []byte // a row that only repeats the columns' names
	needed        int    // the cells up to the last that is read
	hasLists      bool
}

// SplitHive yields the parts of Hive's text format, in which nothing is quoted, escaped or trimmed.
func SplitHive(source string, in io.Reader, columns *adapter.Columns, yield func(*adapter.Part) error) error {
	r, err := firstLine(source, in)
	if r == nil {
		return err
	}
	if len(columns.Header) == 0 {
		return roster.Inputf("%s: %s", source, hiveNeedsColumns)
	}
	h := &hiveText{separator: cmp.Or(columns.Separator, hiveSeparator), listSeparator: []byte(cmp.Or(columns.ListSeparator, hiveListSeparator))}
	if h.layout, err = columns.Bind(source, columns.Header); err != nil {
		return err
	}
	h.header = []byte(strings.Join(columns.Header, string(h.separator)))
	for i, f := range h.layout.Fields {
		if f != adapter.Unmapped {
			h.needed = i + 1
		}
	}
	h.learn(r.Buffered())
	return r.Split(lines.Format{Layout: h.layout, Measure: lines.WholeLines, Decode: h.decode}, 0, yield)
}

const hiveNeedsColumns = "Hive text has no header; name its columns in the table's order with --columns, or under a source's columns"

// learn finds what only the metastore is told: how many columns there are, and whether members are lists.
func (h *hiveText) learn(text []byte) {
	first, _, _ := bytes.Cut(bytes.TrimLeft(text, "\r\n"), []byte{'\n'})
	for len(h.layout.Fields) <= bytes.Count(first, []byte{h.separator}) {
		h.layout.Fields = append(h.layout.Fields, adapter.Unmapped)
	}
	member := slices.Index(h.layout.Fields, adapter.Member)
	if h.hasLists = member >= 0 && h.layout.List; h.hasLists || member < 0 || !bytes.Contains(text, h.listSeparator) {
		return
	}
	for line := range bytes.Lines(text) {
		if cells := bytes.Split(line, []byte{h.separator}); member < len(cells) && bytes.Contains(cells[member], h.listSeparator) {
			h.hasLists = true
			return
		}
	}
}

func (h *hiveText) decode(t *adapter.Table, line uint64, flush func() error) error {
	var cells [][]byte
	for start := 0; start < len(t.Raw); line++ {
		row, _, ended := bytes.Cut(t.Raw[start:], []byte{'\n'})
		place := adapter.Place{Line: line, Start: uint32(start), End: uint32(start + len(row))}
		start += len(row) + 1
		row = bytes.TrimSuffix(row, []byte{'\r'})
		cells = h.split(row, cells[:0])
		switch width := len(h.layout.Fields); {
		case len(cells) == 1 && len(bytes.TrimSpace(row)) == 0 || line == 1 && bytes.EqualFold(row, h.header):
			t.Skipped++
		case !ended && (len(cells) < width || len(cells) == h.needed && len(cells[h.needed-1]) == 0):
			return roster.Inputf("%s:%d: the last line stops short, so the file is truncated", h.layout.Source, line)
		case len(cells) < h.needed || len(cells) > width && len(bytes.Join(cells[width:], nil)) > 0:
			t.Faults = append(t.Faults, adapter.Fault{Place: place, Cause: fmt.Sprintf("the row has %d cells, and the table %d", len(cells), width)})
		default:
			h.appendRow(t, place, cells[:h.needed])
		}
		if t.Full() {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

func (h *hiveText) split(row []byte, cells [][]byte) [][]byte {
	start := 0
	for i, c := range row {
		if c == h.separator {
			cells, start = append(cells, row[start:i]), i+1
		}
	}
	return append(cells, row[start:])
}

func (h *hiveText) appendRow(t *adapter.Table, place adapter.Place, cells [][]byte) {
	t.Places = append(t.Places, place)
	for i, text := range cells {
		switch f := h.layout.Fields[i]; {
		case f == adapter.Unmapped:
		case f == adapter.Member && h.hasLists:
			if len(text) > 0 {
				for member := range bytes.SplitSeq(text, h.listSeparator) {
					appendHiveCell(&t.Columns[f], member)
				}
			}
			t.MemberEnds = append(t.MemberEnds, len(t.Columns[f].Cells))
		default:
			appendHiveCell(&t.Columns[f], text)
		}
	}
}

func appendHiveCell(to *adapter.Column, text []byte) {
	cell := adapter.Absent
	if string(text) != hiveNull {
		cell = to.Parse(text)
	}
	to.Cells = append(to.Cells, cell)
}
