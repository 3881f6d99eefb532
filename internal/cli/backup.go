package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/job"
)

func (a *app) backup() *cobra.Command {
	return a.onDataset(&cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the embedded store into a new folder, even while it runs",
		Long: `Backup copies the store as it is at one moment, with its orders, offsets and
rejected rows. Streams go on meanwhile. The published files are not copied.`,
		Example: "  roster backup /mnt/backups/coupons-monday",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, args []string) (err error) {
		var req job.Backup
		if err = a.checkBackupDir(args[0]); err == nil {
			req.Dir, err = filepath.Abs(args[0])
		}
		if err != nil {
			return err
		}
		saved, err := perform(ctx, a, access{}, (*job.Job).Backup, &req)
		if err != nil {
			return err
		}
		return a.print(saved, func(w io.Writer) {
			fmt.Fprintf(w, "backed up dataset %s to %s: %s (%s)\n", saved.Dataset, args[0], describeSaved(saved), size(saved.Bytes))
		})
	})
}

func (a *app) checkBackupDir(dir string) (err error) {
	if a.place.Doris, err = a.config.Doris(a.settings, a.store); err != nil {
		return err
	}
	return a.place.CheckBackupDir(dir)
}

func describeSaved(s dataset.Saved) string {
	return fmt.Sprintf("%s, %d awaiting export, at version %d", count(s.Loads, "load"), s.Pending, s.Version)
}

func (a *app) restore() *cobra.Command {
	var force bool
	verb := a.onDataset(&cobra.Command{
		Use:   "restore DIR",
		Short: "Make a backup the embedded store",
		Long: `Restore checks the backup, and then puts it in place, whole or not at all. It
publishes nothing, and says how the store stands to the published files. Stop
roster run first.`,
		Example: "  roster restore /mnt/backups/coupons-monday",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, args []string) error {
		if err := a.checkBackupDir(args[0]); err != nil {
			return err
		}
		options := a.jobOptions(a.verbLog()).Dataset
		options.Export.Force = force
		restored, err := dataset.Restore(ctx, a.place, options, args[0])
		if errors.Is(err, dataset.ErrBusy) {
			return fmt.Errorf("%w, by roster run or another verb; stop that first", err)
		}
		if err != nil {
			return err
		}
		return a.print(restored, func(w io.Writer) {
			fmt.Fprintf(w, "restored dataset %s from the backup of %s at %s: %s\n",
				a.place.Name, printable(restored.Dataset), restored.Created.Format(time.RFC3339), describeSaved(restored.Saved))
			if restored.Kept != "" {
				fmt.Fprintln(w, "the old store is kept in", restored.Kept)
			}
			fmt.Fprintln(w, nextStep(restored, a.place.Out().String()))
		})
	})
	verb.Flags().BoolVar(&force, "force", false, "replace a store that exists; it is set aside, and kept")
	return verb
}

func nextStep(r dataset.Restored, out string) string {
	const (
		until = "Nothing is loaded or published until you choose:\n"
		seed  = "  roster seed\tkeeps what is published, by writing the differences into the store\n"
		force = "  roster rebuild --force\tpublishes what the backup holds, and drops all else"
	)
	switch {
	case r.Standing == dataset.Outdated:
		return fmt.Sprintf("The store is older than the published version %d, or differs from it. %s", r.Published, until+seed+force)
	case r.Standing == dataset.Unrelated:
		return fmt.Sprintf("Version %d was published from another store; restore a backup of that one if you can. %s", r.Published, until+force)
	case r.Standing == dataset.Unreadable:
		return fmt.Sprintf("Version %d is damaged, and may hold more than the store; mend it and restore again if you can. %s", r.Published, until+force)
	case r.Standing == dataset.Ahead:
		return fmt.Sprintf("Version %d is missing from %s. If that is the right output, run roster rebuild.", r.Version, out)
	case r.Pending > 0:
		return "The store lacks nothing that is published. The next run, load or rebuild publishes whatever still awaits export."
	}
	return "The store matches the published files, and is ready."
}
