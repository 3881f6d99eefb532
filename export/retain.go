package export

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"sync"
	"sync/atomic"

	"github.com/roster/roster"
	"github.com/roster/roster/release"
)

// retainer keeps retention away from what an exporter is working on.
type retainer struct {
	running sync.Mutex // guards Retention
	release.Retention
	due atomic.Bool

	mu    sync.Mutex
	users map[*uint64]bool // the least version that each may read
}

// saw makes retention due now and then, by the versions alone: a process that publishes
// just one has no other memory.
func (r *retainer) saw(before, m *release.Manifest) {
	step := m.Policy.Keep() / 144
	if m.Version%32 == 0 || !m.Created.Truncate(step).Equal(before.Created.Truncate(step)) {
		r.due.Store(true)
	}
}

// Keep spares the newest version and all later ones from retention, until done is called.
func (e *Exporter) Keep() (done func()) {
	r, from := &e.retainer, new(uint64)
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := e.Newest(); m != nil {
		*from = m.Version
	}
	r.users[from] = true
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.users, from)
	}
}

// RetainIfDue is Retain for a process with no timer. Most calls do nothing.
func (e *Exporter) RetainIfDue(ctx context.Context) error {
	if !e.retainer.due.Swap(false) {
		return nil
	}
	return e.Retain(ctx)
}

// Retain deletes the versions and files that nobody needs any more, beside any exports.
func (e *Exporter) Retain(ctx context.Context) error {
	e.retainer.running.Lock()
	defer e.retainer.running.Unlock()
	if e.Newest() == nil {
		return nil
	}
	return e.retainer.Run(ctx, e.options.Now(), release.InUse{From: e.oldestInUse(), Plans: e.plansInUse})
}

// oldestInUse takes the lock of commits, so that a compaction is either waiting or in a version.
func (e *Exporter) oldestInUse() uint64 {
	e.fast.Lock()
	defer e.fast.Unlock()
	e.retainer.mu.Lock()
	defer e.retainer.mu.Unlock()
	oldest := e.Newest().Version
	for from := range e.retainer.users {
		oldest = min(oldest, *from)
	}
	if c := e.compaction.Load(); c != nil {
		oldest = min(oldest, c.Version())
	}
	return oldest
}

// plansInUse first deletes the plans that have expired, unless one is being committed.
func (e *Exporter) plansInUse(ctx context.Context) (dirs []string, versions []uint64, err error) {
	if e.finishing.TryLock() {
		_, err = e.openPlans(ctx)
		if e.finishing.Unlock(); err != nil {
			return nil, nil, err
		}
	}
	names, err := e.out.List(ctx, plansDir)
	for _, name := range names {
		p, err := e.readPlan(ctx, path.Join(plansDir, name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, roster.ErrCorrupt) { // nobody can go on with it
			continue
		} else if err != nil {
			return nil, nil, err
		}
		files, err := e.out.List(ctx, release.PlanDir(p.ID))
		if err != nil {
			return nil, nil, err
		}
		dirs, versions = append(dirs, release.PlanDir(p.ID)), append(versions, triedVersions(files)...)
	}
	return dirs, versions, err
}
