package job

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/release"
)

// standbyPoll is how often a process asks for a lease that another has, and looks
// at the store's backlog.
const standbyPoll = 500 * time.Millisecond

// relay joins a started job to the exporter of its shared store, which may be in
// another process. Loads reach that through the journal; a notice only says that
// it is time to look.
type relay struct {
	*Job
	running  *running
	schedule export.Schedule
	notices  *noticeTopic // nil if there is none
	health   ingest.Monitor

	landed, looked pipeline.Signal
	behind, frozen atomic.Bool
	hurried        atomic.Bool
}

// The parts of relay.health.
const (
	storePart = iota
	leasePart
)

func (j *Job) startRelay(r *running, schedule export.Schedule) (err error) {
	y := &relay{Job: j, running: r, schedule: schedule, health: ingest.Monitor{Log: j.options.Log}}
	if y.notices, err = j.openNotices(); err != nil {
		return err
	}
	if err := j.CheckGroups(); err != nil {
		j.options.Log.Warn("a rebuild can slow streaming, as they have no workload groups of their own", "cause", err)
	}
	var lastErr error
	tasks := []func(context.Context){y.watchStore, y.watchPin}
	if y.notices != nil {
		tasks = append(tasks, y.notices.keepSending)
	}
	if j.options.Role != Ingest {
		tasks = append(tasks, func(ctx context.Context) { lastErr = y.standBy(ctx) })
	}
	stop := background(tasks...)
	r.driver, r.stop = y, func(context.Context) error {
		stop()
		y.notices.close()
		return lastErr
	}
	return nil
}

func (y *relay) watchStore(ctx context.Context) {
	for ok := true; ok; ok = pipeline.Sleep(ctx, standbyPoll) {
		err := y.look(ctx)
		if y.looked.Raise(); ctx.Err() == nil {
			y.health.Report(storePart, err)
		}
	}
}

// watchPin reports no failure, since an ingester need not reach the output.
func (y *relay) watchPin(ctx context.Context) {
	for ok := true; ok; ok = pipeline.Sleep(ctx, 4*standbyPoll) {
		if m, err := release.ReadManifest(ctx, y.Out, 0); err == nil {
			y.running.pinned.Store(m.Pin != nil)
		}
	}
}

func (y *relay) look(ctx context.Context) error {
	ctx, cancel := y.briefly(ctx)
	defer cancel()
	frozen, err := y.Shared.Frozen(ctx)
	if y.frozen.Store(frozen || errors.Is(err, detail.ErrReplaced)); errors.Is(err, detail.ErrReplaced) {
		select {
		case y.replaced <- struct{}{}:
		default:
		}
	}
	if err != nil {
		return err
	}
	state, err := y.Store.State(ctx)
	if err == nil {
		y.behind.Store(state.Pending >= detail.MaxListed)
	}
	return err
}

// standBy exports whenever no other process does. It returns the outcome of the
// last export, if it was exporting when ctx ended.
func (y *relay) standBy(ctx context.Context) error {
	for y.looked.Until(ctx, func() bool { return !y.frozen.Load() }) == nil && ctx.Err() == nil {
		// Once it has the lease, it keeps that for a last export.
		leasing, cancel := context.WithCancel(context.WithoutCancel(ctx))
		keep, began := context.AfterFunc(ctx, cancel), false
		err := y.Exporting(leasing, func(held context.Context, e *export.Exporter) error {
			began = keep()
			y.health.Report(leasePart, nil)
			return y.export(ctx, held, e)
		})
		keep()
		if cancel(); ctx.Err() != nil && began {
			return err
		}
		if errors.Is(err, detail.ErrTaken) || ctx.Err() != nil {
			err = nil
		}
		y.health.Report(leasePart, err)
		pipeline.Sleep(ctx, standbyPoll)
	}
	return nil
}

// export runs until ctx ends, the lease that held stands for is lost, or the store is frozen.
func (y *relay) export(ctx, held context.Context, e *export.Exporter) error {
	schedule, sweep := y.schedule, cmp.Or(y.schedule.Sweep, export.DefaultSweep)
	if schedule.Sweep = math.MaxInt64 / 2; y.notices == nil { // the sweep here brings each load's notice too
		sweep = min(sweep, schedule.Window/2, standbyPoll)
	}
	x, err := y.startExporting(e, schedule)
	if err != nil {
		return err
	}
	y.options.Log.Info("exporting")
	y.running.exporting.Store(x)
	defer y.running.exporting.Store(nil)
	if y.hurried.Load() {
		x.Hurry()
	}
	tasks := []func(context.Context){
		func(ctx context.Context) { y.sweep(ctx, x, sweep) },
		x.every(4*standbyPoll, rescuePart, y.Shared.Rescue), x.every(2*standbyPoll, plansPart, e.FinishPlans),
	}
	if y.notices != nil {
		tasks = append(tasks, func(ctx context.Context) { y.notices.listen(ctx, y.landed.Raise) })
	}
	stop := background(tasks...)
	term, cancel := context.WithCancel(held)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	_ = y.looked.Until(term, y.frozen.Load) // the end of the term is the other way on
	stop()
	defer y.options.Log.Info("no longer exporting")
	return x.finish(held)
}

// sweep announces each load in the journal to the driver, once.
func (y *relay) sweep(ctx context.Context, x *exporting, every time.Duration) {
	var told map[detail.LoadID]bool
	for ctx.Err() == nil {
		landed := y.landed.Next()
		loads, err := y.Store.Pending(ctx)
		if ctx.Err() == nil {
			x.upkeep.Report(sweepPart, err)
		}
		listed := map[detail.LoadID]bool{}
		for _, load := range loads {
			if listed[load.ID] = true; !told[load.ID] {
				load.Notice.Load, load.Notice.Arrived = load.ID, time.Now()
				x.Notify(load.Notice)
			}
		}
		told = listed
		select {
		case <-landed:
		case <-time.After(every):
		case <-ctx.Done():
		}
	}
}

func (y *relay) Notify(detail.Notice) {
	if y.landed.Raise(); y.notices != nil && y.running.exporting.Load() == nil {
		y.notices.sendSoon()
	}
}

func (y *relay) Behind() bool { return y.behind.Load() }

func (y *relay) AwaitRoom(ctx context.Context) error {
	return y.looked.Until(ctx, func() bool { return !y.Behind() })
}

func (y *relay) Await(ctx context.Context, n detail.Notice, touches func(item uint64) bool) error {
	return y.Dataset.Await(ctx, n.Load, touches)
}

func (y *relay) Hurry() {
	y.hurried.Store(true)
	if x := y.running.exporting.Load(); x != nil {
		x.Hurry()
	}
}

func (y *relay) Health() export.Health {
	own := y.health.Health()
	h := export.Health{Started: own.State != ingest.Starting}
	if x := y.running.exporting.Load(); x != nil {
		h = x.Health()
	}
	if own.Problem != "" {
		h.Failures = append(h.Failures, "store: "+own.Problem)
	}
	return h
}
