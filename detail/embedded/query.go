package embedded

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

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
	q, err := s.query()
	if err != nil {
		return err
	}
	defer q.close()
	runs := selected{catalog: q.catalog, all: q.parts(q.catalog.Runs)}
	for i, r := range q.catalog.Runs {
		if selection.All || r.selectedBy(selection.Loads) {
			runs.chosen = append(runs.chosen, runs.all[i])
		} else {
			runs.others = append(runs.others, runs.all[i])
		}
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
func (s *Store) Counts(ctx context.Context, selection detail.Selection, visit func(roster.Key, uint64)) error {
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
		collect := func(cursors []*cursor, item uint64) {
			for _, c := range cursors {
				sc.rows = c.appendRange(sc.rows[:0], itemRange(item))
				for _, r := range sc.rows {
					found = append(found, count{roster.Key{Item: item, Dim: c.table.Dim, Member: r.member}, r.Seq})
				}
			}
		}
		for item := uint64(0); ctx.Err() == nil; item++ {
			covered := firstItem(newFloors, item)
			if item = min(covered, firstItem(touched, item)); item == endOfTable.item {
				break
			}
			found = found[:0]
			collect(touched, item)
			if item == covered {
				found = append(found, count{start: roster.Key{Item: item}})
				collect(untouched, item)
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
func (s *Store) Attrs(ctx context.Context, selection detail.Selection, visit func(uint64, []byte) error) error {
	return s.read(selection, func(runs selected) error {
		var sc scanner
		newDeletes, deleted := sc.open(runs.chosen, deletes), floors{cursors: sc.open(runs.all, deletes)}
		touched, winners := openTexts(runs.chosen, attrs, 0), openTexts(runs.all, attrs, 0)
		for from := uint64(0); ; {
			item := firstItem(newDeletes, from)
			if touched.seek(from) {
				item = min(item, touched.current.id)
			}
			var text []byte
			if winners.seek(item) && winners.current.id == item && !winners.current.order.Less(deleted.of(item)) {
				text = winners.current.text
			}
			if err := cmp.Or(sc.err, touched.err, winners.err, ctx.Err()); err != nil || item == endOfTable.item {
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
func (s *Store) Names(ctx context.Context, selection detail.Selection, dim string, visit func(uint64, []byte) error) error {
	return s.read(selection, func(runs selected) error {
		return openTexts(runs.chosen, table{dim, nameKind}, 0).until(endOfTable.item, func(e entry) error {
			return cmp.Or(visit(e.id, e.text), ctx.Err())
		})
	})
}

// Rejects implements detail.Store.
func (s *Store) Rejects(ctx context.Context, visit func(*roster.Reject) error) error {
	return s.read(detail.Selection{All: true}, func(runs selected) error {
		return openTexts(runs.all, rejects, 0).until(endOfTable.item, func(e entry) error {
			reject := roster.Reject{Position: e.id}
			if err := json.Unmarshal(e.text, &reject); err != nil {
				return roster.Corruptf("store %s: unreadable rejected row: %w", s.dir, err)
			}
			return cmp.Or(visit(&reject), ctx.Err())
		})
	})
}
