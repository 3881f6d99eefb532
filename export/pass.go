package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// intent says what an export is to do.
type intent struct {
	cause     string
	pace      Pace
	exclusive bool   // it has the slow lane too, and so takes the held items
	damage    error  // if set, why the newest version is not to be built on
	plan      string // the id of the rebuild that it commits, if any
	// target is the version that a rollback leads to. Such a pass takes no load and no held item.
	target *release.Manifest
}

// pass is one export, from its beginning to its commit.
type pass struct {
	intent
	lane  *lane
	base  base
	loads []detail.Load
	pin   *release.Pin // of the version that it makes
	draft *release.Draft
	work  *comparison

	// What has been published since it began. Guarded by the fast lane's lock.
	head                *release.Manifest
	emptied, attributed []uint64 // by the fast lane, and not yet dropped from the draft
}

func (e *Exporter) export(ctx context.Context, l *lane, intent intent) (result Result, err error) {
	defer e.Keep()()
	e.fast.Lock()
	p, err := e.begin(ctx, l, intent)
	e.fast.Unlock()
	if err != nil {
		return Result{}, err
	}
	if err = p.checkBase(ctx); err == nil && p.pin != nil {
		err = p.work.runPinned(ctx, p.pin, draftSink{p.draft})
	} else if err == nil {
		err = p.work.runWithNames(ctx, draftSink{p.draft})
	}
	if err == nil {
		err = p.draft.Finish()
	}
	// Dropping takes time, so the lock is kept only once the fast lane has outrun
	// this pass several times.
	e.fast.Lock()
	defer e.fast.Unlock()
	for round := 0; err == nil && len(p.attributed) > 0; round++ {
		emptied, attributed := sortedSet(p.emptied), sortedSet(p.attributed)
		if p.emptied, p.attributed = nil, nil; round >= 3 {
			err = p.draft.Drop(emptied, attributed)
			break
		}
		e.fast.Unlock()
		err = p.draft.Drop(emptied, attributed)
		e.fast.Lock()
	}
	return e.end(ctx, p, err)
}

func sortedSet(ids []uint64) []uint64 { return slices.Compact(slices.Sorted(slices.Values(ids))) }

// begin fixes what a pass reads and builds on. Any load that the fast lane has
// acted on by then is among those that it sees.
func (e *Exporter) begin(ctx context.Context, l *lane, intent intent) (p *pass, err error) {
	p = &pass{intent: intent, lane: l}
	if l != &e.fast && p.target == nil {
		if p.loads, err = e.store.Pending(ctx); err != nil {
			return nil, err
		}
	}
	state, err := e.store.State(ctx)
	if err != nil {
		return nil, err
	}
	e.holds.restore(state.Held)
	if p.base, err = e.findBase(ctx, state); err != nil {
		return nil, err
	}
	// Asked after the base is read: a successor's first version then finds it free, or takes it first.
	if lease := e.options.Lease; lease != nil {
		if err = lease.Check(ctx); err != nil {
			return nil, err
		}
	}
	if p.damage != nil && p.base.manifest != nil {
		p.base.manifest, p.base.damage = nil, p.damage
	}
	if err = p.choosePin(ctx, e); err != nil {
		return nil, err
	}
	sweeping := l == &e.main && p.pin == nil && slices.ContainsFunc(p.loads, isSweeping)
	everything := !p.base.sound() || sweeping || p.cause == release.CauseResume
	for other := range e.passes {
		everything = everything || !other.base.sound()
	}
	if (everything || p.pin != nil) && !p.exclusive {
		return nil, errPartial
	}

	c := e.comparison(l.shelf, p.base.manifest)
	c.schema = state.Schema
	c.selection = detail.Selection{All: everything, Loads: loadIDs(p.loads)}
	if c.selection.At, err = e.store.Now(ctx); err != nil {
		return nil, err
	}
	switch {
	case p.target != nil:
	case p.exclusive:
		_, c.selection.Since = e.holds.claim(func(*hold) bool { return true })
	case l == &e.slow:
		now := e.options.Now()
		c.ranges, c.selection.Since = e.holds.claim(func(h *hold) bool { return !h.due.After(now) })
	case l == &e.main:
		for _, load := range p.loads { // from other processes, whose notices may not have come
			p.pace.Due, p.pace.AllDue = append(append(p.pace.Due, load.Notice.Paused...), load.Notice.Deleted...), p.pace.AllDue || load.Notice.Hurry
		}
		c.holder = e.holds.newHolder(p.pace, l.shelf.Content(ctx, p.base.manifest))
	}
	p.work, p.draft = c, release.NewDraft(ctx, e.out, l.shelf, p.base.manifest, e.describe(ctx, p, state), e.options.Release)
	e.passes[p] = true
	return p, nil
}

func isSweeping(l detail.Load) bool { return l.Sweeping }

func loadIDs(loads []detail.Load) []detail.LoadID {
	ids := make([]detail.LoadID, len(loads))
	for i, load := range loads {
		ids[i] = load.ID
	}
	return ids
}

