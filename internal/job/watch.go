package job

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/release"
)

// retryFile is how long an input that failed, and has not changed, is left alone.
const retryFile = time.Minute

// watcher is a source that is polled for files. A receipt lands with their rows,
// so none land twice.
type watcher struct {
	*Job
	ingest.Monitor
	name   string
	source config.Source
	forced forcedLoads
}

// poller is what one run of a watcher knows.
type poller interface {
	// recall is given each receipt of the source, oldest first.
	recall(receipt)
	poll(context.Context) error
}

// watchAlone watches while no other process on the store does.
func (w *watcher) watchAlone(ctx context.Context) {
	if w.Shared == nil {
		w.watch(ctx)
		return
	}
	lease := "source " + w.name
	if w.source.Folder != nil { // processes with other folders must each read their own
		root, _ := filepath.Abs(w.source.Folder.Path) // the poller reports a failure
		lease += fmt.Sprintf(" %x", xxhash.Sum64String(root))
	}
	for ok := true; ok; ok = pipeline.Sleep(ctx, standbyPoll) {
		err := w.Shared.Hold(ctx, lease, func(ctx context.Context, _ detail.Lease) error {
			w.StandBy(false)
			w.watch(ctx)
			return context.Cause(ctx)
		})
		if w.StandBy(errors.Is(err, detail.ErrTaken)); ctx.Err() == nil && !errors.Is(err, detail.ErrTaken) {
			w.Report(0, err)
		}
	}
}

// watch polls until ctx ends. It keeps nothing from an earlier call, as another
// process may have watched meanwhile.
func (w *watcher) watch(ctx context.Context) {
	every, newPoller := w.polling()
	var known poller
	step := func() error {
		if known == nil {
			fresh, err := newPoller(w)
			if err != nil {
				return err
			}
			if err := eachReceipt(ctx, w.Store, w.name, func(_ roster.Receipt, r receipt) error {
				fresh.recall(r)
				return nil
			}); err != nil {
				return err
			}
			known = fresh
		}
		err := known.poll(ctx)
		if errors.Is(err, errInDoubt) {
			known = nil
		}
		return err
	}
	for ok := true; ok; ok = pipeline.Sleep(ctx, every) {
		if err := pipeline.Guard(step); ctx.Err() == nil {
			w.Report(0, err)
		}
	}
}

func (w *watcher) polling() (every time.Duration, newPoller func(*watcher) (poller, error)) {
	if w.source.Hive != nil {
		return w.source.Hive.Poll.Or(time.Minute), newTablePoller
	}
	return w.source.Folder.Poll.Or(time.Second), newFolderPoller
}

// errInDoubt marks a failure to commit, after which only the store knows what has landed.
var errInDoubt = errors.New("committing")

// land loads the files of a receipt. unchanged is asked once they have been read.
func (w *watcher) land(ctx context.Context, r receipt, unchanged func() error) (summary ingest.Summary, err error) {
	if r.Streamed, err = w.isStreamed(ctx); err != nil {
		return summary, err
	}
	forced, err := w.forcedLoad(ctx, r)
	if err != nil {
		return summary, err
	}
	if r.Load.Force = forced != nil; r.Load.Force && r.Load.Replace != detail.ReplaceNothing {
		r.Load.AsOf = forced.AsOf // an empty partition may have no other order
	}
	req, err := w.request(r)
	if err != nil {
		return summary, err
	}
	sealed := false
	req.Gate = w.gate()
	req.Receipt = func(summary ingest.Summary) ([]byte, error) {
		if !req.Force && ingest.NearlyAllRejected(summary.Tally, w.source.MaxRejected) {
			return nil, roster.Inputf("%d of %d rows are bad, such as %s", summary.Rejected, summary.Landed+summary.Rejected, &summary.Rejects[0])
		}
		if err := unchanged(); err != nil {
			return nil, err
		}
		sealed = true
		return r.seal()
	}
	switch summary, err = ingest.Load(ctx, w.Store, req); {
	case err == nil:
		w.running.driver.Notify(summary.Notice)
	case errors.Is(err, release.ErrHeld):
		err = heldInput{err, r}
	case sealed:
		err = fmt.Errorf("%w: %w", errInDoubt, err)
	}
	return summary, err
}
