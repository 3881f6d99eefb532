// Package query runs a SELECT on go-mysql-server.
//
// The library parses, binds names, groups, sorts, unites and limits. Its
// arithmetic, comparisons and join keys pass through float64 or rounded
// decimals in places, so those are replaced by exact ones (rewrite.go), and
// its join planner by a hash join with runtime filters (join.go).
package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/go-mysql-server/sql/variables"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/roster/roster/standin/internal/bitmap"
	"github.com/roster/roster/standin/internal/store"
	"github.com/roster/roster/standin/internal/value"
)

// keptRules are the library's analyzer rules that run. The rest only optimize.
var keptRules = []string{"validateGroupBy", "insertTopNNodes", "validateAggregations", "assignExecIndexes"}

// prepareLibrary sets the globals that are the library's only hooks.
var prepareLibrary = sync.OnceFunc(func() {
	variables.InitStatusVariables()
	planbuilder.IsAggregateFunc = func(ctx *sql.Context, name string) (bool, error) {
		if _, ok := aggregates[name]; ok {
			return true, nil
		}
		return planbuilder.IsMySQLAggregateFuncName(ctx, name)
	}
})

// Release holds the behaviour that differs among Doris releases and settings.
type Release struct {
	BitmapForm func() bitmap.Form
	// DropsNegatives makes bitmap_agg skip a negative value. Older releases wrap it.
	DropsNegatives bool
}

// Engine runs queries on a cluster.
type Engine struct {
	cluster  *store.Cluster
	release  Release
	analyzer *analyzer.Analyzer
	rules    []analyzer.Rule
}

// NewEngine returns an engine for the cluster.
func NewEngine(cluster *store.Cluster, release Release) *Engine {
	prepareLibrary()
	e := &Engine{cluster: cluster, release: release, analyzer: analyzer.NewDefault(catalog{})}
	e.analyzer.Catalog.InfoSchema = informationSchema{}
	for _, batch := range e.analyzer.Batches {
		for _, rule := range batch.Rules {
			if slices.Contains(keptRules, rule.Id.String()) {
				e.rules = append(e.rules, rule)
			}
		}
	}
	return e
}

// Session is the library's state for one connection.
type Session struct {
	engine *Engine
	state  sql.Session
}

// NewSession returns a session. It runs one statement at a time.
func (e *Engine) NewSession() *Session { return &Session{e, sql.NewBaseSession()} }

// Statement is what one statement sees and what it has cost.
type Statement struct {
	StrongReads   bool // enable_strong_consistency_read
	BinaryBitmaps bool // return_object_data_as_binary

	session       *Session
	bitmapLimit   int64
	bitmapMembers atomic.Int64

	mu        sync.Mutex // the library groups rows in a goroutine of its own
	snapshots map[*store.Database]store.Snapshot
	scanned   map[string]int
}

// NewStatement returns a statement that has read nothing yet.
func (s *Session) NewStatement() *Statement {
	return &Statement{session: s, snapshots: map[*store.Database]store.Snapshot{}, scanned: map[string]int{}}
}

type statementKey struct{}

func statementOf(ctx *sql.Context) *Statement { return ctx.Value(statementKey{}).(*Statement) }

// Touch takes the statement's snapshot of a database, the first time it is named.
func (s *Statement) Touch(name string) (*store.Database, error) {
	db, err := s.session.engine.cluster.Database(name)
	if err != nil {
		return nil, err
	}
	if s.snapshots[db] == nil {
		s.snapshots[db] = db.Snapshot()
		s.bitmapLimit = max(s.bitmapLimit, db.Controls.Faults().MaxBitmapMembers)
	}
	return db, nil
}

// Databases returns the databases that the statement has named.
func (s *Statement) Databases() (databases []*store.Database) {
	for db := range s.snapshots {
		databases = append(databases, db)
	}
	return databases
}

// Scanned returns the rows read from each table, once the statement has ended.
func (s *Statement) Scanned() map[string]int { return s.scanned }

// Result is the whole answer to a query.
type Result struct {
	Columns []Column
	Rows    []sql.Row // of the types in package value
}

// Column is a column of a result.
type Column struct {
	Name    string
	Integer bool // of at most 64 bits; LARGEINT is text on the wire
}

