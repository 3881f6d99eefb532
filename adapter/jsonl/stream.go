package jsonl

import (
	"bytes"
	"errors"
	"io"

	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/internal/lines"
)

// SplitEvents is Split for events whose fields have their own names. Unlike a
// file's, they need not agree on which fields they have, and a last line that is
// cut short is one more fault. Text of up to small bytes is one whole part, which
// outlives its release.
func SplitEvents(source string, in io.Reader, small int, yield func(part *adapter.Part, whole bool) error) error {
	head, err := io.ReadAll(io.LimitReader(in, int64(small)+1))
	if err != nil {
		return err
	}
	head, whole := bytes.TrimPrefix(head, []byte("\ufeff")), len(head) <= small
	columns := new(adapter.Columns)
	events := func(t *adapter.Table, line uint64, flush func() error) error {
		return decode(t, columns, line, nil, flush)
	}
	if whole {
		return yield(&adapter.Part{
			LastLine: uint64(bytes.Count(head, []byte{'\n'})) + 1, Release: func() {},
			Decode: func(t *adapter.Table, flush func() error) error {
				t.Raw = head
				return events(t, 1, flush)
			},
		}, true)
	}
	r, err := lines.NewReader(source, io.MultiReader(bytes.NewReader(head), in))
	if err != nil {
		return err
	}
	return r.Split(lines.Format{Measure: lines.WholeLines, Decode: events}, 0, func(part *adapter.Part) error { return yield(part, false) })
}

// MessageDecoder implements adapter.MessageDecoder for messages of one event each.
type MessageDecoder struct {
	parser  parser
	columns adapter.Columns
}

// Decode implements adapter.MessageDecoder.
func (d *MessageDecoder) Decode(t *adapter.Table, _, value []byte, line uint64) (adapter.Envelope, error) {
	err := d.parser.appendRow(t, &d.columns, value, adapter.Place{Line: line + 1})
	if err != nil && errors.Is(err, errBlank) {
		err = nil
	}
	return adapter.Envelope{}, err
}
