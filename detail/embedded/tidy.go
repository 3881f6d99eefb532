package embedded

import (
	"cmp"
	"context"
	"slices"
)

// mergeRuns is how many small runs gather before they are merged.
const mergeRuns = 4

// Tidy implements detail.Store. It merges exported runs of like size, which
// keeps their number logarithmic and drops overwritten and killed rows.
func (s *Store) Tidy(ctx context.Context) error {
	s.tidying.Lock()
	defer s.tidying.Unlock()
	now := s.current()
	runs := s.pickRuns(now.Runs)
	if len(runs) == 0 {
		return nil
	}
	var size int64
	for _, r := range runs {
		size += r.Bytes
	}
	b := &builder{
		workers: s.options.Workers, memory: s.options.SortMemory, datasetFloors: now.Floors,
		read: s.lend(func(*catalog) []*run { return runs }),
	}
	return s.addRun(ctx, b, size, func(next *catalog, _ *run) error {
		next.Runs = slices.DeleteFunc(next.Runs, func(r *run) bool { return slices.Contains(runs, r) })
		return nil
	})
}

// pickRuns returns the smallest exported runs, up to the last one that is at
// most twice the size of those before it. So a row's run grows by half each
// time the row is rewritten. It returns them all once reading killed rows has
// cost a fair share of that merge.
func (s *Store) pickRuns(all []*run) (picked []*run) {
	runs := slices.DeleteFunc(slices.Clone(all), func(r *run) bool { return r.Pending != nil })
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
	if s.killedRead.Load() > rows/3 {
		picked = runs
	}
	if len(picked) == len(runs) {
		s.killedRead.Store(0)
	}
	return picked
}
