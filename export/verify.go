package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// maxExamples bounds the differences that Compare spells out.
const maxExamples = 10

// Differences is where a store and a published version disagree.
type Differences struct {
	Count    int      // of sets and attribute records
	Examples []string // the first few
}

// Compare holds the whole store against the newest version, beside any exports,
// and publishes nothing. Items with changes that await an export are expected to
// differ, and are left out.
func (e *Exporter) Compare(ctx context.Context) (Differences, error) {
	e.fast.Lock()
	loads, loadsErr := e.store.Pending(ctx)
	at, err := e.store.Now(ctx)
	// A floor over all items shows at once, even if it landed after that listing.
	later, laterErr := e.store.Pending(ctx)
	state, stateErr := e.store.State(ctx)
	m, manifestErr := release.ReadManifest(ctx, e.out, 0)
	e.fast.Unlock()
	if err != nil {
		return Differences{}, err
	}
	defer at.Close()
	if errors.Is(manifestErr, release.ErrNoVersion) {
		m, manifestErr = &release.Manifest{}, nil
	}
	if err = cmp.Or(loadsErr, laterErr, stateErr, manifestErr); err != nil || slices.ContainsFunc(later, isSweeping) {
		return Differences{}, err
	}
	found, pending := &differenceSink{excused: map[uint64]bool{}}, detail.Selection{Loads: loadIDs(loads), At: at}
	for item := range state.Held {
		found.excused[item] = true
	}
	shelf := release.NewShelf(e.out, release.CheckParts)
	defer shelf.Close()
	c := e.comparison(shelf, m)
	c.selection = detail.Selection{All: true, Loads: pending.Loads, At: at}
	err = errors.Join(
		e.store.Counts(ctx, pending, detail.AllItems(), func(start roster.Key, _ uint64) { found.excused[start.Item] = true }),
		e.store.Attrs(ctx, pending, detail.AllItems(), func(item uint64, _ []byte) error {
			found.excused[item] = true
			return nil
		}),
	)
	if err == nil {
		err = c.run(ctx, found)
	}
	if err == nil {
		err = c.compareNames(ctx, found)
	}
	return found.Differences, err
}

type differenceSink struct {
	Differences
	excused map[uint64]bool
	lastSet roster.Key
}

func (d *differenceSink) note(item uint64, format string, args ...any) {
	if d.excused[item] {
		return
	}
	if d.Count++; d.Count <= maxExamples {
		d.Examples = append(d.Examples, fmt.Sprintf(format, args...))
	}
}

func (*differenceSink) WriteSnapshot([]delta.Row) error { return nil }

func (d *differenceSink) WriteChange(rows []delta.Row) error {
	for _, r := range rows {
		if set := (roster.Key{Item: r.Item, Dim: r.Dim}); set != d.lastSet {
			d.lastSet = set
			d.note(r.Item, "item %d has other members in dimension %q", r.Item, r.Dim)
		}
	}
	return nil
}

func (d *differenceSink) PutAttrs(item uint64, _ []byte) error {
	d.note(item, "item %d has other attributes", item)
	return nil
}

// PutName passes: the store also has the names of members that were never live.
func (*differenceSink) PutName(string, uint64, []byte) error { return nil }
