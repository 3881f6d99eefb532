package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/release"
)

func (a *app) seed() *cobra.Command {
	return a.onDataset(&cobra.Command{
		Use:   "seed",
		Short: "Fill a lost store, or one restored from an older backup, from the published files",
		Long: `Seed writes the newest version's members and attributes into the store, and moves
topics' offsets on to that version's. The store then publishes as the old one did.
The files have no orders or removals, so a late event can undo a later one.`,
		Example: "  roster seed --dataset coupons",
	}, func(ctx context.Context, _ []string) error {
		if _, err := release.ReadManifest(ctx, a.place.Out(), 0); err != nil { // before a store is made
			return err
		}
		r, err := perform(ctx, a, access{create: true}, (*job.Job).Seed, &job.Seed{})
		if err != nil {
			return err
		}
		return a.printRewritten(r, func(w io.Writer, p publication) {
			if p.Published {
				fmt.Fprintf(w, "wrote %s into the store\n", count(r.Rows, "row"))
			} else {
				fmt.Fprintln(w, "the files are this store's own, so it needs no seeding")
			}
		})
	})
}
