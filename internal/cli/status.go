package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/release"
)

type statusReport struct {
	Dataset string `json:"dataset"`
	Output  string `json:"output"`
	versionReport
	Schema    roster.Schema `json:"schema"`
	Store     *storeReport  `json:"store"` // null if there is none here, or it is busy
	StoreBusy bool          `json:"store_busy"`
}

type storeReport struct {
	ID      string       `json:"id"`
	Loads   uint64       `json:"loads"`
	Version uint64       `json:"last_published"`
	Pending int          `json:"pending_loads"`
	Rows    detail.Tally `json:"rows"`
}

func (a *app) status() *cobra.Command {
	return a.onDataset(&cobra.Command{
		Use:     "status",
		Short:   "Show what a dataset holds, and what awaits publishing",
		Example: "  roster status --json",
	}, func(ctx context.Context, _ []string) error {
		report := statusReport{Dataset: a.place.Name, Output: a.place.Out().String()}
		storeErr := a.withStore(ctx, dataset.OpenUnlessBusy, false, func(d *dataset.Dataset) error {
			state, stateErr := d.Store.State(ctx)
			pending, err := d.Store.Pending(ctx)
			report.Schema, report.Store = state.Schema, &storeReport{state.ID, state.Loads, state.Version, len(pending), state.Tally}
			return cmp.Or(stateErr, err)
		})
		if report.StoreBusy = errors.Is(storeErr, dataset.ErrBusy); storeErr != nil && !report.StoreBusy && !errors.Is(storeErr, dataset.ErrNoStore) {
			return storeErr
		}
		switch m, err := release.ReadManifest(ctx, a.place.Out(), 0); {
		case err == nil:
			if report.versionReport = reportOf(m); report.Store == nil {
				report.Schema = m.Schema
			}
		case !errors.Is(err, release.ErrNoVersion):
			return err
		}
		return a.print(report, report.describe)
	})
}

func (r statusReport) describe(w io.Writer) {
	fmt.Fprintf(w, "dataset\t%s\noutput\t%s\n", r.Dataset, r.Output)
	if r.Store != nil && r.Store.Version > r.Version {
		fmt.Fprintf(w, "problem\tversion %d is missing from the output; run \"roster rebuild\"\n", r.Store.Version)
	}
	if r.Version == 0 {
		fmt.Fprintln(w, "version\tnone")
	} else {
		fmt.Fprintf(w, "version\t%d, by %s at %s\n", r.Version, r.Cause, r.Created.Format(time.RFC3339))
		fmt.Fprintf(w, "content\t%s, %s, digest %s\n", count(r.Items, "item"), count(r.Members, "member"), r.Digest)
		fmt.Fprintf(w, "files\t%d snapshot, %d delta, %s\n", r.SnapshotFiles, r.DeltaFiles, size(r.Bytes))
	}
	if r.Schema.Order != "" {
		var dims []string
		for _, dim := range r.Schema.DimNames() {
			dims = append(dims, fmt.Sprintf("%s (%s)", dim, r.Schema.Dims[dim]))
		}
		fmt.Fprintf(w, "order\t%s\nitems\t%s\ndimensions\t%s\n", r.Schema.Order, r.Schema.Items, strings.Join(dims, ", "))
	}
	if r.StoreBusy {
		fmt.Fprintln(w, "store\tin use by another roster process")
		return
	}
	if r.Store == nil {
		fmt.Fprintln(w, "store\tnone here")
		return
	}
	fmt.Fprintf(w, "loads\t%s, %d awaiting export\nrows\t%s\n", comma(r.Store.Loads), r.Store.Pending, describeTally(r.Store.Rows))
}
