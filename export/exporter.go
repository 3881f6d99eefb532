// Package export aggregates a detail store in micro-batches, and publishes
// where the result differs from the published files. Exporting changes,
// rebuilding and verifying are the same comparison over different selections.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// ErrForeignStore means that the published files came from another store, or
// from this one with loads that it has since lost.
var ErrForeignStore = errors.New("published from another store, or a later state of this one")

// Options tune an exporter. The zero value has working defaults.
type Options struct {
	Workers int            // default: one per core, up to eight
	Limits  bigitem.Limits // default: bigitem.DefaultLimits
	Release release.Options
	// Force allows publishing over files that came from another store.
	Force    bool
	Progress func(done, total uint64) // in rows, by the pre-counts
	Now      func() time.Time
	Log      *slog.Logger
}

// Exporter publishes one dataset. It runs one export at a time.
type Exporter struct {
	store   detail.Store
	out     objstore.Store
	options Options

	mu    sync.Mutex
	shelf *release.Shelf // stays open, so that a small change rereads no footer
}

// Result is what an export did.
type Result struct {
	// Manifest is the newest version, or nil if there is none.
	Manifest *release.Manifest
	// Published is false if nothing had changed.
	Published bool
}

// New returns an exporter from store to out.
func New(store detail.Store, out objstore.Store, options Options) *Exporter {
	options.Workers = cmp.Or(options.Workers, pipeline.DefaultWorkers())
	options.Release.Workers = cmp.Or(options.Release.Workers, options.Workers)
	options.Limits = cmp.Or(options.Limits, bigitem.DefaultLimits())
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Progress == nil {
		options.Progress = func(uint64, uint64) {}
	}
	return &Exporter{store: store, out: out, options: options, shelf: release.NewShelf(out, release.CheckParts)}
}

// Close closes the published files that the exporter holds open.
func (e *Exporter) Close() { e.shelf.Close() }

// Export publishes what the journal's pending loads changed.
func (e *Exporter) Export(ctx context.Context) (Result, error) { return e.run(ctx, causeLoad) }

// Rebuild publishes a fresh snapshot of the whole store.
func (e *Exporter) Rebuild(ctx context.Context) (Result, error) { return e.run(ctx, causeRebuild) }

// Ready reports what would stop any export, so that a load can fail before it lands.
func (e *Exporter) Ready(ctx context.Context) error {
	state, err := e.store.State(ctx)
	if err == nil {
		_, err = e.findBase(ctx, state)
	}
	return err
}

const (
	causeLoad    = "load"
	causeRebuild = "rebuild"
)

// base is what the next version follows.
type base struct {
	newest   uint64            // the highest number ever used
	manifest *release.Manifest // nil if there is nothing to build on
	damage   error             // why not
	foreign  bool
}

func (e *Exporter) findBase(ctx context.Context, state detail.State) (base, error) {
	found, err := release.Newest(ctx, e.out)
	if err == nil && found < state.Version { // probing stops at a gap
		found, err = release.NewestListed(ctx, e.out)
	}
	b := base{newest: max(found, state.Version)}
	if err != nil || b.newest == 0 {
		return b, err
	}
	b.foreign = state.Version == 0
	var m *release.Manifest
	if found > 0 {
		if m, b.damage = release.ReadManifest(ctx, e.out, found); b.damage == nil {
			if b.foreign, err = e.isForeign(ctx, m); err != nil {
				return b, err
			}
		} else if !errors.Is(b.damage, roster.ErrCorrupt) {
			return b, b.damage
		}
	}
	if b.foreign && !e.options.Force {
		return b, fmt.Errorf("%s was %w, so publishing could drop its members; restore that store, or pass --force to replace them with what this one holds", e.out, ErrForeignStore)
	}
	if found < b.newest {
		b.damage = roster.Corruptf("version %d is missing from %s", b.newest, e.out)
	}
	if b.damage != nil {
		return b, nil
	}
	if _, b.damage = m.Schema.Extend(state.Schema); b.damage == nil {
		b.manifest = m
	}
	return b, nil
}

