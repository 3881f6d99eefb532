package reader_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/roster/roster"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
)

func TestAbsentItemsReadNoPage(t *testing.T) {
	const items, layers = 34_000, 17
	s := newSite(t)
	for layer := range uint64(layers) {
		var events []roster.Event
		for item := layer; item < items; item += layers {
			events = append(events, roster.Event{Item: 2 * item, Dim: "member", Members: []uint64{item}})
		}
		s.options.Release.FileBytes = 1 << 30 // or heavy deltas are compacted
		if m := s.publish(events...); len(m.Deltas) != int(layer) {
			t.Fatalf("the chain has %d files", len(m.Deltas))
		}
	}
	from := &watched{Reader: s.out}
	l, reading := s.openLazy(from, reader.Options{}), 0
	if opened := from.take(); len(opened) > 0 {
		t.Fatalf("starting opened %v", opened)
	}
	for item := range uint64(items) {
		before := l.Stats()
		if count, err := l.Count(t.Context(), 2*item+1, "member"); count != 0 || err != nil {
			t.Fatalf("an absent item has %d members: %v", count, err)
		}
		if after := l.Stats(); after.FalsePositives > before.FalsePositives {
			reading++
		} else if after.PagesRead > before.PagesRead {
			t.Fatal("a page was read though no filter let the item pass")
		}
	}
	if stats := l.Stats(); reading > items/100 || reading == 0 || stats.Negatives < items*(layers-1) {
		t.Fatalf("%d of %d lookups needed a page: %+v", reading, items, stats)
	}
	for item := uint64(0); item < items; item += 3 { // most are only in a delta
		if held, err := l.Contains(t.Context(), 2*item, "member", item); !held || err != nil {
			t.Fatalf("item %d is hidden: %v", 2*item, err)
		}
	}
}

func TestContainsOnAGiantReadsOneRow(t *testing.T) {
	s, members := newSite(t), make([]uint64, 400_000)
	for i := range members {
		members[i] = uint64(i) * 100
	}
	s.replace(members...)
	l := s.openLazy(s.out, reader.Options{})
	held, err := l.Contains(t.Context(), 1, "member", members[300_000])
	// A page each of item, dim, hi, lo and members.
	if stats := l.Stats(); !held || err != nil || stats.PagesRead != 5 || stats.CachedBytes > 200<<10 {
		t.Fatalf("got %v, %v and %+v", held, err, stats)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.Contains(cancelled, 1, "member", 0); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestLazyMovesOnWhenItsFilesAreDeleted(t *testing.T) {
	s := newSite(t)
	s.options.Release.MaxChain = 1
	s.replace(1, 1000)
	l := s.openLazy(s.out, reader.Options{})
	old := l.Current()
	for member := range uint64(15) {
		s.replace(100 + member)
	}
	s.retain()
	var lookups sync.WaitGroup
	for range 4 {
		lookups.Go(func() {
			if held, err := l.Contains(t.Context(), 1, "member", 114); !held || err != nil {
				t.Errorf("got %v and %v", held, err)
			}
		})
	}
	lookups.Wait()
	if _, err := old.Count(t.Context(), 1, "member"); err == nil || !strings.Contains(err.Error(), "is missing") {
		t.Fatalf("the deleted version gave %v", err)
	}
}

// Every byte counts, be it of a page, its header, its checksum, a filter or the footer.
func TestDamageIsRefusedByName(t *testing.T) {
	s := newSite(t)
	s.publish(roster.Event{Item: 1, Dim: "member", Members: []uint64{1, 2}}, roster.Event{Item: 2, Dim: "geo", Members: []uint64{3}})
	m := s.publish(roster.Event{Item: 1, Dim: "member", Op: roster.Remove, Members: []uint64{1}, Seq: 1}, roster.Event{Item: 3, Dim: "geo", Members: []uint64{4}},
		roster.Event{Item: 1, Op: roster.Set, Attrs: roster.Attrs{JSON: []byte(`{"owner":"a"}`)}})
	files := inMemory(t, string(s.out))
	for _, f := range m.Content() {
		expectRefusal(t, files, f.Path, 1, []uint64{1, 2, 3})
	}
}

// The first release wrote no block checksums, and no filters in deltas.
func TestFilesOfTheFirstRelease(t *testing.T) {
	dirs, err := filepath.Glob("../internal/endtoend/testdata/*/out/*")
	if err != nil || len(dirs) == 0 {
		t.Fatalf("found %v: %v", dirs, err)
	}
	for _, dir := range dirs {
		files := inMemory(t, dir)
		v, err := reader.Load(t.Context(), files, 0)
		must(t, err)
		l, err := reader.OpenLazy(t.Context(), files, reader.Options{})
		must(t, err)
		want, got := model.NewState(), model.NewState()
		var items []uint64
		for item := range v.Items() {
			items = append(items, item)
			name, err := l.Current().Name(t.Context(), "", item)
			if must(t, err); name != v.Name("", item) {
				t.Errorf("item %d is named %q", item, name)
			}
			for _, dim := range v.Dims(item) {
				all, err := l.Current().Bitmap(t.Context(), item, dim)
				must(t, err)
				want.Add(item, dim, v.Lookup(item, dim).Bitmap().ToArray()...)
				got.Add(item, dim, all.ToArray()...)
			}
		}
		detailtest.Expect(t, "the lazy reader", got, want)
		for path := range files {
			if strings.Contains(path, "snapshot") {
				expectRefusal(t, files, path, 37, items)
			}
		}
	}
}

func inMemory(t *testing.T, dir string) objstore.Memory {
	files := objstore.Memory{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(filepath.Join(dir, path))
		}
		return err
	}))
	return files
}

// expectRefusal damages a file in every way, and reads the items lazily and in memory.
func expectRefusal(t *testing.T, files objstore.Memory, path string, stride int, items []uint64) {
	whole := files[path]
	expect := func(damage string, alsoInMemory bool) {
		l, err := reader.OpenLazy(t.Context(), files, reader.Options{})
		must(t, err)
		defer l.Close()
		_, err = lazyStateOf(t, l.Current(), items, []uint64{1, 2})
		failures := []error{err}
		if alsoInMemory {
			_, err = reader.OpenFrom(t.Context(), files)
			failures = append(failures, err)
		}
		for _, err := range failures {
			if !errors.Is(err, roster.ErrCorrupt) || !strings.Contains(err.Error(), path) {
				t.Fatalf("%s of %s gave %v", damage, path, err)
			}
		}
	}
	for at := 0; at < len(whole); at += stride {
		whole[at] ^= 1 << (at % 8)
		expect("a flipped bit", at%50 == 0)
		whole[at] ^= 1 << (at % 8)
	}
	files[path] = whole[:len(whole)-1]
	expect("a cut", true)
	delete(files, path)
	expect("the loss", true)
	files[path] = whole
}
