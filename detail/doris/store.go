// Package doris is the detail store in Apache Doris, which many processes share.
//
// Every load is first put in a staging table by Stream Load. One write to the
// journal commits it, and it is then copied into the merge-on-write tables by
// statements that anyone may repeat. docs/doris.md gives the design, and says
// what has not been tried on a live cluster.
package doris

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/roster/roster/detail"
)

// Store implements detail.Shared.
type Store struct {
	session // for streaming
	dataset string

	ids     idBlock
	account ownAccount
	ledgers sharedRead
	stamp   atomic.Uint64 // the highest that was read or written
	term    atomic.Uint64 // the number of the last lease for exporting

	tidying          sync.Mutex
	tidied, archived time.Time
}

var _ detail.Shared = (*Store)(nil)

func (c *Cluster) store(l listing) *Store {
	return &Store{session: session{Cluster: c, workload: c.stream, prefix: l.prefix}, dataset: l.name, ledgers: sharedRead{turn: semaphore.NewWeighted(1)}}
}

// bulk is the session for work that must not hold up streaming.
func (s *Store) bulk() session {
	return session{Cluster: s.Cluster, workload: s.rebuild, prefix: s.prefix}
}

// Close implements detail.Store. The cluster stays connected.
func (s *Store) Close() error { return nil }

// claimName keeps each store's claims apart.
func (s *Store) claimName(name string) string { return s.prefix + " " + name }

// Hold implements detail.Shared.
func (s *Store) Hold(ctx context.Context, name string, work func(context.Context, detail.Lease) error) error {
	return s.hold(ctx, s.claimName(name), func(ctx context.Context, l *lease) error {
		if name == detail.Export {
			s.term.Store(l.own.number)
		}
		return work(ctx, l)
	})
}

// Frozen implements detail.Shared. A store is replaced before it thaws, so the
// questions come in this order.
func (s *Store) Frozen(ctx context.Context) (bool, error) {
	claims, err := s.claims(ctx, s.claimName(detail.Freeze))
	if err != nil {
		return false, err
	}
	_, frozen := s.holder(claims)
	l, err := s.listing(ctx, s.dataset)
	if err == nil && l.prefix != s.prefix {
		err = detail.ErrReplaced
	}
	return frozen, err
}

// nextStamp is about the server's time in nanoseconds, and above every stamp seen.
func (s *Store) nextStamp() uint64 {
	s.sawStamp(uint64(s.now().UnixNano()))
	return s.stamp.Add(1)
}

func (s *Store) sawStamp(stamp uint64) {
	for had := s.stamp.Load(); had < stamp && !s.stamp.CompareAndSwap(had, stamp); {
		had = s.stamp.Load()
	}
}

// A process takes load ids in blocks, one for each claimed number. So an id tells
// the second in which its block was taken, and later loads mostly have higher ones.
const (
	blockIDs  = 1000
	blockLife = time.Minute
)

type idBlock struct {
	sync.Mutex
	next, end detail.LoadID
	taken     time.Time
}

func firstIDAt(t time.Time) detail.LoadID { return detail.LoadID(t.Unix()) * blockIDs }

func (s *Store) nextID(ctx context.Context) (detail.LoadID, error) {
	b := &s.ids
	b.Lock()
	defer b.Unlock()
	if b.next == b.end || time.Since(b.taken) > blockLife {
		number, err := s.claimNumber(ctx, s.claimName("loads"))
		if err != nil {
			return 0, err
		}
		b.next, b.end, b.taken = detail.LoadID(number)*blockIDs, detail.LoadID(number+1)*blockIDs, time.Now()
	}
	b.next++
	return b.next - 1, nil
}
