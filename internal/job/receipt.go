package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/objstore"
)

// receipt lands with an input, and has what a replay needs to land it again.
type receipt struct {
	Body string `json:"body,omitempty"` // its path in the archive

	Load     *Load   `json:"load,omitempty"`
	Files    []stamp `json:"files,omitempty"`
	Folder   string  `json:"folder,omitempty"` // the source's name
	Streamed bool    `json:"streamed,omitempty"`
}

// stamp identifies a file's content.
type stamp struct {
	Path string `json:"path"`
	sight
	Hash uint64 `json:"xxh64,string"`
}

// sight is what a listing shows of a file.
type sight struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func sightOf(info fs.FileInfo) sight { return sight{info.Size(), info.ModTime().UnixNano()} }

func stampFile(load *Load, path string) (stamp, error) {
	file, err := os.Open(load.locate(path))
	if err != nil {
		return stamp{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return stamp{}, err
	}
	hash := xxhash.New()
	_, err = io.Copy(hash, file)
	return stamp{path, sightOf(info), hash.Sum64()}, err
}

func stampFiles(load *Load) (stamps []stamp, err error) {
	for _, root := range load.Paths {
		walkErr := files.Walk(root, load.locate, func(path string, _ fs.FileInfo) {
			s, stampErr := stampFile(load, path)
			stamps, err = append(stamps, s), cmp.Or(err, stampErr)
		})
		err = cmp.Or(walkErr, err)
	}
	return stamps, err
}

// seal returns the receipt's stored form, unless a file changed while it was read.
func (r receipt) seal() ([]byte, error) {
	for _, s := range r.Files {
		if info, err := os.Stat(r.Load.locate(s.Path)); err == nil && sightOf(info) != s.sight {
			return nil, fmt.Errorf("%s changed while it was being read", s.Path)
		}
	}
	return json.Marshal(r)
}

// checkFiles reports a file that no longer has the content that landed.
func (r receipt) checkFiles() error {
	for _, was := range r.Files {
		is, err := stampFile(r.Load, was.Path)
		if err == nil && (is.Hash != was.Hash || is.Size != was.Size) {
			err = fmt.Errorf("%s has changed since it landed", was.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func eachReceipt(ctx context.Context, store detail.Store, source string, visit func(roster.Receipt, receipt) error) error {
	return store.Receipts(ctx, source, func(stored roster.Receipt) error {
		var r receipt
		if err := json.Unmarshal(stored.JSON, &r); err != nil {
			return roster.Corruptf("a receipt of source %s is unreadable: %w", source, err)
		}
		return visit(stored, r)
	})
}

func (j *Job) archiveDir() string { return filepath.Join(j.place.Data, "archive", j.place.Name) }

// archived is a body on its way into the archive.
type archived struct {
	*zstd.Encoder
	dir  string
	file *os.File
}

func (j *Job) archiveBody() (*archived, error) {
	file, err := os.CreateTemp(j.place.Scratch(), "body-")
	if err != nil {
		return nil, err
	}
	encoder, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(128<<10))
	return &archived{encoder, j.archiveDir(), file}, err
}

// keep makes the body durable, and returns its receipt.
func (a *archived) keep(landed uint64) ([]byte, error) {
	r := receipt{Body: fmt.Sprintf("%s/%d.jsonl.zst", time.Unix(0, int64(landed)).UTC().Format("2006-01-02T15"), landed)}
	if err := errors.Join(a.Close(), a.file.Sync()); err != nil {
		return nil, err
	}
	if err := objstore.Rename(a.file.Name(), filepath.Join(a.dir, r.Body)); err != nil {
		return nil, err
	}
	return r.seal()
}

// drop removes the body, unless it was kept.
func (a *archived) drop() {
	_ = a.file.Close()
	_ = os.Remove(a.file.Name())
}
