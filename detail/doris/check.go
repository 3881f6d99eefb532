package doris

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// Finding is how a cluster met one of the store's assumptions.
type Finding struct {
	Assumption string `json:"assumption"`
	OK         bool   `json:"ok"`
	// Optional means that results are right without it.
	Optional bool   `json:"optional"`
	Detail   string `json:"detail,omitempty"`
}

// Check tries each assumption in a new database beside the address's, which it
// then drops. It touches no other.
func Check(ctx context.Context, address Address, report func(Finding)) (err error) {
	address.Database = fmt.Sprintf("%.40s_check_%s", address.Database, strings.ToLower(rand.Text()[:8]))
	address.Buckets, address.Patience = min(address.Buckets, 4), min(address.Patience, 10*time.Second)
	c, err := Connect(ctx, address)
	if err != nil {
		return err
	}
	defer c.Close()
	note := func(assumption string, optional bool, failure error) bool {
		f := Finding{Assumption: assumption, OK: failure == nil, Optional: optional}
		if failure != nil {
			f.Detail = failure.Error()
		}
		report(f)
		return f.OK
	}
	release, err := column(ctx, c.shared(), statement{name: "release"}, (*row).text)
	if err != nil {
		return err
	}
	report(Finding{Assumption: "the login and the session's settings are accepted", OK: true, Detail: strings.Join(release, "")})
	if !note("a scratch database and merge-on-write tables can be made", false, c.createShared(ctx)) {
		return errors.Join(ctx.Err(), c.dropIfMade(ctx))
	}
	defer func() { err = errors.Join(ctx.Err(), c.dropIfMade(ctx)) }()
	s, err := c.OpenOrCreate(ctx, "check")
	if !note("Stream Load takes lz4 through the redirect, and its rows are visible at once", false, err) {
		return nil
	}
	t := trial{s, ctx}
	for _, a := range []struct {
		text     string
		optional bool
		try      func() error
	}{
		{"the higher 127-bit sequence wins in any order, and a removal stays", false, t.sequence},
		{"bitmaps of 32-bit and 64-bit members decode", false, t.bitmaps},
		{"text comes back unchanged, and sorts by its bytes", false, t.texts},
		{"a replacing load, floors and attributes enter the tables", false, t.replacing},
		{"two strings with one id are found", false, t.clash},
		{"a used label is refused, and its state can be asked for", false, t.labels},
		{"strict mode refuses text that is too long", false, t.strictness},
		{"a lease has one holder", false, t.lease},
		{"exported loads are found by id, and can be tidied away", false, t.upkeep},
		{"a query can be cancelled on the server", true, t.cancelling},
		{"streaming and rebuilds have workload groups of their own", true, c.CheckGroups},
	} {
		if ctx.Err() == nil {
			note(a.text, a.optional, a.try())
		}
	}
	return nil
}

func (c *Cluster) dropIfMade(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	found, err := column(ctx, c.shared(), statement{"databases", c.address.Database}, (*row).text)
	if err != nil || len(found) == 0 {
		return err
	}
	return c.shared().exec(ctx, statement{name: "drop database"})
}

// CheckGroups reports if streaming and rebuilds share a workload group.
func (c *Cluster) CheckGroups() error {
	if c.stream.group == c.rebuild.group {
		return fmt.Errorf("they share one; create the groups %s and %s, and let user %s use them", usualStreamGroup, usualRebuildGroup, c.address.User)
	}
	return nil
}

// trial has a method for each assumption. Each uses items of its own.
type trial struct {
	*Store
	ctx context.Context
}

func (t trial) land(scope detail.Replace, stamp roster.Order, b roster.Batch, events ...roster.Event) (detail.LoadID, error) {
	c := detail.Commit{Stamp: stamp, Schema: roster.Schema{Dims: map[string]roster.Type{}}}
	for i := range events {
		b.Append(&events[i])
	}
	for _, dim := range b.Dims {
		c.Schema.Dims[dim], c.FloorDims = roster.Int, append(c.FloorDims, dim)
	}
	stage, err := t.Begin(t.ctx, scope)
	if err != nil {
		return 0, err
	}
	defer stage.Abort()
	out := stage.Writer(1)
	if err = cmp.Or(out.Write(t.ctx, &b), out.Close(t.ctx)); err == nil {
		_, err = stage.Commit(t.ctx, c)
	}
	return stage.ID(), err
}

