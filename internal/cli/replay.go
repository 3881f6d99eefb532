package cli

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/job"
)

func (a *app) replay() *cobra.Command {
	var req job.Replay
	var source sourceFlags
	var from string
	verb := a.onDataset(&cobra.Command{
		Use:   "replay",
		Short: "Read topics again, into this dataset or into a new one that replaces it",
		Long: `Replay reads the dataset's topics again from --from to their ends, as the config
file now maps them. Events keep their order, so only what was missing changes.

With --into it fills a new dataset from all sources instead, archived bodies and
files too. --swap then puts that in this one's place, in a single version. It is
refused unless the replay covers all that fed this dataset.`,
		Example: `  roster replay --config roster.yaml --from "2027-01-03 09:00"
  roster replay --config roster.yaml --source binlog --from 0:1500,1:1320
  roster replay --config roster.yaml --into trial
  roster replay --config roster.yaml --into trial --swap`,
	}, func(ctx context.Context, _ []string) (err error) {
		switch {
		case from == "" && req.Into == "" && !req.Swap:
			return usagef("give --from, --into or --swap")
		case req.Into != "":
			if _, declared := a.config.Datasets[req.Into]; declared || req.Into == a.place.Name {
				return usagef("--into takes the name of a new dataset")
			}
		}
		if req.From, err = a.parseFrom(from, req.Force); err != nil {
			return err
		}
		if err = source.apply(&a.settings); err != nil {
			return err
		}
		replayed, err := perform(ctx, a, access{create: req.Into == "" && !req.Swap && len(a.settings.Sources) > 0, beforeCall: a.passConfig(&req.Config, &source)}, (*job.Job).Replay, &req)
		if err != nil {
			return err
		}
		return a.printReplay(replayed)
	})
	flags := verb.Flags()
	flags.StringVar(&from, "from", "", "`place`: earliest, latest, a time, an offset, or partition:offset pairs")
	flags.StringVar(&req.Source, "source", "", "`name` of the one topic source that --from is for (default all)")
	flags.StringVar(&req.Into, "into", "", "`name` of a new dataset to fill")
	flags.BoolVar(&req.Swap, "swap", false, "replace this dataset with the new one")
	flags.BoolVar(&req.Force, "force", false, "let --from pass over messages that were never read, and --swap pass the gate")
	source.addTo(verb)
	return verb
}

var offsetPairs = regexp.MustCompile(`^\d{1,9}:\d{1,18}(,\d{1,9}:\d{1,18})*$`)

func (a *app) parseFrom(text string, force bool) (_ *ingest.Rewind, err error) {
	to := &ingest.Rewind{Force: force}
	offset, notOffset := strconv.ParseUint(text, 10, 63)
	switch {
	case text == "":
		return nil, nil
	case notOffset == nil:
		to.Offset = new(int64(offset))
	case offsetPairs.MatchString(text):
		to.Offsets = map[int32]int64{}
		for pair := range strings.SplitSeq(text, ",") {
			var partition int32
			var offset int64
			_, _ = fmt.Sscanf(pair, "%d:%d", &partition, &offset) // the pattern admits only these
			to.Offsets[partition] = offset
		}
	default:
		if to.Place, err = config.ParsePlace(text, a.settings.Zone.Location); err != nil {
			return nil, usagef("--from %w, nor an offset", err)
		}
	}
	return to, nil
}

func (a *app) printReplay(r job.Replayed) error {
	published := publicationOf(r.Result)
	err := a.print(struct {
		Dataset string `json:"dataset"`
		detail.Tally
		publication
		Gaps     []string `json:"gaps,omitempty"`
		Replaced string   `json:"replaced_store,omitempty"`
	}{r.Dataset, r.Tally, published, r.Gaps, r.Replaced}, func(w io.Writer) {
		fmt.Fprintf(w, "%s\ndataset %s: %s\n", describeTally(r.Tally), r.Dataset, published)
		for _, gap := range r.Gaps {
			fmt.Fprintln(w, "gap:", printable(gap))
		}
		if r.Replaced != "" {
			fmt.Fprintf(w, "the old store is kept in %s until the next swap, and may be deleted\n", r.Replaced)
		}
	})
	if err == nil && r.Rejected > 0 {
		return exitStatus(statusRejected)
	}
	return err
}
