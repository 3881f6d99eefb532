package reader_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/export"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

// rollBack returns the rollback's manifest.
func (s *site) rollBack(to uint64) *release.Manifest {
	exporter := export.New(s.store, s.out, s.options)
	defer exporter.Close()
	result, err := exporter.Rollback(s.Context(), to, false)
	must(s, err)
	return result.Manifest
}

// resumeWith ends a pin with other members of item 1.
func (s *site) resumeWith(members ...uint64) *release.Manifest {
	s.replace(members...)
	exporter := export.New(s.store, s.out, s.options)
	defer exporter.Close()
	result, err := exporter.Resume(s.Context())
	must(s, err)
	return result.Manifest
}

// faulty is a store whose answers pass a hook, once one is set.
type faulty struct {
	objstore.Reader
	hook func(ctx context.Context, path string) error
}

func (f *faulty) fail(path string, err error) {
	f.hook = func(_ context.Context, asked string) error {
		if asked == path {
			return err
		}
		return nil
	}
}

func (f *faulty) Open(ctx context.Context, path string) (objstore.Object, error) {
	if _, err := f.Size(ctx, path); err != nil {
		return nil, err
	}
	return f.Reader.Open(ctx, path)
}

func (f *faulty) Size(ctx context.Context, path string) (int64, error) {
	if f.hook != nil {
		if err := f.hook(ctx, path); err != nil {
			return 0, err
		}
	}
	return f.Reader.Size(ctx, path)
}

// flip damages a file's first page.
func flip(t *testing.T, name string) {
	data, err := os.ReadFile(name)
	must(t, err)
	data[10] ^= 1
	must(t, os.WriteFile(name, data, 0o600))
}

func TestAStalePointerPromotesNoCanary(t *testing.T) {
	s := newSite(t)
	s.options.Policy.Canary = release.CanaryManual
	s.replace(1)
	cdn := &faulty{Reader: s.out}
	r := s.open(cdn, reader.Options{})
	s.replace(666)
	s.rollBack(1)
	must(t, release.Promote(t.Context(), s.out, s.resumeWith(4).Version))
	must(t, os.WriteFile(s.path("CURRENT"), []byte(`{"version":2}`), 0o600))
	for _, hidden := range [][]uint64{{3, 4}, {3}} {
		cdn.hook = func(_ context.Context, path string) error {
			if slices.ContainsFunc(hidden, func(version uint64) bool { return path == release.ManifestPath(version) }) {
				return fs.ErrNotExist
			}
			return nil
		}
		want := uint64(4)
		if slices.Contains(hidden, want) {
			want = 1
		}
		must(t, r.Refresh(t.Context()))
		expect(t, r, want, want)
		expect(t, s.open(cdn, reader.Options{}), want, want)
	}
}

func TestNoFallbackToWhatWasRolledBack(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	from := &faulty{Reader: s.out}
	r := s.open(from, reader.Options{})
	stays := func(lost string, failure, want error) {
		t.Helper()
		from.fail(lost, failure)
		if err := r.Refresh(t.Context()); !errors.Is(err, want) {
			t.Fatalf("got %v", err)
		}
		expect(t, r, 1, 1)
	}
	s.replace(666)
	stays(s.replace(667).Change[0].Path, errDown, errDown)
	undoing := s.rollBack(1).Change[0].Path
	stays(undoing, errDown, errDown)
	stays(undoing, fs.ErrNotExist, roster.ErrCorrupt)
	last := s.resumeWith(5)
	stays(undoing, fs.ErrNotExist, roster.ErrCorrupt)

	from.fail(last.Change[0].Path, fs.ErrNotExist)
	if err := r.Refresh(t.Context()); !errors.Is(err, roster.ErrCorrupt) {
		t.Fatalf("got %v", err)
	}
	expect(t, r, 4, 1)
}

func TestALazyCanaryOrCacheRefusesAFlippedByte(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	var ack release.Ack
	all := []reader.Options{{Canary: true, Name: "n", Acknowledge: keepAck(&ack)}, {CacheDir: t.TempDir()}}
	readers := []*reader.Lazy{s.openLazy(s.out, all[0]), s.openLazy(s.out, all[1])}
	damaged := s.replace(2).Change[0].Path
	flip(t, s.path(damaged))
	for i, l := range readers {
		if err := l.Refresh(t.Context()); !errors.Is(err, roster.ErrCorrupt) || l.Current().Number() != 1 {
			t.Fatalf("reader %d is at version %d: %v", i, l.Current().Number(), err)
		}
	}
	if _, err := reader.OpenLazy(t.Context(), s.out, all[0]); !errors.Is(err, roster.ErrCorrupt) {
		t.Fatalf("a canary's start gave %v", err)
	}
	if ack.Version != 1 || !strings.Contains(ack.Problem, damaged) {
		t.Fatalf("got %+v", ack)
	}
}

func TestADamagedCopyVetoesNothing(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	options := reader.Options{CacheDir: t.TempDir(), AcceptLazy: func(v *reader.LazyVersion) error {
		_, err := v.Count(t.Context(), 1, "member")
		return err
	}}
	s.openLazy(s.out, options).Close()
	flip(t, cachedFiles(t, options.CacheDir)[0])
	s.openLazy(s.out, options).Close()
	down := &watched{Reader: s.out}
	down.down.Store(true)
	expect(t, s.open(down, reader.Options{CacheDir: options.CacheDir}), 1, 1)
}

