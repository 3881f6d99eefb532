package job

import (
	"context"
	"math"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// raiseHorizon moves the tombstone horizon as far as the settings allow, and no
// further than any of the sources has come.
func (j *Job) raiseHorizon(ctx context.Context, sources map[string]*source) {
	keep := j.settings.TombstoneHorizon.Or(0)
	if keep == 0 {
		return
	}
	state, err := j.Store.State(ctx)
	if state.Schema.Order == roster.Clock {
		state.HighestSeq = min(state.HighestSeq, reachedByAll(state, sources))
	}
	if horizon, moved := state.HorizonAt(time.Now(), keep); err == nil && moved {
		err = j.Store.Raise(ctx, horizon)
	}
	if err != nil && ctx.Err() == nil { // a horizon that stays behind only costs space
		j.options.Log.Warn("the tombstone horizon could not be moved", "cause", err)
	}
}

// reachedByAll returns the least time of the partitions that have messages to land.
// So a backlog that is older than the horizon is read, and not rejected.
func reachedByAll(state detail.State, sources map[string]*source) uint64 {
	reached := uint64(math.MaxUint64)
	for name, s := range sources {
		health := s.Health()
		if s.topic != nil && (len(health.Ends) == 0 || health.Problem != "") {
			return 0
		}
		for partition, end := range health.Ends {
			if cursor := state.Sources[name].Cursors[partition]; cursor.Next < end {
				reached = min(reached, cursor.Time)
			}
		}
	}
	return reached
}

// raiseAround moves the horizon before a load, and returns what does so after it. It is
// for a job that is not started, and has no topics whose backlog the horizon could pass.
func (j *Job) raiseAround(ctx context.Context) (after func()) {
	raise := func() {
		if j.running == nil && len(topicNames(j.settings)) == 0 {
			j.raiseHorizon(ctx, nil)
		}
	}
	raise()
	return raise
}

// keepRaising makes the horizon follow the time, until r is stopped.
func (j *Job) keepRaising(ctx context.Context, r *running) {
	keep := j.settings.TombstoneHorizon.Or(0)
	if keep == 0 || j.options.Role == Export {
		return
	}
	j.raiseHorizon(ctx, r.sources)
	stopExporting, stop := r.stop, background(func(ctx context.Context) {
		for pipeline.Sleep(ctx, min(max(keep/detail.HorizonSteps, 100*time.Millisecond), time.Minute)) {
			j.raiseHorizon(ctx, r.sources)
		}
	})
	r.stop = func(ctx context.Context) error {
		stop()
		return stopExporting(ctx)
	}
}
