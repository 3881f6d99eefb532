package model

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/roster/roster"
)

// The ids that drawn events use: few, so that they collide, and at the edges of
// Roaring's containers and of the id range.
var (
	Items   = []uint64{0, 1, 2, 1 << 40, roster.MaxID}
	Dims    = []string{"geo", "member", "not:geo"}
	Members = []uint64{0, 1, 2, 65535, 65536, 1 << 17, 3 << 16, 1<<32 - 1, 1 << 32, 1<<53 + 1, roster.MaxID - 1, roster.MaxID}
)

// MemberOps are the ops that have a dimension.
var MemberOps = []roster.Op{roster.Add, roster.Add, roster.Add, roster.Remove, roster.Remove, roster.Replace}

// AllOps has every op, weighted so that sets are seldom empty.
var AllOps = slices.Concat(MemberOps, MemberOps, []roster.Op{roster.Set, roster.Set, roster.Delete})

var attrs = []roster.Attrs{
	{JSON: []byte(`{}`)},
	{JSON: []byte(`{"owner":"a"}`)},
	{JSON: []byte(`{"status":"active"}`)},
	{JSON: []byte(`{"name":"x","status":"paused"}`), Paused: true},
}

// Events draws events whose counters run from lowest to a little above it.
func Events(ops []roster.Op, lowest uint64, most int) *rapid.Generator[[]roster.Event] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) roster.Event {
		e := roster.Event{
			Item: rapid.SampledFrom(Items).Draw(t, "item"),
			Op:   rapid.SampledFrom(ops).Draw(t, "op"),
			Seq:  lowest + rapid.Uint64Range(0, 6).Draw(t, "seq"),
		}
		switch e.Op {
		case roster.Set:
			e.Attrs = rapid.SampledFrom(attrs).Draw(t, "attrs")
		case roster.Delete:
		default:
			e.Dim = rapid.SampledFrom(Dims).Draw(t, "dim")
			e.Members = rapid.SliceOfN(rapid.SampledFrom(Members), 0, 8).Draw(t, "members")
		}
		return e
	}), 1, most)
}

// Cuts draws ascending keys, which may fall inside a set.
func Cuts() *rapid.Generator[[]roster.Key] {
	return rapid.Custom(func(t *rapid.T) []roster.Key {
		keys := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) roster.Key {
			return roster.Key{
				Item:   rapid.SampledFrom(Items).Draw(t, "item"),
				Dim:    rapid.SampledFrom(append([]string{""}, Dims...)).Draw(t, "dim"),
				Member: rapid.SampledFrom(Members).Draw(t, "member"),
			}
		}), 0, 20).Draw(t, "cuts")
		slices.SortFunc(keys, roster.Key.Compare)
		return slices.Compact(keys)
	})
}
