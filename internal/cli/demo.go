package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/workload"
	"github.com/roster/roster/reader"
)

const demoChanges = 100

type demoLoad struct {
	publication
	Seconds float64 `json:"seconds"`
}

type demoReport struct {
	Events      uint64   `json:"events"`
	First       demoLoad `json:"first"`
	Change      demoLoad `json:"change"`
	Giant       uint64   `json:"giant,string"`
	GiantBefore uint64   `json:"giant_members_before"`
	GiantAfter  uint64   `json:"giant_members_after"`
}

func (a *app) demo() *cobra.Command {
	var events uint64
	verb := &cobra.Command{
		Use:   "demo",
		Short: "Load made-up coupons, change the biggest, and show how small the delta is",
		Long:  "Demo needs no input. It works in a temporary folder, unless --data names one to keep.",
		Example: `  roster demo
  roster demo --data demo-data --events 20000000`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(verb *cobra.Command, _ []string) (err error) {
			if events < 1000 || events > 1e9 {
				return usagef("--events must be from 1,000 to 1,000,000,000")
			}
			scratch, err := os.MkdirTemp("", "roster-demo-")
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
			if !verb.Flags().Changed("data") {
				a.place.Data = scratch
			}
			if a.place.Data == scratch && a.store != "" {
				return usagef("with --store the demo's dataset is kept, so give --data for its files too")
			} else if a.place.Data != scratch {
				if a.place.Doris, err = a.config.Doris(a.config.Datasets[a.place.Name], a.store); err != nil {
					return err
				}
			}
			d, err := dataset.OpenOrCreate(verb.Context(), a.place, a.jobOptions(a.verbLog()).Dataset)
			if err != nil {
				return err
			}
			return errors.Join(a.runDemo(verb.Context(), d, scratch, workload.New(workload.Coupons(1, events))), d.Close())
		},
	}
	verb.Flags().Uint64Var(&events, "events", 2_000_000, "`number` of events to make up")
	return verb
}

func (a *app) runDemo(ctx context.Context, d *dataset.Dataset, scratch string, w *workload.Workload) error {
	state, err := d.Store.State(ctx)
	if err != nil {
		return err
	}
	if state.Loads > 0 {
		return fmt.Errorf("dataset %q in %s is in use, and the demo would mix made-up coupons into it; pass another --data or --dataset", a.place.Name, a.place.Store())
	}
	load := func(name string, events iter.Seq[workload.Event]) (demoLoad, error) {
		path := filepath.Join(scratch, name)
		if err := workload.Write(path, events); err != nil {
			return demoLoad{}, err
		}
		source := files.Source{Paths: []string{path}, Columns: &adapter.Columns{}, Progress: a.progress.phase("loading")}
		start := time.Now()
		_, result, err := d.Load(ctx, ingest.Request{Source: source.Parts, Names: []string{name}})
		return demoLoad{publicationOf(result), time.Since(start).Seconds()}, err
	}
	r := demoReport{Events: w.Events, Giant: w.Giant()}
	if r.First, err = load("coupons.parquet", w.All()); err != nil {
		return err
	}
	follower, err := reader.OpenFrom(ctx, d.Out)
	if err != nil {
		return err
	}
	r.GiantBefore = follower.Current().Lookup(r.Giant, roster.DefaultDim).Count()
	if r.Change, err = load("change.csv", slices.Values(w.GiantChange(0, demoChanges))); err != nil {
		return err
	}
	if err = follower.Refresh(ctx); err != nil {
		return err
	}
	r.GiantAfter = follower.Current().Lookup(r.Giant, roster.DefaultDim).Count()
	return a.print(r, r.describe)
}

func (r demoReport) describe(w io.Writer) {
	fmt.Fprintf(w, "1. Loaded %s made-up, shuffled coupon events in %.2f s.\n   %s\n", comma(r.Events), r.First.Seconds, r.First.publication)
	fmt.Fprintf(w, "2. Added %d SKUs to the biggest coupon, %d, in %.0f ms.\n   %s\n", demoChanges, r.Giant, 1000*r.Change.Seconds, r.Change.publication)
	fmt.Fprintf(w, "3. A reader fetched only that delta, and the coupon went from %s to %s SKUs.\n", comma(r.GiantBefore), comma(r.GiantAfter))
	fmt.Fprintf(w, "   The delta is %s, against a snapshot of %s.\n", size(r.Change.NewBytes), size(r.First.NewBytes))
}
