package ingest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// FromGroup starts a new source at its consumer group's offsets.
const FromGroup kafka.Place = -3

// endsInterval is how often a topic's ends are looked up, for its lag.
const endsInterval = 2 * time.Second

// Topic is a Kafka source. The store's cursors say where it goes on; the group's
// offsets follow them, for others to watch.
type Topic struct {
	Name       string
	Kafka      *kafka.Topic
	Member     kafka.Member
	Start      kafka.Place // for a source that has never been read
	NewDecoder func() adapter.MessageDecoder
	// Priority exempts the topic from back-pressure, and lands each fetch at once.
	Priority bool
	// MaxRejected is the share of messages past which the source stops. Default 0.95.
	MaxRejected float64
	FetchBytes  int // see kafka.Reading
	Monitor
}

// Consume lands the topic until ctx ends, and then what it has fetched. Outages
// are tried again. If an operator must act, it stops reading, and says so in the
// topic's health.
func (l *Lander) Consume(ctx context.Context, t *Topic) {
	t.update(func() { t.stopped, t.started, t.ends = nil, false, nil })
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { t.watchEnds(ctx) })

	for pauses := pipeline.Backoff(); ctx.Err() == nil; pipeline.Sleep(ctx, pauses.NextBackOff()) {
		before, err := l.rules(ctx)
		if err == nil {
			err = t.Kafka.Join(ctx, t.Member, func(ctx context.Context, share kafka.Share) error { return l.read(ctx, t, share, nil) })
		}
		if t.Health().State == Running {
			pauses.Reset()
		}
		// If another source has just decided some of the schema, or the horizon has moved, the next try knows it.
		switch after, _ := l.rules(ctx); {
		case ctx.Err() != nil:
		case errors.Is(err, roster.ErrInput) && reflect.DeepEqual(before, after):
			t.Stop(err)
			l.awaitReplay(ctx, t) // meanwhile the lag goes on growing, and must show
		case !errors.Is(err, roster.ErrInput):
			t.Report(WholeSource, err)
		}
	}
}

// awaitReplay returns once another process has moved a stopped source's cursors.
func (l *Lander) awaitReplay(ctx context.Context, t *Topic) {
	var stoppedAt *detail.Source
	for ok := true; ok; ok = pipeline.Sleep(ctx, endsInterval) {
		state, err := l.store.State(ctx)
		if now := state.Sources[t.Name]; err == nil && stoppedAt == nil {
			stoppedAt = &now
		} else if err == nil && !maps.Equal(now.Cursors, stoppedAt.Cursors) {
			t.update(func() { t.stopped = nil })
			return
		}
	}
}

// CatchUp lands the topic as far as it now goes, outside its group. It begins at
// from, if that is given. This process must not be consuming the topic.
func (l *Lander) CatchUp(ctx context.Context, t *Topic, from *Rewind) (read detail.Tally, _ error) {
	state, stateErr := l.store.State(ctx)
	layout, err := t.Kafka.Describe(ctx)
	had := state.Sources[t.Name]
	if err = cmp.Or(stateErr, err); err == nil && from != nil {
		had, err = l.rewind(ctx, t, state, layout, *from)
	}
	if err != nil {
		return read, err
	}
	ends, err := t.Kafka.Offsets(ctx, layout, kafka.Latest)
	if err != nil {
		return read, err
	}
	share := kafka.Share{Committed: map[int32]int64{}, Commit: func(map[int32]int64) error { return nil }}
	for partition := range ends {
		share.Committed[partition] = -1
	}
	only := &stretch{from: had, ends: ends}
	err = l.read(ctx, t, share, only)
	return only.read, cmp.Or(err, ctx.Err())
}

func (t *Topic) watchEnds(ctx context.Context) {
	for ok := true; ok; ok = pipeline.Sleep(ctx, endsInterval) {
		if layout, err := t.Kafka.Describe(ctx); err == nil { // reading reports any outage
			ends, _ := t.Kafka.Offsets(ctx, layout, kafka.Latest)
			for partition, end := range ends {
				t.noteEnd(partition, end)
			}
		}
	}
}

// startingCursors returns where each partition of the share goes on, and which
// of those the store does not have yet.
func (t *Topic) startingCursors(ctx context.Context, had detail.Source, layout kafka.Layout, share kafka.Share) (all, fresh map[int32]detail.Cursor, err error) {
	if err := t.checkSame(had, layout); err != nil {
		return nil, nil, err
	}
	starts := map[kafka.Place]map[int32]int64{}
	all, fresh = map[int32]detail.Cursor{}, map[int32]detail.Cursor{}
	for partition, committed := range share.Committed {
		cursor, known := had.Cursors[partition]
		if !known {
			// A partition that is added later is read whole.
			place := t.Start
			if len(had.Cursors) > 0 && partition >= had.Partitions || place == FromGroup {
				place = kafka.Earliest
			}
			if starts[place] == nil {
				if starts[place], err = t.Kafka.Offsets(ctx, layout, place); err != nil {
					return nil, nil, err
				}
			}
			start, listed := starts[place][partition]
			if !listed {
				return nil, nil, errors.New("the brokers disagree on the topic's partitions")
			}
			if t.Start == FromGroup && committed >= 0 {
				start = committed
			}
			cursor = detail.Cursor{First: start, Next: start, Reached: start}
			fresh[partition] = cursor
		}
		all[partition] = cursor
	}
	return all, fresh, nil
}

// checkSame refuses to apply a source's offsets to another topic.
func (t *Topic) checkSame(had detail.Source, layout kafka.Layout) error {
	switch {
	case had.Kind != "" && (had.Kind != detail.Kafka || had.Topic != t.Kafka.Name):
		return roster.Inputf("source %s has been %s %s; give the new one another name", t.Name, had.Kind, had.Topic)
	case had.TopicID != "" && layout.ID != had.TopicID:
		return roster.Inputf("topic %s was deleted and made again, so %w", t.Kafka.Name, kafka.ErrOffsetGone)
	}
	return nil
}
