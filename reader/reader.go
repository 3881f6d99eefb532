// Package reader is the library that serving processes import. It holds a
// published dataset in memory and follows its new versions.
package reader

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// Reader follows one dataset. It is safe for concurrent use, and holds no file
// open between calls.
type Reader struct {
	from       objstore.Reader
	current    atomic.Pointer[Version]
	refreshing sync.Mutex
}

// Open loads the newest version in a dataset's folder, such as
// "roster-data/out/default".
func Open(ctx context.Context, dir string) (*Reader, error) { return OpenFrom(ctx, objstore.Dir(dir)) }

// OpenFrom is Open for any place.
func OpenFrom(ctx context.Context, from objstore.Reader) (*Reader, error) {
	v, err := Load(ctx, from, 0)
	if err != nil {
		return nil, err
	}
	r := &Reader{from: from}
	r.current.Store(v)
	return r, nil
}

// Current returns the last good version. It never changes, so lookups that
// must agree with each other should use one Version.
func (r *Reader) Current() *Version { return r.current.Load() }

// Refresh moves to the newest version, reading only the changes where it can.
// After an error Current is the last version that passed every check.
func (r *Reader) Refresh(ctx context.Context) error {
	r.refreshing.Lock()
	defer r.refreshing.Unlock()
	newest, err := release.Newest(ctx, r.from)
	if held := r.Current().manifest; err == nil && newest <= held.Version {
		// A folder that was wiped and numbered anew must not pass for a quiet one.
		m, err := release.ReadManifest(ctx, r.from, held.Version)
		if err == nil && m.Checksum != held.Checksum {
			err = roster.Corruptf("%s: version %d is no longer the one that is held", r.from, held.Version)
		}
		return err
	}
	for err == nil && r.Current().Number() < newest {
		next := r.Current().Number() + 1
		var v *Version
		v, err = r.step(ctx, r.from, next)
		// A later version may be whole even though the way to it is not.
		if next < newest && (errors.Is(err, roster.ErrCorrupt) || errors.Is(err, release.ErrNoVersion)) {
			v, err = Load(ctx, r.from, newest)
		}
		if err == nil {
			r.current.Store(v)
		}
	}
	return err
}

// Advance moves to a version whose manifest and change have come by another way
// than the reader's own files. It fails unless that version is held already, or
// follows the one that is.
func (r *Reader) Advance(ctx context.Context, from objstore.Reader, number uint64) error {
	r.refreshing.Lock()
	defer r.refreshing.Unlock()
	if number <= r.Current().Number() {
		return nil
	}
	v, err := r.step(ctx, from, number)
	if err == nil {
		r.current.Store(v)
	}
	return err
}

func (r *Reader) step(ctx context.Context, from objstore.Reader, number uint64) (*Version, error) {
	m, err := release.ReadManifest(ctx, from, number)
	if err != nil {
		return nil, err
	}
	if m.Reset {
		return load(ctx, from, m)
	}
	return r.Current().apply(ctx, from, m)
}

// Follow calls Refresh at every interval until ctx ends. If notify is not nil,
// it is told of each new version and of each failure.
func (r *Reader) Follow(ctx context.Context, interval time.Duration, notify func(*Version, error)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		before := r.Current()
		err := r.Refresh(ctx)
		if now := r.Current(); notify != nil && ctx.Err() == nil && (err != nil || now != before) {
			notify(now, err)
		}
	}
}
