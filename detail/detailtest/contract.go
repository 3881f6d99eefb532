package detailtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/model"
)

// Factory makes an empty store, and returns what opens it. The suite closes
// the store before it opens it again.
type Factory func(t T) (open func() (detail.Store, error))

// session is an open store that can be restarted.
type session struct {
	detail.Store
	t    T
	open func() (detail.Store, error)
}

func start(t T, factory Factory) *session {
	s := &session{t: t, open: factory(t)}
	s.restart()
	t.Cleanup(func() { Must(t, s.Close()) })
	return s
}

func (s *session) restart() {
	if s.Store != nil {
		Must(s.t, s.Close())
	}
	store, err := s.open()
	Must(s.t, err)
	s.Store = store
}

// Run runs the contract.
func Run(t *testing.T, factory Factory) {
	t.Run("any history gives the model's result", rapid.MakeCheck(func(t *rapid.T) { anyHistory(t, start(t, factory)) }))
	t.Run("held items are found by load id", rapid.MakeCheck(func(t *rapid.T) { heldItems(t, start(t, factory)) }))
	t.Run("later loads are found from a bookmark", rapid.MakeCheck(func(t *rapid.T) { bookmarks(t, start(t, factory)) }))
	t.Run("a horizon changes no result", rapid.MakeCheck(func(t *rapid.T) { horizons(t, start(t, factory)) }))
	t.Run("deletes know what outlived them", rapid.MakeCheck(func(t *rapid.T) { deletions(t, start(t, factory)) }))
	t.Run("a preview gives the model's effect", rapid.MakeCheck(func(t *rapid.T) { previews(t, start(t, factory)) }))
	t.Run("a large load is previewed in parts", func(t *testing.T) { largePreviews(t, start(t, factory)) })
	t.Run("a refused load leaves nothing", func(t *testing.T) { refusedLoads(t, start(t, factory)) })
	for name, test := range map[string]func(*testing.T, *session){
		"a big item is wiped":                  aBigItemIsWiped,
		"streamed loads":                       streamedLoads,
		"an overwritten key is still selected": overwrittenKeys,
		"a copy holds all":                     func(t *testing.T, s *session) { copies(t, s, start(t, factory)) },
		"a delete stays outlived":              func(t *testing.T, s *session) { witnesses(t, s, start(t, factory)) },
		"empty attributes are none":            func(t *testing.T, s *session) { emptyAttrs(t, s, start(t, factory)) },
		"removals below the horizon go":        oldRemovalsGo,
		"a horizon only rises":                 func(t *testing.T, s *session) { horizonIsKept(t, s, start(t, factory)) },
		"a horizon spares a staged load":       stagedBeforeHorizon,
		"a horizon spares a bookmark":          bookmarksKeepRemovals,
		"the lowest order is live":             lowestOrder,
		"large loads":                          largeLoads,
		"nothing shows before the commit":      nothingBeforeCommit,
		"loads commit in any order":            concurrentLoads,
		"names never merge":                    namesNeverMerge,
		"many names":                           manyNames,
		"rejects are kept in order":            rejectsAreKept,
		"the schema cannot be reinterpreted":   schemaIsFixed,
		"a replacing load's own delete":        replacingLoadWithDelete,
	} {
		t.Run(name, func(t *testing.T) { test(t, start(t, factory)) })
	}
}

func anyHistory(t *rapid.T, s *session) {
	var events []roster.Event
	followed := model.NewState()
	for step := range uint64(rapid.IntRange(1, 10).Draw(t, "loads")) {
		load := Load{
			BatchEvents: rapid.IntRange(1, 8).Draw(t, "batch"),
			Scope:       rapid.SampledFrom([]detail.Replace{"", "", "", "", detail.ReplaceItems, detail.ReplaceAll}).Draw(t, "scope"),
		}
		if load.Scope == detail.ReplaceNothing {
			load.Events = model.Events(model.AllOps, step, 16).Draw(t, "events")
			events = append(events, load.Events...)
		} else {
			load.Events = model.Events(model.MemberOps, step, 8).Draw(t, "events")
			items, seq := model.Items, step+rapid.Uint64Range(0, 6).Draw(t, "as of")
			if load.Stamp = roster.Rank(seq, step+1, false); load.Scope == detail.ReplaceItems {
				items = model.ItemsOf(load.Events)
			}
			events = append(events, model.Replacing(load.Events, items, seq, step+1)...)
		}
		load.Land(t, s)
		if rapid.IntRange(0, 4).Draw(t, "restart") == 0 {
			s.restart()
		}
		want := model.Resolve(events)
		Expect(t, "content", Content(t, s, model.Cuts().Draw(t, "cuts")...), want)
		if rapid.IntRange(0, 3).Draw(t, "export") > 0 {
			followed = export(t, s, followed, model.Cuts().Draw(t, "cuts"))
			Expect(t, "the pending loads' changes", followed, want)
		}
	}
}

