package objstore_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/objstoretest"
)

func TestContract(t *testing.T) {
	objstoretest.Run(t, func(t *testing.T) func() objstore.Store {
		dir := objstore.Dir(filepath.Join(t.TempDir(), "not", "made", "yet"))
		return func() objstore.Store { return dir }
	})
}

func TestOpenStaysInTheFolder(t *testing.T) {
	outside, dir := t.TempDir(), t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(outside, "a"), nil, 0o600), os.Symlink(outside, filepath.Join(dir, "link"))); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"link/a", "../" + filepath.Base(outside) + "/a"} {
		if _, err := objstore.Dir(dir).Open(t.Context(), path); err == nil {
			t.Errorf("opened %s", path)
		}
	}
}
