package ingest

import (
	"cmp"
	"context"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/detail"
)

// Settled accounts for a retry or a discard of rejected rows.
type Settled struct {
	Landed    uint64 `json:"landed"`
	Discarded uint64 `json:"discarded"`
	Left      uint64 `json:"left"` // still rejected
	// FileRows are among those left. They are mended by loading a corrected file.
	FileRows uint64 `json:"file_rows"`
	// Unknown are among those left too. Their source is not set up any more.
	Unknown uint64 `json:"unknown_source"`
}

// Retry decodes the chosen dead letters again, as their topics are now set up.
// Each keeps the order that it first had, so it undoes nothing that came later.
// No other Retry or Discard may be running.
func (l *Lander) Retry(ctx context.Context, decoders map[string]adapter.MessageDecoder, choose func(*roster.Reject) bool) (settled Settled, err error) {
	rules, err := l.rules(ctx)
	if err != nil {
		return settled, err
	}
	order, bySource := newOrdering(rules.Schema.Order), map[string]*messagePacker{}
	for name, decoder := range decoders {
		bySource[name] = &messagePacker{decoder: decoder, clock: l.Clock}
		bySource[name].start(l, name, detail.Source{}, rules, order)
	}
	err = l.settle(ctx, choose, func(r *roster.Reject, add func(*parcel) error) error {
		p := bySource[r.Source]
		switch {
		case r.Message == nil:
			settled.Left, settled.FileRows = settled.Left+1, settled.FileRows+1
			return nil
		case p == nil:
			settled.Left, settled.Unknown = settled.Left+1, settled.Unknown+1
			return nil
		}
		defer p.parcel.reset()
		m := &kafka.Message{Offset: r.Message.Offset, Time: r.Message.Time, Key: r.Message.Key, Value: r.Message.Bytes}
		if p.partition, p.cursor = r.Message.Partition, (detail.Cursor{Time: m.Time}); m.Value == nil {
			m.Value = []byte(r.Row)
		}
		if err := p.take(m); err != nil {
			return err
		}
		if err := p.seal(); err != nil {
			return err
		}
		tally := &p.parcel.account.Tally
		if tally.Landed == 0 { // even if it is now skipped: the mapping may be mistyped
			settled.Left++
			return nil
		}
		settled.Landed++
		*tally = unrejected(*tally)
		p.parcel.batch.Resolved = []uint64{r.Position}
		return add(&p.parcel)
	})
	return settled, err
}

// unrejected is the change to an account when a rejected message has another outcome.
func unrejected(outcome detail.Tally) detail.Tally {
	return outcome.Minus(detail.Tally{Read: 1, Rejected: 1})
}

// Discard forgets the chosen dead letters, and counts them as skipped.
func (l *Lander) Discard(ctx context.Context, choose func(*roster.Reject) bool) (settled Settled, err error) {
	err = l.settle(ctx, choose, func(r *roster.Reject, add func(*parcel) error) error {
		if r.Message == nil {
			settled.Left, settled.FileRows = settled.Left+1, settled.FileRows+1
			return nil
		}
		settled.Discarded++
		return add(discarding(r))
	})
	return settled, err
}

func discarding(r *roster.Reject) *parcel {
	return &parcel{
		source: r.Source, account: detail.Source{Tally: unrejected(detail.Tally{Read: 1, Skipped: 1})},
		batch: roster.Batch{Resolved: []uint64{r.Position}},
	}
}

// settle lands as one load what each chosen reject adds, and more parcels.
func (l *Lander) settle(ctx context.Context, choose func(*roster.Reject) bool, each func(r *roster.Reject, add func(*parcel) error) error, more ...*parcel) error {
	load, err := l.open(ctx, time.Now(), 0)
	if err != nil {
		return err
	}
	defer load.abort()
	err = l.store.Rejects(ctx, 0, func(r *roster.Reject) error {
		if !choose(r) {
			return nil
		}
		return each(r, func(p *parcel) error { return load.add(ctx, p) })
	})
	for _, p := range more {
		err = cmp.Or(err, load.add(ctx, p))
	}
	if err != nil || len(load.commit.Accounts) == 0 {
		return err
	}
	return load.finish(ctx)
}
