package doris

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/roster/roster/detail"
)

// account sums up some loads. Each process keeps its own, and rewrites it with
// every commit; the store's state is the sum of all. So no two processes ever
// update one row.
type account struct {
	Loads      uint64                   `json:"loads"`
	Tally      detail.Tally             `json:"tally"`
	Position   uint64                   `json:"position"`
	HighestSeq uint64                   `json:"highest_seq"`
	Sources    map[string]detail.Source `json:"sources,omitempty"`
	// Stamps say when each topic id and cursor was set. The latest counts.
	Stamps map[string]uint64 `json:"stamps,omitempty"`
}

const topicIDKey = -1 // in place of a partition

func stampKey(source string, partition int32) string { return fmt.Sprint(partition, " ", source) }

func accountOf(c detail.Commit, stamp uint64) account {
	a := account{1, c.Tally, c.Position, c.HighestSeq, c.Accounts, map[string]uint64{}}
	for name, source := range c.Accounts {
		if source.TopicID != "" {
			a.Stamps[stampKey(name, topicIDKey)] = stamp
		}
		for partition := range source.Cursors {
			a.Stamps[stampKey(name, partition)] = stamp
		}
	}
	return a
}

// plus is the same in any order, and changes neither account.
func (a account) plus(b account) account {
	sum := account{a.Loads + b.Loads, a.Tally.Plus(b.Tally), max(a.Position, b.Position), max(a.HighestSeq, b.HighestSeq), map[string]detail.Source{}, map[string]uint64{}}
	maps.Copy(sum.Sources, a.Sources)
	maps.Copy(sum.Stamps, a.Stamps)
	for name, source := range b.Sources {
		outdated := func(partition int32, _ detail.Cursor) bool {
			return b.Stamps[stampKey(name, partition)] < a.Stamps[stampKey(name, partition)]
		}
		if outdated(topicIDKey, detail.Cursor{}) {
			source.TopicID = ""
		}
		source.Cursors = maps.Clone(source.Cursors)
		maps.DeleteFunc(source.Cursors, outdated)
		sum.Sources[name] = sum.Sources[name].Plus(source)
	}
	for key, stamp := range b.Stamps {
		sum.Stamps[key] = max(sum.Stamps[key], stamp)
	}
	return sum
}

// ownAccount is this process's row. It begins another each minute, and after a
// write in doubt; so an old row never changes, and can be folded into the total.
type ownAccount struct {
	sync.Mutex
	id     detail.LoadID
	opened time.Time
	account
}

// accountLife is how long after it was opened an account is folded.
const accountLife = 15 * time.Minute
