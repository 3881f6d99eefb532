package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/ingest"
)

// ErrNotPublished means that events are durable, though no version holds them yet.
var ErrNotPublished = errors.New("the events are durable, but not published yet")

// Posted accounts for a body of events.
type Posted struct {
	detail.Tally
	// Version holds the events, if that was waited for. It is 0 if nothing is published.
	Version *uint64 `json:"version,omitempty"`
	// Held means that the dataset is pinned, so that only pauses and deletes are published.
	Held bool `json:"held,omitempty"`
}

// Post returns once a body of events is durable.
func (j *Job) Post(ctx context.Context, text io.Reader) (Posted, error) {
	j.swapping.RLock()
	defer j.swapping.RUnlock()
	accepted, err := j.landBody(ctx, ingest.Body{Text: text})
	return Posted{Tally: accepted.Tally, Held: err == nil && j.running.isPinned()}, err
}

// PostAndWait returns once a version holds a body of events.
func (j *Job) PostAndWait(ctx context.Context, text io.Reader) (Posted, error) {
	j.swapping.RLock()
	defer j.swapping.RUnlock()
	touched := roaring64.New()
	accepted, err := j.landBody(ctx, ingest.Body{Text: text, Items: touched.AddMany})
	if err == nil && accepted.Landed > 0 {
		if err = j.running.driver.Await(ctx, accepted.Notice, touched.Contains); err != nil {
			err = fmt.Errorf("%w: %w", ErrNotPublished, err)
		}
	}
	state, stateErr := j.Store.State(ctx)
	posted := Posted{Tally: accepted.Tally, Version: &state.Version, Held: err == nil && j.running.isPinned()}
	return posted, cmp.Or(err, stateErr)
}

func (j *Job) landBody(ctx context.Context, body ingest.Body) (ingest.Accepted, error) {
	if j.running == nil {
		return ingest.Accepted{}, errNotRunning
	}
	if j.options.Role == Export {
		return ingest.Accepted{}, roster.Inputf("this process only exports; send events to one that runs with --role ingest or all")
	}
	if j.settings.Archive {
		copied, err := j.archiveBody()
		if err != nil {
			return ingest.Accepted{}, err
		}
		defer copied.drop()
		body.Text, body.Receipt = io.TeeReader(body.Text, copied), copied.keep
	}
	return j.lander.LandBody(ctx, body)
}

var errNotRunning = errors.New("the dataset is not running")
