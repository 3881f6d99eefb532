package dataset

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/roster/roster/objstore"
)

// These lie beside the stores. No dataset's name begins with a dot.
func (p Place) incomingDir() string { return filepath.Join(p.Data, "store", ".incoming-"+p.Name) }

// ReplacedDir is where the store that was last replaced is kept.
func (p Place) ReplacedDir() string { return filepath.Join(p.Data, "store", ".replaced-"+p.Name) }

// Swap closes next, and puts its store in the place of d's. The next export
// publishes the difference as one version. Nothing else may be using either.
func (d *Dataset) Swap(ctx context.Context, next *Dataset) error {
	state, err := d.Store.State(ctx)
	if err == nil {
		err = next.Store.Succeed(ctx, state)
	}
	if err != nil {
		return err
	}
	// From this rename on, the swap is finished by whoever opens the dataset.
	if err = next.closeStore(); err == nil {
		err = objstore.Rename(next.place.storeDir(), d.place.incomingDir())
	}
	if err != nil {
		return err
	}
	_ = os.RemoveAll(next.Out.String()) // what is left is only litter
	if err = errors.Join(d.closeStore(), d.openStore(context.WithoutCancel(ctx))); err != nil && d.options.Store.Halt != nil {
		d.options.Store.Halt(err)
	}
	return err
}

// Clear empties a dataset: its store, and its published files. Nothing else may be using it.
func (d *Dataset) Clear(ctx context.Context) error {
	if err := cmp.Or(d.closeStore(), os.RemoveAll(d.Out.String()), os.RemoveAll(d.place.storeDir())); err != nil {
		return err
	}
	return d.openStore(ctx)
}

// Notes is a place for small files that live and move with the store.
func (d *Dataset) Notes() objstore.Dir { return objstore.Dir(d.place.storeDir()) }

func (p Place) finishSwap() error {
	if _, err := os.Stat(p.incomingDir()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := os.Stat(p.storeDir()); err == nil {
		if err := errors.Join(os.RemoveAll(p.ReplacedDir()), objstore.Rename(p.storeDir(), p.ReplacedDir())); err != nil {
			return err
		}
	}
	return objstore.Rename(p.incomingDir(), p.storeDir())
}
