package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/roster/roster/release"
)

func (a *app) promote() *cobra.Command {
	return a.onDataset(&cobra.Command{
		Use:     "promote [VERSION]",
		Short:   "Let all readers serve a canary version; by default the newest",
		Example: "  roster promote 42",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, args []string) error {
		out := a.place.Out()
		newest, err := release.ReadManifest(ctx, out, 0)
		m := newest
		if err == nil && len(args) > 0 {
			m, err = a.namedVersion(ctx, args[0])
		}
		if err != nil {
			return err
		}
		stable, err := release.Stable(ctx, out, newest)
		if err == nil && stable < m.Version {
			err = release.Promote(ctx, out, m.Version)
		}
		if err != nil {
			return err
		}
		return a.print(map[string]any{"promoted": stable < m.Version, "stable": max(stable, m.Version)}, func(w io.Writer) {
			if stable < m.Version {
				fmt.Fprintf(w, "promoted version %d\n", m.Version)
			} else {
				fmt.Fprintf(w, "nothing to promote: all readers may serve version %d\n", stable)
			}
		})
	})
}
