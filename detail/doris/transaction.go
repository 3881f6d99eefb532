package doris

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/roster/roster/internal/pipeline"
)

// outcome is how far an attempt is known to have got.
type outcome int

const (
	unsure outcome = iota
	committed
	visible
)

func newLabel() string { return "roster_" + rand.Text() }

// transact returns once the work under a label is visible. The label keeps a
// retry from doing it twice; and if the label has been forgotten, doing it twice
// is harmless too.
func (s session) transact(ctx context.Context, label string, attempt func() (outcome, error)) error {
	reached := unsure
	return s.persist(ctx, func() (err error) {
		if reached == unsure {
			reached, err = attempt()
		}
		if reached == visible || err != nil && !mayPass(err) {
			return err
		}
		// Even a refusal may have come after the commit.
		switch state, stateErr := s.awaitLabel(ctx, label); {
		case stateErr != nil && err == nil:
			return stateErr
		case state == "VISIBLE", reached == committed:
			// A label is forgotten only once its work has ended, and an INSERT of no rows may leave none.
			return nil
		case err == nil:
			return s.failed("writing", fmt.Errorf("the earlier attempt under the label %s is %s", label, state))
		}
		return err
	})
}

// awaitLabel returns a label's state once that is VISIBLE, ABORTED or UNKNOWN.
func (s session) awaitLabel(ctx context.Context, label string) (string, error) {
	const doing = "asking for a load's state"
	for start, pause := time.Now(), 5*time.Millisecond; ; pause = min(2*pause, time.Second) {
		var reply reply
		if err := s.call(ctx, http.MethodGet, "get_load_state", url.Values{"label": {label}}, nil, nil, &reply); err != nil {
			return "", s.failed(doing, err)
		}
		switch state := string(reply.Data); {
		case reply.Code == 0 && (state == `"VISIBLE"` || state == `"ABORTED"` || state == `"UNKNOWN"`):
			return state[1 : len(state)-1], nil
		case reply.Code != 0 || state != `"PREPARE"` && state != `"PRECOMMITTED"` && state != `"COMMITTED"`:
			return "", s.failed(doing, errors.New(reply.String()))
		case time.Since(start) > max(s.insertLimit, s.address.Timeout)+s.address.Patience:
			return "", fmt.Errorf("%s: %w", s.address, lasting(fmt.Errorf("the load %s is still %s after %v", label, state, time.Since(start).Round(time.Second))))
		}
		if !pipeline.Sleep(ctx, pause) {
			return "", context.Cause(ctx)
		}
	}
}

// insert runs an INSERT, and returns once its rows are visible. The statement
// itself succeeds as soon as they are committed.
func (s session) insert(ctx context.Context, st statement, label string) error {
	return s.transact(ctx, label, func() (outcome, error) {
		if err := s.execOnce(ctx, st, label); err != nil {
			return unsure, err
		}
		return committed, nil
	})
}
