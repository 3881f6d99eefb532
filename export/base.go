package export

import (
	"context"
	"errors"
	"fmt"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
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
			allowed = allowed || m.Store == state.Succeeds
		} else if !errors.Is(b.damage, roster.ErrCorrupt) {
			return b, b.damage
		}
	}
	if b.foreign && !allowed {
		return b, fmt.Errorf("%s was %w, so publishing could drop its members; use that store if the dataset has moved, or restore it, or pass --force to replace them with what this one holds", e.out, ErrForeignStore)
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

// sound reports whether the next version can be a change to some items alone.
func (b base) sound() bool { return b.manifest != nil && !b.foreign }
