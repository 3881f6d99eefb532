package embedded

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roster/roster"
)

// drawRows draws rows whose columns each have their own width and bands.
func drawRows(t *rapid.T, most int) []row {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	column := func(limit uint64) func() uint64 {
		width, bands := rapid.IntRange(0, 64).Draw(t, "bits"), []uint64{0, random.Uint64(), math.MaxUint64}[:rapid.IntRange(1, 3).Draw(t, "bands")]
		return func() uint64 { return (bands[random.IntN(len(bands))] + random.Uint64()>>(64-width)) & limit }
	}
	item, member, seq, tie := column(roster.MaxID), column(roster.MaxID), column(roster.MaxID), column(math.MaxUint64)
	rows := make([]row, rapid.IntRange(1, most).Draw(t, "rows"))
	for i := range rows {
		rows[i] = row{pair{item(), member()}, roster.Order{Seq: seq(), Tie: tie()}}
	}
	return rows
}

func winners(rows []row) []row {
	best := map[pair]row{}
	for _, r := range rows {
		if had, ok := best[r.pair]; !ok || had.Less(r.Order) {
			best[r.pair] = r
		}
	}
	return slices.SortedFunc(maps.Values(best), func(a, b row) int { return a.compare(b.pair) })
}

func TestSortKeepsWinners(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := drawRows(t, 20_000)
		want := winners(rows)
		new(radixSorter).sort(rows, make([]row, len(rows)))
		if !slices.Equal(resolve(rows), want) {
			t.Fatal("the sorted rows differ from the model's")
		}
	})
}

func TestMergeKeepsWinners(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m merger
		rows := drawRows(t, 5000)
		for rest := rows; len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "segment")
			m.rows, rest = append(m.rows, winners(rest[:n])...), rest[n:]
			m.endSegment()
		}
		if !slices.Equal(m.merge(), winners(rows)) {
			t.Fatal("the merged rows differ from the model's")
		}
	})
}

func TestBlockRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var codec blockCodec
		rows := winners(drawRows(t, blockRows))
		if got := codec.decode(nil, slices.Clip(codec.append(nil, rows))); !slices.Equal(got, rows) {
			t.Fatalf("got %v, want %v", got, rows)
		}
	})
}
