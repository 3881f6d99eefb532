package embedded

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/roster/roster/detail"
)

// Raise implements detail.Store.
func (s *Store) Raise(ctx context.Context, h detail.Horizon) error {
	return s.change(ctx, func(next *catalog) error {
		for id := range s.staging {
			if _, known := s.spared[id]; !known {
				s.spared[id] = next.State.Horizon.Seq
			}
		}
		if h.Seq >= next.State.Horizon.Seq {
			next.State.Horizon = h
		}
		return nil
	})
}

// ages sums up the Seq of a run's member rows. Runs from earlier releases have none.
type ages struct {
	LeastAdd     uint64 `json:"least_add"`
	LeastRemoval uint64 `json:"least_removal"`
	Removals     uint64 `json:"removals,omitempty"`
	// Sample has the Seq of some removals, picked by their keys.
	Sample []uint64 `json:"sample,omitempty"`
}

const sampledRemovals = 32

// ageCount makes ages of rows that come in any order.
type ageCount struct {
	ages
	picked []pick // those with the least hashes, ascending
}

type pick struct{ hash, seq uint64 }

func newAgeCount() ageCount {
	return ageCount{ages: ages{LeastAdd: math.MaxUint64, LeastRemoval: math.MaxUint64}}
}

// count passes over removals below expired: they are witnesses, which no merge would drop.
func (c *ageCount) count(rows []row, expired uint64) {
	for i := range rows {
		if r := &rows[i]; r.Tie&1 == 0 {
			c.LeastAdd = min(c.LeastAdd, r.Seq)
		} else if r.Seq >= expired {
			c.LeastRemoval, c.Removals = min(c.LeastRemoval, r.Seq), c.Removals+1
			c.offer(pick{spread(spread(r.item, 64)+r.member+1, 64), r.Seq})
		}
	}
}

func (c *ageCount) offer(p pick) {
	if len(c.picked) == sampledRemovals && p.hash >= c.picked[sampledRemovals-1].hash {
		return
	}
	at, _ := slices.BinarySearchFunc(c.picked, p, func(a, b pick) int { return cmp.Compare(a.hash, b.hash) })
	c.picked = slices.Insert(c.picked[:min(len(c.picked), sampledRemovals-1)], at, p)
}

func (c *ageCount) add(more ageCount) {
	c.LeastAdd, c.LeastRemoval, c.Removals = min(c.LeastAdd, more.LeastAdd), min(c.LeastRemoval, more.LeastRemoval), c.Removals+more.Removals
	for _, p := range more.picked {
		c.offer(p)
	}
}

// result keeps less of a small run's sample, since every commit writes the catalog.
func (c *ageCount) result() *ages {
	a := c.ages
	for _, p := range c.picked[:min(len(c.picked), 1+int(c.Removals/256))] {
		a.Sample = append(a.Sample, p.seq)
	}
	return &a
}

// removalsBelow is an estimate.
func (r *run) removalsBelow(seq uint64) (n uint64) {
	if r.Ages == nil {
		return r.Rows
	}
	for _, sampled := range r.Ages.Sample {
		if sampled < seq {
			n += r.Ages.Removals / uint64(len(r.Ages.Sample))
		}
	}
	return n
}

// bar makes commits refuse adds below the horizon, as far as that spares the loads
// that are being staged. It returns the catalog, to which no such add can come any more.
func (s *Store) bar() (now *catalog, barred uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	barred = s.catalog.State.Horizon.Seq
	maps.DeleteFunc(s.spared, func(id detail.LoadID, _ uint64) bool { return !s.staging[id] })
	for _, horizon := range s.spared {
		barred = min(barred, horizon)
	}
	s.barred = max(s.barred, barred)
	return s.catalog, s.barred
}

// checkBar refuses the catalog that a commit has made, in which its run comes last.
func (s *Store) checkBar(next *catalog) error {
	if n := len(next.Runs); s.barred > 0 && n > len(s.catalog.Runs) && next.Runs[n-1].Ages.LeastAdd < s.barred {
		return detail.Overtaken()
	}
	return nil
}

// expiry returns the Seq below which a merge of some exported runs may drop
// removals: they hide no add in another run, and no export has yet to see them.
func (c *catalog) expiry(merged []*run, barred uint64) uint64 {
	wanted := detail.LoadID(math.MaxUint64)
	for _, since := range c.State.Held {
		wanted = min(wanted, since)
	}
	for _, b := range c.Bookmarks {
		if time.Now().Before(b.Until) {
			wanted = min(wanted, b.Mark)
		}
	}
	var unknown ages
	for _, r := range runsOutside(c.Runs, merged) {
		barred = min(barred, cmp.Or(r.Ages, &unknown).LeastAdd)
	}
	for _, r := range merged {
		if r.LastLoad >= wanted {
			barred = min(barred, cmp.Or(r.Ages, &unknown).LeastRemoval)
		}
	}
	return barred
}

// pickExpired returns all exported runs, if an eighth of their rows can be dropped for age.
func (c *catalog) pickExpired(barred uint64) []*run {
	if barred == 0 {
		return nil
	}
	runs := slices.DeleteFunc(slices.Clone(c.Runs), func(r *run) bool { return r.Pending != nil })
	expiry := c.expiry(runs, barred)
	var rows, expired uint64
	for _, r := range runs {
		rows, expired = rows+r.Rows, expired+r.removalsBelow(expiry)
	}
	if expiry == 0 || expired <= rows/8 {
		return nil
	}
	return runs
}

// bookmark keeps the removals of the loads from Mark on, in any process.
type bookmark struct {
	Mark  detail.LoadID `json:"mark"`
	Until time.Time     `json:"until"`
}

const bookmarkLife = 24 * time.Hour

// Bookmark implements detail.Store. Its mark is the least id that has yet to land.
// One record in the catalog serves all the bookmarks of an hour.
func (s *Store) Bookmark(ctx context.Context) (detail.Bookmark, error) {
	var b detail.Bookmark
	take := func(c *catalog) (isRecorded bool) {
		least := c.LastLoad + 1 // later ids are given out again after a restart
		for id := range s.staging {
			least = min(least, id)
		}
		b = detail.Bookmark{Mark: uint64(least), Floors: c.Floors}
		return slices.ContainsFunc(c.Bookmarks, func(had bookmark) bool { return had.Mark <= least && time.Until(had.Until) > bookmarkLife })
	}
	s.mu.Lock()
	isRecorded := take(s.catalog)
	s.mu.Unlock()
	if isRecorded {
		return b, nil
	}
	err := s.change(ctx, func(next *catalog) error {
		take(next)
		next.Bookmarks = slices.DeleteFunc(slices.Clone(next.Bookmarks), func(had bookmark) bool { return time.Now().After(had.Until) })
		next.Bookmarks = append(next.Bookmarks, bookmark{detail.LoadID(b.Mark), time.Now().Add(bookmarkLife + time.Hour)})
		return nil
	})
	return b, err
}