// checkBase finds damage before a new version inherits it. Hashing every file
// would cost a small change too much, so only a rebuild does.
func (p *pass) checkBase(ctx context.Context) error {
	if p.base.manifest == nil {
		return nil
	}
	return p.lane.shelf.Present(ctx, p.base.manifest.Content())
}

// end commits a pass unless it has failed, and records the outcome in the store.
func (e *Exporter) end(ctx context.Context, p *pass, err error) (result Result, _ error) {
	defer e.changed.Raise()
	defer p.draft.Close()
	delete(e.passes, p)
	p.work.selection.At.Close()
	if err == nil {
		result, err = e.commit(ctx, p)
	}
	if p.exclusive && p.target == nil || p.lane == &e.slow {
		e.holds.release(err == nil)
	}
	if err != nil {
		p.lane.shelf.Close()
		return result, e.explain(ctx, p, err)
	}
	if p.base.damage != nil {
		e.options.Log.Warn("published in full, since the last version cannot be built on", "cause", p.base.damage)
	}
	var version uint64
	if m := result.Manifest; m != nil {
		version = m.Version
		p.lane.shelf.Keep(m.AllContent())
		e.newest.Store(m)
	}
	var exported []detail.LoadID
	if p.lane == &e.main {
		exported = p.work.selection.Loads
		e.holds.add(p.work.holder, exported, e.options.Now())
	}
	state, err := e.store.State(ctx)
	if m := result.Manifest; err == nil && m != nil && m.PinnedTo() != state.Pinned {
		err = e.store.MarkPinned(ctx, m.PinnedTo())
	}
	if held := e.holds.marks(); err == nil && (len(exported) > 0 || version != state.Version || len(held) != len(state.Held) || p.lane == &e.slow) {
		err = e.store.MarkExported(ctx, exported, version, held)
	}
	return result, err
}

// explain tells damage from a lost race, in which the winner has removed this
// pass's files as strays.
func (e *Exporter) explain(ctx context.Context, p *pass, err error) error {
	if !errors.Is(err, roster.ErrCorrupt) || p.base.manifest == nil {
		return err
	}
	if newest, _ := release.Newest(ctx, e.out); newest > cmp.Or(p.head, p.base.manifest).Version {
		return fmt.Errorf("version %d: %w", newest, release.ErrConflict)
	}
	return err
}

func (e *Exporter) commit(ctx context.Context, p *pass) (Result, error) {
	head := cmp.Or(p.head, p.base.manifest)
	wanted, err := e.complete(ctx, p, cmp.Or(head, p.base.last))
	if err != nil {
		return Result{}, err
	}
	if !wanted {
		if head == nil {
			return Result{}, nil
		}
		// A crash may have left CURRENT behind.
		return Result{Manifest: head}, release.PointTo(ctx, e.out, head.Version)
	}
	beside := release.Circumstances{Head: p.head, Background: e.compacting, Compaction: e.compaction.Swap(nil)}
	defer beside.Compaction.Close()
	for other := range e.passes {
		beside.Drafts = append(beside.Drafts, other.draft)
	}
	m, err := p.draft.Commit(p.work.schema, beside)
	for other := range e.passes {
		other.head = cmp.Or(m, other.head)
	}
	if m != nil && head != nil {
		e.retainer.saw(head, m)
	}
	return Result{Manifest: m, Published: m != nil}, err
}

func (e *Exporter) comparison(shelf *release.Shelf, base *release.Manifest) *comparison {
	return &comparison{store: e.store, shelf: shelf, options: e.options, base: base, ranges: []detail.Items{detail.AllItems()}}
}

type draftSink struct{ *release.Draft }

func (d draftSink) PutAttrs(item uint64, json []byte) error { return d.Attrs().Put(item, json) }

func (d draftSink) PutName(dim string, id uint64, text []byte) error {
	return d.Names(dim).Put(id, text)
}

// politeTries is how often commitAlone starts again for the fast lane, before that must wait.
const politeTries = 3

var errOvertaken = errors.New("the fast lane has published meanwhile")

// commitAlone publishes what prepare writes, with no other version in between.
func (e *Exporter) commitAlone(ctx context.Context, intent intent, prepare func(context.Context, *pass) error) (Result, error) {
	for _, l := range e.lanes() {
		l.Lock()
		defer l.Unlock()
	}
	intent.exclusive = true
	for try := 0; ; try++ {
		p, err := e.begin(ctx, &e.main, intent)
		if err != nil {
			return Result{}, err
		}
		if try < politeTries {
			e.fast.Unlock()
		}
		err = prepare(ctx, p)
		if try < politeTries {
			e.fast.Lock()
		}
		if err == nil && (p.head != nil || len(p.attributed) > 0) {
			err = errOvertaken
		}
		if result, err := e.end(ctx, p, err); !errors.Is(err, errOvertaken) {
			return result, err
		}
	}
}
