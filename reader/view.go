package reader

import (
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/release"
)

// shard is the part of the members that a reader serves. Of at most 1 is all.
type shard struct{ index, of int }

func (s shard) has(member uint64) bool { return s.of <= 1 || release.ShardOf(member, s.of) == s.index }

// keep drops the members of other shards, in place.
func (s shard) keep(members []uint64) []uint64 {
	if s.of <= 1 {
		return members
	}
	return slices.DeleteFunc(members, func(member uint64) bool { return !s.has(member) })
}

// view is a version as one reader sees it.
type view struct {
	manifest *release.Manifest
	own      *release.Manifest // with the files to read: the shard's, if it has any
	shard    shard
}

func viewOf(m *release.Manifest, s shard) view {
	if s.of > 1 && len(m.Shards) == s.of {
		return view{m, m.Shard(s.index), s}
	}
	return view{m, m, s}
}

func (v *view) seen() *view { return v }

// filtered reports whether the files hold other shards' members too.
func (v *view) filtered() bool { return v.shard.of > 1 && v.own == v.manifest }

// Number returns the version's number.
func (v *view) Number() uint64 { return v.manifest.Version }

// Schema says which ids stand for strings. The caller must not modify it.
func (v *view) Schema() roster.Schema { return v.manifest.Schema }
