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
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// aging is a fixture whose clock the test moves.
type aging struct {
	*fixture
	now time.Time
	e   *export.Exporter
}

func newAging(t *testing.T) *aging {
	a := &aging{fixture: newFixture(t), now: time.Now()}
	a.options = export.Options{Now: func() time.Time { return a.now }, Release: release.Options{MaxChain: 3}}
	a.e = a.exporter(a.store, a.out)
	return a
}

// churn publishes versions a day apart, so that only the latest are kept for their own sake.
func (a *aging) churn(versions int) {
	for range versions {
		a.now = a.now.Add(25 * time.Hour)
		a.land(roster.Add, 1, uint64(len(a.events)))
		_, err := a.e.Export(a.Context())
		must(a, err)
	}
}

// kept checks that each version is whole, and returns them and the files that none names.
func (a *aging) kept() (versions []uint64, unnamed []string) {
	a.Helper()
	versions, err := release.Versions(a.Context(), a.out)
	must(a, err)
	named := map[string]bool{}
	for _, version := range versions {
		m, err := release.ReadManifest(a.Context(), a.out, version)
		must(a, err)
		must(a, release.NewShelf(a.out, release.CheckParts).Present(a.Context(), m.Files()))
		for _, f := range m.Files() {
			named[a.path(f.Path)] = true
		}
	}
	must(a, filepath.WalkDir(a.path("data"), func(path string, _ fs.DirEntry, err error) error {
		if inside, _ := os.ReadDir(path); !named[path] && len(inside) == 0 {
			unnamed = append(unnamed, path)
		}
		return err
	}))
	return versions, unnamed
}

func (a *aging) ack(name string, version uint64, canary bool) release.Ack {
	m, err := release.ReadManifest(a.Context(), a.out, version)
	must(a, err)
	ack := release.Ack{Format: release.AckFormat, Name: name, Canary: canary, Version: version, Manifest: m.Checksum, Digest: m.Digest, At: a.now, Expires: a.now.Add(time.Minute)}
	must(a, release.PutAck(a.Context(), a.out, ack))
	return ack
}

func TestRetentionKeepsWhatIsNeededAndNoMore(t *testing.T) {
	a := newAging(t)
	a.churn(2)
	_, err := a.e.Rebuild(t.Context())
	must(t, err)
	a.churn(27)
	a.ack("dead", 7, false)
	a.now = a.now.Add(time.Hour)
	a.ack("live", 5, false)
	must(t, release.PutTag(t.Context(), a.out, "audited", 2))
	must(t, a.out.Write(t.Context(), "data/9/left-by-a-crash.parquet", nil))
	must(t, a.out.Write(t.Context(), "data/rebuild-abandoned/snapshot.parquet", nil))
	plan := a.build(export.Share{Worker: 0, Workers: 2})
	must(t, a.e.Retain(t.Context()))
	versions, unnamed := a.kept()
	unnamed = slices.DeleteFunc(unnamed, func(path string) bool { return strings.Contains(path, plan.ID) })
	if acks, _ := release.Acks(t.Context(), a.out); len(versions) != 12 || !slices.Equal(versions[:3], []uint64{2, 5, 21}) || len(unnamed) > 0 || len(acks) != 1 {
		t.Fatalf("kept %v, %v and %v", versions, unnamed, acks)
	}
	a.build(export.Share{Worker: 1, Workers: 2})
	a.finishPlans()

	must(t, release.DeleteTag(t.Context(), a.out, "audited"))
	a.churn(11)
	must(t, a.e.Retain(t.Context()))
	if versions, unnamed = a.kept(); len(versions) != 10 || len(unnamed) > 0 {
		t.Fatalf("kept %v and %v", versions, unnamed)
	}
}

func TestRetentionCanBeTurnedOffForEveryProcess(t *testing.T) {
	a := newAging(t)
	a.options.Policy.KeepSeconds = -1
	a.land(roster.Add, 2, 2)
	a.export()
	a.churn(15)
	must(t, a.e.Retain(t.Context()))
	if versions, _ := a.kept(); len(versions) != 16 {
		t.Fatalf("kept %v", versions)
	}
}

type failingToRemove struct{ failing }

