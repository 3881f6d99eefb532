package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

	// Table and Partition are set by a Hive source. Partition is a files.Partition's Latest.
	Table     string   `json:"table,omitempty"`
	Partition []string `json:"partition,omitempty"`
}

// stamp identifies a file's content: by its hash if it is local, and else by what
// the server says of it, which spares reading it twice.
type stamp struct {
	Path string `json:"path"`
	sight
	Hash uint64 `json:"xxh64,string"`
}

// sight is what a listing shows of a file.
type sight struct {
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	ID       string `json:"id,omitempty"`
}

func sightOf(f files.File) sight { return sight{f.Size, f.Modified.UnixNano(), f.ID} }

func (s stamp) looksLike(other stamp) bool { return s.Path == other.Path && s.sight == other.sight }

func (s stamp) hasContentOf(other stamp) bool {
	if objstore.IsURL(s.Path) {
		return s.looksLike(other)
	}
	return s.Path == other.Path && s.Size == other.Size && s.Hash == other.Hash
}

// stampsOf leaves the hashes to hashFiles.
func stampsOf(listed []files.File) (stamps []stamp) {
	for _, f := range listed {
		stamps = append(stamps, stamp{Path: f.Path, sight: sightOf(f)})
	}
	return stamps
}

func hashFiles(load *Load, stamps []stamp) error {
	for i, s := range stamps {
		if objstore.IsURL(s.Path) {
			continue
		}
		file, err := os.Open(load.locate(s.Path))
		if err != nil {
			return err
		}
		hash := xxhash.New()
		_, err = io.Copy(hash, file)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
		stamps[i].Hash = hash.Sum64()
	}
	return nil
}

func stampFile(ctx context.Context, tree files.Tree, load *Load, path string) (stamp, error) {
	f, err := tree.Stat(ctx, path)
	stamps := stampsOf([]files.File{f})
	if err == nil {
		err = hashFiles(load, stamps)
	}
	return stamps[0], err
}

func stampFiles(ctx context.Context, tree files.Tree, load *Load) ([]stamp, error) {
	var listed []files.File
	for _, root := range load.Paths {
		if err := tree.Walk(ctx, root, func(f files.File) { listed = append(listed, f) }); err != nil {
			return nil, err
		}
	}
	stamps := stampsOf(listed)
	return stamps, hashFiles(load, stamps)
}

// checkUnchanged reports a file that changed since it was stamped.
func (r receipt) checkUnchanged(ctx context.Context, tree files.Tree) error {
	for _, s := range r.Files {
		if f, err := tree.Stat(ctx, s.Path); err == nil && sightOf(f) != s.sight {
			return fmt.Errorf("%s changed while it was being read", s.Path)
		}
	}
	return nil
}

// seal returns the receipt's stored form.
func (r receipt) seal() ([]byte, error) { return json.Marshal(r) }

// checkFiles reports a file that no longer has the content that landed.
func (j *Job) checkFiles(ctx context.Context, r receipt) error {
	for _, was := range r.Files {
		is, err := stampFile(ctx, j.tree(r.Load), r.Load, was.Path)
		if err == nil && !is.hasContentOf(was) {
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
