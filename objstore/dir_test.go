package objstore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

func TestOneOfRacingWritersWins(t *testing.T) {
	store := Dir(filepath.Join(t.TempDir(), "not", "made", "yet"))
	results := make([]error, 8)
	var racing sync.WaitGroup
	for i := range results {
		racing.Go(func() { results[i] = store.PutIfAbsent(t.Context(), "v/1", []byte{byte(i)}) })
	}
	racing.Wait()
	data, err := ReadAll(t.Context(), store, "v/1")
	if err != nil {
		t.Fatal(err)
	}
	for i, err := range results {
		if won := int(data[0]) == i; won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
			t.Errorf("writer %d got %v, and the object is writer %d's", i, err, data[0])
		}
	}
	if names, err := store.List(t.Context(), "v"); err != nil || !slices.Equal(names, []string{"1"}) {
		t.Errorf("the folder holds %q: %v", names, err)
	}
}

func TestPutReplacesAndRemoveForgets(t *testing.T) {
	store, ctx := Dir(t.TempDir()), t.Context()
	if err := errors.Join(store.Put(ctx, "a", []byte("old")), store.Put(ctx, "a", []byte("newer"))); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadAll(ctx, store, "a"); err != nil || string(data) != "newer" {
		t.Errorf("got %q, %v", data, err)
	}
	if err := errors.Join(store.Remove(ctx, "a"), store.Remove(ctx, "a")); err != nil {
		t.Error(err)
	}
	if _, err := store.Size(ctx, "a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestOpenStaysInTheFolder(t *testing.T) {
	outside, dir := t.TempDir(), t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(outside, "a"), nil, 0o600), os.Symlink(outside, filepath.Join(dir, "link"))); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"link/a", "../" + filepath.Base(outside) + "/a"} {
		if _, err := Dir(dir).Open(t.Context(), path); err == nil {
			t.Errorf("opened %s", path)
		}
	}
}
