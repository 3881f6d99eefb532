// Package lines cuts text into chunks of whole records, for decoding in parallel.
package lines

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/internal/pipeline"
)

const chunkBytes = 512 << 10

var buffers pipeline.Pool[[]byte]

// Reader buffers one source's text.
type Reader struct {
	// Line is the number of the first line in Buffered.
	Line uint64
	// AtEnd means that nothing follows Buffered.
	AtEnd bool

	source       string
	in           io.Reader
	buffer       *[]byte
	start        int
	carriageOnly bool // lines end as on the old Macintosh
}

// NewReader returns a reader with its first text buffered.
func NewReader(source string, in io.Reader) (*Reader, error) {
	r := &Reader{Line: 1, source: source, in: in, buffer: buffers.Get()}
	*r.buffer = (*r.buffer)[:0]
	err := r.Fill()
	if text := r.Buffered(); bytes.IndexByte(text, '\n') < 0 {
		r.carriageOnly = endLinesWithFeeds(text)
	}
	return r, err
}

func endLinesWithFeeds(text []byte) (changed bool) {
	for i, c := range text {
		if c == '\r' {
			text[i], changed = '\n', true
		}
	}
	return changed
}

// Buffered returns the text that has been read and not yet taken.
func (r *Reader) Buffered() []byte { return (*r.buffer)[r.start:] }

// Fill reads more text. Callers fill when they find no whole record, so a
// buffer past the line limit is refused.
func (r *Reader) Fill() error {
	text := *r.buffer
	had := len(text) - r.start
	if had > roster.MaxLineBytes {
		return roster.Inputf("%s:%d: longer than the limit of %d MiB for a line; is a quote left open?", r.source, r.Line, roster.MaxLineBytes>>20)
	}
	want := min(max(chunkBytes-had, had), roster.MaxLineBytes+1-had)
	text = slices.Grow(text, want)
	fresh := text[len(text) : len(text)+want]
	n := 0
	// Not io.ReadFull: it would pass a decompressor's "unexpected EOF" off as the end.
	for n < want && !r.AtEnd {
		more, err := r.in.Read(fresh[n:])
		if n, r.AtEnd = n+more, errors.Is(err, io.EOF); err != nil && !r.AtEnd {
			return fmt.Errorf("%s is truncated, damaged or unreadable: %w", r.source, err)
		}
	}
	*r.buffer = text[:len(text)+n]
	if r.carriageOnly {
		endLinesWithFeeds(fresh[:n])
	}
	if at := bytes.IndexByte(fresh[:n], 0); at >= 0 {
		line := r.Line + count(r.Buffered()[:had+at])
		return roster.Inputf("%s:%d: holds a NUL byte, so it is damaged, not text, or UTF-16 without a byte-order mark", r.source, line)
	}
	return nil
}

func count(text []byte) uint64 { return uint64(bytes.Count(text, []byte{'\n'})) }

// Skip drops the first n buffered bytes.
func (r *Reader) Skip(n int) {
	r.Line += count(r.Buffered()[:n])
	r.start += n
}

// Format is what a text format knows about its records.
type Format struct {
	Layout *adapter.Layout
	// Measure returns how many bytes of text are whole records, and how many of
	// the line ends in them lie within a record. text starts at line.
	Measure func(text []byte, line uint64, atEnd bool) (size int, innerLineEnds uint64, err error)
	// Decode is Part.Decode for the records in t.Raw, which start at line.
	Decode func(t *adapter.Table, line uint64, flush func() error) error
}

// WholeLines is a Measure for records of one line each.
func WholeLines(text []byte, _ uint64, atEnd bool) (int, uint64, error) {
	if atEnd {
		return len(text), 0, nil
	}
	return bytes.LastIndexByte(text, '\n') + 1, 0, nil
}

// Split yields the rest of the text as parts; at least one. The first also
// accounts for the skipped rows that came before.
func (r *Reader) Split(f Format, skipped uint64, yield func(*adapter.Part) error) error {
	for {
		size, inner, err := f.Measure(r.Buffered(), r.Line, r.AtEnd)
		if err != nil {
			return err
		}
		if size > 0 || r.AtEnd {
			if err := yield(r.take(f, size, inner, skipped)); err != nil || r.AtEnd {
				return err
			}
			skipped = 0
		}
		if err := r.Fill(); err != nil {
			return err
		}
	}
}

func (r *Reader) take(f Format, size int, inner, skipped uint64) *adapter.Part {
	text, rest, buffer, first := r.Buffered()[:size], r.Buffered()[size:], r.buffer, r.Line
	if r.Line += count(text); size > 0 && text[size-1] != '\n' {
		r.Line++
	}
	if !r.AtEnd {
		r.buffer, r.start = buffers.Get(), 0
		*r.buffer = append((*r.buffer)[:0], rest...)
	}
	return &adapter.Part{
		Layout: f.Layout, Rows: r.Line - first - inner + skipped, LastLine: r.Line,
		Decode: func(t *adapter.Table, flush func() error) error {
			t.Raw, t.Skipped = text, skipped
			return f.Decode(t, first, flush)
		},
		Release: func() { buffers.Put(buffer) },
	}
}
