package doris

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

const (
	// stageBytes is the text that a load's writers hold between them, and requestBytes
	// the most in one request. Each request adds a version to every staged tablet.
	stageBytes   = 128 << 20
	requestBytes = 32 << 20
	// stageLife is how long a load may take to commit. Tidy drops its rows after twice that.
	stageLife = 24 * time.Hour
	// maxNoticed bounds the items that a journal entry names for the fast lane.
	maxNoticed = 1000
)

type stage struct {
	store *Store
	id    detail.LoadID
	scope detail.Replace
	begun time.Time

	mu   sync.Mutex
	rest encoder // what closed writers left unsent, and the sum of their kinds and rows
	// litter means that rows may be staged which no journal entry will ever name.
	litter bool
}

// Begin implements detail.Store.
func (s *Store) Begin(ctx context.Context, scope detail.Replace) (detail.Stage, error) {
	id, err := s.nextID(ctx)
	if err != nil {
		return nil, err
	}
	return &stage{store: s, id: id, scope: scope, begun: time.Now()}, nil
}

func (st *stage) ID() detail.LoadID { return st.id }

type writer struct {
	*stage
	encoder
	limit int
}

func (st *stage) Writer(of int) detail.Writer {
	return &writer{stage: st, limit: min(requestBytes, stageBytes/of)}
}

func (w *writer) Write(ctx context.Context, b *roster.Batch) error {
	if len(w.text) > w.limit/16 && cap(w.text) < w.limit { // not a small load, so it grows once
		w.text = append(make([]byte, 0, w.limit+w.limit/8), w.text...)
	}
	if err := cmp.Or(ctx.Err(), w.addBatch(b, uint64(w.id), w.scope == detail.ReplaceItems)); err != nil || len(w.text) < w.limit {
		return err
	}
	return w.send(ctx, w.store.bulk(), &w.encoder)
}

// Close leaves a small remainder to the commit, so that a small load is one request.
func (w *writer) Close(ctx context.Context) error {
	w.mu.Lock()
	rest := &w.rest
	rest.adds = rest.adds.plus(w.adds)
	if rest.kinds, rest.rows = rest.kinds|w.kinds, rest.rows+w.rows; len(rest.text)+len(w.text) <= requestBytes {
		rest.text, w.text = append(rest.text, w.text...), nil
	}
	w.mu.Unlock()
	return w.send(ctx, w.store.bulk(), &w.encoder)
}

func (st *stage) send(ctx context.Context, via session, e *encoder) error {
	if len(e.text) == 0 {
		return nil
	}
	st.mu.Lock()
	st.litter = true
	st.mu.Unlock()
	err := via.load(ctx, "staged", fmt.Sprint(stagedColumns, ",`load_id`=", st.id), e.text)
	e.text = e.text[:0]
	return err
}

// Abort leaves to Tidy what it cannot drop soon.
func (st *stage) Abort() {
	if st.litter {
		st.litter = false
		ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
		defer cancel()
		_ = st.store.execOnce(ctx, statement{"drop staged", []detail.LoadID{st.id}}, "")
	}
}

func (st *stage) Commit(ctx context.Context, c detail.Commit) (detail.Load, error) {
	defer st.Abort()
	s, e := st.store, st.seal(c)
	if time.Since(st.begun) > stageLife {
		return e.Load, fmt.Errorf("the load has taken longer than the limit of %v; load it in parts", stageLife)
	}
	via := s.sessionFor(e)
	if err := st.send(ctx, via, &st.rest); err != nil {
		return e.Load, err
	}
	if err := cmp.Or(st.checkNames(ctx, via, e), st.checkHorizon(ctx, e)); err != nil {
		return e.Load, err
	}
	if c.Check != nil {
		if err := s.preview(ctx, e, c.Check); err != nil {
			return e.Load, err
		}
	}
	lines, err := s.proposeSchema(ctx, st.id, c.Schema)
	if err != nil {
		return e.Load, err
	}
	st.litter = false
	if err = s.commit(ctx, e, c, lines); err == nil {
		err = s.enter(ctx, e)
	}
	if err == nil {
		err = s.awaitThaw(ctx)
	}
	if err != nil && !errors.Is(err, detail.ErrReplaced) {
		err = fmt.Errorf("%w; %w", err, detail.ErrInDoubt)
	}
	return e.Load, err
}

