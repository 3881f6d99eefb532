// Package objstoretest is the contract that every objstore.Store passes.
package objstoretest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/roster/roster/objstore"
)

// Place makes an empty place. Each call of open gives a store on it that shares
// no connection or lock with the others, as another process would have.
type Place func(t *testing.T) (open func() objstore.Store)

// Run runs the contract.
func Run(t *testing.T, newPlace Place) {
	for name, test := range map[string]func(*testing.T, func() objstore.Store){
		"missing objects": missing, "put and remove": putAndRemove, "folders": folders, "reads": reads,
		"put is atomic": putIsAtomic, "writers race for a version": race,
	} {
		t.Run(name, func(t *testing.T) { test(t, newPlace(t)) })
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// Holds fails the test unless an object has this content.
func Holds(t *testing.T, store objstore.Reader, path, want string) {
	t.Helper()
	got, err := objstore.ReadAll(t.Context(), store, path)
	size, sizeErr := store.Size(t.Context(), path)
	if must(t, err, sizeErr); string(got) != want || size != int64(len(want)) {
		t.Fatalf("%s holds %.40q in %d bytes, want %.40q", path, got, size, want)
	}
}

// Lists fails the test unless a folder has these names.
func Lists(t *testing.T, store objstore.Reader, dir string, want ...string) {
	t.Helper()
	if got, err := store.List(t.Context(), dir); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%q lists %q, want %q: %v", dir, got, want, err)
	}
}

// Noise returns bytes that differ at every offset of a file.
func Noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

func missing(t *testing.T, open func() objstore.Store) {
	store := open()
	_, openErr := store.Open(t.Context(), "a/b")
	_, sizeErr := store.Size(t.Context(), "a/b")
	if !errors.Is(openErr, fs.ErrNotExist) || !errors.Is(sizeErr, fs.ErrNotExist) {
		t.Errorf("got %v and %v", openErr, sizeErr)
	}
	Lists(t, store, "a")
	must(t, store.Remove(t.Context(), "a/b"))
}

func putAndRemove(t *testing.T, open func() objstore.Store) {
	store, ctx := open(), t.Context()
	const name = "k=a%2Fb +é/x"
	for _, text := range []string{"old", "newer", ""} {
		must(t, store.Put(ctx, name, []byte(text)))
		Holds(t, open(), name, text)
	}
	if err := store.PutIfAbsent(ctx, name, nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating it again gave %v", err)
	}
	must(t, store.Remove(ctx, name), store.Remove(ctx, name))
	if _, err := store.Size(ctx, name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after its removal: %v", err)
	}
	must(t, store.PutIfAbsent(ctx, name, []byte("again")))
	Holds(t, store, name, "again")
}

func folders(t *testing.T, open func() objstore.Store) {
	store, ctx := open(), t.Context()
	for _, path := range []string{"d/b", "d/a/deep/x", "d/a.json", "d/c/x", "dd/x"} {
		must(t, store.Write(ctx, path, []byte(path)))
	}
	Lists(t, store, "", "d", "dd")
	Lists(t, store, "d", "a", "a.json", "b", "c")
	_ = store.Remove(ctx, "d/c") // may fail, as it is not empty
	Holds(t, store, "d/c/x", "d/c/x")
	must(t, store.Remove(ctx, "d/c/x"), store.Remove(ctx, "d/c"))
	Lists(t, store, "d/c")
}

func reads(t *testing.T, open func() objstore.Store) {
	store, data := open(), Noise(20<<20+17)
	must(t, store.Write(t.Context(), "large", data))
	ctx, cancel := context.WithCancel(t.Context())
	object, err := store.Open(ctx, "large")
	cancel() // the object outlives it
	must(t, err)
	defer object.Close()
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 20 {
				got := make([]byte, 1+random.IntN(1<<random.IntN(21)))
				at := random.IntN(len(data) - len(got))
				if _, err := object.ReadAt(got, int64(at)); err != nil || !bytes.Equal(got, data[at:at+len(got)]) {
					t.Errorf("%d bytes at %d differ: %v", len(got), at, err)
				}
			}
		})
	}
	readers.Wait()
	for past, want := range map[int64]int{-3: 3, 0: 0, 5: 0} {
		if n, err := object.ReadAt(make([]byte, 10), object.Size()+past); n != want || !errors.Is(err, io.EOF) {
			t.Errorf("at %d from the end: %d bytes, %v", past, n, err)
		}
	}
	Holds(t, store, "large", string(data))
}

// content is all one byte, and as long as that says, so that a part or a mix shows.
func content(writer int) []byte { return bytes.Repeat([]byte{byte(writer)}, 10_000*(writer+1)) }

// watch reads an object until stop is called. It may be missing until it is first seen.
func watch(t *testing.T, store objstore.Reader, path string) (stop func() (seen map[byte]bool)) {
	done, result := make(chan struct{}), make(chan map[byte]bool)
	go func() {
		for seen := map[byte]bool{}; ; {
			switch data, err := objstore.ReadAll(t.Context(), store, path); {
			case errors.Is(err, fs.ErrNotExist) && len(seen) == 0:
			case err != nil || len(data) == 0 || !bytes.Equal(data, content(int(data[0]))):
				t.Errorf("a reader saw %d bytes of %s: %v", len(data), path, err)
			default:
				seen[data[0]] = true
			}
			select {
			case <-done:
				result <- seen
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	return func() map[byte]bool {
		close(done)
		return <-result
	}
}

func putIsAtomic(t *testing.T, open func() objstore.Store) {
	store := open()
	defer watch(t, open(), "CURRENT")()
	for i := range 15 {
		must(t, store.Put(t.Context(), "CURRENT", content(i%5)))
	}
	Lists(t, store, "", "CURRENT")
}

// race runs its rounds at once, since some stores make each loser wait a second.
func race(t *testing.T, open func() objstore.Store) {
	writers, reader := []objstore.Store{open(), open(), open(), open()}, open()
	var names []string
	var rounds sync.WaitGroup
	for version := range 10 {
		name := fmt.Sprintf("%d.json", version)
		names = append(names, name)
		rounds.Go(func() { t.Run(name, func(t *testing.T) { raceFor(t, "versions/"+name, writers, reader) }) })
	}
	rounds.Wait()
	Lists(t, reader, "versions", names...)
}

func raceFor(t *testing.T, path string, writers []objstore.Store, reader objstore.Reader) {
	results, stop := make([]error, len(writers)), watch(t, reader, path)
	var racing sync.WaitGroup
	for i, store := range writers {
		racing.Go(func() { results[i] = store.PutIfAbsent(t.Context(), path, content(i)) })
	}
	racing.Wait()
	seen, winner := stop(), slices.Index(results, nil)
	for i, err := range results {
		if winner < 0 || i != winner && (!errors.Is(err, fs.ErrExist) || seen[byte(i)]) {
			t.Fatalf("the writers got %v, and a reader saw %v", results, seen)
		}
	}
	Holds(t, reader, path, string(content(winner)))
}
