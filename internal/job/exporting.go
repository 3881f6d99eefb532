package job

import (
	"context"
	"errors"
	"time"

	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/pipeline"
)

// exporting is the work of the one process that publishes a dataset.
type exporting struct {
	*export.Driver
	exporter *export.Exporter
	deltas   *deltaSender // nil if there is no topic for them
	upkeep   ingest.Monitor
	stop     func()
}

// The parts of exporting.upkeep.
const (
	checkPart = iota
	rebuildPart
	sweepPart
	rescuePart
	plansPart
	retainPart
	promotePart
)

func (j *Job) startExporting(e *export.Exporter, schedule export.Schedule) (x *exporting, err error) {
	x = &exporting{Driver: export.NewDriver(e, schedule), exporter: e, upkeep: ingest.Monitor{Log: j.options.Log}}
	if x.deltas, err = j.openDeltas(e); err != nil {
		return nil, err
	}
	check := func(ctx context.Context) error {
		defer e.Keep()()
		verdict, err := j.Dataset.Verify(ctx)
		if err != nil || verdict.OK {
			return err
		}
		j.options.Log.Warn("rebuilding after a failed check", "problems", verdict.Problems)
		_, err = e.Rebuild(ctx)
		return err
	}
	rebuild := func(ctx context.Context) error {
		if _, err := e.Rebuild(ctx); !errors.Is(err, export.ErrPinned) {
			return err
		}
		return nil
	}
	retain := func(ctx context.Context) error { return j.Retain(ctx, e, e.Retain) }
	x.stop = background(x.Run,
		x.every(j.settings.RebuildEvery.Or(0), rebuildPart, rebuild), x.every(j.settings.CheckEvery.Or(time.Hour), checkPart, check),
		x.every(min(30*time.Second, j.settings.Policy().Keep().Abs()), retainPart, retain),
		x.every(time.Second/2, promotePart, func(ctx context.Context) error { return dataset.Promote(ctx, j.Out, e.Newest()) }),
	)
	x.deltas.start()
	return x, nil
}

// every returns a task that repeats work, unless the interval is not positive.
func (x *exporting) every(interval time.Duration, part int32, work func(context.Context) error) func(context.Context) {
	return func(ctx context.Context) {
		for interval > 0 && pipeline.Sleep(ctx, interval) {
			if err := pipeline.Guard(func() error { return work(ctx) }); ctx.Err() == nil {
				x.upkeep.Report(part, err)
			}
		}
	}
}

// finish publishes all that has landed, unless ctx has ended.
func (x *exporting) finish(ctx context.Context) error {
	x.stop()
	_, err := x.exporter.Export(ctx)
	x.deltas.close(ctx)
	return err
}
