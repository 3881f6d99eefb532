package embedded

import (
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
const Format = 1

const catalogKey = "zcatalog"

// catalog is the store's root. Writing it is the commit of every change. A
// catalog that is in use is never modified.
type catalog struct {
	Format   int                     `json:"format"`
	State    detail.State            `json:"state"`
	LastLoad detail.LoadID           `json:"last_load"`
	LastRun  uint64                  `json:"last_run"`
	Floors   map[string]roster.Order `json:"floors,omitempty"` // over all items, by dimension
	Runs     []*run                  `json:"runs"`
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
	s.catalog = new(catalog)
	err = json.Unmarshal(value, s.catalog)
	if s.catalog.Format > Format {
		return fmt.Errorf("format %d was %w; this one reads format %d", s.catalog.Format, roster.ErrNewerFormat, Format)
	}
	if err != nil {
		return roster.Corruptf("unreadable catalog: %w", err)
	}
	s.lastLoad.Store(uint64(s.catalog.LastLoad))
	s.lastRun.Store(s.catalog.LastRun)
	return nil
}

func (s *Store) change(ctx context.Context, edit func(*catalog) error) error {
	batch := s.db.NewBatch()
	defer batch.Close()
	return s.update(ctx, batch, edit)
}

// update durably commits batch with an edited catalog, and then frees the runs
// that the edit dropped. edit replaces maps and runs; it never changes them.
func (s *Store) update(ctx context.Context, batch *pebble.Batch, edit func(*catalog) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.catalog
	next.Runs = slices.Clone(next.Runs)
	if err := edit(&next); err != nil {
		return err
	}
	value, err := json.Marshal(next)
	if err != nil {
		return err
	}
	err = batch.Set([]byte(catalogKey), value, nil)
	var droppedBulk []*run
	for _, r := range s.catalog.Runs {
		switch {
		case slices.ContainsFunc(next.Runs, func(kept *run) bool { return kept.ID == r.ID }):
		case r.Bulk:
			droppedBulk = append(droppedBulk, r)
		default:
			err = errors.Join(err, batch.DeleteRange(r.keys().Start, r.keys().End, nil))
		}
	}
	if err == nil {
		err = batch.Commit(pebble.Sync)
	}
	if err != nil {
		return s.describe(err)
	}
	s.catalog = &next
	for _, r := range droppedBulk {
		err = errors.Join(err, s.db.Excise(ctx, r.keys()))
	}
	return s.describe(err)
}

func (s *Store) current() *catalog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog
}

// State implements detail.Store.
func (s *Store) State(context.Context) (detail.State, error) { return s.current().State, nil }

// Pending implements detail.Store.
func (s *Store) Pending(context.Context) ([]detail.Load, error) {
	var loads []detail.Load
	for _, r := range s.current().Runs {
		if r.Pending != nil {
			loads = append(loads, *r.Pending)
		}
	}
	return loads, nil
}

// MarkExported implements detail.Store.
func (s *Store) MarkExported(ctx context.Context, loads []detail.LoadID, version uint64) error {
	return s.change(ctx, func(next *catalog) error {
		next.State.Version = max(next.State.Version, version)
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

func (r *run) selectedBy(loads []detail.LoadID) bool {
	return r.Pending != nil && slices.Contains(loads, r.Pending.ID)
}
