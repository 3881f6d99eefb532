package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// loadRows is the size at which a topic's load lands without waiting.
const loadRows = 1 << 20

// session reads one share of a topic. One load fills while the one before it
// commits. They land in order and none after a failure, so a cursor never
// passes a message that has not landed.
type session struct {
	*Lander
	topic   *Topic
	share   kafka.Share
	only    *stretch        // nil for all that comes
	landing context.Context // outlives the reading, so that what was fetched lands
	packers chan *messagePacker
	changed pipeline.Signal
	horizon recentHorizon

	mu      sync.Mutex
	cursors map[int32]detail.Cursor // as far as they are in a load
	breaker breaker
	filling *fillingLoad
	ended   bool
}

type fillingLoad struct {
	*landing
	adding sync.WaitGroup
}

// stretch is the part of a topic between an account's cursors and some ends.
type stretch struct {
	from detail.Source
	ends map[int32]int64
	read detail.Tally // of it so far
}

// read lands a share until ctx ends, or only a stretch of it.
func (l *Lander) read(ctx context.Context, t *Topic, share kafka.Share, only *stretch) error {
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	landing, stopLanding := context.WithCancel(context.WithoutCancel(ctx))
	defer stopLanding()
	s := &session{Lander: l, topic: t, share: share, only: only, landing: landing}
	committed := make(chan error)
	go func() {
		err := pipeline.Guard(s.commitLoads)
		stopReading()
		stopLanding()
		committed <- err
	}()

	err := pipeline.Guard(func() error { return s.read(reading) })
	s.mu.Lock()
	s.ended = true
	s.mu.Unlock()
	s.changed.Raise()
	commitErr := <-committed
	if s.filling != nil {
		s.filling.abort()
	}
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	if errors.Is(err, kafka.ErrOffsetGone) {
		err = fmt.Errorf("%w. Nothing was skipped. To go on without what is gone, run: roster replay --source %s --from earliest --force", err, t.Name)
	}
	return cmp.Or(commitErr, err)
}

func (s *session) read(ctx context.Context) error {
	t := s.topic
	state, stateErr := s.store.State(ctx)
	rules, rulesErr := s.rules(ctx)
	layout, err := t.Kafka.Describe(ctx)
	if err = cmp.Or(stateErr, rulesErr, err); err != nil {
		return err
	}
	only := cmp.Or(s.only, &stretch{from: state.Sources[t.Name]})
	had := only.from
	cursors, fresh, err := t.startingCursors(ctx, had, layout, s.share)
	if err != nil {
		return err
	}
	from := map[int32]int64{}
	for partition, cursor := range cursors {
		from[partition] = cursor.Next
	}
	_ = s.share.Commit(from) // in case a crash left the group behind; later commits report a failure
	s.cursors, s.breaker = cursors, newBreaker(t.MaxRejected, had.Tally)

	account, order := detail.Source{Kind: detail.Kafka, Topic: t.Kafka.Name, TopicID: layout.ID}, newOrdering(rules.Schema.Order)
	s.packers = make(chan *messagePacker, s.options.Workers)
	for range s.options.Workers {
		p := &messagePacker{decoder: t.NewDecoder(), clock: s.Clock, onlyPartition: len(layout.Leaders) == 1}
		p.start(s.Lander, t.Name, account, rules, order)
		s.packers <- p
	}
	if len(had.Cursors) == 0 {
		account.Partitions = int32(len(layout.Leaders))
	}
	if account.Cursors = fresh; len(fresh) > 0 {
		if err := s.landTogether(ctx, &queued{parcel: &parcel{source: t.Name, account: account}, arrived: time.Now()}); err != nil {
			return err
		}
	}
	t.update(func() { clear(t.problems) })
	if len(from) == 0 {
		t.Report(WholeSource, nil)
	}
	reading := kafka.Reading{Layout: layout, From: from, Until: only.ends, Bytes: t.FetchBytes, Take: s.take, Report: t.Report}
	if !t.Priority {
		reading.Wait = s.awaitRoom
	}
	return t.Kafka.Read(ctx, reading)
}

