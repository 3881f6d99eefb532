package detail

import (
	"slices"
	"time"

	"github.com/roster/roster"
)

// HorizonSteps is how many times a horizon is moved within its own length.
const HorizonSteps = 32

// Horizon is the age past which a store may forget removals.
type Horizon struct {
	// Seq is the least that an event may have. It only rises.
	Seq uint64 `json:"seq,omitempty"`
	// Readings give counters an age. They ascend, and are all younger than the horizon.
	Readings []Reading `json:"readings,omitempty"`
}

// Reading says that a counter had landed by a time.
type Reading struct {
	At  int64  `json:"at"` // nanoseconds since 1970
	Seq uint64 `json:"seq"`
}

// HorizonAt returns the horizon that keeps removals for a length of time, and
// whether it differs from the present one. It never passes what has landed, so
// neither a wrong clock nor a long outage can move it far ahead of the sources.
func (s State) HorizonAt(now time.Time, keep time.Duration) (h Horizon, moved bool) {
	h, edge := s.Horizon, now.Add(-keep).UnixNano()
	switch s.Schema.Order {
	case roster.Clock:
		h.Seq = max(h.Seq, min(uint64(max(edge, 0)), s.HighestSeq))
	case roster.Counter:
		for ; len(h.Readings) > 0 && h.Readings[0].At <= edge; h.Readings = h.Readings[1:] {
			h.Seq = max(h.Seq, h.Readings[0].Seq)
		}
		n := len(h.Readings)
		if s.HighestSeq <= h.Seq || n > 0 && s.HighestSeq <= h.Readings[n-1].Seq {
			break
		}
		if n >= 2 && now.UnixNano()-h.Readings[n-2].At < int64(keep/HorizonSteps) {
			n--
		}
		h.Readings = append(slices.Clone(h.Readings[:n]), Reading{now.UnixNano(), s.HighestSeq})
	}
	return h, h.Seq != s.Horizon.Seq || !slices.Equal(h.Readings, s.Horizon.Readings)
}

// Overtaken refuses a load that adds a member below the removals that a store may be dropping.
func Overtaken() error {
	return roster.Inputf("the tombstone horizon has passed some of the events while they were being read; if they are sent again, those will be rejected")
}
