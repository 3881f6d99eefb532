package kafka

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/roster/roster"
)

// Places in a record batch, and the bit for the broker's timestamps.
const (
	lengthAt, magicAt, checkedFrom = 8, 16, 21
	logAppendTime                  = 1 << 3
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Message is one committed record. Value is nil for a tombstone.
type Message struct {
	Offset     int64
	Time       uint64 // nanoseconds since 1970; 0 if it has none
	Key, Value []byte
	Headers    []kmsg.Header
}

// Chunk is what one fetch brought of one partition: the committed messages from
// offset From up to Next. There may be none.
type Chunk struct {
	Partition  int32
	From, Next int64
	End        int64 // of what is committed in the partition

	batches []kmsg.RecordBatch
}

// cutChunk checks a partition's batches, and leaves out markers and aborted
// transactions. The last batch may be cut short; it comes again.
func cutChunk(p *kmsg.FetchResponseTopicPartition, from int64) (*Chunk, error) {
	c := &Chunk{Partition: p.Partition, From: from, Next: from, End: p.LastStableOffset}
	aborted, aborting := p.AbortedTransactions, map[int64]bool{}
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	for data := p.RecordBatches; len(data) > checkedFrom; {
		size := lengthAt + 4 + int(binary.BigEndian.Uint32(data[lengthAt:]))
		if size > len(data) {
			break
		}
		if data[magicAt] != 2 {
			return nil, roster.Inputf("offset %d is in the message format of Kafka before 0.11, which roster does not read", c.Next)
		}
		var batch kmsg.RecordBatch
		if batch.ReadFrom(data[:size]) != nil || crc32.Checksum(data[checkedFrom:size], castagnoli) != uint32(batch.CRC) {
			return nil, fmt.Errorf("the batch at offset %d does not match its checksum", c.Next)
		}
		data = data[size:]
		// Compaction keeps a batch's last offset, even when it removes that record.
		next := batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
		for ; len(aborted) > 0 && aborted[0].FirstOffset < next; aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		switch attributes := protocol.Attributes(batch.Attributes); {
		case attributes.Control():
			if isAbortMarker(&batch) {
				delete(aborting, batch.ProducerID)
			}
		case !attributes.Transactional() || !aborting[batch.ProducerID]:
			c.batches = append(c.batches, batch)
		}
		c.Next = max(c.Next, next)
	}
	return c, nil
}

func isAbortMarker(batch *kmsg.RecordBatch) bool {
	var record kmsg.Record
	var key kmsg.ControlRecordKey
	return batch.NumRecords > 0 && record.ReadFrom(batch.Records) == nil && key.ReadFrom(record.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeAbort
}

// Each visits the messages in order. The Message is reused, but its bytes stay
// valid for as long as the chunk does.
func (c *Chunk) Each(visit func(*Message) error) error {
	var record kmsg.Record
	var message Message
	plain := new(bytes.Buffer)
	for i := range c.batches {
		batch := &c.batches[i]
		if plain.Len() > 1<<20 {
			plain = new(bytes.Buffer) // the old one lives only while its messages are held
		}
		data, err := decompress(batch, plain)
		for n := batch.NumRecords; n > 0 && err == nil; n-- {
			size, used := binary.Varint(data)
			if used <= 0 || size < 0 || size > int64(len(data)-used) || record.ReadFrom(data[:used+int(size)]) != nil {
				err = errors.New("a record is malformed")
				break
			}
			data = data[used+int(size):]
			message = Message{Offset: batch.FirstOffset + int64(record.OffsetDelta), Key: record.Key, Value: record.Value, Headers: record.Headers}
			if message.Offset < c.From || message.Offset >= c.Next {
				continue
			}
			millis := batch.FirstTimestamp + record.TimestampDelta64
			if batch.Attributes&logAppendTime != 0 {
				millis = batch.MaxTimestamp
			}
			if millis > 0 && uint64(millis) < roster.MaxID/uint64(time.Millisecond) {
				message.Time = uint64(millis) * uint64(time.Millisecond)
			}
			if err := visit(&message); err != nil {
				return err
			}
		}
		if err != nil {
			return roster.Inputf("partition %d: the batch at offsets %d to %d cannot be read: %w",
				c.Partition, batch.FirstOffset, batch.FirstOffset+int64(batch.LastOffsetDelta), err)
		}
	}
	return nil
}

func decompress(batch *kmsg.RecordBatch, into *bytes.Buffer) ([]byte, error) {
	compression := protocol.Attributes(batch.Attributes).Compression()
	if compression == 0 || batch.NumRecords == 0 {
		return batch.Records, nil
	}
	if compression.Codec() == nil {
		return nil, fmt.Errorf("compression %d is unknown", compression)
	}
	in, start := compression.Codec().NewReader(bytes.NewReader(batch.Records)), into.Len()
	defer in.Close()
	n, err := into.ReadFrom(io.LimitReader(in, maxBatchBytes+1))
	if n > maxBatchBytes {
		err = fmt.Errorf("it is larger than the limit of %d MiB", maxBatchBytes>>20)
	}
	return into.Bytes()[start:], err
}
