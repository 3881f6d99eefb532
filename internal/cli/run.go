package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/control"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/internal/server"
)

// drainTime is how long requests and verbs get to finish after a signal.
const drainTime = 20 * time.Second

type runFlags struct {
	source               sourceFlags
	listen, window, role string
	force, chosen        bool // chosen: by --dataset
}

func (a *app) run() *cobra.Command {
	var f runFlags
	verb := &cobra.Command{
		Use:   "run",
		Short: "Land changes from Kafka, HTTP, folders and tables all day, and publish what changed",
		Long: `Run serves every dataset of the config file, or the one that --dataset names.
Each takes events at POST /v1/datasets/NAME/events, and reads its sources. The
other verbs work while it runs. On SIGTERM it publishes what it has, and ends.

It logs to stderr, as JSON under --json.`,
		Example: `  roster run
  roster run --brokers localhost:9092 --topic coupon-events
  roster run --brokers localhost:9092 --topic binlog --format canal --table shop.coupon_sku --item coupon_id --member sku_id
  roster run --config roster.yaml
  roster run --config roster.yaml --store doris://roster@fe/roster --role ingest`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(verb *cobra.Command, _ []string) error {
			if f.role = strings.ToLower(f.role); !slices.Contains([]job.Role{job.Ingest, job.Export, job.All}, job.Role(f.role)) {
				return usagef("--role takes ingest, export or all, not %q", f.role)
			}
			f.chosen = verb.Flags().Changed("dataset")
			datasets, err := a.datasetsToRun(&f)
			if err != nil {
				return err
			}
			return a.serve(verb.Context(), &f, datasets)
		},
	}
	flags := verb.Flags()
	flags.StringVar(&f.listen, "listen", "", "`address` of the HTTP API (default "+server.DefaultAddress+"); any but loopback needs a token")
	flags.StringVar(&f.window, "window", "", "`time` for which changes gather (default 1s)")
	flags.StringVar(&f.source.folder, "watch", "", "`folder` whose files are each loaded once")
	flags.StringVar(&f.source.consumer.Group, "group", "", "consumer group's `name` (default: one for this store)")
	flags.StringVar(&f.source.consumer.Start, "start", "", "`place` where a new source begins: earliest (default), latest, group or a time")
	flags.StringVar(&f.role, "role", "all", "this process's `role` on a Doris store: ingest, export or all")
	flags.BoolVar(&f.force, "force", false, "publish over files that came from another store")
	f.source.addTo(verb)
	return verb
}

func (a *app) datasetsToRun(f *runFlags) (map[string]config.Dataset, error) {
	datasets := maps.Clone(a.config.Datasets)
	if f.chosen || f.source.given() || len(datasets) == 0 {
		if err := a.findSettings(); err != nil {
			return nil, err
		}
		datasets = map[string]config.Dataset{a.place.Name: a.settings}
	}
	window, ok := config.ParseDuration(f.window)
	if f.window != "" && !ok {
		return nil, usagef("--window takes a time such as 500ms or 5s, not %q", f.window)
	}
	for name, settings := range datasets {
		if err := f.source.apply(&settings); err != nil {
			return nil, err
		}
		settings.Window = cmp.Or(window, settings.Window)
		datasets[name] = settings
	}
	return datasets, nil
}

