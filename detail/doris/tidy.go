package doris

import (
	"context"
	"slices"
	"time"

	"github.com/roster/roster/detail"
)

// entryLife is how long exported loads stay in the journal: past any bookmark's use.
const entryLife = 48 * time.Hour

// Tidy implements detail.Store. Each DELETE stays in its table as a version until
// a base compaction, so it does nothing if it has run lately.
func (s *Store) Tidy(ctx context.Context) error {
	if !s.tidying.TryLock() {
		return nil
	}
	defer s.tidying.Unlock()
	if time.Since(s.tidied) < 8*s.address.Lease {
		return nil
	}
	staged, err := column(ctx, s.bulk(), statement{name: "staged loads"}, (*row).loadID)
	for ids := range slices.Chunk(staged, maxList) {
		if err == nil {
			err = s.dropSpent(ctx, ids)
		}
	}
	if err == nil && time.Since(s.archived) > accountLife/3 {
		err = s.archive(ctx)
	}
	if err == nil {
		err = s.expire(ctx)
	}
	if err == nil {
		s.tidied = time.Now()
	}
	return err
}

// dropSpent drops the staged rows of loads that are exported, or were never committed.
func (s *Store) dropSpent(ctx context.Context, ids []detail.LoadID) error {
	phases, err := s.phases(ctx, ids)
	abandoned := firstIDAt(s.now().Add(-2 * stageLife))
	ids = slices.DeleteFunc(ids, func(id detail.LoadID) bool {
		return phases[id] != exportedPhase && (phases[id] != 0 || id >= abandoned)
	})
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := s.bulk().insert(ctx, statement{"drop outranked attrs", ids}, newLabel()); err != nil {
		return err
	}
	return s.bulk().exec(ctx, statement{"drop staged", ids})
}

// archive folds the accounts that no longer change into the total, and drops old
// entries. Whoever folds up to the same id writes the same total.
func (s *Store) archive(ctx context.Context) error {
	l, err := s.ledger(ctx)
	if err != nil {
		return err
	}
	below := firstIDAt(s.now().Add(-accountLife))
	if total := l.sumBelow(below); total.Loads > l.total.Loads {
		var lines journalLines
		lines.add(totalRow, 0, turn(below), s.nextStamp(), total)
		if err = s.write(ctx, lines); err == nil {
			err = s.bulk().exec(ctx, statement{"drop accounts", below})
		}
		if err == nil {
			err = s.bulk().exec(ctx, statement{"drop entries", s.now().Add(-entryLife).UnixNano()})
		}
	}
	if err == nil {
		s.archived = time.Now()
	}
	return err
}
