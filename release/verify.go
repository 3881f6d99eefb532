package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/internal/pipeline"
)

// CheckFiles opens files in parallel, and returns the failure of each that has one.
func (s *Shelf) CheckFiles(ctx context.Context, files []File) (failures []error) {
	err := pipeline.Job[struct{}, error]{
		Tasks: len(files), Workers: pipeline.DefaultWorkers(),
		Work: func(ctx context.Context, task int, _ *struct{}, failure *error) error {
			*failure = s.Open(ctx, files[task])
			return nil
		},
		Take: func(_ int, failure *error) error {
			failures = append(failures, *failure)
			return nil
		},
	}.Run(ctx)
	return slices.DeleteFunc(append(failures, err), func(err error) bool { return err == nil })
}

// CheckContent recomputes a version's counts and digests, and checks that each
// id that stands for a string has its name.
func (s *Shelf) CheckContent(ctx context.Context, m *Manifest) error {
	named := map[string][]uint64{}
	for _, dim := range m.Schema.NameSpaces() {
		named[dim] = []uint64{}
		err := s.Texts(ctx, m.Names[dim].Files).Each(func(id uint64, text []byte) error {
			if roster.StringID(text) == id {
				named[dim] = append(named[dim], id)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	checkNames := func(dim string, ids ...uint64) error {
		names, isString := named[dim]
		for i := 0; isString && i < len(ids); i++ {
			if _, found := slices.BinarySearch(names, ids[i]); !found {
				return m.Nameless(dim, ids[i])
			}
		}
		return nil
	}
	return s.CheckedScan(ctx, m, func(c *delta.Change) error { return cmp.Or(checkNames("", c.Item), checkNames(c.Dim, c.Added...)) })
}

// Nameless is the error for an id whose string the version lacks.
func (m *Manifest) Nameless(dim string, id uint64) error {
	return roster.Corruptf("version %d has no name for id %d of dimension %q", m.Version, id, dim)
}

// CheckedScan visits a version's whole content, as Cursor.Scan does. It fails
// if any set's count or digest, or the totals, are not what the files state.
func (s *Shelf) CheckedScan(ctx context.Context, m *Manifest, visit func(*delta.Change) error) error {
	stated := s.Content(ctx, m)
	var totals Totals
	var set roster.Key
	var sum delta.Sum
	endSet := func() error {
		want, err := stated.Sum(set.Item, set.Dim)
		if err == nil && sum != want {
			err = s.damaged(ManifestPath(m.Version), fmt.Errorf("item %d, dimension %q: %w", set.Item, set.Dim, delta.ErrWrongBase))
		}
		totals.add(sum)
		return err
	}
	err := s.Content(ctx, m).Scan(roster.Everything(), func(c *delta.Change) error {
		if c.Item != set.Item || c.Dim != set.Dim {
			if err := endSet(); err != nil {
				return err
			}
			if c.Item != set.Item || totals.Items == 0 {
				totals.Items++
			}
			set, sum = roster.Key{Item: c.Item, Dim: c.Dim}, delta.Sum{}
		}
		sum = sum.Plus(delta.SumOf(c.Item, c.Dim, c.Added))
		return visit(c)
	})
	if err == nil {
		err = endSet()
	}
	if err == nil && totals != m.Totals {
		err = s.damaged(ManifestPath(m.Version), fmt.Errorf("its files hold %+v, but it states %+v", totals, m.Totals))
	}
	return err
}
