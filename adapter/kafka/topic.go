// Package kafka reads committed messages from a topic, and writes to one.
//
// It uses kafka-go's transport, consumer groups and writer, but not its Reader,
// which delivers aborted transactions and skips offsets that the broker has
// dropped. Fetches go through the transport raw, and kmsg decodes them in place.
package kafka

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/roster/roster"
)

const (
	requestTimeout = 10 * time.Second
	// maxBatchBytes bounds a batch of messages, once decompressed.
	maxBatchBytes = 64 << 20
	anyBroker     = -1
)

// Cluster says how to reach the brokers.
type Cluster struct {
	Brokers []string
	TLS     *tls.Config    // nil for none
	SASL    sasl.Mechanism // nil for none
}

// Topic is a connection to one topic. It is safe for concurrent use.
type Topic struct {
	Name string

	cluster   Cluster
	transport *kafkago.Transport
	client    *kafkago.Client
}

// Open connects when it is first used.
func (c Cluster) Open(topic string) *Topic {
	transport := &kafkago.Transport{
		ClientID: "roster", TLS: c.TLS, SASL: c.SASL, MetadataTopics: []string{topic}, MetadataTTL: 2 * time.Second,
	}
	return &Topic{topic, c, transport, &kafkago.Client{Addr: kafkago.TCP(c.Brokers...), Transport: transport, Timeout: requestTimeout}}
}

// Close drops the connections.
func (t *Topic) Close() { t.transport.CloseIdleConnections() }

// Layout is a topic's partitions at one moment.
type Layout struct {
	// ID differs after the topic is deleted and made again. Brokers before 2.8 give none.
	ID      string
	Leaders map[int32]int32 // by partition; -1 if it has none
}

// Partitions returns the partitions in order.
func (l Layout) Partitions() []int32 { return slices.Sorted(maps.Keys(l.Leaders)) }

func (l Layout) byLeader(partitions []int32) map[int32][]int32 {
	led := map[int32][]int32{}
	for _, partition := range partitions {
		leader, ok := l.Leaders[partition]
		if !ok {
			leader = anyBroker
		}
		led[leader] = append(led[leader], partition)
	}
	return led
}

// Describe asks a broker for the layout. It never creates the topic.
func (t *Topic) Describe(ctx context.Context) (Layout, error) {
	apis, err := t.client.ApiVersions(ctx, &kafkago.ApiVersionsRequest{})
	if err != nil {
		return Layout{}, t.describe(err)
	}
	request := &kmsg.MetadataRequest{Version: 4, Topics: []kmsg.MetadataRequestTopic{{Topic: &t.Name}}}
	for _, api := range apis.ApiKeys {
		if api.ApiKey == int(protocol.Metadata) && api.MaxVersion >= 10 {
			request.Version = 10 // the first with topic ids
		}
	}
	response, _, err := ask[*kmsg.MetadataResponse](ctx, t, anyBroker, request, nil)
	if err != nil {
		return Layout{}, err
	}
	if len(response.Topics) != 1 || response.Topics[0].ErrorCode == int16(kafkago.UnknownTopicOrPartition) {
		return Layout{}, t.describe(errors.New("it does not exist"))
	}
	topic, layout := response.Topics[0], Layout{Leaders: map[int32]int32{}}
	if topic.TopicID != [16]byte{} {
		layout.ID = hex.EncodeToString(topic.TopicID[:])
	}
	for _, p := range topic.Partitions {
		layout.Leaders[p.Partition] = p.Leader
	}
	return layout, t.describe(codeError(topic.ErrorCode))
}

// Place is a place in every partition: Earliest, Latest, or milliseconds since 1970.
type Place int64

// Latest is the end of what has been committed.
const (
	Earliest Place = -2
	Latest   Place = -1
)

// Offsets returns the first offset at or after a place in each partition.
func (t *Topic) Offsets(ctx context.Context, layout Layout, at Place) (map[int32]int64, error) {
	var ends map[int32]int64
	if at >= 0 { // first, so that a message that arrives in between is not passed over
		var err error
		if ends, err = t.Offsets(ctx, layout, Latest); err != nil {
			return nil, err
		}
	}
	offsets := map[int32]int64{}
	for leader, partitions := range layout.byLeader(layout.Partitions()) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: t.Name}
		for _, partition := range partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: int64(at)})
		}
		request := &kmsg.ListOffsetsRequest{Version: 2, ReplicaID: -1, IsolationLevel: readCommitted, Topics: []kmsg.ListOffsetsRequestTopic{topic}}
		response, _, err := ask[*kmsg.ListOffsetsResponse](ctx, t, leader, request, nil)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err := codeError(p.ErrorCode); err != nil {
					return nil, t.describe(fmt.Errorf("partition %d: %w", p.Partition, err))
				}
				if offsets[p.Partition] = p.Offset; p.Offset < 0 {
					offsets[p.Partition] = ends[p.Partition]
				}
			}
		}
	}
	return offsets, nil
}

// Writer returns a writer that waits for all replicas, and puts a key where
// Java's producer would. Each message is a request of its own.
func (t *Topic) Writer() *kafkago.Writer {
	return &kafkago.Writer{
		Addr: t.client.Addr, Transport: t.transport, Topic: t.Name, Balancer: kafkago.Murmur2Balancer{},
		RequiredAcks: kafkago.RequireAll, BatchSize: 1, BatchBytes: maxBatchBytes, MaxAttempts: 1,
	}
}

func codeError(code int16) error {
	if code == 0 {
		return nil
	}
	return kafkago.Error(code)
}

func (t *Topic) describe(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) {
		err = fmt.Errorf("the broker closed the connection; it is restarting, or wants other TLS or SASL settings: %w", err)
	}
	return fmt.Errorf("topic %s at %s: %w", t.Name, t.client.Addr, err)
}

// ask sends a request to one broker. The response refers to the returned buffer.
// After an error the buffer that was passed may still be written to.
func ask[R kmsg.Response](ctx context.Context, t *Topic, broker int32, request kmsg.Request, buffer []byte) (response R, _ []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	e := &exchange{request: request, broker: broker, buffer: buffer}
	if _, err := t.transport.RoundTrip(ctx, t.client.Addr, e); err != nil {
		return response, nil, t.describe(err)
	}
	response = request.ResponseKind().(R)
	body := e.buffer[4:] // after the correlation id
	if request.IsFlexible() {
		body = bytes.TrimPrefix(body, []byte{0}) // no tagged fields are defined for the header
	}
	return response, e.buffer, t.describe(response.ReadFrom(body))
}

// exchange is a request and its undecoded response, as a protocol.RawExchanger.
type exchange struct {
	request kmsg.Request
	broker  int32
	buffer  []byte
}

func (e *exchange) ApiKey() protocol.ApiKey { return protocol.ApiKey(e.request.Key()) } //nolint:revive // kafka-go names it

func (e *exchange) Broker(protocol.Cluster) (protocol.Broker, error) {
	return protocol.Broker{ID: e.broker}, nil
}

func (e *exchange) Required(map[protocol.ApiKey]int16) bool { return true }

func (e *exchange) RawExchange(conn io.ReadWriter) (protocol.Message, error) {
	if _, err := conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("roster")).AppendRequest(nil, e.request, 0)); err != nil {
		return nil, err
	}
	var size int32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size < 4 || size > 2*maxBatchBytes {
		return nil, roster.Inputf("a response of %d bytes is past the limit of %d MiB", size, 2*maxBatchBytes>>20)
	}
	e.buffer = slices.Grow(e.buffer[:0], int(size))[:size]
	_, err := io.ReadFull(conn, e.buffer)
	return e, err
}
