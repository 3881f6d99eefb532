package doris

import (
	"cmp"
	"context"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
)

// Raise implements detail.Store. The sequence column keeps the higher horizon.
func (s *Store) Raise(ctx context.Context, h detail.Horizon) error {
	var lines journalLines
	stamp := s.nextStamp()
	lines.add(horizonRow, 0, roster.Order{Seq: h.Seq, Tie: stamp}, stamp, h)
	return s.write(ctx, lines)
}

// expiry is how far the dropping of removals has come. No write can depend on
// another row, so a horizon takes effect over two rounds, each as long as a load or
// a bookmark may live: the first bars older adds, and the second drops.
type expiry struct {
	Round uint64    `json:"round"`
	Began time.Time `json:"began"`
	// Seen is the horizon when the round began. Commits refuse adds below Barred.
	Seen   uint64 `json:"seen"`
	Barred uint64 `json:"barred"`
	// Dropped is the Barred of the last round that has dropped all it could.
	Dropped uint64 `json:"dropped"`
}

const expiryRound = stageLife + time.Hour

// checkHorizon comes before the commit. A round is far longer than the age of the
// ledger that it goes by, so it mostly needs no query.
func (st *stage) checkHorizon(ctx context.Context, e entry) (err error) {
	l, least := st.store.ledgers.latest.Load(), st.rest.adds.least
	if l == nil || st.store.now().Sub(l.asked) > time.Minute {
		if l, err = st.store.ledger(ctx); err != nil {
			return err
		}
	}
	if e.Stamp != nil {
		least = e.Stamp.Seq
	}
	if st.rest.adds.any && least < l.expiry.Barred {
		return detail.Overtaken()
	}
	return nil
}

// adds sums up the Seq of some member rows that are not removals.
type adds struct {
	any   bool
	least uint64
}

func (a adds) plus(b adds) adds {
	if !a.any || b.any && b.least < a.least {
		return b
	}
	return a
}

// expire ends a round that is due. Several processes may do so at once.
func (s *Store) expire(ctx context.Context) error {
	l, err := s.ledger(ctx)
	was := l.expiry
	if err != nil || l.horizon.Seq == was.Dropped || s.now().Sub(was.Began) < expiryRound {
		return err
	}
	next := expiry{Round: was.Round + 1, Seen: l.horizon.Seq, Barred: was.Seen, Dropped: was.Dropped}
	if was.Barred > was.Dropped {
		wanted, err := s.leastWantedLoad(ctx, was)
		if err != nil || wanted == 0 {
			return err
		}
		if err := s.dropRemovals(ctx, dropping{Below: roster.Order{Seq: was.Barred}, Wanted: wanted}); err != nil {
			return err
		}
		if wanted >= firstIDAt(was.Began) {
			next.Dropped = was.Barred
		}
	}
	var lines journalLines
	next.Began = s.now()
	lines.add(expiryRow, 0, turn(next.Round), s.nextStamp(), next)
	return s.write(ctx, lines)
}

// leastWantedLoad returns the least id of a load whose removals an export or a
// bookmark may yet need. It is 0 while a load from before the round is still entering,
// since that may have adds which only a removal outranks.
func (s *Store) leastWantedLoad(ctx context.Context, round expiry) (detail.LoadID, error) {
	wanted := firstIDAt(round.Began) + blockIDs
	entries, entriesErr := s.unexported(ctx, entryFilter{})
	for _, e := range entries {
		if e.phase == enteringPhase && e.ID < wanted {
			return 0, entriesErr
		}
	}
	dayAgo := detail.Bookmark{Mark: uint64(s.now().Add(-expiryRound).UnixNano())}
	recent, recentErr := column(ctx, s.session, statement{"loads since", dayAgo}, (*row).loadID)
	if len(recent) > 0 {
		wanted = min(wanted, recent[0])
	}
	l, err := s.ledger(ctx)
	for _, since := range l.Held {
		wanted = min(wanted, since)
	}
	return wanted, cmp.Or(entriesErr, recentErr, err)
}

// dropping fills the statements that drop removals.
type dropping struct {
	reading
	Below  roster.Order
	Wanted detail.LoadID
}

func (s *Store) dropRemovals(ctx context.Context, d dropping) error {
	via, planner := s.bulk(), bigitem.NewPlanner(bigitem.Limits{Items: sliceRows, Rows: sliceRows})
	err := via.counts(ctx, reading{Every: coarseSampling}, detail.AllItems(), planner.Add)
	for _, task := range planner.Tasks() {
		if err != nil {
			break
		}
		err = detail.Splitting(task.Span, func(span roster.Span) error {
			d.reading = readingOf(boxesOf(span), nil)
			err := via.cutting().insert(ctx, statement{"drop counts of removals", d}, newLabel())
			if err == nil {
				err = via.cutting().insert(ctx, statement{"drop removals", d}, newLabel())
			}
			return via.orCut(ctx, span, nil, err)
		})
	}
	return err
}
