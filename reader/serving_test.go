package reader_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

func keepAck(last *release.Ack) reader.Acknowledger {
	return func(_ context.Context, a release.Ack) error {
		*last = a
		return a.Check()
	}
}

func TestAShardReadsOnlyItsOwnFiles(t *testing.T) {
	s := newSite(t)
	s.options.Policy.Shards = 2
	m, from := s.replace(1, 2, 3, 4, 5, 6), &watched{Reader: s.out}
	r := s.open(from, reader.Options{Shard: 1, Shards: 2})
	if got := from.take(); len(got) == 0 || !slices.Equal(got, pathsOf(m.Shards[1].Snapshot)) {
		t.Fatalf("starting opened %v", got)
	}
	m = s.replace(7, 8, 9, 10, 11, 12)
	must(t, r.Refresh(t.Context()))
	if got := from.take(); len(got) == 0 || !slices.Equal(got, pathsOf(m.Shards[1].Change)) {
		t.Fatalf("following opened %v", got)
	}
}

// A topic that lags still carries the canary that a later, promoted version has undone.
func TestAnUndoneCanaryIsNeverServed(t *testing.T) {
	s := newSite(t)
	s.options.Policy.Canary = release.CanaryManual
	s.replace(1)
	var added []uint64
	r := s.open(s.out, reader.Options{OnChange: func(c reader.Change) { added = append(added, c.Added...) }})
	s.replace(666)
	must(t, r.Advance(t.Context(), s.out, 2))
	expect(t, r, 1, 1)
	s.replace(1, 3)
	must(t, release.Promote(t.Context(), s.out, 3))
	must(t, r.Advance(t.Context(), s.out, 2))
	if expect(t, r, 3, 1, 3); !slices.Equal(added, []uint64{1, 3}) {
		t.Fatalf("the callbacks added %v", added)
	}
}

func TestTheLastWholeVersionIsServed(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	r, l := s.open(s.out, reader.Options{}), s.openLazy(s.out, reader.Options{})
	s.replace(2)
	lost := s.replace(3).Change[0].Path
	must(t, os.Remove(s.path(lost)))
	for _, err := range []error{r.Refresh(t.Context()), l.Refresh(t.Context())} {
		if !errors.Is(err, roster.ErrCorrupt) || !strings.Contains(err.Error(), lost) {
			t.Fatalf("got %v", err)
		}
	}
	if expect(t, r, 2, 2); l.Current().Number() != 1 {
		t.Fatalf("the lazy reader is at version %d", l.Current().Number())
	}
}

func cachedFiles(t *testing.T, dir string) []string {
	names, err := filepath.Glob(filepath.Join(dir, "roster-*.parquet"))
	must(t, err)
	return names
}

func TestCacheHoldsOneVersionAndOutlastsTheStore(t *testing.T) {
	s := newSite(t)
	s.options.Release.MaxChain = 2
	s.replace(0)
	from, options := &watched{Reader: s.out}, reader.Options{CacheDir: t.TempDir()}
	stranger := filepath.Join(options.CacheDir, "mine.parquet")
	must(t, os.WriteFile(stranger, nil, 0o600))
	r, fetched := s.open(from, options), from.take()
	for member := range uint64(7) {
		m := s.replace(member + 1)
		must(t, r.Refresh(t.Context()))
		if fetched = append(fetched, from.take()...); len(cachedFiles(t, options.CacheDir)) != len(m.Content()) {
			t.Fatalf("version %d has %d files, and the cache %v", m.Version, len(m.Content()), cachedFiles(t, options.CacheDir))
		}
	}
	slices.Sort(fetched)
	if _, err := os.Stat(stranger); err != nil || len(slices.Compact(slices.Clone(fetched))) != len(fetched) {
		t.Fatalf("fetched %v, and %v", fetched, err)
	}

	from.down.Store(true)
	r = s.open(from, options)
	expect(t, r, 8, 7)
	if held, err := s.openLazy(from, options).Contains(t.Context(), 1, "member", 7); !held || err != nil || !errors.Is(r.Refresh(t.Context()), errDown) {
		t.Fatalf("got %v and %v", held, err)
	}
	other := &watched{Reader: objstore.Dir(t.TempDir())}
	other.down.Store(true)
	if _, err := reader.OpenWith(t.Context(), other, options); !errors.Is(err, errDown) {
		t.Fatalf("another dataset started from the cache: %v", err)
	}

	damage := func() {
		for _, name := range cachedFiles(t, options.CacheDir) {
			data, err := os.ReadFile(name)
			must(t, err)
			data[20] ^= 1
			must(t, os.WriteFile(name, data, 0o600))
		}
	}
	from.down.Store(false)
	damage()
	expect(t, s.open(from, options), 8, 7)
	damage()
	if count, err := s.openLazy(from, options).Count(t.Context(), 1, "member"); count != 1 || err != nil {
		t.Fatalf("got %d and %v", count, err)
	}
	s.open(from, options)
	damage()
	from.down.Store(true)
	if _, err := reader.OpenWith(t.Context(), from, options); !errors.Is(err, errDown) {
		t.Fatalf("a damaged cache gave %v", err)
	}
}

