package ingest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

func TestTheStoreIsCountedExactlyInAnyWindows(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		store, events := newStore(t), model.Events(model.AllOps, 0, 30).Draw(r, "events")
		detailtest.Load{Events: events}.Land(r, store)
		var want release.Totals
		items := map[uint64]bool{}
		for set, members := range model.Resolve(events).Members {
			items[set.Item] = true
			want.Items, want.Members = uint64(len(items)), want.Members+uint64(len(members))
		}
		gate := &Gate{Limits: bigitem.Limits{Items: 2, Rows: rapid.Uint64Range(1, 9).Draw(r, "rows")}}
		if got, err := (weighing{gate, store, 2}).count(r.Context(), func(release.Totals) bool { return false }); err != nil || got != want {
			r.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

// meteredStore counts the sets that are read from it.
type meteredStore struct {
	detail.Store
	sets atomic.Int64
}

func (m *meteredStore) Aggregate(ctx context.Context, s detail.Selection, span roster.Span, visit func(*detail.Group) error) error {
	return m.Store.Aggregate(ctx, s, span, func(g *detail.Group) error {
		m.sets.Add(1)
		return visit(g)
	})
}

func TestTheStoreIsCountedOnlyAsFarAsNeeded(t *testing.T) {
	const items = 20_000
	store, out := &meteredStore{Store: newStore(t)}, objstore.Dir(t.TempDir())
	replace := func(scope detail.Replace, from, to, member int) (sets int64, err error) {
		var text strings.Builder
		text.WriteString("item,member\n")
		for item := from; item < to; item++ {
			fmt.Fprintf(&text, "%d,%d\n", item, member)
		}
		source := files.Source{Paths: []string{files.Stdin}, Stdin: strings.NewReader(text.String()), Columns: &adapter.Columns{}}
		store.sets.Store(0)
		_, err = Load(t.Context(), store, Request{Source: source.Parts, Replace: scope, Workers: 1, Gate: &Gate{Published: out, Limits: bigitem.Limits{Items: 100, Rows: 100}}})
		return store.sets.Load(), err
	}
	if sets, err := replace(detail.ReplaceAll, 0, items, 1); err != nil || sets > 0 {
		t.Errorf("a first load read %d sets: %v", sets, err)
	}
	if sets, err := replace(detail.ReplaceItems, 5, 6, 2); err != nil || sets == 0 || sets > 200 {
		t.Errorf("with nothing published, one item's load read %d sets: %v", sets, err)
	}
	exporter := export.New(store, out, export.Options{})
	defer exporter.Close()
	_, err := exporter.Export(t.Context())
	detailtest.Must(t, err)
	if sets, err := replace(detail.ReplaceItems, 0, items/4, 3); err != nil || sets > 0 {
		t.Errorf("with all published, a load read %d sets: %v", sets, err)
	}
	// Of the published version this would be 25%. But the store has shrunk since.
	_, err = replace(detail.ReplaceAll, items/4, items, 1)
	detailtest.Must(t, err)
	if _, err := replace(detail.ReplaceAll, items/2, items, 1); !errors.Is(err, release.ErrHeld) || !strings.Contains(err.Error(), "5,000 of 15,000 items") {
		t.Errorf("got %v", err)
	}
}
