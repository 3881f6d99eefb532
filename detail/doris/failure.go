package doris

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/roster/roster/internal/pipeline"
)

// Doris gives nearly all its errors one code, so only their text tells them apart.
var (
	passingText = regexp.MustCompile(`(?i)not alive|no queryable replica|\b(txn|transaction|tablet|backend)\b.{0,40}does not exist`)
	lastingText = regexp.MustCompile(`(?i)denied|unauthorized|no valid basic|unknown (table|database|column|system variable)|does not exist|not found in database|` +
		`syntax|mismatched input|no viable alternative|filtered (rows|data)|data_quality|replication num|can't be set at the same time|100-continue|not supported|certificate`)
	tooLargeText = regexp.MustCompile(`(?i)mem_limit_exceeded|mem_alloc_failed|memory (limit )?exceed|exceeded? (the )?mem|string column length is too large|` +
		`packet.* too (large|big)|query (is )?time(d )?out|execut\w+ time(d )?out`)
)

// remoteError is a failure of the cluster or of the way to it, as against a caller's.
type remoteError struct {
	error
	lasting, tooLarge bool
}

func (e remoteError) Unwrap() error { return e.error }

// remote classes an error. One that is not known to last is worth another try,
// and so is one of memory or time where the work cannot be cut.
func remote(err error, canCut bool) error {
	text := err.Error()
	return remoteError{err, lastingText.MatchString(text) && !passingText.MatchString(text), canCut && tooLargeText.MatchString(text)}
}

func lasting(err error) error { return remoteError{error: err, lasting: true} }

func isTooLarge(err error) bool {
	e, _ := errors.AsType[remoteError](err)
	return e.tooLarge
}

func mayPass(err error) bool {
	e, ok := errors.AsType[remoteError](err)
	return ok && !e.lasting && !e.tooLarge
}

// callerError hides a visitor's error from persist, even if it is a store's too.
type callerError struct{ error }

// persist repeats an attempt while its failures may pass, for up to the address's patience.
func (c *Cluster) persist(ctx context.Context, attempt func() error) error {
	var firstFailure time.Time
	for pauses := pipeline.Backoff(); ; {
		err := attempt()
		if own, ok := errors.AsType[callerError](err); ok {
			return own.error
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if !mayPass(err) || time.Since(firstFailure) > c.address.Patience {
			return err
		}
		if !pipeline.Sleep(ctx, pauses.NextBackOff()) {
			return fmt.Errorf("%w, after this failure: %s", context.Cause(ctx), err.Error())
		}
	}
}
