package ingest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/internal/model"
)

func newStore(t *testing.T) detail.Store {
	store, err := embedded.Open(t.Context(), "/store", embedded.Options{FS: vfs.NewMem()})
	detailtest.Must(t, err)
	t.Cleanup(func() { detailtest.Must(t, store.Close()) })
	return store
}

func load(t *testing.T, store detail.Store, text string, now time.Time) Summary {
	source := files.Source{Paths: []string{files.Stdin}, Stdin: strings.NewReader(text), Columns: &adapter.Columns{}}
	summary, err := Load(t.Context(), store, Request{Source: source.Parts, Workers: 3, Now: func() time.Time { return now }})
	detailtest.Must(t, err)
	return summary
}

func TestALaterLoadWinsEvenIfTheClockStepsBack(t *testing.T) {
	store, now := newStore(t), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	load(t, store, "item,member\n1,1\n1,2\n", now)
	load(t, store, "item,member,op\n1,1,remove\n", now.Add(-time.Hour))
	want := model.NewState()
	want.Add(1, "member", 2)
	detailtest.Expect(t, "content", detailtest.Content(t, store), want)
}

func TestSpreadReplaceOfMoreItemsThanAreTracked(t *testing.T) {
	const items = maxSpreadFloors + 20_000
	store, want := newStore(t), model.NewState()
	load(t, store, "item,member\n0,7\n", time.Now())
	var text strings.Builder
	text.WriteString("item,member,op\n")
	for row := range uint64(2 * items) {
		fmt.Fprintf(&text, "%d,%d,replace\n", row%items, row/items)
		want.Add(row%items, "member", row/items)
	}
	load(t, store, text.String(), time.Now())
	detailtest.Expect(t, "content", detailtest.Content(t, store), want)
}

func TestSummaryShowsTheFirstRejectsOfAllWorkers(t *testing.T) {
	summary := load(t, newStore(t), "item,member\n"+strings.Repeat(strings.Repeat("1,1\n", 99_998)+"\n1,x\n", 12), time.Now())
	if want := (detail.Tally{Read: 1_200_000, Landed: 1_199_976, Rejected: 12, Skipped: 12}); summary.Tally != want || len(summary.Rejects) != shownRejects {
		t.Fatalf("got %+v", summary)
	}
	for i, r := range summary.Rejects {
		if r.Line != uint64(i+1)*100_000+1 {
			t.Errorf("reject %d is at line %d", i, r.Line)
		}
	}
}