// export brings state up to date from the pending loads, one load at a time and
// the newest first, as if they had become visible in that order.
func export(t T, s *session, state model.State, cuts []roster.Key) model.State {
	loads, err := s.Pending(t.Context())
	Must(t, err)
	for _, load := range slices.Backward(loads) {
		selection := detail.Selection{All: load.Sweeping, Loads: []detail.LoadID{load.ID}}
		if load.Sweeping {
			state = model.NewState()
		}
		Apply(t, s, selection, state, cuts)
		Must(t, s.MarkExported(t.Context(), selection.Loads, 1, nil))
		Must(t, s.Tidy(t.Context()))
	}
	if left := Pending(t, s); len(left) > 0 {
		t.Fatalf("loads %v are still pending", left)
	}
	return state
}

func largeLoads(t *testing.T, s *session) {
	random := rand.New(rand.NewPCG(1, 2))
	var events []roster.Event
	followed := model.NewState()
	for _, size := range []int{1500, 1000, 3, 40, 300} {
		load := Load{BatchEvents: 50}
		for range size {
			e := roster.Event{Dim: "member", Seq: random.Uint64N(1000), Op: roster.Op(random.IntN(5) / 4), Item: random.Uint64N(300) << 50}
			members, universe := 20, uint64(100)
			if random.IntN(30) == 0 {
				e.Item, members, universe = 7, 4000, 400_000
			} else if random.IntN(20) == 0 {
				e.Op = roster.Replace
			}
			for range members {
				e.Members = append(e.Members, random.Uint64N(3)<<61+random.Uint64N(universe))
			}
			load.Events = append(load.Events, e)
		}
		load.Land(t, s)
		events = append(events, load.Events...)
		followed = export(t, s, followed, []roster.Key{{Item: 7, Dim: "member", Member: 1<<61 + 5000}})
		Expect(t, "changes", followed, model.Resolve(events))
	}
	s.restart()
	Expect(t, "content", Content(t, s), followed)

	var last roster.Key
	var giantRanges, counted int
	Must(t, s.Counts(t.Context(), detail.Selection{All: true}, detail.AllItems(), func(start roster.Key, rows uint64) {
		if start.Less(last) {
			t.Errorf("the count at %v follows that at %v", start, last)
		}
		if last = start; start.Item == 7 {
			giantRanges, counted = giantRanges+1, counted+int(rows)
		}
	}))
	if live := len(followed.Members[model.Set{Item: 7, Dim: "member"}]); giantRanges < 2 || counted < live {
		t.Errorf("%d members have %d pre-counts that sum to %d", live, giantRanges, counted)
	}
}

func add(item, member, seq uint64) roster.Event {
	return roster.Event{Item: item, Dim: "member", Members: []uint64{member}, Seq: seq}
}

func nothingBeforeCommit(t *testing.T, s *session) {
	stage, _, err := Load{Events: []roster.Event{add(1, 1, 1), add(2, 2, 2)}}.Stage(t.Context(), s)
	Must(t, err)
	Expect(t, "while staged", Content(t, s), model.NewState())
	stage.Abort()
	s.restart()
	Expect(t, "after an abort", Content(t, s), model.NewState())
	if pending := Pending(t, s); len(pending) > 0 {
		t.Errorf("the journal has %v", pending)
	}
}

func concurrentLoads(t *testing.T, s *session) {
	early := Load{Events: []roster.Event{add(1, 100, 1)}}
	stage, commit, err := early.Stage(t.Context(), s)
	Must(t, err)
	events := early.Events
	var group errgroup.Group
	for i := range uint64(8) {
		load := Load{Events: []roster.Event{add(1, i, 1), add(i, 1, 1)}}
		events = append(events, load.Events...)
		group.Go(func() error {
			_, err := load.Commit(t.Context(), s)
			return errors.Join(err, s.Tidy(t.Context()))
		})
	}
	Must(t, group.Wait())
	followed := export(t, s, model.NewState(), nil)
	// The load that began first lands after the later ones were exported.
	_, err = stage.Commit(t.Context(), commit)
	Must(t, err)
	Load{}.Land(t, s)
	Expect(t, "changes", export(t, s, followed, nil), model.Resolve(events))
}

