package doris

import (
	"bytes"
	"cmp"
	"context"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
)

// Scan implements detail.Store. A query that fails is read again from its start.
func (s *Store) Scan(ctx context.Context, visit func(*roster.Batch) error) error {
	var batch roster.Batch
	via := s.bulk()
	copyRows := func(st statement, add func(*row)) error {
		return via.persist(ctx, func() error {
			return via.stream(ctx, st, func(r *row) error {
				if add(r); len(batch.Item)+len(batch.Floors)+len(batch.Attrs) < 4096 || r.err != nil {
					return nil
				}
				defer batch.Reset()
				if err := visit(&batch); err != nil {
					return callerError{err}
				}
				return nil
			})
		})
	}
	planner := bigitem.NewPlanner(bigitem.Limits{Items: int(Limits().Rows), Rows: Limits().Rows})
	err := via.counts(ctx, reading{Every: coarseSampling}, detail.AllItems(), planner.Add)
	for _, task := range planner.Tasks() {
		if err != nil {
			return err
		}
		err = copyRows(statement{"copy members", readingOf(boxesOf(task.Span), nil)}, func(r *row) {
			batch.AppendRow(batch.DimIndex(r.text(2)), r.number(0), r.number(1), r.order(3))
		})
	}
	return cmp.Or(err, copyRows(statement{name: "copy floors"}, func(r *row) {
		batch.Floors = append(batch.Floors, roster.Floor{Item: r.number(0), Dim: r.text(1), Order: r.order(2)})
	}), copyRows(statement{name: "copy attrs"}, func(r *row) {
		batch.Attrs = append(batch.Attrs, roster.ItemAttrs{Item: r.number(0), Order: r.order(1), JSON: bytes.Clone(r.cells[2])})
	}), visit(&batch))
}
