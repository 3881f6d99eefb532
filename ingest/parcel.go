package ingest

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/detail"
)

// parcel is some events of one source, with their account.
type parcel struct {
	source     string
	account    detail.Source
	batch      roster.Batch
	schema     roster.Schema
	highestSeq uint64
	floors     map[string]roster.Order // over all items
}

func (p *parcel) reset() {
	p.batch.Reset()
	*p = parcel{source: p.source, account: detail.Source{Kind: p.account.Kind, Topic: p.account.Topic, TopicID: p.account.TopicID}, batch: p.batch}
}

// onlyUrgent reports whether the parcel holds nothing but pauses and deletes.
func (p *parcel) onlyUrgent() bool {
	b := &p.batch
	return len(b.Item)+len(p.floors) == 0 &&
		!slices.ContainsFunc(b.Floors, func(f roster.Floor) bool { return f.Dim != "" }) &&
		!slices.ContainsFunc(b.Attrs, func(a roster.ItemAttrs) bool { return !a.Paused })
}

// ordering is a stream's. If the dataset has none yet, the first row decides.
type ordering struct{ decided atomic.Value }

func newOrdering(known roster.Ordering) *ordering {
	o := new(ordering)
	if known != "" {
		o.decided.Store(known)
	}
	return o
}

func (o *ordering) of(t *adapter.Table) roster.Ordering {
	if known := o.decided.Load(); known != nil {
		return known.(roster.Ordering)
	}
	// A stray message that is no event must not decide.
	first := slices.IndexFunc(t.Columns[adapter.Item].Cells, func(item adapter.Cell) bool { return item != adapter.Absent })
	if first < 0 {
		return roster.Clock
	}
	guess := roster.Clock
	if seqs := t.Columns[adapter.Seq].Cells; len(seqs) > 0 && seqs[first] != adapter.Absent {
		guess = roster.Counter
	}
	o.decided.CompareAndSwap(nil, guess)
	return o.of(t)
}

// packer makes parcels of a stream's tables. It is for one goroutine.
type packer struct {
	table    adapter.Table
	parcel   parcel
	layout   *adapter.Layout
	mapper   *adapter.Mapper
	items    roster.Type
	ordering *ordering
}

func (p *packer) start(l *Lander, source string, account detail.Source, rules adapter.Rules, order *ordering) {
	p.layout, p.mapper = adapter.StreamLayout(source), adapter.NewMapper(&adapter.Columns{Zone: l.options.Zone}, rules)
	p.items, p.ordering = cmp.Or(rules.Schema.Items, roster.Int), order
	p.parcel.source, p.parcel.account = source, account
	p.parcel.reset()
	p.table.Reset()
	p.table.Raw = nil
}

// pack moves the table's rows to the parcel, and returns how many became events.
// Under the clock, a row with no time has seq, and its position is base plus its line.
func (p *packer) pack(seq, base uint64) (uint64, error) {
	defer p.table.Reset()
	order, ranking := p.ordering.of(&p.table), adapter.Ranking{Field: adapter.Time, Seq: seq, Base: base}
	if order == roster.Counter {
		ranking.Field = adapter.Seq
	}
	landed, err := p.mapper.Map(&p.table, p.layout, ranking, &p.parcel.batch)
	if landed > 0 {
		p.parcel.schema, p.parcel.highestSeq = roster.Schema{Order: order, Items: p.items, Dims: p.mapper.Dims}, p.mapper.HighestSeq
	}
	return landed, err
}
