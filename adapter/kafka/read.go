package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/pipeline"
)

const (
	readCommitted = 1
	longPollMS    = 500
)

// ErrOffsetGone means that the broker does not have the next offset to read.
var ErrOffsetGone = errors.New("the broker does not have that offset")

var errMoved = errors.New("partitions have moved")

// Reading says what Read is to do. Only From and Take are required.
type Reading struct {
	Layout Layout
	From   map[int32]int64 // the partitions, and where each begins
	Until  map[int32]int64 // if set, where each ends
	// Bytes is about the most memory for what has been fetched. Default 16 MiB.
	Bytes int
	// Wait is called before each fetch.
	Wait func(context.Context) error
	// Take gets each partition's chunks one after another, and different
	// partitions' at once. A chunk is valid during the call.
	Take func(*Chunk) error
	// Report is told how each broker's last fetch went. Failures are tried again.
	Report func(broker int32, err error)
}

type reader struct {
	*Topic
	Reading
	mu sync.Mutex // guards From
}

// Read delivers committed messages until ctx ends, the ends are reached, or an
// error comes that no retry can cure; that one matches roster.ErrInput, unless
// Take returned it. It skips no offset. All that was fetched is delivered.
func (t *Topic) Read(ctx context.Context, reading Reading) error {
	r := &reader{Topic: t, Reading: reading}
	r.From = maps.Clone(r.From)
	if r.Bytes == 0 {
		r.Bytes = 16 << 20
	}
	if r.Wait == nil {
		r.Wait = func(context.Context) error { return nil }
	}
	if r.Report == nil {
		r.Report = func(int32, error) {}
	}
	for {
		led := r.Layout.byLeader(slices.Sorted(maps.Keys(r.From)))
		round, cancel := context.WithCancel(ctx)
		var fetchers sync.WaitGroup
		var failure error
		var moved *Layout
		for leader, partitions := range led {
			fetchers.Go(func() {
				layout, err := r.follow(round, leader, partitions, max(256<<10, r.Bytes/2/len(led)))
				r.mu.Lock()
				defer r.mu.Unlock()
				if errors.Is(err, errMoved) {
					moved = &layout
				} else if failure == nil && !errors.Is(err, context.Canceled) {
					failure = err
				}
				if err != nil {
					cancel()
				}
			})
		}
		fetchers.Wait()
		if cancel(); failure != nil {
			return failure
		}
		if moved == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		r.Layout = *moved
	}
}

// follow fetches from one broker, each time while the last fetch is being taken.
func (r *reader) follow(ctx context.Context, leader int32, partitions []int32, bytes int) (layout Layout, err error) {
	var buffers [2][]byte
	taking := new(errgroup.Group)
	defer func() {
		if failure := taking.Wait(); failure != nil {
			err = failure
		}
	}()
	for pauses := pipeline.Backoff(); ; {
		if partitions = r.unfinished(partitions); len(partitions) == 0 {
			return layout, nil
		}
		if err := r.Wait(ctx); err != nil {
			return layout, err
		}
		var chunks []*Chunk
		chunks, buffers[0], err = r.fetch(ctx, leader, partitions, bytes, buffers[0])
		if ctx.Err() != nil {
			return layout, context.Canceled
		}
		if errors.Is(err, roster.ErrInput) {
			return layout, err
		}
		r.Report(leader, err)
		if failure := taking.Wait(); failure != nil {
			return layout, failure
		}
		r.mu.Lock()
		for _, chunk := range chunks {
			r.From[chunk.Partition] = chunk.Next
			taking.Go(func() error { return pipeline.Guard(func() error { return r.Take(chunk) }) })
		}
		r.mu.Unlock()
		// A broker fills its answer in the order asked, so the order turns.
		buffers[0], buffers[1], partitions = buffers[1], buffers[0], append(partitions[1:], partitions[0])
		if err == nil {
			pauses.Reset()
			continue
		}
		pipeline.Sleep(ctx, pauses.NextBackOff())
		switch layout, err = r.Describe(ctx); {
		case err != nil:
		case layout.ID != r.Layout.ID:
			return layout, roster.Inputf("topic %s was deleted and made again, so %w", r.Name, ErrOffsetGone)
		case !maps.Equal(layout.Leaders, r.Layout.Leaders):
			r.Report(leader, nil)
			return layout, errMoved
		}
	}
}

func (r *reader) unfinished(partitions []int32) []int32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(partitions, func(p int32) bool { return r.Until != nil && r.From[p] >= r.Until[p] })
}

// fetch returns the chunks of the partitions that answered, even if others failed.
func (r *reader) fetch(ctx context.Context, leader int32, partitions []int32, bytes int, buffer []byte) (chunks []*Chunk, _ []byte, err error) {
	topic := kmsg.FetchRequestTopic{Topic: r.Name}
	r.mu.Lock()
	from := maps.Clone(r.From)
	r.mu.Unlock()
	for _, partition := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{
			Partition: partition, CurrentLeaderEpoch: -1, FetchOffset: from[partition], LogStartOffset: -1,
			PartitionMaxBytes: int32(max(bytes/len(partitions), min(bytes, 1<<20))),
		})
	}
	response, buffer, err := ask[*kmsg.FetchResponse](ctx, r.Topic, leader, &kmsg.FetchRequest{
		Version: 10, ReplicaID: -1, MaxWaitMillis: longPollMS, MinBytes: 1, MaxBytes: int32(bytes),
		IsolationLevel: readCommitted, SessionEpoch: -1, Topics: []kmsg.FetchRequestTopic{topic},
	}, buffer)
	if err != nil {
		return nil, nil, err
	}
	err = codeError(response.ErrorCode)
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			chunk, failure := cutChunk(p, from[p.Partition])
			switch {
			case p.ErrorCode == int16(kafkago.OffsetOutOfRange):
				failure = roster.Inputf("the next offset is %d, and %w; retention has deleted it, or the log was cut back", from[p.Partition], ErrOffsetGone)
			case p.ErrorCode != 0:
				failure = codeError(p.ErrorCode)
			}
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("partition %d: %w", p.Partition, failure))
				continue
			}
			if r.Until != nil {
				chunk.Next = min(chunk.Next, r.Until[p.Partition])
			}
			chunks = append(chunks, chunk)
		}
	}
	return chunks, buffer, r.describe(err)
}
