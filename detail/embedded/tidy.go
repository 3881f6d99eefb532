package embedded

import (
	"cmp"
	"context"
	"slices"

	"github.com/roster/roster/detail"
)

const (
	// mergeRuns is how many small runs gather before they are merged.
	mergeRuns = 4
	// joinRuns is how many of a stream's pending loads do.
	joinRuns = 16
)

// Tidy implements detail.Store. It merges exported runs of like size, which
// keeps their number logarithmic and drops overwritten, killed and expired rows. A
// second call works on other runs, so small ones need not pile up behind a long merge.
func (s *Store) Tidy(ctx context.Context) error {
	s.tidying.Lock()
	now, barred := s.bar()
	runs := s.pickRuns(now.Runs)
	if all := now.pickExpired(barred); all != nil && len(s.merging) == 0 {
		runs = all
	}
	for _, r := range runs {
		s.merging[r.ID] = true
	}
	s.tidying.Unlock()
	defer func() {
		s.tidying.Lock()
		defer s.tidying.Unlock()
		for _, r := range runs {
			delete(s.merging, r.ID)
		}
	}()
	if len(runs) == 0 {
		return nil
	}
	return s.replaceRuns(ctx, runs, builder{datasetFloors: now.Floors, expiry: now.expiry(runs, barred)}, nil)
}

// joinPending makes one journal entry of a stream's small loads that no export
// has been told of. So neither the catalog nor a query grows with the rate of
// requests. The loads have landed, so a failure only leaves them apart.
func (s *Store) joinPending(ctx context.Context) {
	if !s.joining.TryLock() {
		return
	}
	defer s.joining.Unlock()
	runs := slices.DeleteFunc(slices.Clone(s.current().Runs), func(r *run) bool {
		return r.Pending == nil || !r.Pending.Streamed || r.Pending.Sweeping || r.ID <= s.listed || r.Bulk
	})
	// What was joined before waits until the others add up to half of it.
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Compare(a.Bytes, b.Bytes) })
	for len(runs) > 0 && 3*runs[len(runs)-1].Bytes > 2*bytesOf(runs) {
		runs = runs[:len(runs)-1]
	}
	if len(runs) < joinRuns {
		return
	}
	joined := detail.Load{Streamed: true}
	for _, r := range runs {
		joined.ID, joined.Tally = max(joined.ID, r.Pending.ID), joined.Tally.Plus(r.Pending.Tally)
		joined.Sources = append(joined.Sources, r.Pending.Sources...)
	}
	slices.Sort(joined.Sources)
	joined.Sources = slices.Compact(joined.Sources)
	_ = s.replaceRuns(ctx, runs, builder{}, &joined)
}

func bytesOf(runs []*run) (total int64) {
	for _, r := range runs {
		total += r.Bytes
	}
	return total
}

// replaceRuns merges runs. b says only what may be dropped.
func (s *Store) replaceRuns(ctx context.Context, runs []*run, b builder, pending *detail.Load) error {
	var lastLoad detail.LoadID
	for _, r := range runs {
		lastLoad = max(lastLoad, r.LastLoad)
	}
	b.workers, b.memory, b.spares = s.options.Workers, s.options.SortMemory, &s.merges
	b.read, b.deleted = s.lend(func(*catalog) []*run { return runs }), s.lend(func(c *catalog) []*run { return c.Runs })
	merged, err := s.buildRun(ctx, &b, bytesOf(runs))
	if err != nil {
		return err
	}
	defer merged.batch.Close()
	merged.Pending, merged.LastLoad = pending, lastLoad
	return s.addRun(ctx, merged, func(next *catalog) error {
		next.Runs = runsOutside(next.Runs, runs)
		return nil
	})
}

// pickRuns returns the smallest exported runs, up to the last one that is at
// most twice the size of those before it. So a row's run grows by half each
// time the row is rewritten. It returns them all once reading killed rows has
// cost a fair share of that merge.
func (s *Store) pickRuns(all []*run) (picked []*run) {
	runs := slices.DeleteFunc(slices.Clone(all), func(r *run) bool { return r.Pending != nil || s.merging[r.ID] })
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Compare(a.Bytes, b.Bytes) })
	var smaller int64
	var rows uint64
	for i, r := range runs {
		// A second copy of the whole store is worth dropping at once.
		worthIt := i+1 >= mergeRuns || i == len(runs)-1 && r.Bytes >= s.options.bulkBytes()
		if worthIt && r.Bytes <= 2*smaller {
			picked = runs[:i+1]
		}
		smaller, rows = smaller+r.Bytes, rows+r.Rows
	}
	if len(s.merging) > 0 {
		return picked
	}
	if s.killedRead.Load() > rows/3 {
		picked = runs
	}
	if len(picked) == len(runs) {
		s.killedRead.Store(0)
	}
	return picked
}
