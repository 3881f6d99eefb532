package export

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

const (
	// A rebuild catches up beside the lanes until a round is this short, or it has had so many.
	shortRound = 200 * time.Millisecond
	maxRounds  = 6
)

// Rebuild publishes a fresh snapshot of the whole store.
func (e *Exporter) Rebuild(ctx context.Context) (Result, error) { return e.RebuildAlone(ctx, Share{}) }

// RebuildAlone is Rebuild for a share that has no workers.
func (e *Exporter) RebuildAlone(ctx context.Context, all Share) (Result, error) {
	p, err := e.Build(ctx, all)
	if err != nil {
		return Result{}, err
	}
	result, err := e.Finish(ctx, p)
	e.finishing.Lock()
	defer e.finishing.Unlock()
	e.Discard(ctx, p)
	return result, err
}

// Finish commits a plan whose shares are all saved, unless that has been done. It
// first exports onto them every load since the plan, mostly beside the other exports.
func (e *Exporter) Finish(ctx context.Context, p *Plan) (Result, error) {
	e.finishing.Lock()
	defer e.finishing.Unlock()
	m, err := e.Committed(ctx, p)
	if err != nil || m != nil {
		return Result{Manifest: m, Published: m != nil}, err
	}
	r := &rebuild{Exporter: e, plan: p, mark: p.Mark, shelf: release.NewShelf(e.out, release.CheckParts)}
	defer r.shelf.Close()
	defer e.Keep()()
	result, err := r.run(ctx)
	if errors.Is(err, release.ErrHeld) && r.hasBase {
		// What pending loads remove is not the rebuild's doing.
		if _, err = e.Export(ctx); err == nil {
			result, err = r.commitLast(ctx)
		}
	}
	if errors.Is(err, roster.ErrCorrupt) {
		// If it is the store that is damaged, this fails too.
		r.damage, r.mark, r.suspects = err, p.Mark, nil
		result, err = r.run(ctx)
	}
	if errors.Is(err, release.ErrHeld) && !errors.Is(err, ErrForeignStore) || errors.Is(err, ErrPinned) {
		return result, errors.Join(err, e.out.Put(ctx, p.markPath(heldMark), []byte(err.Error())))
	}
	if result.Published {
		e.sweep(ctx, p, result.Manifest)
	}
	if err == nil {
		_, err = e.openPlans(ctx)
	}
	return result, err
}

// FinishPlans commits the plans that workers elsewhere have completed.
func (e *Exporter) FinishPlans(ctx context.Context) error {
	e.finishing.Lock()
	plans, err := e.openPlans(ctx)
	e.finishing.Unlock()
	for _, p := range plans {
		missing, failure := e.Missing(ctx, p)
		if failure == nil && len(missing) == 0 {
			_, failure = e.Finish(ctx, p)
		}
		if !errors.Is(failure, errPlanGone) && !IsRefusal(failure) { // the last worker reports it
			err = cmp.Or(err, failure)
		}
	}
	return err
}

// openPlans returns the plans that may yet be committed, and deletes the old ones.
func (e *Exporter) openPlans(ctx context.Context) (open []*Plan, err error) {
	names, err := e.out.List(ctx, plansDir)
	for i, name := range names {
		run, _, ok := parsePlanName(name)
		if !ok || e.options.Now().Before(e.settled[name]) {
			continue
		}
		p, failure := e.readPlan(ctx, path.Join(plansDir, name))
		var m *release.Manifest
		if failure == nil {
			m, failure = e.Committed(ctx, p)
		}
		held := IsRefusal(failure)
		if held {
			failure = nil
		}
		superseded := slices.ContainsFunc(names[i+1:], func(later string) bool { its, _, _ := parsePlanName(later); return its == run })
		switch delete(e.settled, name); {
		case errors.Is(failure, fs.ErrNotExist), errors.Is(failure, errPlanGone), errors.Is(failure, roster.ErrCorrupt):
		case failure != nil:
			err = cmp.Or(err, failure)
		case superseded && m == nil, e.options.Now().Sub(p.Created) > planLife:
			e.Discard(ctx, p)
		case held:
		case m == nil:
			open = append(open, p)
		default: // it is kept for workers that ask late
			e.settled[name] = p.Created.Add(planLife)
		}
	}
	return open, err
}

// rebuild brings a plan's content up to date, and then into the line of versions.
type rebuild struct {
	*Exporter
	plan    *Plan
	shelf   *release.Shelf
	damage  error // why the newest version is not to be built on
	hasBase bool  // in the last round

	content *release.Manifest
	mark    detail.Bookmark // content has every load before it
	// suspects are where content may differ from the version head.
	suspects *release.Suspects
	head     *release.Manifest
}

