package embedded

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/internal/model"
)

var must = detailtest.Must

func TestContract(t *testing.T) {
	for name, memory := range map[string]int{"default": 0, "spilling": 256} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			detailtest.Run(t, func(t detailtest.T) func() (detail.Store, error) {
				options := Options{FS: vfs.NewMem(), SortMemory: memory, Workers: 3}
				return func() (detail.Store, error) { return Open(t.Context(), "/data/store", options) }
			})
		})
	}
}

func open(t *testing.T, options Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), "/data/store", options)
	must(t, err)
	return s
}

func loadOf(seq uint64, members int) detailtest.Load {
	var load detailtest.Load
	for item := range uint64(4) {
		e := roster.Event{Item: item, Dim: "member", Op: roster.Op(seq % 3), Seq: seq}
		for i := range uint64(members) {
			e.Members = append(e.Members, i*(seq+item+1))
		}
		load.Events = append(load.Events, e)
	}
	return load
}

// A power cut before each write leaves every acknowledged load, and of the one
// in flight all or nothing.
func TestCrashAtEveryStep(t *testing.T) {
	type crash struct {
		disk         *vfs.MemFS
		acknowledged int
	}
	var mu sync.Mutex
	var crashes []crash
	var acknowledged atomic.Int64
	disk, random := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 1))
	s := open(t, Options{SortMemory: 4096, FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			done := int(acknowledged.Load())
			crashes = append(crashes, crash{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(2) * 50, RNG: random}), done})
		}
		return nil
	}))})
	var events []roster.Event
	states := []model.State{model.NewState()}
	for seq, members := range []int{300, 2, 200, 3, 1, 2, 400, 5} {
		load := loadOf(uint64(seq), members)
		events = append(events, load.Events...)
		states = append(states, model.Resolve(events))
		id := load.Land(t, s)
		acknowledged.Add(1)
		must(t, s.MarkExported(t.Context(), []detail.LoadID{id}, uint64(id), nil))
		must(t, s.Tidy(t.Context()))
	}
	must(t, s.Close())

	for i, c := range crashes {
		s := open(t, Options{FS: c.disk, SortMemory: 4096})
		state, err := s.State(t.Context())
		must(t, err)
		if landed := int(state.Loads); landed < c.acknowledged || uint64(len(detailtest.Pending(t, s))) != state.Loads-state.Version {
			t.Fatalf("crash %d: %d loads were acknowledged, but the state is %+v", i, c.acknowledged, state)
		}
		detailtest.Expect(t, fmt.Sprint("crash ", i), detailtest.Content(t, s), states[state.Loads])
		next := loadOf(9, 300)
		next.Land(t, s)
		detailtest.Expect(t, fmt.Sprint("after crash ", i), detailtest.Content(t, s), model.Resolve(append(next.Events, events[:4*state.Loads]...)))
		must(t, s.Close())
	}
	t.Logf("%d crash points", len(crashes))
}

func TestFullDiskWhileStaging(t *testing.T) {
	var budget atomic.Int64
	s := open(t, Options{SortMemory: 4096, FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, "staging") && budget.Add(-1) < 0 {
			return syscall.ENOSPC
		}
		return nil
	}))})
	defer s.Close()
	load := loadOf(0, 500)
	for writes := int64(0); ; writes++ {
		budget.Store(writes)
		_, err := load.Commit(t.Context(), s)
		if err == nil && writes > 0 {
			break
		}
		if left, _ := s.fs.List(s.tempDir()); !errors.Is(err, syscall.ENOSPC) || len(left) > 0 {
			t.Fatalf("after %d writes: error %v, and files %v left", writes, err, left)
		}
		detailtest.Expect(t, "after a failed load", detailtest.Content(t, s), model.NewState())
	}
	detailtest.Expect(t, "with room", detailtest.Content(t, s), model.Resolve(load.Events))
}

func TestTidyBoundsRunsAndDropsDeadRows(t *testing.T) {
	s := open(t, Options{FS: vfs.NewMem(), SortMemory: 16 << 10})
	defer s.Close()
	land := func(load detailtest.Load) (runs int, bytes int64) {
		must(t, s.MarkExported(t.Context(), []detail.LoadID{load.Land(t, s)}, 1, nil))
		must(t, s.Tidy(t.Context()))
		for _, r := range s.current().Runs {
			bytes += r.Bytes
		}
		return len(s.current().Runs), bytes
	}
	for seq := range uint64(200) {
		if runs, _ := land(loadOf(3*seq, 5)); runs > 10 {
			t.Fatalf("%d runs after %d loads", runs, seq+1)
		}
	}
	var first int64
	for day := range uint64(10) {
		load := loadOf(999+3*day, 5000)
		load.Scope, load.Stamp = detail.ReplaceAll, roster.Rank(1000+day, 1, false)
		if _, bytes := land(load); first == 0 {
			first = bytes
		} else if bytes > 2*first {
			t.Fatalf("daily replaces grew the store from %d to %d bytes", first, bytes)
		}
	}
	small := loadOf(2000, 1) // replaces every item with one member
	small.Land(t, s)
	detailtest.Content(t, s)
	must(t, s.MarkExported(t.Context(), detailtest.Pending(t, s), 1, nil))
	if _, bytes := land(detailtest.Load{}); bytes > first/20 {
		t.Fatalf("4 members still take %d bytes", bytes)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	options := Options{FS: vfs.NewMem()}
	s := open(t, options)
	must(t, s.change(t.Context(), func(c *catalog) error {
		c.Format = Format + 1
		return nil
	}))
	must(t, s.Close())
	if _, err := Open(t.Context(), "/data/store", options); !errors.Is(err, roster.ErrNewerFormat) {
		t.Fatalf("got %v", err)
	}
}
