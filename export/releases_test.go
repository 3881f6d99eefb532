package export_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// operated is a dataset that an operator rolls back, resumes, reshards, tags and seeds.
// Its events come in order, so the model is their effect so far.
type operated struct {
	newStore func(*rapid.T) detail.Store
	store    detail.Store
	out      objstore.Dir
	options  export.Options
	exporter *export.Exporter
	now      time.Time

	seq              uint64
	stored, served   model.State
	pinned           bool
	deletedAfter     map[uint64]uint64 // by item: the newest version when it was last deleted
	versions         map[uint64]model.State
	tags             map[uint64]bool
	newest, seededAt uint64
}

func clone(s model.State) model.State {
	return model.State{Members: maps.Clone(s.Members), Attrs: maps.Clone(s.Attrs)}
}

func after(s model.State, e roster.Event) model.State {
	events := []roster.Event{e}
	for set, members := range s.Members {
		events = append(events, roster.Event{Item: set.Item, Dim: set.Dim, Members: members})
	}
	for item, json := range s.Attrs {
		events = append(events, roster.Event{Item: item, Op: roster.Set, Attrs: roster.Attrs{JSON: []byte(json)}})
	}
	return model.Resolve(events)
}

func (o *operated) restart(t *rapid.T) {
	if o.exporter != nil {
		o.exporter.Close()
	}
	o.options.Policy.Shards = rapid.SampledFrom([]int{0, 0, 1, 2, 3, 11}).Draw(t, "shards")
	o.exporter = export.New(o.store, o.out, o.options)
	_, err := o.exporter.Export(t.Context())
	must(t, err)
}

// load may have a delete and what recreates its item.
func (o *operated) load(t *rapid.T) {
	events := model.Events(slices.Concat(model.AllOps, []roster.Op{roster.Delete, roster.Set}), 0, 2).Draw(t, "events")
	for i := range events {
		e := &events[i]
		o.seq += 2 // a discard takes the counter in between
		e.Seq = o.seq
		if o.stored = after(o.stored, *e); e.Op == roster.Delete {
			o.deletedAfter[e.Item] = o.newest
		}
	}
	for _, e := range events {
		if !o.pinned || e.Op == roster.Delete || e.Attrs.Paused && o.stored.Attrs[e.Item] == string(e.Attrs.JSON) {
			o.served = after(o.served, e)
		}
	}
	detailtest.Load{Events: events}.Land(t, o.store)
	_, err := o.exporter.ExportPaced(t.Context(), export.Pace{})
	must(t, err)
}

func (o *operated) rollback(t *rapid.T) {
	numbers, err := release.Versions(t.Context(), o.out)
	must(t, err)
	if len(numbers) == 0 {
		return
	}
	target := rapid.SampledFrom(numbers).Draw(t, "target")
	if target < o.seededAt { // the files do not tell a seeded store what was deleted
		if _, err := o.exporter.Rollback(t.Context(), target, false); !errors.Is(err, release.ErrHeld) {
			t.Fatalf("got %v", err)
		}
		return
	}
	want := clone(o.versions[target])
	for _, item := range model.Items {
		if o.deletedAfter[item] >= target {
			want = after(want, roster.Event{Item: item, Op: roster.Delete, Seq: 1})
		}
		if attrs, _ := roster.ParseAttrs([]byte(o.stored.Attrs[item])); attrs.Paused {
			want.Attrs[item] = o.stored.Attrs[item]
		}
	}
	r, err := o.exporter.Rollback(t.Context(), target, false)
	if must(t, err); r.Manifest.Version != o.newest+1 || r.Manifest.Reset || r.Manifest.Pin.Version != target {
		t.Fatalf("got %+v", r.Manifest)
	}
	o.served, o.pinned = want, true
}

func (o *operated) resume(t *rapid.T) {
	if rapid.Bool().Draw(t, "discard") {
		_, err := o.exporter.Undo(t.Context())
		must(t, err)
		o.stored = clone(o.served)
	}
	result, err := o.exporter.Resume(t.Context())
	if must(t, err); result.Published != o.pinned {
		t.Fatalf("pinned: %v; got %+v", o.pinned, result)
	}
	o.served, o.pinned = clone(o.stored), false
}

func (o *operated) rebuild(t *rapid.T) {
	if _, err := o.exporter.Rebuild(t.Context()); !o.pinned {
		must(t, err)
	} else if !errors.Is(err, export.ErrPinned) {
		t.Fatalf("got %v", err)
	}
}

func (o *operated) upkeep(t *rapid.T) {
	if o.newest > 0 && rapid.Bool().Draw(t, "tag") {
		must(t, release.PutTag(t.Context(), o.out, fmt.Sprint("v", o.newest), o.newest))
		o.tags[o.newest] = true
	}
	o.now = o.now.Add(rapid.SampledFrom([]time.Duration{time.Hour, 30 * time.Hour}).Draw(t, "time"))
	must(t, errors.Join(o.store.Tidy(t.Context()), o.exporter.Compact(t.Context()), o.exporter.Retain(t.Context())))
}

