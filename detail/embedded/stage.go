package embedded

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// writerMemory is the most that one writer sorts at a time. A larger buffer
// falls out of the cache and saves less in the merge than it costs.
const writerMemory = 64 << 20

// stage is a load that is being sorted into spills.
type stage struct {
	store *Store
	id    detail.LoadID
	scope detail.Replace

	mu     sync.Mutex
	spills []*spill
}

// Begin implements detail.Store.
func (s *Store) Begin(_ context.Context, scope detail.Replace) (detail.Stage, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastLoad++
	s.staging[s.lastLoad] = true
	return &stage{store: s, id: s.lastLoad, scope: scope}, nil
}

func (st *stage) ID() detail.LoadID { return st.id }

func (st *stage) Writer(of int) detail.Writer {
	return &writer{
		stage: st, buffers: st.store.buffers.Get(), memory: min(writerMemory, st.store.options.SortMemory/of),
		tableIndex: map[table]uint16{}, texts: map[table]*textBuffer{},
	}
}

func (st *stage) newSpill() *spill {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.spills = append(st.spills, st.store.newSpill())
	return st.spills[len(st.spills)-1]
}

func (st *stage) Abort() {
	for _, s := range st.spills {
		s.discard()
	}
	st.spills = nil
	st.store.mu.Lock()
	defer st.store.mu.Unlock()
	delete(st.store.staging, st.id)
}

func (st *stage) Commit(ctx context.Context, c detail.Commit) (detail.Load, error) {
	defer st.Abort()
	floors := c.Floors
	if st.scope == detail.ReplaceAll {
		floors = map[string]roster.Order{}
		for _, dim := range c.FloorDims {
			floors[dim] = c.Stamp
		}
	}
	load := detail.Load{ID: st.id, Sources: c.Sources, Actor: c.Actor, Tally: c.Tally, Sweeping: len(floors) > 0, Streamed: c.Streamed}
	err := st.land(ctx, c, floors, func(next *catalog, r *run) (err error) {
		state := &next.State
		if state.Schema, err = state.Schema.Extend(c.Schema); err != nil {
			return err
		}
		state.Position, state.HighestSeq = max(state.Position, c.Position), max(state.HighestSeq, c.HighestSeq)
		state.Loads, state.Tally = state.Loads+1, state.Tally.Plus(c.Tally)
		state.Sources = combine(state.Sources, c.Accounts, detail.Source.Plus)
		next.Floors = combine(next.Floors, floors, higher)
		next.LastLoad = max(next.LastLoad, st.id)
		r.Pending, r.LastLoad = &load, st.id
		return nil
	})
	if err == nil && c.Streamed {
		st.store.joinPending(ctx)
	}
	return load, err
}

func (st *stage) land(ctx context.Context, c detail.Commit, floors map[string]roster.Order, edit func(*catalog, *run) error) error {
	s := st.store
	if err := st.reduceSpills(ctx); err != nil {
		return err
	}
	b := st.builder(st.spills)
	if st.scope != detail.ReplaceNothing {
		b.stamp = &c.Stamp
	}
	if st.scope == detail.ReplaceItems {
		b.floorDims = c.FloorDims
	}
	hasNames, before := len(c.Schema.NameSpaces()) > 0, s.current()
	if hasNames {
		b.stored = s.lend(func(c *catalog) []*run { return c.Runs })
	}
	var bytes int64
	for _, spill := range st.spills {
		bytes += spill.bytes()
	}
	r, err := s.buildRun(ctx, b, bytes)
	if err != nil {
		return err
	}
	defer r.batch.Close()
	if c.Check != nil {
		err = st.preview(ctx, c, r, floors)
	}
	if err == nil && hasNames {
		s.naming.Lock()
		defer s.naming.Unlock()
		err = s.checkNamesSince(before, b.read, c.Schema.NameSpaces())
	}
	if err != nil {
		s.dropDraft(ctx, r)
		return err
	}
	return s.addRun(ctx, r, func(next *catalog) error { return edit(next, r.run) })
}

// checkNamesSince holds a load's names against those that landed while its run
// was being built. So a long build holds up no other load.
func (s *Store) checkNamesSince(before *catalog, load lender, dims []string) error {
	if s.current().State.Loads == before.State.Loads {
		return nil
	}
	return s.lend(func(now *catalog) []*run { return runsOutside(now.Runs, before.Runs) })(func(landed []part) error {
		return load(func(own []part) (err error) {
			for _, dim := range dims {
				t := table{dim, nameKind}
				err = cmp.Or(err, checkNames(openTexts(own, t, 0), openTexts(landed, t, 0)))
			}
			return err
		})
	})
}

// combine returns old with more merged in, and changes neither.
func combine[V any](old, more map[string]V, merge func(V, V) V) map[string]V {
	if len(more) == 0 {
		return old
	}
	all := map[string]V{}
	maps.Copy(all, old)
	for key, value := range more {
		all[key] = merge(all[key], value)
	}
	return all
}

func higher(a, b roster.Order) roster.Order {
	if a.Less(b) {
		return b
	}
	return a
}

// reduceSpills merges spills until one pass can read them all in bounded memory.
func (st *stage) reduceSpills(ctx context.Context) error {
	for fanIn := st.store.options.fanIn(); len(st.spills) > fanIn; {
		n := min(fanIn, len(st.spills)-fanIn+1)
		b := st.builder(st.spills[:n])
		b.staged = true
		out := st.newSpill()
		if err := b.build(ctx, out); err != nil {
			return err
		}
		if err := out.release(); err != nil {
			return err
		}
		for _, s := range st.spills[:n] {
			s.discard()
		}
		st.spills = slices.Delete(st.spills, 0, n)
	}
	return nil
}

func (st *stage) builder(spills []*spill) *builder {
	parts := make([]part, len(spills))
	for i, s := range spills {
		parts[i] = s
	}
	return &builder{
		workers: st.store.options.Workers, memory: st.store.options.SortMemory, spares: &st.store.merges,
		read: func(use func([]part) error) error { return use(parts) },
	}
}
