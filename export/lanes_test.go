package export_test

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/detail/doris/doristest"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

// slowExport is one that stops, before or after it has read the store, until it is let go.
type slowExport struct {
	early         bool
	skips         int // the stops that it first passes
	skipped       atomic.Int32
	stopped, free chan struct{}
	done          chan error
	cancel        func()
}

type slowKey struct{}

// gated is a store in which slow exports stop.
type gated struct{ detail.Store }

type gatedShared struct{ detail.Shared }

func (g gatedShared) Counts(ctx context.Context, s detail.Selection, items detail.Items, visit func(roster.Key, uint64)) error {
	return gated{g.Shared}.Counts(ctx, s, items, visit)
}

func (g gatedShared) Attrs(ctx context.Context, s detail.Selection, items detail.Items, visit func(uint64, []byte) error) error {
	return gated{g.Shared}.Attrs(ctx, s, items, visit)
}

func gate(store detail.Store) detail.Store {
	if shared, ok := store.(detail.Shared); ok {
		return gatedShared{shared}
	}
	return gated{store}
}

func stopAt(ctx context.Context, early bool) {
	if s, ok := ctx.Value(slowKey{}).(*slowExport); ok && s.early == early && int(s.skipped.Add(1)) > s.skips {
		select {
		case s.stopped <- struct{}{}:
			<-s.free
		case <-s.free:
		}
	}
}

func (g gated) Counts(ctx context.Context, s detail.Selection, items detail.Items, visit func(roster.Key, uint64)) error {
	stopAt(ctx, true)
	return g.Store.Counts(ctx, s, items, visit)
}

func (g gated) Attrs(ctx context.Context, s detail.Selection, items detail.Items, visit func(uint64, []byte) error) error {
	defer stopAt(ctx, false)
	return g.Store.Attrs(ctx, s, items, visit)
}

func startSlow(ctx context.Context, early bool, skips int, run func(context.Context) (export.Result, error)) *slowExport {
	s := &slowExport{early: early, skips: skips, stopped: make(chan struct{}), free: make(chan struct{}), done: make(chan error, 1)}
	ctx, s.cancel = context.WithCancel(context.WithValue(ctx, slowKey{}, s))
	go func() {
		_, err := run(ctx)
		s.done <- err
	}()
	select {
	case <-s.stopped:
	case err := <-s.done:
		s.done <- err
	}
	return s
}

func (s *slowExport) finish() error {
	defer s.cancel()
	close(s.free)
	return <-s.done
}

// lanes interleaves the lanes of one exporter by hand.
type lanes struct {
	store    detail.Store
	out      objstore.Dir
	options  export.Options
	exporter *export.Exporter
	running  map[string]*slowExport
	follower *reader.Reader

	events  []roster.Event
	urgent  []roster.Event  // landed, and not yet given to the fast lane
	settled map[uint64]bool // items that the fast lane has settled, with no event since
}

func (l *lanes) land(t *rapid.T) {
	ops := slices.Concat(model.AllOps, []roster.Op{roster.Delete, roster.Delete, roster.Set})
	events := model.Events(ops, uint64(len(l.events)/2), 5).Draw(t, "events")
	detailtest.Load{Events: events}.Land(t, l.store)
	for _, e := range events {
		if delete(l.settled, e.Item); e.Op == roster.Delete || e.Attrs.Paused {
			l.urgent = append(l.urgent, e)
		}
	}
	l.events = append(l.events, events...)
}

func (l *lanes) exportUrgent(t *rapid.T) {
	for _, e := range l.urgent {
		paused, deleted := []uint64{e.Item}, []uint64(nil)
		if e.Op == roster.Delete {
			paused, deleted = deleted, paused
		}
		_, settled, err := l.exporter.ExportUrgent(t.Context(), paused, deleted)
		must(t, err)
		want := model.Resolve(l.events)
		if attrs, _ := roster.ParseAttrs([]byte(want.Attrs[e.Item])); e.Op == roster.Set && settled != attrs.Paused {
			t.Fatalf("item %d has %q, and its pause was settled: %v", e.Item, want.Attrs[e.Item], settled)
		}
		if settled {
			l.settled[e.Item] = l.settled[e.Item] || e.Op == roster.Delete
		}
	}
	l.urgent = nil
}