// seal stages what only the commit knows, and returns the journal's entry.
func (st *stage) seal(c detail.Commit) entry {
	floors, rest := c.Floors, &st.rest
	e := entry{Load: detail.Load{ID: st.id, Sources: c.Sources, Actor: c.Actor, Tally: c.Tally, Streamed: c.Streamed, Notice: c.Notice}, Rows: rest.rows}
	if n := &e.Notice; len(n.Paused) > maxNoticed || len(n.Deleted) > maxNoticed {
		n.Paused, n.Deleted = n.Paused[:min(len(n.Paused), maxNoticed)], n.Deleted[:min(len(n.Deleted), maxNoticed)]
		n.Hurry, n.OnlyUrgent = true, false
	}
	if st.scope != detail.ReplaceNothing {
		e.Stamp, floors = &c.Stamp, map[string]roster.Order{}
		for _, dim := range c.FloorDims {
			if st.scope == detail.ReplaceAll {
				floors[dim] = c.Stamp
			} else {
				rest.add(stampKind, 0, 0, dim, c.Stamp, nil)
			}
		}
	}
	for dim, order := range floors {
		rest.add(coverKind, allItems, 0, dim, order, nil)
	}
	e.Kinds, e.Sweeping = rest.kinds, len(floors) > 0
	return e
}

// checkNames looks among the staged names first, since names move on from there.
func (st *stage) checkNames(ctx context.Context, via session, e entry) error {
	for _, name := range []string{"staged name clash", "stored name clash"} {
		if !e.Kinds.has(nameKind) {
			break
		}
		err := via.each(ctx, statement{name, entering{Load: st.id}}, func(r *row) error { return roster.Clash(r.number(0), r.text(1), r.text(2)) })
		if err != nil {
			return err
		}
	}
	return nil
}

// proposeSchema returns the line that makes a load's schema the store's, if it adds
// anything. Of two processes that decide it differently, at least one is refused.
func (s *Store) proposeSchema(ctx context.Context, id detail.LoadID, schema roster.Schema) (accept journalLines, err error) {
	l, err := s.ledger(ctx)
	if err != nil {
		return accept, err
	}
	extended, err := l.schema.Extend(schema)
	if err != nil || extended.Order == l.schema.Order && extended.Items == l.schema.Items && maps.Equal(extended.Dims, l.schema.Dims) {
		return accept, err
	}
	line := func(state int) (lines journalLines) {
		lines.add(schemaRow, id, turn(state), s.nextStamp(), schema)
		return lines
	}
	if err = s.write(ctx, line(proposed)); err == nil {
		l, err = s.ledger(ctx)
	}
	if err == nil {
		extended = l.schema
		for _, other := range l.proposals {
			if extended, err = extended.Extend(other); err != nil {
				break
			}
		}
	}
	if err != nil {
		return accept, errors.Join(err, s.write(context.WithoutCancel(ctx), line(withdrawn)))
	}
	return line(accepted), nil
}

// commit is the one write that decides a load: its entry, its schema and its account.
func (s *Store) commit(ctx context.Context, e entry, c detail.Commit, lines journalLines) error {
	own := &s.account
	own.Lock()
	defer own.Unlock()
	if time.Since(own.opened) > blockLife {
		id, err := s.nextID(ctx)
		if err != nil {
			return err
		}
		own.id, own.opened, own.account = id, time.Now(), account{}
	}
	stamp := s.nextStamp()
	own.account = own.plus(accountOf(c, stamp))
	lines.add(entryRow, e.ID, turn(enteringPhase), stamp, e)
	lines.add(accountRow, own.id, turn(own.Loads), stamp, own.account)
	err := s.write(ctx, lines)
	if err != nil {
		own.opened = time.Time{}
	}
	return err
}

// awaitThaw comes after the commit: whoever freezes the store later will see the load.
func (s *Store) awaitThaw(ctx context.Context) error {
	for {
		if frozen, err := s.Frozen(ctx); err != nil || !frozen {
			return err
		}
		if !pipeline.Sleep(ctx, 200*time.Millisecond) {
			return ctx.Err()
		}
	}
}
