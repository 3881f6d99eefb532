package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/job"
)

type loadFlags struct {
	columns               adapter.Columns
	members, separator    string
	constants             []string
	itemType, memberType  string
	asOf, replace, quotes string
	partition             []string
	settle                time.Duration
	force, landOnly       bool
}

func (a *app) load() *cobra.Command {
	var f loadFlags
	verb := a.onDataset(&cobra.Command{
		Use:   "load PATH...",
		Short: "Land files, folders, Hive tables or standard input (-), then publish what changed",
		Long: `Load reads CSV, TSV, JSON Lines, Parquet and Hive text, plain or compressed,
from local paths, hdfs://host:port/path and s3://bucket/path. All
paths are one load: it lands whole or not at all, and running it again is safe.
Bad rows are rejected and kept (see "roster rejects"), and the status is then 3.

Columns are found by name, in any letter case. Only item and member are needed.
Name a column "-" to leave it unread.`,
		Example: `  roster load coupons.csv --item coupon_upc --member product_id
  roster load events/ more.jsonl.gz
  roster load today.parquet --members skus --replace=all
  roster load hdfs://namenode:8020/warehouse/coupon_sku --partition dt=latest --columns item,member
  cut -f1,3 gone.tsv | roster load - --columns item,member --const op=remove`,
		Args: cobra.MinimumNArgs(1),
	}, func(ctx context.Context, paths []string) error { return a.runLoad(ctx, paths, &f) })
	flags := verb.Flags()
	flags.SortFlags = false
	for field, holds := range [adapter.NumFields]string{
		"the item", "the member", "the dimension", "add, remove, replace, delete or set", "the counter that orders rows",
		"the time that orders rows", "the attributes of a set, as JSON",
	} {
		name := adapter.Field(field).String()
		flags.StringVar(&f.columns.Names[field], name, "", fmt.Sprintf("`column` of %s (default %q)", holds, name))
	}
	flags.StringVar(&f.members, "members", "", "`column` of member lists, in place of --member")
	flags.StringVar(&f.columns.ListSeparator, "list-separator", "", "`text` between the members of a list (default any of , ; |)")
	flags.StringSliceVar(&f.columns.Header, "columns", nil, "`names` of the columns of a file with no header row")
	flags.StringVar(&f.separator, "separator", "", "`character` between cells, or \"tab\" (default: found from the header)")
	flags.StringVar(&f.quotes, "quotes", "", "whether quotes enclose cells or are plain text (`enclose|text`)")
	flags.BoolVar(&f.columns.HiveText, "hive-text", false, `read text as Hive's (\N is null, no quotes) though its separator is not \x01`)
	flags.StringArrayVar(&f.partition, "partition", nil, "`key=value` of the partitions to load; key=latest for the latest finished one")
	flags.DurationVar(&f.settle, "settle", files.DefaultSettle, "`time` without change that finishes a partition with no _SUCCESS")
	flags.StringArrayVar(&f.constants, "const", nil, "`field=value` for every row: item, member, dim or op")
	flags.StringVar(&f.itemType, "item-type", "", "`type` of items, int or string; the first load fixes it")
	flags.StringVar(&f.memberType, "member-type", "", "`type` of members, int or string; fixed per dimension")
	flags.StringVar(&f.asOf, "as-of", "", "`order` of rows with no seq or time, and of --replace: a time or a counter (default now)")
	flags.StringVar(&f.replace, "replace", "", "make the input the whole truth for its items, or for all (`items|all`)")
	flags.BoolVar(&f.force, "force", false, "let the load past the gate, and publish over another store's files")
	flags.BoolVar(&f.landOnly, "land-only", false, "leave the publishing to the next export, or to a rebuild by workers")
	for flag, values := range map[string][]string{
		"replace": {"items", "all"}, "quotes": {"enclose", "text"}, "item-type": {"int", "string"}, "member-type": {"int", "string"},
	} {
		must(verb.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
	}
	return verb
}

func (a *app) runLoad(ctx context.Context, paths []string, f *loadFlags) error {
	load, err := f.load()
	if err != nil {
		return err
	}
	if load.Dir, err = os.Getwd(); err != nil {
		return err
	}
	stdin := bufio.NewReader(a.stdin)
	if slices.Contains(paths, files.Stdin) {
		// What feeds the pipe may be a verb that needs the store first.
		_, _ = stdin.Peek(1) // a failure recurs at the next read
	}
	load.Paths, load.Stdin, load.Progress, load.Copies = paths, stdin, a.progress.phase("loading"), map[string]string{}
	if a.settings.Gate != (config.Gate{}) {
		load.Gate = new(a.settings.Gate.Limits())
	}
	defer func() {
		for _, copied := range load.Copies {
			_ = os.Remove(copied)
		}
	}()
	loaded, err := perform(ctx, a, access{create: true, force: f.force, beforeCall: func() error { return a.copyPipes(&load) }}, (*job.Job).Load, &load)
	if err != nil {
		return err
	}
	a.progress.clear()
	summary, published := loaded.Summary, publicationOf(loaded.Result)
	for _, latest := range loaded.Latest {
		fmt.Fprintln(a.stderr, "the latest finished partition is", printable(latest))
	}
	a.warn(summary)
	err = a.print(struct {
		ingest.Summary
		publication
		Latest []string `json:"latest,omitempty"`
	}{summary, published, loaded.Latest}, func(w io.Writer) {
		if fmt.Fprintln(w, describeTally(summary.Tally)); !f.landOnly {
			fmt.Fprintln(w, published)
		}
	})
	if err == nil && summary.Rejected > 0 {
		return exitStatus(statusRejected)
	}
	return err
}

// copyPipes puts what only this process can read into files, for another.
func (a *app) copyPipes(load *job.Load) error {
	for _, path := range load.Pipes() {
		if load.Copies[path] != "" {
			continue
		}
		in := load.Stdin
		if path != files.Stdin {
			pipe, err := os.Open(path)
			if err != nil {
				return err
			}
			defer pipe.Close()
			in = pipe
		}
		out, err := os.CreateTemp(a.place.Data, ".pipe-")
		if err != nil {
			return err
		}
		copied, absErr := filepath.Abs(out.Name())
		load.Copies[path] = copied
		_, err = io.Copy(out, in)
		if err = cmp.Or(absErr, err, out.Close()); err != nil {
			return err
		}
	}
	return nil
}

func describeTally(t detail.Tally) string { return describeTallyOf(t, "row") }

func describeTallyOf(t detail.Tally, noun string) string {
	return fmt.Sprintf("read %s = %s landed + %s rejected + %s skipped", count(t.Read, noun), comma(t.Landed), comma(t.Rejected), comma(t.Skipped))
}

func (a *app) warn(s ingest.Summary) {
	for _, r := range s.Rejects {
		fmt.Fprintln(a.stderr, "rejected", printable(r.String()))
	}
	if more := s.Rejected - uint64(len(s.Rejects)); more > 0 {
		fmt.Fprintf(a.stderr, "and %s more; \"roster rejects --load %d\" lists all\n", comma(more), s.Load)
	}
	if s.Rejected > 0 && s.Landed == 0 && s.Rejects[0].Cause == roster.ErrNotNumeric.Error() {
		fmt.Fprintln(a.stderr, "No row landed. If items or members are strings, pass --item-type string or --member-type string.")
	}
	if s.OutrankedBy != "" {
		fmt.Fprintf(a.stderr, "The dataset has events up to %s, which outrank this input and stay in force. To override them, give a later --as-of.\n", s.OutrankedBy)
	}
	if s.ReplaceSkipped {
		fmt.Fprintln(a.stderr, "Since rows were rejected, --replace removed nothing for being absent from the input. Correct them and load again.")
	}
}

func (f *loadFlags) load() (job.Load, error) {
	load := job.Load{AsOf: f.asOf, Force: f.force, LandOnly: f.landOnly, Partition: f.partition, Settle: f.settle}
	err := cmp.Or(
		choose(&load.Replace, "replace", f.replace, detail.ReplaceItems, detail.ReplaceAll),
		choose(&load.ItemType, "item-type", f.itemType, roster.Int, roster.String),
		choose(&load.MemberType, "member-type", f.memberType, roster.Int, roster.String),
		choose(&f.columns.Quotes, "quotes", f.quotes, adapter.QuotesEnclose, adapter.QuotesAreText),
		f.finishColumns(),
	)
	if _, _, asOfErr := ingest.ParseAsOf(f.asOf, nil); f.asOf != "" && asOfErr != nil {
		err = usageError{asOfErr}
	}
	if _, filterErr := files.ParseFilter(f.partition); filterErr != nil {
		err = usageError{filterErr}
	}
	load.Columns = f.columns
	return load, err
}

func choose[T ~string](into *T, flag, value string, a, b T) error {
	if *into = T(strings.ToLower(value)); *into != "" && *into != a && *into != b {
		return usagef("--%s takes %s or %s, not %q", flag, a, b, value)
	}
	return nil
}

func (f *loadFlags) finishColumns() error {
	c := &f.columns
	if f.members != "" {
		if c.Names[adapter.Member] != "" {
			return usagef("give --member or --members, not both")
		}
		c.Names[adapter.Member] = f.members
	}
	c.List = f.members != "" || c.ListSeparator != ""
	for field, name := range c.Names {
		if other := c.FieldOf(name); name != "" && name != adapter.Ignore && other != adapter.Field(field) {
			return usagef("--%s and --%s both name the column %q", other, adapter.Field(field), name)
		}
	}
	var ok bool
	if c.Separator, ok = adapter.ParseSeparator(f.separator); !ok && f.separator != "" {
		return usagef("--separator takes %s; not %q", adapter.SeparatorRule, f.separator)
	}
	for _, constant := range f.constants {
		name, value, _ := strings.Cut(constant, "=")
		field := new(adapter.Columns).FieldOf(name)
		if field > adapter.Op || value == "" || c.Names[field] != "" {
			return usagef("--const takes item, member, dim or op with a value, in place of its column; not %q", constant)
		}
		c.Constants[field] = value
	}
	if _, err := roster.ParseOp([]byte(c.Constants[adapter.Op])); err != nil {
		return usagef("--const op is %w", err)
	}
	return nil
}
