package embedded

import (
	"bytes"
	"cmp"
	"context"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// Scan implements detail.Store.
func (s *Store) Scan(ctx context.Context, visit func(*roster.Batch) error) error {
	var batch roster.Batch
	flush := func() error {
		defer batch.Reset()
		return cmp.Or(ctx.Err(), visit(&batch))
	}
	return s.read(detail.Selection{All: true}, func(runs selected) error {
		for _, t := range append(append(runs.tablesOf(memberKind), runs.tablesOf(floorKind)...), deletes) {
			if err := scanRows(runs.all, t, &batch, flush); err != nil {
				return err
			}
		}
		err := openTexts(runs.all, attrs, 0).until(endOfTable.item, func(e entry) error {
			if batch.Attrs = append(batch.Attrs, roster.ItemAttrs{Item: e.id, JSON: bytes.Clone(e.text), Order: e.order}); len(batch.Attrs) < blockRows {
				return nil
			}
			return flush()
		})
		return cmp.Or(err, flush())
	})
}

func scanRows(parts []part, t table, batch *roster.Batch, flush func() error) error {
	var sc scanner
	cuts, _, err := new(builder).cutTable(parts, t)
	for i := 1; i < len(cuts) && err == nil; i++ {
		sc.recycle()
		rows := sc.read(sc.open(parts, t), keyRange{cuts[i-1], cuts[i]})
		for _, r := range rows {
			if t.Kind == memberKind {
				batch.AppendRow(batch.DimIndex(t.Dim), r.item, r.member, r.Order)
			} else {
				batch.Floors = append(batch.Floors, roster.Floor{Item: r.item, Dim: t.Dim, Order: r.Order})
			}
		}
		err = cmp.Or(sc.err, flush())
	}
	return err
}
