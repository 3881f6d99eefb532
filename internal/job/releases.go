package job

import (
	"context"

	"github.com/roster/roster/export"
	"github.com/roster/roster/release"
)

type (
	// Rollback asks that an earlier version's content be published, and the dataset pinned.
	Rollback struct {
		Version uint64
		Force   bool
	}
	// Resume asks that the pin end. With Discard, the store first takes the pinned content.
	Resume struct{ Discard bool }
	// Seed asks that the store be filled from the published files.
	Seed struct{}
)

// Rewritten is what a verb did that may write published content into the store.
type Rewritten struct {
	Result export.Result
	Rows   uint64
}

func (j *Job) seizing(ctx context.Context, work func(context.Context, *export.Exporter) error) error {
	j.long.RLock()
	defer j.long.RUnlock()
	return j.Seizing(ctx, work)
}

// Rollback waits for no replay.
func (j *Job) Rollback(ctx context.Context, req Rollback) (r export.RolledBack, err error) {
	err = j.seizing(ctx, func(ctx context.Context, e *export.Exporter) (err error) {
		r, err = e.Rollback(ctx, req.Version, req.Force)
		return err
	})
	return r, err
}

// Resume publishes nothing if the dataset is not pinned.
func (j *Job) Resume(ctx context.Context, req Resume) (r Rewritten, err error) {
	if m, err := release.ReadManifest(ctx, j.Out, 0); err == nil && m.Pin == nil {
		return Rewritten{Result: export.Result{Manifest: m}}, nil
	}
	err = j.repair(ctx, func(ctx context.Context) error {
		return j.seizing(ctx, func(ctx context.Context, e *export.Exporter) (err error) {
			if req.Discard {
				r.Rows, err = e.Undo(ctx)
			}
			if err == nil {
				r.Result, err = e.Resume(ctx)
			}
			return err
		})
	})
	return r, err
}

// Seed publishes nothing if the files are the store's own already.
func (j *Job) Seed(ctx context.Context, _ Seed) (r Rewritten, err error) {
	err = j.repair(ctx, func(ctx context.Context) error {
		return j.seizing(ctx, func(ctx context.Context, e *export.Exporter) (err error) {
			r.Result, r.Rows, err = e.Seed(ctx)
			return err
		})
	})
	return r, err
}
