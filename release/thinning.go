package release

import (
	"slices"
	"time"
)

// What retention keeps by age and number. None of it grows with the rate of versions,
// but for those of the last moment.
const (
	latestVersions = 10
	// Followers go by the changes of recent versions.
	recentVersions, recentTime = 300, 5 * time.Minute
	// Whoever has just read a manifest gets this long to open its files.
	moment = 30 * time.Second
	// Landmarks are the versions that no stream made. Each is kept with the one before.
	landmarks = 50
)

func (m *Manifest) streamed() bool {
	return m.Cause == CauseStream || m.Cause == CauseUrgent || m.Cause == CauseHeld
}

// milestone is what thinning goes by.
type milestone struct {
	created  time.Time
	streamed bool
}

// thin says which of some ascending versions to keep.
func thin(versions []milestone, now time.Time, keep time.Duration) []bool {
	kept, marks, step := make([]bool, len(versions)), 0, keep/24
	for i, v := range slices.Backward(versions) {
		later := len(versions) - 1 - i
		if !v.streamed && marks < landmarks && now.Sub(v.created) < keep {
			kept[i], kept[max(i-1, 0)], marks = true, true, marks+1
		}
		if later < latestVersions {
			kept[i] = true
			continue
		}
		ended := versions[i+1].created
		// onGrid reports whether it was the newest at a multiple of every, within the last span.
		onGrid := func(every, span time.Duration) bool {
			at := ended.Add(-1).Truncate(every)
			return !at.Before(v.created) && now.Sub(at) < span+every
		}
		age := now.Sub(ended)
		kept[i] = kept[i] || age < min(moment, keep) || age < min(recentTime, keep) && later < recentVersions ||
			onGrid(step, keep) || onGrid(step/6, step)
	}
	if first := slices.Index(kept, true); first > 0 && now.Sub(versions[first].created) < keep {
		kept[0] = true // the dataset is too young to have met the grid that far back
	}
	return kept
}
