package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/pipeline"
)

// retryFile is how long a file that failed, and has not changed, is left alone.
const retryFile = time.Minute

const shownFailures = 10

var unfinished = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".inprogress", ".swp"}

// watcher lands each finished file in a folder. A file's receipt lands with its
// rows, so none lands twice.
type watcher struct {
	*Job
	ingest.Monitor
	name   string
	source config.Source

	root  string
	files map[string]*watched // by path within the folder
}

type watched struct {
	sight             // at the last poll
	since   time.Time // when it was first seen so
	landed  *stamp
	failure error
}

func (w *watcher) watch(ctx context.Context) {
	for ok := true; ok; ok = pipeline.Sleep(ctx, w.source.Folder.Poll.Or(time.Second)) {
		if err := pipeline.Guard(func() error { return w.poll(ctx) }); ctx.Err() == nil {
			w.Report(0, err)
		}
	}
}

func (w *watcher) recall(ctx context.Context) (err error) {
	if w.root, err = filepath.Abs(w.source.Folder.Path); err != nil {
		return err
	}
	known := map[string]*watched{}
	err = eachReceipt(ctx, w.Store, w.name, func(_ roster.Receipt, r receipt) error {
		known[r.Files[0].Path] = &watched{landed: &r.Files[0]}
		return nil
	})
	if err == nil {
		w.files = known
	}
	return err
}

func (w *watcher) poll(ctx context.Context) error {
	if w.files == nil {
		if err := w.recall(ctx); err != nil {
			return err
		}
	}
	due, present, err := w.list()
	if err != nil {
		return fmt.Errorf("folder %s: %w", w.root, err)
	}
	for _, path := range due {
		if err := w.running.driver.AwaitRoom(ctx); err != nil {
			return err
		}
		f := w.files[path]
		if f.failure = w.land(ctx, path, f); f.failure != nil {
			f.since = time.Now().Add(retryFile)
		}
	}
	maps.DeleteFunc(w.files, func(path string, f *watched) bool { return f.landed == nil && !present[path] })
	var failures []string
	for _, path := range slices.Sorted(maps.Keys(present)) {
		if err := w.files[path].failure; err != nil {
			failures = append(failures, err.Error())
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return fmt.Errorf("files that have not landed: %d; %s", len(failures), strings.Join(failures[:min(len(failures), shownFailures)], "; "))
}

// list returns the files that have stopped changing and have not landed as they
// are, oldest first.
func (w *watcher) list() (due []string, present map[string]bool, err error) {
	now, present := time.Now(), map[string]bool{}
	err = files.Walk(".", (&Load{Dir: w.root}).locate, func(path string, info fs.FileInfo) {
		if !info.Mode().IsRegular() || info.Size() == 0 || slices.Contains(unfinished, strings.ToLower(filepath.Ext(path))) {
			return
		}
		f := cmp.Or(w.files[path], new(watched))
		if w.files[path], present[path] = f, true; f.sight != sightOf(info) {
			f.sight, f.since, f.failure = sightOf(info), now, nil
		}
		if (f.landed == nil || f.landed.sight != f.sight) && now.Sub(f.since) >= w.source.Folder.Settle.Or(2*time.Second) {
			due = append(due, path)
		}
	})
	slices.SortStableFunc(due, func(a, b string) int { return cmp.Compare(w.files[a].Modified, w.files[b].Modified) })
	return due, present, err
}

func (w *watcher) land(ctx context.Context, path string, f *watched) error {
	r := receipt{Load: &Load{Paths: []string{path}, Dir: w.root, Columns: w.source.Columns()}, Folder: w.name}
	if isBeingWritten(r.Load.locate(path)) {
		return nil
	}
	s, err := stampFile(r.Load, path)
	switch {
	case errors.Is(err, os.ErrNotExist) || err == nil && s.sight != f.sight:
		return nil
	case err != nil:
		return err
	case f.landed != nil && f.landed.Hash == s.Hash: // touched, or copied over
		f.landed = &s
		return nil
	}
	if r.Streamed, err = w.isStreamed(ctx); err != nil {
		return err
	}
	req, err := w.request(r)
	if err != nil {
		return err
	}
	r.Files = []stamp{s}
	req.Receipt = func(summary ingest.Summary) ([]byte, error) {
		if ingest.NearlyAllRejected(summary.Tally, w.source.MaxRejected) {
			return nil, roster.Inputf("%d of %d rows are bad, such as %s", summary.Rejected, summary.Landed+summary.Rejected, &summary.Rejects[0])
		}
		return r.seal()
	}
	summary, err := ingest.Load(ctx, w.Store, req)
	if err != nil {
		return err
	}
	f.landed = &s
	w.running.driver.Notify(summary.Notice)
	w.Log.Info("a file has landed", "file", path, "landed", summary.Landed, "rejected", summary.Rejected)
	return nil
}
