package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

// Tree finds files by path or URL. The zero value has the local ones.
type Tree struct {
	// Locate, if set, gives the file that is opened for a local path.
	Locate func(path string) string
	// Remote gives the file or folder at a URL.
	Remote func(url string) (objstore.Remote, error)
}

// File is a file or a folder, as it was listed.
type File struct {
	Path string
	objstore.Entry
	local fs.FileInfo // nil on a server
}

// IsRegular is false for a folder, a pipe or a device.
func (f File) IsRegular() bool { return !f.IsDir && (f.local == nil || f.local.Mode().IsRegular()) }

func (t Tree) locate(path string) string {
	if t.Locate == nil || objstore.IsURL(path) {
		return path
	}
	return t.Locate(path)
}

func (t Tree) remote(url string) (objstore.Remote, error) {
	if t.Remote == nil {
		return nil, roster.Inputf("only local paths can be read here")
	}
	return t.Remote(url)
}

// named puts in an error the path that the user gave.
func named(err error, path string) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		failure.Path = path
	}
	return err
}

// Stat follows links, so that no file is passed over in silence.
func (t Tree) Stat(ctx context.Context, path string) (File, error) {
	if objstore.IsURL(path) {
		place, err := t.remote(path)
		if err != nil {
			return File{}, err
		}
		entry, err := place.Stat(ctx, "")
		return File{Path: path, Entry: entry}, err
	}
	info, err := os.Stat(t.locate(path))
	if err != nil {
		return File{}, named(err, path)
	}
	return File{path, objstore.Entry{Name: filepath.Base(path), IsDir: info.IsDir(), Size: info.Size(), Modified: info.ModTime()}, info}, nil
}

// list returns all that is in a folder, litter too, in name order.
func (t Tree) list(ctx context.Context, folder File) (all []File, err error) {
	if folder.local == nil {
		place, err := t.remote(folder.Path)
		if err != nil {
			return nil, err
		}
		entries, err := place.ReadDir(ctx, "")
		for _, entry := range entries {
			all = append(all, File{Path: strings.TrimSuffix(folder.Path, "/") + "/" + entry.Name, Entry: entry})
		}
		return all, err
	}
	entries, err := os.ReadDir(t.locate(folder.Path))
	for _, entry := range entries {
		path := filepath.Join(folder.Path, entry.Name())
		if path == Stdin {
			path = "./" + path
		}
		if f, err := t.Stat(ctx, path); err == nil {
			all = append(all, f)
		} else if !isLitter(entry.Name()) {
			return nil, err
		}
	}
	return all, err
}

// node is a file with the folders above it, up to the one that a search began at.
type node struct {
	File
	parent *node
	// litter is what was passed over in a folder, once that has been opened.
	litter []File
}

// children opens a folder. The layout rules of Hive are applied here alone.
func (t Tree) children(ctx context.Context, folder *node) (children []*node, _ error) {
	for above := folder.parent; above != nil; above = above.parent {
		if folder.local != nil && os.SameFile(above.local, folder.local) {
			return nil, roster.Inputf("%s links to a folder above it", folder.Path)
		}
	}
	all, err := t.list(ctx, folder.File)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(append(all, folder.File), isACID); i >= 0 {
		return nil, roster.Inputf("%s is of a Hive ACID table (it has %s), and only the metastore knows which of its rows are committed; "+
			"copy the rows to a table that is not transactional", folder.Path, append(all, folder.File)[i].Name)
	}
	for _, f := range all {
		if isLitter(f.Name) {
			folder.litter = append(folder.litter, f)
		} else {
			children = append(children, &node{File: f, parent: folder})
		}
	}
	return children, nil
}

// Walk visits the files that a load of root reads.
func (t Tree) Walk(ctx context.Context, root string, visit func(File)) error {
	f, err := t.Stat(ctx, root)
	if err != nil {
		return err
	}
	return t.walk(ctx, &node{File: f}, func(n *node) {
		if !n.IsDir {
			visit(n.File)
		}
	})
}

// walk visits a folder after it has been opened, and before what it holds.
func (t Tree) walk(ctx context.Context, n *node, visit func(*node)) (err error) {
	var children []*node
	if n.IsDir {
		if children, err = t.children(ctx, n); err != nil {
			return err
		}
	}
	visit(n)
	for _, child := range children {
		if err := t.walk(ctx, child, visit); err != nil {
			return err
		}
	}
	return nil
}

// opened is an open file. Only a pipe cannot be read at an offset.
type opened interface {
	io.ReadCloser
	io.ReaderAt
	io.Seeker
}

func (t Tree) open(ctx context.Context, path string) (opened, error) {
	if !objstore.IsURL(path) {
		file, err := os.Open(t.locate(path))
		return file, named(err, path)
	}
	place, err := t.remote(path)
	if err != nil {
		return nil, err
	}
	object, err := place.Open(ctx, "")
	if err != nil {
		return nil, err
	}
	return struct {
		*io.SectionReader
		io.Closer
	}{io.NewSectionReader(object, 0, object.Size()), object}, nil
}
