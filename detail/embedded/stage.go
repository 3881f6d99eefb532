package embedded

import (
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
	return &stage{store: s, id: detail.LoadID(s.lastLoad.Add(1)), scope: scope}, nil
}

func (st *stage) ID() detail.LoadID { return st.id }

func (st *stage) Writer(of int) detail.Writer {
	return &writer{
		stage: st, memory: min(writerMemory, st.store.options.SortMemory/of),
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
}

func (st *stage) Commit(ctx context.Context, c detail.Commit) (detail.Load, error) {
	defer st.Abort()
	s := st.store
	load := detail.Load{ID: st.id, Sources: c.Sources, Tally: c.Tally, Sweeping: st.scope == detail.ReplaceAll && len(c.FloorDims) > 0}
	if err := st.reduceSpills(ctx); err != nil {
		return load, err
	}
	b := st.builder(st.spills)
	if st.scope != detail.ReplaceNothing {
		b.stamp = &c.Stamp
	}
	if st.scope == detail.ReplaceItems {
		b.floorDims = c.FloorDims
	}
	if len(c.Schema.NameSpaces()) > 0 {
		// Names are checked against the store, so no others may land meanwhile.
		s.naming.Lock()
		defer s.naming.Unlock()
		b.stored = s.lend(func(c *catalog) []*run { return c.Runs })
	}
	var bytes int64
	for _, spill := range st.spills {
		bytes += spill.bytes()
	}
	return load, s.addRun(ctx, b, bytes, func(next *catalog, r *run) (err error) {
		if next.State.Schema, err = next.State.Schema.Extend(c.Schema); err != nil {
			return err
		}
		next.State.Position = max(next.State.Position, c.Position)
		next.State.HighestSeq = max(next.State.HighestSeq, c.HighestSeq)
		next.State.Loads++
		next.State.Tally = next.State.Tally.Plus(c.Tally)
		next.LastLoad = max(next.LastLoad, st.id)
		if r.Pending = &load; load.Sweeping {
			next.Floors = raiseFloors(next.Floors, c.FloorDims, c.Stamp)
		}
		return nil
	})
}

func raiseFloors(old map[string]roster.Order, dims []string, to roster.Order) map[string]roster.Order {
	raised := map[string]roster.Order{}
	maps.Copy(raised, old)
	for _, dim := range dims {
		if raised[dim].Less(to) {
			raised[dim] = to
		}
	}
	return raised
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
		workers: st.store.options.Workers, memory: st.store.options.SortMemory,
		read: func(use func([]part) error) error { return use(parts) },
	}
}
