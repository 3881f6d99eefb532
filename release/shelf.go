package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

// Check says how much of a file is checked before any of it is used.
type Check int

const (
	// CheckWhole hashes the whole file.
	CheckWhole Check = iota
	// CheckParts checks the footer, and each page as it is read.
	CheckParts
)

// cachedGroups bounds the decoded keys that a shelf holds, to about 60 MB.
const cachedGroups = 64

// Shelf keeps a dataset's files open for cursors. It is safe for concurrent use.
type Shelf struct {
	from   objstore.Reader
	check  Check
	groups *lru.Cache[groupID, *group]

	mu     sync.Mutex
	tables map[string]*table
}

// table is an open Parquet file.
type table struct {
	once   sync.Once
	err    error
	object objstore.Object
	file   *parquet.File
}

// NewShelf returns a shelf with no file open yet.
func NewShelf(from objstore.Reader, check Check) *Shelf {
	groups, _ := lru.New[groupID, *group](cachedGroups) // fails only for a size below 1
	return &Shelf{from: from, check: check, groups: groups, tables: map[string]*table{}}
}

// Keep closes all files but these. No cursor may be in use.
func (s *Shelf) Keep(files []File) {
	keep := map[string]bool{}
	for _, f := range files {
		keep[f.Path] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, t := range s.tables {
		if keep[path] && t.err == nil {
			continue
		}
		if delete(s.tables, path); t.object != nil {
			_ = t.object.Close() // only ever read
		}
	}
	for _, id := range s.groups.Keys() {
		if !keep[id.path] {
			s.groups.Remove(id)
		}
	}
}

// Close closes all files.
func (s *Shelf) Close() { s.Keep(nil) }

// Present checks that the files exist and have their sizes.
func (s *Shelf) Present(ctx context.Context, files []File) error {
	for _, f := range files {
		size, err := s.from.Size(ctx, f.Path)
		if err != nil {
			return s.damaged(f.Path, accessError{err})
		}
		if err := checkSize(f, size); err != nil {
			return s.damaged(f.Path, err)
		}
	}
	return nil
}

// Open opens and checks a file ahead of its use.
func (s *Shelf) Open(ctx context.Context, f File) error {
	_, err := s.table(ctx, f)
	return err
}

func (s *Shelf) table(ctx context.Context, f File) (*table, error) {
	s.mu.Lock()
	t := s.tables[f.Path]
	if t == nil {
		t = new(table)
		s.tables[f.Path] = t
	}
	s.mu.Unlock()
	t.once.Do(func() { t.err = s.guard(f.Path, func() error { return s.open(ctx, t, f) }) })
	return t, t.err
}

func (s *Shelf) open(ctx context.Context, t *table, f File) (err error) {
	object, err := s.from.Open(ctx, f.Path)
	if err != nil {
		return accessError{err}
	}
	t.object = markedObject{object}
	if err = checkSize(f, t.object.Size()); err != nil {
		return err
	}
	sum, from, want := sha256.New(), int64(0), f.SHA256
	if s.check == CheckParts {
		sum, from, want = crc32.NewIEEE(), f.Bytes-f.FooterBytes, fmt.Sprintf("%08x", f.FooterCRC32)
	}
	if _, err = io.Copy(sum, io.NewSectionReader(t.object, from, f.Bytes-from)); err != nil {
		return err
	}
	if fmt.Sprintf("%x", sum.Sum(nil)) != want {
		return errors.New("it does not match its checksum")
	}
	t.file, err = parquet.OpenFile(t.object, f.Bytes, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	return err
}

func checkSize(f File, size int64) error {
	if size != f.Bytes {
		return fmt.Errorf("it has %d bytes, not %d", size, f.Bytes)
	}
	return nil
}

// guard runs a read of a file, which may make parquet-go panic if it is damaged.
func (s *Shelf) guard(path string, read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = s.damaged(path, err)
		}
	}()
	return read()
}

// accessError is a failure to reach a file's bytes, as against a fault in them.
type accessError struct{ error }

func (e accessError) Unwrap() error { return e.error }

type markedObject struct{ objstore.Object }

func (o markedObject) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.Object.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = accessError{err}
	}
	return n, err
}

// damaged names the file in err, and classes it as corruption unless it is a
// failure to read, which a retry may cure.
func (s *Shelf) damaged(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return roster.Corruptf("%s/%s is missing", s.from, path)
	case errors.As(err, new(accessError)):
		return fmt.Errorf("reading %s/%s: %w", s.from, path, err)
	}
	return roster.Corruptf("%s/%s is damaged: %w", s.from, path, err)
}
