package release

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
)

// ErrHeld marks what the gate has stopped.
var ErrHeld = errors.New("held")

// gateMembers is the least loss that is held, unless it is everything.
const gateMembers = 1000

// Gate holds back a replacing load, a swap or a rebuild that looks like an accident.
// The zero value has working defaults.
type Gate struct {
	// MaxRemoved is the share of items or members that may go; default 0.3. At 1, any may.
	MaxRemoved float64
	// MaxRejected, unless nil, is the share of a load's rows that may be bad.
	MaxRejected *float64
	// The dataset may not shrink to fewer than these.
	MinItems, MinMembers uint64
}

// Effect is what a change would do. An item comes or goes with its members.
type Effect struct {
	AddedItems   uint64 `json:"added_items"`
	RemovedItems uint64 `json:"removed_items"`
	Added        uint64 `json:"added"`
	Removed      uint64 `json:"removed"`
}

// LeastEffect is what is lost at least, where only totals are known.
func LeastEffect(before, after Totals) Effect {
	return Effect{RemovedItems: before.Items - min(before.Items, after.Items), Removed: before.Members - min(before.Members, after.Members)}
}

// Held formats an error that matches ErrHeld, and says how to go on.
func Held(format string, args ...any) error {
	return fmt.Errorf("%w: %s. If that is meant, run it again with --force", ErrHeld, fmt.Sprintf(format, args...))
}

// Check fails if an effect on a dataset is past a limit. what names its cause, as "the load".
func (g Gate) Check(what string, before Totals, e Effect) error {
	comma := func(n uint64) string { return humanize.Comma(int64(n)) }
	share := cmp.Or(g.MaxRemoved, 0.3)
	tooMany := func(removed, of uint64) bool { return share < 1 && float64(removed)/float64(of) > share }
	tooFew := func(had, added, removed, least uint64) bool { return removed > added && had+added < least+removed }
	var limit string
	switch {
	case before.Members == 0:
		return nil
	case e.Removed >= min(gateMembers, before.Members) && (tooMany(e.Removed, before.Members) || tooMany(e.RemovedItems, before.Items)):
		limit = fmt.Sprintf("more than the limit of %.4g%%", 100*share)
	case tooFew(before.Items, e.AddedItems, e.RemovedItems, g.MinItems):
		limit = fmt.Sprintf("leaving fewer than the minimum of %s items", comma(g.MinItems))
	case tooFew(before.Members, e.Added, e.Removed, g.MinMembers):
		limit = fmt.Sprintf("leaving fewer than the minimum of %s members", comma(g.MinMembers))
	default:
		return nil
	}
	return Held("%s would remove %s of %s items and %s of %s members, %s",
		what, comma(e.RemovedItems), comma(before.Items), comma(e.Removed), comma(before.Members), limit)
}
