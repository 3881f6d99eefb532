package export

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

const (
	// maxUrgent is the most items in one urgent version. The rest wait for the window.
	maxUrgent = 1000
	// Past these, sources are held back. A chain this long means that compaction lags.
	maxBacklogLoads = 100_000
	maxChain        = 128
)

// DefaultSweep is how often the journal is read without a notice.
const DefaultSweep = 5 * time.Second

// Tasks, as failures name them.
const (
	exportTask = "export"
	heldTask   = "export of held items"
	tidyTask   = "tidying"
)

// Schedule says when a Driver exports. The zero value has working defaults.
type Schedule struct {
	// Window is how long changes gather, from the first. Default 1 s.
	Window time.Duration
	Sweep  time.Duration // default DefaultSweep
	Rates  []Rate
	// HeavyRows sends an item to the slow lane. Default 2 M.
	HeavyRows uint64
	// BacklogRows is how many rows may await an export. Default 16 M.
	BacklogRows uint64
}

// Driver keeps an exporter running: on notices, and on a timed sweep of the
// journal for those that were lost. It also runs the upkeep that exports allow.
type Driver struct {
	exporter *Exporter
	schedule Schedule
	noticed  pipeline.Signal
	progress pipeline.Signal // after each task

	mu sync.Mutex
	// next is what the next round takes, and running what the current one took.
	next, running     backlog
	started, finished uint64           // rounds; a failed one does not finish
	failures          map[string]error // by task
	lastRound         time.Duration
	failedRound       uint64
	urgent            []detail.Notice
	hurried           bool
}

// backlog sums up notices.
type backlog struct {
	due         time.Time // zero if there is none
	rows, loads uint64
	items       []uint64 // paused or deleted
	hurry       bool
	damage      error // if set, why the round must rebuild
}

func (b backlog) plus(more backlog) backlog {
	if b.due.IsZero() || !more.due.IsZero() && more.due.Before(b.due) {
		b.due = more.due
	}
	b.items = append(b.items, more.items...)
	if b.hurry = b.hurry || more.hurry || len(b.items) > 10*maxHeld; b.hurry {
		b.items = nil
	}
	b.rows, b.loads, b.damage = b.rows+more.rows, b.loads+more.loads, cmp.Or(b.damage, more.damage)
	return b
}

// NewDriver returns a driver whose first round is due at once. That round holds
// nothing back by rate, since it cannot know which loads were urgent.
func NewDriver(e *Exporter, s Schedule) *Driver {
	s.Window, s.Sweep = cmp.Or(s.Window, time.Second), cmp.Or(s.Sweep, DefaultSweep)
	s.HeavyRows, s.BacklogRows = cmp.Or(s.HeavyRows, 2<<20), cmp.Or(s.BacklogRows, 16<<20)
	return &Driver{exporter: e, schedule: s, next: backlog{due: time.Now(), hurry: true}, failures: map[string]error{}}
}

// Notify announces a load that has landed. It does not block.
func (d *Driver) Notify(n detail.Notice) {
	more := backlog{due: n.Arrived.Add(d.schedule.Window), rows: n.Rows, loads: 1, items: slices.Concat(n.Paused, n.Deleted), hurry: n.Hurry}
	if len(more.items) > 0 {
		d.add(more, n)
	} else {
		d.add(more)
	}
}

func (d *Driver) add(more backlog, urgent ...detail.Notice) {
	d.mu.Lock()
	if more.hurry = more.hurry || d.hurried; more.hurry {
		more.due = time.Now()
	}
	d.next, d.urgent = d.next.plus(more), append(d.urgent, urgent...)
	d.mu.Unlock()
	d.noticed.Raise()
}

// Hurry ends all waiting for windows and rates, for good.
func (d *Driver) Hurry() {
	d.mu.Lock()
	d.hurried = true
	d.mu.Unlock()
	d.Notify(detail.Notice{})
}

