// Package reader is the library that serving processes import. A Reader holds a
// published dataset in memory, and a Lazy reads it as it is asked. Both follow its
// new versions.
package reader

import (
	"cmp"
	"context"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// Reader follows one dataset in memory. It is safe for concurrent use, and holds no
// file open between calls.
type Reader struct {
	follower follower[Version, *Version]
}

// Open loads the newest version in a dataset's folder, such as
// "roster-data/out/default".
func Open(ctx context.Context, dir string) (*Reader, error) { return OpenFrom(ctx, objstore.Dir(dir)) }

// OpenFrom is Open for any place.
func OpenFrom(ctx context.Context, from objstore.Reader) (*Reader, error) {
	return OpenWith(ctx, from, Options{})
}

// OpenWith is OpenFrom with options.
func OpenWith(ctx context.Context, from objstore.Reader, options Options) (*Reader, error) {
	if options.AcceptLazy != nil || options.CacheBytes != 0 {
		return nil, roster.Inputf("AcceptLazy and CacheBytes are for OpenLazy")
	}
	r := new(Reader)
	f := &r.follower
	f.mode = mode[*Version]{
		load: func(ctx context.Context, v view) (*Version, error) { return load(ctx, f.files, v) },
		step: func(ctx context.Context, base *Version, next view) (*Version, error) {
			change := base.change(next)
			if err := f.prefetch(ctx, change.Changes()); err != nil {
				return nil, err
			}
			return base.apply(ctx, f.files, next, change)
		},
		accept: options.Accept,
		served: func(before, now *Version) {
			if options.OnChange != nil {
				now.changesSince(cmp.Or(before, new(Version)), options.OnChange)
			}
		},
	}
	if err := f.init(from, options); err != nil {
		return nil, err
	}
	if err := f.start(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// Current returns the last good version. It never changes, so lookups that
// must agree with each other should use one Version.
func (r *Reader) Current() *Version { return r.follower.current.Load() }

// Refresh moves to the newest version of the reader's channel, reading only the changes
// where it can. After an error Current is the last version that passed every check.
func (r *Reader) Refresh(ctx context.Context) error { return r.follower.refresh(ctx) }

// Advance moves to a version whose manifest and change have come by another way
// than the reader's own files. It fails unless that version is held already, or
// follows the one that is. If it awaits promotion and the reader is no canary, the
// reader moves only as far as is promoted, by its own files.
func (r *Reader) Advance(ctx context.Context, from objstore.Reader, number uint64) error {
	f := &r.follower
	if number <= r.Current().Number() {
		return nil
	}
	return f.move(ctx, func() error {
		if number <= r.Current().Number() {
			return nil
		}
		m, err := release.ReadManifest(ctx, from, number)
		if err != nil {
			return err
		}
		due, err := f.dueAt(ctx, m)
		if err != nil {
			return err
		} else if due != m {
			return f.moveTo(ctx, due)
		}
		var v *Version
		if m.Reset {
			v, err = load(ctx, from, f.view(m))
		} else { // by the whole change, as a shard's does not travel
			v, err = f.base(number-1).apply(ctx, from, f.view(m), m)
		}
		if err != nil {
			return err
		}
		return f.serve(ctx, v)
	}, from)
}

// Follow calls Refresh at every interval until ctx ends, beside a Heartbeat. If notify is
// not nil, it is told of each new version and of each failure.
func (r *Reader) Follow(ctx context.Context, interval time.Duration, notify func(*Version, error)) {
	r.follower.follow(ctx, interval, notify)
}

// Heartbeat repeats the reader's acknowledgement until ctx ends, and then lets it expire.
// It is for those who move the reader without Follow.
func (r *Reader) Heartbeat(ctx context.Context) { r.follower.reporter.heartbeat(ctx) }

// Close lets the reader's acknowledgement expire at once. Its versions stay usable.
func (r *Reader) Close() { r.follower.reporter.close() }
