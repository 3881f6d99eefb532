// Package embedded is the detail store that needs no server.
//
// Each load becomes one immutable, sorted run of column-encoded blocks in
// Pebble. Reads merge the runs, and Tidy merges them for good. So a scattered
// update costs a few bytes, and never the rewriting of a block.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// Options tune a store. The zero value has working defaults.
type Options struct {
	// SortMemory is the bytes that one load may sort and merge in. Default 256 MiB.
	SortMemory int
	// Workers is the goroutines that merge. Default: one per core, up to eight.
	Workers int
	// FS is the file system. Default: the operating system's.
	FS vfs.FS
	// Halt is called when Pebble cannot go on, as when its log cannot be written.
	// It must not return. All that was committed is safe. Default: panic.
	Halt func(error)
}

// fanIn is the most spills that a merge may read at once.
func (o Options) fanIn() int { return max(2, o.SortMemory/(4*blocksPerPart*blockRows*rowBytes)) }

// bulkBytes is the size from which a run is ingested as a file of its own.
func (o Options) bulkBytes() int64 { return int64(min(1<<20, o.SortMemory/4)) }

// Store implements detail.Store. One process at a time may open a folder.
type Store struct {
	dir     string
	options Options
	fs      vfs.FS
	pebble  *pebble.Options
	db      *pebble.DB

	lastRun, lastTemp atomic.Uint64
	killedRead        atomic.Uint64 // rows that queries met below a floor, since all runs were last merged
	scanners          pipeline.Pool[aggregator]
	buffers           pipeline.Pool[buffers]
	tails             pipeline.Pool[[]byte]
	merges            pipeline.Spares[scanner, builtRange]

	naming   sync.Mutex      // held while a load that brings names enters the catalog
	joining  sync.Mutex      // guards listed
	listed   uint64          // Pending has listed no later run
	tidying  sync.Mutex      // guards merging
	merging  map[uint64]bool // by run
	mu       sync.Mutex      // guards what follows; taken last
	catalog  *catalog
	lastLoad detail.LoadID
	staging  map[detail.LoadID]bool
	spared   map[detail.LoadID]uint64 // for those of staging that the horizon has moved under, where it was
	barred   uint64                   // no load may add a member with a lower Seq
}

var _ detail.Store = (*Store)(nil)

// Open opens the store in dir, creating it if it is absent.
func Open(ctx context.Context, dir string, options Options) (*Store, error) {
	options.SortMemory = cmp.Or(options.SortMemory, 256<<20)
	options.Workers = cmp.Or(options.Workers, pipeline.DefaultWorkers())
	options.FS = cmp.Or(options.FS, vfs.Default)
	if options.Halt == nil {
		options.Halt = func(err error) { panic(err) }
	}
	s := &Store{dir: dir, options: options, fs: options.FS, merging: map[uint64]bool{}, staging: map[detail.LoadID]bool{}, spared: map[detail.LoadID]uint64{}}
	s.pebble = s.pebbleOptions()

	// Spills go first: after a full disk, Pebble needs their space to open.
	lock, err := s.lockAndClean()
	if err != nil {
		return nil, s.describe(err)
	}
	scheduler := newLateScheduler()
	s.pebble.Lock, s.pebble.Experimental.CompactionScheduler = lock, scheduler
	if s.db, err = pebble.Open(dir, s.pebble); err != nil {
		return nil, errors.Join(s.describe(err), lock.Close())
	}
	scheduler.start()
	if err = s.readCatalog(ctx); err == nil {
		err = s.dropUnlisted(ctx)
	}
	if err != nil {
		return nil, errors.Join(s.describe(err), s.Close())
	}
	return s, nil
}

func (s *Store) lockAndClean() (*pebble.Lock, error) {
	if err := makeDurableDir(s.fs, s.dir); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(s.dir, s.fs)
	if err != nil {
		return nil, fmt.Errorf("is another process using it? %w", err)
	}
	if err = s.fs.RemoveAll(s.tempDir()); err == nil {
		err = s.fs.MkdirAll(s.tempDir(), 0o755)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (s *Store) pebbleOptions() *pebble.Options {
	halt := func(err error) { s.options.Halt(s.describe(err)) }
	o := &pebble.Options{
		FS:                 orderedFS{s.fs},
		FormatMajorVersion: pebble.FormatVirtualSSTables,
		MemTableSize:       16 << 20, // most of a stream's small runs are merged away before it fills
		CacheSize:          8 << 20,
		DisableTableStats:  true,
		Logger:             haltingLogger{halt},
		EventListener: &pebble.EventListener{
			// Pebble would retry a failed flush for ever, and whoever waits for it would hang.
			FlushEnd: func(info pebble.FlushInfo) {
				if errors.As(info.Err, new(syscall.Errno)) {
					halt(info.Err)
				}
			},
			DataCorruption: func(pebble.DataCorruptionInfo) {}, // the read that met it fails
		},
	}
	o.Levels[0].BlockSize = 32 << 10
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	o.EnsureDefaults()
	return o
}

type haltingLogger struct{ halt func(error) }

func (haltingLogger) Infof(string, ...any)  {}
func (haltingLogger) Errorf(string, ...any) {}
func (l haltingLogger) Fatalf(format string, args ...any) {
	l.halt(fmt.Errorf(format, args...))
}

// Close implements detail.Store.
func (s *Store) Close() error { return s.describe(errors.Join(s.db.Close(), s.pebble.Lock.Close())) }

func (s *Store) describe(err error) error {
	switch {
	case err == nil:
		return nil
	case pebble.IsCorruptionError(err):
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return roster.Corruptf("store %s is damaged: %s", s.dir, cause)
	}
	return fmt.Errorf("store %s: %w", s.dir, err)
}

func (s *Store) tempDir() string { return s.fs.PathJoin(s.dir, "staging") }

func (s *Store) createTemp() (string, vfs.File, error) {
	path := s.fs.PathJoin(s.tempDir(), strconv.FormatUint(s.lastTemp.Add(1), 10))
	file, err := s.fs.Create(path, vfs.WriteCategoryUnspecified)
	return path, file, s.describe(err)
}
