// Package shared finds the outside data that some tests read. It lies in
// ../shared/data, beside the checkout.
package shared

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path returns the path of a file or folder of that data. Without the data it
// skips the test, unless ROSTER_TEST_SHARED is "required", as in CI.
func Path(t testing.TB, name string) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(filepath.Dir(here), "../../../shared/data", name)
	if _, err := os.Stat(path); err != nil && os.Getenv("ROSTER_TEST_SHARED") == "required" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("needs ../shared/data/%s", name)
	}
	return path
}
