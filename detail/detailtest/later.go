package detailtest

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/model"
)

// bookmarks catches up as a rebuild does, whatever has been exported and tidied since.
func bookmarks(t *rapid.T, s *session) {
	var events []roster.Event
	draw := func() Load {
		load := Load{Events: model.Events(model.AllOps, uint64(len(events)/4), 8).Draw(t, "events")}
		events = append(events, load.Events...)
		return load
	}
	some := func() {
		for range rapid.IntRange(0, 3).Draw(t, "loads") {
			if draw().Land(t, s); rapid.Bool().Draw(t, "export") {
				export(t, s, model.NewState(), nil)
			}
		}
	}
	slow, commit, err := draw().Stage(t.Context(), s)
	Must(t, err)
	some()
	mark, err := s.Bookmark(t.Context())
	Must(t, err)
	followed := Content(t, s)
	some()
	_, err = slow.Commit(t.Context(), commit)
	Must(t, err)
	s.restart()
	some()
	Apply(t, s, detail.Selection{After: &mark}, followed, model.Cuts().Draw(t, "cuts"))
	Expect(t, "the changes since the bookmark", followed, model.Resolve(events))
}

// overwrittenKeys would otherwise starve a member that is written again and again.
func overwrittenKeys(t *testing.T, s *session) {
	first := Load{Events: []roster.Event{add(1, 1, 1), add(1, 2, 1)}}.Land(t, s)
	Load{Events: []roster.Event{add(1, 1, 2), add(1, 2, 1), add(1, 3, 2), add(2, 1, 2)}}.Land(t, s)
	followed := model.NewState()
	Apply(t, s, detail.Selection{Loads: []detail.LoadID{first}}, followed, nil)
	Expect(t, "the first load's keys", followed, model.Resolve([]roster.Event{add(1, 1, 1), add(1, 2, 1)}))
}

func copies(t *testing.T, from, to *session) {
	events := []roster.Event{
		add(1, 1, 5), {Item: 1, Dim: "member", Op: roster.Remove, Members: []uint64{2}, Seq: 5}, {Item: 2, Op: roster.Delete, Seq: 5},
		{Item: 3, Op: roster.Set, Attrs: roster.Attrs{JSON: []byte(`{"a":1}`)}, Seq: 5},
	}
	load := Load{Events: events, Extra: roster.Batch{
		Names:   []roster.Name{{Dim: "tag", ID: 1, Text: []byte("a")}},
		Rejects: []roster.Reject{{Position: 1, Load: 77}}, Receipts: []roster.Receipt{{Source: "topic", Position: 1, JSON: []byte("{}")}},
	}}
	stage, c, err := load.Stage(t.Context(), from)
	Must(t, err)
	c.Floors, c.Accounts = map[string]roster.Order{"member": roster.Rank(3, 0, false)}, map[string]detail.Source{"topic": {Cursors: map[int32]detail.Cursor{1: {Next: 9}}}}
	_, err = stage.Commit(t.Context(), c)
	Must(t, err)
	Load{}.Land(t, from)
	if detail.Copy(t.Context(), to, from) == nil {
		t.Fatal("a store with pending loads was copied")
	}
	export(t, from, model.NewState(), nil)
	Must(t, detail.Copy(t.Context(), to, from))

	describe := func(s *session) (all []any) {
		state, err := s.State(t.Context())
		Must(t, err)
		Must(t, s.Names(t.Context(), detail.Selection{All: true}, "tag", detail.AllItems(), func(_ uint64, text []byte) error { all = append(all, string(text)); return nil }))
		Must(t, s.Rejects(t.Context(), 0, func(r *roster.Reject) error { all = append(all, *r); return nil }))
		Must(t, s.Receipts(t.Context(), "topic", func(r roster.Receipt) error { all = append(all, string(r.JSON)); return nil }))
		if s == from {
			state.Moves++
		}
		return append(all, state)
	}
	if want, got := describe(from), describe(to); len(want) != 4 || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
	late := []roster.Event{add(1, 2, 4), add(2, 1, 4), add(4, 1, 2), {Item: 3, Op: roster.Set, Attrs: roster.Attrs{JSON: []byte(`{"b":1}`)}, Seq: 4}}
	Load{Events: late}.Land(t, to)
	Expect(t, "after late events", Content(t, to), model.Resolve(slices.Clone(events)))
}
