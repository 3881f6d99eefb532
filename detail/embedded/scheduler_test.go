package embedded

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster"
	"github.com/roster/roster/detail/detailtest"
)

// fullAtOptions fills up at the last step of Pebble's opening, and counts the tables that were made.
type fullAtOptions struct {
	vfs.FS
	tables atomic.Int32
}

func (fs *fullAtOptions) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasSuffix(name, ".sst") {
		fs.tables.Add(1)
	} else if strings.HasSuffix(name, ".dbtmp") {
		return nil, syscall.ENOSPC
	}
	return fs.FS.Create(name, category)
}

func TestAFailedOpeningLeavesNoCompactionRunning(t *testing.T) {
	disk := vfs.NewMem()
	for member := range uint64(10) {
		store, err := Open(t.Context(), "/store", Options{FS: disk})
		detailtest.Must(t, err)
		detailtest.Load{Events: []roster.Event{{Dim: "member", Members: []uint64{member}}}}.Land(t, store)
		detailtest.Must(t, store.Close())

		full := &fullAtOptions{FS: disk}
		if _, err = Open(t.Context(), "/store", Options{FS: full}); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("got %v", err)
		}
		if time.Sleep(20 * time.Millisecond); full.tables.Load() > 1 { // the log's flush
			t.Fatalf("%d tables were written", full.tables.Load())
		}
	}
}

func TestShortLivedProcessesStillCompact(t *testing.T) {
	disk := vfs.NewMem()
	for member := range uint64(40) {
		store, err := Open(t.Context(), "/store", Options{FS: disk})
		detailtest.Must(t, err)
		detailtest.Load{Events: []roster.Event{{Dim: "member", Members: []uint64{member}}}}.Land(t, store)
		if tables := store.db.Metrics().Levels[0].TablesCount; tables > 8 {
			t.Fatalf("after %d openings, %d tables await a compaction", member, tables)
		}
		detailtest.Must(t, store.Close())
	}
}
