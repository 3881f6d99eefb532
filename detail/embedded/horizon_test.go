package embedded

import (
	"os"
	"testing"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
)

func TestTheSpaceOfOneBigRunComesBack(t *testing.T) {
	dir := t.TempDir()
	bytesAfter := func(work func(*Store)) (bytes int64) {
		s, err := Open(t.Context(), dir, Options{SortMemory: 64 << 10})
		must(t, err)
		work(s)
		must(t, s.Tidy(t.Context()))
		must(t, s.Close())
		entries, err := os.ReadDir(dir)
		must(t, err)
		for _, entry := range entries {
			info, err := entry.Info()
			must(t, err)
			bytes += info.Size()
		}
		return bytes
	}
	before := bytesAfter(func(s *Store) {
		load := detailtest.Load{Events: []roster.Event{detailtest.Many(roster.Add, 1, 1000, 1), detailtest.Many(roster.Remove, 2, 300_000, 2)}}
		must(t, s.MarkExported(t.Context(), []detail.LoadID{load.Land(t, s)}, 1, nil))
		// As in a store from a release that kept no ages.
		must(t, s.change(t.Context(), func(c *catalog) error {
			bare := *c.Runs[0]
			bare.Ages, c.Runs[0] = nil, &bare
			return nil
		}))
	})
	var run uint64
	after := bytesAfter(func(s *Store) {
		must(t, s.Raise(t.Context(), detail.Horizon{Seq: 3}))
		must(t, s.Tidy(t.Context()))
		run = s.current().LastRun
	})
	if after > before/5 {
		t.Errorf("%d of %d bytes are left", after, before)
	}
	bytesAfter(func(s *Store) {
		if c := s.current(); c.LastRun != run || c.Format != Format {
			t.Errorf("with nothing left to drop, run %d became %+v", run, c)
		}
	})
}
