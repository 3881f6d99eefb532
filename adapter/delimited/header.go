package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

// headerLines is how far down the header may lie.
const headerLines = 100

// header is a file's shape.
type header struct {
	layout    *adapter.Layout
	separator byte
	quotes    adapter.Quotes
	text      []byte // the header row itself, to know it if it recurs
	size      int    // the bytes up to the first data row
	above     uint64 // the title and blank rows before it
}

func separators(columns *adapter.Columns) []byte {
	if columns.Separator != 0 {
		return []byte{columns.Separator}
	}
	return []byte{'\t', 1, ',', ';', '|'} // those least likely to be data come first
}

func newSplitter(separator byte, quotes adapter.Quotes) *splitter {
	return &splitter{separator: separator, noQuotes: quotes == adapter.QuotesAreText}
}

func (s *splitter) cellsAt(text []byte, at int) (cells []string, end int) {
	end, err := s.record(text, at, func(cell []byte) { cells = append(cells, string(cell)) })
	if err != nil {
		return nil, 0
	}
	return cells, end
}

// findHeader takes the first row that, under some separator, has the columns
// that are needed. Failing that, it reports on the widest row that came closest.
func findHeader(source string, text []byte, columns *adapter.Columns) (header, error) {
	failure := roster.Inputf("%s has no header row", source)
	best, at, above := 0, 0, uint64(0)
	for line := range bytes.Lines(text) {
		for _, separator := range separators(columns) {
			cells, end := newSplitter(separator, columns.Quotes).cellsAt(text, at)
			layout, err := columns.Bind(source, cells)
			if err == nil {
				row := bytes.Clone(text[at:end])
				return header{layout, separator, columns.Quotes, row, min(end+1, len(text)), above}, nil
			}
			if score := closeness(cells, columns); score > best {
				best, failure = score, err
			}
		}
		if at, above = at+len(line), above+1; above == headerLines {
			break
		}
	}
	if first, _, _ := bytes.Cut(text, []byte{'\n'}); bytes.IndexByte(first, hiveSeparator) >= 0 {
		return header{}, fmt.Errorf("%w\n%s", failure, hiveNeedsColumns)
	}
	return header{}, failure
}

func closeness(cells []string, columns *adapter.Columns) (score int) {
	for _, cell := range cells {
		if columns.FieldOf(cell) != adapter.Unmapped {
			score += 1000
		} else if cell != "" {
			score++
		}
	}
	return score
}

// givenHeader fits the names that the user gave to the first row.
func givenHeader(source string, text []byte, columns *adapter.Columns) (h header, err error) {
	names := columns.Header
	h.quotes = columns.Quotes
	first := len(text) - len(bytes.TrimLeft(text, " \r\n"))
	var fitting []string
	for _, separator := range separators(columns) {
		cells, end := newSplitter(separator, columns.Quotes).cellsAt(text, first)
		if h.separator == 0 || len(fitting) != len(names) && (len(cells) == len(names) || len(cells) > len(fitting)) {
			fitting, h.separator = cells, separator
			if h.text = nil; slices.EqualFunc(cells, names, strings.EqualFold) {
				h.text = bytes.Clone(text[first:end])
			}
		}
	}
	if h.layout, err = columns.Bind(source, names); err != nil {
		return h, err
	}
	for len(h.layout.Fields) < len(fitting) {
		h.layout.Fields = append(h.layout.Fields, adapter.Unmapped)
	}
	return h, nil
}