// Select runs a query in MySQL's syntax.
func (s *Statement) Select(parent context.Context, text string) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the stand-in cannot run this query: %v", cause)
		}
	}()
	parsed, err := sqlparser.Parse(text)
	if err != nil {
		return Result{}, err
	}
	if _, ok := parsed.(sqlparser.SelectStatement); !ok {
		return Result{}, errors.New("expected a query")
	}
	if err := rewrite(parsed); err != nil {
		return Result{}, err
	}
	ctx := sql.NewContext(context.WithValue(parent, statementKey{}, s), sql.WithSession(s.session.state))
	defer s.session.state.ClearWarnings()
	node, _, err := planbuilder.New(ctx, s.session.engine.analyzer.Catalog, nil).BindOnly(parsed, text, nil)
	if err != nil {
		return Result{}, err
	}
	for _, column := range node.Schema(ctx) {
		result.Columns = append(result.Columns, Column{column.Name, types.IsInteger(column.Type)})
	}
	if result.Rows, err = s.session.engine.run(ctx, node); err != nil {
		return Result{}, err
	}
	return result, s.present(result.Rows)
}

// present turns the library's values into those of package value.
func (s *Statement) present(rows []sql.Row) error {
	for i, row := range rows {
		rows[i] = make(sql.Row, len(row)) // row may be the table's own
		for j, v := range row {
			if set, ok := v.(bitmap.Set); !ok {
				rows[i][j] = value.Normal(v)
			} else if s.BinaryBitmaps {
				encoded, err := set.Encode(s.session.engine.release.BitmapForm())
				if err != nil {
					return err
				}
				rows[i][j] = string(encoded)
			}
		}
	}
	return nil
}

// run plans and executes a bound query.
func (e *Engine) run(ctx *sql.Context, node sql.Node) ([]sql.Row, error) {
	node, _, err := transform.NodeExprsWithOpaque(ctx, node, e.replaceInexact)
	if err != nil {
		return nil, err
	}
	if node, _, err = transform.NodeWithOpaque(ctx, node, replaceJoin); err != nil {
		return nil, err
	}
	flags := &sql.QueryFlags{}
	flags.Set(sql.QFlagAggregation)
	for _, rule := range e.rules {
		if node, _, err = rule.Apply(ctx, e.analyzer, node, nil, analyzer.DefaultRuleSelector, flags); err != nil {
			return nil, err
		}
	}
	if node, _, err = transform.NodeWithOpaque(ctx, node, pushConditions); err != nil {
		return nil, err
	}
	return collect(ctx, e.analyzer.ExecBuilder, node)
}

func collect(ctx *sql.Context, builder sql.NodeExecBuilder, node sql.Node) ([]sql.Row, error) {
	rows, err := builder.Build(ctx, node, nil)
	if err != nil {
		return nil, err
	}
	return sql.RowIterToRows(ctx, rows)
}

// replaceInexact replaces what the binder adds: the casts that align the arms
// of a union, and subqueries. A subquery runs now, so that the values of an IN
// can bound a scan.
func (e *Engine) replaceInexact(ctx *sql.Context, expr sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	switch expr := expr.(type) {
	case *expression.Convert:
		aligned, err := newCall(ctx, "align", expr.Child, expression.NewLiteral(nil, commonType(expr.Type(ctx))))
		return aligned, transform.NewTree, err
	case *plan.InSubquery:
		subquery, ok := expr.RightChild.(*plan.Subquery)
		if !ok || !subquery.Correlated().Empty() || len(subquery.Query.Schema(ctx)) != 1 {
			return nil, transform.SameTree, errors.New("IN needs an uncorrelated subquery of one column")
		}
		if err := checkComparable(expr.LeftChild.Type(ctx), subquery.Type(ctx)); err != nil {
			return nil, transform.SameTree, err
		}
		rows, err := e.run(ctx, subquery.Query)
		values := make([]any, len(rows))
		for i, row := range rows {
			values[i] = value.Normal(row[0])
		}
		return newInSet(expr.LeftChild, values), transform.NewTree, err
	}
	return expr, transform.SameTree, nil
}