func (o *operated) loseStore(t *rapid.T) {
	if o.newest == 0 {
		return
	}
	o.exporter.Close()
	o.store = o.newStore(t)
	o.exporter = export.New(o.store, o.out, o.options)
	result, _, err := o.exporter.Seed(t.Context())
	must(t, err)
	o.stored, o.seededAt = clone(o.served), result.Manifest.Version
}

func contentOf(t *rapid.T, out objstore.Reader, m *release.Manifest) model.State {
	shelf, state := release.NewShelf(out, release.CheckWhole), model.NewState()
	defer shelf.Close()
	must(t, errors.Join(shelf.CheckFiles(t.Context(), m.Files())...))
	must(t, shelf.CheckShards(t.Context(), m))
	must(t, shelf.CheckedScan(t.Context(), m, func(c *delta.Change) error {
		state.Add(c.Item, c.Dim, c.Added...)
		return nil
	}))
	must(t, shelf.Texts(t.Context(), m.Attrs.Files).Each(func(item uint64, json []byte) error {
		if json != nil {
			state.Attrs[item] = string(json)
		}
		return nil
	}))
	return state
}

func (o *operated) check(t *rapid.T) {
	m := o.exporter.Newest()
	if m == nil {
		return
	}
	detailtest.Expect(t, "the newest version", contentOf(t, o.out, m), o.served)
	if shards := o.options.Policy.Shards; (m.Pin != nil) != o.pinned || m.Reset || shards > 0 && max(len(m.Shards), 1) != shards {
		t.Fatalf("got %+v", m)
	}
	for o.newest < m.Version {
		o.newest++
		o.versions[o.newest] = clone(o.served)
	}
	if found, err := o.exporter.Compare(t.Context()); err != nil || found.Count > 0 {
		t.Fatalf("the store and the files disagree: %v, %v", found, err)
	}
}

// checkKept also compares each kept version with the one before.
func (o *operated) checkKept(t *rapid.T) {
	numbers, err := release.Versions(t.Context(), o.out)
	must(t, err)
	shelf := release.NewShelf(o.out, release.CheckParts)
	defer shelf.Close()
	before := &release.Manifest{}
	for _, number := range numbers {
		m, err := release.ReadManifest(t.Context(), o.out, number)
		must(t, err)
		was, is := o.versions[before.Version], o.versions[number]
		detailtest.Expect(t, fmt.Sprint("version ", number), contentOf(t, o.out, m), is)
		effect, err := release.EffectOf(t.Context(), release.Side{Manifest: before, Shelf: shelf}, release.Side{Manifest: m, Shelf: shelf}, 2)
		if must(t, err); effect.Added != missing(is, was) || effect.Removed != missing(was, is) || before.Items+effect.AddedItems-effect.RemovedItems != m.Items {
			t.Fatalf("from version %d to %d: %+v", before.Version, number, effect)
		}
		delete(o.tags, number)
		before = m
	}
	if len(o.tags) > 0 {
		t.Fatalf("tagged versions were deleted: %v", o.tags)
	}
}

func TestAnyOperations(t *testing.T) { anyOperations(t, newEmbedded) }

func TestAnyOperationsOnDoris(t *testing.T) { anyOperations(t, dorisStores(t)) }

func anyOperations(t *testing.T, newStore func(*rapid.T) detail.Store) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		out, err := os.MkdirTemp(root, "")
		must(t, err)
		defer os.RemoveAll(out)
		o := &operated{
			newStore: newStore, store: newStore(t), out: objstore.Dir(out), now: time.Now(), stored: model.NewState(), served: model.NewState(),
			deletedAfter: map[uint64]uint64{}, versions: map[uint64]model.State{}, tags: map[uint64]bool{},
		}
		o.options = export.Options{Now: func() time.Time { return o.now }, Release: release.Options{
			FileBytes: rapid.SampledFrom([]int{200, 0, 0}).Draw(t, "file bytes"), RowMembers: rapid.SampledFrom([]int{1, 0}).Draw(t, "row members"), MaxChain: 2,
		}}
		o.restart(t)
		defer func() { o.exporter.Close() }()
		steps := slices.Concat(slices.Repeat([]func(*rapid.T){o.load}, 12), []func(*rapid.T){o.rollback, o.rollback, o.resume, o.resume, o.upkeep, o.upkeep, o.restart, o.rebuild, o.loseStore})
		for range rapid.IntRange(15, 35).Draw(t, "steps") {
			steps[rapid.Uint32().Draw(t, "step")*2654435761>>16%uint32(len(steps))](t)
			o.check(t)
		}
		o.checkKept(t)
	})
}
