package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

const (
	// startPatience is how long a start bears the store's silence if the cache has a version.
	startPatience = 5 * time.Second
	// keepGrace is how long the cache may go on catching up once a move's context has ended.
	keepGrace = 2 * time.Second
)

// holding is a Version or a LazyVersion.
type holding[V any] interface {
	*V
	seen() *view
	digest() release.Digest
}

// mode is what differs between a Reader and a Lazy.
type mode[P any] struct {
	load func(ctx context.Context, v view) (P, error)
	// step applies one version to the one before. If it is nil, load is as cheap.
	step   func(ctx context.Context, base P, next view) (P, error)
	accept func(P) error
	served func(before, now P) // before is nil at the start
}

// follower chooses the version to serve, keeps the cache and acknowledges.
type follower[V any, P holding[V]] struct {
	mode     mode[P]
	options  Options
	from     objstore.Reader
	cache    *cache          // nil if there is none
	files    objstore.Reader // from, through the cache
	reporter reporter
	current  atomic.Pointer[V]

	moving      chan struct{}     // its one slot guards what follows
	vetoed      P                 // the way on starts here, so that its change is read once
	tried       *release.Manifest // the last target, whose files a next try need not fetch again
	kept        *release.Manifest // that the cache's record names
	whole       bool              // the cache is known to have kept's files
	keepFailing bool
}

func (f *follower[V, P]) init(from objstore.Reader, options Options) error {
	f.from, f.files, f.options = from, from, options
	f.moving = make(chan struct{}, 1)
	if options.CacheDir != "" {
		f.cache = &cache{Reader: from, dir: objstore.Dir(options.CacheDir)}
		f.files = f.cache
	}
	f.reporter.options, f.reporter.news = &f.options, make(chan struct{}, 1)
	return f.options.complete(from)
}

func (f *follower[V, P]) held() P { return f.current.Load() }

func (f *follower[V, P]) view(m *release.Manifest) view {
	return viewOf(m, shard{f.options.Shard, f.options.Shards})
}

// start serves the version that is due, or failing that the cache's.
func (f *follower[V, P]) start(ctx context.Context) (err error) {
	var cached *release.Manifest
	if f.cache != nil {
		if cached, err = f.cache.recall(ctx, f.options.Canary); err != nil {
			f.options.Log.Warn("the cache's version is of no use", "error", err)
		}
	}
	f.kept = cached
	m, err := f.dueAtStart(ctx)
	if err == nil && cached != nil && cached.Store == m.Store && cached.Version > m.Version {
		m = cached // a stale pointer is no reason to step back
	}
	if err == nil {
		err = f.loadAtStart(ctx, m)
	}
	if isGone(err) && m != nil { // retention may have overtaken the load
		if later, _ := f.dueAtStart(ctx); later != nil && later.Version > m.Version {
			err = f.loadAtStart(ctx, later)
		}
	}
	if err != nil && cached != nil && ctx.Err() == nil {
		if cacheErr := f.reload(ctx, cached); cacheErr != nil {
			return fmt.Errorf("%w; and from the cache in %s: %w", err, f.cache.dir, cacheErr)
		}
		f.options.Log.Warn("serving the cache's version", "version", cached.Version, "error", err)
	}
	if f.held() == nil {
		return err
	}
	f.settle(ctx, err)
	return nil
}

// dueAtStart is due, with little patience if the cache has a version.
func (f *follower[V, P]) dueAtStart(ctx context.Context) (*release.Manifest, error) {
	if f.kept != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, startPatience)
		defer cancel()
	}
	return f.due(ctx, 0)
}

// loadAtStart is reload, with as little.
func (f *follower[V, P]) loadAtStart(ctx context.Context, m *release.Manifest) error {
	if f.tried = m; f.kept != nil {
		if err := f.cache.fetchPromptly(ctx, f.view(m).own.Content(), startPatience); errors.Is(err, errSilent) {
			return err
		}
	}
	return f.reload(ctx, m)
}

func isGone(err error) bool {
	return errors.Is(err, roster.ErrCorrupt) || errors.Is(err, release.ErrNoVersion)
}

// due returns the manifest to serve when newest is the newest version; 0 finds that out.
func (f *follower[V, P]) due(ctx context.Context, newest uint64) (*release.Manifest, error) {
	m, err := release.ReadManifest(ctx, f.from, newest)
	if err != nil {
		return nil, err
	}
	return f.dueAt(ctx, m)
}

