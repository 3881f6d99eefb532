package export_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
)

const never = time.Hour

func anyItem(uint64) bool { return true }

// drive runs a driver over one published member, and returns after its first round.
func (f *fixture) drive(store detail.Store, out objstore.Store, schedule export.Schedule) (*export.Driver, *export.Exporter) {
	f.land(roster.Add, 1, 1)
	e := export.New(store, out, f.options)
	d := export.NewDriver(e, schedule)
	var running sync.WaitGroup
	running.Go(func() { d.Run(f.Context()) })
	f.Cleanup(func() {
		running.Wait()
		e.Close()
	})
	must(f, d.Await(f.Context(), detail.Notice{}, anyItem))
	return d, e
}

func (f *fixture) announce(d *export.Driver, n detail.Notice, op roster.Op, item uint64, members ...uint64) detail.Notice {
	f.land(op, item, members...)
	n.Arrived, n.Rows = time.Now(), uint64(len(members))
	d.Notify(n)
	return n
}

func (f *fixture) expectMembers(item uint64, want int) {
	f.Helper()
	if got := f.published().Members[model.Set{Item: item, Dim: "member"}]; len(got) != want {
		f.Fatalf("item %d has %d members published, want %d", item, len(got), want)
	}
}

func TestTheSweepFindsALoadWithNoNotice(t *testing.T) {
	f := newFixture(t)
	_, e := f.drive(f.store, f.out, export.Schedule{Window: never, Sweep: 10 * time.Millisecond})
	f.land(roster.Add, 2, 5)
	_, err := e.AwaitVersion(t.Context(), 1)
	must(t, err)
	f.expectMembers(2, 1)
}

func TestChangesCoalesceAndADeletePassesThem(t *testing.T) {
	f := newFixture(t)
	d, e := f.drive(f.store, f.out, export.Schedule{Window: never, Sweep: never})
	f.announce(d, detail.Notice{}, roster.Add, 2, 5)
	f.announce(d, detail.Notice{Deleted: []uint64{1}}, roster.Delete, 1)
	m, err := e.AwaitVersion(t.Context(), 1)
	if must(t, err); m.Cause != "urgent" || m.Members != 0 {
		t.Fatalf("got %+v", m)
	}
	must(t, d.Await(t.Context(), f.announce(d, detail.Notice{Hurry: true}, roster.Remove, 2, 5), anyItem))
	if e.Newest().Version != 2 {
		t.Fatalf("an add that was undone made version %d", e.Newest().Version)
	}
}

func TestARatedItemWaitsAndSurvivesARestart(t *testing.T) {
	for name, rate := range map[string]export.Rate{"named": {Items: map[uint64]bool{1: true}, Every: never}, "large": {Above: 2, Every: never}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.land(roster.Add, 1, 7, 8)
			d, _ := f.drive(f.store, f.out, export.Schedule{Window: time.Millisecond, Sweep: never, Rates: []export.Rate{rate}})
			for member := range uint64(10) {
				f.announce(d, detail.Notice{}, roster.Add, 1, 100+member)
				must(t, d.Await(t.Context(), f.announce(d, detail.Notice{}, roster.Add, 2, member%2), func(item uint64) bool { return item == 2 }))
			}
			f.expectMembers(1, 3)
			f.expectMembers(2, 2)
			if m := f.export(); m.Added != 10 || m.Reset {
				t.Fatalf("another exporter published %+v", m)
			}
		})
	}
}

// stuckOn never finishes aggregating one item until it is freed.
type stuckOn struct {
	detail.Store
	item uint64
	free chan struct{}
}

func (s stuckOn) Aggregate(ctx context.Context, selection detail.Selection, span roster.Span, visit func(*detail.Group) error) error {
	return s.Store.Aggregate(ctx, selection, span, func(g *detail.Group) error {
		if g.Item == s.item {
			<-s.free
		}
		return visit(g)
	})
}

