// Package roster holds the vocabulary that every stage shares: ids, the order
// of events, event batches, keys and a dataset's schema.
//
// A dataset holds items. An item has attributes and, per dimension, a set of
// members. Serving processes import package reader.
package roster

import "errors"

// Callers tell these classes of failure apart with errors.Is.
var (
	// ErrInput marks input or settings that must change before a retry can work.
	ErrInput = errors.New("bad input")
	// ErrCorrupt marks stored or published data that is missing or damaged.
	ErrCorrupt = errors.New("damaged data")
	// ErrNewerFormat marks data written by a later release of roster.
	ErrNewerFormat = errors.New("written by a newer roster")
)

// Limits on input, each set above real use.
const (
	MaxLineBytes       = 16 << 20
	MaxNesting         = 64
	MaxMembersPerEvent = 1_000_000
	MaxAttrsBytes      = 64 << 10
	MaxStringIDBytes   = 1024
	MaxDimBytes        = 128
	MaxDims            = 1000
)
