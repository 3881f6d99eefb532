package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// ReaderState says how a reader stands to the version that its channel is to serve.
type ReaderState string

// A reader differs if it does not hold what its own version does.
const (
	Current ReaderState = "current"
	Behind  ReaderState = "behind"
	Differs ReaderState = "differs"
)

// ReaderReport is a live reader.
type ReaderReport struct {
	release.Ack
	State ReaderState `json:"state"`
}

func (r ReaderReport) String() string {
	text := fmt.Sprintf("%s: %s, at version %d", r.Name, r.State, r.Version)
	if r.Problem != "" {
		text += ": " + r.Problem
	}
	return text
}

// Readers returns the stable version, and the live readers by name.
func Readers(ctx context.Context, from objstore.Reader, newest *release.Manifest) (stable uint64, _ []ReaderReport, _ error) {
	stable, stableErr := release.Stable(ctx, from, newest)
	acks, err := release.Acks(ctx, from)
	reports, manifests := []ReaderReport{}, map[uint64]*release.Manifest{0: nil, newest.Version: newest}
	for _, a := range acks {
		if a.Format != 0 && !a.Live(time.Now()) {
			continue
		}
		m, known := manifests[a.Version]
		if !known {
			var failure error
			m, failure = release.ReadManifest(ctx, from, a.Version)
			if manifests[a.Version] = m; !errors.Is(failure, release.ErrNoVersion) && !errors.Is(failure, roster.ErrCorrupt) {
				err = cmp.Or(err, failure)
			}
		}
		r := ReaderReport{a, Current}
		switch {
		case a.Format == 0, m == nil && a.Version > newest.Version, m != nil && !a.Matches(m):
			r.State = Differs
		case a.Version < stable, a.Canary && a.Version < newest.Version:
			r.State = Behind
		}
		reports = append(reports, r)
	}
	return stable, reports, cmp.Or(stableErr, err)
}

// Waited is how far a wait for readers has come.
type Waited struct {
	Version   uint64         `json:"version"`
	Published bool           `json:"published"`
	Promoted  bool           `json:"promoted"`
	Readers   int            `json:"readers"` // that are live
	Missing   []ReaderReport `json:"missing"`
}

// AwaitReaders returns once a version is published and all live readers, of which there must be
// at least so many, serve it or a later one. Meanwhile it promotes, as a running job would.
func AwaitReaders(ctx context.Context, out objstore.Store, version uint64, least int) (w Waited, err error) {
	w = Waited{Version: version, Missing: []ReaderReport{}}
	err = poll(ctx, func() (bool, error) {
		newest, err := release.ReadManifest(ctx, out, 0)
		if errors.Is(err, release.ErrNoVersion) && version > 0 {
			return false, nil
		} else if err != nil {
			return false, err
		}
		w.Version = cmp.Or(w.Version, newest.Version)
		promoteErr := Promote(ctx, out, newest)
		stable, readers, err := Readers(ctx, out, newest)
		if err = cmp.Or(promoteErr, err); err != nil {
			return false, err
		}
		w.Published, w.Promoted, w.Readers = newest.Version >= w.Version, stable >= w.Version, len(readers)
		w.Missing = slices.DeleteFunc(readers, func(r ReaderReport) bool { return r.Version >= w.Version && r.State != Differs })
		return w.Published && w.Readers >= least && len(w.Missing) == 0, nil
	})
	return w, err
}
