package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/roster/roster/internal/job"
)

func (a *app) rejects() *cobra.Command {
	var req job.Settle
	var retry bool
	var source sourceFlags
	verb := a.onDataset(&cobra.Command{
		Use:   "rejects",
		Short: "List rejected rows and messages with their place and cause, or retry them",
		Long: `Rejects lists what loads and topics refused, oldest first. With --json it prints
one object a line, with the whole row.

--retry reads a topic's rejected messages again, as the config file now maps
them, each in its first order. The status is 3 if any stay rejected. The rows of
a file are mended by loading the corrected file.`,
		Example: `  roster rejects
  roster rejects --load 3 --json
  roster rejects --config roster.yaml --source binlog --retry`,
	}, func(ctx context.Context, _ []string) error {
		if !retry && !req.Discard {
			return a.listRejects(ctx, req.RejectFilter)
		}
		if err := source.apply(&a.settings); err != nil {
			return err
		}
		return a.settleRejects(ctx, &req, &source)
	})
	flags := verb.Flags()
	flags.Uint64Var(&req.Load, "load", 0, "only those of load `N`")
	flags.StringVar(&req.Source, "source", "", "only those of the source or file with this `name`")
	flags.BoolVar(&retry, "retry", false, "land the messages that can now be read")
	flags.BoolVar(&req.Discard, "discard", false, "forget the messages, and count them as skipped")
	source.addTo(verb)
	verb.MarkFlagsMutuallyExclusive("retry", "discard")
	return verb
}

// listRejects prints only once it is done with the store: the reader may be a load.
func (a *app) listRejects(ctx context.Context, filter job.RejectFilter) error {
	spool, err := os.CreateTemp("", "roster-rejects-")
	if err != nil {
		return err
	}
	defer spool.Close()
	out := bufio.NewWriter(spool)
	encoder := jsonEncoder(out)
	err = os.Remove(spool.Name())
	for req, more := (job.ListRejects{RejectFilter: filter}), true; more && err == nil; more = req.From != 0 {
		var page job.RejectPage
		page, err = perform(ctx, a, access{}, (*job.Job).ListRejects, &req)
		req.From = page.Next
		for _, r := range page.Rejects {
			if a.asJSON {
				err = cmp.Or(err, encoder.Encode(r))
			} else {
				fmt.Fprintf(out, "load %d  %s\n", r.Load, printable(r.String()))
			}
		}
	}
	if err = cmp.Or(err, out.Flush()); err == nil {
		_, err = io.Copy(a.stdout, io.NewSectionReader(spool, 0, math.MaxInt64))
	}
	return err
}

func (a *app) settleRejects(ctx context.Context, req *job.Settle, source *sourceFlags) error {
	s, err := perform(ctx, a, access{beforeCall: a.passConfig(&req.Config, source)}, (*job.Job).Settle, req)
	if err != nil {
		return err
	}
	if s.FileRows > 0 {
		fmt.Fprintf(a.stderr, "%s came from files, and can only be mended by loading the corrected files.\n", count(s.FileRows, "row"))
	}
	if req.Config != "" && s.Landed > 0 {
		fmt.Fprintln(a.stderr, "If the config file has changed, restart roster run, so that it reads new messages that way too.")
	}
	if s.Unknown > 0 {
		fmt.Fprintf(a.stderr, "%s came from a source that is not set up; pass --config, or the flags that it was run with.\n", count(s.Unknown, "message"))
	}
	err = a.print(s, func(w io.Writer) {
		fmt.Fprintf(w, "%s landed, %s discarded, %s still rejected\n", comma(s.Landed), comma(s.Discarded), comma(s.Left))
	})
	if err == nil && s.Left > 0 {
		return exitStatus(statusRejected)
	}
	return err
}

// passConfig has a running process read this command's config file.
func (a *app) passConfig(path *string, source *sourceFlags) func() error {
	return func() (err error) {
		if source.given() {
			return usagef("roster run holds the dataset, and knows its sources; leave out the topic's flags, or stop it first")
		}
		if len(a.config.Datasets) > 0 {
			*path, err = filepath.Abs(a.configPath)
		}
		return err
	}
}
