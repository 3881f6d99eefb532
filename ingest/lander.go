package ingest

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/roster/roster/adapter"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// ErrBusy means that nothing was taken, and that a later try will work.
var ErrBusy = errors.New("roster is behind with what it has taken; try again")

// shares is how many writers the store's sort memory is divided among.
const shares = 16

// Budget shares out the sort memory of a process, over all its datasets.
type Budget struct{ writers *semaphore.Weighted }

// NewBudget returns a budget with nothing taken.
func NewBudget() Budget { return Budget{semaphore.NewWeighted(shares)} }

// Downstream is what exports the loads.
type Downstream interface {
	Notify(detail.Notice)
	// Behind reports whether sources should wait, and AwaitRoom waits.
	Behind() bool
	AwaitRoom(ctx context.Context) error
}

// Options tune a lander. The zero value has working defaults.
type Options struct {
	Rules      adapter.Rules
	Zone       *time.Location
	Budget     Budget
	Downstream Downstream // nil if the caller exports afterwards
	// Linger is how long a topic's messages gather before they land. Default 0.25 s.
	Linger  time.Duration
	Workers int // for each topic; default one per core, up to four
}

// Lander lands one dataset's streams, a small load at a time. It is safe for
// concurrent use.
type Lander struct {
	// Clock is for the dataset's loads of files too, so that none share a position.
	Clock *Clock

	store            detail.Store
	options          Options
	ordinary, urgent queue
}

// NewLander returns a lander into store.
func NewLander(ctx context.Context, store detail.Store, options Options) (*Lander, error) {
	options.Budget = cmp.Or(options.Budget, NewBudget())
	options.Downstream = cmp.Or[Downstream](options.Downstream, nowhere{})
	options.Linger = cmp.Or(options.Linger, 250*time.Millisecond)
	options.Workers = min(cmp.Or(options.Workers, pipeline.DefaultWorkers()), shares/4)
	state, err := store.State(ctx)
	return &Lander{Clock: NewClock(state.Position, time.Now), store: store, options: options}, err
}

// WithRules returns a lander that shares all with l but its rules.
func (l *Lander) WithRules(rules adapter.Rules) *Lander {
	other := &Lander{Clock: l.Clock, store: l.store, options: l.options}
	other.options.Rules = rules
	return other
}

// Detached returns a lander that shares all with l, but whose caller exports.
func (l *Lander) Detached() *Lander {
	other := l.WithRules(l.options.Rules)
	other.options.Downstream = nowhere{}
	return other
}

// rules returns what is declared, completed by what the store has decided.
func (l *Lander) rules(ctx context.Context) (adapter.Rules, error) {
	rules := l.options.Rules
	rules.Streaming = true
	state, err := l.store.State(ctx)
	rules.Horizon = horizonOf(state, detail.ReplaceNothing)
	if l.Clock.pass(state.Position); err == nil {
		rules.Schema, err = state.Schema.Extend(rules.Schema)
	}
	return rules, err
}

type nowhere struct{}

func (nowhere) Notify(detail.Notice)            {}
func (nowhere) Behind() bool                    { return false }
func (nowhere) AwaitRoom(context.Context) error { return nil }
