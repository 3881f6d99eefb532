package export_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// newRebuild has ten items that make ten tasks, and a clock that the test moves.
func newRebuild(t *testing.T) (*fixture, *time.Time) {
	f, now := newFixture(t), time.Now()
	f.options = export.Options{Workers: 1, Limits: bigitem.Limits{Items: 1, Rows: 1000}, PieceRows: 20, Now: func() time.Time { return now }}
	for item := range uint64(10) {
		f.land(roster.Add, item, multiples(10, 3)...)
	}
	f.export()
	return f, &now
}

func (f *fixture) exporter(store detail.Store, out objstore.Store) *export.Exporter {
	e := export.New(store, out, f.options)
	f.Cleanup(e.Close)
	return e
}

func (f *fixture) build(share export.Share) *export.Plan {
	f.Helper()
	p, err := f.exporter(f.store, f.out).Build(f.Context(), share)
	must(f, err)
	return p
}

func (f *fixture) finishPlans() {
	f.Helper()
	must(f, f.exporter(f.store, f.out).FinishPlans(f.Context()))
	detailtest.Expect(f, "published", f.published(), model.Resolve(f.events))
}

func (f *fixture) newest() uint64 {
	version, err := release.Newest(f.Context(), f.out)
	must(f, err)
	return version
}

// litter lists the plans, and the Parquet files that no version names.
func (f *fixture) litter() (paths []string) {
	must(f, fs.WalkDir(os.DirFS(string(f.out)), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".parquet") || strings.HasPrefix(path, "plans/") {
			paths = append(paths, path)
		}
		return err
	}))
	for version := range f.newest() {
		m, err := release.ReadManifest(f.Context(), f.out, version+1)
		must(f, err)
		for _, file := range m.Files() {
			_, err := os.Stat(f.path(file.Path))
			must(f, err)
			paths = slices.DeleteFunc(paths, func(path string) bool { return path == file.Path })
		}
	}
	return paths
}

func TestAShareGoesOnWhereItStopped(t *testing.T) {
	f, _ := newRebuild(t)
	out := &failing{Store: f.out, dies: true}
	out.steps.Store(9)
	if _, err := f.exporter(f.store, out).Build(t.Context(), export.Share{Workers: 1}); err == nil {
		t.Fatal("it did not stop")
	}
	for _, most := range []int64{9, 0} {
		store := &watched{Store: f.store}
		_, err := f.exporter(store, f.out).Build(t.Context(), export.Share{Workers: 1})
		if must(t, err); store.queries.Load() > most {
			t.Fatalf("it took %d queries", store.queries.Load())
		}
	}
	if f.finishPlans(); f.newest() != 2 || len(f.litter()) != 1 {
		t.Fatalf("version %d, with %v", f.newest(), f.litter())
	}
}

func TestARunNeverTakesAnEarlierOnesShares(t *testing.T) {
	f, now := newRebuild(t)
	first := f.build(export.Share{Workers: 2})
	if f.build(export.Share{Worker: 1, Workers: 2}).ID != first.ID || f.build(export.Share{Workers: 2, Run: "a"}).ID == first.ID {
		t.Fatal("the workers have joined the wrong plans")
	}
	f.finishPlans()
	second := f.build(export.Share{Workers: 2})
	*now = now.Add(2 * time.Hour)
	third := f.build(export.Share{Worker: 1, Workers: 2})
	if f.finishPlans(); second.ID == first.ID || third.ID == second.ID || f.newest() != 2 {
		t.Fatalf("the plans are %s, %s and %s, and the version is %d", first.ID, second.ID, third.ID, f.newest())
	}
	if _, err := f.exporter(f.store, f.out).Build(t.Context(), export.Share{Workers: 3, Run: "a"}); !errors.Is(err, roster.ErrInput) {
		t.Fatal(err)
	}
	*now = now.Add(25 * time.Hour)
	if f.finishPlans(); len(f.litter()) > 0 {
		t.Fatal(f.litter())
	}
}

func TestADamagedShareIsNotCommitted(t *testing.T) {
	for pattern, damage := range map[string]func(files []string) error{
		"*.parquet":    func(files []string) error { return os.Truncate(files[0], 10) },
		"piece-0.json": func(files []string) error { return os.WriteFile(files[0], []byte("{}"), 0o666) },
		"piece-*.json": func(files []string) error { return errors.Join(os.Remove(files[1]), os.Link(files[0], files[1])) },
	} {
		f, _ := newRebuild(t)
		f.build(export.Share{Workers: 2})
		p := f.build(export.Share{Worker: 1, Workers: 2})
		files, _ := filepath.Glob(f.path(release.PlanDir(p.ID) + "/" + pattern))
		must(t, damage(files))
		if _, err := f.exporter(f.store, f.out).Finish(t.Context(), p); err == nil || !strings.Contains(err.Error(), "/2 again") || f.newest() != 1 {
			t.Fatal(pattern, err)
		}
		f.build(export.Share{Workers: 2})
		f.build(export.Share{Worker: 1, Workers: 2})
		if f.finishPlans(); f.newest() != 2 {
			t.Fatal("it was not committed")
		}
	}
}

func TestARebuildThatDiesAtAnyStepIsCommittedOnceAndKeepsItsFiles(t *testing.T) {
	for steps, err := int64(0), errors.ErrUnsupported; err != nil; steps++ {
		f, now := newRebuild(t)
		p := f.build(export.Share{Workers: 1})
		f.land(roster.Remove, 3, 3)
		out := &failing{Store: f.out, dies: true}
		out.steps.Store(steps)
		_, err = f.exporter(f.store, out).Finish(t.Context(), p)
		f.finishPlans()
		*now = now.Add(25 * time.Hour)
		if f.finishPlans(); f.newest() != 2 || len(f.litter()) > 0 {
			t.Fatalf("after %d steps: version %d, with %v", steps, f.newest(), f.litter())
		}
	}
}

// uncounted has lost all its pre-counts but one.
type uncounted struct{ detail.Store }

func (uncounted) Counts(_ context.Context, _ detail.Selection, _ detail.Items, visit func(roster.Key, uint64)) error {
	visit(roster.Key{Item: 5}, 1)
	return nil
}

func TestUncountedItemsAreNotMissed(t *testing.T) {
	f, _ := newRebuild(t)
	f.land(roster.Add, roster.MaxID, roster.MaxID)
	for worker := range 4 {
		_, err := f.exporter(uncounted{f.store}, f.out).Build(t.Context(), export.Share{Worker: worker, Workers: 4})
		must(t, err)
	}
	f.finishPlans()
}
