package delta

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"pgregory.net/rapid"

	"github.com/roster/roster/internal/shared"
)

// drawMembers mixes runs, dense and sparse stretches, so that every kind of
// container occurs.
func drawMembers(t *rapid.T) []uint64 {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	var members []uint64
	for range rapid.IntRange(0, 5).Draw(t, "stretches") {
		at := rapid.SampledFrom([]uint64{0, 65000, 1 << 20, 1<<32 - 3000, 1 << 62}).Draw(t, "start")
		gap := rapid.SampledFrom([]uint64{1, 2, 14, 70_000, 1 << 33}).Draw(t, "gap")
		for range rapid.SampledFrom([]int{1, 3, 17, 4096, 4097, 9000}).Draw(t, "length") {
			members, at = append(members, at), at+1+random.Uint64N(gap)
		}
	}
	slices.Sort(members)
	return slices.Compact(members)
}

func TestWireFormIsPortableRoaring(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawMembers(t)
		ours, library := new(Encoder).Append(nil, members), roaring64.New()
		n, err := library.ReadPortableFrom(bytes.NewReader(ours))
		if err = errors.Join(err, library.Validate()); err != nil || n != int64(len(ours)) || !slices.Equal(library.ToArray(), members) {
			t.Fatalf("the library read %d of %d bytes, and %d of %d members: %v", n, len(ours), library.GetCardinality(), len(members), err)
		}
		library.RunOptimize()
		theirs, err := library.ToPortableBytes()
		if err != nil {
			t.Fatal(err)
		}
		probes := drawMembers(t)
		for _, data := range [][]byte{ours, theirs} {
			if got, err := Decode(nil, data); err != nil || !slices.Equal(got, members) {
				t.Fatalf("decoded %d of %d members: %v", len(got), len(members), err)
			}
			marks := make([]bool, len(probes))
			if err := Mark(data, probes, marks, true); err != nil {
				t.Fatal(err)
			}
			for i, probe := range probes {
				if marks[i] != library.Contains(probe) {
					t.Fatalf("probe %d is marked %v", probe, marks[i])
				}
			}
		}
	})
}

func TestDecodesTheSpecificationsFiles(t *testing.T) {
	for name, count := range map[string]int{"bitmap64.bin": 1_032_769, "portable_bitmap64.bin": 188_424} {
		data, err := os.ReadFile(shared.Path(t, "roaring-format/"+name))
		if err != nil {
			t.Fatal(err)
		}
		if members, err := Decode(nil, data); err != nil || len(members) != count {
			t.Errorf("%s: %d members, want %d: %v", name, len(members), count, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, members := range [][]uint64{{1}, {1, 1 << 40}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 1 << 20}} {
		data := new(Encoder).Append(nil, members)
		f.Add(data)
		f.Add(data[:len(data)-1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		members, err := Decode(nil, data)
		marks := make([]bool, len(members))
		if markErr := Mark(data, members, marks, true); err == nil && (markErr != nil || slices.Contains(marks, false) || !slices.IsSorted(members)) {
			t.Fatalf("Decode and Mark disagree on %x", data)
		}
	})
}

func TestChainEqualsOneDiff(t *testing.T) {
	set := rapid.Map(rapid.SliceOfDistinct(rapid.Uint64Range(0, 40), rapid.ID), func(s []uint64) []uint64 { return slices.Sorted(slices.Values(s)) })
	rapid.Check(t, func(t *rapid.T) {
		states := rapid.SliceOfN(set, 2, 6).Draw(t, "states")
		first, last := states[0], states[len(states)-1]
		var chain Chain
		sum := SumOf(1, "d", first)
		for i := 1; i < len(states); i++ {
			var c Change
			c.Diff(states[i-1], states[i])
			chain.Then(c.Removed, c.Added)
			sum = sum.Plus(SumOf(1, "d", c.Added)).Minus(SumOf(1, "d", c.Removed))
		}
		only := func(a, b []uint64) []uint64 {
			return slices.DeleteFunc(slices.Clone(a), func(m uint64) bool { return slices.Contains(b, m) })
		}
		if !slices.Equal(chain.Removed, only(first, last)) || !slices.Equal(chain.Added, only(last, first)) || sum != SumOf(1, "d", last) {
			t.Fatalf("got %+v and %v", chain.Change, sum)
		}
	})
}

func TestRowsCoverAChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := Change{Item: 1, Dim: "d", Cleared: true}
		c.Diff(drawMembers(t), drawMembers(t))
		rows := Rows{RowMembers: rapid.IntRange(1, 5000).Draw(t, "row members")}
		rows.Append(&c)
		var removed, added []uint64
		for i, r := range rows.List {
			rowRemoved, removedErr := Decode(nil, r.Removed)
			rowAdded, addedErr := Decode(nil, r.Added)
			both := Union(nil, rowRemoved, rowAdded)
			if removedErr != nil || addedErr != nil || r.Cleared != (i == 0) || i > 0 && r.Lo <= rows.List[i-1].Hi ||
				len(both) > 0 && (r.Lo != both[0] || r.Hi != both[len(both)-1]) {
				t.Fatalf("row %d is %d to %d, cleared %v", i, r.Lo, r.Hi, r.Cleared)
			}
			removed, added = append(removed, rowRemoved...), append(added, rowAdded...)
		}
		if !slices.Equal(removed, c.Removed) || !slices.Equal(added, c.Added) {
			t.Fatal("the rows lost or gained members")
		}
	})
}

// BenchmarkEncode measures why the wire form does not go through bitmap objects.
func BenchmarkEncode(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	members := make([]uint64, 20)
	for i := range members {
		members[i] = random.Uint64N(4)<<40 + random.Uint64N(10_000_000)
	}
	slices.Sort(members)
	b.Run("direct", func(b *testing.B) {
		var e Encoder
		for out := []byte(nil); b.Loop(); {
			out = e.Append(out[:0], members)
		}
	})
	b.Run("roaring64", func(b *testing.B) {
		for out := new(bytes.Buffer); b.Loop(); out.Reset() {
			if _, err := roaring64.BitmapOf(members...).WriteTo(out); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestProbesAgreeWithTheMembers(t *testing.T) {
	var probes Probes
	rapid.Check(t, func(t *rapid.T) {
		members := drawMembers(t)
		asked := Union(nil, drawMembers(t), members[:rapid.IntRange(0, len(members)).Draw(t, "shared")])
		held, start := make([]bool, len(asked)), rapid.IntRange(0, len(asked)).Draw(t, "start")
		probes.Start(asked, held)
		if err := probes.Mark(new(Encoder).Append(nil, members), start, len(asked), true); err != nil {
			t.Fatal(err)
		}
		for i, member := range asked {
			if _, want := slices.BinarySearch(members, member); held[i] != (want && i >= start) {
				t.Fatalf("member %d: got %v", member, held[i])
			}
		}
	})
}
