// Package job is a dataset at work. Opened, it carries out the verbs that need
// the store. Started, it also runs the sources and the exporter.
package job

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/dataset"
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
	Role        Role
	// Instance tells this process from the others on a shared store, and is the same after a restart.
	Instance string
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

	repairing sync.Mutex    // held by a replay, and by a retry or discard of rejects
	replaced  chan struct{} // told when another process has replaced a shared store
}

// Open returns a job that is not started.
func Open(ctx context.Context, open dataset.Opener, place dataset.Place, settings config.Dataset, options Options) (*Job, error) {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.Dataset.Export.Log, options.Dataset.Export.Policy, options.Dataset.Export.Gate = options.Log, settings.Policy(), settings.Gate.Limits()
	options.Dataset.TagDaily = settings.TagDaily.In(settings.Zone)
	d, err := open(ctx, place, options.Dataset)
	if err != nil {
		return nil, err
	}
	j := &Job{place: place, options: options, Dataset: d, settings: settings, replaced: make(chan struct{}, 1)}
	if err := j.newLander(ctx, nil); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return j, nil
}

func (j *Job) newLander(ctx context.Context, downstream ingest.Downstream) (err error) {
	linger := min(j.settings.Window.Or(DefaultWindow), time.Second)
	if j.Shared == nil { // in Doris, each load adds a version to every tablet
		linger /= 4
	}
	j.lander, err = ingest.NewLander(ctx, j.Store, ingest.Options{
		Rules: j.settings.Rules(), Zone: j.settings.Zone.Location, Budget: j.options.Budget, Downstream: downstream,
		Linger: linger, Workers: j.options.Dataset.Store.Workers,
	})
	return err
}

// Place returns where the dataset lives.
func (j *Job) Place() dataset.Place { return j.place }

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

// publish returns once a version holds all that has landed, with the change since a version.
func (j *Job) publish(ctx context.Context, n detail.Notice, before uint64) (result export.Result, err error) {
	switch {
	case j.running == nil && j.Shared == nil:
		return j.Publish(ctx, n)
	case j.Shared != nil:
		if j.running != nil {
			j.running.driver.Notify(n)
		} else {
			j.sendNotice(ctx)
		}
		result, err = j.Publish(ctx, n)
	default:
		n.Hurry, n.OnlyUrgent = true, false
		j.running.driver.Notify(n)
		err = j.running.driver.Await(ctx, n, func(uint64) bool { return true })
		result.Manifest = j.Exporter.Newest()
	}
	if err != nil {
		return export.Result{}, err
	}
	return j.changeSince(ctx, before, result.Manifest)
}

// repair runs work while no other replay, retry or discard does, in any process.
func (j *Job) repair(ctx context.Context, work func(context.Context) error) error {
	j.repairing.Lock()
	defer j.repairing.Unlock()
	return j.Alone(ctx, "repair", work)
}
