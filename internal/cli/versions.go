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

	"github.com/roster/roster/release"
)

type versionReport struct {
	Version uint64    `json:"version"`
	Created time.Time `json:"created,omitzero"`
	Cause   string    `json:"cause,omitempty"`
	Actor   string    `json:"actor,omitempty"`
	Reset   bool      `json:"reset"`
	release.Totals
	Added         uint64 `json:"added"`
	Removed       uint64 `json:"removed"`
	SnapshotFiles int    `json:"snapshot_files"`
	DeltaFiles    int    `json:"delta_files"`
	Bytes         int64  `json:"bytes"`
	NewBytes      int64  `json:"new_bytes"`

	Shards    int                         `json:"shards,omitempty"`
	Pin       *release.Pin                `json:"pin,omitempty"`
	Loads     []release.Load              `json:"loads,omitempty"`
	Positions map[string]release.Position `json:"positions,omitempty"`
	Tags      []string                    `json:"tags,omitempty"`
}

func reportOf(m *release.Manifest) versionReport {
	return versionReport{
		m.Version, m.Created, m.Cause, m.Actor, m.Reset, m.Totals, m.Added, m.Removed,
		len(m.Snapshot), len(m.Deltas), release.Bytes(m.Content()), release.Bytes(m.Written()),
		len(m.Shards), m.Pin, m.Loads, m.Positions, nil,
	}
}

// why is the cause, with what else sets the version apart.
func (r versionReport) why() string {
	switch {
	case r.Cause == release.CauseRollback && r.Pin != nil:
		r.Cause += fmt.Sprint(" to ", r.Pin.Version)
	case r.Pin != nil:
		r.Cause += " (pinned)"
	}
	if r.Reset {
		r.Cause += " (reset)"
	}
	return r.Cause
}

func (r versionReport) sources() string {
	var names []string
	for _, load := range r.Loads {
		names = append(names, load.Sources...)
	}
	slices.Sort(names)
	return cell(strings.Join(slices.Compact(names), " "))
}

func (a *app) versions() *cobra.Command {
	var last int
	verb := a.onDataset(&cobra.Command{
		Use:     "versions",
		Short:   "List the published versions, oldest first",
		Example: "  roster versions --last 5",
	}, func(ctx context.Context, _ []string) error {
		numbers, err := release.Versions(ctx, a.place.Out())
		if last > 0 {
			numbers = numbers[max(0, len(numbers)-last):]
		}
		tags, tagsErr := release.Tags(ctx, a.place.Out())
		reports, tagged := []versionReport{}, map[uint64][]string{}
		for _, t := range tags {
			tagged[t.Version] = append(tagged[t.Version], t.Name)
		}
		for _, number := range numbers {
			// One damaged manifest does not hide the others.
			m, readErr := release.ReadManifest(ctx, a.place.Out(), number)
			if readErr == nil {
				reports = append(reports, reportOf(m))
				reports[len(reports)-1].Tags = tagged[number]
			} else if !errors.Is(readErr, release.ErrNoVersion) { // retention is at work
				err = errors.Join(err, readErr)
			}
		}
		return errors.Join(err, tagsErr, a.print(reports, func(w io.Writer) {
			fmt.Fprintln(w, "VERSION\tCREATED\tCAUSE\tITEMS\tMEMBERS\tADDED\tREMOVED\tNEW FILES\tTAGS\tACTOR\tSOURCES")
			for _, r := range reports {
				fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.Version, r.Created.Format(time.RFC3339), r.why(),
					comma(r.Items), comma(r.Members), comma(r.Added), comma(r.Removed), size(r.NewBytes), cell(strings.Join(r.Tags, " ")), cell(r.Actor), r.sources())
			}
		}))
	})
	verb.Flags().IntVar(&last, "last", 0, "list only the last `N`")
	return verb
}
