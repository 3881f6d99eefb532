package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
// differ, and are left out. Under a pin, it compares only pauses and deletes.
func (e *Exporter) Compare(ctx context.Context) (Differences, error) {
	defer e.Keep()()
	e.fast.Lock()
	mark, markErr := e.store.Bookmark(ctx)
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
	if err = cmp.Or(markErr, loadsErr, laterErr, stateErr, manifestErr); err != nil || slices.ContainsFunc(later, isSweeping) {
		return Differences{}, err
	}
	shelf := release.NewShelf(e.out, release.CheckParts)
	defer shelf.Close()
	c, found := e.comparison(shelf, m), &differenceSink{}
	c.selection = detail.Selection{All: true, Loads: loadIDs(loads), At: at}
	if m.Pin != nil {
		err = c.runPinned(ctx, m.Pin, found)
	} else {
		err = c.runWithNames(ctx, found)
	}
	if err != nil || len(found.sets) == 0 {
		return Differences{}, err
	}
	inFlight := detail.Selection{Loads: c.selection.Loads, At: at}
	if _, isShared := e.store.(detail.Shared); isShared { // it keeps no moment, so later loads have shown too
		now, err := e.store.Bookmark(ctx)
		if err != nil || !maps.Equal(now.Floors, mark.Floors) {
			return Differences{}, err
		}
		mark.Seen, inFlight = nil, detail.Selection{After: &mark}
	}
	excused := map[uint64]bool{}
	for item := range state.Held {
		excused[item] = true
	}
	err = errors.Join(
		e.store.Counts(ctx, inFlight, detail.AllItems(), func(start roster.Key, _ uint64) { excused[start.Item] = true }),
		e.store.Attrs(ctx, inFlight, detail.AllItems(), func(item uint64, _ []byte) error {
			excused[item] = true
			return nil
		}),
	)
	return describe(slices.DeleteFunc(found.sets, func(set roster.Key) bool { return excused[set.Item] })), err
}

func describe(sets []roster.Key) Differences {
	d := Differences{Count: len(sets)}
	for _, set := range sets[:min(len(sets), maxExamples)] {
		if set.Dim == "" {
			d.Examples = append(d.Examples, fmt.Sprintf("item %d has other attributes", set.Item))
		} else {
			d.Examples = append(d.Examples, fmt.Sprintf("item %d has other members in dimension %q", set.Item, set.Dim))
		}
	}
	return d
}

// differenceSink notes the sets that differ. With no dimension, the attributes do.
type differenceSink struct{ sets []roster.Key }

func (*differenceSink) WriteSnapshot([]delta.Row) error { return nil }

func (d *differenceSink) WriteChange(rows []delta.Row) error {
	for _, r := range rows {
		if set := (roster.Key{Item: r.Item, Dim: r.Dim}); len(d.sets) == 0 || set != d.sets[len(d.sets)-1] {
			d.sets = append(d.sets, set)
		}
	}
	return nil
}

func (d *differenceSink) PutAttrs(item uint64, _ []byte) error {
	d.sets = append(d.sets, roster.Key{Item: item})
	return nil
}

// PutName passes: the store also has the names of members that were never live.
func (*differenceSink) PutName(string, uint64, []byte) error { return nil }