func namesNeverMerge(t *testing.T, s *session) {
	named := func(texts ...string) (l Load) {
		for _, text := range texts {
			l.Extra.Names = append(l.Extra.Names, roster.Name{Dim: "tag", ID: uint64(len(text)), Text: []byte(text)})
		}
		return l
	}
	named("a", "bb", "a").Land(t, s)
	export(t, s, model.NewState(), nil)
	second := named("ccc", "bb").Land(t, s)
	for _, load := range []Load{named("dddd", "xx"), named("eeeee", "fffff")} {
		if _, err := load.Commit(t.Context(), s); !errors.Is(err, roster.ErrInput) || !strings.Contains(err.Error(), string(load.Extra.Names[1].Text)) {
			t.Errorf("a second string for an id gave %v", err)
		}
	}
	s.restart()
	for want, selection := range map[string]detail.Selection{"a bb ccc": {All: true}, "bb ccc": {Loads: []detail.LoadID{second}}} {
		var got []string
		Must(t, s.Names(t.Context(), selection, "tag", detail.AllItems(), func(_ uint64, text []byte) error {
			got = append(got, string(text))
			return nil
		}))
		if strings.Join(got, " ") != want {
			t.Errorf("names are %q, want %q", got, want)
		}
	}
}

func manyNames(t *testing.T, s *session) {
	const count = 100_000
	name := func(id uint64) []byte { return fmt.Appendf(nil, "a name of some length, %d", id) }
	for _, step := range []uint64{2, 1} {
		var load Load
		for id := uint64(0); id < count; id += step {
			load.Extra.Names = append(load.Extra.Names, roster.Name{Dim: "tag", ID: id * 7919 % count, Text: name(id * 7919 % count)})
		}
		load.Land(t, s)
		export(t, s, model.NewState(), nil)
	}
	var next uint64
	Must(t, s.Names(t.Context(), detail.Selection{All: true}, "tag", detail.AllItems(), func(id uint64, text []byte) error {
		if id != next || !slices.Equal(text, name(id)) {
			return fmt.Errorf("got %d, %q; want %d", id, text, next)
		}
		next++
		return nil
	}))
	if next != count {
		t.Errorf("got %d names", next)
	}
}

func rejectsAreKept(t *testing.T, s *session) {
	var want, got []roster.Reject
	for i := range uint64(6) {
		pair := []roster.Reject{{Position: 2 * i, Line: 1, Value: "<\x01>"}, {Position: 2*i + 1, Line: 2, Cause: "empty"}}
		id := Load{Extra: roster.Batch{Rejects: []roster.Reject{pair[1], pair[0]}}}.Land(t, s)
		pair[0].Load, pair[1].Load = uint64(id), uint64(id)
		want = append(want, pair...)
		export(t, s, model.NewState(), nil)
	}
	s.restart()
	Must(t, s.Rejects(t.Context(), 0, func(r *roster.Reject) error {
		got = append(got, *r)
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func schemaIsFixed(t *testing.T, s *session) {
	before, err := s.State(t.Context())
	Must(t, err)
	commit := func(order roster.Ordering, e roster.Event) error {
		stage, c, err := Load{Events: []roster.Event{e}}.Stage(t.Context(), s)
		Must(t, err)
		c.Schema.Order, c.Position, c.Tally = order, 99, detail.Tally{Read: 1, Landed: 1}
		_, err = stage.Commit(t.Context(), c)
		return err
	}
	Must(t, commit(roster.Counter, add(1, 1, 1)))
	if err := commit(roster.Clock, add(2, 2, 2)); !errors.Is(err, roster.ErrInput) {
		t.Errorf("mixing orders gave %v", err)
	}
	Must(t, s.MarkExported(t.Context(), nil, 7, nil))
	Must(t, s.MarkExported(t.Context(), nil, 5, nil))
	s.restart()
	Expect(t, "content", Content(t, s), model.Resolve([]roster.Event{add(1, 1, 1)}))
	state, err := s.State(t.Context())
	Must(t, err)
	if state.ID == "" || state.ID != before.ID || state.Schema.Order != roster.Counter || state.Position != 99 || state.Version != 7 || state.Tally.Landed != 1 {
		t.Errorf("the state is %+v", state)
	}
}

func replacingLoadWithDelete(t *testing.T, s *session) {
	Load{Events: []roster.Event{add(1, 1, 1), add(2, 1, 1)}}.Land(t, s)
	// The stamp is below the load's own delete, which must not kill what followed it.
	events := []roster.Event{add(1, 2, 10), {Item: 1, Op: roster.Delete, Seq: 11}, add(1, 3, 12)}
	Load{Events: events, Scope: detail.ReplaceItems, Stamp: roster.Rank(5, 1, false)}.Land(t, s)
	Expect(t, "content", Content(t, s), model.Resolve([]roster.Event{add(1, 3, 0), add(2, 1, 0)}))
}
