package cli

import (
	"bufio"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/roster/roster/release"
)

// published is a version being printed.
type published struct {
	*release.Manifest
	shelf *release.Shelf
	out   *bufio.Writer
}

func versionFlag(verb *cobra.Command, version *uint64) {
	verb.Flags().Uint64Var(version, "version", 0, "read version `N` (default the newest)")
}

// withVersion needs only the published files, and takes no lock.
func (a *app) withVersion(ctx context.Context, version uint64, use func(published) error) error {
	m, err := release.ReadManifest(ctx, a.place.Out(), version)
	if err != nil {
		return err
	}
	p := published{m, release.NewShelf(a.place.Out(), release.CheckWhole), bufio.NewWriterSize(a.stdout, 64<<10)}
	defer p.shelf.Close()
	if err := use(p); err != nil {
		return err
	}
	return p.out.Flush()
}

// check makes damage fail a verb before it has printed half an answer.
func (p published) check(ctx context.Context, files []release.File) error {
	return errors.Join(p.shelf.CheckFiles(ctx, files)...)
}
