package reader_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

var quiet = slog.New(slog.DiscardHandler)

// site publishes events, with a clock that makes each version a day older than the next.
type site struct {
	*testing.T
	store   detail.Store
	out     objstore.Dir
	options export.Options
	now     time.Time
	seq     uint64
}

func newSite(t *testing.T) *site {
	store, err := embedded.Open(t.Context(), "/store", embedded.Options{FS: vfs.NewMem()})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	s := &site{T: t, store: store, out: objstore.Dir(t.TempDir()), now: time.Now().AddDate(-1, 0, 0)}
	s.options = export.Options{Now: func() time.Time { return s.now }, Log: quiet, Force: true}
	return s
}

// publish returns the newest manifest.
func (s *site) publish(events ...roster.Event) *release.Manifest {
	detailtest.Load{Events: events, BatchEvents: 1000}.Land(s, s.store)
	s.now = s.now.Add(25 * time.Hour)
	exporter := export.New(s.store, s.out, s.options)
	defer exporter.Close()
	_, err := exporter.Export(s.Context())
	must(s, err)
	m, _ := release.ReadManifest(s.Context(), s.out, 0) // nil while nothing is published
	return m
}

// replace publishes the members of item 1.
func (s *site) replace(members ...uint64) *release.Manifest {
	s.seq++
	return s.publish(roster.Event{Item: 1, Dim: "member", Op: roster.Replace, Members: members, Seq: s.seq})
}

func (s *site) retain() {
	m, err := release.ReadManifest(s.Context(), s.out, 0)
	must(s, err)
	none := func(context.Context) ([]string, []uint64, error) { return nil, nil, nil }
	must(s, (&release.Retention{Out: s.out}).Run(s.Context(), s.now, release.InUse{From: m.Version, Plans: none}))
}

func (s *site) path(name string) string { return filepath.Join(string(s.out), name) }

func (s *site) open(from objstore.Reader, options reader.Options) *reader.Reader {
	s.Helper()
	options.Log = quiet
	r, err := reader.OpenWith(s.Context(), from, options)
	must(s, err)
	return r
}

func (s *site) openLazy(from objstore.Reader, options reader.Options) *reader.Lazy {
	s.Helper()
	options.Log = quiet
	l, err := reader.OpenLazy(s.Context(), from, options)
	must(s, err)
	s.Cleanup(l.Close)
	return l
}

// watched notes which data files are opened, and can be down.
type watched struct {
	objstore.Reader
	down atomic.Bool

	mu     sync.Mutex
	opened []string
}

var errDown = errors.New("the store is down")

func (w *watched) Open(ctx context.Context, path string) (objstore.Object, error) {
	if w.down.Load() {
		return nil, errDown
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if filepath.Ext(path) == ".parquet" {
		w.opened = append(w.opened, path)
	}
	return w.Reader.Open(ctx, path)
}

func (w *watched) Size(ctx context.Context, path string) (int64, error) {
	if w.down.Load() {
		return 0, errDown
	}
	return w.Reader.Size(ctx, path)
}

// take returns the files that were opened since its last call, sorted.
func (w *watched) take() (opened []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	opened, w.opened = w.opened, nil
	slices.Sort(opened)
	return opened
}

func pathsOf(files []release.File) (paths []string) {
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	slices.Sort(paths)
	return paths
}

func shardOf(state model.State, shard, shards int) model.State {
	own := model.NewState()
	maps.Copy(own.Attrs, state.Attrs)
	for set, members := range state.Members {
		for _, member := range members {
			if release.ShardOf(member, max(shards, 1)) == shard {
				own.Add(set.Item, set.Dim, member)
			}
		}
	}
	return own
}

// stateOf reads a version, and holds its other lookups against its members.
func stateOf(t *testing.T, v *reader.Version, items, probes []uint64) model.State {
	t.Helper()
	state, theirs := model.NewState(), roaring64.BitmapOf(probes...)
	for item := range v.Items() {
		for _, dim := range v.Dims(item) {
			state.Add(item, dim, slices.Collect(v.Lookup(item, dim).Members())...)
		}
	}
	for _, item := range items {
		if attrs := v.Attrs(item); attrs != nil {
			state.Attrs[item] = string(attrs)
		}
		for _, dim := range model.Dims {
			set := v.Lookup(item, dim)
			expectLookups(t, state.Members[model.Set{Item: item, Dim: dim}], probes, set.Count(), set.Bitmap(), set.Intersect(theirs), set.Contains)
		}
	}
	return state
}

// lazyStateOf is stateOf for the items that are given.
func lazyStateOf(t *testing.T, v *reader.LazyVersion, items, probes []uint64) (model.State, error) {
	t.Helper()
	ctx, state := t.Context(), model.NewState()
	for _, item := range items {
		attrs, attrsErr := v.Attrs(ctx, item)
		dims, err := v.Dims(ctx, item)
		if err = errors.Join(attrsErr, err); err != nil {
			return state, err
		}
		if attrs != nil {
			state.Attrs[item] = string(attrs)
		}
		for _, dim := range model.Dims {
			var members []uint64
			for member, err := range v.Members(ctx, item, dim) {
				if members = append(members, member); err != nil {
					return state, err
				}
			}
			count, countErr := v.Count(ctx, item, dim)
			all, allErr := v.Bitmap(ctx, item, dim)
			both, err := v.Intersect(ctx, item, dim, roaring64.BitmapOf(probes...))
			held := map[uint64]bool{}
			for i := 0; i < len(probes) && err == nil; i++ {
				held[probes[i]], err = v.Contains(ctx, item, dim, probes[i])
			}
			if err = errors.Join(countErr, allErr, err); err != nil {
				return state, err
			}
			if state.Add(item, dim, members...); slices.Contains(dims, dim) != (len(members) > 0) {
				t.Fatalf("item %d has dimensions %q, and %d members in %q", item, dims, len(members), dim)
			}
			expectLookups(t, members, probes, count, all, both, func(member uint64) bool { return held[member] })
		}
	}
	return state, nil
}

func expectLookups(t *testing.T, members, probes []uint64, count uint64, all, both *roaring64.Bitmap, contains func(uint64) bool) {
	t.Helper()
	want := roaring64.New()
	for _, probe := range probes {
		_, held := slices.BinarySearch(members, probe)
		if contains(probe) != held {
			t.Fatalf("Contains(%d) is not %v", probe, held)
		} else if held {
			want.Add(probe)
		}
	}
	if count != uint64(len(members)) || !slices.Equal(all.ToArray(), members) || !slices.Equal(both.ToArray(), want.ToArray()) {
		t.Fatalf("%d members count as %d, or their bitmap or intersection differs", len(members), count)
	}
}
