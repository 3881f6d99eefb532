package objstore

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
)

// Memory is a Reader of objects that are in memory, by path.
type Memory map[string][]byte

var _ Reader = Memory(nil)

func (Memory) String() string { return "memory" }

type memoryObject struct{ *bytes.Reader }

func (memoryObject) Close() error { return nil }

// Open implements Reader.
func (m Memory) Open(ctx context.Context, path string) (Object, error) {
	_, err := m.Size(ctx, path)
	return memoryObject{bytes.NewReader(m[path])}, err
}

// Size implements Reader.
func (m Memory) Size(_ context.Context, path string) (int64, error) {
	data, found := m[path]
	if !found {
		return 0, fs.ErrNotExist
	}
	return int64(len(data)), nil
}

// List implements Reader.
func (m Memory) List(_ context.Context, dir string) (names []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	return names, nil
}
