package ingest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/jsonl"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// smallBodyBytes is the size up to which a body waits in memory for a commit that
// it shares. A larger one is staged as a load of its own.
const smallBodyBytes = 256 << 10

// shareWait is how long a large body waits for memory before it is turned away.
const shareWait = time.Second

// Body is events in JSON Lines that land whole or not at all.
type Body struct {
	Text io.Reader
	// Items, if set, is told the items that the body touches.
	Items func(items []uint64)
	// Receipt, if set, is called once the body has been read and found good. What it
	// returns lands with the body.
	Receipt func(landed uint64) ([]byte, error)
	Clock   *Clock // default: the lander's
}

// Accepted accounts for a body that has landed.
type Accepted struct {
	detail.Tally
	Notice detail.Notice
}

// BadLine refuses a body. It matches roster.ErrInput.
type BadLine struct{ Reject roster.Reject }

func (b BadLine) Error() string { return fmt.Sprintf("line %d: %s", b.Reject.Line, b.Reject.Fault()) }

func (BadLine) Unwrap() error { return roster.ErrInput }

var packers pipeline.Pool[packer]

// bodyLanding is one body on its way in.
type bodyLanding struct {
	*Lander
	Body
	*packer
	accepted Accepted
	own      *landing // nil while the body is small
	admitted bool
}

// LandBody returns once a body is durable. Under back-pressure the error is
// ErrBusy, unless the body holds only pauses and deletes.
func (l *Lander) LandBody(ctx context.Context, body Body) (Accepted, error) {
	body.Clock = cmp.Or(body.Clock, l.Clock)
	b := &bodyLanding{Lander: l, Body: body, packer: packers.Get()}
	b.accepted.Notice = detail.Notice{Arrived: time.Now(), OnlyUrgent: true}
	rules, err := l.rules(ctx)
	now, clockErr := body.Clock.now()
	if err = cmp.Or(err, clockErr); err != nil {
		return Accepted{}, err
	}
	b.start(l, string(detail.HTTP), detail.Source{Kind: detail.HTTP}, rules, newOrdering(rules.Schema.Order))
	if err = b.read(ctx, now); err == nil && b.accepted.Landed > 0 {
		err = b.finish(ctx, now)
	}
	if b.own != nil {
		b.own.abort()
	}
	if cap(b.parcel.batch.Item) <= smallBodyBytes {
		packers.Put(b.packer)
	}
	return b.accepted, err
}

func (b *bodyLanding) read(ctx context.Context, now uint64) error {
	var lastLine uint64
	return jsonl.SplitEvents("body", b.Text, smallBodyBytes, func(part *adapter.Part, whole bool) error {
		defer part.Release()
		base := b.Body.Clock.place(lastLine, part.LastLine)
		lastLine = part.LastLine
		return part.Decode(&b.table, func() error {
			skipped := b.table.Skipped
			landed, err := b.pack(now, base)
			if rejects := b.parcel.batch.Rejects; len(rejects) > 0 {
				return BadLine{slices.MinFunc(rejects, func(x, y roster.Reject) int { return cmp.Compare(x.Line, y.Line) })}
			}
			tally := detail.Tally{Read: landed + skipped, Landed: landed, Skipped: skipped}
			b.accepted.Tally, b.parcel.account.Tally = b.accepted.Plus(tally), b.parcel.account.Tally.Plus(tally)
			if err != nil || whole {
				return err
			}
			return b.stage(ctx)
		})
	})
}

// admit applies back-pressure at the first event that is not urgent.
func (b *bodyLanding) admit() error {
	if b.Items != nil {
		b.Items(b.parcel.batch.Item)
		b.Items(b.parcel.batch.Mentions)
	}
	if b.accepted.Notice = b.parcel.addTo(b.accepted.Notice); b.admitted || b.accepted.Notice.OnlyUrgent {
		return nil
	}
	if b.options.Downstream.Behind() {
		return ErrBusy
	}
	b.admitted = true
	return nil
}

// stage moves the parcel to the body's own load.
func (b *bodyLanding) stage(ctx context.Context) (err error) {
	if err = b.admit(); err == nil && b.own == nil {
		b.own, err = b.open(ctx, b.accepted.Notice.Arrived, 0)
	}
	if err == nil && b.admitted && b.own.shares == 0 {
		brief, cancel := context.WithTimeout(ctx, shareWait)
		defer cancel()
		if b.options.Budget.writers.Acquire(brief, 1) != nil {
			return ErrBusy
		}
		b.own.shares = 1
	}
	if err != nil {
		return err
	}
	defer b.parcel.reset()
	return b.own.add(ctx, &b.parcel)
}

func (b *bodyLanding) finish(ctx context.Context, now uint64) (err error) {
	if b.own == nil {
		if err := b.admit(); err != nil {
			return err
		}
	}
	if b.parcel.account.Inputs = 1; b.Receipt != nil {
		receipt, err := b.Receipt(now)
		if err != nil {
			return err
		}
		b.parcel.batch.Receipts = []roster.Receipt{{Source: b.parcel.source, Position: now, JSON: receipt}}
	}
	switch n := &b.accepted.Notice; {
	case b.own != nil:
		_ = b.own.add(ctx, &b.parcel) // finish reports it
		n.Load, err = b.own.stage.ID(), b.own.finish(context.WithoutCancel(ctx))
	case n.OnlyUrgent:
		n.Load, err = b.urgent.land(ctx, b.Lander, &b.parcel, n.Arrived)
	default:
		n.Load, err = b.ordinary.land(ctx, b.Lander, &b.parcel, n.Arrived)
	}
	return err
}
