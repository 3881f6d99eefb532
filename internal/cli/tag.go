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

type tagReport struct {
	Name    string    `json:"name"`
	Version uint64    `json:"version"`
	Created time.Time `json:"created"` // of the version
	release.Totals
}

func (a *app) tag() *cobra.Command {
	var version string
	var remove bool
	verb := a.onDataset(&cobra.Command{
		Use:   "tag [NAME]",
		Short: "Keep a version for good under a name, or list the tags",
		Long:  "Retention never deletes a tagged version. A tag can stand wherever a version's\nnumber does.",
		Example: `  roster tag before-618
  roster tag audited --version 41
  roster tag before-618 --delete`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, args []string) error {
		switch {
		case len(args) == 0 && (remove || version != ""), remove && version != "":
			return usagef("give a tag's name, with at most one of --version and --delete")
		case len(args) == 0:
			return a.listTags(ctx)
		case release.CheckTagName(args[0]) != nil:
			return usageError{release.CheckTagName(args[0])}
		case remove:
			if err := release.DeleteTag(ctx, a.place.Out(), args[0]); err != nil {
				return err
			}
			return a.print(map[string]string{"deleted": args[0]}, func(w io.Writer) { fmt.Fprintln(w, "deleted the tag", args[0]) })
		}
		return a.withVersion(ctx, version, func(p published) error {
			if err := p.shelf.Present(ctx, p.Files()); err != nil {
				return err
			}
			if err := release.PutTag(ctx, a.place.Out(), args[0], p.Version); err != nil {
				return err
			}
			return a.print(tagReport{args[0], p.Version, p.Created, p.Totals}, func(w io.Writer) {
				fmt.Fprintf(w, "version %d is kept as %s\n", p.Version, args[0])
			})
		})
	})
	verb.Flags().StringVar(&version, "version", "", "tag version `N` (default the newest)")
	verb.Flags().BoolVar(&remove, "delete", false, "delete the tag, so that retention may delete its version")
	return verb
}

func (a *app) listTags(ctx context.Context) error {
	tags, err := release.Tags(ctx, a.place.Out())
	reports := []tagReport{}
	for _, t := range tags {
		reports = append(reports, tagReport{t.Name, t.Version, t.Created, t.Totals})
	}
	return errors.Join(err, a.print(reports, func(w io.Writer) {
		fmt.Fprintln(w, "TAG\tVERSION\tCREATED\tITEMS\tMEMBERS")
		for _, r := range reports {
			fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\n", r.Name, r.Version, r.Created.Format(time.RFC3339), comma(r.Items), comma(r.Members))
		}
	}))
}
