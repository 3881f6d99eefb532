package reader

import (
	"context"
	"errors"
	"slices"

	"github.com/roster/roster/release"
)

// base returns where the way to a version starts.
func (f *follower[V, P]) base(target uint64) P {
	if f.vetoed != nil && f.vetoed.seen().Number() <= target {
		return f.vetoed
	}
	return f.held()
}

// moveTo serves m, and none of the versions on the way there unless m is out of reach.
func (f *follower[V, P]) moveTo(ctx context.Context, m *release.Manifest) error {
	if m.Version <= f.held().seen().Number() {
		return nil
	}
	f.tried = m
	if f.mode.step == nil || m.Reset && f.base(m.Version).seen().Number() < m.Version {
		return f.reload(ctx, m)
	}
	v, fallback, err := f.walk(ctx, m.Version, m)
	if f.mayBeWhole(ctx, m, v, err) {
		var loaded P
		if loaded, err = f.load(ctx, m); err == nil {
			v = loaded
		}
	}
	if err == nil {
		return f.serve(ctx, v)
	}
	if isGone(err) {
		f.fallBack(ctx, fallback, m.Version)
	}
	return err
}

// fallBack serves v, if there is one, in place of a target that is gone or damaged. It does
// not if a version up to the target has rolled v back.
func (f *follower[V, P]) fallBack(ctx context.Context, v P, target uint64) {
	if v == nil {
		return
	}
	own := v.seen().manifest
	for number := target; number > own.Version; number-- {
		m, err := release.ReadManifest(ctx, f.from, number)
		if isGone(err) {
			continue
		} else if err != nil {
			return
		}
		if pin := m.PinnedTo(); pin != 0 && pin < own.Version && pin != own.PinnedTo() {
			return
		}
	}
	_ = f.serve(ctx, v) // the damage says more than a veto would
}

// mayBeWhole reports whether m is worth loading, after the way to it has failed at v.
func (f *follower[V, P]) mayBeWhole(ctx context.Context, m *release.Manifest, v P, failure error) bool {
	if damage, ok := errors.AsType[release.DamageError](failure); ok {
		return !slices.ContainsFunc(f.view(m).own.Content(), func(file release.File) bool { return file.Path == damage.Path })
	}
	if !isGone(failure) || v.seen().Number()+1 < m.Version {
		return isGone(failure)
	}
	// m does not follow v. It is at fault, unless the store no longer has v.
	stored, err := release.ReadManifest(ctx, f.from, v.seen().Number())
	return errors.Is(err, release.ErrNoVersion) || err == nil && stored.Checksum != v.seen().manifest.Checksum
}

// walk applies versions up to a number, whose manifest may be given. It returns the last
// that it reached, and the last of those that needed no promotion, if any.
func (f *follower[V, P]) walk(ctx context.Context, number uint64, last *release.Manifest) (v, fallback P, err error) {
	for v = f.base(number); v.seen().Number() < number; {
		m := last
		if next := v.seen().Number() + 1; next < number || m == nil {
			if m, err = release.ReadManifest(ctx, f.from, next); err != nil {
				break
			}
		}
		var next P
		if m.Reset {
			next, err = f.load(ctx, m)
		} else {
			next, err = f.mended(ctx, m, func() (P, error) { return f.mode.step(ctx, v, f.view(m)) })
		}
		if err != nil {
			break
		}
		if v = next; m.Stable == 0 || f.options.Canary {
			fallback = v
		}
	}
	return v, fallback, err
}

// salvage serves what it can reach below a version whose manifest is damaged.
func (f *follower[V, P]) salvage(ctx context.Context, damaged uint64) {
	if f.mode.step == nil {
		return
	}
	if _, fallback, err := f.walk(ctx, damaged-1, nil); err == nil || isGone(err) {
		f.fallBack(ctx, fallback, damaged)
	}
}

// mended repeats a read for as long as it fails on local copies that are damaged.
func (f *follower[V, P]) mended(ctx context.Context, m *release.Manifest, read func() (P, error)) (P, error) {
	for range len(m.Files()) {
		if v, err := read(); err == nil || !f.cache.mend(ctx, m, err) {
			return v, err
		}
	}
	return read()
}

// prefetch puts files in the cache before they are read, so that they are fetched once.
// It returns only damage, which a lazy reader would not meet in time. What else fails here
// fails again, and is reported, when they are read or kept.
func (f *follower[V, P]) prefetch(ctx context.Context, files []release.File) error {
	if f.cache != nil {
		if err := f.cache.fetch(ctx, files); errors.As(err, new(release.DamageError)) {
			return err
		}
	}
	return nil
}

func (f *follower[V, P]) load(ctx context.Context, m *release.Manifest) (P, error) {
	v := f.view(m)
	if err := f.prefetch(ctx, v.own.Content()); err != nil {
		return nil, err
	}
	return f.mended(ctx, m, func() (P, error) { return f.mode.load(ctx, v) })
}

func (f *follower[V, P]) reload(ctx context.Context, m *release.Manifest) error {
	v, err := f.load(ctx, m)
	if err != nil {
		return err
	}
	return f.serve(ctx, v)
}
