package job

import (
	"context"
	"errors"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/dataset"
)

// Each verb has a request type of its own, which names it between processes.
type (
	// Rebuild asks for a full export, or for one worker's share of it.
	Rebuild struct{ export.Share }
	// Migrate asks that the dataset move to another store; nil is the embedded one.
	Migrate struct{ To *doris.Address }
	// Verify asks for a check of the files and the store.
	Verify struct{}
	// ListRejects asks for a page of rejected rows.
	ListRejects struct {
		RejectFilter
		From uint64
	}
	// Settle asks that dead letters be tried again, or else discarded.
	Settle struct {
		RejectFilter
		Discard bool
		Config  string // the path of a config file to use, if not the job's own
	}
)

// Rebuild builds a share, and returns once it is published if it was the last.
func (j *Job) Rebuild(ctx context.Context, req Rebuild) (dataset.Rebuilt, error) {
	j.long.RLock()
	defer j.long.RUnlock()
	return j.Dataset.Rebuild(ctx, req.Share)
}

// Migrate is for a job that is not started.
func (j *Job) Migrate(ctx context.Context, req Migrate) (moved dataset.Moved, err error) {
	err = j.repair(ctx, func(ctx context.Context) error {
		moved, err = j.Move(ctx, req.To)
		return err
	})
	return moved, err
}

// Verify holds the newest version against the store.
func (j *Job) Verify(ctx context.Context, _ Verify) (*dataset.Verdict, error) {
	j.long.RLock()
	defer j.long.RUnlock()
	return j.Dataset.Verify(ctx)
}

// RejectFilter picks rejected rows. The zero value picks all.
type RejectFilter struct {
	Load   uint64
	Source string
}

func (f RejectFilter) picks(r *roster.Reject) bool {
	return (f.Load == 0 || r.Load == f.Load) && (f.Source == "" || r.Source == f.Source)
}

// RejectPage is some rejected rows, oldest first.
type RejectPage struct {
	Rejects []roster.Reject
	Next    uint64 // where the next page begins; 0 after the last
}

const pageBytes = 16 << 20

var errPageFull = errors.New("the page is full")

// ListRejects returns a page.
func (j *Job) ListRejects(ctx context.Context, req ListRejects) (page RejectPage, err error) {
	j.long.RLock()
	defer j.long.RUnlock()
	size := 0
	err = j.Store.Rejects(ctx, req.From, func(r *roster.Reject) error {
		if size > pageBytes {
			page.Next = r.Position
			return errPageFull
		}
		if req.picks(r) {
			page.Rejects, size = append(page.Rejects, *r), size+len(r.Row)+256
		}
		return nil
	})
	if errors.Is(err, errPageFull) {
		err = nil
	}
	return page, err
}

// Settle retries or discards dead letters, and publishes what that changed.
func (j *Job) Settle(ctx context.Context, req Settle) (settled ingest.Settled, err error) {
	err = j.repair(ctx, func(ctx context.Context) error {
		settled, err = j.settle(ctx, req)
		return err
	})
	return settled, err
}

func (j *Job) settle(ctx context.Context, req Settle) (settled ingest.Settled, err error) {
	j.long.RLock()
	defer j.long.RUnlock()
	if err := j.Exporter.Ready(ctx); err != nil {
		return settled, err
	}
	if state, _ := j.Store.State(ctx); req.Source != "" && state.Sources[req.Source].Kind != detail.Kafka {
		return settled, roster.Inputf("the dataset has read no topic by the source name %q", req.Source)
	}
	if req.Discard {
		settled, err = j.lander.Discard(ctx, req.picks)
	} else {
		settled, err = j.retry(ctx, req)
	}
	if err == nil {
		_, err = j.publish(ctx, detail.Notice{}, ^uint64(0))
	}
	return settled, err
}

func (j *Job) retry(ctx context.Context, req Settle) (ingest.Settled, error) {
	settings, err := j.settingsFrom(req.Config)
	if err != nil {
		return ingest.Settled{}, err
	}
	decoders := map[string]adapter.MessageDecoder{}
	for name, source := range settings.Sources {
		if source.Kafka != nil {
			decoders[name] = source.NewDecoder(func(string) {})
		}
	}
	return j.lander.WithRules(settings.Rules()).Retry(ctx, decoders, req.picks)
}

// settingsFrom reads the dataset's settings afresh, so that a corrected mapping
// can be used with no restart. Without a path they are the job's own.
func (j *Job) settingsFrom(path string) (config.Dataset, error) {
	if path == "" {
		return j.settings, nil
	}
	c, err := config.Read(path)
	return c.Datasets[j.place.Name], err
}
