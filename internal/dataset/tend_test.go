package dataset

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/release"
)

// With no running job, verbs tag the day's version and delete old ones.
func TestVerbsTendVersions(t *testing.T) {
	now, tagTime := time.Now().Add(-30*48*time.Hour), time.Now().Add(-5*48*time.Hour+time.Hour)
	options := Options{Store: embedded.Options{FS: vfs.NewMem()}, Export: export.Options{Now: func() time.Time { return now }}}
	place := Place{Data: t.TempDir(), Name: "d"}
	for member := range uint64(30) {
		if now = now.Add(48 * time.Hour); member == 29 {
			options.TagDaily = func(time.Time) time.Time { return tagTime }
		}
		d, err := OpenOrCreate(t.Context(), place, options)
		must(t, err)
		detailtest.Load{Events: []roster.Event{{Dim: "member", Members: []uint64{member}}}}.Land(t, d.Store)
		_, err = d.Publish(t.Context(), detail.Notice{})
		must(t, err)
		must(t, d.Close())
	}
	versions, err := release.Versions(t.Context(), place.Out())
	must(t, err)
	tag, err := release.ReadTag(t.Context(), place.Out(), "daily-"+tagTime.Format(time.DateOnly))
	if must(t, err); len(versions) != 10 || tag.Version != 25 {
		t.Fatalf("kept %v, and tagged %d", versions, tag.Version)
	}
}
