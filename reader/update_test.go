package reader

import (
	"errors"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/release"
)

// plainSets is the model: the members of one dimension, by item.
type plainSets map[uint64]*roaring64.Bitmap

// toggle returns the change that turns each of the members on or off.
func (p plainSets) toggle(item uint64, members []uint64) *delta.Change {
	before := roaring64.New()
	if p[item] != nil {
		before = p[item]
	}
	slices.Sort(members)
	touched := roaring64.BitmapOf(members...)
	if p[item] = roaring64.Xor(before, touched); p[item].IsEmpty() {
		delete(p, item)
	}
	return &delta.Change{Item: item, Dim: "d", Removed: roaring64.And(touched, before).ToArray(), Added: roaring64.AndNot(touched, before).ToArray()}
}

func applied(base *Version, changes ...*delta.Change) (*Version, error) {
	u := newUpdate(base, viewOf(&release.Manifest{}, shard{}))
	for _, c := range changes {
		if err := u.change(c); err != nil {
			return nil, err
		}
	}
	u.endSets()
	return u.next, nil
}

func (p plainSets) expect(t *testing.T, v *Version, random *rand.Rand) {
	t.Helper()
	if got := slices.Sorted(v.Items()); !slices.Equal(got, slices.Sorted(maps.Keys(p))) {
		t.Fatalf("%d items, want %d", len(got), len(p))
	}
	var sum delta.Sum
	for item, bitmap := range p {
		set, want := v.Lookup(item, "d"), bitmap.ToArray()
		if sum = sum.Plus(delta.SumOf(item, "d", want)); !slices.Equal(slices.Collect(set.Members()), want) || set.Count() != uint64(len(want)) {
			t.Fatalf("item %d differs", item)
		}
		for range min(len(want), 300) {
			near := want[random.IntN(len(want))] + [...]uint64{0, 1, ^uint64(0), 1 << 16, 1 << 63}[random.IntN(5)]
			if set.Contains(near) != bitmap.Contains(near) {
				t.Fatalf("item %d is wrong about %d", item, near)
			}
		}
	}
	if sum != v.sum {
		t.Fatalf("the sum is %v, want %v", v.sum, sum)
	}
}

// expectChanges holds the callbacks against the difference of two models.
func expectChanges(t *testing.T, before, after *Version, was, is plainSets) {
	t.Helper()
	mirror := maps.Clone(was)
	after.changesSince(before, func(c Change) {
		if got := mirror.toggle(c.Item, slices.Concat(c.Removed, c.Added)); got.Empty() || !slices.Equal(got.Removed, c.Removed) || !slices.Equal(got.Added, c.Added) {
			t.Fatalf("a change to item %d does not fit", c.Item)
		}
	})
	if !maps.EqualFunc(mirror, is, func(a, b *roaring64.Bitmap) bool { return a == b || slices.Equal(a.ToArray(), b.ToArray()) }) {
		t.Fatal("the changes do not lead to the version")
	}
}

// drawMembers draws from one of the shapes that are packed differently.
func drawMembers(random *rand.Rand, shape uint64, n int) (members []uint64) {
	for len(members) < n {
		switch shape % 5 {
		case 0: // bit sets
			members = append(members, 1<<40+random.Uint64N(3<<16))
		case 1: // arrays
			members = append(members, random.Uint64N(3)<<32+random.Uint64N(1<<22))
		case 2: // alone in their buckets
			members = append(members, roster.MaxID-random.Uint64N(3000)<<33)
		case 3: // runs
			for start, i := random.Uint64N(1<<18), uint64(0); i < uint64(n)/4+1; i++ {
				members = append(members, start+i)
			}
		case 4:
			members = append(members, drawMembers(random, random.Uint64N(4), n/3+1)...)
		}
	}
	return members
}