func (r *rebuild) run(ctx context.Context) (_ Result, err error) {
	state, err := r.store.State(ctx)
	if err != nil {
		return Result{}, err
	}
	if storeOf(state) != r.plan.Store || r.options.Now().Sub(r.plan.Created) > planLife {
		r.Discard(ctx, r.plan)
		return Result{}, errPlanGone
	}
	alone := strings.HasPrefix(path.Base(r.plan.path), alonePrefix)
	if r.content, err = r.joinPieces(ctx, r.plan, !alone || r.damage != nil); err != nil {
		return Result{}, err
	}
	b, err := r.findBase(ctx, state)
	if r.damage != nil {
		b.manifest = nil
	}
	if err == nil && b.manifest != nil {
		whole := release.NewShelf(r.out, release.CheckWhole)
		err = errors.Join(whole.CheckFiles(ctx, b.manifest.AllContent())...)
		whole.Close()
	}
	for round, took := 0, time.Hour; err == nil && round < maxRounds && took > shortRound; round++ {
		// The shares may have met part of a load, which must not be left so.
		if shared, ok := r.store.(detail.Shared); ok {
			if err := shared.Settle(ctx); err != nil {
				return Result{}, err
			}
		}
		start := time.Now()
		if err = r.catchUp(ctx, b.newest); err == nil && b.manifest != nil {
			if b, err = r.findBase(ctx, state); err == nil {
				err = r.follow(ctx, b.manifest)
			}
		}
		took = time.Since(start)
	}
	if err != nil {
		return Result{}, err
	}
	return r.commitLast(ctx)
}

// catchUp exports onto the content the loads since its bookmark.
func (r *rebuild) catchUp(ctx context.Context, newest uint64) (err error) {
	for range maxRounds {
		if err = r.tryCatchUp(ctx, newest); !errors.Is(err, release.ErrShifted) {
			break
		}
	}
	return err
}

func (r *rebuild) tryCatchUp(ctx context.Context, newest uint64) error {
	next, err := r.store.Bookmark(ctx)
	if err != nil {
		return err
	}
	at, err := r.store.Now(ctx)
	if err != nil {
		return err
	}
	defer at.Close()
	// No round should compact, least of all the last; but a version can have no more layers than its number.
	options, mark := r.options.Release, r.mark
	options.MaxChain = int(min(maxRounds+politeTries+1, newest+1))
	draft := release.NewDraft(ctx, r.out, r.shelf, r.content, release.Manifest{Plan: r.plan.ID, Version: r.content.Version + 1}, options)
	defer draft.Close()
	c := r.comparison(r.shelf, r.content)
	c.selection = detail.Selection{All: !maps.Equal(next.Floors, mark.Floors), After: &mark, At: at}
	if err = c.runWithNames(ctx, draftSink{draft}); err != nil {
		return err
	}
	content, err := draft.Detach()
	if err != nil {
		return err
	}
	r.content, r.mark, content.Schema = content, next, c.schema
	if r.suspects == nil {
		return nil
	}
	return r.suspects.AddChange(ctx, r.shelf, content)
}

// follow makes the suspects those against a later head.
func (r *rebuild) follow(ctx context.Context, head *release.Manifest) (err error) {
	for r.suspects != nil && head != nil && r.head.Version < head.Version {
		m, err := release.ReadManifest(ctx, r.out, r.head.Version+1)
		if err == nil && m.Base == r.head.Checksum {
			r.head, err = m, r.suspects.AddChange(ctx, r.shelf, m)
		} else if err == nil {
			r.suspects = nil
		}
		if err != nil {
			r.suspects = nil // comparing afresh needs none of the versions in between
		}
	}
	if head == nil {
		r.suspects = nil
	} else if r.suspects == nil || r.head.Checksum != head.Checksum {
		r.suspects, err = release.Differing(ctx, release.Side{Manifest: head, Shelf: r.shelf}, release.Side{Manifest: r.content, Shelf: r.shelf}, r.options.Workers)
	}
	r.head = head
	return err
}

// commitLast is the one round that the other exports wait for.
func (r *rebuild) commitLast(ctx context.Context) (Result, error) {
	return r.commitAlone(ctx, intent{cause: release.CauseRebuild, damage: r.damage, plan: r.plan.ID}, r.prepare)
}

func (r *rebuild) prepare(ctx context.Context, p *pass) error {
	err := r.catchUp(ctx, p.base.newest)
	if err == nil {
		err = r.follow(ctx, p.base.manifest)
	}
	if err == nil {
		err = p.draft.Become(r.content, r.suspects)
	}
	if err == nil {
		err = p.draft.Finish()
	}
	if err == nil {
		err = r.gate(ctx, p)
	}
	if err != nil {
		return err
	}
	p.work.schema, r.plan.tried = r.content.Schema, true
	return r.out.Put(ctx, r.plan.tryPath(p.base.newest+1), nil)
}

// gate goes by the totals alone if the last version's files cannot be compared.
func (r *rebuild) gate(ctx context.Context, p *pass) error {
	before, after, effect := p.base.last.Totals, r.content.Totals, p.draft.Effect()
	if r.hasBase = p.base.manifest != nil; !r.hasBase && len(p.loads) == 0 {
		effect = release.LeastEffect(before, after)
	}
	held := r.options.Gate.Check("the rebuild", before, effect)
	if held == nil || p.base.foreign { // which has been allowed
		return nil
	}
	if _, err := r.out.Size(ctx, r.plan.markPath(forcedMark)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return held
}
