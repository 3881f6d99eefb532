// Package export aggregates a detail store in micro-batches, and publishes
// where the result differs from the published files. Exporting changes,
// rebuilding and verifying are the same comparison over different selections.
//
// Exports run in three lanes, and commit in the order in which they end. The
// main lane takes the journal's loads, but may hold items back for the slow
// lane; those two never share an item. The fast lane settles pauses and deletes,
// and the others then drop what they had for those items.
package export

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// Options tune an exporter. The zero value has working defaults.
type Options struct {
	Workers int            // default: one per core, up to eight
	Limits  bigitem.Limits // default: bigitem.DefaultLimits
	Release release.Options
	// Policy overrides what the newest version has, where it is set.
	Policy release.Policy
	Gate   release.Gate
	// Actor is recorded in the versions that nobody else asked for.
	Actor string
	// Force allows publishing over files that came from another store.
	Force bool
	// Lease is the right to export from a shared store.
	Lease detail.Lease
	// PieceRows is about how much of a rebuild is lost when its worker dies. Default 64 M.
	PieceRows uint64
	Progress  func(done, total uint64) // in rows, by the pre-counts
	Now       func() time.Time
	Log       *slog.Logger
}

// Exporter publishes one dataset. It is safe for concurrent use.
type Exporter struct {
	store   detail.Store
	out     objstore.Store
	options Options

	// Locks are taken in this order. The fast lane's is also held to begin and to
	// commit any export, and guards what follows it.
	finishing        sync.Mutex // held to commit or delete a plan; guards settled
	main, slow, fast lane
	passes           map[*pass]bool
	compacting       bool // in the background, and so not at commits

	retainer retainer

	settled    map[string]time.Time               // committed plans, and when they are to be deleted
	compaction atomic.Pointer[release.Compaction] // awaits the next commit
	holds      holds
	newest     atomic.Pointer[release.Manifest]
	changed    pipeline.Signal // after each export
}

// lane runs one export at a time. Its shelf stays open, so that a small change
// rereads no footer.
type lane struct {
	sync.Mutex
	shelf *release.Shelf
}

// Result is what an export did.
type Result struct {
	// Manifest is the newest version, or nil if there is none.
	Manifest *release.Manifest
	// Published is false if nothing had changed.
	Published bool
}

// Then sums up two results, as if their versions were one.
func (r Result) Then(later Result) Result {
	if !later.Published || !r.Published {
		return Result{cmp.Or(later.Manifest, r.Manifest), later.Published || r.Published}
	}
	sum := *later.Manifest
	sum.Added, sum.Removed = sum.Added+r.Manifest.Added, sum.Removed+r.Manifest.Removed
	return Result{&sum, true}
}

// New returns an exporter from store to out.
func New(store detail.Store, out objstore.Store, options Options) *Exporter {
	options.Workers = cmp.Or(options.Workers, pipeline.DefaultWorkers())
	options.Release.Workers = cmp.Or(options.Release.Workers, options.Workers)
	options.Limits = cmp.Or(options.Limits, bigitem.DefaultLimits())
	options.PieceRows = cmp.Or(options.PieceRows, 64<<20)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Progress == nil {
		options.Progress = func(uint64, uint64) {}
	}
	e := &Exporter{store: store, out: out, options: options, passes: map[*pass]bool{}, settled: map[string]time.Time{}}
	e.retainer.Out, e.retainer.users = out, map[*uint64]bool{}
	for _, l := range e.lanes() {
		l.shelf = release.NewShelf(out, release.CheckParts)
	}
	return e
}

func (e *Exporter) lanes() []*lane { return []*lane{&e.main, &e.slow, &e.fast} }

// Close closes the published files that the exporter holds open.
func (e *Exporter) Close() {
	e.compaction.Swap(nil).Close()
	for _, l := range e.lanes() {
		l.shelf.Close()
	}
}

// Newest returns the newest version as of the last export, or nil.
func (e *Exporter) Newest() *release.Manifest { return e.newest.Load() }

// AwaitVersion returns the newest version once it is above after.
func (e *Exporter) AwaitVersion(ctx context.Context, after uint64) (*release.Manifest, error) {
	err := e.changed.Until(ctx, func() bool { return e.Newest() != nil && e.Newest().Version > after })
	return e.Newest(), err
}

