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
	"time"

	"github.com/gofrs/flock"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/objstore"
)

// ErrNoStore means that nothing was ever loaded into the dataset here.
var ErrNoStore = errors.New("no store")

// ErrBusy means that another process has the store.
var ErrBusy = errors.New("the store is in use")

// Place is where a dataset lives.
type Place struct {
	Data   string
	Name   string
	Output string // default: under Data
}

// Out returns the published files.
func (p Place) Out() objstore.Store {
	return objstore.Dir(cmp.Or(p.Output, filepath.Join(p.Data, "out", p.Name)))
}

func (p Place) storeDir() string { return filepath.Join(p.Data, "store", p.Name) }

// Options say how to open a dataset.
type Options struct {
	Store  embedded.Options
	Export export.Options

	noWait bool
}

// Dataset is an open dataset. It has the store to itself until Close.
type Dataset struct {
	Store    detail.Store
	Exporter *export.Exporter
	Out      objstore.Store

	lock *flock.Flock
	log  *slog.Logger
}

// Open opens a dataset whose store exists.
func Open(ctx context.Context, p Place, options Options) (*Dataset, error) {
	if _, err := os.Stat(p.storeDir()); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w at %s; check --data and --dataset, or load something first", ErrNoStore, p.storeDir())
	}
	return OpenOrCreate(ctx, p, options)
}

// OpenUnlessBusy is Open, but does not wait for another process.
func OpenUnlessBusy(ctx context.Context, p Place, options Options) (*Dataset, error) {
	options.noWait = true
	return Open(ctx, p, options)
}

// OpenOrCreate opens a dataset, waiting for any other process that has it.
func OpenOrCreate(ctx context.Context, p Place, options Options) (*Dataset, error) {
	d := &Dataset{Out: p.Out(), log: cmp.Or(options.Export.Log, slog.New(slog.DiscardHandler))}
	locks := filepath.Join(p.Data, "locks")
	if err := os.MkdirAll(locks, 0o777); err != nil {
		return nil, err
	}
	d.lock = flock.New(filepath.Join(locks, p.Name))
	locked, err := d.lock.TryLock()
	if err == nil && !locked {
		if options.noWait {
			return nil, ErrBusy
		}
		d.log.Info("waiting for another roster process to finish", "dataset", p.Name)
		_, err = d.lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil {
		return nil, err
	}
	if d.Store, err = embedded.Open(ctx, p.storeDir(), options.Store); err != nil {
		return nil, errors.Join(err, d.lock.Close())
	}
	d.Exporter = export.New(d.Store, d.Out, options.Export)
	return d, nil
}

// Close releases the dataset.
func (d *Dataset) Close() error {
	d.Exporter.Close()
	return errors.Join(d.Store.Close(), d.lock.Close())
}

// Load lands a source and publishes what changed.
func (d *Dataset) Load(ctx context.Context, req ingest.Request) (ingest.Summary, export.Result, error) {
	if err := d.Exporter.Ready(ctx); err != nil {
		return ingest.Summary{}, export.Result{}, err
	}
	summary, err := ingest.Load(ctx, d.Store, req)
	if err != nil {
		return summary, export.Result{}, fmt.Errorf("%w\nNothing was loaded", err)
	}
	result, err := d.Exporter.Export(ctx)
	if err != nil {
		return summary, result, fmt.Errorf("%w\nLoad %d has landed; the next load or rebuild will finish publishing it", err, summary.Load)
	}
	if err := d.Store.Tidy(ctx); err != nil {
		d.log.Warn("the load is published, but the store could not be tidied", "cause", err)
	}
	return summary, result, nil
}
