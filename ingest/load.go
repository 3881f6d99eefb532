// Package ingest lands a source's rows in a detail store: it decodes them in
// parallel, gives them their order, keeps the rejected ones, and commits all or
// nothing. Files land as one load each time; a Lander makes a small load of a
// stream several times a second.
package ingest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// shownRejects is how many rejected rows a summary spells out.
const shownRejects = 10

// Request describes a load. Only Source is required.
type Request struct {
	Source  adapter.Source
	Names   []string // of the source, for the journal
	Columns *adapter.Columns
	// Rules are what the user declared; the store's schema completes them.
	Rules adapter.Rules
	// AsOf orders rows that have no order of their own, and a replacing load. A
	// whole number is a counter, anything else a time.
	AsOf    string
	Replace detail.Replace
	// Gate, if set, may hold the load. With or without one, a source with no rows
	// may not replace the whole dataset.
	Gate *Gate
	// Force lets the load past both.
	Force bool
	// Hurry is passed on in the load's notice.
	Hurry   bool
	Workers int
	Now     func() time.Time
	Clock   *Clock // default: Now, but past all that has landed

	// Streamed says that a stream feeds the dataset, so that rows need an order of
	// their own, AsOf, or a date in their file's name.
	Streamed bool
	// Folder names the watched folder that the load counts for, if any.
	Folder string
	// Receipt, if set, is called once all has been read, and may refuse the load.
	// What it returns lands with it.
	Receipt func(Summary) ([]byte, error)
}

func (r Request) source() string { return cmp.Or(r.Folder, string(detail.Files)) }

// Summary accounts for a load that landed.
type Summary struct {
	Load detail.LoadID `json:"load"`
	detail.Tally
	// Rejects are the first few; the store keeps all.
	Rejects []roster.Reject `json:"rejects,omitempty"`
	// ReplaceSkipped means that rejected rows kept a replacing load from removing anything.
	ReplaceSkipped bool `json:"replace_skipped,omitempty"`
	// OutrankedBy is the dataset's highest order, spelt for AsOf, if it is above
	// that of a load that means to win: one that replaces, or is ordered by now.
	OutrankedBy string `json:"outranked_by,omitempty"`
	// Notice announces the load to an exporter that is running.
	Notice detail.Notice `json:"-"`
}

// Load lands a source. After an error nothing has landed, unless it matches detail.ErrInDoubt.
func Load(ctx context.Context, store detail.Store, req Request) (Summary, error) {
	req.Columns = cmp.Or(req.Columns, &adapter.Columns{})
	req.Workers = cmp.Or(req.Workers, pipeline.DefaultWorkers())
	if req.Now == nil {
		req.Now = time.Now
	}
	state, err := store.State(ctx)
	if err != nil {
		return Summary{}, err
	}
	if req.Rules.Schema, err = state.Schema.Extend(req.Rules.Schema); err != nil {
		return Summary{}, err
	}
	req.Rules.Horizon = horizonOf(state, req.Replace)
	req.Clock = cmp.Or(req.Clock, NewClock(state.Position, req.Now))
	req.Clock.pass(state.Position)
	order, err := newOrderer(req)
	if err != nil {
		return Summary{}, err
	}
	stage, err := store.Begin(ctx, req.Replace)
	if err != nil {
		return Summary{}, err
	}
	defer stage.Abort()
	spread := &spreadFloors{start: order.now}
	all, err := read(ctx, req, stage, order, spread)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{
		Load: stage.ID(), Tally: all.tally, Rejects: all.rejects, Notice: all.notice,
		ReplaceSkipped: req.Replace != detail.ReplaceNothing && all.tally.Rejected > 0,
	}
	commit, err := all.commit(req, order)
	err = cmp.Or(err, checkStamp(state, commit))
	if err == nil && !req.Force {
		err = guard(&commit, store, req, summary)
	}
	if err != nil {
		return Summary{}, err
	}
	var last roster.Batch
	if spread.moveTo(&last); req.Receipt != nil {
		receipt, err := req.Receipt(summary)
		if err != nil {
			return Summary{}, err
		}
		last.Receipts = []roster.Receipt{{Source: req.source(), Position: order.now, JSON: receipt}}
	}
	summary.Notice.Load, summary.Notice.Hurry = stage.ID(), summary.Notice.Hurry || req.Hurry
	commit.Notice, commit.Actor = summary.Notice, roster.Actor(ctx)
	out := stage.Writer(1)
	if err = cmp.Or(out.Write(ctx, &last), out.Close(ctx)); err == nil {
		_, err = stage.Commit(ctx, commit)
	}
	summary.Notice.Arrived = time.Now()
	byNow := order.ordering == roster.Clock && order.asOfKind == "" && commit.HighestSeq == order.asOf
	if (len(commit.FloorDims) > 0 || byNow) && cmp.Or(commit.Stamp.Seq, commit.HighestSeq) < state.HighestSeq {
		summary.OutrankedBy = order.ordering.Spell(state.HighestSeq)
	}
	return summary, err
}

func emptiesAll(req Request, t detail.Tally) bool {
	return req.Replace == detail.ReplaceAll && t.Landed+t.Rejected == 0
}

// guard holds a load for its tally, or has the commit weigh it.
func guard(c *detail.Commit, store detail.Store, req Request, s Summary) error {
	switch w := (weighing{req.Gate, store, req.Workers}); {
	case req.Gate == nil && emptiesAll(req, s.Tally):
		return heldEmpty("")
	case req.Gate == nil:
		return nil
	case emptiesAll(req, s.Tally):
		c.Check = w.holdEmpty
	case req.Replace != detail.ReplaceNothing:
		c.Check = w.check
	}
	return req.Gate.checkRejected(s)
}