func (s *failingToRemove) Remove(ctx context.Context, path string) error {
	return s.step(func() error { return s.Store.Remove(ctx, path) })
}

func TestRetentionSurvivesAFailureAtEveryStep(t *testing.T) {
	a := newAging(t)
	a.churn(20)
	for steps := int64(0); ; steps++ {
		out := &failingToRemove{failing{Store: a.out}}
		e := a.exporter(a.store, out)
		_, err := e.Export(t.Context())
		must(t, err)
		out.steps.Store(steps)
		err = e.Retain(t.Context())
		if versions, unnamed := a.kept(); err == nil && (len(versions) != 10 || len(unnamed) > 0 || steps < 3) {
			t.Fatalf("after %d steps, kept %v and %v", steps, versions, unnamed)
		} else if err == nil {
			return
		}
	}
}

// meddled runs something before the first write or removal of a manifest.
type meddled struct {
	objstore.Store
	before func()
}

func (m *meddled) meddle(path string) {
	if before := m.before; before != nil && strings.HasPrefix(path, "versions/") {
		m.before = nil
		before()
	}
}

func (m *meddled) Remove(ctx context.Context, path string) error {
	m.meddle(path)
	return m.Store.Remove(ctx, path)
}

func (m *meddled) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	m.meddle(path)
	return m.Store.PutIfAbsent(ctx, path, data)
}

func TestTagThatRacesWithRetention(t *testing.T) {
	a := newAging(t)
	out := &meddled{Store: a.out}
	a.e = a.exporter(a.store, out)
	a.churn(20)
	out.before = func() { must(t, release.PutTag(t.Context(), a.out, "late", 3)) }
	must(t, a.e.Retain(t.Context()))
	if versions, _ := a.kept(); versions[0] != 3 || versions[1] != 11 {
		t.Fatalf("kept %v", versions)
	}
	if err := release.PutTag(t.Context(), a.out, "later", 4); !errors.Is(err, release.ErrNoVersion) {
		t.Fatalf("got %v", err)
	}
}

func TestStalledWriterTakesNoFreedNumber(t *testing.T) {
	a := newAging(t)
	a.churn(1)
	must(t, release.PutTag(t.Context(), a.out, "first", 1))
	a.land(roster.Add, 2, 2)
	_, err := a.exportVia(a.store, &meddled{Store: a.out, before: func() {
		a.churn(20)
		must(t, a.e.Retain(t.Context()))
	}})
	if versions, _ := a.kept(); !errors.Is(err, release.ErrConflict) || slices.Contains(versions, 2) {
		t.Fatalf("got %v, and the versions %v", err, versions)
	}
	// Nor does a pointer that it sets back lead into a gap.
	must(t, a.out.Put(t.Context(), "CURRENT", []byte(`{"version":1}`)))
	detailtest.Expect(t, "published", a.published(), model.Resolve(a.events))
}

func TestRetentionSparesAnExportUnderWay(t *testing.T) {
	a := newAging(t)
	a.churn(1)
	done := a.e.Keep()
	a.churn(20)
	must(t, a.e.Retain(t.Context()))
	during, _ := a.kept()
	done()
	must(t, a.e.Retain(t.Context()))
	if after, _ := a.kept(); len(during) != 21 || len(after) != 10 {
		t.Fatalf("kept %v, and then %v", during, after)
	}
}

func TestCanary(t *testing.T) {
	a := newAging(t)
	a.options.Policy.Canary = release.CanaryAuto
	a.e = a.exporter(a.store, a.out)
	expect := func(want uint64) {
		t.Helper()
		_, err := release.PromoteAcknowledged(t.Context(), a.out, a.e.Newest(), a.now)
		stable, stableErr := release.Stable(t.Context(), a.out, a.e.Newest())
		if must(t, errors.Join(err, stableErr)); stable != want {
			t.Fatalf("version %d is stable, want %d", stable, want)
		}
	}
	remove := func(item uint64) {
		a.land(roster.Delete, item)
		_, _, err := a.e.ExportUrgent(t.Context(), nil, []uint64{item})
		must(t, err)
	}
	a.land(roster.Add, 2, 2)
	a.land(roster.Add, 3, 3)
	a.churn(1)
	expect(1)
	remove(2)
	expect(2)
	a.churn(15)
	remove(3)
	a.ack("not-a-canary", 18, false)
	must(t, a.e.Retain(t.Context()))
	if versions, _ := a.kept(); versions[0] != 2 {
		t.Fatalf("kept %v", versions)
	}
	expect(2)

	a.ack("one", 18, true)
	wrong := a.ack("two", 17, true)
	wrong.Digest++
	must(t, release.PutAck(t.Context(), a.out, wrong))
	expect(2)
	a.ack("two", 17, true)
	expect(17)
	_, err := a.e.Rollback(t.Context(), 16, false)
	must(t, err)
	expect(19)
}

