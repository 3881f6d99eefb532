// Package detail defines the store that holds a dataset's rows: one logical
// row per item, dimension and member, with the order of its winning write.
//
// The interface is shaped for a remote store shared by several processes:
// aggregation is pushed down, no two calls share a snapshot, and changes are
// selected by load id because loads may become visible late and out of order.
// Package detailtest holds the contract that every store passes.
package detail

import (
	"context"

	"github.com/roster/roster"
)

// LoadID names a load. Ids are unique in a store; their order means nothing.
type LoadID uint64

// Store is one dataset's detail tables. It is safe for concurrent use.
type Store interface {
	// State returns what the store knows about the dataset as a whole.
	State(ctx context.Context) (State, error)
	// Begin starts a load. Nothing of it is visible before it commits.
	Begin(ctx context.Context, scope Replace) (Stage, error)

	// Pending returns the journal's loads that are visible and not yet exported.
	// A load that is not listed yet will be listed by a later call.
	Pending(ctx context.Context) ([]Load, error)
	// MarkExported takes loads off the journal and records the published version.
	MarkExported(ctx context.Context, loads []LoadID, version uint64) error

	// Counts visits, in key order, the kept pre-counts of what Aggregate would
	// read for the selection. They may be stale, and their ranges may overlap.
	Counts(ctx context.Context, s Selection, visit func(start roster.Key, rows uint64)) error
	// Aggregate visits the selected sets within span, in key order. Each shows
	// the winning rows of all visible loads, checked against all floors.
	Aggregate(ctx context.Context, s Selection, span roster.Span, visit func(*Group) error) error
	// Attrs visits the selected items' attributes in id order. JSON is nil if an
	// item has none, or a delete killed them.
	Attrs(ctx context.Context, s Selection, visit func(item uint64, json []byte) error) error
	// Names visits, in id order, the strings that the selected loads mention:
	// members of dim, or items if dim is empty.
	Names(ctx context.Context, s Selection, dim string, visit func(id uint64, text []byte) error) error
	// Rejects visits the rejected rows, oldest first.
	Rejects(ctx context.Context, visit func(*roster.Reject) error) error

	// Tidy does the upkeep that exported loads allow. It changes no result.
	Tidy(ctx context.Context) error
	Close() error
}

// State describes a dataset's store.
type State struct {
	ID         string        `json:"id"` // random, fixed when the store is made
	Schema     roster.Schema `json:"schema"`
	Position   uint64        `json:"position"`    // no landed row has a higher one
	HighestSeq uint64        `json:"highest_seq"` // of any landed event or floor
	Version    uint64        `json:"version"`     // the highest marked as published
	Loads      uint64        `json:"loads"`
	Tally      Tally         `json:"tally"` // over all loads
}

// Tally accounts for source rows: Read = Landed + Rejected + Skipped.
type Tally struct {
	Read     uint64 `json:"read"`
	Landed   uint64 `json:"landed"`
	Rejected uint64 `json:"rejected"`
	Skipped  uint64 `json:"skipped"`
}

// Plus adds two tallies.
func (t Tally) Plus(o Tally) Tally {
	return Tally{t.Read + o.Read, t.Landed + o.Landed, t.Rejected + o.Rejected, t.Skipped + o.Skipped}
}

// Load is a journal entry.
type Load struct {
	ID      LoadID   `json:"id"`
	Sources []string `json:"sources"`
	Tally   Tally    `json:"tally"`
	// Sweeping is set if the load wrote a floor for the whole dataset. Only a
	// selection of everything shows all that it changed.
	Sweeping bool `json:"sweeping,omitempty"`
}

// Selection is everything, or what some pending loads touched: their rows,
// and all that their floors cover.
type Selection struct {
	All   bool
	Loads []LoadID
}

// Group is the aggregate of one set within a span. It is valid during the visit.
type Group struct {
	Item uint64
	Dim  string
	// Whole means that Live is all the set holds within the span. Otherwise Live
	// and Dead are the touched members, and nothing is said about the others.
	// Under Selection.All every group is whole, and empty ones are left out.
	// Otherwise a set that never had a row may be, if the span holds all of it.
	Whole      bool
	Live, Dead []uint64
}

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
	// Every writer must be closed.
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
	Tally      Tally
	Position   uint64 // the highest that the load used
	HighestSeq uint64 // likewise

	// Stamp is required of a replacing load. The load is first resolved by its
	// own order; then its live rows and its floor take this one, and nothing of it
	// but attributes ranks higher.
	Stamp roster.Order
	// FloorDims are the dimensions that a replacing load's floor covers.
	FloorDims []string
}
