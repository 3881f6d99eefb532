package query

import (
	"fmt"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/roster/roster/standin/internal/store"
	"github.com/roster/roster/standin/internal/value"
)

// maxRuntimeFilter is the most rows whose keys are worth sorting to bound the other side.
const maxRuntimeFilter = 100000

// join is a hash join on the equal columns in its condition. It reads the
// smaller side first and bounds the other by its keys, like a runtime filter.
type join struct {
	left, right sql.Node
	condition   sql.Expression
	outer       bool // LEFT JOIN
}

func replaceJoin(_ *sql.Context, node sql.Node) (sql.Node, transform.TreeIdentity, error) {
	j, ok := node.(*plan.JoinNode)
	if !ok {
		return node, transform.SameTree, nil
	}
	if j.Op != plan.JoinTypeInner && j.Op != plan.JoinTypeCross && j.Op != plan.JoinTypeLeftOuter {
		return nil, transform.SameTree, fmt.Errorf("the stand-in has no %s", j.Op)
	}
	condition := j.Filter
	if condition == nil {
		condition = expression.NewLiteral(true, types.Boolean)
	}
	return &join{j.Left(), j.Right(), condition, j.Op == plan.JoinTypeLeftOuter}, transform.NewTree, nil
}

func (j *join) Resolved() bool                { return true }
func (j *join) IsReadOnly() bool              { return true }
func (j *join) String() string                { return fmt.Sprintf("join(%s, %s, %s)", j.left, j.right, j.condition) }
func (j *join) Children() []sql.Node          { return []sql.Node{j.left, j.right} }
func (j *join) Expressions() []sql.Expression { return []sql.Expression{j.condition} }

func (j *join) Schema(ctx *sql.Context) sql.Schema {
	return slices.Concat(j.left.Schema(ctx), j.right.Schema(ctx))
}

func (j *join) WithChildren(_ *sql.Context, children ...sql.Node) (sql.Node, error) {
	return &join{children[0], children[1], j.condition, j.outer}, nil
}

func (j *join) WithExpressions(_ *sql.Context, exprs ...sql.Expression) (sql.Node, error) {
	return &join{j.left, j.right, exprs[0], j.outer}, nil
}

// split divides bounds on the joined row between the sides.
func (j *join) split(ctx *sql.Context, bounds store.Bounds) (left, right store.Bounds) {
	left, right = store.Bounds{}, store.Bounds{}
	width := len(j.left.Schema(ctx))
	for column, ranges := range bounds {
		if column < width {
			left[column] = ranges
		} else {
			right[column-width] = ranges
		}
	}
	return left, right
}

// keys returns the columns of each side that the condition needs to be equal.
func (j *join) keys(ctx *sql.Context) (left, right []int) {
	width := len(j.left.Schema(ctx))
	for _, term := range expression.SplitConjunction(ctx, j.condition) {
		if equals, ok := term.(*call); ok && equals.name == "=" {
			a, okA := columnOf(equals.args[0])
			b, okB := columnOf(equals.args[1])
			if okA && okB && min(a, b) < width && max(a, b) >= width {
				left, right = append(left, min(a, b)), append(right, max(a, b)-width)
			}
		}
	}
	return left, right
}

// BuildRowIter runs the join.
func (j *join) BuildRowIter(ctx *sql.Context, builder sql.NodeExecBuilder, _ sql.Row) (sql.RowIter, error) {
	leftKeys, rightKeys := j.keys(ctx)
	joined := &joinedRows{join: j, leftKeys: leftKeys, rightWidth: len(j.right.Schema(ctx)), byKey: map[string][]sql.Row{}}
	left, right := j.left, j.right
	if estimate(left) < estimate(right) {
		rows, err := collect(ctx, builder, left)
		if err != nil {
			return nil, err
		}
		joined.left = &rowList{rows}
		if right, err = restrict(ctx, right, runtimeFilter(rows, leftKeys, rightKeys)); err != nil {
			return nil, err
		}
	}
	rows, err := collect(ctx, builder, right)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		key := string(joined.keyOf(row, rightKeys))
		joined.byKey[key] = append(joined.byKey[key], row)
	}
	if joined.left != nil {
		return joined, nil
	}
	if !j.outer {
		if left, err = restrict(ctx, left, runtimeFilter(rows, rightKeys, leftKeys)); err != nil {
			return nil, err
		}
	}
	joined.left, err = builder.Build(ctx, left, nil)
	return joined, err
}

// runtimeFilter bounds the columns to by the values that rows have in from.
func runtimeFilter(rows []sql.Row, from, to []int) store.Bounds {
	if len(rows) > maxRuntimeFilter {
		return nil
	}
	bounds := store.Bounds{}
	values := make([]any, len(rows))
	for k, column := range from {
		for i, row := range rows {
			values[i] = value.Normal(row[column])
		}
		bounds[to[k]] = value.Points(values)
	}
	return bounds
}

// joinedRows probes the hashed right side with each row of the left.
type joinedRows struct {
	join       *join
	left       sql.RowIter
	leftKeys   []int
	rightWidth int
	byKey      map[string][]sql.Row
	key        []byte

	current    sql.Row
	candidates []sql.Row
	needsNulls bool // the join is outer and current has no match yet
}

// keyOf may give unequal values one key, since the condition is checked again.
func (r *joinedRows) keyOf(row sql.Row, columns []int) []byte {
	r.key = r.key[:0]
	for _, column := range columns {
		r.key = append(value.AppendText(r.key, value.Normal(row[column])), 0)
	}
	return r.key
}

func (r *joinedRows) Next(ctx *sql.Context) (sql.Row, error) {
	for ctx.Err() == nil {
		switch {
		case len(r.candidates) > 0:
			row := slices.Concat(r.current, r.candidates[0])
			r.candidates = r.candidates[1:]
			if matches, err := isTrue(ctx, r.join.condition, row); matches || err != nil {
				r.needsNulls = false
				return row, err
			}
		case r.needsNulls:
			r.needsNulls = false
			row := make(sql.Row, len(r.current)+r.rightWidth)
			copy(row, r.current)
			return row, nil
		default:
			var err error
			if r.current, err = r.left.Next(ctx); err != nil {
				return nil, err
			}
			r.candidates, r.needsNulls = r.byKey[string(r.keyOf(r.current, r.leftKeys))], r.join.outer
		}
	}
	return nil, ctx.Err()
}

func (r *joinedRows) Close(ctx *sql.Context) error { return r.left.Close(ctx) }