// Changes of every size leave a version equal to a plain one, and earlier versions as they were.
func TestVersionsFollowAnyChanges(t *testing.T) {
	for name, draw := range map[string]func(*rand.Rand, plainSets) map[uint64][]uint64{
		"big sets": func(random *rand.Rand, plain plainSets) map[uint64][]uint64 {
			item := random.Uint64N(5)
			if all := plain[item]; all != nil && random.IntN(6) == 0 { // all but a few go
				return map[uint64][]uint64{item: slices.DeleteFunc(all.ToArray(), func(uint64) bool { return random.IntN(200) == 0 })}
			}
			return map[uint64][]uint64{item: drawMembers(random, item, 1<<random.IntN(16))}
		},
		"many items": func(random *rand.Rand, plain plainSets) map[uint64][]uint64 {
			touched, from, purge := map[uint64][]uint64{}, random.Uint64N(20_000), random.IntN(3) == 0
			for i := range uint64(3) << (2 * random.IntN(7)) {
				item := from + i*(1+from%2*6)
				if touched[item] = []uint64{random.Uint64N(4), random.Uint64N(4) << 40}; purge && plain[item] != nil {
					touched[item] = plain[item].ToArray()
				} else if purge && i%50 > 0 {
					delete(touched, item)
				}
			}
			return touched
		},
	} {
		t.Run(name, func(t *testing.T) {
			random, v, plain := rand.New(rand.NewPCG(1, 1)), new(Version), plainSets{}
			old, oldPlain := v, plainSets{}
			for step := range map[string]int{"big sets": 150, "many items": 30}[name] {
				was, touched := maps.Clone(plain), draw(random, plain)
				var changes []*delta.Change
				for _, item := range slices.Sorted(maps.Keys(touched)) {
					changes = append(changes, plain.toggle(item, touched[item]))
				}
				next, err := applied(v, changes...)
				if err != nil {
					t.Fatalf("step %d: %v", step, err)
				}
				if _, err := applied(next, changes...); !errors.Is(err, delta.ErrWrongBase) {
					t.Fatalf("step %d: applying it twice gave %v", step, err)
				}
				plain.expect(t, next, random)
				expectChanges(t, v, next, was, plain)
				if v = next; step%10 == 9 {
					oldPlain.expect(t, old, random)
					expectChanges(t, old, v, oldPlain, plain)
					old, oldPlain = v, maps.Clone(plain)
				}
			}
			if allocs := testing.AllocsPerRun(100, func() { v.Lookup(random.Uint64N(5000), "d").Contains(random.Uint64N(1 << 18)) }); allocs > 0 {
				t.Fatalf("a lookup allocates %v times", allocs)
			}
		})
	}
}

func liveHeap() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// The sizes include those that the allocator rounds up the most.
func TestHeapFollowsTheBitmaps(t *testing.T) {
	for _, shape := range []struct{ items, members, step uint64 }{
		{50_000, 1, 1}, {3000, 300, 100}, {700, 1030, 60}, {400, 2050, 30}, {400, 2130, 15}, {300, 3460, 15}, {300, 3560, 15}, {300, 3601, 15}, {1, 1_000_000, 4}, {1, 800_000, 31}, {1, 800_000, 20}, {1, 200_000, 1 << 29},
	} {
		var changes []*delta.Change
		serialized := 0
		for item := range shape.items {
			c := &delta.Change{Item: item, Dim: "d"}
			for i := range shape.members {
				c.Added = append(c.Added, i*shape.step)
			}
			changes, serialized = append(changes, c), serialized+len(new(delta.Encoder).Append(nil, c.Added))
		}
		v, err := applied(new(Version), changes...)
		random, limit := rand.New(rand.NewPCG(1, 2)), serialized*12/10+32*int(shape.items)
		var heaps []int
		// Each round moves some members by one, or back.
		for round := uint64(0); round < 60 && err == nil; round++ {
			var moves []*delta.Change
			for item := random.Uint64N(50) % shape.items; item < shape.items; item += 50 {
				c, set := &delta.Change{Item: item, Dim: "d"}, v.Lookup(item, "d")
				for i := random.Uint64N(min(shape.members, 3000)); i < shape.members; i += 3000 {
					from, to := i*shape.step, i*shape.step+1
					if !set.Contains(from) {
						from, to = to, from
					}
					c.Removed, c.Added = append(c.Removed, from), append(c.Added, to)
				}
				moves = append(moves, c)
			}
			if v, err = applied(v, moves...); round%10 == 0 {
				heaps = append(heaps, liveHeap())
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		with := liveHeap()
		next, _ := applied(v, &delta.Change{Dim: "d", Added: []uint64{2}})
		extra := liveHeap() - with
		runtime.KeepAlive(v)
		runtime.KeepAlive(next)
		empty := liveHeap()
		runtime.KeepAlive(changes)
		if most := slices.Max(heaps) - empty; most > limit || most < serialized/10 || extra > 40<<10 {
			t.Errorf("%+v: %d bytes against a limit of %d, and %d more for one member", shape, most, limit, extra)
		}
	}
}
