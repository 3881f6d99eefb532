package doris

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// What a row of the journal table is. They share the table so that one Stream Load
// can change several at once.
const (
	entryRow    = iota // a load
	schemaRow          // what a load adds to the schema
	accountRow         // a process's account
	totalRow           // the sum of the accounts below its turn
	progressRow        // the exporter's
	identityRow
	horizonRow
	expiryRow
)

var journalKinds = []string{"entry", "schema", "account", "total", "progress", "identity", "horizon", "expiry"}

// The turns of a schemaRow.
const (
	proposed = iota + 1
	accepted
	withdrawn
)

type identity struct {
	ID       string `json:"id"`
	Succeeds string `json:"succeeds,omitempty"`
	Meaning  string `json:"meaning,omitempty"`
	Moves    uint64 `json:"moves,omitempty"`
	// Position and Loads come from the store that this one follows.
	Position uint64 `json:"position,omitempty"`
	Loads    uint64 `json:"loads,omitempty"`
}

type progress struct {
	Version uint64                   `json:"version"`
	Held    map[uint64]detail.LoadID `json:"held,omitempty"`
	Pinned  uint64                   `json:"pinned,omitempty"`
}

// ledger is all of the journal table but its entries, as one query saw it.
type ledger struct {
	identity
	progress
	asked      time.Time
	term, mark uint64 // of the progress
	pending    int
	schema     roster.Schema
	proposals  map[detail.LoadID]roster.Schema
	horizon    detail.Horizon
	expiry     expiry

	total       account
	foldedBelow detail.LoadID
	accounts    map[detail.LoadID]account
}

// journalLines are rows that are written together.
type journalLines struct{ text []byte }

func (j *journalLines) add(kind int, id detail.LoadID, turn roster.Order, stamp uint64, body any) {
	text, _ := json.Marshal(body) // only strings and integers
	j.text = appendLine(j.text, kind, id, formatOrder(turn), stamp, string(text))
}

func turn[N int | uint64 | detail.LoadID](n N) roster.Order { return roster.Order{Tie: uint64(n)} }

func (s *Store) write(ctx context.Context, j journalLines) error {
	return s.load(ctx, "journal", "`kind`,`id`,`turn`,`stamp`,`body`", j.text)
}

// sharedRead lets callers that arrive during one query share the next, or its failure.
type sharedRead struct {
	turn     *semaphore.Weighted
	begun    atomic.Uint64
	done     uint64 // the query that last and err are from
	last     *ledger
	err      error
	failedAt time.Time
	latest   atomic.Pointer[ledger] // that was read whole; it needs no turn
}

// ledger reflects every write that had returned before the call. It must not be changed.
func (s *Store) ledger(ctx context.Context) (*ledger, error) {
	shared := &s.ledgers
	arrived, called := shared.begun.Load(), time.Now()
	if shared.turn.Acquire(ctx, 1) != nil {
		return new(ledger), context.Cause(ctx)
	}
	defer shared.turn.Release(1)
	if shared.done > arrived || shared.err != nil && shared.failedAt.After(called) {
		return shared.last, shared.err
	}
	number := shared.begun.Add(1)
	l := &ledger{asked: s.now(), proposals: map[detail.LoadID]roster.Schema{}, accounts: map[detail.LoadID]account{}}
	err := s.each(ctx, statement{name: "state"}, func(r *row) error {
		s.sawStamp(r.number(3))
		r.err = l.take(r, s.now())
		return nil
	})
	maps.DeleteFunc(l.accounts, func(id detail.LoadID, _ account) bool { return id < l.foldedBelow })
	if err == nil {
		shared.latest.Store(l)
	}
	if ctx.Err() == nil {
		shared.done, shared.last, shared.err, shared.failedAt = number, l, err, time.Now()
	}
	return l, err
}

func (l *ledger) take(r *row, now time.Time) (err error) {
	id, turn, stamp, body := r.loadID(1), r.order(2), r.number(3), r.cells[4]
	switch r.number(0) {
	case entryRow:
		l.pending = int(id)
	case schemaRow:
		var schema roster.Schema
		if err = json.Unmarshal(body, &schema); err == nil && turn.Tie == accepted {
			l.schema, err = l.schema.Extend(schema)
		} else if turn.Tie == proposed && now.Sub(time.Unix(0, int64(stamp))) < accountLife {
			l.proposals[id] = schema
		}
	case accountRow:
		var a account
		err = json.Unmarshal(body, &a)
		l.accounts[id] = a
	case totalRow:
		l.foldedBelow, err = detail.LoadID(turn.Tie), json.Unmarshal(body, &l.total)
	case progressRow:
		l.term, l.mark, err = turn.Seq, stamp, json.Unmarshal(body, &l.progress)
	case identityRow:
		err = json.Unmarshal(body, &l.identity)
	case horizonRow:
		err = json.Unmarshal(body, &l.horizon)
	case expiryRow:
		err = json.Unmarshal(body, &l.expiry)
	}
	if err == nil {
		err = r.err
	}
	return err
}

// sumBelow adds to the total the accounts with lower ids.
func (l *ledger) sumBelow(limit detail.LoadID) account {
	sum := l.total
	for _, id := range slices.Sorted(maps.Keys(l.accounts)) {
		if id < limit {
			sum = sum.plus(l.accounts[id])
		}
	}
	return sum
}

func (l *ledger) state() detail.State {
	sum := l.sumBelow(detail.LoadID(roster.MaxID))
	return detail.State{
		ID: l.ID, Succeeds: l.Succeeds, Meaning: l.Meaning, Moves: l.Moves, Schema: l.schema, Version: l.Version, Held: l.Held, Pinned: l.Pinned, Pending: l.pending,
		Position: max(sum.Position, l.Position), HighestSeq: sum.HighestSeq, Loads: sum.Loads + l.Loads, Tally: sum.Tally, Sources: sum.Sources, Horizon: l.horizon,
	}
}

// State implements detail.Store.
func (s *Store) State(ctx context.Context) (detail.State, error) {
	l, err := s.ledger(ctx)
	if err == nil && l.ID == "" {
		err = roster.Corruptf("%s: the table %s has been emptied", s.address, tableName(s.prefix, "journal"))
	}
	return l.state(), err
}

func (s *Store) rewriteIdentity(ctx context.Context, edit func(*identity, *progress, detail.State)) error {
	l, err := s.ledger(ctx)
	if err != nil {
		return err
	}
	own, exported, stamp := l.identity, l.progress, s.nextStamp()
	edit(&own, &exported, l.state())
	var lines journalLines
	lines.add(identityRow, 0, turn(stamp), stamp, own)
	lines.add(progressRow, 0, roster.Order{Seq: l.term, Tie: stamp}, stamp, exported)
	return s.write(ctx, lines)
}

// Succeed implements detail.Store.
func (s *Store) Succeed(ctx context.Context, other detail.State) error {
	return s.rewriteIdentity(ctx, func(own *identity, exported *progress, _ detail.State) {
		own.Succeeds, own.Meaning, own.Position, exported.Version = other.ID, other.Meaning, max(own.Position, other.Position), other.Version
	})
}

// Become implements detail.Store.
func (s *Store) Become(ctx context.Context, other detail.State) error {
	if err := s.Raise(ctx, other.Horizon); err != nil {
		return err
	}
	return s.rewriteIdentity(ctx, func(own *identity, exported *progress, now detail.State) {
		own.ID, own.Succeeds, own.Loads, exported.Version = other.ID, other.Succeeds, own.Loads+other.Loads-now.Loads, other.Version
		own.Moves = other.Moves + 1
	})
}
