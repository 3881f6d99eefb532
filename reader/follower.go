package reader

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// startPatience is how long a start waits for the store's answer if the cache has a version.
const startPatience = 5 * time.Second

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

	moving      sync.Mutex        // guards what follows
	vetoed      P                 // the way on starts here, so that its change is read once
	kept        *release.Manifest // that the cache is known to hold
	keepFailing bool
}

func (f *follower[V, P]) init(from objstore.Reader, options Options) error {
	f.from, f.files, f.options = from, from, options
	if options.CacheDir != "" {
		f.cache = &cache{from, objstore.Dir(options.CacheDir)}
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
	asking := ctx
	if f.cache != nil {
		if cached, err = f.cache.recall(ctx, f.options.Canary); err != nil {
			f.options.Log.Warn("the cache's version is of no use", "error", err)
		}
	}
	if cached != nil {
		var cancel context.CancelFunc
		asking, cancel = context.WithTimeout(ctx, startPatience)
		defer cancel()
	}
	m, err := f.due(asking, 0)
	if err == nil && cached != nil && cached.Store == m.Store && cached.Version > m.Version {
		m = cached // a stale pointer is no reason to step back
	}
	if err == nil {
		err = f.reload(ctx, m)
	}
	if isGone(err) && m != nil { // retention may have overtaken the load
		if later, _ := f.due(ctx, 0); later != nil && later.Version > m.Version {
			err = f.reload(ctx, later)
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
	promoted, err := release.Stable(ctx, f.from, &release.Manifest{Stable: known.Stable, Version: math.MaxUint64})
	if err != nil {
		return nil, err
	}
	if promoted > known.Version { // which does not vouch for known: it may be what a later one undid
		if newest, err := release.Newest(ctx, f.from); err != nil {
			return nil, err
		} else if newest > known.Version {
			return f.due(ctx, newest)
		}
	}
	switch held := f.held(); {
	case promoted >= known.Version:
		return known, nil
	case held != nil && promoted <= held.seen().Number():
		return held.seen().manifest, nil
	}
	return release.ReadManifest(ctx, f.from, promoted)
}

// move runs one attempt to move the reader, and reports its outcome.
func (f *follower[V, P]) move(ctx context.Context, attempt func() error, places ...objstore.Reader) error {
	f.moving.Lock()
	defer f.moving.Unlock()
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

func (f *follower[V, P]) serve(v P) error {
	if f.mode.accept != nil {
		if err := f.mode.accept(v); err != nil {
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
	if ctx.Err() != nil {
		return
	}
	held := f.held()
	v := held.seen()
	f.reporter.report(ctx, v, held.digest(), problem)
	var err error
	switch {
	case f.cache == nil:
	case f.kept != v.manifest:
		if err = f.cache.keep(ctx, v, f.options.Canary, places...); err == nil {
			f.kept = v.manifest
		}
	case f.vetoed != nil: // or the files of a long run of vetoes would pile up
		err = f.cache.prune(ctx, append(v.own.Content(), f.vetoed.seen().own.Content()...))
	}
	if err != nil && ctx.Err() == nil && !f.keepFailing {
		f.options.Log.Warn("cannot bring the cache up to date; serving goes on", "version", v.Number(), "error", err)
	}
	f.keepFailing = err != nil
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
