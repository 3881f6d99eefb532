package reader

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// Load reads one version into memory, checking every file and digest. Number 0
// means the newest.
func Load(ctx context.Context, from objstore.Reader, number uint64) (*Version, error) {
	m, err := release.ReadManifest(ctx, from, number)
	if err != nil {
		return nil, err
	}
	return load(ctx, from, m)
}

func load(ctx context.Context, from objstore.Reader, m *release.Manifest) (*Version, error) {
	shelf := release.NewShelf(from, release.CheckWhole)
	defer shelf.Close()
	var u update
	if err := shelf.CheckedScan(ctx, m, u.change); err != nil {
		return nil, err
	}
	return u.finish(ctx, shelf, &Version{}, m, func(t release.Texts) []release.File { return t.Files })
}

// apply returns the version after v, and leaves v as it is.
func (v *Version) apply(ctx context.Context, from objstore.Reader, m *release.Manifest) (*Version, error) {
	wrongBase := roster.Corruptf("%s: version %d does not follow the version %d that is held: %w", from, m.Version, v.Number(), delta.ErrWrongBase)
	if m.Base != v.manifest.Checksum {
		return nil, wrongBase
	}
	shelf := release.NewShelf(from, release.CheckWhole)
	defer shelf.Close()
	u := update{items: mapEdit[[]*Set]{sharedMap: v.items}}
	err := shelf.Change(ctx, m).Scan(roster.Everything(), u.change)
	if errors.Is(err, delta.ErrWrongBase) {
		return nil, wrongBase
	}
	if err != nil {
		return nil, err
	}
	next, err := u.finish(ctx, shelf, v, m, func(t release.Texts) []release.File { return t.Change })
	if was := v.manifest.Totals; err == nil && (was.Members+u.growth.Count != m.Members || was.Digest+release.Digest(u.growth.Digest) != m.Digest) {
		return nil, wrongBase
	}
	return next, err
}

// update builds a version from changes in key order.
type update struct {
	items   mapEdit[[]*Set]
	item    uint64
	set     *Set      // being changed
	growth  delta.Sum // of the finished sets
	patcher patcher
}

func (u *update) change(c *delta.Change) error {
	if u.set == nil || c.Item != u.item || c.Dim != u.set.dim {
		u.endSet()
		before := (&Version{items: u.items.sharedMap}).Lookup(c.Item, c.Dim)
		u.item, u.set, u.growth = c.Item, &Set{dim: c.Dim}, u.growth.Minus(before.sum)
		if !c.Cleared {
			u.set.sum, u.set.segments = before.sum, slices.Clone(before.segments)
		}
	}
	return u.set.apply(c, &u.patcher)
}

func (u *update) endSet() {
	if u.set == nil {
		return
	}
	sets := slices.DeleteFunc(slices.Clone(u.items.get(u.item)), func(s *Set) bool { return s.dim == u.set.dim })
	if u.set.Count() > 0 {
		sets = append(sets, u.set)
		slices.SortFunc(sets, func(a, b *Set) int { return strings.Compare(a.dim, b.dim) })
	}
	u.items.put(u.item, sets, len(sets) > 0)
	u.growth, u.set = u.growth.Plus(u.set.sum), nil
}

// finish adds the attributes and names in the files that pick chooses.
func (u *update) finish(ctx context.Context, shelf *release.Shelf, base *Version, m *release.Manifest, pick func(release.Texts) []release.File) (*Version, error) {
	u.endSet()
	var err error
	read := func(into sharedMap[string], texts release.Texts) sharedMap[string] {
		edit := mapEdit[string]{sharedMap: into}
		err = cmp.Or(err, shelf.Texts(ctx, pick(texts)).Each(func(id uint64, text []byte) error {
			edit.put(id, string(text), len(text) > 0)
			return nil
		}))
		return edit.sharedMap
	}
	v := &Version{manifest: m, items: u.items.sharedMap, attrs: read(base.attrs, m.Attrs), names: map[string]sharedMap[string]{}}
	maps.Copy(v.names, base.names)
	for dim, texts := range m.Names {
		v.names[dim] = read(v.names[dim], texts)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}
