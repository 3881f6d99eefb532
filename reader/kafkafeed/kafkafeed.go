// Package kafkafeed keeps a reader up to date from a dataset's delta topic. It is
// apart from package reader so that only those who use it import Kafka.
package kafkafeed

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/internal/feed"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/reader"
)

// Feed names a dataset's deltas.
type Feed struct {
	Cluster kafka.Cluster
	Topic   string
	Dataset string
	// Poll is how often the files are looked at all the same, since a lost last
	// message leaves no gap to see, and a promotion sends none. Default 10 s.
	Poll time.Duration
	// Notify, if set, is told of each new version and each failure, one at a time.
	Notify func(*reader.Version, error)
}

type follower struct {
	Feed
	reader *reader.Reader

	mu         sync.Mutex
	assemblers map[int32]*feed.Assembler
}

// Follow applies each version from the topic, until ctx ends. It passes over
// duplicates. After a gap, or a version that was too large to send, it reads
// the files that r was opened on.
func Follow(ctx context.Context, r *reader.Reader, from Feed) {
	f := &follower{Feed: from, reader: r}
	topic := f.Cluster.Open(f.Topic)
	defer topic.Close()
	var polling sync.WaitGroup
	defer polling.Wait()
	polling.Go(func() { r.Heartbeat(ctx) })
	polling.Go(func() {
		for pipeline.Sleep(ctx, cmp.Or(f.Poll, 10*time.Second)) {
			f.step(ctx, func() error { return r.Refresh(ctx) })
		}
	})
	for pauses := pipeline.Backoff(); ctx.Err() == nil; pipeline.Sleep(ctx, pauses.NextBackOff()) {
		err := f.read(ctx, topic)
		f.step(ctx, func() error { return err })
	}
}

// step runs one change to the reader, and tells of its outcome.
func (f *follower) step(ctx context.Context, change func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before, err := f.reader.Current(), change()
	if now := f.reader.Current(); f.Notify != nil && ctx.Err() == nil && (err != nil || now != before) {
		f.Notify(now, err)
	}
}

func (f *follower) read(ctx context.Context, topic *kafka.Topic) error {
	layout, err := topic.Describe(ctx)
	if err != nil {
		return err
	}
	ends, err := topic.Offsets(ctx, layout, kafka.Latest)
	if err != nil {
		return err
	}
	// Whatever was sent before those ends is in the files.
	f.step(ctx, func() error {
		f.assemblers = map[int32]*feed.Assembler{}
		for partition := range ends {
			f.assemblers[partition] = new(feed.Assembler)
		}
		return f.reader.Refresh(ctx)
	})
	return topic.Read(ctx, kafka.Reading{
		Layout: layout, From: ends,
		Report: func(_ int32, err error) { f.step(ctx, func() error { return err }) },
		Take: func(chunk *kafka.Chunk) error {
			return chunk.Each(func(m *kafka.Message) error {
				if string(m.Key) == f.Dataset {
					f.step(ctx, func() error { return f.take(ctx, f.assemblers[chunk.Partition], m) })
				}
				return nil
			})
		},
	})
}

func (f *follower) take(ctx context.Context, a *feed.Assembler, m *kafka.Message) error {
	version, files, err := a.Add(ctx, m, f.reader.Current().Number())
	if err == nil && files != nil {
		err = f.reader.Advance(ctx, files, version)
	}
	if err != nil && !errors.Is(err, reader.ErrVetoed) {
		return f.reader.Refresh(ctx)
	}
	return err
}
