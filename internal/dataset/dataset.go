// Package dataset joins a dataset's store, exporter and published files, as the
// verbs and the benchmark use them.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/doris"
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
	Doris   *doris.Address // nil for the embedded store, under Data
}

// Out returns the published files.
func (p Place) Out() objstore.Store {
	out, err := p.Storage.Open(cmp.Or(p.Output, filepath.Join(p.Data, "out", p.Name)))
	if err != nil {
		panic(err) // config has checked the URL
	}
	return out
}

// AbsoluteOutput names the published files for a process in another folder.
func (p Place) AbsoluteOutput() string {
	path, err := filepath.Abs(p.Out().String())
	if err != nil || objstore.IsURL(p.Output) {
		return p.Out().String()
	}
	return path
}

// Scratch is a folder for whoever holds the store. It is emptied for each holder of an embedded one.
func (p Place) Scratch() string { return filepath.Join(p.Data, "run", p.Name) }

// Options say how to open a dataset.
type Options struct {
	Store  embedded.Options
	Export export.Options
	// TagDaily, if set, returns the time on a day at which a version is tagged.
	TagDaily func(day time.Time) time.Time
}

// Dataset is an open dataset. It has an embedded store to itself until Close.
type Dataset struct {
	Store detail.Store
	// Shared is the store again if other processes use it too, and else nil.
	Shared detail.Shared
	// Exporter may publish only if the store is not shared; see Exporting.
	Exporter *export.Exporter
	Out      objstore.Store

	place   Place
	options Options
	home    home
	closed  bool // the store
}

// Opener is Open or OpenOrCreate. Both fail with ErrBusy if another process has an embedded store.
type Opener func(context.Context, Place, Options) (*Dataset, error)

// Open opens a dataset whose store exists.
func Open(ctx context.Context, p Place, options Options) (*Dataset, error) {
	return open(ctx, p, options, false)
}

// OpenOrCreate opens a dataset, with a new store if it has none.
func OpenOrCreate(ctx context.Context, p Place, options Options) (*Dataset, error) {
	return open(ctx, p, options, true)
}

func open(ctx context.Context, p Place, options Options, create bool) (_ *Dataset, err error) {
	options.Export.Log = cmp.Or(options.Export.Log, slog.New(slog.DiscardHandler))
	d := &Dataset{Out: p.Out(), place: p, options: options}
	if p.Doris == nil {
		d.home, err = enterFolder(p, options.Store, create)
	} else {
		d.options.Export.Limits = cmp.Or(options.Export.Limits, doris.Limits())
		d.home, err = enterCluster(ctx, p, create)
	}
	if err != nil {
		return nil, err
	}
	if err := d.openStore(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Dataset) openStore(ctx context.Context) error {
	store, err := d.home.open(ctx)
	if d.closed = err != nil; err == nil {
		d.Store, d.Exporter = store, export.New(store, d.Out, d.options.Export)
		d.Shared, _ = store.(detail.Shared)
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
func (d *Dataset) Close() error { return errors.Join(d.closeStore(), d.home.leave()) }

// Load lands a source and publishes what changed.
func (d *Dataset) Load(ctx context.Context, req ingest.Request) (ingest.Summary, export.Result, error) {
	return d.LoadVia(ctx, req, func(n detail.Notice) (export.Result, error) { return d.Publish(ctx, n) })
}

// LoadVia is Load, with another way to publish.
func (d *Dataset) LoadVia(ctx context.Context, req ingest.Request, publish func(detail.Notice) (export.Result, error)) (ingest.Summary, export.Result, error) {
	if err := d.Exporter.Ready(ctx); err != nil {
		return ingest.Summary{}, export.Result{}, err
	}
	req.Hurry = true
	summary, err := d.Land(ctx, req)
	if err != nil {
		return summary, export.Result{}, err
	}
	result, err := publish(summary.Notice)
	if err != nil {
		err = fmt.Errorf("%w\nLoad %d has landed; the next load or rebuild will finish publishing it", err, summary.Load)
	}
	return summary, result, err
}

// Land is Load without publishing.
func (d *Dataset) Land(ctx context.Context, req ingest.Request) (ingest.Summary, error) {
	summary, err := ingest.Load(ctx, d.Store, req)
	if err != nil && !errors.Is(err, detail.ErrInDoubt) {
		err = fmt.Errorf("%w\nNothing was loaded", err)
	}
	return summary, err
}
