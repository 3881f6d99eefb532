package detail

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/roster/roster"
)

// The horizon is a counter that had landed at least keep ago, and not much more.
func TestCountersAreAsOldAsTheirLanding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const keep = 10 * HorizonSteps
		state, now := State{Schema: roster.Schema{Order: roster.Counter}}, int64(1000)
		var landed []Reading
		highestAt := func(at int64) (seq uint64) {
			for _, r := range landed {
				if r.At <= at {
					seq = r.Seq
				}
			}
			return seq
		}
		for range 200 {
			now, state.HighestSeq = now+rapid.Int64Range(1, 15).Draw(t, "wait"), state.HighestSeq+rapid.Uint64Range(0, 2).Draw(t, "rise")
			landed = append(landed, Reading{now, state.HighestSeq})
			state.Horizon, _ = state.HorizonAt(time.Unix(0, now), keep)
			if h := state.Horizon; h.Seq > highestAt(now-keep) || h.Seq < highestAt(now-keep-keep/HorizonSteps) || len(h.Readings) > 2*HorizonSteps+2 {
				t.Fatalf("at %d, %v after %v", now, h, landed)
			}
		}
	})
}

func TestTheClockHorizonPassesNothingThatIsYetToLand(t *testing.T) {
	for _, c := range []struct{ had, highest, want uint64 }{{0, 95, 90}, {0, 50, 50}, {92, 95, 92}} {
		state := State{Schema: roster.Schema{Order: roster.Clock}, HighestSeq: c.highest, Horizon: Horizon{Seq: c.had}}
		if h, moved := state.HorizonAt(time.Unix(0, 100), 10); h.Seq != c.want || moved != (c.want != c.had) {
			t.Errorf("%+v gave %v, %v", c, h, moved)
		}
	}
}
