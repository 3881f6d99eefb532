package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/roster/roster/detail/doris"
)

func (a *app) check() *cobra.Command {
	return a.onDataset(&cobra.Command{
		Use:   "check",
		Short: "Try what roster assumes of Doris on your cluster",
		Long: `Check makes a scratch database beside the store's, tries each assumption in it,
and drops it. It touches no dataset. The status is 1 if results could be wrong.`,
		Example: "  roster check --store doris://roster@fe.example.com/roster",
	}, func(ctx context.Context, _ []string) error {
		address, err := a.config.Doris(a.settings, a.store)
		if err != nil {
			return err
		}
		if address == nil {
			return usagef("there is no Doris store to check; pass --store, or --config with a store")
		}
		report := struct {
			OK       bool            `json:"ok"`
			Findings []doris.Finding `json:"findings"`
		}{OK: true}
		err = doris.Check(ctx, *address, func(f doris.Finding) {
			report.OK, report.Findings = report.OK && (f.OK || f.Optional), append(report.Findings, f)
		})
		if report.Findings == nil {
			return err
		}
		if !report.OK {
			err = errors.Join(err, errors.New("the cluster does not behave as roster assumes; keep no dataset in it"))
		}
		return errors.Join(err, a.print(report, func(w io.Writer) {
			for _, f := range report.Findings {
				describeFinding(w, f)
			}
		}))
	})
}

func describeFinding(w io.Writer, f doris.Finding) {
	verdict := "FAILED"
	if f.OK {
		verdict = "ok"
	} else if f.Optional {
		verdict = "warning"
	}
	if fmt.Fprintf(w, "%s\t%s\n", verdict, f.Assumption); f.Detail != "" {
		fmt.Fprintf(w, "\t  %s\n", printable(f.Detail))
	}
}
