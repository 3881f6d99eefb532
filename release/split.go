package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

// shardsAtOnce bounds the files that are being written, each of which is in memory.
const shardsAtOnce = 8

// split gives the version after head its shards: by dealing out its change if head
// has as many, and else its content.
func (d *Draft) split(head *Manifest) error {
	m, count := &d.manifest, d.manifest.Policy.Shards
	if count <= 1 {
		return nil
	}
	m.Shards = make([]Shard, count)
	follows := len(head.Shards) == count
	for first := 0; first < count; first += shardsAtOnce {
		writers, content := make([]rowWriter, min(shardsAtOnce, count-first)), m
		for i := range writers {
			if writers[i] = d.newSnapshotWriter(); follows {
				w := d.newDeltaWriter(head.Shard(first + i))
				writers[i], w.isShard, content = w, true, nil
			}
		}
		err := d.rewrite(content, m.Change, roster.Everything(), func(member uint64) int { return ShardOf(member, count) - first }, writers...)
		for _, w := range writers { // all are saved before any is waited for
			err = cmp.Or(err, w.endFile())
		}
		for i, w := range writers {
			files, failure := w.finish()
			switch err = cmp.Or(err, failure); w := w.(type) {
			case *snapshotWriter:
				m.Shards[first+i] = Shard{Totals: w.totals, Snapshot: files}
			case *deltaWriter:
				was := head.Shards[first+i]
				m.Shards[first+i] = Shard{was.plus(w.growth), was.Snapshot, slices.Concat(was.Deltas, files), files}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dealer is the scratch space for dealing a change out.
type dealer struct{ hands []delta.Change }

// deal appends each member to the rows that pick chooses, if there are such. Without
// pick, all go to the first.
func (d *dealer) deal(c *delta.Change, pick func(member uint64) int, rows []delta.Rows) {
	if pick == nil {
		rows[0].Append(c)
		return
	}
	d.hands = slices.Grow(d.hands[:0], len(rows))[:len(rows)]
	for i := range d.hands {
		d.hands[i].Start(c.Item, c.Dim)
		d.hands[i].Cleared = c.Cleared
	}
	for _, member := range c.Removed {
		if i := pick(member); uint(i) < uint(len(rows)) {
			d.hands[i].Removed = append(d.hands[i].Removed, member)
		}
	}
	for _, member := range c.Added {
		if i := pick(member); uint(i) < uint(len(rows)) {
			d.hands[i].Added = append(d.hands[i].Added, member)
		}
	}
	for i := range rows {
		rows[i].Append(&d.hands[i])
	}
}

// CheckShards recomputes each shard's counts and digests, and checks that the shards hold
// their own members and add up to the version.
func (s *Shelf) CheckShards(ctx context.Context, m *Manifest) error {
	var all Totals
	for i, shard := range m.Shards {
		err := s.CheckedScan(ctx, m.Shard(i), func(c *delta.Change) error {
			if slices.ContainsFunc(c.Added, func(member uint64) bool { return ShardOf(member, len(m.Shards)) != i }) {
				return s.damaged(ManifestPath(m.Version), fmt.Errorf("shard %d has another's member of item %d", i, c.Item))
			}
			return nil
		})
		if all = all.plus(shard.Totals); err != nil {
			return err
		}
	}
	if len(m.Shards) > 0 && (all.Members != m.Members || all.Digest != m.Digest) {
		return s.damaged(ManifestPath(m.Version), errors.New("its shards do not add up to it"))
	}
	return nil
}
