package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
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
	// CheckParts checks the footer, and each other part as it is read.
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
	body   io.ReaderAt // for pages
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
	if t.object, err = openObject(ctx, s.from, f); err != nil {
		return err
	}
	if s.check == CheckParts {
		o, err := readOutline(t.object, f)
		if err == nil {
			t.body, t.file = o.body(t.object), o.file
		}
		return err
	}
	sum := sha256.New()
	if _, err = io.Copy(sum, io.NewSectionReader(t.object, 0, f.Bytes)); err != nil {
		return err
	}
	if fmt.Sprintf("%x", sum.Sum(nil)) != f.SHA256 {
		return errChecksum
	}
	t.body = t.object
	t.file, err = openParquet(t.object, f)
	return err
}

// openObject opens a file that has its size.
func openObject(ctx context.Context, from objstore.Reader, f File) (objstore.Object, error) {
	object, err := from.Open(ctx, f.Path)
	if err != nil {
		return nil, accessError{err}
	}
	if err = checkSize(f, object.Size()); err != nil {
		_ = object.Close() // only ever read
		return nil, err
	}
	return markedObject{object}, nil
}

// ReadFile returns a whole file that matches its hash.
func ReadFile(ctx context.Context, from objstore.Reader, f File) (data []byte, err error) {
	err = guard(from, f.Path, func() error {
		object, err := openObject(ctx, from, f)
		if err != nil {
			return err
		}
		defer object.Close()
		data = make([]byte, f.Bytes)
		if err = readFull(object, data, 0); err == nil && fmt.Sprintf("%x", sha256.Sum256(data)) != f.SHA256 {
			err = errChecksum
		}
		return err
	})
	return data, err
}

func checkSize(f File, size int64) error {
	if size != f.Bytes {
		return fmt.Errorf("it has %d bytes, not %d", size, f.Bytes)
	}
	return nil
}

func (s *Shelf) guard(path string, read func() error) error { return guard(s.from, path, read) }

// guard runs a read of a file, which may make parquet-go panic if it is damaged.
func guard(from objstore.Reader, path string, read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = damaged(from, path, err)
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

// DamageError is a file that is missing, or is not what was published. It matches
// roster.ErrCorrupt.
type DamageError struct {
	error
	Path string // in the dataset's folder
}

func (e DamageError) Unwrap() error { return e.error }

func (s *Shelf) damaged(path string, err error) error { return damaged(s.from, path, err) }

// damaged names the file in err, and classes it as corruption unless it is a
// failure to read, which a retry may cure.
func damaged(from objstore.Reader, path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return DamageError{roster.Corruptf("%s/%s is missing", from, path), path}
	case errors.As(err, new(accessError)):
		return fmt.Errorf("reading %s/%s: %w", from, path, err)
	}
	return DamageError{roster.Corruptf("%s/%s is damaged: %w", from, path, err), path}
}
