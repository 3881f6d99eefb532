// Package files is the source for files, folders and Hive tables, local or on a
// server, and for standard input.
package files

import (
	"context"
	"errors"
	"io"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Source reads files in the order given, and a folder's files in name order.
type Source struct {
	Tree
	Paths   []string
	Columns *adapter.Columns
	Stdin   io.Reader
	// Progress is told the bytes read so far, and of how many; from any goroutine.
	Progress func(done, total uint64)
	// ORC, if set, returns the rows of the ORC file at a URL or a local path as JSON Lines.
	ORC func(ctx context.Context, location string) (io.ReadCloser, error)
}

// Parts implements adapter.Source.
func (s *Source) Parts(ctx context.Context, yield func(*adapter.Part) error) error {
	// Listing first makes a mistyped path fail before any work.
	var all []File
	meter := &meter{report: s.Progress}
	for _, root := range s.Paths {
		before := len(all)
		var err error
		if root == Stdin {
			all = append(all, File{Path: root})
		} else {
			err = s.Walk(ctx, root, func(f File) { all, meter.total = append(all, f), meter.total+uint64(f.Size) })
		}
		if err != nil {
			return err
		}
		if len(all) == before {
			return roster.Inputf("%s holds no files to load", root)
		}
	}
	for _, f := range all {
		own, columns := *s, *s.Columns
		own.Columns, columns.Partition = &columns, partitionColumns(f.Path)
		if err := errors.Join(ctx.Err(), own.read(ctx, f, meter, yield)); err != nil {
			return err
		}
	}
	return nil
}