func (t trial) add(events ...roster.Event) error {
	_, err := t.land(detail.ReplaceNothing, roster.Order{}, roster.Batch{}, events...)
	return err
}

func event(op roster.Op, item, seq uint64, members ...uint64) roster.Event {
	return roster.Event{Op: op, Item: item, Dim: roster.DefaultDim, Seq: seq, Members: members}
}

func expect(what string, got, want any, err error) error {
	if err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("%s came back as %.200s, not %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
	return err
}

func (t trial) holds(selection detail.Selection, item uint64, want ...uint64) error {
	var got []uint64
	err := t.Aggregate(t.ctx, selection, roster.ItemSpan(item), func(g *detail.Group) error {
		got = append(got, g.Live...)
		return nil
	})
	return expect(fmt.Sprint("item ", item), got, want, err)
}

func everything() detail.Selection { return detail.Selection{All: true} }

func (t trial) sequence() error {
	const top = roster.MaxID
	late := event(roster.Add, 1, top, 3)
	late.Position = top - 1 // one step below a counter's own
	return cmp.Or(
		t.add(event(roster.Remove, 1, top, 1, 3), event(roster.Add, 1, top, 2)),
		t.add(event(roster.Add, 1, top, 1), event(roster.Remove, 1, top-1, 2), late),
		t.holds(everything(), 1, 2),
	)
}

func (t trial) bitmaps() (err error) {
	var many []uint64
	for i := range uint64(10_000) {
		many = append(many, 3*i)
	}
	for i, members := range [][]uint64{{7}, {roster.MaxID}, {1, 9, 1 << 40}, many, append(slices.Clone(many), 1<<32, 1<<53+1, roster.MaxID)} {
		item := 10 + uint64(i)
		err = cmp.Or(err, t.add(event(roster.Add, item, 1, members...)), t.holds(everything(), item, members...))
	}
	return err
}

func (t trial) texts() error {
	texts := []string{` lead`, `"quoted", 'too'`, `Z`, `\N`, `a`, `a `, `a\b`, `价格`}
	var b roster.Batch
	var events []roster.Event
	for i, text := range texts {
		b.Names = append(b.Names, roster.Name{ID: uint64(i), Text: []byte(text)})
		events = append(events, roster.Event{Item: 20, Dim: text, Members: []uint64{1}})
	}
	long := strings.Repeat("é", pieceBytes)
	b.Rejects = []roster.Reject{{Position: 1, Row: long}}
	_, err := t.land(detail.ReplaceNothing, roster.Order{}, b, events...)
	var names, dims, rows []string
	err = cmp.Or(err, t.Names(t.ctx, everything(), "", detail.AllItems(), func(_ uint64, text []byte) error {
		names = append(names, string(text))
		return nil
	}), t.Counts(t.ctx, everything(), detail.Item(20), func(start roster.Key, _ uint64) {
		dims = append(dims, start.Dim)
	}), t.Rejects(t.ctx, 0, func(r *roster.Reject) error {
		rows = append(rows, r.Row)
		return nil
	}))
	return cmp.Or(expect("names", names, texts, err), expect("dimensions", slices.Compact(dims), texts, nil), expect("a long row", rows, []string{long}, nil))
}

func (t trial) replacing() error {
	set := func(seq uint64, text string) roster.Event {
		return roster.Event{Op: roster.Set, Item: 30, Seq: seq, Attrs: roster.Attrs{JSON: []byte(text)}}
	}
	err := t.add(event(roster.Add, 30, 1, 1, 2), set(2, `{"b":1}`), set(2, `{"a":1}`), set(1, `{"c":1}`), event(roster.Add, 31, 1, 1), event(roster.Delete, 31, 1))
	id, landErr := t.land(detail.ReplaceItems, roster.Rank(5, 1, false), roster.Batch{}, event(roster.Add, 30, 1, 2, 3, 4), event(roster.Remove, 30, 2, 4))
	var attrs string
	err = cmp.Or(err, landErr, t.holds(detail.Selection{Loads: []detail.LoadID{id}}, 30, 2, 3), t.Attrs(t.ctx, everything(), detail.Item(30), func(_ uint64, text []byte) error {
		attrs = string(text)
		return nil
	}))
	wiped, wipedErr := t.Wiped(t.ctx, 31)
	return cmp.Or(expect("attributes", attrs, `{"b":1}`, err), expect("whether a deleted item is empty", wiped, true, wipedErr))
}

func (t trial) clash() (err error) {
	for _, text := range []string{"name", "Name"} {
		if err != nil {
			return err
		}
		_, err = t.land(detail.ReplaceNothing, roster.Order{}, roster.Batch{Names: []roster.Name{{Dim: "tag", ID: 1, Text: []byte(text)}}})
	}
	if errors.Is(err, roster.ErrInput) {
		return nil
	}
	return cmp.Or(err, errors.New("both landed"))
}

func (t trial) labels() error {
	id, err := t.land(detail.ReplaceNothing, roster.Order{}, roster.Batch{}, event(roster.Add, 40, 1, 1))
	st, label := statement{"enter counts", entering{Load: id}}, newLabel()
	if err = cmp.Or(err, t.insert(t.ctx, st, label)); err != nil {
		return err
	}
	if t.execOnce(t.ctx, st, label) == nil {
		return errors.New("a statement ran twice under one label")
	}
	state, err := t.awaitLabel(t.ctx, label)
	return cmp.Or(expect("a label's state", state, "VISIBLE", err), t.insert(t.ctx, statement{"enter counts", entering{}}, newLabel()))
}

func (t trial) strictness() error {
	if t.putClaims(t.ctx, "strict", claim{token: strings.Repeat("x", 100), renewed: t.now()}) == nil {
		return errors.New("it was loaded")
	}
	return nil
}

func (t trial) lease() error {
	nothing := func(context.Context, detail.Lease) error { return nil }
	return cmp.Or(t.Hold(t.ctx, "check", func(ctx context.Context, l detail.Lease) error {
		if err := t.Hold(ctx, "check", nothing); !errors.Is(err, detail.ErrTaken) {
			return cmp.Or(err, errors.New("it was given twice"))
		}
		return l.Check(ctx)
	}), t.Hold(t.ctx, "check", nothing))
}

func (t trial) upkeep() error {
	mark, err := t.Bookmark(t.ctx)
	err = cmp.Or(err, t.add(event(roster.Add, 50, 1, 5)))
	entries, listErr := t.unexported(t.ctx, entryFilter{})
	err = cmp.Or(err, listErr, t.MarkExported(t.ctx, idsOf(entries), 1, nil), t.Tidy(t.ctx), t.holds(detail.Selection{After: &mark}, 50, 5),
		t.exec(t.ctx, statement{"drop entries", t.now().Add(-entryLife).UnixNano()}), t.Scan(t.ctx, func(*roster.Batch) error { return nil }))
	left, leftErr := column(t.ctx, t.session, statement{name: "staged loads"}, (*row).number)
	return expect("the staged loads", left, []uint64{}, cmp.Or(err, leftErr))
}

func (t trial) cancelling() error {
	const seconds = 8
	trace, start := newTrace(), time.Now()
	text, _, err := statement{"sleep", seconds}.render(scope{hint: trace.hint()})
	if err != nil {
		return err
	}
	killed := make(chan struct{})
	time.AfterFunc(500*time.Millisecond, func() {
		defer close(killed)
		t.kill(t.ctx, trace)
	})
	_, err = t.db.ExecContext(t.ctx, text)
	took := time.Since(start)
	if <-killed; took > (seconds-1)*time.Second {
		return errors.New("it ran on; use Doris 2.1.11, 3.0.7 or later, as earlier front ends also keep every statement's trace id in memory")
	} else if took < 500*time.Millisecond {
		return cmp.Or(err, errors.New("SLEEP returned at once"))
	}
	return nil
}
