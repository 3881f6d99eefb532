package embedded

import (
	"cmp"
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/pipeline"
)

const (
	// countRows is the most rows that one pre-count stands for. A small run has
	// finer ones, since a plan over many runs can cut only where theirs begin.
	countRows = 8 << 10
	// taskBlocks is the least input of a merge task; it fits the cache.
	taskBlocks = 128
	// blocksPerPart bounds the waste of decoding each part's edge blocks twice.
	blocksPerPart = 6
)

// lender lends parts to one goroutine.
type lender func(use func([]part) error) error

// builder merges parts into one: spills into a load's run, or runs into a
// larger run. Rows that the parts' own floors kill are dropped on the way.
type builder struct {
	workers, memory int
	read            lender // the input
	spares          *pipeline.Spares[scanner, builtRange]

	staged        bool                    // the output is a spill again
	datasetFloors map[string]roster.Order // by dimension
	stamp         *roster.Order           // if set, the order of all live rows
	floorDims     []string                // these get a floor at stamp for each mentioned item
	stored        lender                  // the names that new ones must not collide with
	deleted       lender                  // all runs, for their deletes; needed with datasetFloors or expiry
	expiry        uint64                  // removals with a lower Seq are dropped

	above uint64 // the Seq of every member row that was built
	ages  ageCount
}

func (b *builder) build(ctx context.Context, out sink) error {
	b.ages = newAgeCount()
	var tables []table
	for _, dim := range b.floorDims {
		tables = append(tables, table{dim, floorKind})
	}
	return b.read(func(parts []part) error {
		for _, p := range parts {
			tables = append(tables, p.tables()...)
		}
		slices.SortFunc(tables, table.compare)
		for _, t := range slices.Compact(tables) {
			if t.Kind == countKind || t == mentions && !b.staged {
				continue
			}
			if err := b.buildTable(ctx, out, parts, t); err != nil {
				return err
			}
		}
		return nil
	})
}

type builtRange struct {
	blocks blocks
	counts []row
	above  uint64
	ages   ageCount
}

// buildTable merges one table, a range of keys per task. The pre-counts of a
// member table are made on the way.
func (b *builder) buildTable(ctx context.Context, out sink, parts []part, t table) error {
	cuts, taskBytes, err := b.cutTable(parts, t)
	if err != nil {
		return err
	}
	var counts []row
	rowsPerCount := min(countRows, len(cuts)*blockRows/2)
	var encodedCounts blocks
	var codec blockCodec
	err = pipeline.Job[scanner, builtRange]{
		Tasks: len(cuts) - 1, Workers: min(b.workers, b.memory/taskBytes), Spares: b.spares,
		Work: func(ctx context.Context, task int, s *scanner, built *builtRange) error {
			defer pipeline.Courtesy(ctx)()
			return b.read(func(parts []part) error {
				s.recycle()
				built.blocks.reset()
				built.counts, built.above, built.ages = built.counts[:0], 0, newAgeCount()
				r := keyRange{cuts[task], cuts[task+1]}
				if t.holdsText() {
					return b.mergeTexts(s, parts, t, r, &built.blocks)
				}
				rows, err := b.mergeRange(s, parts, t, r)
				built.blocks.encode(&s.codec, rows)
				if t.Kind == memberKind && !b.staged {
					built.counts, built.above = appendCounts(built.counts, rows, rowsPerCount)
					built.ages.count(rows, b.expiry)
				}
				return cmp.Or(err, s.err)
			})
		},
		Take: func(_ int, built *builtRange) error {
			counts, b.above = append(counts, built.counts...), max(b.above, built.above)
			b.ages.add(built.ages)
			whole := len(counts) / blockRows * blockRows
			encodedCounts.encode(&codec, counts[:whole])
			counts = slices.Delete(counts, 0, whole)
			return built.blocks.writeTo(out, t)
		},
	}.Run(ctx)
	if err != nil {
		return err
	}
	encodedCounts.encode(&codec, counts)
	return encodedCounts.writeTo(out, table{t.Dim, countKind})
}

// cutTable returns the bounds of ranges that hold about as many blocks each,
// and the memory that merging one takes.
func (b *builder) cutTable(parts []part, t table) (cuts []pair, taskBytes int, err error) {
	var bounds []pair
	for _, p := range parts {
		if bounds, err = p.appendBounds(bounds, t); err == nil && b.getsFloors(t) {
			bounds, err = p.appendBounds(bounds, mentions)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	slices.SortFunc(bounds, pair.compare)
	step := max(taskBlocks, blocksPerPart*len(parts))
	cuts = []pair{{}}
	for i := step; i < len(bounds); i += step {
		cuts = append(cuts, bounds[i].next())
	}
	return append(cuts, endOfTable), 2 * step * blockRows * rowBytes, nil
}

func (b *builder) getsFloors(t table) bool {
	return t.Kind == floorKind && slices.Contains(b.floorDims, t.Dim)
}

func (b *builder) mergeRange(s *scanner, parts []part, t table, r keyRange) (rows []row, err error) {
	s.reset()
	if b.getsFloors(t) {
		s.gather(s.open(parts, mentions), r)
		for i := range s.rows {
			s.rows[i].Order = *b.stamp
		}
	}
	s.gather(s.open(parts, t), r)
	rows = s.merge()
	if t.Kind == memberKind {
		rows, err = b.dropDead(s, parts, t.Dim, rows)
	}
	if b.stamp == nil {
		return rows, err
	}
	// Survivors take the stamp. Removals and floors are only ever lowered to it:
	// they must not kill those survivors, nor more than they would have.
	for i := range rows {
		r, stamp := &rows[i], *b.stamp
		if t.Kind == memberKind {
			stamp.Tie |= r.Tie & 1
		}
		if stamp.Less(r.Order) || t.Kind == memberKind && r.Tie&1 == 0 {
			r.Order = stamp
		}
	}
	return rows, err
}

// appendCounts also returns a Seq above that of every row.
func appendCounts(counts, rows []row, most int) (_ []row, above uint64) {
	for len(rows) > 0 {
		own, _ := splitItem(rows[:min(len(rows), most)])
		count := row{own[0].pair, roster.Order{Seq: uint64(len(own))}}
		for i := range own {
			count.Tie = max(count.Tie, own[i].Seq+1)
		}
		if above = max(above, count.Tie); len(own) < blockRows {
			count.Tie = 0 // such a range is cheaper to read than its bound is to store
		}
		counts, rows = append(counts, count), rows[len(own):]
	}
	return counts, above
}

func (b *builder) mergeTexts(s *scanner, parts []part, t table, r keyRange, out sink) error {
	// A cut is the key after an id, so that id belongs to the range before it.
	from, to := r.from.item+r.from.member, r.to.item+r.to.member
	var deleted floors
	if t.Kind == attrsKind {
		deleted.cursors = s.open(parts, deletes)
	}
	merge := func(storedParts []part) error {
		texts, stored := textWriter{out: out, table: t}, openTexts(storedParts, t, from)
		err := openTexts(parts, t, from).until(to, func(e entry) error {
			if stored.seek(e.id) && stored.current.id == e.id {
				if _, err := winner(t, stored.current, e); err != nil {
					return err
				}
			}
			if e.order.Less(deleted.of(e.id)) {
				return nil
			}
			return texts.add(e)
		})
		return cmp.Or(err, stored.err, s.err, texts.flush())
	}
	if t.Kind == nameKind && b.stored != nil {
		return b.stored(merge)
	}
	return merge(nil)
}
