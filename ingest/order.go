package ingest

import (
	"cmp"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/detail"
)

// orderer decides where each source's rows get their order from. Their positions
// come from the clock, so those of a later load are higher.
type orderer struct {
	req      Request
	ordering roster.Ordering // the dataset's, or else the first source's

	now      uint64
	asOf     uint64
	asOfKind roster.Ordering // empty if none was given

	layout   *adapter.Layout
	ranking  adapter.Ranking
	lastLine uint64
}

func newOrderer(req Request) (*orderer, error) {
	now, err := req.Clock.now()
	if err != nil {
		return nil, err
	}
	o := &orderer{req: req, ordering: req.Rules.Schema.Order, now: now, asOf: now}
	if req.AsOf == "" {
		return o, nil
	}
	if o.asOf, o.asOfKind, err = ParseAsOf(req.AsOf, req.Columns.Zone); err != nil {
		return nil, err
	}
	return o, o.require(o.asOfKind, "--as-of "+req.AsOf+" orders by "+string(o.asOfKind))
}

// ParseAsOf reads a whole number as a counter, and anything else as a time.
func ParseAsOf(text string, zone *time.Location) (seq uint64, kind roster.Ordering, err error) {
	if seq, err = roster.ParseID([]byte(text)); err == nil {
		return seq, roster.Counter, nil
	}
	t, err := roster.ParseTime(text, cmp.Or(zone, time.UTC))
	if err == nil {
		seq, err = roster.ClockSeq(t)
	}
	if err != nil {
		return 0, "", roster.Inputf("--as-of %q is not a counter, and %w", text, err)
	}
	return seq, roster.Clock, nil
}

// require fixes the ordering, or explains why it cannot be had.
func (o *orderer) require(ordering roster.Ordering, because string) error {
	if o.ordering = cmp.Or(o.ordering, ordering); o.ordering == ordering {
		return nil
	}
	advice := "give a seq column, or --as-of with a whole number"
	if o.ordering == roster.Clock {
		advice = "leave the counters out with --seq=-, give a time, or use another dataset"
	}
	return roster.Inputf("%s, but the dataset is ordered by %s and the two cannot be mixed; %s", because, o.ordering, advice)
}

func (o *orderer) rank(part *adapter.Part) (adapter.Ranking, error) {
	var err error
	if part.Layout != o.layout {
		o.layout, o.lastLine, o.ranking.Seq = part.Layout, 0, o.asOf
		o.ranking.Field, err = o.orderField(part.Layout)
		if err == nil && o.ranking.Field == adapter.Unmapped && o.asOfKind == "" && o.req.Streamed {
			o.ranking.Seq, err = o.date(part.Layout.Source)
		}
	}
	o.ranking.Base, o.lastLine = o.req.Clock.place(o.lastLine, part.LastLine), part.LastLine
	return o.ranking, err
}

// date orders a file by its name. "Now" would let yesterday's table overwrite
// what a stream has brought since.
func (o *orderer) date(source string) (uint64, error) {
	seq, found := dateOf(source, o.req.Columns.Zone)
	if !found || seq > o.now {
		return 0, roster.Inputf("%s has no time column and no past date in its name, and a stream also feeds the dataset; "+
			"say with --as-of when it was taken, so that it overwrites no later event", source)
	}
	return seq, nil
}

func (o *orderer) orderField(l *adapter.Layout) (adapter.Field, error) {
	named := o.req.Columns.Names
	preferTime := o.ordering == roster.Clock || named[adapter.Time] != "" && named[adapter.Seq] == ""
	field, ordering := adapter.Seq, roster.Counter
	switch {
	case l.Has(adapter.Time) && (preferTime || !l.Has(adapter.Seq)):
		field, ordering = adapter.Time, roster.Clock
	case !l.Has(adapter.Seq):
		return adapter.Unmapped, o.require(cmp.Or(o.asOfKind, roster.Clock), l.Source+" has no seq column, so it would be ordered by the clock")
	}
	if o.asOfKind != "" && o.req.Replace == detail.ReplaceNothing {
		return field, roster.Inputf("%s has its own order in column %q, so --as-of would have no effect; drop it, or pass --%s=-", l.Source, l.Names[field], field)
	}
	return field, o.require(ordering, l.Source+" has the "+field.String()+" column "+l.Names[field])
}

// stamp is the one order of a replacing load's rows and floor.
func (o *orderer) stamp(a *account, position uint64) (roster.Order, error) {
	seq := o.asOf
	if o.asOfKind == "" && a.tally.Landed > 0 {
		seq = a.highestSeq
	}
	if o.asOfKind == "" && a.tally.Landed+a.tally.Rejected == 0 && o.req.Replace == detail.ReplaceAll && o.ordering == roster.Counter {
		return roster.Order{}, roster.Inputf("the input has no rows to take a counter from; give --as-of")
	}
	return roster.Rank(seq, position, false), nil
}
