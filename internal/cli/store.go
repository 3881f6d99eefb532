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
	// beforeCall readies the request for another process.
	beforeCall func() error
}

// perform carries out a verb: here if the store is free, and else through the
// "roster run" that holds it.
func perform[Request, Result any](ctx context.Context, a *app, how access, verb control.Verb[Request, Result], request *Request) (result Result, err error) {
	open, options := dataset.Open, a.jobOptions(a.verbLog())
	if options.Dataset.Export.Force = how.force; how.create {
		open = dataset.OpenOrCreate
	}
	for told := false; ; {
		j, err := job.Open(ctx, open, a.place, a.settings, options)
		if err == nil {
			result, err = verb(j, ctx, *request)
			return result, errors.Join(err, j.Close())
		}
		if !errors.Is(err, dataset.ErrBusy) {
			return result, err
		}
		if control.Served(a.place) {
			if how.beforeCall != nil {
				if err := how.beforeCall(); err != nil {
					return result, err
				}
			}
			if result, err := control.Call[Result](ctx, a.place, *request); !errors.Is(err, control.ErrNoServer) {
				return result, err
			}
		}
		if how.noWait {
			return result, err
		}
		if !told {
			options.Log.Info("waiting for another roster process to finish", "dataset", a.place.Name)
			told = true
		}
		if !pipeline.Sleep(ctx, 20*time.Millisecond) {
			return result, ctx.Err()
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
		Export: export.Options{Workers: workers, Log: log, Progress: a.progress.phase("aggregating")},
	}}
}
