package release

import (
	"context"
	"errors"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

// Stable returns the highest version up to m that readers off the canary channel may serve.
func Stable(ctx context.Context, from objstore.Reader, m *Manifest) (uint64, error) {
	if m.Stable == 0 {
		return m.Version, nil
	}
	promoted, err := readPointer(ctx, from, promotedPath)
	if errors.Is(err, roster.ErrCorrupt) { // the next promotion mends it
		err = nil
	}
	return min(max(m.Stable, promoted), m.Version), err
}

// Promote lets all readers serve a version.
func Promote(ctx context.Context, out objstore.Store, version uint64) error {
	return advance(ctx, out, promotedPath, version)
}