func TestAHugeItemHoldsUpNoSmallOne(t *testing.T) {
	f := newFixture(t)
	store := stuckOn{f.store, 9, make(chan struct{})}
	d, _ := f.drive(store, f.out, export.Schedule{Window: time.Millisecond, HeavyRows: 1000})
	huge := f.announce(d, detail.Notice{}, roster.Add, 9, multiples(5000, 3)...)
	for member := range uint64(3) {
		must(t, d.Await(t.Context(), f.announce(d, detail.Notice{}, roster.Add, 10, member), func(item uint64) bool { return item == 10 }))
	}
	f.expectMembers(10, 3)
	close(store.free)
	must(t, d.Await(t.Context(), huge, anyItem))
	detailtest.Expect(t, "published", f.published(), model.Resolve(f.events))
}

type fullDisk struct {
	objstore.Store
	full atomic.Bool
}

func (s *fullDisk) Write(ctx context.Context, path string, data []byte) error {
	if s.full.Load() {
		return syscall.ENOSPC
	}
	return s.Store.Write(ctx, path, data)
}

func TestAFailingExportHoldsSourcesBackUntilItWorks(t *testing.T) {
	f := newFixture(t)
	out := &fullDisk{Store: f.out}
	d, _ := f.drive(f.store, out, export.Schedule{Window: time.Millisecond, BacklogRows: 3})
	out.full.Store(true)
	err := d.Await(t.Context(), f.announce(d, detail.Notice{}, roster.Add, 2, 1, 2, 3), anyItem)
	if !errors.Is(err, syscall.ENOSPC) || !d.Behind() || len(d.Health().Failures) != 1 {
		t.Fatalf("got %v and %+v", err, d.Health())
	}
	out.full.Store(false)
	must(t, d.AwaitRoom(t.Context()))
	f.expectMembers(2, 3)
}

// A replace that lands during an export would otherwise kill the old member in
// that version, and bring the new one only in the next.
func TestALoadThatLandsDuringAnExportDoesNotShowInPart(t *testing.T) {
	f := newFixture(t)
	f.land(roster.Add, 1, 1)
	f.export()
	f.land(roster.Add, 1, 1)
	e := export.New(gated{f.store}, f.out, f.options)
	defer e.Close()
	slow := startSlow(t.Context(), true, 0, e.Export)
	f.land(roster.Replace, 1, 2)
	must(t, slow.finish())
	f.expectMembers(1, 1)
}

// The main lane takes later loads off the journal while the slow lane is reading.
func TestTheSlowLaneReadsOneMoment(t *testing.T) {
	f := newFixture(t)
	f.land(roster.Add, 1, 1)
	f.export()
	e := export.New(gated{f.store}, f.out, f.options)
	defer e.Close()
	hold := func() {
		_, err := e.ExportPaced(t.Context(), export.Pace{HeavyRows: 1})
		must(t, errors.Join(err, f.store.Tidy(t.Context())))
	}
	f.land(roster.Add, 1, 2, 3)
	hold()
	slow := startSlow(t.Context(), true, 0, e.ExportHeld)
	for range 5 {
		f.land(roster.Replace, 1, 9)
		hold()
	}
	must(t, slow.finish())
	f.expectMembers(1, 3)
	f.export()
}

type untidy struct{ detail.Store }

func (untidy) Tidy(context.Context) error { return roster.Corruptf("a damaged block") }

func TestDamageInTheStoreIsReportedAndStartsNoRebuild(t *testing.T) {
	f := newFixture(t)
	d, e := f.drive(untidy{f.store}, f.out, export.Schedule{Window: time.Millisecond})
	for len(d.Health().Failures) == 0 {
		time.Sleep(time.Millisecond)
	}
	if must(t, d.Await(t.Context(), f.announce(d, detail.Notice{}, roster.Add, 2, 1), anyItem)); e.Newest().Version != 2 {
		t.Fatalf("got %+v", e.Newest())
	}
}

func TestAnUrgentExportIsTriedAgain(t *testing.T) {
	f := newFixture(t)
	out := &fullDisk{Store: f.out}
	d, e := f.drive(f.store, out, export.Schedule{Window: never, Sweep: never})
	out.full.Store(true)
	f.announce(d, detail.Notice{Deleted: []uint64{1}}, roster.Delete, 1)
	for len(d.Health().Failures) == 0 {
		time.Sleep(time.Millisecond)
	}
	out.full.Store(false)
	_, err := e.AwaitVersion(t.Context(), 1)
	must(t, err)
	f.expectMembers(1, 0)
}
