package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/roster/roster/release"
)

type versionReport struct {
	Version uint64    `json:"version"`
	Created time.Time `json:"created,omitzero"`
	Cause   string    `json:"cause,omitempty"`
	Reset   bool      `json:"reset"`
	release.Totals
	Added         uint64 `json:"added"`
	Removed       uint64 `json:"removed"`
	SnapshotFiles int    `json:"snapshot_files"`
	DeltaFiles    int    `json:"delta_files"`
	Bytes         int64  `json:"bytes"`
	NewBytes      int64  `json:"new_bytes"`
}

func reportOf(m *release.Manifest) versionReport {
	return versionReport{
		m.Version, m.Created, m.Cause, m.Reset, m.Totals, m.Added, m.Removed,
		len(m.Snapshot), len(m.Deltas), release.Bytes(m.Content()), release.Bytes(m.Written()),
	}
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
		reports := []versionReport{}
		for _, number := range numbers {
			// One damaged manifest does not hide the others.
			m, readErr := release.ReadManifest(ctx, a.place.Out(), number)
			if err = errors.Join(err, readErr); readErr == nil {
				reports = append(reports, reportOf(m))
			}
		}
		return errors.Join(err, a.print(reports, func(w io.Writer) {
			fmt.Fprintln(w, "VERSION\tCREATED\tCAUSE\tITEMS\tMEMBERS\tADDED\tREMOVED\tNEW FILES")
			for _, r := range reports {
				if r.Reset {
					r.Cause += " (reset)"
				}
				fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.Version, r.Created.Format(time.RFC3339), r.Cause,
					comma(r.Items), comma(r.Members), comma(r.Added), comma(r.Removed), size(r.NewBytes))
			}
		}))
	})
	verb.Flags().IntVar(&last, "last", 0, "list only the last `N`")
	return verb
}
