package doris

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// Format is the version of the tables, and of what they hold.
const Format = 1

var (
	sharedTables = []string{"roster_claims", "roster_stores"}
	storeTables  = []string{"staged", "members", "floors", "attrs", "names", "counts", "records", "journal"}
)

// listing is a dataset's row in roster_stores. Rewriting it swaps the dataset's tables.
type listing struct {
	name   string
	turn   uint64
	format uint64
	prefix string // of its tables; empty if it has none
}

var tablePrefix = regexp.MustCompile(`^[a-z0-9_]*$`)

func (c *Cluster) listing(ctx context.Context, name string) (l listing, err error) {
	l.name = name
	err = c.shared().each(ctx, statement{"store", name}, func(r *row) error {
		if l = (listing{name, r.number(0), r.number(1), r.text(2)}); l.format > Format {
			return fmt.Errorf("%s: the tables of dataset %s have format %d, %w; this one reads format %d", c, name, l.format, roster.ErrNewerFormat, Format)
		}
		if !tablePrefix.MatchString(l.prefix) {
			return roster.Corruptf("%s: roster_stores gives dataset %s the prefix %q", c, name, l.prefix)
		}
		return nil
	})
	return l, err
}

// relist gives each dataset the prefix after it, all at once.
func (c *Cluster) relist(ctx context.Context, prefixes map[listing]string) error {
	var text []byte
	for l, prefix := range prefixes {
		text = appendLine(text, l.name, l.turn+1, Format, prefix)
	}
	return c.shared().load(ctx, "roster_stores", "`name`,`turn`,`format`,`prefix`", text)
}

func (c *Cluster) tables(ctx context.Context) ([]string, error) {
	return column(ctx, c.shared(), statement{"tables", c.address.Database}, (*row).text)
}

// Open opens a dataset's store. If it has none, the error matches fs.ErrNotExist.
func (c *Cluster) Open(ctx context.Context, name string) (*Store, error) {
	tables, err := c.tables(ctx)
	var l listing
	if err == nil && slices.Contains(tables, "roster_stores") {
		if l, err = c.listing(ctx, name); err == nil {
			tables, err = c.tables(ctx) // they may have been made just now
		}
	}
	if err != nil {
		return nil, err
	}
	if l.prefix == "" {
		return nil, fmt.Errorf("%s: dataset %s: %w", c, name, fs.ErrNotExist)
	}
	for _, table := range slices.Concat(sharedTables, storeTables) {
		if table = tableName(l.prefix, table); !slices.Contains(tables, table) {
			return nil, fmt.Errorf("%s: the table %s of dataset %s is missing, or user %s may not read it; restore it", c, table, name, c.address.User)
		}
	}
	return c.store(l), nil
}

// OpenOrCreate is Open, but makes what is absent: the database, and a new store.
func (c *Cluster) OpenOrCreate(ctx context.Context, name string) (*Store, error) {
	for pauses := pipeline.Backoff(); ; {
		s, err := c.Open(ctx, name)
		if !errors.Is(err, fs.ErrNotExist) {
			return s, err
		}
		if err = c.createShared(ctx); err == nil {
			err = c.hold(ctx, "create "+name, func(ctx context.Context, _ *lease) error { return c.create(ctx, name) })
		}
		if errors.Is(err, detail.ErrTaken) {
			pipeline.Sleep(ctx, pauses.NextBackOff())
		} else if err != nil {
			return nil, err
		}
	}
}

// sizes are the settings of new tables. All but the members' are far smaller.
type sizes struct{ Replicas, Buckets, FewerBuckets, FewBuckets int }

func (s session) createTables(ctx context.Context, tables []string) error {
	a := s.address
	for _, table := range tables {
		err := s.exec(ctx, statement{"create " + table, sizes{a.Replicas, a.Buckets, max(1, a.Buckets/4), max(1, a.Buckets/16)}})
		if err != nil && strings.Contains(strings.ToLower(err.Error()), "replication") {
			return fmt.Errorf("%w\nA cluster of fewer than %d back ends needs a lower replicas= in the store's address", err, a.Replicas)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) createShared(ctx context.Context) error {
	// Asking first lets a user work who may not create databases.
	found, err := column(ctx, c.shared(), statement{"databases", c.address.Database}, (*row).text)
	if err == nil && len(found) == 0 {
		err = c.shared().exec(ctx, statement{name: "create database"})
	}
	if err != nil {
		return err
	}
	return c.shared().createTables(ctx, sharedTables)
}

var unfitForTables = regexp.MustCompile(`[^a-z0-9]+`)

func (c *Cluster) create(ctx context.Context, name string) error {
	l, err := c.listing(ctx, name)
	if err != nil || l.prefix != "" {
		return err
	}
	// An attempt that was cut short has left tables by the same names.
	next := l
	next.prefix = fmt.Sprintf("r_%.24s_%08x", strings.Trim(unfitForTables.ReplaceAllString(strings.ToLower(name), "_"), "_"), uint32(xxhash.Sum64String(fmt.Sprint(l.turn, name))))
	s := c.store(next)
	if err := s.createTables(ctx, storeTables); err != nil {
		return err
	}
	ledger, err := s.ledger(ctx)
	if err == nil && ledger.ID == "" {
		err = s.rewriteIdentity(ctx, func(own *identity, _ *progress, _ detail.State) { own.ID = rand.Text() })
	}
	if err != nil {
		return err
	}
	return c.relist(ctx, map[listing]string{l: next.prefix})
}

// Replace gives dataset name the store of dataset from, or none if from is empty.
// The store that it had becomes that of dataset kept, whose own is dropped.
func (c *Cluster) Replace(ctx context.Context, name, from, kept string) error {
	var lists [3]listing
	for i, dataset := range []string{name, from, kept} {
		var err error
		if lists[i], err = c.listing(ctx, dataset); err != nil {
			return err
		}
	}
	prefixes := map[listing]string{lists[0]: lists[1].prefix}
	if from != "" {
		prefixes[lists[1]] = ""
	}
	if lists[0].prefix == "" {
		return c.relist(ctx, prefixes)
	}
	prefixes[lists[2]] = lists[0].prefix
	if err := c.relist(ctx, prefixes); err != nil {
		return err
	}
	return c.dropTables(ctx, lists[2])
}

// Drop deletes a dataset's store, if it has one.
func (c *Cluster) Drop(ctx context.Context, name string) error {
	l, err := c.listing(ctx, name)
	if err == nil {
		err = c.relist(ctx, map[listing]string{l: ""})
	}
	if err != nil {
		return err
	}
	return c.dropTables(ctx, l)
}

func (c *Cluster) dropTables(ctx context.Context, l listing) (err error) {
	for i := 0; i < len(storeTables) && l.prefix != "" && err == nil; i++ {
		err = c.store(l).exec(ctx, statement{"drop table", storeTables[i]})
	}
	return err
}
