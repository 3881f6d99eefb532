package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/export"
	"github.com/roster/roster/release"
)

// quietly runs work once all that has landed in a shared store is published, while
// no other process can have a load acknowledged, or publish.
func (d *Dataset) quietly(ctx context.Context, work func(context.Context) error) error {
	if d.Shared == nil {
		return work(ctx)
	}
	return d.Alone(ctx, detail.Freeze, func(ctx context.Context) error {
		return d.inTurn(ctx, "the exporter to pause", func() error {
			return d.Exporting(ctx, func(ctx context.Context, e *export.Exporter) error {
				err := poll(ctx, func() (bool, error) {
					_, err := d.exportAndTidy(ctx, e, detail.Notice{})
					state, stateErr := d.Store.State(ctx)
					return state.Pending == 0, cmp.Or(err, stateErr)
				})
				if err != nil {
					return err
				}
				return work(ctx)
			})
		}, never)
	})
}

// Swap calls last, closes next, and puts its store in the place of d's. Nothing else
// in this process may be using either.
func (d *Dataset) Swap(ctx context.Context, next *Dataset, last func(context.Context) error) error {
	err := d.quietly(ctx, func(ctx context.Context) error {
		if err := last(ctx); err != nil {
			return err
		}
		state, stateErr := d.Store.State(ctx)
		its, err := next.Store.State(ctx)
		if state.Meaning, err = its.Meaning, cmp.Or(stateErr, err); err == nil {
			err = next.Store.Succeed(ctx, state)
		}
		if err != nil {
			return err
		}
		return d.takeStoreOf(ctx, next)
	})
	if err != nil {
		return err
	}
	_ = os.RemoveAll(next.Out.String()) // what is left is only litter
	if err = d.Reopen(context.WithoutCancel(ctx)); err != nil && d.options.Store.Halt != nil {
		d.options.Store.Halt(err)
	}
	return err
}

func (d *Dataset) takeStoreOf(ctx context.Context, other *Dataset) error {
	if err := other.closeStore(); err != nil {
		return err
	}
	return d.home.replace(ctx, other.place.Name)
}

// PublishSwap publishes, as one version, how the new store differs from the old.
func (d *Dataset) PublishSwap(ctx context.Context) (r export.Result, err error) {
	state, err := d.Store.State(ctx)
	if err != nil {
		return r, err
	}
	err = d.inTurn(ctx, "the exporter", func() error {
		return d.Exporting(ctx, func(ctx context.Context, e *export.Exporter) (err error) {
			r, err = e.Export(ctx)
			return err
		})
	}, func() (_ bool, err error) {
		r.Manifest, err = release.ReadManifest(ctx, d.Out, 0)
		r.Published = err == nil && r.Manifest.Store == state.ID
		return r.Published, err
	})
	return r, err
}

// Reopen opens the store that the dataset has now. Nothing else may be using it.
func (d *Dataset) Reopen(ctx context.Context) error {
	return errors.Join(d.closeStore(), d.openStore(ctx))
}

// Clear empties a dataset: its store, and its published files. Nothing else may be using it.
func (d *Dataset) Clear(ctx context.Context) error {
	if err := cmp.Or(d.closeStore(), os.RemoveAll(d.Out.String()), d.home.drop(ctx)); err != nil {
		return err
	}
	return d.openStore(ctx)
}

// Moved is what a move did.
type Moved struct {
	To      string `json:"store"`
	Kept    string `json:"replaced_store"`
	Version uint64 `json:"version"`
}

// Move copies the store to Doris, or with no address to the embedded one. It then
// sets the old store aside, so that only one goes on under the dataset's identity.
// Afterwards the dataset can only be closed.
func (d *Dataset) Move(ctx context.Context, to *doris.Address) (moved Moved, err error) {
	place := d.place
	if place.Doris = to; place.Store() == d.place.Store() {
		return moved, roster.Inputf("dataset %s is in %s already", place.Name, place.Store())
	}
	target, err := OpenOrCreate(ctx, place, d.options)
	if err != nil {
		return moved, err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	if published, err := d.Publish(ctx, detail.Notice{}); err != nil {
		return moved, err
	} else if m := published.Manifest; m != nil && m.Pin != nil {
		return moved, roster.Inputf("dataset %s is pinned, so a copy could not be checked against its files; run roster resume first", place.Name)
	}
	err = d.quietly(ctx, func(ctx context.Context) error {
		state, stateErr := d.Store.State(ctx)
		there, err := target.Store.State(ctx)
		moved = Moved{place.Store(), d.place.Replaced(), state.Version}
		switch err = cmp.Or(stateErr, err); {
		case err != nil:
		case there.ID == state.ID && there.Loads == state.Loads && place.Doris != nil && d.place.Doris != nil:
			err = roster.Inputf("%s has this very store; is it the same database by another name?", place.Store())
		case there.ID == state.ID && there.Loads == state.Loads: // an earlier move was cut short just here
			err = d.checkCopy(ctx, target.Store)
		case there.Loads > 0:
			err = roster.Inputf("%s has a dataset %s of its own; move to another database or data folder", place.Store(), place.Name)
		default:
			err = d.copyTo(ctx, target)
		}
		if err == nil {
			err = d.closeStore()
		}
		if err != nil {
			return err
		}
		return d.home.replace(ctx, "")
	})
	return moved, err
}

// copyTo fills a store beside the target's, so that a copy that is cut short is never used.
func (d *Dataset) copyTo(ctx context.Context, target *Dataset) (err error) {
	spare, err := OpenOrCreate(ctx, target.place.Beside(".moving-"+target.place.Name), d.options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, spare.Close()) }()
	if err = spare.Clear(ctx); err == nil {
		err = detail.Copy(ctx, spare.Store, d.Store)
	}
	if err == nil {
		err = d.checkCopy(ctx, spare.Store)
	}
	if err == nil {
		err = target.takeStoreOf(ctx, spare)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe dataset has not moved", err)
	}
	return target.Reopen(ctx)
}

func (d *Dataset) checkCopy(ctx context.Context, store detail.Store) error {
	e := export.New(store, d.Out, d.options.Export)
	defer e.Close()
	found, err := e.Compare(ctx)
	if err == nil && found.Count > 0 {
		err = fmt.Errorf("the copy differs from the published files, as %s; stop what feeds the dataset, and run roster verify", found.Examples[0])
	}
	return err
}
