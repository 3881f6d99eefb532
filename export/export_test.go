package export_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

var must = detailtest.Must

type fixture struct {
	*testing.T
	store   detail.Store
	out     objstore.Dir
	options export.Options
	events  []roster.Event
}

func newFixture(t *testing.T) *fixture {
	store, err := embedded.Open(t.Context(), "/store", embedded.Options{FS: vfs.NewMem()})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return &fixture{T: t, store: store, out: objstore.Dir(t.TempDir())}
}

func (f *fixture) land(op roster.Op, item uint64, members ...uint64) detail.LoadID {
	e := roster.Event{Item: item, Dim: "member", Op: op, Members: members, Seq: uint64(len(f.events))}
	f.events = append(f.events, e)
	// Not Land: a driver may export the load before that has seen it in the journal.
	id, err := detailtest.Load{Events: []roster.Event{e}}.Commit(f.Context(), f.store)
	must(f, err)
	return id
}

func (f *fixture) exportVia(store detail.Store, out objstore.Store) (export.Result, error) {
	e := export.New(store, out, f.options)
	defer e.Close()
	return e.Export(f.Context())
}

func (f *fixture) export() *release.Manifest {
	f.Helper()
	result, err := f.exportVia(f.store, f.out)
	must(f, err)
	detailtest.Expect(f, "published", f.published(), model.Resolve(f.events))
	return result.Manifest
}

func (f *fixture) published() model.State {
	f.Helper()
	m, err := release.ReadManifest(f.Context(), f.out, 0)
	must(f, err)
	shelf, state := release.NewShelf(f.out, release.CheckWhole), model.NewState()
	defer shelf.Close()
	must(f, errors.Join(shelf.CheckFiles(f.Context(), m.Files())...))
	must(f, shelf.CheckedScan(f.Context(), m, func(c *delta.Change) error {
		state.Add(c.Item, c.Dim, c.Added...)
		return nil
	}))
	return state
}

func (f *fixture) path(name string) string { return filepath.Join(string(f.out), name) }

func multiples(n, of uint64) (members []uint64) {
	for i := range n {
		members = append(members, i*of)
	}
	return members
}

// watched counts what an exporter asks of a store, and can hide pending loads.
type watched struct {
	detail.Store
	hidden           detail.LoadID
	queries, members atomic.Int64
}

func (w *watched) Pending(ctx context.Context) ([]detail.Load, error) {
	loads, err := w.Store.Pending(ctx)
	return slices.DeleteFunc(loads, func(l detail.Load) bool { return l.ID == w.hidden }), err
}

func (w *watched) Aggregate(ctx context.Context, s detail.Selection, span roster.Span, visit func(*detail.Group) error) error {
	w.queries.Add(1)
	return w.Store.Aggregate(ctx, s, span, func(g *detail.Group) error {
		w.members.Add(int64(len(g.Live) + len(g.Dead)))
		return visit(g)
	})
}

func TestBigItem(t *testing.T) {
	f := newFixture(t)
	f.options.Limits, f.options.Release.FileBytes = bigitem.Limits{Items: 1000, Rows: 50_000}, 100_000
	f.land(roster.Add, 5, multiples(300_000, 37)...)
	f.land(roster.Add, 6, 1)
	store := &watched{Store: f.store}
	_, err := f.exportVia(store, f.out)
	if must(t, err); store.queries.Load() != 7 {
		t.Errorf("300,000 members took %d segments", store.queries.Load())
	}

	f.land(roster.Remove, 5, multiples(100, 37*2999)...)
	store = &watched{Store: f.store}
	result, err := f.exportVia(store, f.out)
	must(t, err)
	if m := result.Manifest; store.members.Load() != 100 || m.Removed != 100 || release.Bytes(m.Written()) > 4096 {
		t.Errorf("100 removals fetched %d members and wrote %+v", store.members.Load(), m.Written())
	}

	f.land(roster.Replace, 5, multiples(300_001, 37)...)
	if m := f.export(); m.Added != 101 || m.Removed != 0 {
		t.Errorf("a replace published +%d -%d", m.Added, m.Removed)
	}

	f.land(roster.Delete, 5)
	if m := f.export(); len(m.Change) != 1 || m.Change[0].Rows != 1 || m.Items != 1 {
		t.Errorf("a delete published %+v", m.Change)
	}
}

func TestCompactionRewritesOnlyTouchedFiles(t *testing.T) {
	f := newFixture(t)
	f.options.Release = release.Options{FileBytes: 2000, MaxChain: 3}
	for item := range uint64(20) {
		f.land(roster.Add, item, multiples(1000, 3)...)
	}
	first := f.export()
	var last *release.Manifest
	for member := range uint64(4) {
		f.land(roster.Add, 7, 3*member+1)
		last = f.export()
	}
	fresh := slices.DeleteFunc(slices.Clone(last.Snapshot), func(f release.File) bool { return slices.Contains(first.Snapshot, f) })
	if len(first.Snapshot) != 20 || len(last.Deltas) != 0 || len(fresh) != 1 || len(last.Change) != 1 {
		t.Fatalf("of %d files, %d were rewritten; %d deltas are left", len(first.Snapshot), len(fresh), len(last.Deltas))
	}
}

