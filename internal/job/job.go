// Package job is a dataset at work. Opened, it carries out the verbs that need
// the store. Started, it also runs the sources and the exporter.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/pipeline"
)

// DefaultWindow is how long changes gather before they are published.
const DefaultWindow = time.Second

// Options are what the jobs of a process share.
type Options struct {
	Dataset dataset.Options
	Budget  ingest.Budget
	// FetchBytes is each topic's memory for fetching, and BacklogRows what may await an export.
	FetchBytes  int
	BacklogRows uint64
	Log         *slog.Logger
}

// Job is safe for concurrent use.
type Job struct {
	place   dataset.Place
	options Options

	// long is read-locked by verbs that take long, and swapping by all else that uses
	// the fields below it. A swap has both.
	long     sync.RWMutex
	swapping sync.RWMutex
	*dataset.Dataset
	settings config.Dataset
	lander   *ingest.Lander
	running  *running // nil unless started

	repairing sync.Mutex // held by a replay, and by a retry or discard of rejects
}

// running is the work of a started job.
type running struct {
	driver  *export.Driver
	sources map[string]*source
	deltas  *deltaSender // nil if there is no topic for them
	upkeep  ingest.Monitor
	stop    func()
}

// Open returns a job that is not started.
func Open(ctx context.Context, open dataset.Opener, place dataset.Place, settings config.Dataset, options Options) (*Job, error) {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.Dataset.Export.Log = options.Log
	d, err := open(ctx, place, options.Dataset)
	if err != nil {
		return nil, err
	}
	j := &Job{place: place, options: options, Dataset: d, settings: settings}
	if err := j.newLander(ctx, nil); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return j, nil
}

func (j *Job) newLander(ctx context.Context, downstream ingest.Downstream) (err error) {
	j.lander, err = ingest.NewLander(ctx, j.Store, ingest.Options{
		Rules: j.settings.Rules(), Zone: j.settings.Zone.Location, Budget: j.options.Budget, Downstream: downstream,
		Linger: min(j.settings.Window.Or(DefaultWindow), time.Second) / 4, Workers: j.options.Dataset.Store.Workers,
	})
	return err
}

// Place returns where the dataset lives.
func (j *Job) Place() dataset.Place { return j.place }

// Start sets the job running until Close. ctx is only for starting.
func (j *Job) Start(ctx context.Context) error {
	schedule, err := j.schedule(ctx, j.settings)
	if err = cmp.Or(err, j.Exporter.Ready(ctx), os.MkdirAll(j.place.Scratch(), 0o777)); err != nil {
		return err
	}
	r := &running{driver: export.NewDriver(j.Exporter, schedule), upkeep: ingest.Monitor{Log: j.options.Log}}
	if err := j.newLander(ctx, r.driver); err != nil {
		return err
	}
	if r.sources, err = j.openSources(ctx, j.settings); err != nil {
		return err
	}
	if r.deltas, err = j.openDeltas(); err != nil {
		closeSources(r.sources)
		return err
	}
	j.running = r
	r.stop = background(r.driver.Run, j.keepChecking, j.keepRebuilding)
	for _, s := range r.sources {
		j.startSource(s)
	}
	r.deltas.start()
	return nil
}

// background runs tasks until the returned function is called, which waits for them.
func background(tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var all sync.WaitGroup
	for _, task := range tasks {
		all.Go(func() { task(ctx) })
	}
	return func() {
		cancel()
		all.Wait()
	}
}

func (j *Job) schedule(ctx context.Context, settings config.Dataset) (export.Schedule, error) {
	s := export.Schedule{Window: settings.Window.Or(DefaultWindow), Sweep: settings.Sweep.Or(0), BacklogRows: j.options.BacklogRows}
	state, err := j.Store.State(ctx)
	if err != nil {
		return s, err
	}
	schema, err := state.Schema.Extend(settings.Rules().Schema)
	if err != nil {
		return s, err
	}
	for _, rate := range settings.Rates {
		items := map[uint64]bool{}
		for _, item := range rate.Items {
			id, err := schema.ParseID("", item)
			if err != nil {
				return s, roster.Inputf("the item %q under rates is %w", item, err)
			}
			items[id] = true
		}
		s.Rates = append(s.Rates, export.Rate{Items: items, Above: rate.Above, Every: rate.Every.Or(0)})
	}
	return s, nil
}

// Hurry ends all waiting for windows and rates, ahead of Close.
func (j *Job) Hurry() {
	j.swapping.RLock()
	defer j.swapping.RUnlock()
	if j.running != nil {
		j.running.driver.Hurry()
	}
}

// halt lands what the sources have fetched, and publishes all that has landed.
func (j *Job) halt(ctx context.Context) error {
	r := j.running
	if r == nil {
		return nil
	}
	closeSources(r.sources)
	r.stop()
	_, err := j.Exporter.Export(ctx)
	r.deltas.close(ctx)
	j.running = nil
	if err != nil {
		return fmt.Errorf("%w\nAll that was acknowledged has landed, and the next start publishes it", err)
	}
	return j.newLander(ctx, nil)
}

// Close drains a started job, and releases the dataset.
func (j *Job) Close() error {
	j.repairing.Lock()
	defer j.repairing.Unlock()
	j.long.Lock()
	defer j.long.Unlock()
	j.swapping.Lock()
	defer j.swapping.Unlock()
	return errors.Join(j.halt(context.Background()), j.Dataset.Close())
}

// publish returns once a version holds all that has landed.
func (j *Job) publish(ctx context.Context, n detail.Notice, before uint64) (export.Result, error) {
	if j.running == nil {
		return j.Publish(ctx)
	}
	n.Hurry, n.OnlyUrgent = true, false
	j.running.driver.Notify(n)
	if err := j.running.driver.Await(ctx, n, func(uint64) bool { return true }); err != nil {
		return export.Result{}, err
	}
	return j.changeSince(ctx, before)
}

// The parts of running.upkeep.
const (
	checkPart = iota
	rebuildPart
)

func (j *Job) keepChecking(ctx context.Context) {
	every := j.settings.CheckEvery.Or(time.Hour)
	for every > 0 && pipeline.Sleep(ctx, every) {
		verdict, err := j.Dataset.Verify(ctx)
		if err == nil && !verdict.OK {
			j.options.Log.Warn("rebuilding after a failed check", "problems", verdict.Problems)
			_, err = j.Exporter.Rebuild(ctx)
		}
		if ctx.Err() == nil {
			j.running.upkeep.Report(checkPart, err)
		}
	}
}

func (j *Job) keepRebuilding(ctx context.Context) {
	every := j.settings.RebuildEvery.Or(0)
	for every > 0 && pipeline.Sleep(ctx, every) {
		if _, err := j.Exporter.Rebuild(ctx); ctx.Err() == nil {
			j.running.upkeep.Report(rebuildPart, err)
		}
	}
}
