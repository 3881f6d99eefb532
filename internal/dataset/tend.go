package dataset

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/roster/roster/export"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// tend does after a verb what a running job does on timers.
func (d *Dataset) tend(ctx context.Context, e *export.Exporter) {
	if err := errors.Join(Promote(ctx, d.Out, e.Newest()), d.Retain(ctx, e, e.RetainIfDue)); err != nil {
		d.options.Export.Log.Warn("the version is published, but the upkeep of older ones failed", "cause", err)
	}
}

// Promote promotes what the canary readers have acknowledged, if the policy says so.
func Promote(ctx context.Context, out objstore.Store, newest *release.Manifest) error {
	if newest == nil || newest.Policy.Canary != release.CanaryAuto {
		return nil
	}
	_, err := release.PromoteAcknowledged(ctx, out, newest, time.Now())
	return err
}

// Retain calls retain once the day's version, which that might delete, is tagged.
func (d *Dataset) Retain(ctx context.Context, e *export.Exporter, retain func(context.Context) error) error {
	if on := d.options.TagDaily; on != nil && e.Newest() != nil {
		at := on(time.Now())
		if at.After(time.Now()) {
			at = on(at.AddDate(0, 0, -1))
		}
		if err := tagAt(ctx, d.Out, "daily-"+at.Format(time.DateOnly), at); err != nil {
			return err
		}
	}
	return retain(ctx)
}

// tagAt tags the version that was the newest at a time, if any was.
func tagAt(ctx context.Context, out objstore.Store, name string, at time.Time) error {
	if _, err := release.ReadTag(ctx, out, name); !errors.Is(err, release.ErrNoVersion) {
		return err
	}
	versions, err := release.Versions(ctx, out)
	later, _ := slices.BinarySearchFunc(versions, at, func(version uint64, at time.Time) int {
		m, failure := release.ReadManifest(ctx, out, version)
		if err = cmp.Or(err, failure); failure != nil || m.Created.After(at) {
			return 1
		}
		return -1
	})
	if err != nil || later == 0 {
		return err
	}
	return release.PutTag(ctx, out, name, versions[later-1])
}
