package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/release"
)

// episode is what one version, or several that retention has joined, did to an item.
type episode struct {
	Version uint64         `json:"version"`
	Since   uint64         `json:"since"` // the kept version before it, or 0
	Created time.Time      `json:"created"`
	Cause   string         `json:"cause"`
	Actor   string         `json:"actor,omitempty"`
	Loads   []release.Load `json:"loads,omitempty"`
	itemDiff

	report versionReport
}

func (a *app) history() *cobra.Command {
	return a.onDataset(&cobra.Command{
		Use:   "history ITEM",
		Short: "Show which versions changed an item, and how",
		Long: `History goes through the versions that are kept, oldest first. Where retention has
deleted some, one line stands for all since the last that is kept.`,
		Example: "  roster history 10000085478",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, args []string) error {
		episodes, err := a.episodesOf(ctx, args[0])
		if err != nil {
			return err
		}
		if len(episodes) == 0 && !a.asJSON {
			fmt.Fprintf(a.stderr, "no kept version has item %s\n", printable(args[0]))
			return nil
		}
		return a.print(episodes, func(w io.Writer) {
			fmt.Fprintln(w, "VERSION\tCREATED\tCAUSE\tACTOR\tSOURCES\tCHANGE")
			for _, e := range episodes {
				change := cell(strings.Join(e.lines(), "; "))
				if e.Since+1 < e.Version {
					fmt.Fprintf(w, "%d-%d\t%s\t-\t-\t-\t%s\n", e.Since+1, e.Version, e.Created.Format(time.RFC3339), change)
				} else {
					fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\t%s\n", e.Version, e.Created.Format(time.RFC3339), e.report.why(), cell(e.Actor), e.report.sources(), change)
				}
			}
		})
	})
}

func (a *app) episodesOf(ctx context.Context, itemText string) ([]episode, error) {
	out := a.place.Out()
	newest, err := release.ReadManifest(ctx, out, 0)
	if err != nil {
		return nil, err
	}
	item, err := parseItem(newest, itemText)
	if err != nil {
		return nil, err
	}
	numbers, err := release.Versions(ctx, out)
	episodes, before, shelf := []episode{}, &release.Manifest{}, release.NewShelf(out, release.CheckParts)
	defer shelf.Close()
	for i := 0; i < len(numbers) && err == nil; i++ {
		var m *release.Manifest
		if m, err = release.ReadManifest(ctx, out, numbers[i]); errors.Is(err, release.ErrNoVersion) { // retention is at work
			err = nil
			continue
		} else if errors.Is(err, roster.ErrCorrupt) {
			fmt.Fprintln(a.stderr, "passed over:", printable(err.Error()))
			err = nil
			continue
		} else if err != nil {
			break
		}
		shelf.Keep(slices.Concat(before.Content(), m.Content()))
		e := episode{Version: m.Version, Since: before.Version, Created: m.Created, Cause: m.Cause, Actor: m.Actor, Loads: m.Loads, report: reportOf(m)}
		d := newDiffer(ctx, release.Side{Manifest: before, Shelf: shelf}, release.Side{Manifest: m, Shelf: shelf}, shownMembers)
		if e.itemDiff, err = d.item(item); err != nil {
			err = explainGone(ctx, out, err, before, m)
		} else if e.differs() {
			episodes = append(episodes, e)
		}
		before = m
	}
	return episodes, err
}
