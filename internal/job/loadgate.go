package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/objstore"
)

// gate is for inputs that land for the first time. A replay lands them again with none.
func (j *Job) gate() *ingest.Gate {
	g := &ingest.Gate{Gate: j.settings.Gate.Limits()}
	if j.Shared != nil {
		g.Limits = doris.Limits()
	}
	if j.options.Role != Ingest { // an ingester need not reach the output
		g.Published = j.Out
	}
	return g
}

// hasWatchers reports whether a forced load must leave a receipt, for them to find.
func (j *Job) hasWatchers() bool {
	for _, source := range j.settings.Sources {
		if source.Kafka == nil {
			return true
		}
	}
	return false
}

// heldInput is the failure of a watched input that the gate has stopped.
type heldInput struct {
	cause error
	receipt
}

func (h heldInput) Unwrap() error { return h.cause }

func (h heldInput) Error() string {
	paths := slices.Clone(sourceNames(h.Load.Paths))
	for i := range min(len(paths), len(h.Load.Paths)) {
		paths[i] = h.Load.address(paths[i])
	}
	if h.Load.Replace != detail.ReplaceNothing {
		paths = append(paths, "--replace="+string(h.Load.Replace))
	}
	return fmt.Sprintf("%v: roster load %s --force, with the source's columns", h.cause, strings.Join(paths, " "))
}

// address is the same for every spelling of a path.
func (l *Load) address(path string) string {
	if objstore.IsURL(path) {
		return path
	}
	resolved, _ := filepath.EvalSymlinks(l.locate(path)) // empty if the file is gone
	return cmp.Or(resolved, l.locate(path))
}

// mayRetry reports whether an input that failed, and has not changed, is due again.
// A held one waits for an operator: it must not slip through as the dataset changes.
func (w *watcher) mayRetry(ctx context.Context, failure error, at time.Time) bool {
	held, isHeld := errors.AsType[heldInput](failure)
	if !isHeld {
		return time.Since(at) >= retryFile
	}
	forced, _ := w.forcedLoad(ctx, held.receipt) // the next poll asks again
	return forced != nil
}

// forcedLoads are the files that were loaded by hand with --force.
type forcedLoads struct {
	loads uint64 // by hand, when the receipts were read
	files map[forcedFile]*Load
}

type forcedFile struct {
	stamp
	replace detail.Replace
}

func (r receipt) forcedFile(i int) forcedFile {
	f := forcedFile{r.Files[i], r.Load.Replace}
	f.Path = r.Load.address(f.Path)
	return f
}

// forcedLoad returns the load by which an operator forced these very files, with the same
// --replace, or nil. The source then lands them too, under its own mapping and with its receipt.
func (w *watcher) forcedLoad(ctx context.Context, r receipt) (load *Load, _ error) {
	const byHand = string(detail.Files)
	state, err := w.Store.State(ctx)
	if err != nil {
		return nil, err
	}
	if loads := state.Sources[byHand].Inputs; loads != w.forced.loads {
		found := forcedLoads{loads, map[forcedFile]*Load{}}
		err := eachReceipt(ctx, w.Store, byHand, func(_ roster.Receipt, r receipt) error {
			for i := 0; r.Load.Force && i < len(r.Files); i++ {
				found.files[r.forcedFile(i)] = r.Load
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		w.forced = found
	}
	for i := range r.Files {
		if load = w.forced.files[r.forcedFile(i)]; load == nil {
			break
		}
	}
	return load, nil
}