func (s *session) awaitRoom(ctx context.Context) error {
	if !s.options.Downstream.Behind() {
		return nil
	}
	s.topic.update(func() { s.topic.waiting++ })
	defer s.topic.update(func() { s.topic.waiting-- })
	return s.options.Downstream.AwaitRoom(ctx)
}

func (s *session) take(chunk *kafka.Chunk) (err error) {
	if s.topic.noteEnd(chunk.Partition, chunk.End); chunk.Next == chunk.From {
		return nil
	}
	horizon, err := s.horizon.of(s.landing, s.store)
	if err != nil {
		return err
	}
	p := <-s.packers
	p.mapper.SetHorizon(horizon)
	defer func() {
		if err != nil { // what it holds belongs to no other partition
			p.table.Reset()
			p.parcel.reset()
			p.messages = nil
		}
		s.packers <- p
	}()
	s.mu.Lock()
	p.partition, p.cursor = chunk.Partition, s.cursors[chunk.Partition]
	s.mu.Unlock()
	err = chunk.Each(func(m *kafka.Message) error {
		if err := p.take(m); err != nil {
			return cmp.Or(s.flush(p, m.Offset), err)
		}
		if p.full() {
			return s.flush(p, m.Offset+1)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.flush(p, chunk.Next)
}

// flush adds what the packer holds to the load, with the cursor moved to next.
func (s *session) flush(p *messagePacker, next int64) error {
	defer p.parcel.reset()
	if err := p.seal(); err != nil {
		return err
	}
	p.cursor.Next, p.cursor.Reached = next, max(p.cursor.Reached, next)
	p.parcel.account.Cursors = map[int32]detail.Cursor{p.partition: p.cursor}
	load, err := s.admit(&p.parcel)
	if err != nil {
		return err
	}
	defer s.changed.Raise()
	defer load.adding.Done()
	return load.add(s.landing, &p.parcel)
}

// admit returns the load that a parcel is to be added to, once it has room.
func (s *session) admit(p *parcel) (load *fillingLoad, err error) {
	waitErr := s.changed.Until(s.landing, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.filling != nil && s.filling.noticeSoFar().Rows >= loadRows {
			return false
		}
		if err = s.breaker.check(p); err == nil && s.filling == nil {
			err = s.openLoad()
		}
		if err == nil {
			maps.Copy(s.cursors, p.account.Cursors)
			load = s.filling
			load.adding.Add(1)
		}
		return true
	})
	return load, cmp.Or(waitErr, err)
}

func (s *session) openLoad() error {
	arrived, shares := time.Now(), int64(s.options.Workers)
	if s.topic.Priority {
		shares = 0
	} else if err := s.options.Budget.writers.Acquire(s.landing, shares); err != nil {
		return err
	}
	load, err := s.open(s.landing, arrived, shares)
	if err == nil {
		s.filling = &fillingLoad{landing: load}
	}
	return err
}

func (s *session) commitLoads() error {
	for {
		_ = s.changed.UntilDue(s.landing, s.due) // that context ends only after this returns
		s.mu.Lock()
		load := s.filling
		s.filling = nil
		s.mu.Unlock()
		if s.changed.Raise(); load == nil {
			return nil
		}
		load.adding.Wait()
		if err := load.finish(s.landing); err != nil {
			return err
		}
		if s.only != nil {
			s.only.read = s.only.read.Plus(load.commit.Tally)
		}
		next := map[int32]int64{}
		for partition, cursor := range load.commit.Accounts[s.topic.Name].Cursors {
			next[partition] = cursor.Next
		}
		if err := s.share.Commit(next); err != nil {
			s.topic.Log.Warn("the rows have landed, but the group's offsets could not be committed", "cause", err)
		}
		if rejected := load.commit.Tally.Rejected; rejected > 0 {
			s.topic.Log.Warn(`messages were rejected; "roster rejects" lists them`, "count", rejected)
		}
	}
}

func (s *session) due() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return time.Now()
	}
	if s.filling == nil {
		return time.Time{}
	}
	n := s.filling.noticeSoFar()
	if s.topic.Priority || n.Rows >= loadRows || len(n.Paused)+len(n.Deleted) > 0 {
		return n.Arrived
	}
	return n.Arrived.Add(s.options.Linger)
}
