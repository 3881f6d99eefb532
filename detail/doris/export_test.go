package doris_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/doris/doristest"
	"github.com/roster/roster/export"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// dataset is small items of two members, and one giant.
func dataset(items, giant uint64) detailtest.Load {
	big := event(roster.Add, items/2, 1)
	for member := range giant {
		big.Members = append(big.Members, 10*member)
	}
	l := load(big)
	for item := range items {
		l.Events = append(l.Events, event(roster.Add, item, 1, 1, 3))
	}
	return l
}

func logOf(t *testing.T, d doristest.Database) []doristest.Request {
	requests, err := d.Log()
	must(t, err)
	return requests
}

func exporterOf(t *testing.T, store detail.Store, out objstore.Store, options export.Options) *export.Exporter {
	e := export.New(store, out, options)
	t.Cleanup(e.Close)
	return e
}

func TestWorkFollowsThePlanAndTheChange(t *testing.T) {
	const segment = 10_000
	type cost struct{ otherQueries, changeRows, changeBytes int }
	var costs []cost
	for _, scale := range []uint64{1, 10} {
		d := server.StandIn(t)
		d.Exec(t, "CREATE WORKLOAD GROUP IF NOT EXISTS roster_stream PROPERTIES (\"max_concurrency\" = \"32\")")
		d.Exec(t, "CREATE WORKLOAD GROUP IF NOT EXISTS roster_rebuild PROPERTIES (\"max_concurrency\" = \"32\")")
		p, items, giant := open(t, d, ""), 2000*scale, 20_000*scale
		e := exporterOf(t, p, objstore.Dir(t.TempDir()), export.Options{Limits: bigitem.Limits{Items: 1000, Rows: segment}})
		dataset(items, giant).Land(t, p)
		_, err := e.Export(t.Context())
		must(t, errors.Join(err, p.Tidy(t.Context())))

		logOf(t, d)
		result, err := e.Rebuild(t.Context())
		must(t, err)
		var c cost
		var aggregates uint64
		for _, r := range logOf(t, d) {
			if r.Scanned[p.Table("members")] == 0 {
				c.otherQueries++
			} else if aggregates++; r.Group != "roster_rebuild" || strings.Contains(r.SQL, "COUNT") {
				t.Errorf("in group %q: %s", r.Group, r.SQL)
			}
		}
		if result.Manifest.Members != giant+2*items || aggregates < giant/segment || aggregates > items/1000+giant/segment+3 {
			t.Errorf("%d queries gave %+v", aggregates, result.Manifest.Totals)
		}

		change := event(roster.Add, items/2, 2)
		for i := range uint64(100) {
			change.Members = append(change.Members, 1000*i+5)
		}
		load(change).Land(t, p)
		logOf(t, d)
		result, err = e.Export(t.Context())
		must(t, err)
		for _, r := range logOf(t, d) {
			if c.changeRows, c.changeBytes = c.changeRows+r.Rows, c.changeBytes+r.Bytes; r.SQL != "" && r.Group != "roster_stream" || r.SQL == "" && r.Compress != "lz4" {
				t.Errorf("got %+v", r)
			}
		}
		if costs = append(costs, c); result.Manifest.Added != 100 {
			t.Errorf("got %+v", result.Manifest)
		}
	}
	if small, large := costs[0], costs[1]; large.otherQueries > small.otherQueries || large.changeRows > small.changeRows || large.changeBytes > small.changeBytes+100 {
		t.Errorf("at ten times the size, %+v became %+v", small, large)
	}
}

func TestABatchThatFailsForItsSizeIsSplit(t *testing.T) {
	d := server.StandIn(t)
	p, out := open(t, d, ""), objstore.Dir(t.TempDir())
	e, l := exporterOf(t, p, out, export.Options{}), dataset(600, 3000)
	l.Events = append(l.Events, roster.Event{Item: 300, Dim: "geo", Members: []uint64{1, 2}})
	l.Land(t, p)
	d.SetFaults(t, doristest.Faults{"max_bitmap_members": 500})
	result, err := e.Export(t.Context())
	if must(t, err); result.Manifest.Members != 4202 {
		t.Fatalf("got %+v", result.Manifest)
	}
	load(event(roster.Replace, 300, 2, l.Events[0].Members[:2000]...)).Land(t, p)
	result, err = e.Export(t.Context())
	if must(t, err); result.Manifest.Removed != 1002 || result.Manifest.Added != 0 {
		t.Fatalf("got %+v", result.Manifest)
	}
}

// stalling stops an exporter once it has read the members.
type stalling struct {
	process
	stalled, resume chan struct{}
}

func (s stalling) Attrs(ctx context.Context, selection detail.Selection, items detail.Items, visit func(uint64, []byte) error) error {
	close(s.stalled)
	<-s.resume
	return s.process.Attrs(ctx, selection, items, visit)
}

// The successor finds nothing to change, so only its fence keeps the stale read out.
func TestAStaleExporterIsFenced(t *testing.T) {
	d := server.Database(t)
	old, next, out := open(t, d, "lease=50s"), open(t, d, "lease=50s"), objstore.Dir(t.TempDir())
	load(event(roster.Add, 1, 1, 1)).Land(t, old)
	_, err := exporterOf(t, old, out, export.Options{}).Export(t.Context())
	must(t, err)
	load(event(roster.Add, 1, 1, 2)).Land(t, old)

	store, stale := stalling{old, make(chan struct{}), make(chan struct{})}, make(chan error)
	go func() {
		stale <- old.Hold(t.Context(), detail.Export, func(ctx context.Context, lease detail.Lease) error {
			e := exporterOf(t, store, out, export.Options{Lease: lease})
			if _, err := e.Export(ctx); !errors.Is(err, release.ErrConflict) {
				t.Errorf("its commit gave %v", err)
			}
			_, err := e.Export(ctx)
			return err
		})
	}()
	<-store.stalled
	load(event(roster.Remove, 1, 2, 2)).Land(t, next)
	takeOver := func(ctx context.Context, lease detail.Lease) error {
		return exporterOf(t, next, out, export.Options{Lease: lease}).TakeOver(ctx)
	}
	if err := next.Hold(t.Context(), detail.Export, takeOver); !errors.Is(err, detail.ErrTaken) {
		t.Fatal(err)
	}
	next.SkipAhead(time.Minute)
	must(t, next.Hold(t.Context(), detail.Export, takeOver))
	close(store.resume)
	if err := <-stale; !errors.Is(err, detail.ErrLost) {
		t.Errorf("its next export gave %v", err)
	}
	must(t, next.Hold(t.Context(), detail.Export, takeOver))
	m, err := release.ReadManifest(t.Context(), out, 0)
	if must(t, err); m.Version != 2 || m.Members != 1 || m.Cause != "takeover" {
		t.Fatalf("got %+v", m)
	}
}
