package ingest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/detail"
)

// A message's rows have the positions streamBase + offset<<rowBits + row. They
// are above those of files, so a change in the second of a snapshot outranks it.
const (
	streamBase = 1 << 62
	rowBits    = 20
	maxOffset  = streamBase>>rowBits - 2
)

// packBytes is about the most text behind one parcel.
const packBytes = 1 << 20

// messagePacker makes parcels of one partition's messages at a time.
type messagePacker struct {
	packer
	decoder       adapter.MessageDecoder
	clock         *Clock
	partition     int32
	cursor        detail.Cursor
	onlyPartition bool
	wall          uint64 // a recent time of landing

	messages []packedMessage // those that have rows or a fault
	bytes    int
}

type packedMessage struct {
	offset     int64
	time       uint64
	key, value []byte
}

// take decodes a message into the table. After an error it has taken nothing.
func (p *messagePacker) take(m *kafka.Message) error {
	if m.Offset > maxOffset {
		return roster.Inputf("partition %d: offset %d is past the limit of %d", p.partition, m.Offset, maxOffset)
	}
	t, line, tally := &p.table, uint64(m.Offset)<<rowBits, &p.parcel.account.Tally
	var envelope adapter.Envelope
	err := errTooLong
	if len(m.Value) <= roster.MaxLineBytes {
		envelope, err = p.decoder.Decode(t, m.Key, m.Value, line)
	}
	if err != nil {
		if errors.Is(err, adapter.ErrTruncated) {
			return fmt.Errorf("partition %d, offset %d: %w", p.partition, m.Offset, err)
		}
		t.Faults = append(t.Faults, adapter.Fault{Place: adapter.Place{Line: line}, Cause: err.Error()})
	}
	if tally.Read++; err == nil && len(t.Places) == len(t.Times) && envelope.Emptied == nil {
		tally.Skipped++
		return nil
	}
	at, err := p.timeOf(m, envelope)
	if err != nil {
		return err
	}
	for len(t.Times) < len(t.Places) {
		t.Times = append(t.Times, at)
	}
	for _, dim := range envelope.Emptied {
		if p.parcel.floors == nil {
			p.parcel.floors = map[string]roster.Order{}
		}
		// Offsets of other partitions say nothing of order, so there it spares its own second.
		if p.parcel.floors[dim] = roster.Rank(at, streamBase, false); p.onlyPartition {
			p.parcel.floors[dim] = roster.Rank(at, streamBase+line, false)
		}
	}
	p.messages, p.bytes = append(p.messages, packedMessage{m.Offset, at, m.Key, m.Value}), p.bytes+len(m.Value)
	return nil
}

// maxSkew is how far a time may be ahead of the one that follows it on the way here.
// One that is further would outrank, for the whole partition, all other sources.
const maxSkew = uint64(time.Hour)

// timeOf never steps back within a partition.
func (p *messagePacker) timeOf(m *kafka.Message, envelope adapter.Envelope) (at uint64, err error) {
	if at = m.Time; at == 0 || at > p.wall+maxSkew {
		if p.wall, err = p.clock.now(); at == 0 || at > p.wall+maxSkew {
			at = p.wall
		}
	}
	if envelope.Time != 0 && envelope.Time <= at+maxSkew {
		at = envelope.Time
	}
	if m.Offset >= p.cursor.Reached {
		at = max(at, p.cursor.ReachedTime)
	}
	p.cursor.Time = max(at, p.cursor.Time)
	return p.cursor.Time, err
}

var errTooLong = fmt.Errorf("longer than the limit of %d MiB for a message", roster.MaxLineBytes>>20)

func (p *messagePacker) full() bool { return p.table.Full() || p.bytes >= packBytes }

// seal finishes the parcel. A message with any bad row is one dead letter; its
// good rows land all the same.
func (p *messagePacker) seal() error {
	if _, err := p.pack(0, streamBase); err != nil {
		return err
	}
	batch, tally := &p.parcel.batch, &p.parcel.account.Tally
	slices.SortStableFunc(batch.Rejects, func(a, b roster.Reject) int { return cmp.Compare(a.Line, b.Line) })
	batch.Rejects = slices.CompactFunc(batch.Rejects, func(a, b roster.Reject) bool { return a.Line>>rowBits == b.Line>>rowBits })
	// A replay would otherwise make a dead letter of all that the horizon has passed since it was first read.
	faulty := uint64(len(batch.Rejects))
	batch.Rejects = slices.DeleteFunc(batch.Rejects, func(r roster.Reject) bool { return adapter.TooOld(&r) && int64(r.Line>>rowBits) < p.cursor.Reached })
	if len(batch.Rejects) > 0 {
		if _, err := p.clock.now(); err != nil {
			return err
		}
	}
	for i := range batch.Rejects {
		r := &batch.Rejects[i]
		at, _ := slices.BinarySearchFunc(p.messages, int64(r.Line>>rowBits), func(m packedMessage, offset int64) int { return cmp.Compare(m.offset, offset) })
		m := p.messages[at]
		r.Position, r.Line, r.Row = p.clock.reserve(1), 0, string(m.value)
		r.Message = &roster.Message{Topic: p.parcel.account.Topic, Partition: p.partition, Offset: m.offset, Time: m.time, Key: bytes.Clone(m.key)}
		if !utf8.Valid(m.value) {
			r.Message.Bytes = bytes.Clone(m.value)
		}
	}
	tally.Rejected = uint64(len(batch.Rejects))
	tally.Landed, tally.Skipped = uint64(len(p.messages))-faulty, tally.Skipped+faulty-tally.Rejected
	p.messages, p.bytes = p.messages[:0], 0
	return nil
}
