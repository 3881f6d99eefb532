// Package backup is the folder that holds a backup: files, a header that names
// the format, and a list of checksums, which is written last and so makes it whole.
package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

// Format is the version of the folder's layout.
const Format = 1

const (
	headerFile = "backup.json"
	sumsFile   = "SHA256SUMS"
)

// Header describes a backup.
type Header struct {
	Format  int       `json:"format"`
	Dataset string    `json:"dataset"`
	Created time.Time `json:"created"`
}

// Writer fills a folder. It ends with Finish or Discard.
type Writer struct {
	Header Header
	Bytes  int64

	dir   string
	names []string
	sums  bytes.Buffer
}

// Create begins a backup in a folder that is new or empty.
func Create(ctx context.Context, dir, dataset string) (*Writer, error) {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return nil, roster.Inputf("%s is not empty; give each backup a new folder", dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	w := &Writer{Header: Header{Format, dataset, time.Now().UTC().Truncate(time.Second)}, dir: dir}
	text, _ := json.Marshal(w.Header) // the time is in range
	// Of two backups into one folder, one fails here.
	if err := objstore.Dir(dir).PutIfAbsent(ctx, headerFile, text); err != nil {
		return nil, err
	}
	w.names = append(w.names, headerFile)
	fmt.Fprintf(&w.sums, "%x  %s\n", sha256.Sum256(text), headerFile)
	return w, nil
}

// Put makes a durable file of what write gives.
func (w *Writer) Put(name string, write func(io.Writer) error) error {
	file, err := os.OpenFile(filepath.Join(w.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	w.names = append(w.names, name)
	sum := sha256.New()
	err = write(io.MultiWriter(file, sum))
	size, seekErr := file.Seek(0, io.SeekCurrent)
	w.Bytes += size
	fmt.Fprintf(&w.sums, "%x  %s\n", sum.Sum(nil), name)
	return cmp.Or(err, seekErr, file.Sync(), file.Close())
}

// Finish makes the backup whole.
func (w *Writer) Finish(ctx context.Context) error {
	w.names = append(w.names, sumsFile)
	return objstore.Dir(w.dir).Put(ctx, sumsFile, w.sums.Bytes())
}

// Discard removes what it can of a backup that has failed.
func (w *Writer) Discard() {
	for _, name := range w.names {
		_ = os.Remove(filepath.Join(w.dir, name))
	}
}

// Reader is a backup that was finished.
type Reader struct {
	Header Header

	dir  string
	sums map[string]string
}

// Open checks the header. Each other file is checked as it is read.
func Open(ctx context.Context, dir string) (*Reader, error) {
	r := &Reader{dir: dir, sums: map[string]string{}}
	header, err := os.ReadFile(filepath.Join(dir, headerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, roster.Inputf("%s is not a backup: it has no %s", dir, headerFile)
	}
	if err != nil {
		return nil, err
	}
	// A newer format may have another kind of checksums.
	parseErr := json.Unmarshal(header, &r.Header)
	if r.Header.Format > Format {
		return nil, fmt.Errorf("%s: format %d was %w; this one reads format %d", filepath.Join(dir, headerFile), r.Header.Format, roster.ErrNewerFormat, Format)
	}
	sums, err := os.ReadFile(filepath.Join(dir, sumsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, roster.Inputf("the backup in %s was never finished: it has no %s", dir, sumsFile)
	}
	for line := range strings.Lines(string(sums)) {
		sum, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		r.sums[name] = sum
	}
	return r, cmp.Or(err, r.Get(ctx, headerFile, io.Discard), parseErr)
}

// Get copies a file, and then fails unless it was intact.
func (r *Reader) Get(ctx context.Context, name string, to io.Writer) error {
	// Not Corruptf: the advice for that is about stores and published files.
	damaged := func(how string) error {
		return roster.Inputf("the backup is damaged: %s %s", filepath.Join(r.dir, name), how)
	}
	if r.sums[name] == "" {
		return damaged("is not in " + sumsFile)
	}
	file, err := os.Open(filepath.Join(r.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return damaged("is missing")
	}
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	for err == nil {
		_, err = io.CopyN(io.MultiWriter(sum, to), file, 16<<20)
		err = cmp.Or(ctx.Err(), err)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if fmt.Sprintf("%x", sum.Sum(nil)) != r.sums[name] {
		return damaged("does not match its checksum in " + sumsFile)
	}
	return nil
}
