// Package model is the plain statement of what events mean, for tests to hold
// the real code against. It keeps every event and shares no logic with that code.
package model

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/roster/roster"
)

// Set names one dimension of one item.
type Set struct {
	Item uint64
	Dim  string
}

// State is a dataset's content. Members ascend, and no set is empty.
type State struct {
	Members map[Set][]uint64
	Attrs   map[uint64]string
}

// NewState returns an empty state.
func NewState() State { return State{map[Set][]uint64{}, map[uint64]string{}} }

// Add appends members to a set.
func (s State) Add(item uint64, dim string, members ...uint64) {
	if len(members) > 0 {
		s.Members[Set{item, dim}] = append(s.Members[Set{item, dim}], members...)
	}
}

// Equal reports whether two states have the same content.
func (s State) Equal(other State) bool {
	return maps.EqualFunc(s.Members, other.Members, slices.Equal) && maps.Equal(s.Attrs, other.Attrs)
}

// compare ranks two events. One with its own counter outranks a file loaded as
// of that counter.
func compare(a, b roster.Event) int {
	position := func(e roster.Event) uint64 {
		if e.Position == 0 {
			return math.MaxUint64
		}
		return e.Position
	}
	return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(position(a), position(b)))
}

// Resolve returns what events leave, whatever their order in the slice.
func Resolve(events []roster.Event) State {
	byItem := map[uint64][]roster.Event{}
	for _, e := range events {
		byItem[e.Item] = append(byItem[e.Item], e)
	}
	state := NewState()
	for item, events := range byItem {
		var best *roster.Event
		for _, e := range events {
			switch {
			case slices.ContainsFunc(events, func(floor roster.Event) bool { return kills(floor, e) }):
			case e.Op == roster.Set && (best == nil || beats(e, *best)):
				best = &e
				state.Attrs[item] = string(e.Attrs.JSON)
			case e.Op == roster.Add || e.Op == roster.Replace:
				state.Add(item, e.Dim, survivors(e, events)...)
			}
		}
	}
	for set, members := range state.Members {
		slices.Sort(members)
		state.Members[set] = slices.Compact(members)
	}
	return state
}

func kills(floor, e roster.Event) bool {
	return floor.Op == roster.Delete && compare(floor, e) >= 0 ||
		floor.Op == roster.Replace && e.Op != roster.Set && floor.Dim == e.Dim && compare(floor, e) > 0
}

func beats(a, b roster.Event) bool {
	if order := compare(a, b); order != 0 {
		return order > 0
	}
	if a.Attrs.Paused != b.Attrs.Paused {
		return a.Attrs.Paused
	}
	return bytes.Compare(a.Attrs.JSON, b.Attrs.JSON) > 0
}

func survivors(add roster.Event, events []roster.Event) []uint64 {
	removed := map[uint64]bool{}
	for _, e := range events {
		if e.Op == roster.Remove && e.Dim == add.Dim && compare(e, add) >= 0 {
			for _, member := range e.Members {
				removed[member] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(add.Members), func(member uint64) bool { return removed[member] })
}

// Replacing returns the events that a load of member events stands for when it
// is the whole truth for items, as of seq and position.
func Replacing(load []roster.Event, items []uint64, seq, position uint64) (events []roster.Event) {
	left := Resolve(load)
	for _, dim := range DimsOf(load) {
		for _, item := range items {
			events = append(events, roster.Event{
				Item: item, Dim: dim, Op: roster.Replace, Members: left.Members[Set{item, dim}], Seq: seq, Position: position,
			})
		}
	}
	return events
}

// DimsOf returns the sorted dimensions that events name.
func DimsOf(events []roster.Event) []string {
	dims := map[string]bool{}
	for _, e := range events {
		dims[e.Dim] = true
	}
	delete(dims, "")
	return slices.Sorted(maps.Keys(dims))
}

// ItemsOf returns the sorted items that events name.
func ItemsOf(events []roster.Event) []uint64 {
	items := map[uint64]bool{}
	for _, e := range events {
		items[e.Item] = true
	}
	return slices.Sorted(maps.Keys(items))
}
