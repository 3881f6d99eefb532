package release

import (
	"slices"
	"testing"
	"time"
)

// Two days at a version a second, with a load each ten minutes of the first hours.
func TestThinningIsBoundedAndGoesBackADay(t *testing.T) {
	const day = 24 * time.Hour
	start := time.Date(2027, 6, 17, 9, 13, 7, 0, time.UTC)
	var versions []milestone
	for now := start; now.Sub(start) < 2*day; now = now.Add(time.Second) {
		second := int(now.Sub(start) / time.Second)
		if versions = append(versions, milestone{now, second%600 != 0 || second > 20_000}); second%30 != 0 {
			continue
		}
		var kept []milestone
		for i, keep := range thin(versions, now, day) {
			if keep {
				kept = append(kept, versions[i])
			}
		}
		if versions = kept; len(versions) > 420 {
			t.Fatalf("after %v, %d versions are kept", now.Sub(start), len(versions))
		}
		if oldest := now.Sub(versions[0].created); oldest < min(day, now.Sub(start)) || oldest > day+time.Hour {
			t.Fatalf("after %v, the oldest version is %v old", now.Sub(start), oldest)
		}
		for i := 1; i < len(versions); i++ {
			most := time.Hour
			if age := now.Sub(versions[i].created); age < 4*time.Minute {
				most = time.Second
			} else if age < time.Hour {
				most = 10 * time.Minute
			}
			if gap := versions[i].created.Sub(versions[i-1].created); gap > most {
				t.Fatalf("after %v, there is a gap of %v before %v", now.Sub(start), gap, versions[i].created)
			}
		}
		beforeLoad := start.Add(599 * time.Second)
		if age := now.Sub(beforeLoad); age > 0 && age < day && !slices.Contains(versions, milestone{beforeLoad, true}) {
			t.Fatalf("after %v, a load can no longer be undone", now.Sub(start))
		}
	}
}
