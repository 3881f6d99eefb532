package reader

import (
	"context"
	"encoding/json"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/roster/roster"
	"github.com/roster/roster/release"
)

// LazyVersion is one version of a dataset, read as it is asked. Its methods are those of
// Version and Set, and can fail.
type LazyVersion struct {
	view
	lookups *release.Lookups
}

// Totals returns what the manifest states of the files that are read. They are the whole
// dataset's if the reader's shard has no files of its own.
func (v *LazyVersion) Totals() release.Totals { return v.own.Totals }

func (v *LazyVersion) digest() release.Digest {
	if v.filtered() {
		return 0 // nothing states it
	}
	return v.own.Digest
}

// Contains reports whether an item has a member.
func (v *LazyVersion) Contains(ctx context.Context, item uint64, dim string, member uint64) (bool, error) {
	if member > roster.MaxID || !v.shard.has(member) {
		return false, nil
	}
	return v.lookups.Contains(ctx, item, dim, member)
}

// Count returns the number of an item's members.
func (v *LazyVersion) Count(ctx context.Context, item uint64, dim string) (count uint64, err error) {
	if !v.filtered() {
		return v.lookups.Count(ctx, item, dim)
	}
	err = v.lookups.Scan(ctx, item, dim, 0, func(members []uint64) uint64 {
		count += uint64(len(v.shard.keep(members)))
		return 0
	})
	if err != nil {
		return 0, err
	}
	return count, nil
}

// Members yields an item's members in ascending order. An error ends them.
func (v *LazyVersion) Members(ctx context.Context, item uint64, dim string) iter.Seq2[uint64, error] {
	return func(yield func(uint64, error) bool) {
		err := v.lookups.Scan(ctx, item, dim, 0, func(members []uint64) uint64 {
			for _, member := range v.shard.keep(members) {
				if !yield(member, nil) {
					return roster.MaxID + 1
				}
			}
			return 0
		})
		if err != nil {
			yield(0, err)
		}
	}
}

// Bitmap returns an item's members.
func (v *LazyVersion) Bitmap(ctx context.Context, item uint64, dim string) (*roaring64.Bitmap, error) {
	all := roaring64.New()
	err := v.lookups.Scan(ctx, item, dim, 0, func(members []uint64) uint64 {
		all.AddMany(v.shard.keep(members))
		return 0
	})
	if err != nil {
		return nil, err
	}
	all.RunOptimize()
	return all, nil
}

// Intersect returns an item's members that are also in other, which it only reads. It
// passes over the rows that lie between other's members.
func (v *LazyVersion) Intersect(ctx context.Context, item uint64, dim string, other *roaring64.Bitmap) (*roaring64.Bitmap, error) {
	both, theirs := roaring64.New(), other.Iterator()
	next := func() uint64 {
		if theirs.HasNext() {
			return theirs.PeekNext()
		}
		return roster.MaxID + 1
	}
	err := v.lookups.Scan(ctx, item, dim, next(), func(members []uint64) uint64 {
		if len(members) > 0 {
			theirs.AdvanceIfNeeded(members[len(members)-1] + 1)
			both.AddMany(v.shard.keep(slices.DeleteFunc(members, func(member uint64) bool { return !other.Contains(member) })))
		}
		return next()
	})
	if err != nil {
		return nil, err
	}
	return both, nil
}

// Dims returns the sorted dimensions in which an item has members.
func (v *LazyVersion) Dims(ctx context.Context, item uint64) (dims []string, _ error) {
	named, err := v.lookups.Dims(ctx, item)
	if err != nil {
		return nil, err
	}
	for _, dim := range named {
		if count, err := v.Count(ctx, item, dim); err != nil {
			return nil, err
		} else if count > 0 {
			dims = append(dims, dim)
		}
	}
	return dims, nil
}

// Attrs returns an item's attributes, or nil.
func (v *LazyVersion) Attrs(ctx context.Context, item uint64) (json.RawMessage, error) {
	return v.lookups.Text(ctx, v.manifest.Attrs, item)
}

// Name returns the string behind a member of dim, or behind an item if dim is empty.
func (v *LazyVersion) Name(ctx context.Context, dim string, id uint64) (string, error) {
	text, err := v.lookups.Text(ctx, v.manifest.Names[dim], id)
	return string(text), err
}
