package release

import "github.com/roster/roster/delta"

// MaxShards bounds a manifest, which lists every shard's files.
const MaxShards = 256

// Shard is the members that ShardOf gives one number, in files of their own.
type Shard struct {
	Totals
	Snapshot []File `json:"snapshot"`
	Deltas   []File `json:"deltas"`
	// Change leads from the same shard of the version before, if that had as many shards.
	Change []File `json:"change"`
}

// ShardOf returns the shard of a member, from 0. Ids are mixed first, since many
// schemes leave their low bits mostly zero.
func ShardOf(member uint64, shards int) int { return int(delta.Mix(member) % uint64(shards)) }

// Shard returns the version as one shard sees it: with that shard's members, and all
// attributes and names.
func (m *Manifest) Shard(i int) *Manifest {
	view, s := *m, m.Shards[i]
	view.Totals, view.Snapshot, view.Deltas, view.Change, view.Shards = s.Totals, s.Snapshot, s.Deltas, s.Change, nil
	return &view
}
