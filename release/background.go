package release

import (
	"context"
	"maps"
	"slices"

	"github.com/roster/roster/objstore"
)

// Compaction is a version's content in shorter chains. It is made beside later
// versions, and the first commit after it takes it over.
type Compaction struct{ draft *Draft }

// Compact returns nil if m's chains are short enough.
func Compact(ctx context.Context, out objstore.Store, shelf *Shelf, m *Manifest, options Options) (*Compaction, error) {
	d := NewDraft(ctx, out, shelf, m, *m, options)
	d.manifest.Names, d.manifest.Shards, d.manifest.Plan = maps.Clone(m.Names), slices.Clone(m.Shards), ""
	if err := d.compact(); err != nil || slices.Equal(d.manifest.AllContent(), m.AllContent()) {
		d.Close()
		return nil, err
	}
	return &Compaction{d}, nil
}

// Version returns the one that was compacted.
func (c *Compaction) Version() uint64 { return c.draft.base.Version }

// Close deletes the files, unless a commit has taken them.
func (c *Compaction) Close() {
	if c != nil {
		c.draft.Close()
	}
}

// adopt returns head with the compacted files in place of those they stand for.
// If head no longer builds on those, it is returned as it is.
func (c *Compaction) adopt(head *Manifest) *Manifest {
	if c == nil {
		return head
	}
	old, compacted, next := c.draft.base, &c.draft.manifest, *head
	fits := slices.Equal(head.Snapshot, old.Snapshot)
	swap := func(files, old, compacted []File) []File {
		if fits = fits && len(files) >= len(old) && slices.Equal(files[:len(old)], old); !fits {
			return nil
		}
		return slices.Concat(compacted, files[len(old):])
	}
	next.Snapshot, next.Deltas = compacted.Snapshot, swap(head.Deltas, old.Deltas, compacted.Deltas)
	next.Attrs.Files, next.Names = swap(head.Attrs.Files, old.Attrs.Files, compacted.Attrs.Files), map[string]Texts{}
	for dim, texts := range head.Names {
		next.Names[dim] = Texts{Files: swap(texts.Files, old.Names[dim].Files, compacted.Names[dim].Files)}
	}
	next.Shards, fits = slices.Clone(head.Shards), fits && len(head.Shards) == len(old.Shards)
	for i := 0; fits && i < len(next.Shards); i++ {
		s := &next.Shards[i]
		fits = slices.Equal(s.Snapshot, old.Shards[i].Snapshot)
		s.Snapshot, s.Deltas = compacted.Shards[i].Snapshot, swap(s.Deltas, old.Shards[i].Deltas, compacted.Shards[i].Deltas)
	}
	if !fits {
		return head
	}
	c.draft.created = nil
	return &next
}

// Chain returns the most layers that a lookup in the version passes through.
func (m *Manifest) Chain() int { return max(len(layersOf(m.Deltas)), len(layersOf(m.Attrs.Files))) }
