package export_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/release"
)

// truncated has lost its members, and kept its journal and identity.
type truncated struct{ detail.Store }

func (truncated) Aggregate(context.Context, detail.Selection, roster.Span, func(*detail.Group) error) error {
	return nil
}

func TestRebuildFromAWipedStoreIsHeld(t *testing.T) {
	f, _ := newRebuild(t)
	e := f.exporter(truncated{f.store}, f.out)
	if _, err := e.Rebuild(t.Context()); !errors.Is(err, release.ErrHeld) || !strings.Contains(err.Error(), "10 of 10 items and 100 of 100 members") {
		t.Fatalf("got %v", err)
	}
	if f.newest() != 1 || len(f.litter()) > 0 {
		t.Fatalf("version %d, and %v", f.newest(), f.litter())
	}

	// Workers hear of it, though another process commits.
	share := export.Share{Workers: 1, Run: "nightly"}
	p, err := e.Build(t.Context(), share)
	must(t, errors.Join(err, e.FinishPlans(t.Context()), e.FinishPlans(t.Context())))
	if _, err = e.Committed(t.Context(), p); !export.IsRefusal(err) || !strings.Contains(err.Error(), "--force") || f.newest() != 1 {
		t.Fatalf("got %v", err)
	}
	share.Force = true
	_, err = e.Build(t.Context(), share)
	if must(t, errors.Join(err, e.FinishPlans(t.Context()))); len(f.published().Members) > 0 {
		t.Fatal("the forced rebuild was not published")
	}
}

func TestRebuildIsNotHeldForPendingRemovals(t *testing.T) {
	f, _ := newRebuild(t)
	for item := range uint64(10) {
		f.land(roster.Delete, item)
	}
	if result, err := f.exporter(f.store, f.out).Rebuild(t.Context()); err != nil || result.Manifest.Members != 0 || result.Manifest.Plan == "" {
		t.Fatalf("got %+v, %v", result.Manifest, err)
	}
}
