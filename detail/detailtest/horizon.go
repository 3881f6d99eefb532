package detailtest

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/model"
)

// Patient is a store that drops removals only as days pass.
type Patient interface{ SkipADay() }

func (s *session) tidyForDays(days int) {
	for range days {
		if p, ok := s.Store.(Patient); ok {
			p.SkipADay()
		}
		Must(s.t, s.Tidy(s.t.Context()))
	}
}

// Removals counts those that a store keeps.
func Removals(t T, store detail.Store) (n int) {
	Must(t, store.Scan(t.Context(), func(b *roster.Batch) error {
		for _, tie := range b.Tie {
			n += int(tie & 1)
		}
		return nil
	}))
	return n
}

// horizons drops removals while any of the loads are pending, or held back.
func horizons(t *rapid.T, s *session) {
	var events []roster.Event
	var horizon uint64
	var since detail.LoadID
	followed := model.NewState()
	ops := slices.Concat(model.AllOps, slices.Repeat([]roster.Op{roster.Remove}, 6))
	for range rapid.IntRange(1, 6).Draw(t, "loads") {
		load := Load{Events: model.Events(ops, horizon, 8).Draw(t, "events")}
		load.Land(t, s)
		events = append(events, load.Events...)
		for _, id := range Pending(t, s) {
			held := map[uint64]detail.LoadID{}
			switch rapid.SampledFrom([]string{"export", "export", "export", "export", "leave", "leave", "hold"}).Draw(t, "fate") {
			case "leave":
				continue
			case "export":
				Apply(t, s, detail.Selection{Loads: []detail.LoadID{id}, Since: since}, followed, nil)
				since = 0
			case "hold":
				if since == 0 || id < since {
					since = id
				}
				held[1] = since
			}
			Must(t, s.MarkExported(t.Context(), []detail.LoadID{id}, 1, held))
		}
		horizon += rapid.Uint64Range(0, 7).Draw(t, "rise")
		Must(t, s.Raise(t.Context(), detail.Horizon{Seq: horizon}))
		s.tidyForDays(2)
		Expect(t, "content", Content(t, s), model.Resolve(events))
	}
	Apply(t, s, detail.Selection{Loads: Pending(t, s), Since: since}, followed, nil)
	Expect(t, "changes", followed, model.Resolve(events))
	if got, want := deletesOf(t, s, detail.Selection{All: true}, detail.AllItems()), deletesIn(events); !slices.Equal(got, want) {
		t.Fatalf("the deletes are %v\nwant %v", got, want)
	}
}

// Many is an event with the members below n.
func Many(op roster.Op, item, n, seq uint64) roster.Event {
	e := roster.Event{Item: item, Dim: "member", Op: op, Seq: seq}
	for member := range n {
		e.Members = append(e.Members, member)
	}
	return e
}

func oldRemovalsGo(t *testing.T, s *session) {
	events := []roster.Event{
		Many(roster.Add, 1, 600, 1), Many(roster.Remove, 1, 500, 2), Many(roster.Remove, 1, 7, 5),
		{Item: 2, Op: roster.Delete, Seq: 1}, Many(roster.Remove, 2, 300, 3),
	}
	Load{Events: events}.Land(t, s)
	Must(t, s.Raise(t.Context(), detail.Horizon{Seq: 5}))
	if s.tidyForDays(3); Removals(t, s) != 800 {
		t.Fatalf("%d of a pending load's 800 removals are left", Removals(t, s))
	}
	export(t, s, model.NewState(), nil)
	if s.tidyForDays(3); Removals(t, s) != 7+1 {
		t.Fatalf("%d removals are left, want those at the horizon and a witness", Removals(t, s))
	}
	if got := deletesOf(t, s, detail.Selection{All: true}, detail.AllItems()); !slices.Equal(got, deletesIn(events)) {
		t.Fatalf("the deletes are %v", got)
	}
	for _, late := range []Load{
		{Events: []roster.Event{add(1, 100, 9), add(1, 101, 4)}},
		{Events: []roster.Event{add(1, 100, 9)}, Scope: detail.ReplaceItems, Stamp: roster.Rank(4, 1, false)},
	} {
		if _, err := late.Commit(t.Context(), s); !errors.Is(err, roster.ErrInput) {
			t.Fatalf("an add below the horizon gave %v", err)
		}
	}
	Load{Events: []roster.Event{add(3, 1, 0)}, Scope: detail.ReplaceItems, Stamp: roster.Rank(5, 1, false)}.Land(t, s)
	Expect(t, "content", Content(t, s), model.Resolve(append(events, add(3, 1, 5))))
}

func horizonIsKept(t *testing.T, s, copied *session) {
	want := detail.Horizon{Seq: 5, Readings: []detail.Reading{{At: 1, Seq: 7}}}
	Must(t, errors.Join(s.Raise(t.Context(), detail.Horizon{Seq: 5}), s.Raise(t.Context(), want), s.Raise(t.Context(), detail.Horizon{Seq: 4})))
	s.restart()
	Must(t, detail.Copy(t.Context(), copied, s))
	state, err := copied.State(t.Context())
	if Must(t, err); !reflect.DeepEqual(state.Horizon, want) {
		t.Fatalf("the copy's horizon is %v", state.Horizon)
	}
}

// stagedBeforeHorizon has an add that only a removal below the horizon outranks.
func stagedBeforeHorizon(t *testing.T, s *session) {
	Load{Events: []roster.Event{Many(roster.Remove, 1, 10, 3)}}.Land(t, s)
	export(t, s, model.NewState(), nil)
	stage, c, err := Load{Events: []roster.Event{add(1, 1, 2), add(2, 1, 2)}}.Stage(t.Context(), s)
	Must(t, errors.Join(err, s.Raise(t.Context(), detail.Horizon{Seq: 5})))
	s.tidyForDays(1)
	_, err = stage.Commit(t.Context(), c)
	Must(t, err)
	s.tidyForDays(3)
	Expect(t, "content", Content(t, s), model.Resolve([]roster.Event{add(2, 1, 2)}))
}

func bookmarksKeepRemovals(t *testing.T, s *session) {
	Load{Events: []roster.Event{Many(roster.Add, 1, 10, 1)}}.Land(t, s)
	followed := export(t, s, model.NewState(), nil)
	mark, err := s.Bookmark(t.Context())
	Must(t, err)
	s.restart()
	Load{Events: []roster.Event{Many(roster.Remove, 1, 10, 3)}}.Land(t, s)
	Must(t, s.Raise(t.Context(), detail.Horizon{Seq: 5}))
	s.tidyForDays(2)
	if p, ok := s.Store.(Patient); ok { // the next round is due just after the export
		p.SkipADay()
	}
	export(t, s, model.NewState(), nil)
	Apply(t, s, detail.Selection{After: &mark}, followed, nil)
	Expect(t, "the changes since the bookmark", followed, model.NewState())
}