func TestARestartNeverStepsBack(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	s.replace(2)
	options := reader.Options{CacheDir: t.TempDir()}
	s.open(s.out, options)
	must(t, errors.Join(os.Remove(s.path(release.ManifestPath(2))), os.WriteFile(s.path("CURRENT"), []byte(`{"version":1}`), 0o600)))
	expect(t, s.open(s.out, options), 2, 2)
}

func TestACacheThatCannotBeWrittenStopsNothing(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	r := s.open(s.out, reader.Options{CacheDir: s.path("CURRENT/cache")})
	s.replace(2)
	must(t, r.Refresh(t.Context()))
	expect(t, r, 2, 2)
}

func TestAcknowledgementsInTheFolder(t *testing.T) {
	s := newSite(t)
	m := s.replace(1)
	r := s.open(s.out, reader.Options{Name: "search-1"})
	acks, err := release.LiveAcks(t.Context(), s.out, time.Now().Add(50*time.Second))
	if err != nil || len(acks) != 1 || acks[0].Name != "search-1" || !acks[0].Matches(m) {
		t.Fatalf("got %+v and %v", acks, err)
	}
	r.Close()
	must(t, r.Refresh(t.Context()))
	if acks, err = release.LiveAcks(t.Context(), s.out, time.Now()); err != nil || len(acks) != 0 {
		t.Fatalf("after it left, got %+v and %v", acks, err)
	}
}

func TestAcknowledgementsThroughTheAPI(t *testing.T) {
	s, acks := newSite(t), make(chan release.Ack, 10_000)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var a release.Ack
		if err := json.NewDecoder(r.Body).Decode(&a); err != nil || r.Method != "PUT" || r.URL.Path != "/v1/datasets/ads/readers/n" || r.Header.Get("Authorization") != "Bearer secret" {
			t.Errorf("got %s %s: %v", r.Method, r.URL, err)
		}
		if acks <- a; a.Version == 1 {
			http.Error(w, "busy", http.StatusServiceUnavailable)
		}
	}))
	defer api.Close()
	await := func(version uint64) {
		for timeout := time.After(time.Minute); ; {
			select {
			case a := <-acks:
				if a.Version == version && a.Expires.Sub(a.At) == 40*time.Millisecond {
					return
				}
			case <-timeout:
				t.Fatalf("version %d was not acknowledged", version)
			}
		}
	}
	s.replace(1)
	r := s.open(s.out, reader.Options{Name: "n", Acknowledge: reader.AckAPI(api.URL+"/", "ads", "secret"), AckLife: 40 * time.Millisecond})
	await(1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.Follow(ctx, time.Hour, nil)
	}()
	await(1)
	s.replace(2)
	must(t, r.Refresh(ctx))
	for range 3 {
		await(2)
	}
	stop()
	for <-done; len(acks) > 0; {
		if a := <-acks; a.Expires.Equal(a.At) {
			return
		}
	}
	t.Fatal("the reader left without a word")
}

func TestOptionsThatCannotBe(t *testing.T) {
	for want, options := range map[string]reader.Options{
		"no shard 2 of 2":      {Shard: 2, Shards: 2},
		"cannot be written to": {Name: "n"},
		"reader name":          {Name: "../n", Acknowledge: keepAck(new(release.Ack))},
		"needs a Name":         {Acknowledge: keepAck(new(release.Ack))},
		"AckLife":              {AckLife: 2 * time.Hour},
		"for OpenLazy":         {CacheBytes: 1},
	} {
		if _, err := reader.OpenWith(t.Context(), objstore.Memory{}, options); !errors.Is(err, roster.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestImportsNoStoreOrClient(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../objstore/web").Output()
	must(t, err)
	if heavy := regexp.MustCompile(`(?m)^.*(pebble|mysql|kafka|hdfs|aws).*$`).FindAll(imports, -1); len(heavy) > 0 {
		t.Fatalf("it imports %s", heavy)
	}
}
