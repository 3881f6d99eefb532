package ingest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// maxUrgentItems bounds those that a notice names. With more, the whole load hurries.
const maxUrgentItems = 10_000

// landing is a stream's load that is taking parcels, from several goroutines.
type landing struct {
	lander *Lander
	stage  detail.Stage
	shares int64 // of the budget, which it gives back

	mu     sync.Mutex
	idle   []detail.Writer
	commit detail.Commit
	notice detail.Notice
	err    error // once a parcel has failed, none may land
}

// open starts a landing that holds shares of the budget.
func (l *Lander) open(ctx context.Context, arrived time.Time, shares int64) (*landing, error) {
	stage, err := l.store.Begin(ctx, detail.ReplaceNothing)
	if err != nil {
		l.options.Budget.writers.Release(shares)
		return nil, err
	}
	return &landing{
		lander: l, stage: stage, shares: shares, notice: detail.Notice{Arrived: arrived, OnlyUrgent: true},
		commit: detail.Commit{Streamed: true, Accounts: map[string]detail.Source{}, Floors: map[string]roster.Order{}},
	}, nil
}

// add copies a parcel. Those of one partition are added in order.
func (l *landing) add(ctx context.Context, p *parcel) error {
	l.mu.Lock()
	if len(l.idle) == 0 {
		l.idle = append(l.idle, l.stage.Writer(shares))
	}
	writer := l.idle[len(l.idle)-1]
	l.idle = l.idle[:len(l.idle)-1]
	l.mu.Unlock()

	err := pipeline.Guard(func() error { return writer.Write(ctx, &p.batch) })

	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle, l.err = append(l.idle, writer), cmp.Or(l.err, err, l.account(p))
	return l.err
}

func (l *landing) account(p *parcel) (err error) {
	c := &l.commit
	if p.schema.Order != "" && (c.Schema.Order != p.schema.Order || !maps.Equal(c.Schema.Dims, p.schema.Dims)) {
		c.Schema, err = c.Schema.Extend(p.schema)
	}
	c.Tally, c.HighestSeq = c.Tally.Plus(p.account.Tally), max(c.HighestSeq, p.highestSeq)
	c.Accounts[p.source] = c.Accounts[p.source].Plus(p.account)
	for dim, floor := range p.floors {
		if c.Floors[dim].Less(floor) {
			c.Floors[dim] = floor
		}
	}
	l.notice = p.addTo(l.notice)
	return err
}

func (p *parcel) addTo(n detail.Notice) detail.Notice {
	n.OnlyUrgent = n.OnlyUrgent && p.onlyUrgent()
	return noticeAfter(n, &p.batch)
}

func noticeAfter(n detail.Notice, b *roster.Batch) detail.Notice {
	n.Rows += uint64(len(b.Item) + len(b.Floors) + len(b.Attrs))
	name := func(items *[]uint64, item uint64) {
		if len(n.Paused)+len(n.Deleted) < maxUrgentItems {
			*items = append(*items, item)
		} else {
			n.Hurry = true
		}
	}
	for _, a := range b.Attrs {
		if a.Paused {
			name(&n.Paused, a.Item)
		}
	}
	for _, f := range b.Floors {
		if f.Dim == "" {
			name(&n.Deleted, f.Item)
		}
	}
	return n
}

func (l *landing) noticeSoFar() detail.Notice {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.notice
}

// finish lands the load and announces it. No add may be running.
func (l *landing) finish(ctx context.Context) error {
	defer l.abort()
	var closing errgroup.Group
	for _, writer := range l.idle {
		closing.Go(func() error { return pipeline.Guard(func() error { return writer.Close(ctx) }) })
	}
	if err := cmp.Or(l.err, closing.Wait()); err != nil {
		return err
	}
	l.commit.Sources, l.commit.Position = slices.Sorted(maps.Keys(l.commit.Accounts)), l.lander.Clock.reserve(1)
	l.notice.Load = l.stage.ID()
	l.commit.Notice = l.notice
	if _, err := l.stage.Commit(ctx, l.commit); err != nil {
		return err
	}
	l.lander.options.Downstream.Notify(l.notice)
	return nil
}

// abort drops the load, unless it has landed. No add may be running.
func (l *landing) abort() {
	l.stage.Abort()
	l.lander.options.Budget.writers.Release(l.shares)
	l.shares = 0
}
