package bigitem

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/roster/roster"
)

func expectTiling(t *rapid.T, tasks []Task) {
	at := roster.Everything().From
	for _, task := range tasks {
		if task.Span.From != at || task.Span.Empty() {
			t.Fatalf("after %v comes %v", at, task.Span)
		}
		at = task.Span.To
	}
	if at != roster.Everything().To {
		t.Fatalf("the plan ends at %v", at)
	}
}

func TestPlanPacksSmallItemsAndCutsBigOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const rangeRows = 10
		limits := Limits{Items: rapid.IntRange(1, 5).Draw(t, "items"), Rows: rapid.Uint64Range(rangeRows, 100).Draw(t, "rows")}
		sizes := rapid.SliceOf(rapid.Uint64Range(1, 300)).Draw(t, "sizes")
		planner := NewPlanner(limits)
		for item, size := range sizes {
			for member := uint64(0); member < size; member += rangeRows {
				planner.Add(roster.Key{Item: uint64(item), Dim: "d", Member: member}, min(rangeRows, size-member))
			}
		}
		tasks := planner.Tasks()
		expectTiling(t, tasks)
		for _, task := range tasks {
			var rows uint64
			items := 0
			for item, size := range sizes {
				whole := roster.Span{From: roster.Key{Item: uint64(item), Dim: "d"}, To: roster.Key{Item: uint64(item), Dim: "d", Member: size}}
				part := whole.Intersect(task.Span)
				if part.Empty() {
					continue
				}
				if items, rows = items+1, rows+part.To.Member-part.From.Member; part != whole && size <= limits.Rows {
					t.Fatalf("item %d of %d rows is cut", item, size)
				}
			}
			if rows != task.Rows || rows > limits.Rows || items != task.Items || items > limits.Items {
				t.Fatalf("%+v really has %d items and %d rows", task, items, rows)
			}
		}
	})
}

func TestAnyCountsTileTheKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		planner := NewPlanner(Limits{Items: 2, Rows: 5})
		small := rapid.Uint64Range(0, 9)
		for range rapid.IntRange(0, 30).Draw(t, "counts") {
			planner.Add(roster.Key{Item: small.Draw(t, "item"), Member: small.Draw(t, "member")}, small.Draw(t, "rows"))
		}
		expectTiling(t, planner.Tasks())
	})
}

func TestDefaultBatchHasAThousandItems(t *testing.T) {
	planner := NewPlanner(DefaultLimits())
	for item := range uint64(2500) {
		planner.Add(roster.Key{Item: item}, 1)
	}
	if tasks := planner.Tasks(); len(tasks) != 3 || tasks[0].Items != 1000 || tasks[2].Items != 500 {
		t.Fatalf("got %+v", tasks)
	}
}

func TestAGiantIsSharedAmongWorkers(t *testing.T) {
	const rows, workers = 1_000_000, 16
	planner := NewPlanner(DefaultLimits().ForShares(rows, workers))
	for item := range uint64(7001) {
		planner.Add(roster.Key{Item: item}, 100)
		for member := uint64(1); item == 3000 && member < 600; member++ {
			planner.Add(roster.Key{Item: item, Dim: "sku", Member: member}, 500)
		}
	}
	tasks := planner.Tasks()
	shares := Shares(tasks, workers)
	if !slices.Equal(slices.Concat(shares...), tasks) {
		t.Fatal("the shares are not the plan")
	}
	for worker, share := range shares {
		if Rows(share) > rows/workers*17/16 {
			t.Errorf("worker %d has %d rows", worker, Rows(share))
		}
	}
}
