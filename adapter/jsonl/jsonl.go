// Package jsonl reads JSON Lines: one event, a JSON object, on each line.
package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/internal/lines"
)

// sampleLines is how many objects stand in for a header: their keys say whether
// the fields can be found, and how the file is ordered.
const sampleLines = 100

// Split yields the parts of UTF-8 text. A file of only white space has none.
func Split(source string, in io.Reader, columns *adapter.Columns, yield func(*adapter.Part) error) error {
	r, err := lines.NewReader(source, in)
	for err == nil && !r.AtEnd && bytes.IndexByte(bytes.TrimSpace(r.Buffered()), '\n') < 0 {
		err = r.Fill()
	}
	if err != nil || r.AtEnd && len(bytes.TrimSpace(r.Buffered())) == 0 {
		return err
	}
	layout, err := sample(source, r.Buffered(), columns)
	if err != nil {
		return err
	}
	truncated := func(line uint64) error {
		return roster.Inputf("%s:%d: the last line is cut short, so the file is truncated", source, line)
	}
	return r.Split(lines.Format{
		Layout: layout, Measure: lines.WholeLines,
		Decode: func(t *adapter.Table, line uint64, flush func() error) error {
			return decode(t, columns, line, truncated, flush)
		},
	}, 0, yield)
}

func sample(source string, text []byte, columns *adapter.Columns) (*adapter.Layout, error) {
	var byField [adapter.NumFields]string
	others, objects := map[string]bool{}, 0
	for line := range bytes.Lines(text) {
		var object map[string]json.RawMessage
		if json.Unmarshal(line, &object) != nil {
			continue
		}
		for key, value := range object {
			if f := columns.FieldOf(key); f == adapter.Unmapped {
				others[key] = true
			} else if string(value) != "null" {
				byField[f] = key
			}
		}
		if objects++; objects == sampleLines {
			break
		}
	}
	if objects == 0 {
		line, _, _ := bytes.Cut(bytes.TrimSpace(text), []byte{'\n'})
		cause := new(parser).parse(new(adapter.Table), columns, line)
		return nil, roster.Inputf("%s is truncated, or not JSON Lines with one whole object on each line; its first line: %w", source, cause)
	}
	found := slices.DeleteFunc(byField[:], func(key string) bool { return key == "" })
	// Later lines may bring members, so unknown keys count only in the message.
	if layout, err := columns.Bind(source, found); err == nil {
		return layout, nil
	}
	return columns.Bind(source, append(found, slices.Sorted(maps.Keys(others))...))
}

// decode reads the lines in t.Raw. truncated, if set, is the error for an unfinished last one.
func decode(t *adapter.Table, columns *adapter.Columns, line uint64, truncated func(line uint64) error, flush func() error) error {
	var p parser
	for text, start := t.Raw, 0; start < len(text); line++ {
		end := len(text)
		if n := bytes.IndexByte(text[start:], '\n'); n >= 0 {
			end = start + n
		}
		place := adapter.Place{Line: line, Start: uint32(start), End: uint32(end)}
		switch err := p.appendRow(t, columns, text[start:end], place); {
		case err == nil:
		case errors.Is(err, errBlank):
			t.Skipped++
		case end == len(text) && truncated != nil && errors.Is(err, errSyntax):
			return truncated(line)
		default:
			t.Faults = append(t.Faults, adapter.Fault{Place: place, Cause: err.Error()})
		}
		if start = end + 1; t.Full() {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
