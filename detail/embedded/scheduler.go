package embedded

import (
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// lateScheduler lets no compaction start before Pebble is open. An Open that fails, as on a
// full disk, frees its caches without waiting for one, which then panics.
type lateScheduler struct {
	pebble.CompactionScheduler
	started atomic.Bool
}

// Pebble exports its scheduler only without the timer, which serves a limit that changes. Ours does not.
func newLateScheduler() *lateScheduler {
	return &lateScheduler{CompactionScheduler: pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()}
}

// start follows an Open that succeeded. Giving a turn back starts what has been waiting.
func (s *lateScheduler) start() {
	s.started.Store(true)
	if granted, turn := s.TrySchedule(); granted {
		turn.Done()
	}
}

func (s *lateScheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	if !s.started.Load() {
		return false, nil
	}
	return s.CompactionScheduler.TrySchedule()
}
