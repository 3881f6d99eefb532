package reader

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// change returns the files that lead from v to the next version. Those of a shard do
// only if v has as many shards.
func (v *Version) change(next view) *release.Manifest {
	if v.filtered() {
		return next.manifest
	}
	return next.own
}

// apply returns the version after v, and leaves v as it is. change is next's manifest,
// or its shard's.
func (v *Version) apply(ctx context.Context, from objstore.Reader, next view, change *release.Manifest) (*Version, error) {
	wrongBase := roster.Corruptf("%s: version %d does not follow the version %d that is held: %w", from, next.Number(), v.Number(), delta.ErrWrongBase)
	if next.manifest.Base != v.manifest.Checksum {
		return nil, wrongBase
	}
	shelf := release.NewShelf(from, release.CheckWhole)
	defer shelf.Close()
	u := newUpdate(v, next)
	err := shelf.Change(ctx, change).Scan(roster.Everything(), u.change)
	if err == nil {
		err = u.finish(ctx, shelf, func(t release.Texts) []release.File { return t.Change })
	}
	if errors.Is(err, delta.ErrWrongBase) {
		return nil, wrongBase
	}
	return u.next, err
}

// update builds a version from another and changes in key order.
type update struct {
	base, next *Version
	edit       *edit
	byDim      map[string]*dimension
	tables     map[string]*tableWriter // of the dimensions that this update owns

	// The set that is being changed: in big, or while it is small in members.
	dim     *dimension
	item    uint64
	was     Set
	big     *bigSet
	members []uint64

	packer                     packer
	removed, added, flips, old []uint64
}

func newUpdate(base *Version, next view) *update {
	u := &update{
		next: &Version{view: next, sum: base.sum, attrs: base.attrs, names: map[string]*table{}},
		base: base, edit: new(edit), byDim: map[string]*dimension{}, tables: map[string]*tableWriter{},
	}
	maps.Copy(u.byDim, base.byDim)
	maps.Copy(u.next.names, base.names)
	return u
}

// own returns a dimension that the update may change.
func (u *update) own(dim string) *dimension {
	if u.tables[dim] == nil {
		d := *cmp.Or(u.byDim[dim], &dimension{name: dim})
		d.giants = nil // they would be stale
		u.byDim[dim], u.tables[dim] = &d, &tableWriter{table: &d.small, edit: u.edit}
	}
	return u.byDim[dim]
}

func (u *update) change(c *delta.Change) error {
	removed, added := c.Removed, c.Added
	if s := u.next.shard; s.of > 1 {
		u.removed, u.added = append(u.removed[:0], removed...), append(u.added[:0], added...)
		removed, added = s.keep(u.removed), s.keep(u.added)
	}
	if c.Item > roster.MaxID || len(added) > 0 && added[len(added)-1] > roster.MaxID {
		return delta.ErrWrongBase
	}
	if !c.Cleared && len(removed)+len(added) == 0 {
		return nil
	}
	if u.dim == nil || c.Item != u.item || c.Dim != u.dim.name {
		u.endSet()
		u.startSet(c)
	}
	u.next.sum = u.next.sum.Plus(delta.SumOf(c.Item, c.Dim, added)).Minus(delta.SumOf(c.Item, c.Dim, removed))
	if u.big != nil {
		return u.patch(removed, added)
	}
	u.old = append(u.old[:0], u.members...)
	if err := u.merge(removed, added); err != nil {
		return err
	}
	if len(u.members) > looseMembers {
		u.big = new(bigSet)
		u.big.add(u.edit, &u.packer, u.members)
	}
	return nil
}

func (u *update) startSet(c *delta.Change) {
	u.dim, u.item = u.own(c.Dim), c.Item
	u.was, u.big, u.members = u.dim.set(c.Item), nil, u.members[:0]
	switch {
	case c.Cleared:
		for members := range u.was.pieces() {
			u.next.sum = u.next.sum.Minus(delta.SumOf(c.Item, c.Dim, members))
		}
	case u.was.big != nil:
		u.big = new(*u.was.big)
	default:
		u.members = u.was.small.appendTo(u.members, 0)
	}
}

// merge sets members to old with a change, which must fit it.
func (u *update) merge(removed, added []uint64) error {
	u.flips = delta.Subtract(u.flips[:0], u.old, removed)
	u.members = delta.Union(u.members[:0], u.flips, added)
	if len(u.flips) != len(u.old)-len(removed) || len(u.members) != len(u.flips)+len(added) {
		return delta.ErrWrongBase
	}
	return nil
}

