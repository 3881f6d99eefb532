// Package detail defines the store that holds a dataset's rows: one logical
// row per item, dimension and member, with the order of its winning write.
//
// The interface is shaped for a remote store shared by several processes:
// aggregation is pushed down, no two calls need share a snapshot, and changes are
// selected by load id because loads may become visible late and out of order.
// Package detailtest holds the contract that every store passes.
package detail

import (
	"context"
	"errors"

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
	// A load that is not listed yet will be listed by a later call, unless it is
	// Streamed: those may be listed together, under the highest of their ids.
	// A Shared store lists at most MaxListed.
	Pending(ctx context.Context) ([]Load, error)
	// MarkExported takes loads off the journal, and records the published version
	// and State.Held.
	MarkExported(ctx context.Context, loads []LoadID, version uint64, held map[uint64]LoadID) error
	// MarkPinned records State.Pinned.
	MarkPinned(ctx context.Context, version uint64) error
	// Succeed records that this store takes the place of another, and other.Meaning.
	Succeed(ctx context.Context, other State) error
	// Become gives a copy of a store that store's identity and horizon, so that the
	// published files count as its own.
	Become(ctx context.Context, other State) error

	// Now returns the present moment. A store that cannot keep one reads the
	// latest data under it.
	Now(ctx context.Context) (Moment, error)
	// Bookmark marks what has landed so far. It holds for a day, in any process.
	Bookmark(ctx context.Context) (Bookmark, error)

	// Counts visits, in key order, the kept pre-counts of what Aggregate would
	// read for the selection. They may be stale, and their ranges may overlap, but
	// every item that the selected loads touched has one.
	Counts(ctx context.Context, s Selection, items Items, visit func(start roster.Key, rows uint64)) error
	// Aggregate visits the selected sets within span, in key order. Each shows
	// the winning rows of all visible loads, checked against all floors. Before any
	// visit it may fail with a TooLarge.
	Aggregate(ctx context.Context, s Selection, span roster.Span, visit func(*Group) error) error
	// Attrs visits the selected items' attributes in id order. JSON is nil if an
	// item has none, a delete killed them, or the winning write is empty.
	Attrs(ctx context.Context, s Selection, items Items, visit func(item uint64, json []byte) error) error
	// Names visits, in id order, the strings that the selected loads mention:
	// members of dim, or items if dim is empty. It may add other pending loads'.
	Names(ctx context.Context, s Selection, dim string, ids Items, visit func(id uint64, text []byte) error) error
	// Wiped reports whether floors have killed every member that an item was ever
	// given. Its cost does not follow the item's size.
	Wiped(ctx context.Context, item uint64) (bool, error)
	// Deletes visits, in id order, the highest delete of each selected item that has one.
	// Unless all is selected, those are the items that the loads deleted, and maybe others.
	Deletes(ctx context.Context, s Selection, items Items, visit func(Deletion) error) error
	// Rejects visits the rejected rows from a position on, oldest first, but for
	// those that were resolved.
	Rejects(ctx context.Context, from uint64, visit func(*roster.Reject) error) error
	// Receipts visits a source's receipts in order of position.
	Receipts(ctx context.Context, source string, visit func(roster.Receipt) error) error
	// Scan visits all member rows, items' floors and attributes with their orders,
	// removals too. It may repeat some.
	Scan(ctx context.Context, visit func(*roster.Batch) error) error

	// Raise stores a horizon, unless the present one is higher. Removals below it are
	// dropped by some later Tidy, and from before then a Commit that adds a member below
	// it fails as Overtaken.
	Raise(ctx context.Context, h Horizon) error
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
	Pending    int           `json:"-"`     // entries in the journal
	Tally      Tally         `json:"tally"` // over all loads

	Sources map[string]Source `json:"sources,omitempty"` // by name
	// Held are the items that exports have passed over, each with the least id of
	// the loads whose changes to it are not published.
	Held map[uint64]LoadID `json:"held,omitempty"`
	// Pinned is the version that the dataset is pinned to, if any, in case its manifest is lost.
	Pinned uint64 `json:"pinned,omitempty"`
	// Succeeds is the ID of the store that this one replaced, if any.
	Succeeds string `json:"succeeds,omitempty"`
	// Moves counts the copies that have led here. A bookmark holds only in the one it was made in.
	Moves uint64 `json:"moves,omitempty"`
	// Meaning sums up the mapping under which a replay filled this store.
	Meaning string  `json:"meaning,omitempty"`
	Horizon Horizon `json:"horizon,omitzero"`
}

