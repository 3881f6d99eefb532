package dataset

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/doris/doristest"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/release"
)

var server doristest.Server

func TestMain(m *testing.M) {
	status := m.Run()
	server.Stop()
	os.Exit(status)
}

type process struct {
	*testing.T
	*Dataset
}

func openAt(t *testing.T, place Place) process {
	d, err := OpenOrCreate(t.Context(), place, Options{})
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return process{t, d}
}

func placeOn(t *testing.T, db doristest.Database) Place {
	return Place{Data: t.TempDir(), Name: "default", Doris: new(db.Address(t, ""))}
}

func change(op roster.Op, seq uint64, members ...uint64) detailtest.Load {
	return detailtest.Load{Events: []roster.Event{{Op: op, Item: 1, Dim: "member", Seq: seq, Members: members}}}
}

func (p process) publish(load detailtest.Load) {
	load.Land(p.T, p.Store)
	_, err := p.Publish(p.Context(), detail.Notice{})
	must(p.T, err)
}

func (p process) newest() *release.Manifest {
	m, err := release.ReadManifest(p.Context(), p.Out, 0)
	must(p.T, err)
	return m
}

func TestAPlanDoesNotOutliveAMove(t *testing.T) {
	place := placeOn(t, server.Database(t))
	before := openAt(t, place)
	before.publish(change(roster.Add, 1, 1, 2, 3))
	_, err := before.Rebuild(t.Context(), export.Share{Workers: 2})
	must(t, err)
	before.publish(change(roster.Remove, 2, 2, 3))
	_, err = before.Move(t.Context(), nil)
	must(t, err)
	place.Doris = nil
	if r, err := openAt(t, place).Rebuild(t.Context(), export.Share{Worker: 1, Workers: 2}); err != nil || r.Result.Published {
		t.Fatalf("got %+v, %v", r, err)
	}
}

func TestAHalfEnteredLoadServesNothingThatItPausesOrDeletes(t *testing.T) {
	for _, table := range []string{"floors", "attrs", "members", "records"} {
		db := server.StandIn(t)
		p := openAt(t, placeOn(t, db))
		load := change(roster.Add, 1, 7)
		load.Events = append(load.Events, roster.Event{Item: 1, Op: roster.Set, Seq: 1, Attrs: roster.Attrs{JSON: []byte(`{"status":"paused"}`), Paused: true}},
			roster.Event{Item: 2, Dim: "member", Seq: 1, Members: []uint64{8}}, roster.Event{Item: 2, Op: roster.Delete, Seq: 2})
		load.Extra.Receipts = []roster.Receipt{{Source: "folder", Position: 1, JSON: []byte("{}")}}
		db.SetFaults(t, doristest.Faults{"refuse_table": table})
		if _, err := load.Commit(t.Context(), p.Store); !errors.Is(err, detail.ErrInDoubt) {
			t.Fatal(err)
		}
		db.SetFaults(t, nil)
		receipts := 0
		must(t, p.Store.Receipts(t.Context(), "folder", func(roster.Receipt) error { receipts++; return nil }))
		if got := detailtest.Content(t, p.Store); len(got.Members) > len(got.Attrs) || receipts != 1 {
			t.Errorf("stopped at %s: %v, with %d receipts", table, got, receipts)
		}
	}
}

func TestARebuildFinishesAKilledLoadFirst(t *testing.T) {
	db := server.StandIn(t)
	place := placeOn(t, db)
	place.Doris.Lease = time.Second
	p := openAt(t, place)
	p.publish(change(roster.Add, 1, 1))
	db.SetFaults(t, doristest.Faults{"refuse_table": "floors"})
	if _, err := change(roster.Replace, 2, 2, 3).Commit(t.Context(), p.Store); !errors.Is(err, detail.ErrInDoubt) {
		t.Fatal(err)
	}
	db.SetFaults(t, nil)
	if r, err := p.Rebuild(t.Context(), export.Share{}); err != nil || r.Result.Manifest.Members != 2 {
		t.Fatalf("got %+v, %v", r.Result.Manifest, err)
	}
}

func TestAWaiterOutlastsAnEarlierHold(t *testing.T) {
	p := openAt(t, placeOn(t, server.Database(t)))
	earlier, own := change(roster.Add, 1, 1).Land(t, p.Store), change(roster.Add, 1, 2).Land(t, p.Store)
	w := waiter{store: p.Shared, loads: []detail.LoadID{own}, touches: func(item uint64) bool { return item == 1 }}
	for _, since := range []detail.LoadID{earlier, own, own + 1} {
		must(t, p.Store.MarkExported(t.Context(), []detail.LoadID{earlier, own}, 1, map[uint64]detail.LoadID{1: since, 2: earlier}))
		if done, err := w.done(t.Context()); err != nil || done != (since > own) {
			t.Fatalf("load %d, held since %d: %v, %v", own, since, done, err)
		}
	}
}

func TestALaterEventWinsOnASlowerClock(t *testing.T) {
	place := placeOn(t, server.Database(t))
	ahead, behind := openAt(t, place), openAt(t, place)
	first, firstErr := ingest.NewLander(t.Context(), ahead.Store, ingest.Options{})
	second, err := ingest.NewLander(t.Context(), behind.Store, ingest.Options{})
	must(t, errors.Join(firstErr, err))
	first.Clock = ingest.NewClock(0, func() time.Time { return time.Now().Add(time.Minute) })
	_, firstErr = first.LandBody(t.Context(), ingest.Body{Text: strings.NewReader(`{"item":1,"members":[1,2]}`)})
	_, err = second.LandBody(t.Context(), ingest.Body{Text: strings.NewReader(`{"item":1,"member":2,"op":"remove"}`)})
	must(t, errors.Join(firstErr, err))
	if behind.publish(detailtest.Load{}); behind.newest().Members != 1 {
		t.Fatal("the removal is lost")
	}
}

func TestCatchingUpReadsOnlyLaterLoads(t *testing.T) {
	p := openAt(t, placeOn(t, server.Database(t)))
	slow, commit, err := change(roster.Add, 1, 9).Stage(t.Context(), p.Store) // with the lower id
	must(t, err)
	p.publish(change(roster.Add, 1, 1, 2, 3))
	mark, markErr := p.Store.Bookmark(t.Context())
	_, err = slow.Commit(t.Context(), commit)
	read := 0
	must(t, errors.Join(markErr, err, p.Store.Aggregate(t.Context(), detail.Selection{After: &mark}, roster.Everything(), func(g *detail.Group) error {
		read += len(g.Live)
		return nil
	})))
	if read != 1 {
		t.Fatalf("%d members were read", read)
	}
}
