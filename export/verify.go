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

// sliceRows is about how much Compare reads while the main lane waits.
const sliceRows = 4 << 20

// Compare holds the whole store against the newest version, and publishes
// nothing. Items with changes that await an export are expected to differ, and
// are left out. Exports go on between its slices.
func (e *Exporter) Compare(ctx context.Context) (found Differences, err error) {
	all, cuts, rows := detail.Selection{All: true}, []uint64{0}, uint64(0)
	err = e.store.Counts(ctx, all, detail.AllItems(), func(start roster.Key, n uint64) {
		if rows += n; rows > sliceRows && start.Item > cuts[len(cuts)-1] {
			cuts, rows = append(cuts, start.Item), n
		}
	})
	cuts = append(cuts, detail.AllItems().To)
	for i := 1; i < len(cuts) && err == nil; i++ {
		err = e.compareSlice(ctx, detail.Items{From: cuts[i-1], To: cuts[i]}, &found)
	}
	// Names are only read: the store also has those of members that were never live.
	state, stateErr := e.store.State(ctx)
	for _, dim := range state.Schema.NameSpaces() {
		err = cmp.Or(err, e.store.Names(ctx, all, dim, detail.AllItems(), func(uint64, []byte) error { return nil }))
	}
	return found, cmp.Or(err, stateErr)
}

func (e *Exporter) compareSlice(ctx context.Context, items detail.Items, found *Differences) error {
	e.main.Lock()
	defer e.main.Unlock()
	defer e.main.shelf.Close() // a failure must not stick
	// Holds first: one that ends later has its changes in the version, or is excused.
	state, err := e.store.State(ctx)
	if err != nil {
		return err
	}
	m, err := release.ReadManifest(ctx, e.out, 0)
	if errors.Is(err, release.ErrNoVersion) {
		m, err = &release.Manifest{}, nil
	}
	if err != nil {
		return err
	}
	c, differing := e.comparison(&e.main, m), new(differenceSink)
	c.selection, c.ranges = detail.Selection{All: true}, []detail.Items{items}
	if err := c.run(ctx, differing); err != nil || len(*differing) == 0 {
		return err
	}

	// No load has left the journal meanwhile, so it lists all that the comparison met.
	loads, err := e.store.Pending(ctx)
	if err != nil || slices.ContainsFunc(loads, func(l detail.Load) bool { return l.Sweeping }) {
		return err
	}
	touched, pending := map[uint64]bool{}, detail.Selection{Loads: loadIDs(loads)}
	err = errors.Join(
		e.store.Counts(ctx, pending, items, func(start roster.Key, _ uint64) { touched[start.Item] = true }),
		e.store.Attrs(ctx, pending, items, func(item uint64, _ []byte) error {
			touched[item] = true
			return nil
		}),
	)
	for _, set := range *differing {
		if _, held := state.Held[set.Item]; !held && !touched[set.Item] {
			found.note(set)
		}
	}
	return err
}

func (d *Differences) note(set roster.Key) {
	switch d.Count++; {
	case d.Count > maxExamples:
	case set.Dim == "":
		d.Examples = append(d.Examples, fmt.Sprintf("item %d has other attributes", set.Item))
	default:
		d.Examples = append(d.Examples, fmt.Sprintf("item %d has other members in dimension %q", set.Item, set.Dim))
	}
}

// differenceSink lists the sets that differ. With no dimension, a key stands
// for an item's attributes.
type differenceSink []roster.Key

func (*differenceSink) WriteSnapshot([]delta.Row) error { return nil }

func (d *differenceSink) WriteChange(rows []delta.Row) error {
	for _, r := range rows {
		if set := (roster.Key{Item: r.Item, Dim: r.Dim}); len(*d) == 0 || set != (*d)[len(*d)-1] {
			*d = append(*d, set)
		}
	}
	return nil
}

func (d *differenceSink) PutAttrs(item uint64, _ []byte) error {
	*d = append(*d, roster.Key{Item: item})
	return nil
}

func (*differenceSink) PutName(string, uint64, []byte) error { return nil }
