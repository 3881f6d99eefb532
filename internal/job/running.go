package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
)

// Role is what a process does for a shared store. The zero value is All.
type Role string

// The roles. Of the processes that may export, one does and the others stand by.
const (
	Ingest Role = "ingest"
	Export Role = "export"
	All    Role = "all"
)

// driver is what exports the loads that a started job lands: its own export.Driver,
// or on a shared store a relay to whichever process has one.
type driver interface {
	ingest.Downstream
	Await(ctx context.Context, n detail.Notice, touches func(item uint64) bool) error
	Hurry()
	Health() export.Health
}

// running is the work of a started job.
type running struct {
	driver    driver
	sources   map[string]*source
	exporting atomic.Pointer[exporting] // nil while another process exports
	pinned    atomic.Bool               // as last seen in the files, while another process exports
	// stop ends the exporting, once it has published all that has landed.
	stop func(context.Context) error
}

func (r *running) isPinned() bool {
	if x := r.exporting.Load(); x != nil {
		m := x.exporter.Newest()
		return m != nil && m.Pin != nil
	}
	return r.pinned.Load()
}

// Start sets the job running until Close. ctx is only for starting.
func (j *Job) Start(ctx context.Context) error {
	schedule, err := j.schedule(ctx, j.settings)
	if err == nil && j.options.Role != Ingest { // an ingester need not reach the output
		err = j.Exporter.Ready(ctx)
	}
	if err = cmp.Or(err, os.MkdirAll(j.place.Scratch(), 0o777)); err != nil {
		return err
	}
	r := new(running)
	if j.options.Role != Export {
		if r.sources, err = j.openSources(ctx, j.settings); err != nil {
			return err
		}
	}
	if j.Shared != nil {
		err = j.startRelay(r, schedule)
	} else {
		var x *exporting
		if x, err = j.startExporting(j.Exporter, schedule); err == nil {
			r.exporting.Store(x)
			r.driver, r.stop = x.Driver, x.finish
		}
	}
	if err != nil {
		closeSources(r.sources)
		return err
	}
	j.keepRaising(ctx, r)
	j.running = r
	if err := j.newLander(ctx, r.driver); err != nil {
		return err
	}
	for _, s := range r.sources {
		j.startSource(s)
	}
	return nil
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

// halt lands what the sources have fetched, and if the job exports, publishes all
// that has landed.
func (j *Job) halt(ctx context.Context) error {
	r := j.running
	if r == nil {
		return nil
	}
	closeSources(r.sources)
	err := r.stop(ctx)
	j.running = nil
	if err != nil {
		return fmt.Errorf("%w\nAll that was acknowledged has landed, and the next start publishes it", err)
	}
	j.lander = j.lander.Detached()
	return nil
}

// FollowSwaps starts the job again, with fresh settings, whenever another process
// has replaced its store. It returns once ctx ends, or the job cannot go on.
func (j *Job) FollowSwaps(ctx context.Context, settings func() (config.Dataset, error)) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-j.replaced:
		}
		j.options.Log.Info("the store has been replaced; going on with the new one")
		if err := j.restart(ctx, settings); err != nil && ctx.Err() == nil {
			return fmt.Errorf("dataset %s: %w, and this process cannot go on: %w", j.place.Name, detail.ErrReplaced, err)
		}
	}
}

func (j *Job) restart(ctx context.Context, settings func() (config.Dataset, error)) (err error) {
	j.swapping.Lock()
	defer j.swapping.Unlock()
	_ = j.halt(ctx) // whoever replaced the store has published what it held
	select {
	case <-j.replaced: // told twice
	default:
	}
	if j.settings, err = settings(); err == nil {
		err = j.Reopen(ctx)
	}
	if err != nil {
		return err
	}
	state, err := j.Store.State(ctx)
	if err == nil && j.options.Role != Export && state.Meaning != j.settings.ForReplay(state.Schema).Meaning() {
		err = roster.Inputf("it was filled under another mapping than this process has; update its config file, and start it again")
	}
	if err != nil {
		return err
	}
	return j.Start(ctx)
}
