package dataset

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/roster/roster"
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
	if len(versions) > 0 { // on a dataset's first day, that saves reading them all each time
		if first, err := release.ReadManifest(ctx, out, versions[0]); err == nil && first.Created.After(at) {
			return nil
		}
	}
	for _, version := range slices.Backward(versions) {
		switch m, err := release.ReadManifest(ctx, out, version); {
		case errors.Is(err, roster.ErrCorrupt):
		case err != nil:
			return err
		case !m.Created.After(at):
			return release.PutTag(ctx, out, name, version)
		}
	}
	return err
}
