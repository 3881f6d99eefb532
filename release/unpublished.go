package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roster/roster/delta"
)

// A rebuild's content is put together apart from the line of versions. Its
// manifests are never stored as versions: their numbers only tell layers apart.
const unsealed = "unsealed"

// PlanDir is the folder of the files that a rebuild writes.
func PlanDir(plan string) string { return dataRoot + "/rebuild-" + plan }

func isPlanDir(dir string) bool { return strings.HasPrefix(dir, PlanDir("")) }

// Detach ends a draft without publishing it, and returns the content that it
// leads to. The files are the caller's to delete.
func (d *Draft) Detach() (*Manifest, error) {
	err := d.Finish()
	if err == nil {
		err = d.follow(d.base)
	}
	if err == nil {
		err = d.compact()
	}
	if err != nil {
		return nil, err
	}
	d.created, d.manifest.Checksum = nil, unsealed
	return &d.manifest, nil
}

// Join puts together the detached snapshots of ascending spans.
func Join(pieces []*Manifest) *Manifest {
	all := &Manifest{Checksum: unsealed, Names: map[string]Texts{}}
	for _, m := range pieces {
		all.Version, all.Totals = m.Version, all.plus(m.Totals)
		if n := len(all.Snapshot); n > 0 && len(m.Snapshot) > 0 && all.Snapshot[n-1].Last.Item == m.Snapshot[0].First.Item {
			all.Items-- // both have counted it
		}
		all.Snapshot, all.Attrs.Files = append(all.Snapshot, m.Snapshot...), append(all.Attrs.Files, m.Attrs.Files...)
		for dim, texts := range m.Names {
			all.Names[dim] = Texts{Files: append(all.Names[dim].Files, texts.Files...)}
		}
	}
	return all
}

// takeTarget gives the manifest the target's files as its content.
func (d *Draft) takeTarget(head *Manifest) error {
	m, target := &d.manifest, d.target
	if m.Base == "" {
		m.Totals, m.Added = target.Totals, target.Members
	} else if m.Totals != target.Totals {
		return d.shelf.damaged(ManifestPath(head.Version), delta.ErrWrongBase)
	}
	var err error
	renumber := func(files []File) (own []File) {
		layers := layersOf(files)
		if uint64(len(layers)) > m.Version {
			err = fmt.Errorf("internal error: version %d cannot have %d layers", m.Version, len(layers))
		}
		for i, layer := range layers {
			for _, f := range layer {
				f.Version = m.Version - uint64(len(layers)-1-i)
				own = append(own, f)
			}
		}
		return own
	}
	m.Snapshot, m.Deltas, m.Attrs.Files = slices.Clone(target.Snapshot), renumber(target.Deltas), renumber(target.Attrs.Files)
	for i := range m.Snapshot {
		m.Snapshot[i].Version = m.Version
	}
	maps.DeleteFunc(m.Names, func(dim string, _ Texts) bool { return len(target.Names[dim].Files) == 0 })
	for dim, texts := range target.Names {
		m.Names[dim] = Texts{Files: renumber(texts.Files), Change: m.Names[dim].Change}
	}
	return err
}
