package detailtest

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/model"
)

var errRefused = errors.New("refused by the check")

// effectOf compares two states, member by member.
func effectOf(before, after model.State) (e detail.Effect) {
	lost := func(from, to model.State) (items, members uint64) {
		gone := map[uint64]bool{}
		for set, had := range from.Members {
			gone[set.Item] = true
			for _, member := range had {
				if _, kept := slices.BinarySearch(to.Members[set], member); !kept {
					members++
				}
			}
		}
		for set := range to.Members {
			delete(gone, set.Item)
		}
		return uint64(len(gone)), members
	}
	e.RemovedItems, e.Removed = lost(before, after)
	e.AddedItems, e.Added = lost(after, before)
	return e
}

// cutPreview reads in spans that end at the cuts, and not in the store's own.
type cutPreview struct {
	detail.Preview
	cuts []roster.Key
}

func (p cutPreview) Spans(context.Context) (spans []roster.Span, _ error) {
	var span roster.Span
	for _, span.To = range append(slices.Clone(p.cuts), roster.Everything().To) {
		spans, span.From = append(spans, span), span.To
	}
	return spans, nil
}

// previews holds each replacing load's preview against the model. Where the model has no
// word for a load, as with deletes or no floor, it is held against what the load then does.
func previews(t *rapid.T, s *session) {
	var events []roster.Event
	modelled := true
	for step := range uint64(rapid.IntRange(1, 6).Draw(t, "loads")) {
		if plain := (Load{Events: model.Events(model.AllOps, step, 16).Draw(t, "events")}); rapid.Bool().Draw(t, "a plain load") {
			events = append(events, plain.Events...)
			if plain.Land(t, s); rapid.Bool().Draw(t, "export") {
				export(t, s, model.NewState(), nil)
			}
			continue
		}
		ops, withFloor := model.MemberOps, rapid.IntRange(0, 4).Draw(t, "with a floor") > 0
		if rapid.IntRange(0, 3).Draw(t, "any op") == 0 {
			ops = model.AllOps
		}
		seq, items := step+rapid.Uint64Range(0, 6).Draw(t, "as of"), model.Items
		load := Load{
			Events: model.Events(ops, step, 8).Draw(t, "events"), Stamp: roster.Rank(seq, step+1, false),
			Scope: rapid.SampledFrom([]detail.Replace{detail.ReplaceItems, detail.ReplaceAll}).Draw(t, "scope"),
		}
		before, cuts, refused := Content(t, s), model.Cuts().Draw(t, "cuts"), rapid.IntRange(0, 3).Draw(t, "refused") == 0
		stage, c, err := load.Stage(t.Context(), s)
		if Must(t, err); !withFloor {
			c.FloorDims = nil
		}
		var got, gotByCuts detail.Effect
		c.Check = func(ctx context.Context, p detail.Preview) (err error) {
			if got, err = detail.Weigh(ctx, p, 2); err == nil {
				gotByCuts, err = detail.Weigh(ctx, cutPreview{p, cuts}, 2)
			}
			if err == nil && refused {
				return errRefused
			}
			return err
		}
		if _, err = stage.Commit(t.Context(), c); refused && errors.Is(err, errRefused) {
			Expect(t, "after a refusal", Content(t, s), before)
			continue
		}
		Must(t, err)
		if load.Scope == detail.ReplaceItems {
			items = model.ItemsOf(load.Events)
		}
		after := Content(t, s)
		events = append(events, model.Replacing(load.Events, items, seq, step+1)...)
		if modelled = modelled && withFloor && len(ops) == len(model.MemberOps); modelled {
			Expect(t, "content", after, model.Resolve(events))
		}
		if want := effectOf(before, after); got != want || gotByCuts != want || refused {
			t.Fatalf("the preview is %+v, and by other spans %+v; want %+v. Refused: %v", got, gotByCuts, want, refused)
		}
	}
}

func addRange(item uint64, dim string, from, count, seq uint64) roster.Event {
	e := roster.Event{Item: item, Dim: dim, Seq: seq}
	for i := range count {
		e.Members = append(e.Members, from+i)
	}
	return e
}

