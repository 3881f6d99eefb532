// Package dataset joins a dataset's store, exporter and published files, as the
// verbs and the benchmark use them.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/location"
)

// ErrNoStore means that nothing was ever loaded into the dataset here.
var ErrNoStore = errors.New("no store")

// ErrBusy means that another process has the store.
var ErrBusy = errors.New("the store is in use")

// Place is where a dataset lives.
type Place struct {
	Data   string
	Name   string
	Output string // a folder, or a URL that has been checked; default: under Data
	// Storage reaches the URLs of the output and of loads.
	Storage *location.Opener
}

// Out returns the published files.
func (p Place) Out() objstore.Store {
	out, err := p.Storage.Open(cmp.Or(p.Output, filepath.Join(p.Data, "out", p.Name)))
	if err != nil {
		panic(err) // config has checked the URL
	}
	return out
}

func (p Place) storeDir() string { return filepath.Join(p.Data, "store", p.Name) }

// AbsoluteOutput names the published files for a process in another folder.
func (p Place) AbsoluteOutput() string {
	path, err := filepath.Abs(p.Out().String())
	if err != nil || objstore.IsURL(p.Output) {
		return p.Out().String()
	}
	return path
}

// Scratch is a folder for whoever holds the store. It is emptied for each.
func (p Place) Scratch() string { return filepath.Join(p.Data, "run", p.Name) }

// Options say how to open a dataset.
type Options struct {
	Store  embedded.Options
	Export export.Options
}

// Dataset is an open dataset. It has the store to itself until Close.
type Dataset struct {
	Store    detail.Store
	Exporter *export.Exporter
	Out      objstore.Store

	place   Place
	options Options
	lock    *flock.Flock
	closed  bool // the store
}

// Opener is Open or OpenOrCreate. Both fail with ErrBusy if another process has the store.
type Opener func(context.Context, Place, Options) (*Dataset, error)

// Open opens a dataset whose store exists.
func Open(ctx context.Context, p Place, options Options) (*Dataset, error) {
	_, err := os.Stat(p.storeDir())
	if _, swapErr := os.Stat(p.incomingDir()); errors.Is(err, fs.ErrNotExist) && swapErr != nil {
		return nil, fmt.Errorf("%w at %s; check --data and --dataset, or load something first", ErrNoStore, p.storeDir())
	}
	return OpenOrCreate(ctx, p, options)
}

// OpenOrCreate opens a dataset, with a new store if it has none.
func OpenOrCreate(ctx context.Context, p Place, options Options) (*Dataset, error) {
	options.Export.Log = cmp.Or(options.Export.Log, slog.New(slog.DiscardHandler))
	locks := filepath.Join(p.Data, "locks")
	d := &Dataset{Out: p.Out(), place: p, options: options, lock: flock.New(filepath.Join(locks, p.Name))}
	if err := os.MkdirAll(locks, 0o777); err != nil {
		return nil, err
	}
	if locked, err := d.lock.TryLock(); !locked {
		return nil, cmp.Or(err, ErrBusy)
	}
	if err := cmp.Or(os.RemoveAll(p.Scratch()), d.openStore(ctx)); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Dataset) openStore(ctx context.Context) error {
	d.closed = true
	if err := d.place.finishSwap(); err != nil {
		return err
	}
	store, err := embedded.Open(ctx, d.place.storeDir(), d.options.Store)
	if err == nil {
		d.Store, d.Exporter, d.closed = store, export.New(store, d.Out, d.options.Export), false
	}
	return err
}

func (d *Dataset) closeStore() error {
	if d.closed {
		return nil
	}
	d.closed = true
	d.Exporter.Close()
	return d.Store.Close()
}

// Close releases the dataset.
func (d *Dataset) Close() error { return errors.Join(d.closeStore(), d.lock.Close()) }

// Load lands a source and publishes what changed.
func (d *Dataset) Load(ctx context.Context, req ingest.Request) (ingest.Summary, export.Result, error) {
	return d.LoadVia(ctx, req, func(detail.Notice) (export.Result, error) { return d.Publish(ctx) })
}

// LoadVia is Load, with another way to publish.
func (d *Dataset) LoadVia(ctx context.Context, req ingest.Request, publish func(detail.Notice) (export.Result, error)) (ingest.Summary, export.Result, error) {
	if err := d.Exporter.Ready(ctx); err != nil {
		return ingest.Summary{}, export.Result{}, err
	}
	summary, err := ingest.Load(ctx, d.Store, req)
	if err != nil {
		return summary, export.Result{}, fmt.Errorf("%w\nNothing was loaded", err)
	}
	result, err := publish(summary.Notice)
	if err != nil {
		err = fmt.Errorf("%w\nLoad %d has landed; the next load or rebuild will finish publishing it", err, summary.Load)
	}
	return summary, result, err
}

// Publish exports all that has landed, and then tidies the store.
func (d *Dataset) Publish(ctx context.Context) (export.Result, error) {
	result, err := d.Exporter.Export(ctx)
	if err != nil {
		return result, err
	}
	if err := d.Store.Tidy(ctx); err != nil {
		d.options.Export.Log.Warn("the load is published, but the store could not be tidied", "cause", err)
	}
	return result, nil
}
