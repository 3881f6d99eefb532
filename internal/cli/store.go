package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/control"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/internal/pipeline"
)

// access says how a verb gets at the store.
type access struct {
	create bool // if there is none
	noWait bool // for another verb that has it
	force  bool
	// askRun prefers the answer of a "roster run" in the data folder, even if the store is shared.
	askRun bool
	// beforeCall readies the request for another process.
	beforeCall func() error
}

// perform carries out a verb: here if the store is free or shared, and else through the
// "roster run" that holds it.
func perform[Request, Result any](ctx context.Context, a *app, how access, verb control.Verb[Request, Result], request *Request) (result Result, err error) {
	if a.place.Doris, err = a.config.Doris(a.settings, a.store); err != nil {
		return result, err
	}
	if how.askRun && a.place.Doris != nil {
		if result, err = control.Call[Result](ctx, a.place, *request); err == nil {
			return result, nil
		}
	}
	open, options := dataset.Open, a.jobOptions(a.verbLog().With("dataset", a.place.Name))
	if options.Dataset.Export.Force = how.force; how.create {
		open = dataset.OpenOrCreate
	}
	j, err := awaitJob(ctx, open, a.place, a.settings, options, func() (err error) {
		if control.Served(a.place) {
			if how.beforeCall != nil {
				if err := how.beforeCall(); err != nil {
					return err
				}
			}
			if result, err = control.Call[Result](ctx, a.place, *request); !errors.Is(err, control.ErrNoServer) {
				return err
			}
		}
		if how.noWait {
			return dataset.ErrBusy
		}
		return errKeepWaiting
	})
	if j == nil {
		return result, err
	}
	result, err = verb(j, ctx, *request)
	return result, errors.Join(err, j.Close())
}

var errKeepWaiting = errors.New("keep waiting")

// awaitJob opens a job. While another process has the store it asks busy, and
// returns no job once the answer is anything but errKeepWaiting.
func awaitJob(ctx context.Context, open dataset.Opener, place dataset.Place, settings config.Dataset, options job.Options, busy func() error) (*job.Job, error) {
	for told := false; ; told = true {
		j, err := job.Open(ctx, open, place, settings, options)
		if !errors.Is(err, dataset.ErrBusy) {
			return j, err
		}
		if err := busy(); !errors.Is(err, errKeepWaiting) {
			return nil, err
		}
		if !told {
			options.Log.Info("waiting for another roster process to finish")
		}
		if !pipeline.Sleep(ctx, 20*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// verbLog is for a person at a terminal, and so has no times.
func (a *app) verbLog() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}}))
}

func (a *app) jobOptions(log *slog.Logger) job.Options {
	workers := pipeline.DefaultWorkers()
	return job.Options{Log: log, Dataset: dataset.Options{
		Store: embedded.Options{Workers: workers, SortMemory: int(a.config.Memory / 4), Halt: func(err error) {
			fmt.Fprintf(a.stderr, "roster: %v\nThe last published version is whole. Fix the cause and run the command again.\n", err)
			os.Exit(statusFailed)
		}},
		Export: export.Options{Workers: workers, Actor: a.actor, Log: log, Progress: a.progress.phase("aggregating")},
	}}
}