// Run exports until ctx ends. Failures are logged, and tried again.
func (d *Driver) Run(ctx context.Context) {
	e := d.exporter
	var tasks sync.WaitGroup
	defer tasks.Wait()
	repeat := func(name string, wait, work func(context.Context) error) {
		tasks.Go(func() {
			var err error
			for pauses := pipeline.Backoff(); ctx.Err() == nil && (err != nil || wait(ctx) == nil); {
				err = pipeline.Guard(func() error { return work(ctx) })
				// Any other task that meets damage has met it in the published files.
				if needsEverything(err) && name != exportTask && name != tidyTask {
					d.add(backlog{due: time.Now(), damage: err})
				}
				if d.report(ctx, name, err); err == nil {
					pauses.Reset()
				} else {
					pipeline.Sleep(ctx, pauses.NextBackOff())
				}
			}
		})
	}
	afterExports := func() func(context.Context) error {
		seen := e.changed.Next()
		return func(ctx context.Context) error {
			select {
			case <-seen:
			case <-ctx.Done():
			}
			seen = e.changed.Next()
			return ctx.Err()
		}
	}
	d.report(ctx, "compaction", e.Compact(ctx)) // before any round, so that none compacts as it commits
	upkeep := func(name string, work func(context.Context) error) {
		repeat(name, afterExports(), func(ctx context.Context) error { return work(pipeline.WithCourtesy(ctx, d.giveWay)) })
	}
	upkeep("compaction", e.Compact)
	upkeep(tidyTask, e.store.Tidy)
	upkeep(tidyTask, e.store.Tidy)
	repeat(exportTask, d.awaitRound, d.round)
	repeat("urgent export", d.awaitUrgent, d.exportUrgent)
	repeat(heldTask, func(ctx context.Context) error { return e.changed.UntilDue(ctx, e.holds.nextDue) }, func(ctx context.Context) error {
		_, err := e.ExportHeld(ctx)
		return err
	})
}

// giveWay keeps upkeep between rounds. If those leave it too little room, it
// goes on during them at a quarter of its speed.
func (d *Driver) giveWay(ctx context.Context, worked time.Duration) {
	d.mu.Lock()
	patience := 3 * worked
	if d.lastRound < d.schedule.Window*4/5 {
		patience = d.schedule.Window
	}
	d.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, min(patience, time.Second))
	defer cancel()
	_ = d.progress.Until(ctx, func() bool { // running out of time is the other way to go on
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.started == max(d.finished, d.failedRound)
	})
}

func (d *Driver) report(ctx context.Context, task string, err error) {
	if ctx.Err() != nil {
		return
	}
	d.mu.Lock()
	defer d.progress.Raise()
	defer d.mu.Unlock()
	had := d.failures[task]
	switch log := d.exporter.options.Log; {
	case err != nil:
		d.failures[task] = err
		log.Error(task+" failed, and will be tried again", "cause", err)
	case had != nil:
		delete(d.failures, task)
		log.Info(task + " works again")
	}
}

func (d *Driver) awaitRound(ctx context.Context) error {
	sweep := time.Now().Add(d.schedule.Sweep)
	return d.noticed.UntilDue(ctx, func() time.Time {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.next.rows >= d.schedule.BacklogRows/2 || d.next.loads >= maxBacklogLoads/2 {
			return time.Now() // waiting out a long window would stall the sources
		}
		return cmp.Or(d.next.due, sweep)
	})
}

func (d *Driver) round(ctx context.Context) error {
	d.mu.Lock()
	d.running, d.next = d.next, backlog{}
	d.started++
	pace := Pace{Rates: d.schedule.Rates, HeavyRows: d.schedule.HeavyRows, Due: d.running.items, AllDue: d.running.hurry, Round: d.started}
	start, swept, damage := time.Now(), d.running.due.IsZero(), d.running.damage
	d.mu.Unlock()

	err := pipeline.Guard(func() (err error) {
		if damage != nil {
			d.exporter.options.Log.Warn("rebuilding after a failed check", "cause", damage)
			// Otherwise the export says what is wrong, or finds it mended.
			if _, err = d.exporter.Rebuild(ctx); !IsRefusal(err) {
				return err
			}
		}
		// A load that only the sweep finds may have been urgent.
		state, err := d.exporter.store.State(ctx)
		if pace.AllDue = pace.AllDue || swept && state.Pending > 0; err == nil {
			_, err = d.exporter.ExportPaced(ctx, pace)
		}
		return err
	})

	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		d.finished = d.started
	} else {
		d.next, d.failedRound, d.failures[exportTask] = d.running.plus(d.next).plus(backlog{due: time.Now()}), d.started, err
	}
	d.running, d.lastRound = backlog{}, time.Since(start)
	return err
}

