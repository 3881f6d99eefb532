// Package detailtest is the contract that every detail.Store passes.
package detailtest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/model"
)

// T is what *testing.T and *rapid.T share.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Fatalf(format string, args ...any)
	Skip(args ...any)
}

// Must fails the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Load is a load for a test.
type Load struct {
	Events      []roster.Event
	Extra       roster.Batch // names and rejects
	BatchEvents int          // default 1
	Scope       detail.Replace
	Stamp       roster.Order
}

// Stage writes a load through two writers, and returns what commits it.
func (l Load) Stage(ctx context.Context, store detail.Store) (detail.Stage, detail.Commit, error) {
	c := detail.Commit{Schema: roster.Schema{Dims: map[string]roster.Type{}}, Stamp: l.Stamp, FloorDims: model.DimsOf(l.Events)}
	for _, dim := range c.FloorDims {
		c.Schema.Dims[dim] = roster.Int
	}
	for _, e := range l.Events {
		c.HighestSeq = max(c.HighestSeq, e.Seq)
	}
	for _, name := range l.Extra.Names {
		c.Schema.Dims[name.Dim] = roster.String
	}
	stage, err := store.Begin(ctx, l.Scope)
	if err != nil {
		return nil, c, err
	}
	writers := []detail.Writer{stage.Writer(2), stage.Writer(2)}
	err = writers[0].Write(ctx, &l.Extra)
	var batch roster.Batch
	for events := range slices.Chunk(l.Events, max(1, l.BatchEvents)) {
		batch.Reset()
		for _, e := range events {
			batch.Append(&e)
		}
		if slices.Reverse(writers); err == nil {
			err = writers[0].Write(ctx, &batch)
		}
	}
	for _, w := range writers {
		if err == nil {
			err = w.Close(ctx)
		}
	}
	return stage, c, err
}

// Commit lands a load.
func (l Load) Commit(ctx context.Context, store detail.Store) (detail.LoadID, error) {
	stage, c, err := l.Stage(ctx, store)
	if stage != nil {
		defer stage.Abort()
	}
	if err != nil {
		return 0, err
	}
	load, err := stage.Commit(ctx, c)
	return load.ID, err
}

// Land commits a load, and waits until it is visible.
func (l Load) Land(t T, store detail.Store) detail.LoadID {
	t.Helper()
	id, err := l.Commit(t.Context(), store)
	Must(t, err)
	for deadline := time.Now().Add(time.Minute); !slices.Contains(Pending(t, store), id); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("load %d never became visible", id)
		}
	}
	return id
}

// Pending returns the sorted ids in the journal.
func Pending(t T, store detail.Store) (ids []detail.LoadID) {
	t.Helper()
	loads, err := store.Pending(t.Context())
	Must(t, err)
	for _, load := range loads {
		ids = append(ids, load.ID)
	}
	slices.Sort(ids)
	return ids
}

// Content returns all that a store holds, read in spans that end at the cuts.
func Content(t T, store detail.Store, cuts ...roster.Key) model.State {
	t.Helper()
	state := model.NewState()
	Apply(t, store, detail.Selection{All: true}, state, cuts)
	return state
}

// Apply changes state by what a selection reports, as an exporter would.
func Apply(t T, store detail.Store, selection detail.Selection, state model.State, cuts []roster.Key) {
	t.Helper()
	var span roster.Span
	for _, span.To = range append(slices.Clone(cuts), roster.Everything().To) {
		var last *roster.Key
		Must(t, store.Aggregate(t.Context(), selection, span, func(g *detail.Group) error {
			key := roster.Key{Item: g.Item, Dim: g.Dim}
			if last != nil && !last.Less(key) || !slices.IsSorted(g.Live) || !slices.IsSorted(g.Dead) {
				t.Fatalf("group %v is out of order", key)
			}
			if selection.All && (!g.Whole || len(g.Live) == 0) {
				t.Fatalf("under a selection of everything, got %+v", g)
			}
			last = &key
			applyGroup(t, state, g, span)
			return nil
		}))
		span.From = span.To
	}
	Must(t, store.Attrs(t.Context(), selection, detail.AllItems(), func(item uint64, json []byte) error {
		if state.Attrs[item] = string(json); json == nil {
			delete(state.Attrs, item)
		}
		return nil
	}))
}

func applyGroup(t T, state model.State, g *detail.Group, span roster.Span) {
	inSpan := func(member uint64) bool {
		key := roster.Key{Item: g.Item, Dim: g.Dim, Member: member}
		return !key.Less(span.From) && key.Less(span.To)
	}
	for _, member := range slices.Concat(g.Live, g.Dead) {
		if !inSpan(member) {
			t.Fatalf("item %d: member %d is outside %v", g.Item, member, span)
		}
	}
	set := model.Set{Item: g.Item, Dim: g.Dim}
	members := slices.DeleteFunc(state.Members[set], func(member uint64) bool {
		_, dead := slices.BinarySearch(g.Dead, member)
		return dead || g.Whole && inSpan(member)
	})
	members = append(members, g.Live...)
	slices.Sort(members)
	delete(state.Members, set)
	state.Add(g.Item, g.Dim, slices.Compact(members)...)
}

// Expect fails the test unless two states are equal.
func Expect(t T, what string, got, want model.State) {
	t.Helper()
	if !got.Equal(want) {
		t.Fatalf("%s:\n got %.2000v\nwant %.2000v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
