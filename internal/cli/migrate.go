package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/roster/roster/internal/job"
)

func (a *app) migrate() *cobra.Command {
	var to string
	verb := a.onDataset(&cobra.Command{
		Use:   "migrate --to ADDRESS",
		Short: "Move a dataset from the embedded store to Doris, or back",
		Long: `Migrate copies the store with its removals, orders, offsets and rejected rows,
and checks the copy against the published files. It publishes no change. The old
store is then set aside, and kept. Afterwards, point the store setting at the new one.`,
		Example: `  roster migrate --to doris://roster@fe.example.com/roster
  roster migrate --store doris://roster@fe.example.com/roster --to embedded`,
	}, func(ctx context.Context, _ []string) (err error) {
		var req job.Migrate
		if to == "" {
			return usagef("--to takes the address of a Doris database, or embedded")
		}
		if req.To, err = a.config.Doris(a.settings, to); err != nil {
			return usageError{err}
		}
		moved, err := perform(ctx, a, access{beforeCall: func() error { return errors.New("roster run holds the store; stop it first") }}, (*job.Job).Migrate, &req)
		if err != nil {
			return err
		}
		return a.print(moved, func(w io.Writer) {
			fmt.Fprintf(w, "dataset %s is now in %s, and matches version %d\nthe old store is kept in %s\n", a.place.Name, moved.To, moved.Version, moved.Kept)
		})
	})
	verb.Flags().StringVar(&to, "to", "", "`address` of the new store: doris://USER@HOST/DATABASE or embedded")
	return verb
}
