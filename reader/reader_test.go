package reader_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

var must = detailtest.Must

// publisher returns a folder, and what replaces the members of items 1 and 2 in it.
func publisher(t *testing.T) (dir string, publish func(members ...uint64) *release.Manifest) {
	store, err := embedded.Open(t.Context(), "/store", embedded.Options{FS: vfs.NewMem()})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	dir = t.TempDir()
	var seq uint64
	return dir, func(members ...uint64) *release.Manifest {
		seq++
		var load detailtest.Load
		for _, item := range []uint64{1, 2} {
			load.Events = append(load.Events, roster.Event{Item: item, Dim: "member", Op: roster.Replace, Members: members, Seq: seq})
		}
		load.Land(t, store)
		exporter := export.New(store, objstore.Dir(dir), export.Options{})
		defer exporter.Close()
		result, err := exporter.Export(t.Context())
		must(t, err)
		return result.Manifest
	}
}

func open(t *testing.T, dir string) *reader.Reader {
	r, err := reader.Open(t.Context(), dir)
	must(t, err)
	return r
}

func expect(t *testing.T, r *reader.Reader, version uint64, members ...uint64) {
	t.Helper()
	v := r.Current()
	if got := slices.Collect(v.Lookup(1, "member").Members()); v.Number() != version || !slices.Equal(got, members) {
		t.Fatalf("version %d has %d members; want version %d with %d", v.Number(), len(got), version, len(members))
	}
}

func manifestPath(dir string, version uint64) string {
	return filepath.Join(dir, fmt.Sprintf("versions/%020d.json", version))
}

func TestLookupsSeeWholeVersions(t *testing.T) {
	const last = 30
	dir, publish := publisher(t)
	publish(1)
	r := open(t, dir)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var running sync.WaitGroup
	running.Go(func() {
		r.Follow(ctx, time.Millisecond, func(v *reader.Version, err error) {
			if err != nil {
				t.Error(err)
			}
			if v.Number() == last {
				stop()
			}
		})
	})
	running.Go(func() {
		for ctx.Err() == nil {
			v := r.Current()
			if a, b := v.Lookup(1, "member"), v.Lookup(2, "member"); a.Count()+b.Count() != 2 || !a.Contains(v.Number()) || !b.Contains(v.Number()) {
				t.Errorf("version %d is mixed with another", v.Number())
			}
		}
	})
	for version := uint64(2); version <= last; version++ {
		publish(version)
	}
	running.Wait()
	expect(t, r, last, last)
}

func TestFollowsChangesToABigSet(t *testing.T) {
	dir, publish := publisher(t)
	members := func(step, n uint64) (members []uint64) {
		for i := range n {
			members = append(members, i*step)
		}
		return members
	}
	publish(members(6, 100_000)...)
	r := open(t, dir)
	for i, next := range [][]uint64{members(6, 100_001), members(2, 150_000), members(90_000, 5), nil, {7}} {
		publish(next...)
		must(t, r.Refresh(t.Context()))
		expect(t, r, uint64(i+2), next...)
	}
}

func TestAnyFlippedByteIsRefused(t *testing.T) {
	dir, publish := publisher(t)
	publish(1, 2)
	r := open(t, dir)
	m := publish(2, 3)
	for _, path := range []string{filepath.Join(dir, m.Change[0].Path), manifestPath(dir, 2)} {
		data, err := os.ReadFile(path)
		must(t, err)
		for at := 0; at < len(data)-1; at += 3 {
			data[at] ^= 4
			must(t, os.WriteFile(path, data, 0o600))
			data[at] ^= 4
			_, openErr := reader.Open(t.Context(), dir)
			for _, err := range []error{r.Refresh(t.Context()), openErr} {
				if err == nil || !strings.Contains(err.Error(), filepath.Base(path)) {
					t.Fatalf("byte %d of %s: got %v", at, path, err)
				}
			}
			expect(t, r, 1, 1, 2)
		}
		must(t, os.WriteFile(path, data, 0o600))
	}
	must(t, r.Refresh(t.Context()))
	expect(t, r, 2, 2, 3)
}

func TestDeltaOnTheWrongBaseIsRefused(t *testing.T) {
	dir, publish := publisher(t)
	otherDir, publishOther := publisher(t)
	publish(1, 2)
	publishOther(1)
	publishOther(1, 3)
	r := open(t, dir)
	must(t, os.CopyFS(filepath.Join(dir, "data/2"), os.DirFS(filepath.Join(otherDir, "data/2"))))
	must(t, os.Rename(manifestPath(otherDir, 2), manifestPath(dir, 2)))
	if err := r.Refresh(t.Context()); !errors.Is(err, delta.ErrWrongBase) || !errors.Is(err, roster.ErrCorrupt) {
		t.Fatalf("got %v", err)
	}
	expect(t, r, 1, 1, 2)
}

func TestProbesPastAStalePointerAndNeverStepsBack(t *testing.T) {
	dir, publish := publisher(t)
	publish(1)
	publish(2)
	must(t, os.WriteFile(filepath.Join(dir, "CURRENT"), []byte(`{"version":1}`), 0o600))
	r := open(t, dir)
	expect(t, r, 2, 2)
	must(t, r.Refresh(t.Context()))

	otherDir, publishOther := publisher(t)
	for i, want := range []error{release.ErrNoVersion, roster.ErrCorrupt} {
		publishOther(uint64(i))
		must(t, errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(otherDir))))
		if err := r.Refresh(t.Context()); !errors.Is(err, want) {
			t.Fatalf("a folder numbered anew gave %v", err)
		}
		expect(t, r, 2, 2)
	}

	must(t, os.RemoveAll(dir))
	publish(3)
	must(t, r.Refresh(t.Context()))
	expect(t, r, 3, 3)
}

func TestManifestsThatCannotBeTrusted(t *testing.T) {
	for want, edit := range map[string][2]string{
		"newer roster":                {`"format":1`, `"format":2`},
		"leaves the dataset's folder": {`"path":"`, `"path":"../`},
	} {
		dir, publish := publisher(t)
		publish(1)
		data, err := os.ReadFile(manifestPath(dir, 1))
		must(t, err)
		must(t, os.WriteFile(manifestPath(dir, 1), []byte(strings.Replace(string(data), edit[0], edit[1], 1)), 0o600))
		if _, err := reader.Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
