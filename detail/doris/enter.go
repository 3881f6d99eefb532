package doris

import (
	"context"
	"fmt"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// sliceRows is about the most member rows that one statement copies.
const sliceRows = 50_000_000

// entering fills the statements of enter.sql.
type entering struct {
	Load                detail.LoadID
	Stamp, RemovalStamp *roster.Order
	Boxes               []box
	Urgent              bool // only deletes and pauses
}

func (s *Store) sessionFor(e entry) session {
	if e.Streamed {
		return s.session
	}
	return s.bulk()
}

// enter copies a committed load into the tables. An export may read between any two
// steps. So names, deletes and pauses come before the members, and other floors and
// attributes after: no set is seen empty, and no item serves that should not.
func (s *Store) enter(ctx context.Context, e entry) error {
	ctx, cancel := context.WithCancel(ctx)
	var showingLife sync.WaitGroup
	defer showingLife.Wait()
	defer cancel()
	showingLife.Go(func() {
		for pipeline.Sleep(ctx, s.address.Lease/3) {
			_ = s.putEntry(ctx, e, enteringPhase) // or else a rescuer joins in
		}
	})
	for _, step := range []step{
		coverStep(),
		{"enter names", 1 << nameKind, false},
		{"enter floors", withDeletes, true},
		{"enter attrs", withPauses, true},
		{"enter counts", 1 << memberKind, false},
		{"enter members", 1 << memberKind, false},
		{"enter floors", 1<<floorKind | 1<<coverKind | 1<<stampKind, false},
		{"enter attrs", 1 << attrsKind, false},
		recordsStep(),
	} {
		if err := s.take(ctx, e, step); err != nil {
			return err
		}
	}
	return s.putEntry(ctx, e, landedPhase)
}

// step is a statement for the loads that have any of some kinds of row.
type step struct {
	name   string
	kinds  kindSet
	urgent bool
}

// coverStep writes only to "staged", so it may also come before the commit.
func coverStep() step { return step{name: "cover mentioned items", kinds: 1 << stampKind} }

func recordsStep() step { return step{name: "enter records", kinds: 1 << recordKind} }

func (s *Store) take(ctx context.Context, e entry, st step) error {
	switch via := s.sessionFor(e); {
	case e.Kinds&st.kinds == 0, st.urgent && !e.Kinds.has(memberKind):
		return nil
	case st.name == "enter members":
		return s.enterMembers(ctx, via, e)
	default:
		return via.insert(ctx, statement{st.name, entering{Load: e.ID, Stamp: e.Stamp, Urgent: st.urgent}}, s.stepLabel(e, st))
	}
}

// stepLabel is the same in every process.
func (s *Store) stepLabel(e entry, step any) string {
	return fmt.Sprintf("%s_%d_%x", s.prefix, e.ID, xxhash.Sum64String(fmt.Sprint(step)))
}

func removalAt(stamp roster.Order) *roster.Order {
	return &roster.Order{Seq: stamp.Seq, Tie: stamp.Tie | 1}
}

func (s *Store) enterMembers(ctx context.Context, via session, e entry) error {
	st, data, own := "enter members", entering{Load: e.ID, Stamp: e.Stamp}, &loads{Staged: []detail.LoadID{e.ID}}
	if e.Stamp != nil {
		st, data.RemovalStamp = "enter stamped members", removalAt(*e.Stamp)
	}
	planner := bigitem.NewPlanner(bigitem.Limits{Items: sliceRows, Rows: sliceRows})
	if e.Rows > sliceRows {
		if err := via.counts(ctx, reading{Loads: own, Every: coarseSampling}, detail.AllItems(), planner.Add); err != nil {
			return err
		}
	}
	for _, task := range planner.Tasks() {
		err := detail.Splitting(task.Span, func(span roster.Span) error {
			data.Boxes = boxesOf(span)
			return via.orCut(ctx, span, own, via.cutting().insert(ctx, statement{st, data}, s.stepLabel(e, span)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
