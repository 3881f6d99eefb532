package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/release"
)

// Load describes a load of files. Receipts hold it, so its JSON is a stored format.
type Load struct {
	Paths []string `json:"paths"`
	Dir   string   `json:"dir"` // that relative paths start from
	// Copies has, by path, a file that holds what a pipe gave.
	Copies     map[string]string `json:"copies,omitempty"`
	Columns    adapter.Columns   `json:"columns"`
	ItemType   roster.Type       `json:"item_type,omitempty"`
	MemberType roster.Type       `json:"member_type,omitempty"`
	AsOf       string            `json:"as_of,omitempty"`
	Replace    detail.Replace    `json:"replace,omitempty"`
	Force      bool              `json:"force,omitempty"`
	LandOnly   bool              `json:"land_only,omitempty"`
	// Partition, if set, makes Paths tables. A receipt has the folders that it picked instead.
	Partition []string      `json:"partition,omitempty"`
	Settle    time.Duration `json:"settle,omitempty"`
	// Gate, if set, is the caller's in the place of the job's. No receipt has it.
	Gate *release.Gate `json:"gate,omitempty"`

	Stdin    io.Reader                `json:"-"`
	Progress func(done, total uint64) `json:"-"`
}

// Loaded is what a load did.
type Loaded struct {
	Summary ingest.Summary
	Result  export.Result
	Latest  []string // the partition of each table, where that was left to it
}

func (l *Load) locate(path string) string {
	if copied := l.Copies[path]; copied != "" || filepath.IsAbs(path) {
		return cmp.Or(copied, path)
	}
	return l.Dir + string(filepath.Separator) + path // not Join: ".." after a link is the system's to resolve
}

func (j *Job) tree(load *Load) files.Tree {
	return files.Tree{Locate: load.locate, Remote: j.place.Storage.Remote}
}

// pickPartitions puts the chosen partitions' folders in the place of their tables.
func (j *Job) pickPartitions(ctx context.Context, load *Load) (latest []string, _ error) {
	filter, err := files.ParseFilter(load.Partition)
	tables, settle := load.Paths, load.Settle
	if load.Partition, load.Settle = nil, 0; len(filter) == 0 {
		return nil, err
	}
	load.Paths = nil
	for _, table := range tables {
		found, err := j.tree(load).Select(ctx, table, filter, settle)
		if err != nil {
			return nil, err
		}
		if load.Paths = append(load.Paths, found.Folders...); found.Latest != nil {
			latest = append(latest, strings.Join(found.Latest, "/"))
		}
	}
	return latest, nil
}

// Pipes lists the paths that only the calling process can read, and only once.
func (l *Load) Pipes() []string {
	return slices.DeleteFunc(slices.Clone(l.Paths), func(path string) bool {
		if path == files.Stdin || filepath.Dir(path) == "/dev/fd" || path == "/dev/stdin" {
			return false
		}
		info, err := os.Stat(l.locate(path))
		return err != nil || info.IsDir() || info.Mode().IsRegular()
	})
}

// Load lands files, and returns once what they changed is published.
func (j *Job) Load(ctx context.Context, load Load) (loaded Loaded, err error) {
	j.long.RLock()
	defer j.long.RUnlock()
	defer j.raiseAround(ctx)()
	if copied := load.Copies[files.Stdin]; copied != "" {
		file, err := os.Open(copied)
		if err != nil {
			return loaded, err
		}
		defer file.Close()
		load.Stdin = file
	}
	if loaded.Latest, err = j.pickPartitions(ctx, &load); err != nil {
		return loaded, err
	}
	r := receipt{Load: &load}
	if r.Streamed, err = j.isStreamed(ctx); err != nil {
		return loaded, err
	}
	req, err := j.request(r)
	if req.Gate = j.gate(); load.Gate != nil {
		req.Gate.Gate, load.Gate = *load.Gate, nil
	}
	if err == nil && (j.settings.Archive || load.Force && j.hasWatchers()) && len(load.Copies)+len(load.Pipes()) == 0 {
		r.Files, err = stampFiles(ctx, j.tree(&load), &load)
		req.Receipt = func(ingest.Summary) ([]byte, error) {
			if err := r.checkUnchanged(ctx, j.tree(&load)); err != nil {
				return nil, err
			}
			return r.seal()
		}
	}
	if err != nil {
		return loaded, err
	}
	if load.LandOnly {
		if loaded.Summary, err = j.Land(ctx, req); err == nil && j.running != nil {
			j.running.driver.Notify(loaded.Summary.Notice)
		}
		return loaded, err
	}
	before, _ := release.Newest(ctx, j.Out) // the load meets the same failure
	loaded.Summary, loaded.Result, err = j.LoadVia(ctx, req, func(n detail.Notice) (export.Result, error) { return j.publish(ctx, n, before) })
	return loaded, err
}