// isForeign reads the store afresh, since another exporter may have published
// loads that landed after this one began.
func (e *Exporter) isForeign(ctx context.Context, m *release.Manifest) (bool, error) {
	state, err := e.store.State(ctx)
	return m.Store != state.ID || m.StoreLoads > state.Loads, err
}

func (e *Exporter) run(ctx context.Context, cause string) (Result, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	loads, err := e.store.Pending(ctx)
	if err != nil {
		return Result{}, err
	}
	state, err := e.store.State(ctx)
	if err != nil {
		return Result{}, err
	}
	b, err := e.findBase(ctx, state)
	if err != nil {
		return Result{}, err
	}
	result, err := e.publish(ctx, cause, state, loads, b)
	if errors.Is(err, roster.ErrCorrupt) && b.manifest != nil {
		// If it is the store that is damaged, this fails too.
		b.manifest, b.damage = nil, err
		result, err = e.publish(ctx, cause, state, loads, b)
	}
	if err != nil {
		e.shelf.Close()
		return result, err
	}
	if b.damage != nil {
		e.options.Log.Warn("published in full, since the last version cannot be built on", "cause", b.damage)
	}
	var version uint64
	if result.Manifest != nil {
		version = result.Manifest.Version
		e.shelf.Keep(result.Manifest.Content())
	}
	if len(loads) == 0 && version == state.Version {
		return result, nil
	}
	return result, e.store.MarkExported(ctx, loadIDs(loads), version)
}

func loadIDs(loads []detail.Load) []detail.LoadID {
	ids := make([]detail.LoadID, len(loads))
	for i, load := range loads {
		ids[i] = load.ID
	}
	return ids
}

func (e *Exporter) publish(ctx context.Context, cause string, state detail.State, loads []detail.Load, b base) (Result, error) {
	if err := e.checkBase(ctx, cause, b.manifest); err != nil {
		return Result{}, err
	}
	head := release.Manifest{
		Version: b.newest + 1, Store: state.ID, StoreLoads: state.Loads, Created: e.options.Now().UTC(), Cause: cause,
		Reset: b.manifest == nil && b.newest > 0,
	}
	c := e.comparison(b.manifest)
	c.snapshot = b.manifest == nil || cause == causeRebuild
	c.selection = detail.Selection{All: c.snapshot || b.foreign, Loads: loadIDs(loads)}
	for _, load := range loads {
		c.selection.All = c.selection.All || load.Sweeping
		head.Loads = append(head.Loads, release.Load{ID: uint64(load.ID), Sources: load.Sources, Rows: load.Tally.Landed})
	}
	draft := release.NewDraft(ctx, e.out, e.shelf, b.manifest, head, e.options.Release)
	defer draft.Close()
	if err := c.run(ctx, draftSink{draft}); err != nil {
		return Result{}, err
	}
	if draft.Empty() && cause != causeRebuild && !head.Reset && !b.foreign {
		if b.manifest == nil {
			return Result{}, nil
		}
		// A crash may have left CURRENT behind.
		return Result{Manifest: b.manifest}, release.PointTo(ctx, e.out, b.newest)
	}
	m, err := draft.Commit(c.schema)
	return Result{Manifest: m, Published: m != nil}, err
}

// checkBase finds damage before a new version inherits it. Hashing every file
// would cost a small change too much, so only a rebuild does.
func (e *Exporter) checkBase(ctx context.Context, cause string, m *release.Manifest) error {
	switch {
	case m == nil:
		return nil
	case cause == causeRebuild:
		whole := release.NewShelf(e.out, release.CheckWhole)
		defer whole.Close()
		return errors.Join(whole.CheckFiles(ctx, m.Content())...)
	}
	return e.shelf.Present(ctx, m.Content())
}

func (e *Exporter) comparison(base *release.Manifest) *comparison {
	return &comparison{store: e.store, shelf: e.shelf, options: e.options, base: base}
}

type draftSink struct{ *release.Draft }

func (d draftSink) PutAttrs(item uint64, json []byte) error { return d.Attrs().Put(item, json) }

func (d draftSink) PutName(dim string, id uint64, text []byte) error {
	return d.Names(dim).Put(id, text)
}
