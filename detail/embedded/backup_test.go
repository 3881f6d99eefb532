package embedded

import (
	"bytes"
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/internal/model"
)

// Between any two files, loads land and merges drop the runs that are being copied.
func TestABackupIsOneMoment(t *testing.T) {
	s := open(t, Options{FS: vfs.NewMem(), SortMemory: 4096})
	defer s.Close()
	var events []roster.Event
	land := func(s *Store, members int) {
		load := loadOf(uint64(len(events)/4), members)
		load.Land(t, s)
		events = append(events, load.Events...)
	}
	for _, members := range []int{300, 2, 400, 3, 500} {
		land(s, members)
	}
	saved, files := events, map[string]*bytes.Buffer{}
	_, err := s.Backup(t.Context(), func(name string, write func(io.Writer) error) error {
		land(s, 600)
		must(t, s.MarkExported(t.Context(), detailtest.Pending(t, s), 1, nil))
		must(t, s.Tidy(t.Context()))
		files[name] = new(bytes.Buffer)
		return write(files[name])
	})
	if must(t, err); len(files) < 4 || files[smallFile] == nil {
		t.Fatalf("the backup has only %d files", len(files))
	}

	disk := vfs.NewCrashableMem()
	restored := open(t, Options{FS: disk})
	must(t, restored.Restore(t.Context(), func(name string, to io.Writer) error {
		_, err := files[name].WriteTo(to)
		return err
	}))
	afterPowerCut := open(t, Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})})
	for _, s := range []*Store{restored, afterPowerCut} {
		events = saved[:len(saved):len(saved)]
		if land(s, 300); len(detailtest.Pending(t, s)) != 6 {
			t.Fatalf("the journal has %v", detailtest.Pending(t, s))
		}
		detailtest.Expect(t, "content", detailtest.Content(t, s), model.Resolve(events))
		must(t, s.Close())
	}
}
