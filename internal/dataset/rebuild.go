package dataset

import (
	"context"
	"fmt"

	"github.com/roster/roster/export"
)

// Rebuilt is what a rebuild, or one of its workers, did.
type Rebuilt struct {
	Result export.Result // empty while other workers are missing
	Share  *Share        // nil without workers
}

// Share is a worker's part of a plan.
type Share struct {
	Plan     string `json:"plan"`
	Rows     uint64 `json:"rows"` // by the pre-counts
	PlanRows uint64 `json:"plan_rows"`
	Missing  []int  `json:"missing_workers"`
}

// Rebuild builds a share. If no other is missing, it returns once the version is published.
func (d *Dataset) Rebuild(ctx context.Context, share export.Share) (r Rebuilt, err error) {
	e, alone := d.Exporter, share.Workers == 0
	if alone && d.Shared == nil {
		if r.Result, err = e.RebuildAlone(ctx, share); err == nil {
			d.tend(ctx, e)
		}
		return r, err
	}
	p, err := e.Build(ctx, share)
	if err != nil {
		return r, err
	}
	s := &Share{Plan: p.ID, Rows: p.Rows(share.Worker), Missing: []int{}}
	for worker := range p.Workers {
		s.PlanRows += p.Rows(worker)
	}
	// The commit deletes the saved pieces, so it is asked about last.
	settled := func() (bool, error) {
		missing, err := e.Missing(ctx, p)
		if err == nil {
			r.Result.Manifest, err = e.Committed(ctx, p)
		}
		if r.Result.Published = r.Result.Manifest != nil; !r.Result.Published {
			s.Missing = append(s.Missing, missing...)
		}
		return r.Result.Published || len(missing) > 0, err
	}
	if !alone {
		r.Share = s
	}
	if done, err := settled(); err != nil || done && !alone {
		return r, err
	}
	err = d.inTurn(ctx, "the exporter to commit the rebuild", func() error {
		return d.Exporting(ctx, func(ctx context.Context, e *export.Exporter) (err error) {
			if r.Result, err = e.Finish(ctx, p); err == nil {
				d.tend(ctx, e)
			}
			return err
		})
	}, settled)
	if err == nil && !r.Result.Published {
		return r, fmt.Errorf("the files of workers %v failed their check; run those again", s.Missing)
	}
	if alone && (err == nil || export.IsRefusal(err)) {
		e.Discard(ctx, p)
	}
	return r, err
}
