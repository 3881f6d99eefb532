package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/release"
)

func (a *app) wait() *cobra.Command {
	var version string
	var least int
	var timeout time.Duration
	verb := a.onDataset(&cobra.Command{
		Use:   "wait",
		Short: "Wait until all readers serve a version",
		Long: `Wait returns once every live reader has acknowledged the version, or a later one,
with the right digest. A reader that has stopped reporting expires, and is not
waited for. After the time-out it names the others, and the status is 1.`,
		Example: "  roster wait --version 42 --readers 200 --timeout 5m",
	}, func(ctx context.Context, _ []string) error {
		if least < 0 || timeout < 0 {
			return usagef("--readers and --timeout cannot be negative")
		}
		number, err := release.Number(ctx, a.place.Out(), version)
		if err != nil {
			return err
		}
		waiting := ctx
		if timeout > 0 {
			var cancel context.CancelFunc
			waiting, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		waited, err := dataset.AwaitReaders(waiting, a.place.Out(), number, least)
		if err != nil && (waiting.Err() == nil || ctx.Err() != nil) {
			return err
		} else if err != nil {
			err = fmt.Errorf("gave up after %v", timeout)
		}
		return errors.Join(err, a.print(waited, func(w io.Writer) { describeWait(w, waited) }))
	})
	flags := verb.Flags()
	flags.StringVar(&version, "version", "", "wait for version `N`, or a tag (default the newest)")
	flags.IntVar(&least, "readers", 0, "wait for at least this `number` of readers")
	flags.DurationVar(&timeout, "timeout", 0, "`time` after which to give up (default never)")
	return verb
}

func describeWait(w io.Writer, waited dataset.Waited) {
	switch {
	case !waited.Published:
		fmt.Fprintf(w, "version %d is not published\n", waited.Version)
	case waited.Readers == 0:
		fmt.Fprintf(w, "version %d is published, and no reader is reporting\n", waited.Version)
	default:
		fmt.Fprintf(w, "version %d is served by %d of %s\n", waited.Version, waited.Readers-len(waited.Missing), count(uint64(waited.Readers), "reader"))
		for _, reader := range waited.Missing {
			if reader.State == dataset.Current {
				reader.State = "awaits the promotion"
			}
			fmt.Fprintln(w, cell(reader.String()))
		}
	}
	if waited.Published && !waited.Promoted {
		fmt.Fprintln(w, "it is a canary that has not been promoted")
	}
}
