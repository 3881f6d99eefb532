package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

// Stable returns the highest version that readers off the canary channel may serve, given
// the newest that is known. It is above m if m was found through a stale pointer.
func Stable(ctx context.Context, from objstore.Reader, m *Manifest) (uint64, error) {
	if m.Stable == 0 {
		return m.Version, nil
	}
	promoted, err := readPointer(ctx, from, promotedPath)
	if err == nil && promoted > m.Version { // which does not vouch for m: a version between may have undone it
		_, err = ReadManifest(ctx, from, promoted)
	}
	if errors.Is(err, roster.ErrCorrupt) || errors.Is(err, ErrNoVersion) { // the next promotion mends it
		return m.Stable, nil
	}
	return max(m.Stable, promoted), err
}

// CheckPromoted reports damage that Stable passes over.
func CheckPromoted(ctx context.Context, from objstore.Reader) error {
	_, err := readPointer(ctx, from, promotedPath)
	if errors.Is(err, roster.ErrCorrupt) {
		return fmt.Errorf("%s; run roster promote with the version that all are to serve", err.Error())
	}
	return err
}

// Promote lets all readers serve a version.
func Promote(ctx context.Context, out objstore.Store, version uint64) error {
	return advance(ctx, out, promotedPath, version)
}

// PromoteAcknowledged promotes the highest version that every live canary reader serves
// whole. It returns 0 if that is stable already, or if there is no such reader.
func PromoteAcknowledged(ctx context.Context, out objstore.Store, newest *Manifest, now time.Time) (version uint64, _ error) {
	stable, err := Stable(ctx, out, newest)
	if err != nil || stable >= newest.Version {
		return 0, err
	}
	acks, err := LiveAcks(ctx, out, now)
	if err != nil {
		return 0, err
	}
	for _, a := range acks {
		if !a.Canary {
			continue
		}
		if a.Version <= stable {
			return 0, nil
		}
		m, err := ReadManifest(ctx, out, a.Version)
		if errors.Is(err, ErrNoVersion) || err == nil && !a.Matches(m) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		version = min(cmp.Or(version, a.Version), a.Version)
	}
	if version == 0 {
		return 0, nil
	}
	return version, Promote(ctx, out, version)
}