func (a *app) serve(ctx context.Context, f *runFlags, datasets map[string]config.Dataset) (err error) {
	log := slog.New(slog.NewTextHandler(a.stderr, nil))
	if a.asJSON {
		log = slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	token, err := a.config.Token.Read()
	if err != nil {
		return err
	}
	token = cmp.Or(token, os.Getenv("ROSTER_TOKEN"))
	listener, err := server.Listen(cmp.Or(f.listen, a.config.Listen, server.DefaultAddress), token)
	if errors.Is(err, server.ErrNeedsToken) {
		err = usageError{err}
	}
	if err != nil {
		return err
	}
	defer listener.Close()

	options, jobs := a.runOptions(f, datasets), map[string]*job.Job{}
	host, _ := os.Hostname() // the address alone tells a machine's processes apart
	options.Instance = host + "-" + listener.Addr().String()
	defer func() {
		fate := "is published"
		for _, j := range jobs {
			if err = errors.Join(err, j.Close()); j.Shared != nil {
				fate = "has landed"
			}
		}
		if a.drained = ctx.Err() != nil; err == nil {
			log.Info("stopped; all that was acknowledged " + fate)
		}
	}()
	for _, name := range slices.Sorted(maps.Keys(datasets)) {
		options.Log = log.With("dataset", name)
		place := a.place.Beside(name)
		place.Output = datasets[name].Output
		if place.Doris, err = a.config.Doris(datasets[name], a.store); err != nil {
			return fmt.Errorf("dataset %s: %w", name, err)
		}
		if place.Doris == nil && options.Role != job.All {
			return usagef("--role %s needs a Doris store, and dataset %s has the embedded one, which one process holds", f.role, name)
		}
		j, err := openToRun(ctx, place, datasets[name], options)
		if err == nil {
			jobs[name], err = j, j.Start(ctx)
		}
		if err != nil {
			return fmt.Errorf("dataset %s: %w", name, err)
		}
	}
	group, serving := errgroup.WithContext(ctx)
	for name, j := range jobs {
		group.Go(func() error {
			return j.FollowSwaps(serving, func() (config.Dataset, error) { return a.reread(f, name) })
		})
	}
	group.Go(func() error { return serveUntilDone(serving, listener, token, jobs, log) })
	return group.Wait()
}

// reread returns the settings that a dataset would get if the process were started now.
func (a *app) reread(f *runFlags, name string) (_ config.Dataset, err error) {
	again := *a
	if again.config, err = config.Read(a.configPath); err != nil {
		return config.Dataset{}, err
	}
	datasets, err := again.datasetsToRun(f)
	return datasets[name], err
}

// runOptions divides the one memory setting. The store's quarter for sorting is
// shared by all streams; a sixteenth goes to fetching.
func (a *app) runOptions(f *runFlags, datasets map[string]config.Dataset) job.Options {
	options, sources := a.jobOptions(nil), 1
	for _, settings := range datasets {
		sources += len(settings.Sources)
	}
	options.Dataset.Export.Force, options.Dataset.Export.Progress = f.force, nil
	options.Role = job.Role(f.role)
	options.Budget, options.BacklogRows = ingest.NewBudget(), uint64(a.config.Memory/64)
	options.FetchBytes = min(16<<20, int(a.config.Memory/16)/sources)
	// With more threads than busy workers, the kernel runs a pause that wakes at
	// once; Go's own scheduler would queue it behind them at every sync.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 5*options.Dataset.Store.Workers))
	}
	return options
}

// openToRun waits for a verb that has the store, but not for another run.
func openToRun(ctx context.Context, place dataset.Place, settings config.Dataset, options job.Options) (*job.Job, error) {
	return awaitJob(ctx, dataset.OpenOrCreate, place, settings, options, func() error {
		if _, err := control.Call[job.Report](ctx, place, job.Status{}); err == nil {
			return errors.New("another roster run is serving it")
		}
		return errKeepWaiting
	})
}

func serveUntilDone(ctx context.Context, listener net.Listener, token string, jobs map[string]*job.Job, log *slog.Logger) (err error) {
	api := server.New(jobs, token, log)
	closers := []func(context.Context){func(ctx context.Context) {
		if api.Shutdown(ctx) != nil {
			_ = api.Close() // what it cuts off was never acknowledged
		}
	}}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
		defer cancel()
		var closing sync.WaitGroup
		for _, j := range jobs {
			closing.Go(j.Hurry)
		}
		for _, closer := range closers {
			closing.Go(func() { closer(ctx) })
		}
		closing.Wait()
	}()
	for _, j := range jobs {
		verbs, err := control.Serve(j)
		if err != nil {
			return err
		}
		closers = append(closers, verbs.Close)
	}
	failed := make(chan error, 1)
	go func() { failed <- api.Serve(listener) }()
	log.Info("listening", "address", listener.Addr().String(), "datasets", slices.Sorted(maps.Keys(jobs)))
	select {
	case <-ctx.Done():
		log.Info("draining")
	case err = <-failed:
	}
	return err
}
