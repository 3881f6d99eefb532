package query

import (
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/roster/roster/standin/internal/store"
)

// catalog shows the library the snapshots of the statement in its context.
type catalog struct{}

func (catalog) Database(ctx *sql.Context, name string) (sql.Database, error) {
	db, err := statementOf(ctx).Touch(name)
	return database{db}, err
}

func (c catalog) HasDatabase(ctx *sql.Context, name string) bool {
	_, err := c.Database(ctx, name)
	return err == nil
}

func (catalog) AllDatabases(ctx *sql.Context) (all []sql.Database) {
	for _, db := range statementOf(ctx).Databases() {
		all = append(all, database{db})
	}
	return all
}

// Function takes precedence over the library's functions.
func (catalog) Function(_ *sql.Context, _, name string) (sql.Function, bool) {
	if _, ok := aggregates[name]; ok {
		return sql.FunctionN{Name: name, Fn: func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
			if len(args) != 1 {
				return nil, sql.ErrInvalidArgumentNumber.New(name, 1, len(args))
			}
			return newAggregate(ctx, name, args[0])
		}}, true
	}
	_, ok := scalarNamed(name)
	return sql.FunctionN{Name: name, Fn: func(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
		return newCall(ctx, name, args...)
	}}, ok
}

type database struct{ db *store.Database }

func (d database) Name() string { return d.db.Name }

func (d database) GetTableNames(ctx *sql.Context) ([]string, error) {
	return slices.Collect(maps.Keys(statementOf(ctx).snapshots[d.db])), nil
}

func (d database) GetTableInsensitive(ctx *sql.Context, name string) (sql.Table, bool, error) {
	statement := statementOf(ctx)
	for candidate, version := range statement.snapshots[d.db] {
		if strings.EqualFold(candidate, name) {
			if !statement.StrongReads && d.db.Controls.Faults().LagReads {
				version = version.Lagging()
			}
			return newScan(d.db.Name, version), true, nil
		}
	}
	return nil, false, store.NoTable(d.db.Name, name)
}

// informationSchema lists the databases and their tables.
type informationSchema struct{}

func (informationSchema) Name() string { return "information_schema" }

func (informationSchema) GetTableNames(*sql.Context) ([]string, error) {
	return []string{"schemata", "tables"}, nil
}

func (i informationSchema) GetTableInsensitive(ctx *sql.Context, name string) (sql.Table, bool, error) {
	databases := statementOf(ctx).session.engine.cluster.Databases()
	named := func(name string) store.Column {
		return store.Column{Name: name, Type: store.Type{Bytes: store.MaxVarchar}}
	}
	var columns []store.Column
	var rows []store.Row
	switch strings.ToLower(name) {
	case "schemata":
		columns = []store.Column{named("SCHEMA_NAME")}
		for _, db := range databases {
			rows = append(rows, store.Row{Values: []any{db.Name}})
		}
	case "tables":
		columns = []store.Column{named("TABLE_SCHEMA"), named("TABLE_NAME")}
		for _, db := range databases {
			for table := range db.Snapshot() {
				rows = append(rows, store.Row{Values: []any{db.Name, table}})
			}
		}
	default:
		return nil, false, store.NoTable(i.Name(), name)
	}
	return newScan(i.Name(), store.NewVersion(name, columns, rows)), true, nil
}

func libraryType(t store.Type) sql.Type {
	switch {
	case t.Bits == 0:
		return text
	case t.Bits > 64:
		return largeint
	}
	return bigint
}

// scan is a table version, and the part of it that the query needs.
type scan struct {
	version *store.Version
	schema  sql.Schema
	bounds  store.Bounds
}

func newScan(database string, version *store.Version) *scan {
	s := &scan{version: version}
	for _, c := range version.Schema.Columns {
		s.schema = append(s.schema, &sql.Column{
			Name: c.Name, Type: libraryType(c.Type), Nullable: !c.NotNull, Source: version.Name, DatabaseSource: database,
		})
	}
	return s
}

func (s *scan) Name() string                   { return s.version.Name }
func (s *scan) String() string                 { return s.version.Name }
func (s *scan) Schema(*sql.Context) sql.Schema { return s.schema }
func (s *scan) Collation() sql.CollationID     { return sql.Collation_Default }

// Key makes the scan its own single partition.
func (s *scan) Key() []byte { return []byte(s.version.Name) }

func (s *scan) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(s), nil
}

// PartitionRows hides the key order, which Doris's tablets do not keep either.
func (s *scan) PartitionRows(ctx *sql.Context, _ sql.Partition) (sql.RowIter, error) {
	var rows []sql.Row
	read := s.version.Scan(s.bounds, func(values []any) bool {
		rows = append(rows, values)
		return true
	})
	statement := statementOf(ctx)
	statement.mu.Lock()
	statement.scanned[s.version.Name] += read
	statement.mu.Unlock()
	cut := rand.IntN(len(rows) + 1)
	slices.Reverse(rows[cut:])
	if rand.IntN(2) == 0 {
		slices.Reverse(rows)
	}
	return &rowList{rows}, nil
}

type rowList struct{ rows []sql.Row }

func (l *rowList) Close(*sql.Context) error { return nil }

func (l *rowList) Next(ctx *sql.Context) (sql.Row, error) {
	if len(l.rows) == 0 {
		return nil, io.EOF
	}
	row := l.rows[0]
	l.rows = l.rows[1:]
	return row, ctx.Err()
}
