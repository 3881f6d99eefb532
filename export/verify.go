package export

import (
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

// Compare holds the whole store against a version, and publishes nothing. Items
// that pending loads touched are expected to differ, and are left out.
func (e *Exporter) Compare(ctx context.Context, m *release.Manifest) (Differences, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.shelf.Close() // m need not be the newest, and a failure must not stick
	loads, err := e.store.Pending(ctx)
	if err != nil || slices.ContainsFunc(loads, func(l detail.Load) bool { return l.Sweeping }) {
		return Differences{}, err
	}
	found, pending := &differenceSink{pending: map[uint64]bool{}}, detail.Selection{Loads: loadIDs(loads)}
	err = errors.Join(
		e.store.Counts(ctx, pending, func(start roster.Key, _ uint64) { found.pending[start.Item] = true }),
		e.store.Attrs(ctx, pending, func(item uint64, _ []byte) error {
			found.pending[item] = true
			return nil
		}),
	)
	if err != nil {
		return Differences{}, err
	}
	c := e.comparison(m)
	c.selection = detail.Selection{All: true}
	err = c.run(ctx, found)
	return found.Differences, err
}

type differenceSink struct {
	Differences
	pending map[uint64]bool
	lastSet roster.Key
}

func (d *differenceSink) note(item uint64, format string, args ...any) {
	if d.pending[item] {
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
