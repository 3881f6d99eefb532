package embedded

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/internal/model"
)

// A large load's run is in Pebble while it is checked. Neither a refusal nor a crash leaves it there.
func TestARefusedRunTakesNoSpace(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := open(t, Options{FS: disk, SortMemory: 4096})
	defer s.Close()
	files := func(s *Store) (n int) {
		levels, err := s.db.SSTables()
		must(t, err)
		for _, level := range levels {
			for _, file := range level {
				if file.Smallest.UserKey[0] == bulkRegion {
					n++
				}
			}
		}
		return n
	}
	first, load := loadOf(0, 2), loadOf(3, 2000)
	first.Land(t, s)
	load.Scope, load.Stamp = detail.ReplaceAll, roster.Rank(3, 1, false)
	stage, c, err := load.Stage(t.Context(), s)
	must(t, err)
	var crashed *vfs.MemFS
	var during int
	refusal := errors.New("refused")
	c.Check = func(context.Context, detail.Preview) error {
		during, crashed = files(s), disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
		return refusal
	}
	if _, err := stage.Commit(t.Context(), c); !errors.Is(err, refusal) || during != 1 {
		t.Fatalf("got %v, with %d files during the check", err, during)
	}
	reopened := open(t, Options{FS: crashed})
	defer reopened.Close()
	for when, s := range map[string]*Store{"after the refusal": s, "after a crash": reopened} {
		if detailtest.Expect(t, when, detailtest.Content(t, s), model.Resolve(first.Events)); files(s) > 0 {
			t.Errorf("%s, the run is still there", when)
		}
	}
}
