package dataset

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/release"
)

// poll asks until it is done, less often the longer that takes.
func poll(ctx context.Context, done func() (bool, error)) error {
	for start := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !pipeline.Sleep(ctx, min(20*time.Millisecond+time.Since(start)/8, time.Second)) {
			return context.Cause(ctx)
		}
	}
}

// inTurn repeats an attempt for as long as another process has the lease that it
// needs, unless it is done meanwhile.
func (d *Dataset) inTurn(ctx context.Context, what string, attempt func() error, done func() (bool, error)) error {
	tellFrom := time.Now().Add(5 * time.Second)
	return poll(ctx, func() (bool, error) {
		err := attempt()
		if !errors.Is(err, detail.ErrTaken) {
			return true, err
		}
		if time.Now().After(tellFrom) {
			tellFrom = time.Now().Add(time.Minute)
			d.options.Export.Log.Info("waiting for "+what, "lease", err)
		}
		return done()
	})
}

func never() (bool, error) { return false, nil }

// Alone runs work once no other process on a shared store is at work under that name.
func (d *Dataset) Alone(ctx context.Context, name string, work func(context.Context) error) error {
	if d.Shared == nil {
		return work(ctx)
	}
	return d.inTurn(ctx, "a turn to "+name, func() error {
		return d.Shared.Hold(ctx, name, func(ctx context.Context, _ detail.Lease) error { return work(ctx) })
	}, never)
}

// Exporting runs work with an exporter that may publish. It fails with
// detail.ErrTaken if another process exports the dataset.
func (d *Dataset) Exporting(ctx context.Context, work func(context.Context, *export.Exporter) error) error {
	if d.Shared == nil {
		return work(ctx, d.Exporter)
	}
	return d.Shared.Hold(ctx, detail.Export, func(ctx context.Context, lease detail.Lease) error {
		// Asked under the lease: a store is replaced only by the holder of this one.
		if _, err := d.Shared.Frozen(ctx); err != nil {
			return err
		}
		options := d.options.Export
		options.Lease = lease
		e := export.New(d.Store, d.Out, options)
		defer e.Close()
		if err := e.TakeOver(ctx); err != nil {
			return err
		}
		return work(ctx, e)
	})
}

// Publish returns once a version holds all that has landed. On a shared store that
// may be another process's doing, and the result is the newest version.
func (d *Dataset) Publish(ctx context.Context, own detail.Notice) (export.Result, error) {
	if d.Shared == nil {
		return d.exportAndTidy(ctx, d.Exporter, own)
	}
	before, _ := release.Newest(ctx, d.Out) // a failure recurs below
	for more := true; more; {
		loads, err := d.Store.Pending(ctx)
		if err != nil {
			return export.Result{}, err
		}
		more = len(loads) == detail.MaxListed
		w := waiter{store: d.Shared, touches: func(uint64) bool { return own.Hurry }}
		w.highest = own.Load
		for _, load := range loads {
			w.loads = append(w.loads, load.ID)
		}
		err = d.inTurn(ctx, "the exporter", func() error {
			return d.Exporting(ctx, func(ctx context.Context, e *export.Exporter) error {
				_, err := d.exportAndTidy(ctx, e, own)
				return err
			})
		}, func() (bool, error) { return w.done(ctx) })
		if err != nil {
			return export.Result{}, err
		}
	}
	m, err := release.ReadManifest(ctx, d.Out, 0)
	if errors.Is(err, release.ErrNoVersion) {
		err = nil
	}
	return export.Result{Manifest: m, Published: m != nil && m.Version > before}, err
}

func (d *Dataset) exportAndTidy(ctx context.Context, e *export.Exporter, own detail.Notice) (export.Result, error) {
	if d.Shared != nil {
		if err := d.Shared.Rescue(ctx); err != nil {
			d.options.Export.Log.Warn("a load whose writer has died could not be finished yet", "cause", err)
		}
	}
	result, err := e.ExportNoticed(ctx, own)
	if err != nil {
		return result, err
	}
	if err := d.Store.Tidy(ctx); err != nil {
		d.options.Export.Log.Warn("the load is published, but the store could not be tidied", "cause", err)
	}
	d.tend(ctx, e)
	return result, nil
}

// Await returns once whoever exports a shared store has published what a load did
// to the items that it touches.
func (d *Dataset) Await(ctx context.Context, load detail.LoadID, touches func(item uint64) bool) error {
	w := waiter{store: d.Shared, loads: []detail.LoadID{load}, touches: touches}
	return poll(ctx, func() (bool, error) { return w.done(ctx) })
}

// waiter follows loads through the journal, and then their items through the holds.
type waiter struct {
	store   detail.Shared
	loads   []detail.LoadID
	touches func(item uint64) bool
	held    map[uint64]detail.LoadID
	highest detail.LoadID
}

func (w *waiter) done(ctx context.Context) (bool, error) {
	for ; len(w.loads) > 0; w.loads = w.loads[1:] {
		w.highest = max(w.highest, w.loads[0])
		if exported, err := w.store.Exported(ctx, w.loads[0]); !exported {
			return false, err
		}
	}
	state, err := w.store.State(ctx)
	if err != nil {
		return false, err
	}
	if w.held == nil {
		w.held = maps.Clone(state.Held)
	}
	// A hold names the least of the loads that it keeps back.
	maps.DeleteFunc(w.held, func(item uint64, _ detail.LoadID) bool {
		return !w.touches(item) || state.Held[item] == 0 || state.Held[item] > w.highest
	})
	return len(w.held) == 0, nil
}

// Seizing is Exporting, but has any other exporter stand aside. Loads wait only until it has.
func (d *Dataset) Seizing(ctx context.Context, work func(context.Context, *export.Exporter) error) error {
	// In turn, or a second would freeze the load that the first is committing.
	return d.Alone(ctx, "roll back, resume or seed", func(ctx context.Context) error { return d.seize(ctx, work) })
}

func (d *Dataset) seize(ctx context.Context, work func(context.Context, *export.Exporter) error) error {
	freezing, cancel := context.WithCancel(ctx)
	var frozen sync.WaitGroup
	thaw := func() {
		cancel()
		frozen.Wait()
	}
	defer thaw()
	freeze := sync.OnceFunc(func() {
		frozen.Go(func() {
			// It ends by being cancelled; any failure of the store meets the attempts too.
			_ = d.Alone(freezing, detail.Freeze, func(ctx context.Context) error {
				<-ctx.Done()
				return nil
			})
		})
	})
	return d.inTurn(ctx, "the exporter to pause", func() error {
		return d.Exporting(ctx, func(ctx context.Context, e *export.Exporter) error {
			thaw()
			return work(ctx, e)
		})
	}, func() (bool, error) {
		freeze()
		return false, nil
	})
}
