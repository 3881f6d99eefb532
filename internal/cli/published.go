package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// published is a version being printed.
type published struct {
	*release.Manifest
	shelf *release.Shelf
	out   *bufio.Writer
}

func versionFlag(verb *cobra.Command, version *string) {
	verb.Flags().StringVar(version, "version", "", "read version `N`, or a tag (default the newest)")
}

// withVersion needs only the published files, and takes no lock.
func (a *app) withVersion(ctx context.Context, version string, use func(published) error) error {
	m, err := release.Resolve(ctx, a.place.Out(), version)
	if err != nil {
		return err
	}
	p := published{m, release.NewShelf(a.place.Out(), release.CheckWhole), bufio.NewWriterSize(a.stdout, 64<<10)}
	defer p.shelf.Close()
	if err := use(p); err != nil {
		return explainGone(ctx, a.place.Out(), err, m)
	}
	return p.out.Flush()
}

// check makes damage fail a verb before it has printed half an answer.
func (p published) check(ctx context.Context, files []release.File) error {
	return errors.Join(p.shelf.CheckFiles(ctx, files)...)
}

// explainGone tells damage from versions that retention deleted while they were being read.
func explainGone(ctx context.Context, from objstore.Reader, err error, versions ...*release.Manifest) error {
	for _, m := range versions {
		if errors.Is(err, roster.ErrCorrupt) {
			err = cmp.Or(release.Outlived(ctx, from, m), err)
		}
	}
	return err
}

func parseItem(m *release.Manifest, text string) (uint64, error) {
	item, err := m.Schema.ParseID("", text)
	if err != nil {
		return 0, usagef("the item %q is %w", text, err)
	}
	return item, nil
}
