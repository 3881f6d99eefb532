package adapter

import "errors"

// MaxMessageRows is the most rows in one message.
const MaxMessageRows = 1<<20 - 1

// ErrTruncated stops a source whose table was truncated.
var ErrTruncated = errors.New("was truncated")

// MessageDecoder reads the messages of a topic. It is for one goroutine.
type MessageDecoder interface {
	// Decode appends a message's rows to t, at the lines after line. A message with
	// no rows is skipped. An error rejects it, though rows may have been appended.
	// The rows refer to value, or to the decoder until t is next empty.
	Decode(t *Table, key, value []byte, line uint64) (Envelope, error)
}

// Envelope is what a message says beside its rows.
type Envelope struct {
	Time uint64 // in nanoseconds since 1970; 0 if it has none
	// Emptied are the dimensions that the message empties in all items.
	Emptied []string
}

// StreamLayout is the layout of a stream, in which any row may have any field.
func StreamLayout(source string) *Layout { return &Layout{Source: source, Names: fieldNames} }
