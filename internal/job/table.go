package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/detail"
)

// tablePoller lands the latest finished partition of a Hive table.
type tablePoller struct {
	*watcher
	dir    string
	filter files.Filter
	landed receipt // the last

	failed   []stamp
	failedAt time.Time
	failure  error
}

func newTablePoller(w *watcher) (_ poller, err error) {
	p := &tablePoller{watcher: w}
	if p.dir, err = os.Getwd(); err == nil {
		p.filter, err = files.ParseFilter(w.source.Hive.Partition)
	}
	return p, err
}

// recall passes over what the source read before it was pointed at this table.
func (p *tablePoller) recall(r receipt) {
	if r.Table == p.table() {
		p.landed = r
	}
}

func (p *tablePoller) table() string { return strings.TrimRight(p.source.Hive.Path, "/") }

func (p *tablePoller) poll(ctx context.Context) error {
	hive := p.source.Hive
	load := &Load{Dir: p.dir, Columns: p.source.Columns(), Replace: detail.Replace(hive.Replace)}
	found, err := p.tree(load).Select(ctx, hive.Path, p.filter, hive.Settle.Or(files.DefaultSettle))
	if errors.Is(err, files.ErrUnfinished) {
		return nil
	}
	// An older one is the latest while the newer is being overwritten, or once it is dropped.
	if err != nil || files.CompareLatest(found.Latest, p.landed.Partition) < 0 {
		return err
	}
	load.Paths = found.Folders
	listed := stampsOf(found.Files)
	switch {
	case slices.EqualFunc(listed, p.landed.Files, stamp.looksLike):
		return nil
	case slices.EqualFunc(listed, p.failed, stamp.looksLike) && !p.mayRetry(ctx, p.failure, p.failedAt):
		return p.failure
	}
	if err := p.running.driver.AwaitRoom(ctx); err != nil {
		return err
	}
	r := receipt{Load: load, Files: listed, Folder: p.name, Table: p.table(), Partition: found.Latest}
	if err := p.landPartition(ctx, r); err != nil {
		p.failed, p.failedAt, p.failure = listed, time.Now(), fmt.Errorf("partition %s has not landed: %w", strings.Join(found.Latest, "/"), err)
		return p.failure
	}
	return nil
}

func (p *tablePoller) landPartition(ctx context.Context, r receipt) error {
	if err := hashFiles(r.Load, r.Files); err != nil {
		return err
	}
	if slices.EqualFunc(r.Files, p.landed.Files, stamp.hasContentOf) { // touched, or copied over
		p.landed = r
		return nil
	}
	summary, err := p.land(ctx, r, func() error {
		// A writer may have begun at any time since the partition was seen finished.
		now, err := p.tree(r.Load).Select(ctx, p.source.Hive.Path, p.filter.Pinned(r.Partition), 0)
		if err == nil && !slices.EqualFunc(stampsOf(now.Files), r.Files, stamp.looksLike) {
			err = errors.New("it changed while it was being read")
		}
		return err
	})
	if err != nil {
		return err
	}
	p.landed = r
	name := strings.Join(r.Partition, "/")
	p.Log.Info("a partition has landed", "partition", name, "landed", summary.Landed, "rejected", summary.Rejected)
	if summary.ReplaceSkipped {
		p.Log.Warn("since rows were rejected, nothing was removed for being absent from the partition", "partition", name)
	}
	return nil
}
