package ingest

import (
	"cmp"
	"strconv"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/detail"
)

// orderer decides where each source's rows get their order from, and hands out
// positions. They start at the time of landing, in nanoseconds, so those of a
// later load are higher.
type orderer struct {
	req      Request
	ordering roster.Ordering // the dataset's, or else the first source's

	asOf     uint64
	asOfKind roster.Ordering // empty if none was given

	layout   *adapter.Layout
	ranking  adapter.Ranking
	lastLine uint64
}

func newOrderer(req Request, state detail.State) (*orderer, error) {
	now, err := roster.ClockSeq(req.Now())
	if err != nil {
		return nil, roster.Inputf("the system clock is %w", err)
	}
	// The time of landing never steps back, even if the clock does.
	now = max(now, state.Position+1)
	o := &orderer{req: req, ordering: req.Rules.Schema.Order, asOf: now, ranking: adapter.Ranking{Base: now}}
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
		o.ranking = adapter.Ranking{Seq: o.asOf, Base: o.ranking.Base + o.lastLine}
		o.layout = part.Layout
		o.ranking.Field, err = o.orderField(part.Layout)
	}
	o.lastLine = part.LastLine
	return o.ranking, err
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

func (o *orderer) spell(seq uint64) string {
	if o.ordering == roster.Counter {
		return strconv.FormatUint(seq, 10)
	}
	return time.Unix(0, int64(seq)).UTC().Format(time.RFC3339Nano)
}

func (o *orderer) endPosition() uint64 { return o.ranking.Base + o.lastLine + 1 }

// stamp is the one order of a replacing load's rows and floor.
func (o *orderer) stamp(a *account) (roster.Order, error) {
	seq := o.asOf
	if o.asOfKind == "" && a.tally.Landed > 0 {
		seq = a.highestSeq
	}
	if o.asOfKind == "" && a.tally.Landed+a.tally.Rejected == 0 && o.req.Replace == detail.ReplaceAll && o.ordering == roster.Counter {
		return roster.Order{}, roster.Inputf("the input has no rows to take a counter from; give --as-of")
	}
	return roster.Rank(seq, o.endPosition(), false), nil
}
