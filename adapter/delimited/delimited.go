// Package delimited reads CSV, TSV and their kin, and Hive text.
package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/internal/lines"
)

// firstLine returns a reader that has a whole line, or nil if there is only white space.
func firstLine(source string, in io.Reader) (*lines.Reader, error) {
	r, err := lines.NewReader(source, in)
	for err == nil && !r.AtEnd && bytes.IndexByte(r.Buffered(), '\n') < 0 {
		err = r.Fill()
	}
	if err != nil || r.AtEnd && len(bytes.TrimSpace(r.Buffered())) == 0 {
		return nil, err
	}
	return r, nil
}

// Split yields the parts of UTF-8 text. A file of only white space has none.
func Split(source string, in io.Reader, columns *adapter.Columns, yield func(*adapter.Part) error) error {
	r, err := firstLine(source, in)
	if r == nil {
		return err
	}
	find := findHeader
	if len(columns.Header) > 0 {
		find = givenHeader
	}
	size, _, _ := lines.WholeLines(r.Buffered(), 0, r.AtEnd)
	h, err := find(source, r.Buffered()[:size], columns)
	if err != nil {
		return err
	}
	r.Skip(h.size)
	return r.Split(lines.Format{Layout: h.layout, Measure: h.measure, Decode: h.decode}, h.above, yield)
}

func (h *header) failAt(line uint64, cause error) error {
	return roster.Inputf("%s:%d: %w", h.layout.Source, line, cause)
}

func (h *header) measure(text []byte, line uint64, atEnd bool) (size int, innerLineEnds uint64, err error) {
	whole, _, _ := lines.WholeLines(text, line, atEnd)
	text = text[:whole]
	s := newSplitter(h.separator, h.quotes)
	for size < len(text) {
		// Lines with no quote are records as they stand.
		quote := bytes.IndexByte(text[size:], '"')
		if quote < 0 {
			break
		}
		size += bytes.LastIndexByte(text[size:size+quote], '\n') + 1
		end, err := s.record(text, size, func([]byte) {})
		if errors.Is(err, errOpenQuote) && !atEnd {
			return size, innerLineEnds, nil
		}
		if err == nil && s.innerLineEnds > innerLineEnds && h.quotes == "" && h.swallowsRows(text[size:end]) {
			err = errSwallowed
		}
		if err != nil {
			return 0, 0, h.failAt(line+uint64(bytes.Count(text[:size], []byte{'\n'})), err)
		}
		size, innerLineEnds = end+1, s.innerLineEnds
	}
	return len(text), innerLineEnds, nil
}

var errSwallowed = errors.New("a quoted cell spans lines that look like rows; pass --quotes=text if quotes are plain text in this file, or --quotes=enclose if it is one cell")

// swallowsRows reports whether, with quotes as text, a record's first line is a
// whole row and a later one is like it.
func (h *header) swallowsRows(record []byte) bool {
	// shape has a bit for each field whose cell is a number; -1 if it is no row.
	shape := func(line []byte) (numeric int) {
		cells, _ := newSplitter(h.separator, adapter.QuotesAreText).cellsAt(line, 0)
		if len(cells) != len(h.layout.Fields) {
			return -1
		}
		for i, f := range h.layout.Fields {
			if _, err := roster.ParseID([]byte(cells[i])); err == nil && f != adapter.Unmapped {
				numeric |= 1 << f
			}
		}
		return numeric
	}
	lines := bytes.Split(record, []byte{'\n'})
	first := shape(lines[0])
	return first >= 0 && slices.ContainsFunc(lines[1:], func(line []byte) bool { return shape(line) == first })
}

const byteOrderMark = "\ufeff"

func (h *header) isRepeated(row []byte) bool {
	return string(row) == string(h.text) || len(row) == len(byteOrderMark)+len(h.text) && string(row) == byteOrderMark+string(h.text)
}

func (h *header) decode(t *adapter.Table, line uint64, flush func() error) error {
	text, fields := t.Raw, h.layout.Fields
	var mapped []adapter.Field
	needed := 0
	for i, f := range fields {
		if f != adapter.Unmapped {
			mapped, needed = append(mapped, f), i+1
		}
	}
	s := newSplitter(h.separator, h.quotes)
	var row [adapter.NumFields + 1]adapter.Cell
	for at := 0; at < len(text); line++ {
		start, count, filled := at, 0, 0 // filled is the cells up to the last that is not empty
		for {
			f := adapter.Unmapped
			if count < len(fields) {
				f = fields[count]
			}
			count++
			number, n := uint64(0), 0
			if at < len(text) && text[at]-'0' <= 9 {
				number, n = adapter.LeadingNumber(text[at:])
			}
			if n > 0 && at+n < len(text) && (text[at+n] == h.separator || text[at+n] == '\n') {
				row[f], at, filled = number, at+n, count
			} else {
				value, end, err := s.cell(text, at)
				if err != nil {
					return h.failAt(line, err)
				}
				if at = end; len(value) > 0 {
					filled = count
				}
				if f != adapter.Unmapped {
					row[f] = t.Columns[f].Parse(value)
				}
			}
			if at++; at > len(text) || text[at-1] == '\n' {
				break
			}
		}
		place := adapter.Place{Line: line, Start: uint32(start), End: uint32(at - 1)}
		line, s.innerLineEnds = line+s.innerLineEnds, 0
		switch {
		case filled == 0 || h.isRepeated(text[start:at-1]):
			t.Skipped++
		case count < len(fields) && at > len(text):
			return h.failAt(line, fmt.Errorf("the last line stops after %d of %d cells, so the file is truncated", count, len(fields)))
		case at > len(text) && count == needed && text[len(text)-1] == h.separator:
			return h.failAt(line, errors.New("the last line stops after a separator, so the file looks truncated; if it is whole, end the line"))
		case count < needed || filled > len(fields):
			t.Faults = append(t.Faults, adapter.Fault{Place: place, Cause: fmt.Sprintf("the row has %d cells, and the header %d", count, len(fields))})
		default:
			t.Places = append(t.Places, place)
			for _, f := range mapped {
				t.Columns[f].Cells = append(t.Columns[f].Cells, row[f])
			}
		}
		if t.Full() {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