func TestLoadThatBecomesVisibleLate(t *testing.T) {
	f := newFixture(t)
	f.land(roster.Add, 1, 1)
	f.export()
	late := f.land(roster.Add, 2, 2)
	f.land(roster.Add, 3, 3)
	result, err := f.exportVia(&watched{Store: f.store, hidden: late}, f.out)
	if must(t, err); result.Manifest.Members != 2 {
		t.Fatalf("got %+v", result.Manifest.Totals)
	}
	f.export()
}

// failing is a store whose disk fills, or whose process dies, after some steps.
type failing struct {
	objstore.Store
	steps atomic.Int64
	dies  bool
}

func (s *failing) step(do func() error) error {
	if s.steps.Add(-1) < 0 {
		return syscall.ENOSPC
	}
	return do()
}

func (s *failing) Put(ctx context.Context, path string, data []byte) error {
	return s.step(func() error { return s.Store.Put(ctx, path, data) })
}

func (s *failing) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	if err := s.step(func() error { return s.Store.PutIfAbsent(ctx, path, data) }); err != nil {
		return err
	}
	return s.step(func() error { return nil }) // the reply is lost
}

func (s *failing) Remove(ctx context.Context, path string) error {
	if s.dies && s.steps.Load() < 0 {
		return nil
	}
	return s.Store.Remove(ctx, path)
}

func (s *failing) Write(ctx context.Context, path string, data []byte) error {
	if err := s.step(func() error { return nil }); err != nil {
		return errors.Join(err, s.Store.Write(ctx, path, data[:len(data)/2]))
	}
	return s.Store.Write(ctx, path, data)
}

func TestFailureAtEveryStepLeavesAWholeVersion(t *testing.T) {
	for _, dies := range []bool{false, true} {
		for steps, finished := int64(0), false; !finished; steps++ {
			f := newFixture(t)
			f.options.Release = release.Options{FileBytes: 1, MaxChain: 1}
			f.land(roster.Add, 1, 1, 2)
			f.export()
			f.land(roster.Add, 2, 3)
			f.export()
			before := model.Resolve(f.events)
			f.land(roster.Replace, 1, 2, 4)
			f.land(roster.Add, 3, 5)

			out := &failing{Store: f.out, dies: dies}
			out.steps.Store(steps)
			_, err := f.exportVia(f.store, out)
			if finished = err == nil; finished != (out.steps.Load() >= 0) {
				t.Fatalf("step %d: the failure gave %v", steps, err)
			}
			if got := f.published(); !got.Equal(before) && !got.Equal(model.Resolve(f.events)) {
				t.Fatalf("step %d: half a version shows: %v", steps, got)
			}
			m := f.export()
			if current, err := release.Current(t.Context(), f.out); m.Version != 3 || m.Reset || current != 3 {
				t.Fatalf("step %d: the retry gave %+v, and CURRENT is %d, %v", steps, m, current, err)
			}
		}
	}
}

func TestOfRacingExportersOneWins(t *testing.T) {
	f := newFixture(t)
	f.options.Release.MaxChain = 1 // so that a loser reads files that the winner removes
	for round := range uint64(20) {
		f.land(roster.Add, 1, round)
		var racing sync.WaitGroup
		var published atomic.Int64
		for range 3 {
			racing.Go(func() {
				result, err := f.exportVia(f.store, f.out)
				if err != nil && !errors.Is(err, release.ErrConflict) {
					t.Error(err)
				}
				if result.Published {
					published.Add(1)
				}
			})
		}
		racing.Wait()
		if m := f.export(); published.Load() != 1 || m.Version != round+1 {
			t.Fatalf("round %d: %d published, up to version %d", round, published.Load(), m.Version)
		}
	}
}