func (l *lanes) start(t *rapid.T) {
	lane, early := rapid.SampledFrom([]string{"main", "main", "slow", "rebuild"}).Draw(t, "lane"), rapid.Bool().Draw(t, "early")
	// A rebuild's third stop is in its last round, which has the main and the slow lane.
	skips, rebuild := 0, l.running["rebuild"]
	if lane == "rebuild" && len(l.running) == 0 {
		skips = rapid.IntRange(0, 2).Draw(t, "rebuild's stop")
	}
	if l.running[lane] != nil || rebuild != nil && rebuild.skips == 2 {
		return
	}
	run := map[string]func(context.Context) (export.Result, error){"slow": l.exporter.ExportHeld, "rebuild": l.exporter.Rebuild}[lane]
	if lane == "main" {
		pace := export.Pace{
			HeavyRows: rapid.Uint64Range(0, 8).Draw(t, "heavy"), AllDue: rapid.Bool().Draw(t, "due"),
			Rates: []export.Rate{{Items: map[uint64]bool{1: true}, Above: 9, Every: time.Hour}},
		}
		run = func(ctx context.Context) (export.Result, error) { return l.exporter.ExportPaced(ctx, pace) }
	}
	l.running[lane] = startSlow(t.Context(), early, skips, run)
}

func (l *lanes) finish(t *rapid.T) {
	if len(l.running) > 0 {
		lane := rapid.SampledFrom(slices.Sorted(maps.Keys(l.running))).Draw(t, "lane")
		if lane == "rebuild" && len(l.running) > 1 { // it would wait for them
			return
		}
		s := l.running[lane]
		delete(l.running, lane)
		must(t, s.finish())
	}
}

func (l *lanes) upkeep(t *rapid.T) {
	must(t, l.store.Tidy(t.Context()))
	must(t, l.exporter.Compact(t.Context()))
}

// crash abandons what is running, and forgets all that is not in the store.
func (l *lanes) crash(*rapid.T) {
	for _, lane := range []string{"main", "slow", "rebuild"} {
		if s := l.running[lane]; s != nil {
			s.cancel()
			_ = s.finish() // cancelled
		}
	}
	if l.exporter != nil {
		l.exporter.Close()
	}
	l.exporter, l.running = export.New(gate(l.store), l.out, l.options), map[string]*slowExport{}
}

// follow applies every version as a delta, and holds it against a fresh reading.
func (l *lanes) follow(t *rapid.T) model.State {
	newest, err := release.Newest(t.Context(), l.out)
	for must(t, err); l.follower.Current().Number() < newest; {
		before := l.follower.Current()
		must(t, l.follower.Advance(t.Context(), l.out, before.Number()+1))
		fresh, err := reader.Load(t.Context(), l.out, before.Number()+1)
		must(t, err)
		detailtest.Expect(t, "the follower", stateOf(l.follower.Current()), stateOf(fresh))
		m, err := release.ReadManifest(t.Context(), l.out, fresh.Number())
		must(t, err)
		contentOf(t, l.out, m) // for its shards
		if added, removed := missing(stateOf(fresh), stateOf(before)), missing(stateOf(before), stateOf(fresh)); m.Added != added || m.Removed != removed {
			t.Fatalf("version %d says +%d -%d, and is +%d -%d", m.Version, m.Added, m.Removed, added, removed)
		}
	}
	got, want := stateOf(l.follower.Current()), model.Resolve(l.events)
	for item, deleted := range l.settled {
		if got.Attrs[item] != want.Attrs[item] || deleted && len(l.follower.Current().Dims(item)) > 0 {
			t.Fatalf("a slower export has overwritten item %d: %v", item, got)
		}
	}
	return got
}

