package delimited

import (
	"bytes"
	"errors"
)

var (
	errOpenQuote  = errors.New("a quote is never closed, so the file is truncated or damaged")
	errStrayQuote = errors.New("a quote that opens here closes in the middle of a cell on a later line, so rows would be lost")
)

// splitter reads cells as RFC 4180 has them, and as people write them: spaces
// around a cell are dropped, and a quote inside a bare cell is plain text.
type splitter struct {
	separator byte
	noQuotes  bool
	// innerLineEnds counts the line ends met inside quotes.
	innerLineEnds uint64
}

// cell returns the cell that starts at text[at], and where it ends: at a
// separator, a line feed or the end of text.
func (s *splitter) cell(text []byte, at int) (value []byte, end int, err error) {
	start := at
	for start < len(text) && text[start] == ' ' && s.separator != ' ' {
		start++
	}
	if start < len(text) && text[start] == '"' && !s.noQuotes {
		if value, end, err = s.quoted(text, start+1); end > 0 || err != nil {
			return value, end, err
		}
	}
	end = s.skipBare(text, start)
	value = text[start:end]
	if n := len(value); n > 0 && (value[0]-'!' > '~'-'!' || value[n-1]-'!' > '~'-'!') {
		value = bytes.TrimSpace(value)
	}
	return value, end, nil
}

func (s *splitter) skipBare(text []byte, at int) int {
	for at < len(text) && text[at] != s.separator && text[at] != '\n' {
		at++
	}
	return at
}

// quoted reads from after an opening quote. end is 0 if the cell goes on after
// the closing quote, as in `"A" grade`, which is a bare cell after all.
func (s *splitter) quoted(text []byte, start int) (value []byte, end int, err error) {
	var lineEnds uint64
	doubled := false
	for end = start; ; end++ {
		if end == len(text) {
			return nil, 0, errOpenQuote
		}
		if text[end] == '\n' {
			lineEnds++
		} else if text[end] == '"' {
			if end+1 == len(text) || text[end+1] != '"' {
				break
			}
			doubled, end = true, end+1
		}
	}
	value = text[start:end]
	after := end + 1
	if end = s.skipBare(text, after); end > after && len(bytes.TrimSpace(text[after:end])) > 0 {
		if lineEnds > 0 {
			return nil, 0, errStrayQuote
		}
		return nil, 0, nil
	}
	if s.innerLineEnds += lineEnds; doubled {
		value = bytes.ReplaceAll(value, []byte(`""`), []byte(`"`))
	}
	return value, end, nil
}

// record visits the cells of the record that starts at text[at], and returns
// where it ends: at a line feed or the end of text.
func (s *splitter) record(text []byte, at int, visit func(cell []byte)) (end int, err error) {
	for {
		value, end, err := s.cell(text, at)
		if err != nil {
			return 0, err
		}
		if visit(value); end == len(text) || text[end] == '\n' {
			return end, nil
		}
		at = end + 1
	}
}