func largePreviews(t *testing.T, s *session) {
	const small, big = 2500, 4000
	// Item 0 has one member in geo, behind many blocks of removed ones.
	gone := addRange(0, "geo", 0, big-1, 2)
	gone.Op = roster.Remove
	stored := Load{Events: []roster.Event{addRange(0, "geo", 0, big, 1), gone, addRange(0, "member", 0, big, 1)}, BatchEvents: 100}
	wrong := Load{Events: []roster.Event{{Item: 0, Dim: "member", Op: roster.Replace}}, BatchEvents: 100, Stamp: roster.Rank(5, 1, false)}
	for item := uint64(1); item <= small; item++ {
		stored.Events, wrong.Events = append(stored.Events, add(item, 1, 1)), append(wrong.Events, add(small+item, 1, 1))
	}
	stored.Land(t, s)
	for scope, want := range map[detail.Replace]detail.Effect{
		detail.ReplaceItems: {AddedItems: small, Added: small, Removed: big},
		detail.ReplaceAll:   {AddedItems: small, Added: small, RemovedItems: small, Removed: big + small},
	} {
		wrong.Scope = scope
		stage, c, err := wrong.Stage(t.Context(), s)
		Must(t, err)
		c.Check = func(ctx context.Context, p detail.Preview) error {
			spans, spansErr := p.Spans(ctx)
			got, err := detail.Weigh(ctx, p, 3)
			if got != want || len(spans) < 3 {
				t.Errorf("replacing %s, %d spans give %+v, want %+v", scope, len(spans), got, want)
			}
			return cmp.Or(spansErr, err, errRefused)
		}
		if _, err := stage.Commit(t.Context(), c); !errors.Is(err, errRefused) {
			t.Fatalf("got %v", err)
		}
	}
}

// refusedLoads also looks during the check: what shows then, a kill would leave.
func refusedLoads(t *testing.T, s *session) {
	Load{Events: []roster.Event{add(1, 1, 1)}}.Land(t, s)
	describe := func() (all []any) {
		ctx := t.Context()
		state, stateErr := s.State(ctx)
		mark, markErr := s.Bookmark(ctx)
		Must(t, errors.Join(stateErr, markErr,
			s.Names(ctx, detail.Selection{All: true}, "tag", detail.AllItems(), func(id uint64, _ []byte) error { all = append(all, id); return nil }),
			s.Rejects(ctx, 0, func(r *roster.Reject) error { all = append(all, *r); return nil }),
			s.Receipts(ctx, "folder", func(r roster.Receipt) error { all = append(all, r.Position); return nil }),
		))
		return append(all, state, len(mark.Floors), Pending(t, s), Content(t, s))
	}
	want := describe()
	expectNothing := func(when string) {
		if got := describe(); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v\nwant %+v", when, got, want)
		}
	}
	for _, scope := range []detail.Replace{detail.ReplaceItems, detail.ReplaceAll} {
		stage, c, err := Load{
			Events: []roster.Event{addRange(1, "member", 2, 500, 9), {Item: 2, Op: roster.Delete, Seq: 9}, {Item: 1, Op: roster.Set, Attrs: roster.Attrs{JSON: []byte("{}")}}},
			Scope:  scope, Stamp: roster.Rank(9, 1, false),
			Extra: roster.Batch{
				Names:   []roster.Name{{Dim: "tag", ID: 1, Text: []byte(scope)}},
				Rejects: []roster.Reject{{Position: 1}}, Receipts: []roster.Receipt{{Source: "folder", Position: 1, JSON: []byte("{}")}},
			},
		}.Stage(t.Context(), s)
		Must(t, err)
		c.Schema.Order, c.Position, c.HighestSeq, c.Tally = roster.Counter, 9, 9, detail.Tally{Read: 1, Landed: 1}
		c.Accounts = map[string]detail.Source{"folder": {Kind: detail.Folder, Inputs: 1}}
		c.Check = func(context.Context, detail.Preview) error {
			expectNothing("during the check")
			return errRefused
		}
		if _, err := stage.Commit(t.Context(), c); !errors.Is(err, errRefused) || errors.Is(err, detail.ErrInDoubt) {
			t.Fatalf("got %v", err)
		}
		expectNothing("after the refusal")
	}
	s.restart()
	expectNothing("after a restart")
	late := []roster.Event{add(1, 1, 1), add(1, 2, 2), add(2, 1, 2)}
	Load{Events: late}.Land(t, s)
	Expect(t, "events below the refused floors", Content(t, s), model.Resolve(late))
}