// dueAt returns the manifest to serve, given the newest that is known.
func (f *follower[V, P]) dueAt(ctx context.Context, known *release.Manifest) (*release.Manifest, error) {
	if f.options.Canary || known.Stable == 0 {
		return known, nil
	}
	promoted, err := release.Stable(ctx, f.from, known)
	if err != nil {
		return nil, err
	}
	if promoted > known.Version { // known is stale, and the promotion may be too
		if newest, err := release.Newest(ctx, f.from); err != nil {
			return nil, err
		} else if newest > promoted {
			return f.due(ctx, newest)
		}
	}
	switch held := f.held(); {
	case promoted == known.Version:
		return known, nil
	case held != nil && promoted <= held.seen().Number():
		return held.seen().manifest, nil
	}
	return release.ReadManifest(ctx, f.from, promoted)
}

// move runs one attempt to move the reader, and reports its outcome.
func (f *follower[V, P]) move(ctx context.Context, attempt func() error, places ...objstore.Reader) error {
	select {
	case f.moving <- struct{}{}:
		defer func() { <-f.moving }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := attempt()
	f.settle(ctx, err, places...)
	return err
}

func (f *follower[V, P]) refresh(ctx context.Context) error {
	return f.move(ctx, func() error {
		held := f.held().seen().manifest
		newest, err := release.Newest(ctx, f.from)
		if err != nil {
			return err
		}
		if newest <= held.Version {
			// A folder that was wiped and numbered anew must not pass for a quiet one.
			m, err := release.ReadManifest(ctx, f.from, held.Version)
			if err == nil && m.Checksum != held.Checksum {
				err = roster.Corruptf("%s: version %d is no longer the one that is held", f.from, held.Version)
			}
			return err
		}
		m, err := f.due(ctx, newest)
		if err != nil {
			if isGone(err) {
				f.salvage(ctx, newest)
			}
			return err
		}
		return f.moveTo(ctx, m)
	})
}

func (f *follower[V, P]) serve(ctx context.Context, v P) error {
	if f.mode.accept != nil {
		// A lazy reader's hook may meet a damaged copy, which is no fault of the version.
		if _, err := f.mended(ctx, v.seen().manifest, func() (P, error) { return v, f.mode.accept(v) }); err != nil {
			f.vetoed = v
			return fmt.Errorf("version %d is %w: %w", v.seen().Number(), ErrVetoed, err)
		}
	}
	f.vetoed = nil
	f.mode.served(f.current.Swap(v), v)
	return nil
}

// settle acknowledges what is served, and brings the cache up to it. places may have
// files that the cache lacks.
func (f *follower[V, P]) settle(ctx context.Context, problem error, places ...objstore.Reader) {
	held := f.held()
	v := held.seen()
	if ctx.Err() == nil {
		f.reporter.report(ctx, v, held.digest(), problem)
	}
	upToDate := f.whole && f.kept == v.manifest
	if f.cache == nil || upToDate && problem == nil {
		return
	}
	// If a stop came between serving and keeping, the restart could step back.
	keeping, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(keepGrace, cancel) })()
	var err error
	if !upToDate {
		if err = f.cache.keep(keeping, v, f.options.Canary, places...); err == nil {
			f.kept, f.whole = v.manifest, true
		}
	}
	// After failures too, or the files of a long run of them would pile up.
	if err = cmp.Or(err, f.cache.prune(keeping, f.needed())); err != nil && !f.keepFailing {
		f.options.Log.Warn("cannot bring the cache up to date; serving goes on", "version", v.Number(), "error", err)
	}
	f.keepFailing = err != nil
}

// needed lists the files of the versions that are served, recorded and being tried.
func (f *follower[V, P]) needed() []release.File {
	v := f.held().seen()
	files := v.own.Content()
	if f.kept != nil && f.kept != v.manifest {
		files = append(files, f.view(f.kept).own.Content()...)
	}
	if f.tried != nil && f.tried.Version > v.Number() {
		files = append(files, f.view(f.tried).own.Content()...)
	}
	return files
}

func (f *follower[V, P]) follow(ctx context.Context, interval time.Duration, notify func(P, error)) {
	var beating sync.WaitGroup
	defer beating.Wait()
	beating.Go(func() { f.reporter.heartbeat(ctx) })
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for before := f.held(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := f.refresh(ctx)
		if now := f.held(); notify != nil && ctx.Err() == nil && (err != nil || now != before) {
			before = now
			notify(now, err)
		}
	}
}