func TestALookupOutlastsAnothersMending(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	dir := t.TempDir()
	for _, meanwhile := range []func(l *reader.Lazy) error{
		func(*reader.Lazy) error { return os.Remove(cachedFiles(t, dir)[0]) },
		func(l *reader.Lazy) error { _, err := l.Count(t.Context(), 1, "member"); return err },
	} {
		l, failures := s.openLazy(s.out, reader.Options{CacheDir: dir}), 0
		flip(t, cachedFiles(t, dir)[0])
		must(t, l.View(t.Context(), func(v *reader.LazyVersion) error {
			_, err := v.Count(t.Context(), 1, "member")
			if err != nil {
				failures++
				must(t, meanwhile(l))
			}
			return err
		}))
		if failures != 1 {
			t.Fatalf("the lookup failed %d times", failures)
		}
	}
}

// slow delays each read of a data file, until the file is closed at most.
type slow struct {
	objstore.Reader
	delay time.Duration
}

type slowObject struct {
	objstore.Object
	delay  time.Duration
	closed chan struct{}
}

func (s slow) Open(ctx context.Context, path string) (objstore.Object, error) {
	object, err := s.Reader.Open(ctx, path)
	if err != nil || filepath.Ext(path) != ".parquet" {
		return object, err
	}
	return slowObject{object, s.delay, make(chan struct{})}, nil
}

func (o slowObject) ReadAt(p []byte, offset int64) (int, error) {
	select {
	case <-time.After(o.delay):
		return o.Object.ReadAt(p, offset)
	case <-o.closed:
		return 0, fs.ErrClosed
	}
}

func (o slowObject) Close() error {
	close(o.closed)
	return o.Object.Close()
}

func TestAStartWaitsOnlyWhileFilesArrive(t *testing.T) {
	s, members := newSite(t), make([]uint64, 30_000)
	s.replace(1)
	options := reader.Options{CacheDir: t.TempDir(), Log: quiet}
	s.open(s.out, options)
	for i := range members {
		members[i] = uint64(i) * 0x9e3779b97f4a7c15 >> 1
	}
	slices.Sort(members)
	s.replace(members...)
	neverOpens := &faulty{s.out, func(ctx context.Context, path string) error {
		if filepath.Ext(path) == ".parquet" {
			<-ctx.Done()
		}
		return ctx.Err()
	}}
	synctest.Test(t, func(t *testing.T) {
		start := func(from objstore.Reader) (version uint64, took time.Duration) {
			began := time.Now()
			r, err := reader.OpenWith(t.Context(), from, options)
			must(t, err)
			return r.Current().Number(), time.Since(began)
		}
		for _, from := range []objstore.Reader{neverOpens, slow{s.out, time.Hour}} {
			if version, took := start(from); version != 1 || took != 5*time.Second {
				t.Fatalf("a silent store gave version %d after %v", version, took)
			}
		}
		if version, took := start(slow{s.out, 4 * time.Second}); version != 2 || took < 8*time.Second {
			t.Fatalf("a slow store gave version %d after %v", version, took)
		}
	})
}

func TestFailuresDoNotFillTheCache(t *testing.T) {
	s := newSite(t)
	s.options.Release.MaxChain = 1
	first := s.replace(1)
	from, dir := &faulty{Reader: s.out}, t.TempDir()
	l := s.openLazy(from, reader.Options{CacheDir: dir})
	for member := range uint64(8) {
		m := s.replace(member + 2)
		from.fail(m.Change[0].Path, fs.ErrNotExist)
		if !slices.Contains(pathsOf(m.Content()), m.Change[0].Path) {
			continue
		}
		err := l.Refresh(t.Context())
		if files := cachedFiles(t, dir); err == nil || len(files) >= len(first.Content())+len(m.Content()) {
			t.Fatalf("at version %d the cache has %v: %v", m.Version, files, err)
		}
	}
	from.hook = func(context.Context, string) error { return errDown }
	expect(t, s.open(from, reader.Options{CacheDir: dir}), 1, 1)
}

func TestAStopDuringAMoveDoesNotStepBack(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	from, dir := &watched{Reader: s.out}, t.TempDir()
	r := s.open(from, reader.Options{CacheDir: dir, OnChange: func(c reader.Change) {
		if c.Version == 2 {
			stop()
		}
	}})
	s.replace(2)
	must(t, r.Refresh(ctx))
	from.down.Store(true)
	expect(t, s.open(from, reader.Options{CacheDir: dir}), 2, 2)
}

func TestALookupWaitsForARefreshOnlyUntilItsDeadline(t *testing.T) {
	s := newSite(t)
	lost := s.replace(1).Snapshot[0].Path
	must(t, os.Remove(s.path(lost)))
	synctest.Test(t, func(t *testing.T) {
		from := &faulty{Reader: s.out}
		l, err := reader.OpenLazy(t.Context(), from, reader.Options{})
		must(t, err)
		defer l.Close()
		from.hook = func(_ context.Context, path string) error {
			if path == "CURRENT" {
				time.Sleep(time.Minute)
			}
			return nil
		}
		var refreshing sync.WaitGroup
		defer refreshing.Wait()
		refreshing.Go(func() { _ = l.Refresh(t.Context()) })
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if _, err = l.Count(ctx, 1, "member"); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Fatalf("got %v after %v", err, time.Since(began))
		}
	})
}
