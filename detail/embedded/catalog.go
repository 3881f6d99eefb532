package embedded

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// Format is the version of the store's keys, blocks and catalog.
// Each only adds to the one before, so an older store opens as it is.
const Format = 3

// formatWithoutHorizon is written until a store has one, which older releases would not enforce.
const formatWithoutHorizon = 2

const catalogKey = "zcatalog"

// catalog is the store's root. Writing it is the commit of every change. A
// catalog that is in use is never modified.
type catalog struct {
	Format    int                     `json:"format"`
	State     detail.State            `json:"state"`
	LastLoad  detail.LoadID           `json:"last_load"`
	LastRun   uint64                  `json:"last_run"`
	Floors    map[string]roster.Order `json:"floors,omitempty"` // over all items, by dimension
	Runs      []*run                  `json:"runs"`
	Bookmarks []bookmark              `json:"bookmarks,omitempty"`
	Behind    *lag                    `json:"behind,omitempty"`
}

func (s *Store) readCatalog(ctx context.Context) error {
	value, closer, err := s.db.Get([]byte(catalogKey))
	if errors.Is(err, pebble.ErrNotFound) {
		s.catalog = &catalog{Format: Format, State: detail.State{ID: rand.Text()}}
		return s.change(ctx, func(*catalog) error { return nil })
	}
	if err != nil {
		return err
	}
	defer closer.Close()
	if s.catalog, err = parseCatalog(value); err == nil {
		s.resume(s.catalog)
	}
	return err
}

func parseCatalog(text []byte) (*catalog, error) {
	c := new(catalog)
	err := json.Unmarshal(text, c)
	if c.Format > Format {
		return nil, fmt.Errorf("format %d was %w; this one reads format %d", c.Format, roster.ErrNewerFormat, Format)
	}
	if err != nil {
		return nil, roster.Corruptf("unreadable catalog: %w", err)
	}
	for _, r := range c.Runs {
		if r.Pending != nil {
			r.LastLoad = r.Pending.ID
		}
	}
	return c, nil
}

// resume numbers loads and runs on from a catalog's.
func (s *Store) resume(c *catalog) {
	s.lastLoad, s.listed = c.LastLoad, c.LastRun
	s.lastRun.Store(c.LastRun)
}

func (s *Store) change(ctx context.Context, edit func(*catalog) error) error {
	batch := s.db.NewBatch()
	defer batch.Close()
	return s.update(ctx, batch, edit)
}

// update durably commits batch with an edited catalog, and then frees the runs
// that the edit dropped. edit replaces maps and runs; it never changes them.
func (s *Store) update(ctx context.Context, batch *pebble.Batch, edit func(*catalog) error) error {
	dropped, err := s.swapCatalog(batch, edit)
	for _, keys := range dropped {
		err = errors.Join(err, s.describe(s.db.Excise(ctx, keys)))
	}
	return err
}

// swapCatalog returns the keys of the bulk runs that are no longer named.
func (s *Store) swapCatalog(batch *pebble.Batch, edit func(*catalog) error) ([]pebble.KeyRange, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.catalog
	next.Format, next.Runs = formatWithoutHorizon, slices.Clone(next.Runs)
	if err := cmp.Or(edit(&next), s.checkBar(&next)); err != nil {
		return nil, err
	}
	if next.State.Horizon.Seq > 0 {
		next.Format = Format
	}
	value, err := json.Marshal(next)
	if err != nil {
		return nil, err
	}
	err = batch.Set([]byte(catalogKey), value, nil)
	var bulk, small []pebble.KeyRange
	for _, r := range runsOutside(s.catalog.Runs, next.Runs) {
		switch keys, n := r.keys(), len(small); {
		case r.Bulk:
			bulk = append(bulk, keys)
		case n > 0 && bytes.Equal(small[n-1].End, keys.Start): // every tombstone slows later reads
			small[n-1].End = keys.End
		default:
			small = append(small, keys)
		}
	}
	for _, keys := range small {
		err = errors.Join(err, batch.DeleteRange(keys.Start, keys.End, nil))
	}
	if err == nil {
		err = batch.Commit(pebble.Sync)
	}
	if err != nil {
		return nil, s.describe(err)
	}
	s.catalog = &next
	return bulk, nil
}

// runsOutside returns the runs that others lacks.
func runsOutside(runs, others []*run) []*run {
	ids := make(map[uint64]bool, len(others))
	for _, r := range others {
		ids[r.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return ids[r.ID] })
}

func (s *Store) current() *catalog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog
}

// State implements detail.Store.
func (s *Store) State(context.Context) (detail.State, error) { return s.current().state(), nil }

func (c *catalog) state() detail.State {
	state := c.State
	if c.Behind != nil {
		state.Loads = min(state.Loads, c.Behind.Loads)
	}
	for _, r := range c.Runs {
		if r.Pending != nil {
			state.Pending++
		}
	}
	return state
}

// Pending implements detail.Store.
func (s *Store) Pending(context.Context) ([]detail.Load, error) {
	s.joining.Lock()
	defer s.joining.Unlock()
	var loads []detail.Load
	now := s.current()
	s.listed = now.LastRun
	for _, r := range now.Runs {
		if r.Pending != nil {
			loads = append(loads, *r.Pending)
		}
	}
	return loads, nil
}

// MarkExported implements detail.Store.
func (s *Store) MarkExported(ctx context.Context, loads []detail.LoadID, version uint64, held map[uint64]detail.LoadID) error {
	return s.change(ctx, func(next *catalog) error {
		next.State.Version, next.State.Held = max(next.State.Version, version), held
		if next.Behind != nil && version > next.Behind.Version {
			next.Behind = nil
		}
		for i, r := range next.Runs {
			if r.selectedBy(loads) {
				exported := *r
				exported.Pending = nil
				next.Runs[i] = &exported
			}
		}
		return nil
	})
}

// MarkPinned implements detail.Store.
func (s *Store) MarkPinned(ctx context.Context, version uint64) error {
	return s.change(ctx, func(next *catalog) error {
		next.State.Pinned = version
		return nil
	})
}

// Succeed implements detail.Store.
func (s *Store) Succeed(ctx context.Context, other detail.State) error {
	return s.change(ctx, func(next *catalog) error {
		state := &next.State
		state.Succeeds, state.Meaning = other.ID, other.Meaning
		state.Version, state.Position = other.Version, max(state.Position, other.Position)
		return nil
	})
}

// Become implements detail.Store.
func (s *Store) Become(ctx context.Context, other detail.State) error {
	return s.change(ctx, func(next *catalog) error {
		state := &next.State
		state.ID, state.Loads, state.Version, state.Succeeds = other.ID, other.Loads, other.Version, other.Succeeds
		state.Moves, state.Horizon, next.Behind = other.Moves+1, other.Horizon, nil
		return nil
	})
}

func (r *run) selectedBy(loads []detail.LoadID) bool {
	return r.Pending != nil && slices.Contains(loads, r.Pending.ID)
}
