package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/release"
)

func (a *app) rebuild() *cobra.Command {
	var req job.Rebuild
	var worker string
	verb := a.onDataset(&cobra.Command{
		Use:   "rebuild",
		Short: "Publish a fresh snapshot of everything in the store, alone or with other workers",
		Long: `Rebuild exports the whole store as a new version, with a delta for followers.
If the published files are missing or damaged, the version is a full one and
carries on the numbering. Streaming goes on meanwhile.

With --worker it builds one share of a plan that all workers join. A worker that
is run again goes on where it stopped. The last one returns once the version is
published.`,
		Example: `  roster rebuild --dataset coupons
  roster rebuild --worker 3/16 --run 2027-06-18`,
	}, func(ctx context.Context, _ []string) error {
		if err := parseWorker(worker, &req.Share); err != nil {
			return err
		}
		rebuilt, err := a.performRebuild(ctx, req)
		if err != nil {
			return err
		}
		published := publicationOf(rebuilt.Result)
		return a.print(struct {
			publication
			Share *dataset.Share `json:"share,omitempty"`
		}{published, rebuilt.Share}, func(w io.Writer) {
			if s := rebuilt.Share; s != nil {
				fmt.Fprintf(w, "share %s of plan %s is saved: about %s of %s\n", worker, s.Plan, comma(s.Rows), count(s.PlanRows, "row"))
				if len(s.Missing) > 0 {
					fmt.Fprintf(w, "the version waits for workers %v\n", s.Missing)
					return
				}
			}
			fmt.Fprintln(w, published)
		})
	})
	verb.Flags().StringVar(&worker, "worker", "", "build share `I/N`, counting from 0")
	verb.Flags().StringVar(&req.Run, "run", "", "`name` that this rebuild's workers share, and no other's (default: join the one under way)")
	verb.Flags().BoolVar(&req.Force, "force", false, "pass the gate, and publish over files that came from another store")
	return verb
}

// performRebuild takes a store that is gone for an empty one, if there are files that it could empty.
func (a *app) performRebuild(ctx context.Context, req job.Rebuild) (dataset.Rebuilt, error) {
	rebuilt, err := perform(ctx, a, access{force: req.Force}, (*job.Job).Rebuild, &req)
	if !errors.Is(err, dataset.ErrNoStore) {
		return rebuilt, err
	}
	m, _ := release.ReadManifest(ctx, a.place.Out(), 0) // without one, the missing store is all there is to say
	switch {
	case m == nil:
		return rebuilt, err
	case !req.Force:
		return rebuilt, errors.Join(err, export.Foreign(a.place.Out(), m))
	}
	return perform(ctx, a, access{force: true, create: true}, (*job.Job).Rebuild, &req)
}

func parseWorker(text string, into *export.Share) error {
	if text == "" && into.Run == "" {
		return nil
	}
	i, n, _ := strings.Cut(text, "/")
	var workerErr, workersErr error
	into.Worker, workerErr = strconv.Atoi(i)
	if into.Workers, workersErr = strconv.Atoi(n); workerErr != nil || workersErr != nil || into.Workers == 0 {
		return usagef("--worker takes I/N, such as 0/16, and --run needs it; not %q", text)
	}
	if err := into.Check(); err != nil {
		return usageError{err}
	}
	return nil
}
