package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster/adapter/files"
)

const shownFailures = 10

var unfinished = []string{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".inprogress", ".swp"}

// folderPoller lands each finished file in a folder.
type folderPoller struct {
	*watcher
	root  string
	files map[string]*watched // by path within the folder
}

type watched struct {
	sight                // at the last poll
	since      time.Time // when it was first seen so
	landed     *stamp
	landedHere bool
	failure    error
	failedAt   time.Time
}

func newFolderPoller(w *watcher) (poller, error) {
	root, err := filepath.Abs(w.source.Folder.Path)
	return &folderPoller{w, root, map[string]*watched{}}, err
}

// recall takes a receipt from elsewhere for one of this folder before it was moved,
// unless the folder has its own.
func (w *folderPoller) recall(r receipt) {
	if had, here := w.files[r.Files[0].Path], r.Load.Dir == w.root; here || had == nil || !had.landedHere {
		w.files[r.Files[0].Path] = &watched{landed: &r.Files[0], landedHere: here}
	}
}

func (w *folderPoller) poll(ctx context.Context) error {
	due, present, err := w.list(ctx)
	if err != nil {
		return fmt.Errorf("folder %s: %w", w.root, err)
	}
	for _, path := range due {
		if err := w.running.driver.AwaitRoom(ctx); err != nil {
			return err
		}
		f := w.files[path]
		if f.failure = w.landFile(ctx, path, f); errors.Is(f.failure, errInDoubt) {
			return f.failure
		}
		f.failedAt = time.Now()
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
func (w *folderPoller) list(ctx context.Context) (due []string, present map[string]bool, err error) {
	now, present := time.Now(), map[string]bool{}
	err = w.tree(&Load{Dir: w.root}).Walk(ctx, ".", func(info files.File) {
		path := info.Path
		if !info.IsRegular() || info.Size == 0 || slices.Contains(unfinished, strings.ToLower(filepath.Ext(path))) {
			return
		}
		f := cmp.Or(w.files[path], new(watched))
		if w.files[path], present[path] = f, true; f.sight != sightOf(info) {
			f.sight, f.since, f.failure = sightOf(info), now, nil
		}
		isNew, isSettled := f.landed == nil || f.landed.sight != f.sight, now.Sub(f.since) >= w.source.Folder.Settle.Or(2*time.Second)
		if isNew && isSettled && (f.failure == nil || w.mayRetry(ctx, f.failure, f.failedAt)) {
			due = append(due, path)
		}
	})
	slices.SortStableFunc(due, func(a, b string) int { return cmp.Compare(w.files[a].Modified, w.files[b].Modified) })
	return due, present, err
}

func (w *folderPoller) landFile(ctx context.Context, path string, f *watched) error {
	r := receipt{Load: &Load{Paths: []string{path}, Dir: w.root, Columns: w.source.Columns()}, Folder: w.name}
	if isBeingWritten(r.Load.locate(path)) {
		return nil
	}
	s, err := stampFile(ctx, w.tree(r.Load), r.Load, path)
	switch {
	case errors.Is(err, os.ErrNotExist) || err == nil && s.sight != f.sight:
		return nil
	case err != nil:
		return err
	case f.landed != nil && f.landed.Hash == s.Hash: // touched, or copied over
		f.landed = &s
		return nil
	}
	r.Files = []stamp{s}
	summary, err := w.land(ctx, r, func() error { return r.checkUnchanged(ctx, w.tree(r.Load)) })
	if err != nil {
		return err
	}
	f.landed = &s
	w.Log.Info("a file has landed", "file", path, "landed", summary.Landed, "rejected", summary.Rejected)
	return nil
}