func missing(of, in model.State) (n uint64) {
	for set, members := range of.Members {
		n += uint64(len(slices.DeleteFunc(slices.Clone(members), func(m uint64) bool { return slices.Contains(in.Members[set], m) })))
	}
	return n
}

func stateOf(v *reader.Version) model.State {
	state := model.NewState()
	for _, item := range model.Items {
		for _, dim := range v.Dims(item) {
			state.Add(item, dim, slices.Collect(v.Lookup(item, dim).Members())...)
		}
		if attrs := v.Attrs(item); attrs != nil {
			state.Attrs[item] = string(attrs)
		}
	}
	return state
}

// However the lanes, upkeep and crashes interleave, each version follows from the
// one before, no pause or delete is undone, and the last is the model's.
func TestLanesInAnyOrder(t *testing.T) { lanesInAnyOrder(t, newEmbedded) }

// Doris keeps no moment, so there an export also meets the loads that land during it.
func TestLanesInAnyOrderOnDoris(t *testing.T) { lanesInAnyOrder(t, dorisStores(t)) }

func newEmbedded(t *rapid.T) detail.Store {
	store, err := embedded.Open(t.Context(), "/store", embedded.Options{FS: vfs.NewMem()})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func dorisStores(t *testing.T) func(*rapid.T) detail.Store {
	var server doristest.Server
	t.Cleanup(server.Stop)
	server.Database(t)
	return func(t *rapid.T) detail.Store {
		cluster, err := doris.Connect(t.Context(), server.Database(t).Address(t, ""))
		must(t, err)
		t.Cleanup(func() { must(t, cluster.Close()) })
		store, err := cluster.OpenOrCreate(t.Context(), "default")
		must(t, err)
		return store
	}
}

func lanesInAnyOrder(t *testing.T, newStore func(*rapid.T) detail.Store) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		out, err := os.MkdirTemp(root, "")
		must(t, err)
		defer os.RemoveAll(out)
		l := &lanes{store: newStore(t), out: objstore.Dir(out), settled: map[uint64]bool{}, options: export.Options{
			Limits: bigitem.Limits{Items: 2, Rows: rapid.Uint64Range(1, 30).Draw(t, "segment rows")},
			Release: release.Options{
				FileBytes: rapid.SampledFrom([]int{1, 300, 0}).Draw(t, "file bytes"), RowMembers: rapid.SampledFrom([]int{1, 0}).Draw(t, "row members"), MaxChain: 2,
			},
		}}
		l.options.Policy.Shards = rapid.SampledFrom([]int{0, 0, 2}).Draw(t, "shards")
		l.crash(t)
		defer l.crash(t)
		l.land(t)
		_, err = l.exporter.Rebuild(t.Context())
		must(t, err)
		l.follower, err = reader.OpenFrom(t.Context(), l.out)
		must(t, err)

		steps := []func(*rapid.T){l.land, l.start, l.exportUrgent, l.land, l.finish, l.start, l.land, l.exportUrgent, l.finish, l.upkeep, l.crash}
		for range rapid.IntRange(15, 40).Draw(t, "steps") {
			steps[rapid.Uint32().Draw(t, "step")*2654435761>>16%uint32(len(steps))](t)
			l.follow(t)
		}
		for len(l.running) > 0 {
			l.finish(t)
		}
		found, err := l.exporter.Compare(t.Context())
		if must(t, err); found.Count > 0 {
			t.Fatalf("what awaits an export counts as a difference: %v", found)
		}
		_, err = l.exporter.ExportPaced(t.Context(), export.Pace{AllDue: true})
		must(t, err)
		_, err = l.exporter.ExportHeld(t.Context())
		must(t, err)
		detailtest.Expect(t, "the last version", l.follow(t), model.Resolve(l.events))
	})
}
