package objstore

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Dir is a Store in a local folder, which is made on the first write.
type Dir string

var _ Store = Dir("")

func (d Dir) String() string { return string(d) }

func (d Dir) join(path string) string { return filepath.Join(string(d), filepath.FromSlash(path)) }

type openFile struct {
	*os.File
	size int64
}

func (f openFile) Size() int64 { return f.size }

// Open implements Reader. It follows no link out of the folder.
func (d Dir) Open(_ context.Context, path string) (Object, error) {
	file, err := os.OpenInRoot(string(d), filepath.FromSlash(path))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return openFile{file, info.Size()}, nil
}

// Size implements Reader.
func (d Dir) Size(_ context.Context, path string) (int64, error) {
	info, err := os.Stat(d.join(path))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// List implements Reader.
func (d Dir) List(_ context.Context, dir string) ([]string, error) {
	entries, err := os.ReadDir(d.join(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Write implements Store.
func (d Dir) Write(_ context.Context, path string, data []byte) error {
	if err := writeFile(d.join(path), data); err != nil {
		return err
	}
	return syncDir(filepath.Dir(d.join(path)))
}

// Put implements Store.
func (d Dir) Put(_ context.Context, path string, data []byte) error {
	return place(d.join(path), data, os.Rename)
}

// PutIfAbsent implements Store. Unlike a rename, a link never overwrites.
func (d Dir) PutIfAbsent(_ context.Context, path string, data []byte) error {
	return place(d.join(path), data, os.Link)
}

// Remove implements Store.
func (d Dir) Remove(_ context.Context, path string) error {
	if err := os.Remove(d.join(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Rename moves a local file or folder durably, making the folders above its new name.
func Rename(from, to string) error {
	if err := makeDir(filepath.Dir(to)); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(filepath.Dir(to))
}

// place writes data under a hidden name, and gives it its own once it is whole.
func place(name string, data []byte, give func(from, to string) error) error {
	hidden := filepath.Join(filepath.Dir(name), ".tmp-"+rand.Text())
	defer os.Remove(hidden)
	if err := writeFile(hidden, data); err != nil {
		return err
	}
	if err := give(hidden, name); err != nil {
		return err
	}
	return syncDir(filepath.Dir(name))
}

func writeFile(name string, data []byte) error {
	if err := makeDir(filepath.Dir(name)); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// makeDir creates dir and its parents so that they survive a power cut.
func makeDir(dir string) error {
	err := os.Mkdir(dir, 0o777)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeDir(parent); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}
