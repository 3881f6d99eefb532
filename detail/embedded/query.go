package embedded

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// query is one goroutine's consistent view: its iterator pins the catalog's
// runs, even if Tidy drops them.
type query struct {
	store   *Store
	catalog *catalog
	iter    *pebble.Iterator
	key     []byte
}

func (s *Store) query() (*query, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	iter, err := s.db.NewIter(nil)
	return &query{store: s, catalog: s.catalog, iter: iter}, s.describe(err)
}

// moment is a query that only lends its view to others.
type moment struct {
	mu   sync.Mutex
	view *query
}

// Now implements detail.Store.
func (s *Store) Now(context.Context) (detail.Moment, error) {
	view, err := s.query()
	return &moment{view: view}, err
}

func (m *moment) Close() { m.view.close() }

func (s *Store) queryAt(at detail.Moment) (*query, error) {
	m, ok := at.(*moment)
	if !ok {
		return s.query()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	iter, err := m.view.iter.Clone(pebble.CloneOptions{})
	return &query{store: s, catalog: m.view.catalog, iter: iter}, s.describe(err)
}

// close has nothing to report: every read has returned its own error.
func (q *query) close() { _ = q.iter.Close() }

func (q *query) parts(runs []*run) []part {
	parts := make([]part, len(runs))
	for i, r := range runs {
		parts[i] = runPart{r, q}
	}
	return parts
}

// lend lends the runs that pick chooses from the catalog of the moment.
func (s *Store) lend(pick func(*catalog) []*run) lender {
	return func(use func([]part) error) error {
		q, err := s.query()
		if err != nil {
			return err
		}
		defer q.close()
		return use(q.parts(pick(q.catalog)))
	}
}

// selected is the runs of a query, split by a selection.
type selected struct {
	catalog             *catalog
	all, chosen, others []part
}

func (s *Store) read(selection detail.Selection, use func(selected) error) error {
	q, err := s.queryAt(selection.At)
	if err != nil {
		return err
	}
	defer q.close()
	if selection.After != nil {
		selection.At = nil
	}
	hidden := func(r *run) bool { return selection.At != nil && r.Pending != nil && !r.selectedBy(selection.Loads) }
	// A floor over all items is in force at once, so the rows above it must be too.
	if slices.ContainsFunc(q.catalog.Runs, func(r *run) bool { return hidden(r) && r.Pending.Sweeping }) {
		selection.At = nil
	}
	runs := selected{catalog: q.catalog}
	for _, r := range q.catalog.Runs {
		p := runPart{r, q}
		switch {
		case hidden(r):
			continue
		case selection.All, r.selectedBy(selection.Loads), selection.Since > 0 && r.Pending == nil && r.LastLoad >= selection.Since,
			selection.After != nil && uint64(r.LastLoad) >= selection.After.Mark:
			runs.chosen = append(runs.chosen, p)
		default:
			runs.others = append(runs.others, p)
		}
		runs.all = append(runs.all, p)
	}
	return use(runs)
}

// tablesOf lists one kind's table in each dimension, in key order.
func (r selected) tablesOf(k kind) []table {
	var tables []table
	for _, dim := range r.catalog.State.Schema.DimNames() {
		tables = append(tables, table{dim, k})
	}
	return tables
}

// Counts implements detail.Store.
func (s *Store) Counts(ctx context.Context, selection detail.Selection, items detail.Items, visit func(roster.Key, uint64)) error {
	return s.read(selection, func(runs selected) error {
		var sc scanner
		counts := runs.tablesOf(countKind)
		touched, untouched := sc.open(runs.chosen, counts...), sc.open(runs.others, counts...)
		var newFloors []*cursor
		if !selection.All {
			newFloors = sc.open(runs.chosen, append(runs.tablesOf(floorKind), deletes)...)
		}
		type count struct {
			start roster.Key
			rows  uint64
		}
		var found []count
		collect := func(c *cursor, item uint64) {
			sc.rows = c.appendRange(sc.rows[:0], itemRange(item))
			for _, r := range sc.rows {
				found = append(found, count{roster.Key{Item: item, Dim: c.table.Dim, Member: r.member}, r.Seq})
			}
		}
		next := make([]uint64, len(touched), len(touched)+1) // the item that each cursor is at
		for i := range touched {
			next[i] = firstItem(touched[i:i+1], items.From)
		}
		for item := items.From; ctx.Err() == nil; item++ {
			covered := firstItem(newFloors, item)
			if item = slices.Min(append(next, covered)); item >= items.To {
				break
			}
			found = found[:0]
			for i, at := range next {
				if at == item {
					collect(touched[i], item)
					next[i] = firstItem(touched[i:i+1], item+1)
				}
			}
			if item == covered {
				found = append(found, count{start: roster.Key{Item: item}})
				for _, c := range untouched {
					collect(c, item)
				}
			}
			slices.SortFunc(found, func(a, b count) int { return a.start.Compare(b.start) })
			for _, c := range found {
				visit(c.start, c.rows)
			}
		}
		return cmp.Or(sc.err, ctx.Err())
	})
}

// Attrs implements detail.Store.
func (s *Store) Attrs(ctx context.Context, selection detail.Selection, items detail.Items, visit func(uint64, []byte) error) error {
	return s.read(selection, func(runs selected) error {
		var sc scanner
		newDeletes, deleted := sc.open(runs.chosen, deletes), floors{cursors: sc.open(runs.all, deletes)}
		touched, winners := openTexts(runs.chosen, attrs, items.From), openTexts(runs.all, attrs, items.From)
		for from := items.From; ; {
			item := firstItem(newDeletes, from)
			if touched.seek(from) {
				item = min(item, touched.current.id)
			}
			var text []byte
			if winners.seek(item) && winners.current.id == item && len(winners.current.text) > 0 && !winners.current.order.Less(deleted.of(item)) {
				text = winners.current.text
			}
			if err := cmp.Or(sc.err, touched.err, winners.err, ctx.Err()); err != nil || item >= items.To {
				return err
			}
			if err := visit(item, text); err != nil {
				return err
			}
			from = item + 1
		}
	})
}

// Names implements detail.Store.
func (s *Store) Names(ctx context.Context, selection detail.Selection, dim string, ids detail.Items, visit func(uint64, []byte) error) error {
	return s.read(selection, func(runs selected) error {
		return openTexts(runs.chosen, table{dim, nameKind}, ids.From).until(ids.To, func(e entry) error {
			return cmp.Or(visit(e.id, e.text), ctx.Err())
		})
	})
}

// Rejects implements detail.Store.
func (s *Store) Rejects(ctx context.Context, from uint64, visit func(*roster.Reject) error) error {
	return s.read(detail.Selection{All: true}, func(runs selected) error {
		return openTexts(runs.all, rejects, from).until(endOfTable.item, func(e entry) error {
			if len(e.text) == 0 {
				return nil
			}
			reject := roster.Reject{Position: e.id}
			if err := json.Unmarshal(e.text, &reject); err != nil {
				return roster.Corruptf("store %s: unreadable rejected row: %w", s.dir, err)
			}
			return cmp.Or(visit(&reject), ctx.Err())
		})
	})
}

// Receipts implements detail.Store.
func (s *Store) Receipts(ctx context.Context, source string, visit func(roster.Receipt) error) error {
	return s.read(detail.Selection{All: true}, func(runs selected) error {
		return openTexts(runs.all, table{source, receiptKind}, 0).until(endOfTable.item, func(e entry) error {
			return cmp.Or(visit(roster.Receipt{Source: source, Position: e.id, JSON: e.text}), ctx.Err())
		})
	})
}
