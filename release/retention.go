package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"time"
	"unique"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

// ackGrace is how long a dead reader's report is left, in case its clock is behind.
const ackGrace = 10 * time.Minute

// Retention deletes the versions that nobody needs, and then the files that no version
// names. Only the process that exports may run it. It is for one goroutine.
type Retention struct {
	Out objstore.Store

	versions map[uint64]*inventory
	tags     map[string]*inventory
	named    map[string]int // by folder: how many of its files were named when it was last swept
}

// inventory is what retention remembers of a manifest.
type inventory struct {
	milestone
	version uint64
	paths   []unique.Handle[string]
}

func inventoryOf(m *Manifest) *inventory {
	in := &inventory{milestone: milestone{m.Created, m.streamed()}, version: m.Version}
	for _, f := range m.Files() {
		in.paths = append(in.paths, unique.Make(f.Path))
	}
	return in
}

// InUse is what the exporter needs to stay.
type InUse struct {
	// From is no higher than any version that it reads or builds on, now or later.
	From uint64
	// Plans returns the folders of the rebuilds' plans, and the versions that they tried to become.
	Plans func(context.Context) (dirs []string, versions []uint64, err error)
}

// Run deletes what it can. After a failure or a crash every remaining version is whole,
// and the next run goes on.
func (r *Retention) Run(ctx context.Context, now time.Time, use InUse) error {
	// A plan comes before its folder, and goes after its version; so they are read in this order.
	dirs, dirsErr := r.Out.List(ctx, dataRoot)
	planDirs, needed, plansErr := use.Plans(ctx)
	newest, err := ReadManifest(ctx, r.Out, 0)
	if err = cmp.Or(dirsErr, plansErr, err); err != nil || newest.Policy.Keep() < 0 {
		return err
	}
	numbers, versionsErr := r.readVersions(ctx)
	wanted, err := r.wanted(ctx, newest, now)
	if err = cmp.Or(versionsErr, err); err != nil {
		return err
	}
	needed, use.From = append(needed, wanted...), min(use.From, newest.Version)
	milestones := make([]milestone, len(numbers))
	for i, number := range numbers {
		milestones[i] = r.versions[number].milestone
	}
	var doomed []uint64
	for i, kept := range thin(milestones, now, newest.Policy.Keep()) {
		if number := numbers[i]; !kept && number < use.From && !slices.Contains(needed, number) {
			doomed = append(doomed, number)
		}
	}
	if err := r.deleteVersions(ctx, numbers, doomed); err != nil {
		return err
	}
	return r.sweep(ctx, slices.DeleteFunc(dirs, func(dir string) bool {
		if number, err := strconv.ParseUint(dir, 10, 64); err == nil {
			return number >= use.From
		}
		return !isPlanDir(path.Join(dataRoot, dir)) || slices.Contains(planDirs, path.Join(dataRoot, dir))
	}))
}

func (r *Retention) readVersions(ctx context.Context) ([]uint64, error) {
	numbers, err := Versions(ctx, r.Out)
	if err != nil {
		return nil, err
	}
	known, before := map[uint64]*inventory{}, milestone{}
	for _, number := range numbers {
		if known[number] = r.versions[number]; known[number] == nil || known[number].version == 0 {
			switch m, err := ReadManifest(ctx, r.Out, number); {
			case err == nil:
				known[number] = inventoryOf(m)
			case errors.Is(err, roster.ErrCorrupt): // it serves nobody, and ages with the one before
				known[number] = &inventory{milestone: milestone{before.created, true}}
			default:
				return nil, err
			}
		}
		before = known[number].milestone
	}
	r.versions = known
	return numbers, nil
}

// wanted returns the versions that tags, readers, the canary and the pin need. It also
// forgets dead readers.
func (r *Retention) wanted(ctx context.Context, newest *Manifest, now time.Time) ([]uint64, error) {
	stable, stableErr := Stable(ctx, r.Out, newest)
	acks, err := Acks(ctx, r.Out)
	err = cmp.Or(stableErr, err, r.readTags(ctx))
	versions := []uint64{stable, newest.PinnedTo()}
	for _, a := range acks {
		if a.Live(now) {
			versions = append(versions, a.Version)
		} else if err == nil && now.Sub(a.Expires) > ackGrace {
			err = r.Out.Remove(ctx, ackPath(a.Name))
		}
	}
	for _, tag := range r.tags {
		versions = append(versions, tag.version)
	}
	return versions, err
}

// readTags puts back the manifest of a tagged version that has none. A tag that cannot be
// read stops retention, since nobody knows what it keeps.
func (r *Retention) readTags(ctx context.Context) error {
	tags, err := Tags(ctx, r.Out)
	r.tags = map[string]*inventory{}
	for _, tag := range tags {
		r.tags[tag.Name] = inventoryOf(tag.Manifest)
		if err == nil && r.versions[tag.Version] == nil {
			if err = r.Out.PutIfAbsent(ctx, ManifestPath(tag.Version), tag.bytes); errors.Is(err, fs.ErrExist) {
				err = nil
			}
		}
	}
	return err
}

func (r *Retention) deleteVersions(ctx context.Context, all, doomed []uint64) error {
	if len(doomed) == 0 {
		return nil
	}
	// Whoever probes forward must start past the gaps before there are any.
	if err := advance(ctx, r.Out, unbrokenPath, all[slices.Index(all, doomed[len(doomed)-1])+1]); err != nil {
		return err
	}
	for _, number := range doomed {
		if err := r.Out.Remove(ctx, ManifestPath(number)); err != nil {
			return err
		}
		delete(r.versions, number)
	}
	return r.readTags(ctx) // see PutTag
}

// sweep deletes the files that no version names, in folders that nobody writes to any more.
func (r *Retention) sweep(ctx context.Context, dirs []string) error {
	inUse, named, swept := map[unique.Handle[string]]bool{}, map[string]int{}, map[string]int{}
	for _, in := range slices.AppendSeq(slices.Collect(maps.Values(r.versions)), maps.Values(r.tags)) {
		for _, name := range in.paths {
			if !inUse[name] {
				inUse[name] = true
				named[path.Dir(name.Value())]++
			}
		}
	}
	for _, dir := range dirs {
		dir = path.Join(dataRoot, dir)
		if swept[dir] = named[dir]; named[dir] > 0 && named[dir] == r.named[dir] {
			continue
		}
		names, err := r.Out.List(ctx, dir)
		for _, name := range names {
			if name = path.Join(dir, name); err == nil && !inUse[unique.Make(name)] {
				err = r.Out.Remove(ctx, name)
			}
		}
		if err == nil && named[dir] == 0 {
			err = r.Out.Remove(ctx, dir)
		}
		if err != nil {
			return err
		}
	}
	r.named = swept
	return nil
}

// Outlived fails if retention has deleted a version since it was read, which explains
// any file of it that is missing.
func Outlived(ctx context.Context, from objstore.Reader, m *Manifest) error {
	unbroken, _ := readPointer(ctx, from, unbrokenPath) // without it, the damage stands
	if found, err := exists(ctx, from, m.Version); m.Version == 0 || unbroken <= m.Version || found || err != nil {
		return nil //nolint:nilerr // likewise
	}
	return fmt.Errorf("%s: retention deleted version %d while it was being read; run the command again, on a tag if it takes long", from, m.Version)
}
