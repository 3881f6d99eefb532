package doris

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// Pre-counts are a sample: one row in 31, picked by its key. So a replay or an
// overwrite changes no count, and no writer reads one. Plans use only a 17th of
// those, unless they share out a small dataset. Both are primes, so that ids in
// steps of ten or of a power of two are sampled evenly.
const (
	sampling       = 31
	coarseSampling = 17 * sampling
	fewSamples     = 1 << 20
)

// byItem is byID for a statement of read.sql.
func (s session) byItem(ctx context.Context, name string, r reading, items detail.Items, visit func(uint64, []*row) error) error {
	if items.From >= items.To || items.From > roster.MaxID {
		return nil
	}
	return s.byID(ctx, items.From, func(from uint64) statement {
		r.Range = intervalOf(detail.Items{From: from, To: items.To})
		return statement{name, r}
	}, visit)
}

// Counts implements detail.Store.
func (s *Store) Counts(ctx context.Context, selection detail.Selection, items detail.Items, visit func(roster.Key, uint64)) error {
	l, selected, err := s.resolve(ctx, selection)
	if err != nil || !selected {
		return err
	}
	via, r := s.sessionOf(selection, items.To == items.From+1), reading{Loads: l, Every: coarseSampling}
	if selection.All {
		samples, err := column(ctx, via, statement{name: "samples"}, (*row).number)
		if err != nil {
			return err
		}
		if samples[0] <= fewSamples {
			r.Every = sampling
		}
	}
	return via.counts(ctx, r, items, visit)
}

func (s session) counts(ctx context.Context, of reading, items detail.Items, visit func(roster.Key, uint64)) error {
	var d decoder
	var samples []uint64
	return s.byItem(ctx, "counts", of, items, func(item uint64, rows []*row) error {
		for _, r := range rows {
			key := roster.Key{Item: item, Dim: r.text(1)}
			visit(key, 1)
			samples, r.err = d.appendCell(samples[:0], r.cells[2], 1<<27)
			for _, key.Member = range samples {
				visit(key, of.Every)
			}
		}
		return nil
	})
}

// Attrs implements detail.Store. At an equal order the greater text wins, which a
// sequence column cannot decide; so each text has its own row.
func (s *Store) Attrs(ctx context.Context, selection detail.Selection, items detail.Items, visit func(uint64, []byte) error) error {
	l, selected, err := s.resolve(ctx, selection)
	if err != nil || !selected {
		return err
	}
	return s.sessionOf(selection, items.To == items.From+1).byItem(ctx, "attrs", reading{Loads: l}, items, func(item uint64, rows []*row) error {
		winner := slices.MaxFunc(rows, func(a, b *row) int {
			x, y := a.order(1), b.order(1)
			return cmp.Or(cmp.Compare(x.Seq, y.Seq), cmp.Compare(x.Tie, y.Tie), bytes.Compare(a.cells[3], b.cells[3]))
		})
		if winner.order(1).Less(winner.order(2)) || len(winner.cells[3]) == 0 {
			return visit(item, nil)
		}
		return visit(item, winner.cells[3])
	})
}

// Names implements detail.Store. It adds those of all loads that are not exported,
// since an export may have met their members.
func (s *Store) Names(ctx context.Context, selection detail.Selection, dim string, ids detail.Items, visit func(uint64, []byte) error) error {
	l, selected, err := s.resolve(ctx, selection)
	if err != nil || !selected {
		return err
	}
	if l != nil && l.Staged != nil {
		l.Staged = l.Written
	}
	if l != nil { // a name keeps the highest of its loads
		l.Written, l.Except = nil, nil
	}
	return s.sessionOf(selection, ids.To == ids.From+1).byItem(ctx, "names", reading{Loads: l, Dim: dim}, ids, func(id uint64, rows []*row) error {
		return visit(id, unescape(rows[0].cells[1]))
	})
}

// records visits a source's receipts, or with no source the rejects.
func (s *Store) records(ctx context.Context, source string, from uint64, visit func(position uint64, text []byte) error) error {
	ask := func(from uint64) statement {
		return statement{"records", map[string]any{"From": from, "Source": source}}
	}
	return s.byID(ctx, from, ask, func(position uint64, rows []*row) error {
		var text []byte
		for i, r := range rows {
			if r.number(1) == 0 { // resolved
				break
			}
			// Two processes may have given one position, so each load's record counts.
			if text = append(text, unescape(r.cells[2])...); i+1 < len(rows) && rows[i+1].number(1) == r.number(1) {
				continue
			}
			if err := visit(position, text); err != nil {
				return err
			}
			text = nil
		}
		return nil
	})
}

// Rejects implements detail.Store.
func (s *Store) Rejects(ctx context.Context, from uint64, visit func(*roster.Reject) error) error {
	return s.records(ctx, "", from, func(position uint64, text []byte) error {
		reject := roster.Reject{Position: position}
		if err := json.Unmarshal(text, &reject); err != nil {
			return roster.Corruptf("%s: unreadable rejected row: %w", s.address, err)
		}
		return visit(&reject)
	})
}

// Receipts implements detail.Store. It includes those of loads that are committed and
// still entering, or their files would be loaded again.
func (s *Store) Receipts(ctx context.Context, source string, visit func(roster.Receipt) error) error {
	entries, err := s.unexported(ctx, entryFilter{Bodies: true})
	for i := 0; i < len(entries) && err == nil; i++ {
		if entries[i].phase == enteringPhase {
			err = s.take(ctx, entries[i], recordsStep())
		}
	}
	if err != nil {
		return err
	}
	return s.records(ctx, source, 0, func(position uint64, text []byte) error {
		return visit(roster.Receipt{Source: source, Position: position, JSON: text})
	})
}
