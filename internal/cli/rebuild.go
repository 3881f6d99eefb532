package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/roster/roster/internal/job"
)

func (a *app) rebuild() *cobra.Command {
	var force bool
	verb := a.onDataset(&cobra.Command{
		Use:   "rebuild",
		Short: "Publish a fresh snapshot of everything in the store",
		Long: `Rebuild exports the whole store as a new version, with a delta for followers.
If the published files are missing or damaged, the version is a full one and
carries on the numbering.`,
		Example: "  roster rebuild --dataset coupons",
	}, func(ctx context.Context, _ []string) error {
		result, err := perform(ctx, a, access{force: force}, (*job.Job).Rebuild, &job.Rebuild{})
		if err != nil {
			return err
		}
		published := publicationOf(result)
		return a.print(published, func(w io.Writer) { fmt.Fprintln(w, published) })
	})
	verb.Flags().BoolVar(&force, "force", false, "publish over files that came from another store")
	return verb
}
