package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

type statusReport struct {
	Dataset string `json:"dataset"`
	Output  string `json:"output"`
	versionReport
	Schema    roster.Schema      `json:"schema"`
	Store     *job.StoreReport   `json:"store"` // null if there is none here, or it is busy
	StoreBusy bool               `json:"store_busy"`
	Sources   []job.SourceReport `json:"sources"`
	Run       *job.RunReport     `json:"run"` // null unless "roster run" holds the store
	// Stable is the version that readers off the canary channel serve.
	Stable   uint64                 `json:"stable,omitempty"`
	Readers  []dataset.ReaderReport `json:"readers"`
	Problems []string               `json:"problems,omitempty"` // beside those of Run

	unread bool // the output could not be reached
}

func (a *app) status() *cobra.Command {
	return a.onDataset(&cobra.Command{
		Use:     "status",
		Short:   "Show what a dataset holds, what awaits publishing, and each source's counts and lag",
		Example: "  roster status --json",
	}, func(ctx context.Context, _ []string) error {
		report := statusReport{Dataset: a.place.Name, Sources: []job.SourceReport{}, Readers: []dataset.ReaderReport{}}
		found, err := perform(ctx, a, access{noWait: true, askRun: true}, (*job.Job).Status, &job.Status{})
		switch {
		case err == nil:
			report.Schema, report.Store, report.Sources, report.Run = found.Schema, &found.Store, append(report.Sources, found.Sources...), found.Run
			if found.Refusal != "" {
				report.Problems = append(report.Problems, found.Refusal)
			}
			if found.Output != a.place.AbsoluteOutput() { // by a config file that only the running process has
				if a.place.Output = found.Output; objstore.IsURL(found.Output) { // and which alone can reach it
					if report.Output = found.Output; found.Newest != nil {
						report.versionReport = reportOf(found.Newest)
					}
					return a.print(report, report.describe)
				}
			}
		case errors.Is(err, dataset.ErrBusy):
			report.StoreBusy = true
		case !errors.Is(err, dataset.ErrNoStore):
			return err
		}
		report.Output = a.place.Out().String()
		switch m, err := release.ReadManifest(ctx, a.place.Out(), 0); {
		case err == nil:
			if report.versionReport = reportOf(m); report.Store == nil {
				report.Schema = m.Schema
			}
			report.Stable, report.Readers, err = dataset.Readers(ctx, a.place.Out(), m)
			_, tagsErr := release.Tags(ctx, a.place.Out())
			for _, problem := range []error{tagsErr, release.CheckPromoted(ctx, a.place.Out())} {
				if problem != nil {
					report.Problems = append(report.Problems, problem.Error())
				}
			}
			return errors.Join(a.print(report, report.describe), err)
		case errors.Is(err, release.ErrNoVersion):
		case report.Store == nil:
			return err
		default: // the store's side matters most now
			report.unread = !errors.Is(err, roster.ErrCorrupt)
			return errors.Join(a.print(report, report.describe), err)
		}
		return a.print(report, report.describe)
	})
}

func (r statusReport) describe(w io.Writer) {
	fmt.Fprintf(w, "dataset\t%s\noutput\t%s\n", r.Dataset, r.Output)
	if r.Store != nil && r.Store.Version > r.Version && !r.unread {
		fmt.Fprintf(w, "problem\tversion %d is missing from the output; run \"roster rebuild\"\n", r.Store.Version)
	}
	for _, problem := range r.Problems {
		fmt.Fprintf(w, "problem\t%s\n", cell(problem))
	}
	switch {
	case r.unread:
		fmt.Fprintln(w, "version\tunknown")
	case r.Version == 0:
		fmt.Fprintln(w, "version\tnone")
	default:
		fmt.Fprintf(w, "version\t%d, by %s at %s\n", r.Version, r.Cause, r.Created.Format(time.RFC3339))
		fmt.Fprintf(w, "content\t%s, %s, digest %s\n", count(r.Items, "item"), count(r.Members, "member"), r.Digest)
		fmt.Fprintf(w, "files\t%d snapshot, %d delta, %s\n", r.SnapshotFiles, r.DeltaFiles, size(r.Bytes))
		r.describeServing(w)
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
	if strings.HasPrefix(r.Store.Place, doris.Scheme) {
		fmt.Fprintf(w, "store\t%s\n", r.Store.Place)
	}
	fmt.Fprintf(w, "loads\t%s, %d awaiting export\nrows\t%s\n", comma(r.Store.Loads), r.Store.Pending, describeTally(r.Store.Rows))
	if r.Store.Horizon != "" {
		fmt.Fprintf(w, "horizon\tevents before %s are rejected\n", r.Store.Horizon)
	}
	if r.Store.Held > 0 {
		fmt.Fprintf(w, "held\t%s, by rate or size\n", count(uint64(r.Store.Held), "item"))
	}
	for _, s := range r.Sources {
		fmt.Fprintf(w, "source\t%s\n", printable(describeSource(s)))
	}
	if r.Run == nil {
		return
	}
	fmt.Fprintf(w, "run\t%s awaiting export\n", count(r.Run.BacklogRows, "row"))
	if r.Run.BackPressure {
		fmt.Fprintln(w, "run\tsources are held back until the export catches up")
	}
	for _, problem := range r.Run.Problems {
		fmt.Fprintf(w, "problem\t%s\n", printable(problem))
	}
}

func (r statusReport) describeServing(w io.Writer) {
	if r.Shards > 0 {
		fmt.Fprintf(w, "shards\t%d\n", r.Shards)
	}
	if pin := r.Pin; pin != nil {
		fmt.Fprintf(w, "pinned\tto version %d by %s at %s; loads are held until \"roster resume\"\n", pin.Version, cell(pin.Actor), pin.Since.Format(time.RFC3339))
	}
	if r.Stable > 0 && r.Stable < r.Version {
		fmt.Fprintf(w, "canary\tversions after %d await promotion\n", r.Stable)
	}
	if len(r.Readers) == 0 {
		return
	}
	astray := slices.DeleteFunc(slices.Clone(r.Readers), func(reader dataset.ReaderReport) bool { return reader.State == dataset.Current })
	fmt.Fprintf(w, "readers\t%d, of which %d up to date\n", len(r.Readers), len(r.Readers)-len(astray))
	for _, reader := range astray {
		fmt.Fprintf(w, "reader\t%s\n", cell(reader.String()))
	}
}

func describeSource(s job.SourceReport) string {
	text := s.Name + ": "
	if s.State != "" {
		text += s.State + ", "
	}
	if s.Lag != nil {
		text += "lag " + comma(uint64(*s.Lag)) + ", "
	}
	if s.Kind == detail.Kafka {
		return text + describeTallyOf(s.Tally, "message")
	}
	return text + describeTally(s.Tally)
}
