package ingest

import (
	"sync"
	"time"

	"github.com/roster/roster"
)

// Clock is the time of landing, in nanoseconds, and the source of positions. It
// never steps back, even if the system's does, and gives no value twice.
type Clock struct {
	mu      sync.Mutex
	last    uint64
	wall    func() time.Time
	replays bool
}

// NewClock returns a clock that is past a store's position.
func NewClock(past uint64, wall func() time.Time) *Clock { return &Clock{last: past, wall: wall} }

// ClockAt returns a clock that gives a replayed input the time it first landed at.
func ClockAt(landed uint64) *Clock {
	return &Clock{wall: func() time.Time { return time.Unix(0, int64(landed)) }, replays: true}
}

// pass moves the clock past what has landed, which a machine with a faster clock
// may have done. So what is sent after an acknowledgement ranks after it.
func (c *Clock) pass(position uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.replays {
		c.last = max(c.last, position)
	}
}

func (c *Clock) now() (uint64, error) {
	wall, err := roster.ClockSeq(c.wall())
	if err != nil {
		return 0, roster.Inputf("the system clock is %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(wall, c.last+1)
	return c.last, nil
}

// reserve returns the first of n positions.
func (c *Clock) reserve(n uint64) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last += n
	return c.last - n + 1
}

// place returns the base that gives the lines from first to last, inclusive,
// positions of their own.
func (c *Clock) place(first, last uint64) (base uint64) { return c.reserve(last-first+1) - first }
