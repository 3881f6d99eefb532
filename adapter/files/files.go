// Package files is the source for local files, folders and standard input.
package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Source reads files in the order given, and a folder's files in name order.
type Source struct {
	Paths []string
	// Locate, if set, gives the file that is opened for a path.
	Locate  func(path string) string
	Columns *adapter.Columns
	Stdin   io.Reader
	// Progress is told the bytes read so far, and of how many; from any goroutine.
	Progress func(done, total uint64)
}

// Parts implements adapter.Source.
func (s *Source) Parts(ctx context.Context, yield func(*adapter.Part) error) error {
	// Listing first makes a mistyped path fail before any work.
	var paths []string
	meter := &meter{report: s.Progress}
	for _, root := range s.Paths {
		before := len(paths)
		var err error
		if root == Stdin {
			paths = append(paths, root)
		} else {
			err = Walk(root, s.locate, func(path string, info fs.FileInfo) {
				paths, meter.total = append(paths, path), meter.total+uint64(info.Size())
			})
		}
		if err != nil {
			return err
		}
		if len(paths) == before {
			return roster.Inputf("%s holds no files to load", root)
		}
	}
	for _, path := range paths {
		if err := errors.Join(ctx.Err(), s.within(path).read(ctx, path, meter, yield)); err != nil {
			return err
		}
	}
	return nil
}

var hiveEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// within returns the source with the columns that key=value folders in path
// give. Hive, Spark and DuckDB leave those out of the files.
func (s *Source) within(path string) *Source {
	own, columns := *s, *s.Columns
	own.Columns, columns.Partition = &columns, map[string]string{}
	unescape := func(text string) string {
		return hiveEscape.ReplaceAllStringFunc(text, func(escape string) string {
			plain, _ := url.PathUnescape(escape) // the pattern admits only valid ones
			return plain
		})
	}
	for folder := range strings.SplitSeq(filepath.Dir(path), string(filepath.Separator)) {
		if key, value, ok := strings.Cut(folder, "="); ok {
			if value == "__HIVE_DEFAULT_PARTITION__" {
				value = ""
			}
			columns.Partition[strings.ToLower(unescape(key))] = unescape(value)
		}
	}
	return &own
}

func (s *Source) locate(path string) string {
	if s.Locate == nil {
		return path
	}
	return s.Locate(path)
}

// named puts in an error the path that the user gave.
func named(err error, path string) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = path
	}
	return err
}

// Walk visits the files that a load of root reads. It follows links, so that no
// file is passed over in silence.
func Walk(root string, locate func(string) string, visit func(path string, info fs.FileInfo)) error {
	if scheme, _, isURL := strings.Cut(root, "://"); isURL {
		return roster.Inputf("%s:// paths are not supported; load a local file or folder, or pipe to -", scheme)
	}
	return walk(root, nil, locate, visit)
}

func walk(path string, above []fs.FileInfo, locate func(string) string, visit func(string, fs.FileInfo)) error {
	info, err := os.Stat(locate(path))
	if err != nil {
		return named(err, path)
	}
	if !info.IsDir() {
		visit(path, info)
		return nil
	}
	for _, folder := range above {
		if os.SameFile(folder, info) {
			return roster.Inputf("%s links to a folder above it", path)
		}
	}
	entries, err := os.ReadDir(locate(path))
	for _, entry := range entries {
		if name := entry.Name(); err == nil && !isLitter(name) {
			if name = filepath.Join(path, name); name == Stdin {
				name = "./" + name
			}
			err = walk(name, append(above, info), locate, visit)
		}
	}
	return err
}

// isLitter knows the markers and unfinished files of Hadoop, Spark and Excel.
func isLitter(name string) bool {
	return name[0] == '.' || name[0] == '_' || strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "._COPYING_")
}