// account is what a worker, or all of them, made of the rows.
type account struct {
	tally      detail.Tally
	dims       map[string]roster.Type
	highestSeq uint64
	rejects    []roster.Reject
	notice     detail.Notice
}

func (a *account) keepRejects(more []roster.Reject) {
	if len(more) > 0 {
		a.rejects = append(a.rejects, more...)
		slices.SortFunc(a.rejects, func(x, y roster.Reject) int { return cmp.Compare(x.Position, y.Position) })
		a.rejects = a.rejects[:min(len(a.rejects), shownRejects)]
	}
}

type job struct {
	part    *adapter.Part
	ranking adapter.Ranking
}

func read(ctx context.Context, req Request, stage detail.Stage, order *orderer, spread *spreadFloors) (*account, error) {
	group, ctx := errgroup.WithContext(ctx)
	jobs := make(chan job, req.Workers)
	accounts := make([]account, req.Workers)
	for i := range accounts {
		group.Go(func() error {
			return pipeline.Guard(func() error { return accounts[i].work(ctx, req, stage.Writer(req.Workers), spread, jobs) })
		})
	}
	all := &account{dims: map[string]roster.Type{}}
	group.Go(func() error {
		defer close(jobs)
		return pipeline.Guard(func() error { return all.feed(ctx, req.Source, order, jobs) })
	})
	err := group.Wait()
	for left := range jobs {
		left.part.Release()
	}
	for _, a := range accounts {
		all.tally, all.highestSeq = all.tally.Plus(a.tally), max(all.highestSeq, a.highestSeq)
		maps.Copy(all.dims, a.dims)
		all.keepRejects(a.rejects)
		n := &all.notice
		n.Rows, n.Hurry = n.Rows+a.notice.Rows, n.Hurry || a.notice.Hurry
		n.Paused, n.Deleted = append(n.Paused, a.notice.Paused...), append(n.Deleted, a.notice.Deleted...)
	}
	return all, err
}

func (a *account) feed(ctx context.Context, source adapter.Source, order *orderer, jobs chan<- job) error {
	return source(ctx, func(part *adapter.Part) error {
		ranking, err := order.rank(part)
		if a.tally.Read += part.Rows; err == nil {
			select {
			case jobs <- job{part, ranking}:
				return nil
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		part.Release()
		return err
	})
}

func (a *account) work(ctx context.Context, req Request, out detail.Writer, spread *spreadFloors, jobs <-chan job) error {
	mapper := adapter.NewMapper(req.Columns, req.Rules)
	var table adapter.Table
	var batch roster.Batch
	for j := range jobs {
		err := j.part.Decode(&table, func() error {
			defer table.Reset()
			defer batch.Reset()
			landed, err := mapper.Map(&table, j.part.Layout, j.ranking, &batch)
			if err != nil {
				return err
			}
			a.tally = a.tally.Plus(detail.Tally{Landed: landed, Rejected: uint64(len(batch.Rejects)), Skipped: table.Skipped})
			a.keepRejects(batch.Rejects)
			spread.take(&batch)
			a.notice = noticeAfter(a.notice, &batch)
			return out.Write(ctx, &batch)
		})
		if j.part.Release(); err != nil {
			return err
		}
	}
	a.dims, a.highestSeq = mapper.Dims, mapper.HighestSeq
	return out.Close(ctx)
}

func (a *account) commit(req Request, order *orderer) (c detail.Commit, err error) {
	t := a.tally
	if t.Read != t.Landed+t.Rejected+t.Skipped {
		return c, fmt.Errorf("internal error: read %d rows, but %d landed, %d were rejected and %d skipped", t.Read, t.Landed, t.Rejected, t.Skipped)
	}
	c = detail.Commit{Sources: req.Names, Tally: t, Position: req.Clock.reserve(1), HighestSeq: a.highestSeq}
	source := detail.Source{Kind: detail.Files, Tally: t, Inputs: 1}
	if req.Folder != "" {
		source.Kind = detail.Folder
	}
	c.Accounts = map[string]detail.Source{req.source(): source}
	// A load that lands nothing decides nothing, so that a wrong flag can be corrected.
	if t.Landed > 0 {
		c.Schema = roster.Schema{Order: order.ordering, Items: cmp.Or(req.Rules.Schema.Items, roster.Int), Dims: a.dims}
	}
	if req.Replace == detail.ReplaceNothing {
		return c, nil
	}
	if t.Rejected == 0 {
		c.FloorDims = slices.Sorted(maps.Keys(a.dims))
	}
	if emptiesAll(req, t) {
		c.FloorDims = req.Rules.Schema.DimNames()
		if dim := req.Columns.Constants[adapter.Dim]; dim != "" {
			c.FloorDims = []string{dim}
		}
		// A floor in the wrong kind of order could hide every later event.
		if c.Schema.Order = req.Rules.Schema.Order; c.Schema.Order == "" {
			c.FloorDims = nil
		}
		if !req.Force && req.AsOf == "" && order.ordering == roster.Counter {
			// It will be held. With no counter to go by, it is weighed as if it outranked all.
			c.Stamp = roster.Rank(roster.MaxID, 0, true)
			return c, nil
		}
	}
	if c.Stamp, err = order.stamp(a, c.Position); len(c.FloorDims) > 0 {
		c.HighestSeq = max(c.HighestSeq, c.Stamp.Seq)
	}
	return c, err
}
