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

// heldItems passes over some items as an exporter would, and later finds their
// changes by load id, though the loads have been merged.
func heldItems(t *rapid.T, s *session) {
	var events []roster.Event
	followed, since := model.NewState(), detail.LoadID(0)
	for step := range uint64(rapid.IntRange(1, 10).Draw(t, "loads")) {
		load := Load{Events: model.Events(model.AllOps, step, 8).Draw(t, "events")}
		events = append(events, load.Events...)
		if id := load.Land(t, s); since == 0 && rapid.Bool().Draw(t, "export") {
			followed = export(t, s, followed, nil)
		} else {
			if since == 0 || id < since {
				since = id
			}
			Must(t, s.MarkExported(t.Context(), []detail.LoadID{id}, 1, map[uint64]detail.LoadID{1: since}))
			Must(t, s.Tidy(t.Context()))
		}
		for _, item := range model.Items {
			wiped, err := s.Wiped(t.Context(), item)
			Must(t, err)
			for set := range model.Resolve(events).Members {
				if wiped && set.Item == item {
					t.Fatalf("item %d has members, and counts as wiped", item)
				}
			}
		}
	}
	s.restart()
	state, err := s.State(t.Context())
	Must(t, err)
	Apply(t, s, detail.Selection{Since: state.Held[1]}, followed, nil)
	Expect(t, "the held changes", followed, model.Resolve(events))
}

func aBigItemIsWiped(t *testing.T, s *session) {
	add := roster.Event{Item: 1, Dim: "member", Seq: 5}
	for member := range uint64(20_000) {
		add.Members = append(add.Members, member)
	}
	for _, step := range []struct {
		event roster.Event
		wiped bool
	}{
		{add, false}, {roster.Event{Item: 1, Op: roster.Delete, Seq: 4}, false}, {roster.Event{Item: 1, Op: roster.Delete, Seq: 5}, true},
		{roster.Event{Item: 1, Dim: "member", Op: roster.Remove, Members: []uint64{3}, Seq: 6}, true},
		{roster.Event{Item: 1, Dim: "geo", Members: []uint64{3}, Seq: 6}, false},
	} {
		Load{Events: []roster.Event{step.event}}.Land(t, s)
		if wiped, err := s.Wiped(t.Context(), 1); err != nil || wiped != step.wiped {
			t.Fatalf("after %v at %d: %v, %v", step.event.Op, step.event.Seq, wiped, err)
		}
	}
}

// streamedLoads may be joined, but the journal and the accounts lose nothing.
func streamedLoads(t *testing.T, s *session) {
	const loads = 100
	var events []roster.Event
	followed := model.NewState()
	for i := range uint64(loads) {
		load := Load{Events: []roster.Event{{Item: i % 7, Dim: "member", Op: roster.Op(i % 3), Members: []uint64{i % 5, i}, Seq: i}}}
		load.Extra.Receipts = []roster.Receipt{{Source: "topic", Position: i, JSON: []byte("{}")}}
		if load.Extra.Rejects = []roster.Reject{{Position: i}}; i > 1 {
			load.Extra.Resolved = []uint64{i - 1}
		}
		stage, c, err := load.Stage(t.Context(), s)
		Must(t, err)
		c.Streamed, c.Accounts = true, map[string]detail.Source{"topic": {
			Kind: detail.Kafka, Tally: detail.Tally{Read: 1, Landed: 1}, Cursors: map[int32]detail.Cursor{int32(i % 2): {Next: int64(i)}},
		}}
		_, err = stage.Commit(t.Context(), c)
		if Must(t, err); i == 40 {
			followed = export(t, s, followed, nil)
		}
		events = append(events, load.Events...)
	}
	s.restart()
	Expect(t, "the pending loads' changes", export(t, s, followed, nil), model.Resolve(events))

	state, err := s.State(t.Context())
	Must(t, err)
	want := detail.Source{Kind: detail.Kafka, Tally: detail.Tally{Read: loads, Landed: loads}, Cursors: map[int32]detail.Cursor{0: {Next: loads - 2}, 1: {Next: loads - 1}}}
	var receipts, rejects []uint64
	Must(t, s.Receipts(t.Context(), "topic", func(r roster.Receipt) error {
		receipts = append(receipts, r.Position)
		return nil
	}))
	Must(t, s.Rejects(t.Context(), 0, func(r *roster.Reject) error {
		rejects = append(rejects, r.Position)
		return nil
	}))
	if !reflect.DeepEqual(state.Sources["topic"], want) || len(receipts) != loads || !slices.Equal(rejects, []uint64{0, loads - 1}) {
		t.Fatalf("the account is %+v, with %d receipts and the rejects %v", state.Sources, len(receipts), rejects)
	}
}