func TestPinOutlastsDamage(t *testing.T) {
	a := newAging(t)
	a.churn(3)
	r, err := a.e.Rollback(t.Context(), 1, false)
	must(t, err)
	must(t, os.Truncate(a.path(release.ManifestPath(r.Manifest.Version-1)), 9)) // no concern of the next version
	a.land(roster.Delete, 1)
	must(t, os.Remove(a.path(r.Manifest.Change[0].Path)))
	must(t, os.Remove(a.path(r.Manifest.Snapshot[0].Path)))
	if _, err = a.exportVia(a.store, a.out); !errors.Is(err, export.ErrPinned) || a.newest() != 4 {
		t.Fatalf("got %v", err)
	}
	if result, err := a.e.Resume(t.Context()); err != nil || !result.Manifest.Reset || result.Manifest.Pin != nil {
		t.Fatalf("got %+v, %v", result.Manifest, err)
	}
}

func TestRollbackOverADamagedVersion(t *testing.T) {
	a := newAging(t)
	a.churn(2)
	want := a.published()
	a.churn(1)
	damaged := a.e.Newest().Change[0]
	must(t, os.WriteFile(a.path(damaged.Path), make([]byte, damaged.Bytes), 0o666))
	r, err := a.e.Rollback(t.Context(), 2, false)
	if must(t, err); !r.Manifest.Reset || len(r.Manifest.Change) > 0 || r.Manifest.Pin == nil {
		t.Fatalf("got %+v", r.Manifest)
	}
	detailtest.Expect(t, "published", a.published(), want)
}

func TestPinOutlastsItsManifest(t *testing.T) {
	for _, lost := range []string{release.ManifestPath(4), ""} {
		a := newAging(t)
		a.churn(3)
		_, err := a.e.Rollback(t.Context(), 1, false)
		must(t, errors.Join(err, os.RemoveAll(a.path(lost))))
		a.land(roster.Add, 2, 2)
		_, exportErr := a.exportVia(a.store, a.out)
		if _, err = a.e.Rebuild(t.Context()); !errors.Is(exportErr, export.ErrPinned) || !errors.Is(err, export.ErrPinned) {
			t.Fatalf("without %q, got %v and %v", lost, exportErr, err)
		}
		_, err = a.e.Resume(t.Context())
		must(t, errors.Join(err, os.RemoveAll(a.path(""))))
		a.export()
	}
}

// late lands something once the members have been read.
type late struct {
	detail.Store
	land func()
}

func (l *late) Counts(ctx context.Context, s detail.Selection, items detail.Items, visit func(roster.Key, uint64)) error {
	if land := l.land; land != nil && s.All {
		l.land = nil
		land()
	}
	return l.Store.Counts(ctx, s, items, visit)
}

func TestDiscardUndoesNoDeleteThatComesMeanwhile(t *testing.T) {
	a := newAging(t)
	a.churn(2)
	a.land(roster.Add, 2, 2) // so that the delete is not the latest event
	store := &late{Store: a.store}
	e := a.exporter(store, a.out)
	_, err := e.Rollback(t.Context(), 1, false)
	must(t, err)
	store.land = func() { detailtest.Load{Events: []roster.Event{{Item: 1, Op: roster.Delete, Seq: 1}}}.Land(t, a.store) }
	_, undoErr := e.Undo(t.Context())
	_, err = e.Resume(t.Context())
	if must(t, errors.Join(undoErr, err)); slices.Contains(a.published().Members[model.Set{Item: 1, Dim: "member"}], 0) {
		t.Fatal("the deleted member is back")
	}
}
