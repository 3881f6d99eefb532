package ingest

import (
	"context"
	"sync"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/detail"
)

// horizonOf is what an input's rows are checked against. Those of a replacing load
// take its stamp, so only that is checked: a table's rows may be of any age.
func horizonOf(state detail.State, scope detail.Replace) adapter.Horizon {
	if scope != detail.ReplaceNothing {
		return adapter.Horizon{}
	}
	return adapter.Horizon{Seq: state.Horizon.Seq, Order: state.Schema.Order}
}

func checkStamp(state detail.State, c detail.Commit) error {
	if order := state.Schema.Order; c.Stamp != (roster.Order{}) && c.Tally.Landed+uint64(len(c.FloorDims)) > 0 && c.Stamp.Seq < state.Horizon.Seq {
		return roster.Inputf("the input would replace as of %s, which is older than the tombstone horizon, %s; if it is newer than that, say so with --as-of",
			order.Spell(c.Stamp.Seq), order.Spell(state.Horizon.Seq))
	}
	return nil
}

// recentHorizon spares a topic a query for each fetch. It may be a little behind,
// since the store itself refuses a load that could bring a member back.
type recentHorizon struct {
	mu      sync.Mutex
	horizon adapter.Horizon
	read    time.Time
}

func (r *recentHorizon) of(ctx context.Context, store detail.Store) (adapter.Horizon, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.read) > time.Second {
		state, err := store.State(ctx)
		if err != nil {
			return r.horizon, err
		}
		r.horizon, r.read = horizonOf(state, detail.ReplaceNothing), time.Now()
	}
	return r.horizon, nil
}
