package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/release"
)

func (a *app) rollback() *cobra.Command {
	var force bool
	verb := a.onDataset(&cobra.Command{
		Use:   "rollback VERSION",
		Short: "Publish an earlier version's content again, and pin the dataset to it",
		Long: `Rollback publishes the content of a version or a tag as a new version, with a
delta. Until "roster resume", loads land but are held; only pauses and deletes
are published. Items that have been paused or deleted since stay so.`,
		Example: `  roster diff 41 42
  roster rollback 41`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, args []string) error {
		target, err := a.namedVersion(ctx, args[0])
		if err != nil {
			return err
		}
		r, err := perform(ctx, a, access{force: force}, (*job.Job).Rollback, &job.Rollback{Version: target.Version, Force: force})
		if err != nil {
			return err
		}
		published := publicationOf(r.Result)
		return a.print(struct {
			publication
			Paused  int `json:"kept_paused"`
			Deleted int `json:"kept_deleted"`
		}{published, r.Paused, r.Deleted}, func(w io.Writer) {
			fmt.Fprintln(w, published.change())
			if r.Paused+r.Deleted > 0 {
				fmt.Fprintf(w, "not brought back: %s paused and %s deleted since\n", count(uint64(r.Paused), "item"), comma(uint64(r.Deleted)))
			}
			fmt.Fprintf(w, "the dataset is pinned to version %d; loads are held until \"roster resume\"\n", target.Version)
		})
	})
	verb.Flags().BoolVar(&force, "force", false, "go back past a seeding, though deleted items may return; publish over another store's files")
	return verb
}

// namedVersion reads a version that an argument must name.
func (a *app) namedVersion(ctx context.Context, text string) (*release.Manifest, error) {
	number, err := release.Number(ctx, a.place.Out(), text)
	if err != nil {
		return nil, err
	}
	if number == 0 {
		return nil, usagef("%q is no version; they count from 1", text)
	}
	return release.ReadManifest(ctx, a.place.Out(), number)
}

func (a *app) resume() *cobra.Command {
	var req job.Resume
	var force bool
	verb := a.onDataset(&cobra.Command{
		Use:   "resume",
		Short: "End a rollback's pin, and publish what the store holds",
		Long: `Resume publishes all that has landed, the loads that the rollback undid too.
So first load the corrected data, or pass --discard, which makes the store hold
what is published now: all but pauses and deletes since that version is dropped.`,
		Example: `  roster load corrected.csv --replace=all && roster resume
  roster resume --discard`,
	}, func(ctx context.Context, _ []string) error {
		r, err := perform(ctx, a, access{force: force}, (*job.Job).Resume, &req)
		if err != nil {
			return err
		}
		return a.printRewritten(r, func(w io.Writer, p publication) {
			switch {
			case !p.Published:
				fmt.Fprintln(w, "the dataset is not pinned")
			case req.Discard:
				fmt.Fprintf(w, "discarded what was held, by writing %s into the store\n", count(r.Rows, "row"))
			case !p.Reset:
				fmt.Fprintf(w, "what was held has returned: %s added and %s removed; \"roster diff %d %d\" lists them\n",
					count(p.Added, "member"), comma(p.Removed), p.Version-1, p.Version)
			}
		})
	})
	verb.Flags().BoolVar(&req.Discard, "discard", false, "write the pinned content into the store, in the place of what was held")
	verb.Flags().BoolVar(&force, "force", false, "publish over files that came from another store")
	return verb
}

func (a *app) printRewritten(r job.Rewritten, explain func(io.Writer, publication)) error {
	published := publicationOf(r.Result)
	return a.print(struct {
		publication
		Rows uint64 `json:"rows_written"`
	}{published, r.Rows}, func(w io.Writer) {
		explain(w, published)
		fmt.Fprintln(w, published)
	})
}