// patch changes the big set, a segment at a time.
func (u *update) patch(removed, added []uint64) error {
	for segments := &u.big.segments; len(removed)+len(added) > 0; {
		key, g := segments.ceiling(min(first(removed), first(added)))
		nRemoved, nAdded, within := len(removed), len(added), g != nil
		if within {
			nRemoved, nAdded = delta.Below(removed, key+1), delta.Below(added, key+1)
		} else if !segments.empty() { // extend the last, or rising ids would make a segment per version
			key, g = segments.ceiling(segments.last())
		}
		var err error
		if within && mayKeep(8*(len(g.flips)+nRemoved+nAdded), g.base) {
			err = u.flip(key, g, removed[:nRemoved], added[:nAdded])
		} else {
			err = u.repack(key, g, removed[:nRemoved], added[:nAdded])
		}
		if err != nil {
			return err
		}
		removed, added = removed[nRemoved:], added[nAdded:]
	}
	return nil
}

func first(members []uint64) uint64 {
	if len(members) == 0 {
		return roster.MaxID
	}
	return members[0]
}

// fits reports whether a segment has all that is removed, and nothing that is added.
func (g *segment) fits(key uint64, removed, added []uint64) bool {
	return !slices.ContainsFunc(removed, func(member uint64) bool { return !g.contains(member, key) }) &&
		!slices.ContainsFunc(added, func(member uint64) bool { return g.contains(member, key) })
}

func (u *update) flip(key uint64, g *segment, removed, added []uint64) error {
	if !g.fits(key, removed, added) {
		return delta.ErrWrongBase
	}
	u.old = delta.Union(u.old[:0], removed, added)
	u.flips = appendXor(u.flips[:0], g.flips, u.old)
	u.big.segments.put(u.edit, key, segment{g.base, append([]uint64(nil), u.flips...)})
	u.big.count += uint64(len(added) - len(removed))
	return nil
}

// repack replaces a segment, if there is one, with its changed members.
func (u *update) repack(key uint64, g *segment, removed, added []uint64) error {
	u.old = u.takeSegment(u.old[:0], key, g)
	if err := u.merge(removed, added); err != nil {
		return err
	}
	// A remnant joins the next segment, so that none stays small for good.
	if next, g := u.big.segments.ceiling(key); g != nil && len(u.members) < smallBytes/8 && len(g.base) != bitsetBytes {
		u.members = u.takeSegment(u.members, next, g)
	}
	u.big.add(u.edit, &u.packer, u.members)
	return nil
}

func (u *update) takeSegment(dst []uint64, key uint64, g *segment) []uint64 {
	if g != nil {
		before := len(dst)
		dst = g.appendTo(dst, key)
		u.big.count -= uint64(len(dst) - before)
		u.big.segments.remove(u.edit, key)
	}
	return dst
}

func (u *update) endSet() {
	if u.dim == nil {
		return
	}
	if u.big != nil && u.big.count <= smallBytes/8 {
		u.big, u.members = nil, slices.AppendSeq(u.members[:0], (&Set{big: u.big}).Members())
	}
	set := Set{big: u.big}
	if u.big == nil {
		set = u.packer.set(u.edit, u.members)
	}
	if len(set.small)+len(u.was.small) > 0 {
		u.tables[u.dim.name].put(u.item, set.small)
	}
	if set.big != nil {
		u.dim.big.put(u.edit, u.item, *set.big)
	} else if u.was.big != nil {
		u.dim.big.remove(u.edit, u.item)
	}
	u.dim = nil
}

func (u *update) endSets() {
	u.endSet()
	for dim, w := range u.tables {
		w.flush()
		u.byDim[dim].findGiants(cmp.Or(u.base.byDim[dim], new(dimension)))
	}
	u.next.setDims(u.byDim)
}

// finish adds the attributes and names in the files that pick chooses, and checks the
// members against the manifest.
func (u *update) finish(ctx context.Context, shelf *release.Shelf, pick func(release.Texts) []release.File) error {
	u.endSets()
	v := u.next
	if !v.filtered() && (v.sum.Count != v.own.Members || v.digest() != v.own.Digest) {
		return delta.ErrWrongBase
	}
	read := func(into *table, texts release.Texts) error {
		w := tableWriter{table: into, edit: u.edit}
		defer w.flush()
		return shelf.Texts(ctx, pick(texts)).Each(func(id uint64, text []byte) error {
			w.put(id, text)
			return nil
		})
	}
	for dim, texts := range v.manifest.Names {
		v.names[dim] = new(*cmp.Or(v.names[dim], new(table)))
		if err := read(v.names[dim], texts); err != nil {
			return err
		}
	}
	return read(&v.attrs, v.manifest.Attrs)
}
