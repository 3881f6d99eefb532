package export

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// ErrForeignStore means that the published files came from another store, or
// from this one with loads that it has since lost.
var ErrForeignStore = errors.New("published from another store, or a later state of this one")

// base is what the next version follows.
type base struct {
	newest   uint64            // the highest number ever used
	manifest *release.Manifest // nil if there is nothing to build on
	damage   error             // why not
	foreign  bool
	// last is the newest manifest that can be read, or an empty one. Damage ends no pin or policy.
	last *release.Manifest
}

func (e *Exporter) findBase(ctx context.Context, state detail.State) (base, error) {
	found, err := release.Newest(ctx, e.out)
	if err == nil && found < state.Version { // probing stops at a gap
		found, err = release.NewestListed(ctx, e.out)
	}
	b := base{newest: max(found, state.Version), last: &release.Manifest{}}
	if err != nil || b.newest == 0 {
		return b, err
	}
	b.foreign = state.Version == 0
	allowed := e.options.Force
	if _, isShared := e.store.(detail.Shared); isShared && found == 0 && !allowed {
		return b, roster.Inputf("%s has none of the %d versions that the store has published. All of a dataset's processes need the same output; "+
			"if the files are lost, run roster rebuild --force", e.out, state.Version)
	}
	var m *release.Manifest
	if found > 0 {
		if m, b.damage = release.ReadManifest(ctx, e.out, found); b.damage == nil {
			if b.foreign, err = e.isForeign(ctx, m); err != nil {
				return b, err
			}
			b.last, allowed = m, allowed || m.Store == state.Succeeds
		} else if !errors.Is(b.damage, roster.ErrCorrupt) {
			return b, b.damage
		} else if b.last, err = e.lastReadable(ctx); err != nil {
			return b, err
		}
	}
	if b.foreign && !allowed {
		return b, Foreign(e.out, b.last)
	}
	if found < b.newest {
		b.damage = roster.Corruptf("version %d is missing from %s", b.newest, e.out)
	}
	if b.damage != nil && state.Pinned > 0 && b.last.Pin == nil {
		b.last.Pin = &release.Pin{Version: state.Pinned}
	}
	if b.damage != nil {
		return b, nil
	}
	if _, b.damage = m.Schema.Extend(state.Schema); b.damage == nil {
		b.manifest = m
	}
	return b, nil
}

// Foreign is the error for files, with the newest version m, that a store may not replace.
func Foreign(out objstore.Reader, m *release.Manifest) error {
	return fmt.Errorf("%w: %s was %w, so publishing could drop its items (%s) and members (%s). Use that store if the dataset has moved, or restore it, "+
		"or fill this one from the files with roster seed. To replace them with what this one holds, pass --force",
		release.ErrHeld, out, ErrForeignStore, humanize.Comma(int64(m.Items)), humanize.Comma(int64(m.Members)))
}

func (e *Exporter) lastReadable(ctx context.Context) (*release.Manifest, error) {
	versions, err := release.Versions(ctx, e.out)
	for _, version := range slices.Backward(versions) {
		if m, err := release.ReadManifest(ctx, e.out, version); !errors.Is(err, roster.ErrCorrupt) {
			return m, err
		}
	}
	return &release.Manifest{}, err
}

// isForeign reads the store afresh, since another exporter may have published
// loads that landed after this one began.
func (e *Exporter) isForeign(ctx context.Context, m *release.Manifest) (bool, error) {
	state, err := e.store.State(ctx)
	return m.Store != state.ID || m.StoreLoads > state.Loads, err
}

// sound reports whether the next version can be a change to some items alone.
func (b base) sound() bool { return b.manifest != nil && !b.foreign }
