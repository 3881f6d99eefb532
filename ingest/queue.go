package ingest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// queue lands small parcels. Those that arrive during one commit share the next,
// so the rate of requests is not bound by the rate of syncs.
type queue struct {
	turn    sync.Mutex // held by whoever commits
	mu      sync.Mutex
	waiting []*queued
}

type queued struct {
	*parcel
	arrived time.Time
	done    bool // guarded by turn, like err
	err     error
	load    detail.LoadID
}

// land returns once the parcel is durable. A caller that has left still lands
// it, since others' parcels may be with it.
func (q *queue) land(ctx context.Context, l *Lander, p *parcel, arrived time.Time) (detail.LoadID, error) {
	ctx, own := context.WithoutCancel(ctx), &queued{parcel: p, arrived: arrived}
	q.mu.Lock()
	q.waiting = append(q.waiting, own)
	q.mu.Unlock()

	q.turn.Lock()
	defer q.turn.Unlock()
	if own.done {
		return own.load, own.err
	}
	q.mu.Lock()
	group := q.waiting
	q.waiting = nil
	q.mu.Unlock()
	err := l.landTogether(ctx, group...)
	for _, member := range group {
		// One that cannot land must not take the others with it.
		if member.done, member.err = true, err; len(group) > 1 && errors.Is(err, roster.ErrInput) {
			member.err = l.landTogether(ctx, member)
		}
	}
	return own.load, own.err
}

func (l *Lander) landTogether(ctx context.Context, group ...*queued) error {
	landing, err := l.open(ctx, group[0].arrived, 0)
	if err != nil {
		return err
	}
	for _, member := range group {
		_ = landing.add(ctx, member.parcel) // finish reports it
		member.load = landing.stage.ID()
	}
	return landing.finish(ctx)
}
