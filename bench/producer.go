package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/roster/roster/internal/broker"
	"github.com/roster/roster/internal/pipeline"
)

const partitions = 8

// sender delivers JSON Lines, and returns once they are acknowledged.
type sender func(lines ...[]byte) error

func (b *bench) startBroker() error {
	if b.broker != nil {
		return nil
	}
	started := broker.New(b.path("kafka"))
	started.Settings = []string{"log.retention.check.interval.ms=10000", "log.segment.delete.delay.ms=0"}
	if err := errors.Join(os.RemoveAll(started.Dir), started.Start(b.ctx)); err != nil {
		return err
	}
	b.broker = started
	var err error
	b.kafka, err = kgo.NewClient(kgo.SeedBrokers(started.Address()))
	return err
}

func (b *bench) stopBroker() {
	if b.broker != nil {
		b.kafka.Close()
		b.broker.Stop()
		_ = os.RemoveAll(b.broker.Dir)
	}
}

// newTopic returns a topic's name, and a sender that makes each line of one batch a message. It
// writes whole batches itself, since a producer's work per record would take one
// of the cores that are being measured.
func (b *bench) newTopic(settings map[string]*string) (string, sender, error) {
	if err := b.startBroker(); err != nil {
		return "", nil, err
	}
	b.topics++
	topic := fmt.Sprint("events-", b.topics)
	created, err := kadm.NewClient(b.kafka).CreateTopic(b.ctx, partitions, 1, settings, topic)
	var sent atomic.Int32
	return topic, func(lines ...[]byte) error {
		request := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
			Topic: topic, TopicID: created.ID,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: sent.Add(1) % partitions, Records: recordBatch(lines[0])}},
		}}}
		for {
			response, err := request.RequestWith(b.ctx, b.kafka.Broker(1))
			if err == nil {
				err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
			}
			if !kerr.IsRetriable(err) || !pipeline.Sleep(b.ctx, 50*time.Millisecond) { // a new topic has no leader yet
				return err
			}
		}
	}, err
}

func (b *bench) dropTopic(topic string) {
	_, _ = kadm.NewClient(b.kafka).DeleteTopic(b.ctx, topic) // the broker's folder goes at the end
}

func recordBatch(lines []byte) []byte {
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
	batch.Records = make([]byte, 0, len(lines)+len(lines)/4)
	var encoded []byte
	for line := range bytes.Lines(lines) {
		record := kmsg.Record{OffsetDelta: batch.NumRecords, Value: bytes.TrimSuffix(line, []byte("\n"))}
		encoded = record.AppendTo(encoded[:0])[1:] // without its length, which is not known yet
		batch.Records = append(binary.AppendVarint(batch.Records, int64(len(encoded))), encoded...)
		batch.NumRecords++
	}
	batch.LastOffsetDelta = batch.NumRecords - 1
	data := batch.AppendTo(make([]byte, 0, len(batch.Records)+64))
	binary.BigEndian.PutUint32(data[8:], uint32(len(data)-12))
	binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// poster returns a sender that waits as long as it is told to.
func poster(ctx context.Context, address string) sender {
	return func(lines ...[]byte) error {
		for {
			var body io.Reader = bytes.NewReader(lines[0])
			if len(lines) > 1 {
				body = new(net.Buffers(slices.Clone(lines)))
			}
			response, err := httpClient.Post("http://"+address+"/v1/datasets/default/events", "application/jsonl", body)
			if err != nil {
				return err
			}
			answer, err := io.ReadAll(response.Body)
			if err = errors.Join(err, response.Body.Close()); err != nil || response.StatusCode == http.StatusOK {
				return err
			}
			wait, _ := time.ParseDuration(response.Header.Get("Retry-After") + "s")
			if response.StatusCode != http.StatusTooManyRequests || !pipeline.Sleep(ctx, wait) {
				return fmt.Errorf("%s: %s", response.Status, answer)
			}
		}
	}
}
