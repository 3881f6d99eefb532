// Package cli is the command line: a file per verb.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/dataset"
)

// Exit statuses beside 0.
const (
	statusFailed   = 1
	statusUsage    = 2
	statusRejected = 3
)

// login finds the password of an address that was given in the wrong place, and so is quoted.
var login = regexp.MustCompile(`(:/+[^:/\s]*:)\S*@`)

// exitStatus ends a verb that has already said why.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app is what all verbs share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	place      dataset.Place
	configPath string
	store      string
	actor      string
	asJSON     bool

	config   config.Config
	settings config.Dataset
	progress *progress
	started  bool // the arguments were understood
	drained  bool // a signal was the verb's ordinary end
}

// Main runs the process's command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills, which is safe too
	a := &app{stdin: interruptible(ctx, os.Stdin), stdout: os.Stdout, stderr: os.Stderr, progress: newProgress(os.Stderr)}
	verb, err := a.root().ExecuteContextC(ctx)
	a.progress.clear()
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if ctx.Err() != nil && !a.drained {
		err = errors.New("interrupted; the last published version is whole, and the command is safe to run again")
	}
	fmt.Fprintln(a.stderr, "roster:", printable(login.ReplaceAllString(err.Error(), "$1***@")))
	if errors.Is(err, roster.ErrCorrupt) {
		fmt.Fprintln(a.stderr, `The newest version is mended by "roster rebuild", or under a pin by "roster rollback". An older one stays damaged. A damaged store must be restored, or deleted and filled by "roster seed".`)
	}
	if _, ok := errors.AsType[usageError](err); ok || !a.started {
		fmt.Fprintf(a.stderr, "Run '%s --help' for usage.\n", verb.CommandPath())
		return statusUsage
	}
	return statusFailed
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "roster",
		Short: "Keep search and ad indexes supplied with each item's members",
		Long: `Roster lands changes to items' members, and publishes them as snapshots and
deltas of Roaring bitmaps in Parquet files.

Exit status: 0 done, 1 failed, 2 usage, 3 done but rows were rejected.`,
		Example: `  roster demo
  roster load coupons.csv --item coupon_upc --member product_id
  roster get 10000085478`,
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.start() },
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.place.Data, "data", "./roster-data", "`folder` of the stores and published files")
	flags.StringVar(&a.place.Name, "dataset", "default", "`name` of the dataset")
	flags.StringVar(&a.configPath, "config", "", "YAML `file` of settings")
	flags.StringVar(&a.store, "store", "", "`address` of the store, doris://USER@HOST/DATABASE or embedded; ROSTER_DORIS_PASSWORD has the password")
	flags.StringVar(&a.actor, "actor", "", "`name` that versions record as having asked for them (default ROSTER_ACTOR, or user@host)")
	flags.BoolVar(&a.asJSON, "json", false, "print results as JSON")
	must(root.MarkPersistentFlagDirname("data"))
	must(root.MarkPersistentFlagFilename("config", "yaml", "yml"))
	must(root.RegisterFlagCompletionFunc("dataset", a.completeDataset))
	root.AddCommand(a.load(), a.run(), a.replay(), a.rebuild(), a.get(), a.dump(), a.verify(), a.status(), a.versions(), a.rejects(), a.backup(), a.restore(), a.migrate(), a.check(), a.demo())
	root.AddCommand(a.rollback(), a.resume(), a.diff(), a.history(), a.tag(), a.promote(), a.wait(), a.seed())
	return root
}

// must is for errors that only a mistake in this package can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (a *app) completeDataset(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	entries, _ := os.ReadDir(filepath.Join(a.place.Data, "out")) // no folder, no names
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) start() (err error) {
	if err = config.CheckName(a.place.Name); err != nil {
		return err
	}
	if a.place.Data == "" {
		return errors.New("--data is empty")
	}
	if a.actor = cmp.Or(a.actor, os.Getenv("ROSTER_ACTOR"), localUser()); len(a.actor) > maxActor {
		return fmt.Errorf("the actor is longer than the limit of %d bytes", maxActor)
	}
	a.started = true
	if a.config, err = config.Read(a.configPath); err != nil {
		return err
	}
	a.place.Storage = a.config.Storage.Opener()
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(a.config.Memory) * 3 / 4)
	}
	return nil
}

const maxActor = 256

func localUser() string {
	name := strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	host, _ := os.Hostname() // the user alone is still of use
	return name + "@" + host
}

// findSettings refuses a dataset that a config file leaves out: a forgotten
// --dataset would otherwise load with none of the declared types.
func (a *app) findSettings() error {
	var found bool
	if a.settings, found = a.config.Datasets[a.place.Name]; !found && len(a.config.Datasets) > 0 {
		return usagef("%s has no dataset %q; pass --dataset with one of %q", a.configPath, a.place.Name, slices.Sorted(maps.Keys(a.config.Datasets)))
	}
	a.place.Output = a.settings.Output
	return nil
}

// onDataset makes a verb that acts on the chosen dataset.
func (a *app) onDataset(verb *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	verb.RunE = func(verb *cobra.Command, args []string) error {
		if err := a.findSettings(); err != nil {
			return err
		}
		return run(roster.WithActor(verb.Context(), a.actor), args)
	}
	if verb.Args == nil {
		verb.Args, verb.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	}
	return verb
}