// isStreamed reports whether a topic or the API feeds the dataset, or has.
func (j *Job) isStreamed(ctx context.Context) (bool, error) {
	state, err := j.Store.State(ctx)
	for _, source := range state.Sources {
		if (source.Kind == detail.Kafka || source.Kind == detail.HTTP) && source.Tally.Landed > 0 {
			return true, err
		}
	}
	for _, source := range j.settings.Sources {
		if source.Kafka != nil {
			return true, err
		}
	}
	return false, err
}

func (j *Job) request(r receipt) (req ingest.Request, err error) {
	load, columns := r.Load, r.Load.Columns
	columns.Zone = j.settings.Zone.Location
	source := files.Source{Paths: load.Paths, Tree: j.tree(load), Columns: &columns, Stdin: load.Stdin, Progress: load.Progress}
	if j.place.Doris != nil {
		source.ORC = func(ctx context.Context, url string) (io.ReadCloser, error) {
			return j.ReadORC(ctx, url, columns.IsList)
		}
	}
	req = ingest.Request{
		Source: j.orNoRows(load, source.Parts), Names: sourceNames(load.Paths), Columns: &columns, Rules: j.settings.Rules(),
		AsOf: load.AsOf, Replace: load.Replace, Force: load.Force,
		Workers: j.options.Dataset.Store.Workers, Clock: j.lander.Clock, Streamed: r.Streamed, Folder: r.Folder,
	}
	req.Rules.MemberType = load.MemberType
	req.Rules.Schema, err = req.Rules.Schema.Extend(roster.Schema{Items: load.ItemType})
	return req, err
}

// orNoRows reads folders with no files as an input with no rows, if they are to replace
// all. So the gate says what they would remove, and --force can mean it.
func (j *Job) orNoRows(load *Load, source adapter.Source) adapter.Source {
	return func(ctx context.Context, yield func(*adapter.Part) error) error {
		err := source(ctx, yield)
		if !errors.Is(err, roster.ErrInput) || load.Replace != detail.ReplaceAll {
			return err
		}
		for _, path := range load.Paths {
			found := false
			if path == files.Stdin || j.tree(load).Walk(ctx, path, func(files.File) { found = true }) != nil || found {
				return err
			}
		}
		return nil
	}
}

// sourceNames keeps a long list of paths from swelling the manifest.
func sourceNames(paths []string) []string {
	const most = 10
	if len(paths) <= most {
		return paths
	}
	return append(paths[:most:most], fmt.Sprintf("and %d more", len(paths)-most))
}

// changeSince sums up the versions after one, as if they were the last of them.
func (j *Job) changeSince(ctx context.Context, before uint64, newest *release.Manifest) (export.Result, error) {
	if newest == nil || newest.Version <= before {
		return export.Result{Manifest: newest}, nil
	}
	sum := *newest
	for version := before + 1; version < newest.Version && !sum.Reset; version++ {
		m, err := release.ReadManifest(ctx, j.Out, version)
		if errors.Is(err, release.ErrNoVersion) { // a stream's, which retention has deleted
			continue
		} else if err != nil {
			return export.Result{}, err
		}
		sum.Added, sum.Removed = sum.Added+m.Added, sum.Removed+m.Removed
	}
	return export.Result{Manifest: &sum, Published: true}, nil
}
