package detail

import (
	"context"
	"errors"

	"github.com/roster/roster"
)

// ErrInDoubt marks a failed commit whose load may yet land, whole.
var ErrInDoubt = errors.New("the load may yet land, whole, and is safe to repeat")

// Replace says what a load is the whole truth for.
type Replace string

// The scopes of a replacing load.
const (
	ReplaceNothing Replace = ""
	ReplaceItems   Replace = "items"
	ReplaceAll     Replace = "all"
)

// Stage is a load being written. It ends with Commit or Abort.
type Stage interface {
	ID() LoadID
	// Writer returns a new writer for one goroutine. At most of writers share
	// the stage's memory.
	Writer(of int) Writer
	// Commit lands the load with its journal entry, durably, all or nothing.
	// Every writer must be closed. After an error nothing has landed, unless it
	// matches ErrInDoubt.
	Commit(ctx context.Context, c Commit) (Load, error)
	// Abort drops the load. After Commit it does nothing.
	Abort()
}

// Writer takes batches in any order.
type Writer interface {
	Write(ctx context.Context, b *roster.Batch) error
	Close(ctx context.Context) error
}

// Commit is what is known about a load once all of it has been read.
type Commit struct {
	Schema     roster.Schema // extends the store's, or the commit fails
	Sources    []string
	Actor      string
	Tally      Tally
	Position   uint64 // the highest that the load used
	HighestSeq uint64 // likewise
	// Accounts are added to State.Sources.
	Accounts map[string]Source
	// Streamed marks one of a stream's many loads, whose id nobody waits for.
	Streamed bool
	Notice   Notice
	// Floors cover all items, by dimension.
	Floors map[string]roster.Order

	// Stamp is required of a replacing load. The load is first resolved by its
	// own order; then its live rows and its floor take this one, and nothing of it
	// but attributes ranks higher.
	Stamp roster.Order
	// FloorDims are the dimensions that a replacing load's floor covers.
	FloorDims []string
	// Check, if set, is shown what a replacing load would do, before anything of it
	// can land. Its error is the commit's. It may read the store.
	Check func(context.Context, Preview) error
}
