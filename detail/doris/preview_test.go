package doris_test

import (
	"context"
	"errors"
	"testing"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

func TestAPreviewReadsOnlyTheNamedItems(t *testing.T) {
	d := server.StandIn(t)
	p, refusal := open(t, d, ""), errors.New("refused")
	dataset(2000, 5000).Land(t, p)
	l := load(event(roster.Add, 7, 2, 1, 2), event(roster.Add, 1900, 2, 9))
	l.Scope, l.Stamp = detail.ReplaceItems, roster.Rank(2, 1, false)
	stage, c, err := l.Stage(t.Context(), p)
	must(t, err)
	var effect detail.Effect
	c.Check = func(ctx context.Context, preview detail.Preview) (err error) {
		effect, err = detail.Weigh(ctx, preview, 2)
		return errors.Join(err, refusal)
	}
	logOf(t, d)
	if _, err := stage.Commit(t.Context(), c); !errors.Is(err, refusal) || effect != (detail.Effect{Added: 2, Removed: 3}) {
		t.Fatalf("got %+v, %v", effect, err)
	}
	scanned := 0
	for _, r := range logOf(t, d) {
		scanned += r.Scanned[p.Table("members")]
	}
	if _, staged := p.Litter(t); scanned != 4 || staged != 1 {
		t.Errorf("%d member rows were read, and %d loads are staged", scanned, staged)
	}
}
