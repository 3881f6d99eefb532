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
	runs, size := pickRuns(now.Runs, s.options.bulkBytes())
	if len(runs) == 0 {
		return nil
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
// time the row is rewritten.
func pickRuns(all []*run, bulkBytes int64) (picked []*run, size int64) {
	runs := slices.DeleteFunc(slices.Clone(all), func(r *run) bool { return r.Pending != nil })
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Compare(a.Bytes, b.Bytes) })
	var smaller int64
	for i, r := range runs {
		// A second copy of the whole store is worth dropping at once.
		worthIt := i+1 >= mergeRuns || i == len(runs)-1 && r.Bytes >= bulkBytes
		if worthIt && r.Bytes <= 2*smaller {
			picked, size = runs[:i+1], smaller+r.Bytes
		}
		smaller += r.Bytes
	}
	return picked, size
}
