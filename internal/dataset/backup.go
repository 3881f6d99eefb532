package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/backup"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// Saved describes a backup.
type Saved struct {
	Dir     string    `json:"backup"`
	Dataset string    `json:"dataset"`
	Created time.Time `json:"created"`
	Loads   uint64    `json:"loads"`
	Pending int       `json:"pending_loads"`
	Version uint64    `json:"last_published"`
	Bytes   int64     `json:"bytes,omitempty"`
}

func savedIn(dir string, h backup.Header, state detail.State) Saved {
	return Saved{Dir: dir, Dataset: h.Dataset, Created: h.Created, Loads: state.Loads, Pending: state.Pending, Version: state.Version}
}

// CheckBackupDir refuses a store that has no backups, and a folder that cannot keep one.
func (p Place) CheckBackupDir(dir string) error {
	if p.Doris != nil {
		return roster.Inputf("dataset %s is in %s, and only an embedded store is backed up this way; use Doris's own BACKUP SNAPSHOT and RESTORE SNAPSHOT", p.Name, p.Doris)
	}
	if dir == "" || objstore.IsURL(dir) {
		return roster.Inputf("a backup is a folder of this machine")
	}
	within, err := filepath.Abs(dir)
	for _, own := range []string{filepath.Dir(p.storeDir()), filepath.Dir(p.Scratch())} {
		own, _ = filepath.Abs(own) // err has the same failure
		if rest, err := filepath.Rel(own, within); err == nil && filepath.IsLocal(rest) {
			return roster.Inputf("%s is inside %s, where roster deletes what it does not need; keep backups elsewhere", dir, own)
		}
	}
	return err
}

// Backup copies the store, as it is at one moment, into a new folder.
func (d *Dataset) Backup(ctx context.Context, dir string) (Saved, error) {
	if err := d.place.CheckBackupDir(dir); err != nil {
		return Saved{}, err
	}
	w, err := backup.Create(ctx, dir, d.place.Name)
	if err != nil {
		return Saved{}, err
	}
	state, err := d.Store.(*embedded.Store).Backup(ctx, w.Put)
	if err == nil {
		err = w.Finish(ctx)
	}
	if err != nil {
		w.Discard()
		return Saved{}, fmt.Errorf("%w\nNo backup was made", err)
	}
	saved := savedIn(dir, w.Header, state)
	saved.Bytes = w.Bytes
	return saved, nil
}

// Standing is how a restored store stands to the published files.
type Standing string

// In the last three, the store publishes nothing until an operator has chosen how to go on.
const (
	InStep     Standing = "in_step"
	Ahead      Standing = "ahead" // the files are lost, or older
	Outdated   Standing = "outdated"
	Unrelated  Standing = "unrelated"
	Unreadable Standing = "unreadable"
)

// Restored is what a restore did.
type Restored struct {
	Saved
	Standing  Standing `json:"standing"`
	Published uint64   `json:"published_version"`
	Kept      string   `json:"replaced_store,omitempty"`
}

// Restore makes a backup the dataset's store. One that exists is replaced only
// with force, and is then kept. It is never opened, since it may be damaged.
func Restore(ctx context.Context, p Place, options Options, dir string) (restored Restored, err error) {
	if err := p.CheckBackupDir(dir); err != nil {
		return restored, err
	}
	from, err := backup.Open(ctx, dir)
	if err != nil {
		return restored, err
	}
	get := func(name string, to io.Writer) error { return from.Get(ctx, name, to) }
	if err := embedded.CheckBackup(get); err != nil {
		return restored, err
	}
	entered, err := enterFolder(p, options.Store, true)
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, entered.leave()) }()
	home := entered.(folder)
	if err := home.takeIncoming(ctx); err != nil {
		return restored, err
	}
	if _, err := os.Stat(p.storeDir()); !errors.Is(err, fs.ErrNotExist) {
		if restored.Kept = p.Replaced(); !options.Export.Force {
			return restored, roster.Inputf("dataset %s has a store in %s; pass --force to replace it, and it is kept in %s", p.Name, p.Store(), p.Replaced())
		}
	}

	spare := p.Beside(".restoring-" + p.Name)
	if err := os.RemoveAll(spare.storeDir()); err != nil {
		return restored, err
	}
	defer os.RemoveAll(spare.storeDir()) // after a failure
	store, err := embedded.Open(ctx, spare.storeDir(), options.Store)
	if err != nil {
		return restored, err
	}
	err = store.Restore(ctx, get)
	state, _ := store.State(ctx) // it is in memory
	if restored.Saved = savedIn(dir, from.Header, state); err == nil {
		restored.Standing, restored.Published, err = placeAmongVersions(ctx, store, p.Out(), options.Export)
	}
	if err = cmp.Or(err, store.Close(), ctx.Err()); err != nil {
		return restored, fmt.Errorf("%w\nNothing was restored", err)
	}
	if err := home.replace(ctx, spare.Name); err != nil {
		return restored, err
	}
	return restored, home.takeIncoming(ctx)
}

// placeAmongVersions finds how a store stands to the published files, and makes sure
// that it will not publish over members that it lacks.
func placeAmongVersions(ctx context.Context, store *embedded.Store, out objstore.Store, options export.Options) (_ Standing, newest uint64, err error) {
	state, _ := store.State(ctx)
	if newest, err = release.NewestListed(ctx, out); err != nil || newest == 0 {
		if state.Version == 0 {
			return InStep, 0, err
		}
		return Ahead, 0, err
	}
	m, err := release.ReadManifest(ctx, out, newest)
	switch {
	case errors.Is(err, roster.ErrCorrupt):
		state.Version = 0 // only a store that has published may mend damage unasked
		return Unreadable, newest, cmp.Or(store.Become(ctx, state), store.FallBehind(ctx, newest, 0))
	case err != nil:
		return "", 0, err
	case m.Store != state.ID:
		state.Succeeds = ""
		return Unrelated, newest, store.Become(ctx, state)
	case m.StoreLoads > state.Loads:
		return Outdated, newest, store.FallBehind(ctx, newest, m.StoreLoads)
	case newest < state.Version:
		return Ahead, newest, nil
	}
	// Counts of loads prove nothing if the two have gone different ways since an earlier restore.
	if newest > state.Version {
		if err := forgetJournal(ctx, store); err != nil {
			return "", 0, err
		}
	}
	e := export.New(store, out, options)
	defer e.Close()
	found, err := e.Compare(ctx)
	switch {
	case errors.Is(err, roster.ErrCorrupt):
		return Unreadable, newest, store.FallBehind(ctx, newest, m.StoreLoads)
	case err == nil && found.Count > 0:
		return Outdated, newest, store.FallBehind(ctx, newest, m.StoreLoads)
	}
	return InStep, newest, err
}

// forgetJournal leaves Compare no item to pass over. If it then finds no difference, the
// loads were published; and if it does, either way on covers the whole store.
func forgetJournal(ctx context.Context, store detail.Store) error {
	loads, err := store.Pending(ctx)
	if err != nil {
		return err
	}
	var ids []detail.LoadID
	for _, load := range loads {
		ids = append(ids, load.ID)
	}
	return store.MarkExported(ctx, ids, 0, nil)
}

// takeIncoming finishes a replacement, if one is under way, by opening its store.
func (f folder) takeIncoming(ctx context.Context) error {
	if _, err := os.Stat(f.incomingDir()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	store, err := f.open(ctx)
	if err != nil {
		return err
	}
	return store.Close()
}
