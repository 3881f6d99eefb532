package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/release"
)

func (a *app) verify() *cobra.Command {
	var version string
	var filesOnly bool
	verb := a.onDataset(&cobra.Command{
		Use:   "verify",
		Short: "Check files, digests and the store against each other",
		Long: `Verify hashes the newest version's files, recomputes every count and digest,
and compares the members with the store. It changes nothing. The status is 1
on any mismatch.`,
		Example: `  roster verify
  roster verify --files-only`,
	}, func(ctx context.Context, _ []string) error {
		var v *dataset.Verdict
		number, err := release.Number(ctx, a.place.Out(), version)
		if err != nil {
			return err
		}
		if filesOnly || number > 0 {
			v, _, err = dataset.VerifyFiles(ctx, a.place.Out(), number)
		} else {
			v, err = perform(ctx, a, access{}, (*job.Job).Verify, &job.Verify{})
		}
		if errors.Is(err, dataset.ErrNoStore) {
			err = fmt.Errorf("%w. To check the published files alone, pass --files-only", err)
		}
		if err == nil {
			err = a.print(v, func(w io.Writer) { describeVerdict(w, v) })
		}
		if err == nil && !v.OK {
			return errors.New("verification failed; if the store is sound, \"roster rebuild\" publishes a whole version from it")
		}
		return err
	})
	verb.Flags().BoolVar(&filesOnly, "files-only", false, "leave the store out, as on a serving node")
	verb.Flags().StringVar(&version, "version", "", "check the files of version `N` or a tag, and leave the store out")
	return verb
}

func describeVerdict(w io.Writer, v *dataset.Verdict) {
	for _, problem := range v.Problems {
		fmt.Fprintln(w, printable(problem))
	}
	switch {
	case v.OK && v.Version == 0:
		fmt.Fprintln(w, "ok: nothing is published yet")
	case v.OK:
		fmt.Fprintf(w, "ok: version %d, %s, %s, %s, digest %s\n",
			v.Version, count(uint64(v.Files), "file"), count(v.Items, "item"), count(v.Members, "member"), v.Digest)
	}
	if v.Pinned > 0 {
		fmt.Fprintf(w, "pinned to version %d: the store may differ in all but pauses and deletes\n", v.Pinned)
	}
	if v.Pending > 0 {
		fmt.Fprintf(w, "not compared: what %s touched; the next load or rebuild publishes it\n", count(uint64(v.Pending), "pending load"))
	}
}