func (d *Driver) awaitUrgent(ctx context.Context) error {
	return d.noticed.Until(ctx, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return len(d.urgent) > 0
	})
}

func (d *Driver) exportUrgent(ctx context.Context) error {
	d.mu.Lock()
	notices := d.urgent
	d.urgent = nil
	d.mu.Unlock()
	// A pause that was sent alone must not drown in a topic's many deletes.
	slices.SortStableFunc(notices, func(a, b detail.Notice) int {
		return cmp.Compare(len(a.Paused)+len(a.Deleted), len(b.Paused)+len(b.Deleted))
	})
	var paused, deleted []uint64
	var whole []detail.LoadID
	for _, n := range notices {
		if n.OnlyUrgent && len(paused)+len(deleted)+len(n.Paused)+len(n.Deleted) <= maxUrgent {
			whole = append(whole, n.Load)
		}
		paused = append(paused, n.Paused[:min(len(n.Paused), maxUrgent-len(paused)-len(deleted))]...)
		deleted = append(deleted, n.Deleted[:min(len(n.Deleted), maxUrgent-len(paused)-len(deleted))]...)
	}
	start := time.Now()
	_, settled, err := d.exporter.ExportUrgent(ctx, paused, deleted)
	if settled {
		err = d.exporter.retire(ctx, whole)
	}
	if errors.Is(err, errPartial) { // the version is unsound or pinned, so they go with the next round
		d.add(backlog{due: time.Now()})
		return nil
	}
	if err != nil {
		d.add(backlog{}, detail.Notice{Paused: paused, Deleted: deleted})
	}
	// A steady trickle must leave the other lanes their turn, and readers fewer versions.
	pipeline.Sleep(ctx, max(min(d.schedule.Window, time.Second)/40-time.Since(start), time.Since(start)/4))
	return err
}

// Await returns once versions hold a load that has been announced. touches says
// which items the load has; only those are waited for.
func (d *Driver) Await(ctx context.Context, n detail.Notice, touches func(item uint64) bool) (err error) {
	d.mu.Lock()
	round := d.started
	if !d.next.due.IsZero() {
		round++
	}
	d.mu.Unlock()
	if n.OnlyUrgent && len(n.Paused)+len(n.Deleted) <= maxUrgent {
		// A caller that gives up must not cut a commit short.
		if _, settled, _ := d.exporter.ExportUrgent(context.WithoutCancel(ctx), n.Paused, n.Deleted); settled {
			return nil
		}
	}
	var finished uint64
	waitErr := d.progress.Until(ctx, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.finished < round {
			if d.failedRound >= round {
				err = d.failures[exportTask]
			}
			return err != nil
		}
		finished = cmp.Or(finished, d.finished)
		if !d.exporter.holds.waiting(finished, touches) {
			return true
		}
		err = d.failures[heldTask]
		return err != nil
	})
	return cmp.Or(waitErr, err)
}

// Behind reports whether sources should wait for the exports to catch up.
func (d *Driver) Behind() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	m := d.exporter.Newest()
	return d.next.rows+d.running.rows >= d.schedule.BacklogRows || d.next.loads+d.running.loads >= maxBacklogLoads ||
		m != nil && m.Chain() > maxChain && d.exporter.compaction.Load() == nil
}

// AwaitRoom waits until Behind is false.
func (d *Driver) AwaitRoom(ctx context.Context) error {
	return d.progress.Until(ctx, func() bool { return !d.Behind() })
}

// Health is the state of a driver.
type Health struct {
	Started     bool // the first round has finished
	BacklogRows uint64
	Failures    []string
}

// Health describes the driver.
func (d *Driver) Health() Health {
	d.mu.Lock()
	defer d.mu.Unlock()
	h := Health{Started: d.finished > 0, BacklogRows: d.next.rows + d.running.rows}
	for task, err := range d.failures {
		h.Failures = append(h.Failures, task+": "+err.Error())
	}
	slices.Sort(h.Failures)
	return h
}
