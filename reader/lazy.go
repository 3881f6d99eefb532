package reader

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// Lazy follows one dataset, and reads only the pages that its lookups need. It is safe
// for concurrent use.
type Lazy struct {
	follower follower[LazyVersion, *LazyVersion]
	finder   *release.Finder
}

// OpenLazy reads the manifest of the newest version, and no other file unless it has
// a CacheDir to fill or is a canary.
func OpenLazy(ctx context.Context, from objstore.Reader, options Options) (*Lazy, error) {
	if options.Accept != nil || options.OnChange != nil {
		return nil, roster.Inputf("Accept and OnChange need the members in memory; use OpenWith, or AcceptLazy")
	}
	if options.CacheBytes < 0 {
		return nil, roster.Inputf("CacheBytes must not be negative")
	}
	l := new(Lazy)
	f := &l.follower
	f.mode = mode[*LazyVersion]{
		load:   l.load,
		accept: options.AcceptLazy,
		served: func(_, now *LazyVersion) { l.finder.Keep(now.own.Content()) },
	}
	if err := f.init(from, options); err != nil {
		return nil, err
	}
	l.finder = release.NewFinder(f.files, cmp.Or(options.CacheBytes, 64<<20))
	if err := f.start(ctx); err != nil {
		l.finder.Close()
		return nil, err
	}
	return l, nil
}

// load does not trade a version that works for one whose new files are missing or cut.
// Nor does it start from a cache that lacks files, unless the store has them. A canary
// hashes its new files, since its acknowledgement can promote them.
func (l *Lazy) load(ctx context.Context, v view) (*LazyVersion, error) {
	var unseen []release.File
	if held := l.Current(); held != nil {
		seen := map[string]bool{}
		for _, f := range held.own.Content() {
			seen[f.Path] = true
		}
		unseen = slices.DeleteFunc(v.own.Content(), func(f release.File) bool { return seen[f.Path] })
	} else if l.follower.cache != nil || l.follower.options.Canary {
		unseen = v.own.Content()
	}
	shelf := release.NewShelf(l.follower.files, release.CheckWhole)
	if err := shelf.Present(ctx, unseen); err != nil {
		return nil, err
	}
	if l.follower.options.Canary {
		for _, f := range unseen {
			err := shelf.Open(ctx, f)
			if shelf.Close(); err != nil {
				return nil, err
			}
		}
	}
	return &LazyVersion{v, l.finder.In(v.own)}, nil
}

// Current returns the version that is served. Its lookups fail once retention has deleted
// its files; those of View do not.
func (l *Lazy) Current() *LazyVersion { return l.follower.current.Load() }

// View runs lookups that must agree on the current version. If they fail because a file is
// gone or damaged, it moves on to a later version if there is one, and runs them again.
func (l *Lazy) View(ctx context.Context, lookups func(*LazyVersion) error) error {
	const mostMoves, mostRereads = 3, 3
	f, moves, rereads := &l.follower, 0, map[string]int{}
	for {
		v := l.Current()
		err := lookups(v)
		damage, isDamage := errors.AsType[release.DamageError](err)
		if !isDamage {
			return err
		}
		// Even if the copy is absent or whole by now: another lookup may be mending it.
		if f.cache != nil && rereads[damage.Path] < mostRereads {
			if rereads[damage.Path]++; f.cache.mend(ctx, v.manifest, err) {
				_ = f.prefetch(ctx, v.own.Content()) // the lookups meet what matters to them
			}
			continue
		}
		if moves++; moves > mostMoves {
			return err
		}
		if l.Current() == v {
			if _ = l.Refresh(ctx); l.Current() == v { // the lookups' failure says more
				return errors.Join(err, ctx.Err())
			}
		}
	}
}

// Contains is LazyVersion.Contains within a View.
func (l *Lazy) Contains(ctx context.Context, item uint64, dim string, member uint64) (held bool, err error) {
	err = l.View(ctx, func(v *LazyVersion) (err error) {
		held, err = v.Contains(ctx, item, dim, member)
		return err
	})
	return held, err
}

// Count is LazyVersion.Count within a View.
func (l *Lazy) Count(ctx context.Context, item uint64, dim string) (count uint64, err error) {
	err = l.View(ctx, func(v *LazyVersion) (err error) {
		count, err = v.Count(ctx, item, dim)
		return err
	})
	return count, err
}

// Stats returns the counts of the filters' answers and the pages read, and the cache's size.
func (l *Lazy) Stats() release.FinderStats { return l.finder.Stats() }

// Refresh moves to the newest version of the reader's channel.
func (l *Lazy) Refresh(ctx context.Context) error { return l.follower.refresh(ctx) }

// Follow is as for a Reader.
func (l *Lazy) Follow(ctx context.Context, interval time.Duration, notify func(*LazyVersion, error)) {
	l.follower.follow(ctx, interval, notify)
}

// Heartbeat is as for a Reader.
func (l *Lazy) Heartbeat(ctx context.Context) { l.follower.reporter.heartbeat(ctx) }

// Close closes the files, empties the cache in memory and lets the acknowledgement expire.
func (l *Lazy) Close() {
	l.finder.Close()
	l.follower.reporter.close()
}
