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

	"github.com/gofrs/flock"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/objstore"
)

// home is where one dataset's store is kept. Only open needs the store to be open.
type home interface {
	open(ctx context.Context) (detail.Store, error)
	// replace puts another dataset's store, or with no name none, in the place of this
	// one's, which is kept. It happens whole or not at all, by the next open.
	replace(ctx context.Context, other string) error
	// drop deletes the store, so that open makes a new one.
	drop(ctx context.Context) error
	leave() error
}

// Beside returns the place of another dataset in the same store, with the default output.
func (p Place) Beside(name string) Place {
	p.Name, p.Output = name, ""
	return p
}

// Store names where the store is, with no secret.
func (p Place) Store() string {
	if p.Doris != nil {
		return p.Doris.String()
	}
	return p.storeDir()
}

// Replaced names where the store that was last replaced is kept.
func (p Place) Replaced() string {
	if p.Doris != nil {
		return fmt.Sprintf("%s, as dataset %s", p.Doris, p.replacedName())
	}
	return p.Beside(p.replacedName()).storeDir()
}

// No dataset's name begins with a dot.
func (p Place) replacedName() string { return ".replaced-" + p.Name }
func (p Place) incomingDir() string  { return p.Beside(".incoming-" + p.Name).storeDir() }
func (p Place) storeDir() string     { return filepath.Join(p.Data, "store", p.Name) }

func (p Place) noStore() error {
	return fmt.Errorf("%w of dataset %s at %s; check --data, --store and --dataset, or load something first. A lost store comes back by restore or seed", ErrNoStore, p.Name, p.Store())
}

// folder is the home of an embedded store.
type folder struct {
	Place
	options embedded.Options
	lock    *flock.Flock
}

func enterFolder(p Place, options embedded.Options, create bool) (home, error) {
	_, err := os.Stat(p.storeDir())
	if _, swapErr := os.Stat(p.incomingDir()); !create && errors.Is(err, fs.ErrNotExist) && swapErr != nil {
		return nil, p.noStore()
	}
	locks := filepath.Join(p.Data, "locks")
	if err := os.MkdirAll(locks, 0o777); err != nil {
		return nil, err
	}
	f := folder{p, options, flock.New(filepath.Join(locks, p.Name))}
	if locked, err := f.lock.TryLock(); !locked {
		return nil, cmp.Or(err, ErrBusy)
	}
	if err := os.RemoveAll(p.Scratch()); err != nil {
		return nil, errors.Join(err, f.leave())
	}
	return f, nil
}

func (f folder) open(ctx context.Context) (detail.Store, error) {
	if _, err := os.Stat(f.incomingDir()); !errors.Is(err, fs.ErrNotExist) {
		if err := f.setAside(); err != nil {
			return nil, err
		}
		if err := objstore.Rename(f.incomingDir(), f.storeDir()); err != nil {
			return nil, err
		}
	}
	return embedded.Open(ctx, f.storeDir(), f.options)
}

func (f folder) setAside() error {
	if _, err := os.Stat(f.storeDir()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(os.RemoveAll(f.Replaced()), objstore.Rename(f.storeDir(), f.Replaced()))
}

func (f folder) replace(_ context.Context, other string) error {
	if other == "" {
		return f.setAside()
	}
	return objstore.Rename(f.Beside(other).storeDir(), f.incomingDir())
}

func (f folder) drop(context.Context) error { return os.RemoveAll(f.storeDir()) }

func (f folder) leave() error { return f.lock.Close() }

// cluster is the home of a Doris store.
type cluster struct {
	Place
	*doris.Cluster
	create bool // at the next open
}

func enterCluster(ctx context.Context, p Place, create bool) (home, error) {
	c, err := doris.Connect(ctx, *p.Doris)
	return &cluster{p, c, create}, err
}

func (c *cluster) open(ctx context.Context) (detail.Store, error) {
	open := c.Open
	if c.create {
		open, c.create = c.OpenOrCreate, false
	}
	store, err := open(ctx, c.Name)
	if errors.Is(err, fs.ErrNotExist) {
		err = c.noStore()
	}
	return store, err
}

func (c *cluster) replace(ctx context.Context, other string) error {
	return c.Replace(ctx, c.Name, other, c.replacedName())
}

func (c *cluster) drop(ctx context.Context) error {
	c.create = true
	return c.Drop(ctx, c.Name)
}

func (c *cluster) leave() error { return c.Close() }

// CheckGroups reports if a Doris store's streaming and rebuilds share a workload group.
func (d *Dataset) CheckGroups() error {
	if c, ok := d.home.(*cluster); ok {
		return c.CheckGroups()
	}
	return nil
}

// ReadORC has a Doris store read a remote file, and gives its rows as JSON Lines.
func (d *Dataset) ReadORC(ctx context.Context, url string, isList func(column string) bool) (io.ReadCloser, error) {
	function, properties, err := d.place.Storage.TableFunction(ctx, url)
	if err != nil {
		return nil, err
	}
	properties["format"] = "orc"
	return d.home.(*cluster).ReadFile(ctx, doris.File{Function: function, Properties: properties, IsList: isList}), nil
}