func TestDamagedBaseGivesAFullVersion(t *testing.T) {
	manifest := fmt.Sprintf("versions/%020d.json", 2)
	flip := func(path string, at func(size int) int) error {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		data[at(len(data))] ^= 1
		return os.WriteFile(path, data, 0o600)
	}
	for name, damage := range map[string]func(*fixture, *release.Manifest) error{
		"emptied folder":   func(f *fixture, _ *release.Manifest) error { return os.RemoveAll(f.path("")) },
		"missing file":     func(f *fixture, m *release.Manifest) error { return os.Remove(f.path(m.Deltas[0].Path)) },
		"cut file":         func(f *fixture, m *release.Manifest) error { return os.Truncate(f.path(m.Snapshot[0].Path), 100) },
		"missing manifest": func(f *fixture, _ *release.Manifest) error { return os.Remove(f.path(manifest)) },
		"flipped manifest": func(f *fixture, _ *release.Manifest) error {
			return flip(f.path(manifest), func(size int) int { return size / 2 })
		},
		"flipped page": func(f *fixture, m *release.Manifest) error {
			return flip(f.path(m.Snapshot[0].Path), func(size int) int { return size / 2 })
		},
		"flipped footer": func(f *fixture, m *release.Manifest) error {
			return flip(f.path(m.Snapshot[0].Path), func(size int) int { return size - 100 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.land(roster.Add, 1, multiples(4000, 5)...)
			f.export()
			f.land(roster.Add, 2, 1)
			must(t, damage(f, f.export()))
			f.land(roster.Remove, 1, 5)
			if m := f.export(); !m.Reset || m.Version != 3 || len(m.Change) > 0 {
				t.Fatalf("got %+v", m)
			}
		})
	}
}

func TestAnotherStoreNeedsForce(t *testing.T) {
	f, other := newFixture(t), newFixture(t)
	f.land(roster.Add, 1, 1, 2)
	f.land(roster.Add, 9, 9)
	f.export()
	other.out = f.out
	other.land(roster.Add, 1, 2, 3)
	if _, err := other.exportVia(other.store, other.out); !errors.Is(err, export.ErrForeignStore) {
		t.Fatalf("got %v", err)
	}
	f.export()
	other.options.Force = true
	if m := other.export(); m.Version != 2 || m.Reset || m.Added != 1 || m.Removed != 2 {
		t.Fatalf("got %+v", m)
	}
}

func TestResetThatDiesBeforeMovingThePointer(t *testing.T) {
	f := newFixture(t)
	f.land(roster.Add, 1, 1)
	f.export()
	f.land(roster.Add, 1, 2)
	f.export()
	must(t, os.Remove(f.path(fmt.Sprintf("versions/%020d.json", 2))))
	must(t, release.PointTo(t.Context(), f.out, 1))
	f.land(roster.Add, 1, 3)
	out := &failing{Store: f.out}
	out.steps.Store(3) // the snapshot, the manifest and its reply
	if _, err := f.exportVia(f.store, out); err == nil {
		t.Fatal("the pointer was written")
	}
	if m := f.export(); m.Version != 3 {
		t.Fatalf("got %+v", m)
	}
}

type flaky struct{ objstore.Store }

func (s flaky) Open(ctx context.Context, path string) (objstore.Object, error) {
	if filepath.Ext(path) == ".parquet" {
		return nil, syscall.ECONNRESET
	}
	return s.Store.Open(ctx, path)
}

func TestAFailedReadIsNotDamage(t *testing.T) {
	f := newFixture(t)
	f.land(roster.Add, 1, 1)
	f.export()
	f.land(roster.Add, 1, 2)
	if _, err := f.exportVia(f.store, flaky{f.out}); !errors.Is(err, syscall.ECONNRESET) {
		t.Fatalf("got %v", err)
	}
	if m := f.export(); m.Reset {
		t.Fatalf("got %+v", m)
	}
}

// interrupted lands a load just before the first aggregation, and like a remote
// store cannot hide it.
type interrupted struct {
	detail.Store
	land func()
}

func (s interrupted) Aggregate(ctx context.Context, selection detail.Selection, span roster.Span, visit func(*detail.Group) error) error {
	s.land()
	selection.At = nil
	return s.Store.Aggregate(ctx, selection, span, visit)
}

func TestMembersThatLandDuringAnExportHaveNames(t *testing.T) {
	f := newFixture(t)
	f.land(roster.Add, 1, 1)
	f.export()
	f.land(roster.Delete, 1)
	late := roster.Name{Dim: "tag", ID: roster.StringID([]byte("late")), Text: []byte("late")}
	result, err := f.exportVia(interrupted{f.store, sync.OnceFunc(func() {
		stage, commit, err := detailtest.Load{
			Events: []roster.Event{{Item: 1, Dim: "tag", Members: []uint64{late.ID}, Seq: 9}}, Extra: roster.Batch{Names: []roster.Name{late}},
		}.Stage(t.Context(), f.store)
		if err == nil {
			_, err = stage.Commit(t.Context(), commit)
		}
		if err != nil {
			t.Error(err)
		}
	})}, f.out)
	must(t, err)
	shelf := release.NewShelf(f.out, release.CheckWhole)
	defer shelf.Close()
	if m := result.Manifest; m.Members != 1 || m.Schema.TypeOf("tag") != roster.String {
		t.Fatalf("got %+v", m)
	}
	must(t, shelf.CheckContent(t.Context(), result.Manifest))
}