// Tally accounts for source rows: Read = Landed + Rejected + Skipped.
type Tally struct {
	Read     uint64 `json:"read"`
	Landed   uint64 `json:"landed"`
	Rejected uint64 `json:"rejected"`
	Skipped  uint64 `json:"skipped"`
}

// Plus adds two tallies. Counts wrap around, so a difference can be added.
func (t Tally) Plus(o Tally) Tally {
	return Tally{t.Read + o.Read, t.Landed + o.Landed, t.Rejected + o.Rejected, t.Skipped + o.Skipped}
}

// Minus takes o from t.
func (t Tally) Minus(o Tally) Tally {
	return t.Plus(Tally{-o.Read, -o.Landed, -o.Rejected, -o.Skipped})
}

// Load is a journal entry.
type Load struct {
	ID      LoadID   `json:"id"`
	Sources []string `json:"sources"`
	Actor   string   `json:"actor,omitempty"`
	Tally   Tally    `json:"tally"`
	// Sweeping is set if the load wrote a floor for the whole dataset. Only a
	// selection of everything shows all that it changed.
	Sweeping bool `json:"sweeping,omitempty"`
	Streamed bool `json:"streamed,omitempty"`
	// Notice is kept by a Shared store, for an exporter in another process.
	Notice Notice `json:"notice,omitzero"`
}

// Selection is everything, or what some pending loads touched: their rows,
// and all that their floors cover.
type Selection struct {
	All   bool
	Loads []LoadID
	// Since, if not 0, adds the exported loads with at least this id. The store
	// may add other exported loads too.
	Since LoadID
	// After, in place of those two, selects all loads that had not landed at a
	// bookmark, pending or not. The store may add others.
	After *Bookmark
	// At, if set, is when the store is read. Loads that were pending then and are
	// not in Loads stay invisible, so that none shows in part; under After none does.
	At Moment
}

// Bookmark is a point in a store's history. Only that store knows what Mark and Seen mean.
type Bookmark struct {
	Mark uint64   `json:"mark,string"`
	Seen []LoadID `json:"seen,omitempty"`
	// Floors are those over all items, by dimension. If a later bookmark has
	// others, only a selection of everything shows all that changed in between.
	Floors map[string]roster.Order `json:"floors,omitempty"`
}

// TooLarge says that a span cannot be read at once, and where to cut it.
type TooLarge struct {
	Cut   roster.Key
	Cause error
}

func (t TooLarge) Error() string { return t.Cause.Error() }

// Splitting calls read with span, or else in order with parts of it that are not TooLarge.
func Splitting(span roster.Span, read func(roster.Span) error) error {
	err := read(span)
	large, ok := errors.AsType[TooLarge](err)
	if !ok || !span.From.Less(large.Cut) || !large.Cut.Less(span.To) {
		return err
	}
	if err = Splitting(roster.Span{From: span.From, To: large.Cut}, read); err != nil {
		return err
	}
	return Splitting(roster.Span{From: large.Cut, To: span.To}, read)
}

// Moment is a store as it once was. It keeps that data from being freed until Close.
type Moment interface{ Close() }

// Items is the ids from From up to, but not including, To.
type Items struct {
	From uint64 `json:"from,string"`
	To   uint64 `json:"to,string"`
}

// AllItems is every id.
func AllItems() Items { return Items{To: roster.MaxID + 1} }

// Item is one id.
func Item(id uint64) Items { return Items{id, id + 1} }

// Span returns the keys of the items.
func (i Items) Span() roster.Span {
	return roster.Span{From: roster.Key{Item: i.From}, To: roster.Key{Item: i.To}}
}

// Deletion is an item's highest delete.
type Deletion struct {
	Item  uint64
	Order roster.Order
	// Outlived means that a member row or attributes rank above it, even if those were
	// removed or replaced since. A store may have forgotten rows that a floor over all
	// items killed, or the horizon passed, before any delete of the item had landed.
	Outlived bool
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
