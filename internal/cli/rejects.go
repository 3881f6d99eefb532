package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/dataset"
)

func (a *app) rejects() *cobra.Command {
	var load uint64
	verb := a.onDataset(&cobra.Command{
		Use:   "rejects",
		Short: "List rejected rows with their place and cause",
		Long:  "Rejects lists the rows that loads refused, oldest first. With --json it prints\none object a line, with the whole row.",
		Example: `  roster rejects
  roster rejects --load 3 --json`,
	}, func(ctx context.Context, _ []string) error {
		// Printing waits until the store is free again: the reader may be a load.
		spool, err := os.CreateTemp("", "roster-rejects-")
		if err != nil {
			return err
		}
		defer spool.Close()
		if err = os.Remove(spool.Name()); err == nil {
			err = a.withStore(ctx, dataset.Open, false, func(d *dataset.Dataset) error { return a.writeRejects(ctx, spool, d.Store, load) })
		}
		if err == nil {
			_, err = io.Copy(a.stdout, io.NewSectionReader(spool, 0, math.MaxInt64))
		}
		return err
	})
	verb.Flags().Uint64Var(&load, "load", 0, "list only those of load `N`")
	return verb
}

func (a *app) writeRejects(ctx context.Context, to io.Writer, store detail.Store, load uint64) error {
	out := bufio.NewWriter(to)
	encoder := jsonEncoder(out)
	err := store.Rejects(ctx, 0, func(r *roster.Reject) (err error) {
		switch {
		case load > 0 && r.Load != load:
		case a.asJSON:
			err = encoder.Encode(r)
		default:
			_, err = fmt.Fprintf(out, "load %d  %s\n", r.Load, describeReject(r))
		}
		return err
	})
	return cmp.Or(err, out.Flush())
}

func describeReject(r *roster.Reject) string {
	if r.Column == "" {
		return printable(fmt.Sprintf("%s:%d: %s: %.80q", r.Source, r.Line, r.Cause, r.Row))
	}
	return printable(fmt.Sprintf("%s:%d: %s %.80q: %s", r.Source, r.Line, r.Column, r.Value, r.Cause))
}
