package ingest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/detail"
)

// lostOffset as a cursor's First says that what was read is in no topic any more.
const lostOffset = -1

// Rewind says where a topic is to be read from again.
type Rewind struct {
	// Offsets, by partition, leave the others where they are. Without them, Offset
	// is for all partitions, and without that, Place is.
	Offsets map[int32]int64
	Offset  *int64
	Place   kafka.Place
	// Force allows a move past messages that were never read.
	Force bool
}

// rewind moves a topic's cursors, and returns its account afterwards. Other
// processes that read the topic may move them on again at once.
func (l *Lander) rewind(ctx context.Context, t *Topic, state detail.State, layout kafka.Layout, to Rewind) (detail.Source, error) {
	had := state.Sources[t.Name]
	targets, err := t.targets(ctx, layout, to)
	if err != nil {
		return had, err
	}
	cursors := map[int32]detail.Cursor{}
	if had.TopicID != "" && had.TopicID != layout.ID && to.Force {
		for partition, cursor := range had.Cursors {
			cursors[partition] = detail.Cursor{First: lostOffset, Time: cursor.Time, ReachedTime: cursor.ReachedTime}
		}
		had = had.Plus(detail.Source{TopicID: layout.ID, Cursors: cursors})
	}
	if err := t.checkSame(had, layout); err != nil {
		return had, fmt.Errorf("%w; with --force, a topic that was made again is read in place of the old one", err)
	}
	for partition, target := range targets {
		cursor, known := had.Cursors[partition]
		if !known {
			cursor = detail.Cursor{First: target, Reached: target}
		}
		if target > cursor.Reached && !to.Force {
			return had, roster.Inputf("partition %d: offsets %d to %d have never been read, and would be skipped; pass --force if that is meant",
				partition, cursor.Reached, target-1)
		}
		cursors[partition] = detail.Cursor{First: min(cursor.First, target), Next: target, Reached: max(cursor.Reached, target), ReachedTime: max(cursor.Time, cursor.ReachedTime)}
	}
	account := detail.Source{Kind: detail.Kafka, Topic: t.Kafka.Name, TopicID: layout.ID, Cursors: cursors}
	// Dead letters that are read again are made again if they are still bad. Those that
	// are too old would be skipped, and so stay.
	readAgain := func(r *roster.Reject) bool {
		if r.Source != t.Name || r.Message == nil || adapter.TooOld(r) || state.Sources[t.Name].TopicID != layout.ID {
			return false
		}
		target, moved := targets[r.Message.Partition]
		return moved && r.Message.Offset >= target && had.Cursors[r.Message.Partition].First != lostOffset
	}
	return had.Plus(account), l.settle(ctx, readAgain, func(r *roster.Reject, add func(*parcel) error) error { return add(discarding(r)) }, &parcel{source: t.Name, account: account})
}

func (t *Topic) targets(ctx context.Context, layout kafka.Layout, to Rewind) (map[int32]int64, error) {
	if to.Offsets == nil && to.Offset == nil {
		return t.Kafka.Offsets(ctx, layout, to.Place)
	}
	starts, startsErr := t.Kafka.Offsets(ctx, layout, kafka.Earliest)
	ends, err := t.Kafka.Offsets(ctx, layout, kafka.Latest)
	if err = cmp.Or(startsErr, err); err != nil {
		return nil, err
	}
	targets := to.Offsets
	if targets == nil {
		targets = map[int32]int64{}
		for partition, end := range ends {
			targets[partition] = min(*to.Offset, end) // a short partition has nothing to read again
		}
	}
	for partition, target := range targets {
		if _, exists := ends[partition]; !exists {
			return nil, roster.Inputf("topic %s has no partition %d", t.Kafka.Name, partition)
		}
		if target < starts[partition] || target > ends[partition] {
			return nil, roster.Inputf("topic %s, partition %d: a replay can begin at offsets %d to %d, and not at %d", t.Kafka.Name, partition, starts[partition], ends[partition], target)
		}
	}
	return targets, nil
}

// Gap says what a source once read that a replay of it has not, or "" if nothing.
func Gap(name string, old, replayed detail.Source) string {
	if old.Topic != replayed.Topic || old.TopicID != replayed.TopicID {
		return fmt.Sprintf("source %s read topic %s, and the replay has not read that one", name, old.Topic)
	}
	for _, partition := range slices.Sorted(maps.Keys(old.Cursors)) {
		was, is := old.Cursors[partition], replayed.Cursors[partition]
		switch {
		case was.First == lostOffset:
			return fmt.Sprintf("source %s read a topic %s that has since been deleted and made again", name, old.Topic)
		case was.First == was.Reached:
		case is.First > was.First:
			return fmt.Sprintf("source %s, partition %d: offsets %d to %d are not in the replay", name, partition, was.First, min(is.First, was.Reached)-1)
		case is.Next < was.Reached:
			return fmt.Sprintf("source %s, partition %d: offsets %d to %d are not in the replay", name, partition, is.Next, was.Reached-1)
		}
	}
	return ""
}
