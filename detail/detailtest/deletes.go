package detailtest

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/model"
)

func deletesOf(t T, store detail.Store, selection detail.Selection, items detail.Items) (all []detail.Deletion) {
	Must(t, store.Deletes(t.Context(), selection, items, func(d detail.Deletion) error {
		all = append(all, d)
		return nil
	}))
	return all
}

// deletesIn is the model, for events that carry their own counters.
func deletesIn(events []roster.Event) (all []detail.Deletion) {
	for _, item := range model.ItemsOf(events) {
		var deleted, written []uint64
		for _, e := range events {
			if e.Item == item && e.Op == roster.Delete {
				deleted = append(deleted, e.Seq)
			} else if e.Item == item && (e.Op == roster.Set || len(e.Members) > 0) {
				written = append(written, e.Seq)
			}
		}
		if len(deleted) > 0 {
			seq := slices.Max(deleted)
			all = append(all, detail.Deletion{Item: item, Order: roster.Rank(seq, 0, true), Outlived: slices.Max(append(written, 0)) > seq})
		}
	}
	return all
}

func deletions(t *rapid.T, s *session) {
	var events []roster.Event
	ops := []roster.Op{roster.Add, roster.Remove, roster.Replace, roster.Replace, roster.Delete, roster.Set}
	for step := range uint64(rapid.IntRange(1, 6).Draw(t, "loads")) {
		load := Load{Events: model.Events(ops, step, 8).Draw(t, "events")}
		for i := range load.Events {
			if e := &load.Events[i]; e.Op == roster.Replace && e.Seq%3 > 0 {
				e.Members = nil
			}
		}
		events = append(events, load.Events...)
		want := deletesIn(events)
		got := deletesOf(t, s, detail.Selection{Loads: []detail.LoadID{load.Land(t, s)}}, detail.AllItems())
		for _, d := range want {
			if slices.ContainsFunc(deletesIn(load.Events), func(own detail.Deletion) bool { return own.Item == d.Item }) && !slices.Contains(got, d) {
				t.Fatalf("the load's deletes are %v, without %v", got, d)
			}
		}
		export(t, s, model.NewState(), nil)
		if got := deletesOf(t, s, detail.Selection{All: true}, detail.AllItems()); !slices.Equal(got, want) {
			t.Fatalf("got %v\nwant %v", got, want)
		}
	}
}

// witnesses empties items by a floor over all of them, and lets merges drop their rows.
func witnesses(t *testing.T, s, copied *session) {
	big := func(item, seq uint64) roster.Event {
		e := add(item, 0, seq)
		for member := range uint64(8500) {
			e.Members = append(e.Members, member)
		}
		return e
	}
	events := []roster.Event{big(1, 5), big(2, 3), add(3, 1, 5), add(4, 1, 3), add(5, 1, 5)}
	var deletes []roster.Event
	for item := range uint64(1100) {
		deletes = append(deletes, roster.Event{Item: item, Op: roster.Delete, Seq: 4})
	}
	for _, load := range []Load{
		{Events: deletes}, {Events: events}, {Events: []roster.Event{add(2000, 1, 6)}, Scope: detail.ReplaceAll, Stamp: roster.Rank(6, 1, false)}, {}, {},
	} {
		load.Land(t, s)
		Content(t, s)
		export(t, s, model.NewState(), nil)
	}
	Must(t, detail.Copy(t.Context(), copied, s))
	want := deletesIn(append(events, deletes...))
	for _, store := range []*session{s, copied} {
		if got := deletesOf(t, store, detail.Selection{All: true}, detail.AllItems()); !slices.Equal(got, want) {
			t.Fatalf("got %d, first %v\nwant %d, first %v", len(got), got[:min(6, len(got))], len(want), want[:6])
		}
		if got := deletesOf(t, store, detail.Selection{All: true}, detail.Item(3)); !slices.Equal(got, want[3:4]) {
			t.Fatalf("item 3 gave %v", got)
		}
		if wiped, err := store.Wiped(t.Context(), 1); err != nil || !wiped {
			t.Fatalf("wiped: %v, %v", wiped, err)
		}
		Expect(t, "content", Content(t, store), model.Resolve([]roster.Event{add(2000, 1, 6)}))
	}
}

func set(item uint64, json string, seq uint64) roster.Event {
	return roster.Event{Item: item, Op: roster.Set, Attrs: roster.Attrs{JSON: []byte(json)}, Seq: seq}
}

func emptyAttrs(t *testing.T, s, copied *session) {
	Load{Events: []roster.Event{set(1, `{"a":1}`, 1), set(2, `{"a":2}`, 1), set(3, `{"a":3}`, 3)}}.Land(t, s)
	followed := export(t, s, model.NewState(), nil)
	Load{Events: []roster.Event{set(2, "", 2), set(3, "", 2), set(4, "", 2)}}.Land(t, s)
	want := model.Resolve([]roster.Event{set(1, `{"a":1}`, 1), set(3, `{"a":3}`, 3)})
	Expect(t, "changes", export(t, s, followed, nil), want)
	Must(t, detail.Copy(t.Context(), copied, s))
	Load{Events: []roster.Event{set(4, `{"late":1}`, 1)}}.Land(t, copied)
	Expect(t, "the copy", Content(t, copied), want)
}

// lowestOrder is how a store is seeded from published files.
func lowestOrder(t *testing.T, s *session) {
	seed := Load{Events: []roster.Event{add(9, 9, 0)}}
	seeded := slices.Clone(seed.Events)
	for item := range uint64(5) {
		seed.Extra.AppendRow(seed.Extra.DimIndex("member"), item, 1, roster.Order{})
		seed.Extra.Attrs = append(seed.Extra.Attrs, roster.ItemAttrs{Item: item, JSON: []byte(`{"z":1}`)})
		seeded = append(seeded, add(item, 1, 0), set(item, `{"z":1}`, 0))
	}
	seed.Land(t, s)
	followed := export(t, s, model.NewState(), nil)
	Expect(t, "seeded", followed, model.Resolve(seeded))
	events := []roster.Event{
		{Item: 1, Dim: "member", Op: roster.Remove, Members: []uint64{1}}, {Item: 2, Dim: "member", Op: roster.Replace, Position: 1},
		{Item: 3, Op: roster.Delete}, set(4, `{"a":1}`, 0),
	}
	Load{Events: events}.Land(t, s)
	for _, e := range events {
		e.Seq++ // the model has nothing below a counter of 0
		seeded = append(seeded, e)
	}
	Expect(t, "changes", export(t, s, followed, nil), model.Resolve(seeded))
	Expect(t, "content", Content(t, s), model.Resolve(seeded))
}