// Export publishes all that has landed and is not published yet.
func (e *Exporter) Export(ctx context.Context) (Result, error) {
	return e.exportMain(ctx, intent{cause: release.CauseLoad, exclusive: true})
}

// ExportNoticed is Export. On a canary channel it first gives the notice's pauses and deletes
// a version of their own, which need not await promotion.
func (e *Exporter) ExportNoticed(ctx context.Context, n detail.Notice) (Result, error) {
	var first Result
	if urgent := len(n.Paused) + len(n.Deleted); urgent > 0 && urgent <= maxUrgent {
		// Any failure recurs below, or is mended there.
		if b, err := e.presentBase(ctx); err == nil && e.options.Policy.Over(b.last.Policy).HasCanary() {
			first, _, _ = e.ExportUrgent(ctx, n.Paused, n.Deleted)
		}
	}
	result, err := e.Export(ctx)
	return first.Then(result), err
}

// ExportPaced is Export, but holds some items back for ExportHeld.
func (e *Exporter) ExportPaced(ctx context.Context, pace Pace) (Result, error) {
	return e.exportMain(ctx, intent{cause: release.CauseStream, pace: pace})
}

// TakeOver comes before any other export under a lease. If the last holder may
// still be at work, it publishes a version, so that the number which that one is
// writing is taken.
func (e *Exporter) TakeOver(ctx context.Context) error {
	if !e.options.Lease.Seized() {
		return nil
	}
	for {
		if _, err := e.exportMain(ctx, intent{cause: release.CauseTakeover, exclusive: true}); err == nil {
			return e.options.Lease.Fenced(ctx)
		} else if !errors.Is(err, release.ErrConflict) {
			return err
		}
	}
}

// ExportHeld publishes the held items that are due.
func (e *Exporter) ExportHeld(ctx context.Context) (Result, error) {
	e.slow.Lock()
	defer e.slow.Unlock()
	return e.export(ctx, &e.slow, intent{cause: release.CauseHeld})
}

// Ready reports what would stop any export, so that a load can fail before it lands.
func (e *Exporter) Ready(ctx context.Context) error {
	_, err := e.presentBase(ctx)
	return err
}

func (e *Exporter) presentBase(ctx context.Context) (base, error) {
	state, err := e.store.State(ctx)
	if err != nil {
		return base{}, err
	}
	return e.findBase(ctx, state)
}

func (e *Exporter) readyToRebuild(ctx context.Context) error {
	b, err := e.presentBase(ctx)
	if err == nil && b.last.Pin != nil {
		err = noRebuild(b.last.Pin)
	}
	return err
}

func (e *Exporter) exportMain(ctx context.Context, p intent) (Result, error) {
	e.main.Lock()
	defer e.main.Unlock()
	if !p.exclusive {
		result, err := e.export(ctx, &e.main, p)
		if !needsEverything(err) {
			return result, err
		}
		p.exclusive = true
	}
	e.slow.Lock()
	defer e.slow.Unlock()
	result, err := e.export(ctx, &e.main, p)
	if errors.Is(err, roster.ErrCorrupt) {
		// If it is the store that is damaged, this fails too.
		p.damage = err
		result, err = e.export(ctx, &e.main, p)
	}
	return result, err
}

var errPartial = errors.New("the next version must cover all items")

// needsEverything reports whether only an export of all items can get past err.
func needsEverything(err error) bool {
	return errors.Is(err, errPartial) || errors.Is(err, roster.ErrCorrupt)
}

// Compact shortens the newest version's chains beside any exports. The next
// version takes the result over. From the first call on, commits do not compact.
func (e *Exporter) Compact(ctx context.Context) error {
	defer e.Keep()()
	e.fast.Lock()
	e.compacting = true
	m, waiting := e.Newest(), e.compaction.Load() != nil
	e.fast.Unlock()
	if m == nil || waiting {
		return nil
	}
	shelf := release.NewShelf(e.out, release.CheckParts)
	defer shelf.Close()
	compaction, err := release.Compact(ctx, e.out, shelf, m, e.options.Release)
	e.compaction.Store(compaction)
	return err
}
