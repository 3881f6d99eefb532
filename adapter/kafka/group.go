package kafka

import (
	"context"
	"errors"
	"net"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/roster/roster/internal/pipeline"
)

// leaveTime is how long a member that is stopping tries to say so.
const leaveTime = 2 * time.Second

// Member names one consumer in a group. No two live ones may share a Client.
type Member struct{ Group, Client string }

// Share is the partitions that a member has for one generation of its group.
type Share struct {
	// Committed has each partition, with the group's offset or else a negative one.
	Committed map[int32]int64
	// Commit records, for each partition, the next offset to read.
	Commit func(next map[int32]int64) error
}

// Join calls use for each generation, with a context that ends with it. It
// returns once ctx ends, use fails, or the group cannot be reached.
func (t *Topic) Join(ctx context.Context, member Member, use func(context.Context, Share) error) error {
	// kafka-go's group would ask the broker to create a mistyped topic.
	if _, err := t.Describe(ctx); err != nil {
		return err
	}
	t.evictPredecessor(ctx, member)
	connections, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	group, err := kafkago.NewConsumerGroup(kafkago.ConsumerGroupConfig{
		ID: member.Group, Brokers: t.cluster.Brokers, Topics: []string{t.Name},
		HeartbeatInterval: time.Second, SessionTimeout: 15 * time.Second, WatchPartitionChanges: true, PartitionWatchInterval: 2 * time.Second,
		Dialer: &kafkago.Dialer{
			ClientID: member.Client, Timeout: requestTimeout, TLS: t.cluster.TLS, SASLMechanism: t.cluster.SASL,
			DialFunc: func(_ context.Context, network, address string) (net.Conn, error) {
				conn, err := (&net.Dialer{Timeout: requestTimeout}).DialContext(connections, network, address)
				if err == nil {
					context.AfterFunc(connections, func() { _ = conn.Close() })
				}
				return conn, err
			},
		},
	})
	if err != nil {
		return err
	}
	defer func() {
		defer time.AfterFunc(leaveTime, cut).Stop()
		_ = group.Close() // never fails
	}()
	for {
		generation, err := group.Next(ctx)
		if errors.Is(err, kafkago.RebalanceInProgress) {
			continue
		}
		if err != nil {
			return t.describe(err)
		}
		done := make(chan error)
		generation.Start(func(lasts context.Context) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(lasts, cancel)()
			err := pipeline.Guard(func() error { return use(ctx, t.shareOf(generation)) })
			if err == nil {
				<-ctx.Done() // returning would start a rebalance
			}
			done <- err
		})
		if err := <-done; err != nil {
			return err
		}
	}
}

func (t *Topic) shareOf(generation *kafkago.Generation) Share {
	share := Share{Committed: map[int32]int64{}, Commit: func(next map[int32]int64) error {
		offsets := map[int]int64{}
		for partition, offset := range next {
			offsets[int(partition)] = offset
		}
		return t.describe(generation.CommitOffsets(map[string]map[int]int64{t.Name: offsets}))
	}}
	for _, assigned := range generation.Assignments[t.Name] {
		share.Committed[int32(assigned.ID)] = assigned.Offset
	}
	return share
}

// evictPredecessor removes what a killed process left in the group. If that
// fails, joining only waits until the dead member's session times out.
func (t *Topic) evictPredecessor(ctx context.Context, member Member) {
	found, _, err := ask[*kmsg.FindCoordinatorResponse](ctx, t, anyBroker, &kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: member.Group}, nil)
	if err != nil || found.ErrorCode != 0 {
		return
	}
	described, _, err := ask[*kmsg.DescribeGroupsResponse](ctx, t, found.NodeID, &kmsg.DescribeGroupsRequest{Version: 1, Groups: []string{member.Group}}, nil)
	if err != nil {
		return
	}
	for _, group := range described.Groups {
		for _, other := range group.Members {
			if other.ClientID == member.Client {
				_, _, _ = ask[*kmsg.LeaveGroupResponse](ctx, t, found.NodeID, &kmsg.LeaveGroupRequest{Version: 1, Group: member.Group, MemberID: other.MemberID}, nil)
			}
		}
	}
}
