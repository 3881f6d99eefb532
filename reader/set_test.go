package reader

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/roster/roster/delta"
)

// Changes of every size leave a set equal to a plain one, and earlier versions as they were.
func TestSetFollowsAnyChanges(t *testing.T) {
	random, plain := rand.New(rand.NewPCG(1, 1)), map[uint64]bool{}
	draw := func() uint64 {
		return random.Uint64N(3)<<40 | random.Uint64N(20_000)*random.Uint64N(2)*41 + random.Uint64N(9000)
	}
	var p patcher
	set, members := new(Set), []uint64(nil)
	for step := range 150 {
		var change delta.Change
		touched := map[uint64]bool{}
		for range 1 << random.IntN(15) {
			touched[draw()] = true
		}
		for _, member := range slices.Sorted(maps.Keys(touched)) {
			if plain[member] {
				change.Removed = append(change.Removed, member)
				delete(plain, member)
			} else {
				change.Added, plain[member] = append(change.Added, member), true
			}
		}
		next := &Set{sum: set.sum, segments: slices.Clone(set.segments)}
		if err := next.apply(&change, &p); err != nil || !slices.Equal(slices.Collect(set.Members()), members) {
			t.Fatalf("step %d changed the version before, or failed: %v", step, err)
		}
		set, members = next, slices.Sorted(maps.Keys(plain))
		if !slices.Equal(set.Bitmap().ToArray(), members) || set.Count() != uint64(len(members)) {
			t.Fatalf("step %d: the set differs", step)
		}
		for member := range touched {
			if other := draw(); set.Contains(member) != plain[member] || set.Contains(other) != plain[other] {
				t.Fatalf("step %d: a lookup of %d or %d is wrong", step, member, other)
			}
		}
		if err := (&Set{segments: slices.Clone(set.segments)}).apply(&change, &p); !errors.Is(err, delta.ErrWrongBase) {
			t.Fatalf("step %d: applying it twice gave %v", step, err)
		}
	}
	if allocs := testing.AllocsPerRun(100, func() { set.Contains(draw()) }); allocs > 0 {
		t.Fatalf("a lookup allocates %v times", allocs)
	}
}
