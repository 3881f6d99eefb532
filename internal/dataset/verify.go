package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// Verdict is what verifying found.
type Verdict struct {
	OK      bool   `json:"ok"`
	Version uint64 `json:"version"`
	Files   int    `json:"files"`
	release.Totals
	// Pending counts the loads that have landed and await an export. What they
	// touched is not compared.
	Pending int `json:"pending_loads"`
	// Pinned is the version that the dataset is pinned to. The store is then compared only for pauses and deletes.
	Pinned   uint64   `json:"pinned,omitempty"`
	Problems []string `json:"problems"`
}

// note keeps damage as a finding, and returns any other error.
func (v *Verdict) note(err error) error {
	if errors.Is(err, roster.ErrCorrupt) {
		v.OK, v.Problems = false, append(v.Problems, err.Error())
		return nil
	}
	return err
}

// VerifyFiles checks a version's files against their checksums and digests.
// Version 0 means the newest. The manifest is nil if it cannot be read.
func VerifyFiles(ctx context.Context, from objstore.Reader, version uint64) (*Verdict, *release.Manifest, error) {
	v := &Verdict{OK: true, Problems: []string{}}
	m, err := release.ReadManifest(ctx, from, version)
	if err != nil {
		return v, nil, v.note(err)
	}
	v.Version, v.Files, v.Totals = m.Version, len(m.Files()), m.Totals
	v.Pinned = m.PinnedTo()
	shelf := release.NewShelf(from, release.CheckWhole)
	defer shelf.Close()
	for _, failure := range shelf.CheckFiles(ctx, m.Files()) {
		if err := v.note(failure); err != nil {
			return v, m, err
		}
	}
	if v.OK {
		err = v.note(cmp.Or(shelf.CheckContent(ctx, m), shelf.CheckShards(ctx, m)))
	}
	if err == nil && !v.OK {
		err = release.Outlived(ctx, from, m)
	}
	return v, m, err
}

// Verify checks the newest version's files, and holds the store against them.
func (d *Dataset) Verify(ctx context.Context) (*Verdict, error) {
	defer d.Exporter.Keep()()
	state, err := d.Store.State(ctx)
	if err != nil {
		return nil, err
	}
	v, m, err := VerifyFiles(ctx, d.Out, 0)
	v.Pending = state.Pending
	if errors.Is(err, release.ErrNoVersion) {
		m, err = &release.Manifest{Store: state.ID}, nil
	}
	if err != nil || !v.OK {
		return v, err
	}
	later, err := d.Store.State(ctx) // no manifest that was read before it has more loads
	switch {
	case err != nil:
		return v, err
	case m.Store != state.ID:
		return v, v.note(roster.Corruptf("version %d was published from another store", m.Version))
	case m.StoreLoads > later.Loads: // the differences are still worth showing
		_ = v.note(roster.Corruptf("version %d was published from a later state of this store; see roster seed", m.Version))
	case m.Version < state.Version:
		return v, v.note(roster.Corruptf("version %d is missing from %s", state.Version, d.Out))
	case m.Version > 0 && m.Version == state.Version: // else an export was cut short, and the next finishes it
		_, err := release.Current(ctx, d.Out)
		if err = v.note(err); err != nil {
			return v, err
		}
	}
	found, err := d.Exporter.Compare(ctx)
	if err != nil {
		return v, v.note(cmp.Or(release.Outlived(ctx, d.Out, m), err))
	}
	for _, example := range found.Examples {
		v.OK, v.Problems = false, append(v.Problems, "the store and the files disagree: "+example)
	}
	if more := found.Count - len(found.Examples); more > 0 {
		v.Problems = append(v.Problems, fmt.Sprintf("and %d more differences", more))
	}
	return v, nil
}
