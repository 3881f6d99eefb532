package query

import (
	"maps"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"

	"github.com/roster/roster/standin/internal/store"
	"github.com/roster/roster/standin/internal/value"
)

// pushConditions tells the scans below a filter which rows can pass it. The
// filter stays, so bounds may let too much through but never too little.
func pushConditions(ctx *sql.Context, node sql.Node) (sql.Node, transform.TreeIdentity, error) {
	filter, ok := node.(*plan.Filter)
	if !ok {
		return node, transform.SameTree, nil
	}
	child, err := restrict(ctx, filter.Child, boundsOf(filter.Expression))
	if err != nil {
		return nil, transform.SameTree, err
	}
	node, err = filter.WithChildren(ctx, child)
	return node, transform.NewTree, err
}

// columnOf returns the position of the input column that expr merely names.
func columnOf(expr sql.Expression) (int, bool) {
	switch expr := expr.(type) {
	case *expression.Alias:
		return columnOf(expr.Child)
	case *expression.GetField:
		return expr.Index(), true
	}
	return 0, false
}

// boundsOf returns bounds that hold for every row on which condition is true.
func boundsOf(condition sql.Expression) store.Bounds {
	switch condition := condition.(type) {
	case *expression.And:
		return intersect(boundsOf(condition.LeftChild), boundsOf(condition.RightChild))
	case *expression.Or:
		left, either := boundsOf(condition.LeftChild), store.Bounds{}
		for column, ranges := range boundsOf(condition.RightChild) {
			if others, ok := left[column]; ok {
				either[column] = value.Union(slices.Concat(others, ranges))
			}
		}
		return either
	case *inSet:
		if column, ok := columnOf(condition.operand); ok {
			return store.Bounds{column: condition.set}
		}
	case *call:
		if accepts, ok := comparisons[condition.name]; ok {
			left, right := condition.args[0], condition.args[1]
			return intersect(compared(left, right, accepts.less, accepts.greater), compared(right, left, accepts.greater, accepts.less))
		}
	}
	return nil
}

// compared bounds a column that may equal a constant, or be less or greater.
func compared(operand, other sql.Expression, less, greater bool) store.Bounds {
	column, isColumn := columnOf(operand)
	constant, isConstant := constantOf(other)
	if !isColumn || !isConstant || less && greater {
		return nil
	}
	var r value.Range
	if !less {
		r.Low = constant
	}
	if !greater {
		r.High = constant
	}
	return store.Bounds{column: {r}}
}

func intersect(a, b store.Bounds) store.Bounds {
	both := store.Bounds{}
	maps.Copy(both, a)
	for column, ranges := range b {
		if others, ok := both[column]; ok {
			ranges = ranges.Intersect(others)
		}
		both[column] = ranges
	}
	return both
}

// restrict returns a node that may leave out the rows that are not within bounds.
func restrict(ctx *sql.Context, node sql.Node, bounds store.Bounds) (sql.Node, error) {
	if len(bounds) == 0 {
		return node, nil
	}
	perChild := []store.Bounds{bounds, bounds}
	switch node := node.(type) {
	case *plan.ResolvedTable:
		if s, ok := node.Table.(*scan); ok {
			return node.ReplaceTable(ctx, &scan{s.version, s.schema, intersect(s.bounds, bounds)})
		}
		return node, nil
	case *plan.Project:
		perChild[0] = beforeProjection(node.Projections, bounds)
	case *plan.GroupBy:
		// A selected column that is no aggregate is one of the grouping columns.
		perChild[0] = beforeProjection(node.SelectDeps, bounds)
	case *join:
		// On the outer side a missing row becomes NULLs, which no bounds accept either.
		perChild[0], perChild[1] = node.split(ctx, bounds)
	case *plan.SetOp:
		if node.Limit != nil || node.Offset != nil {
			return node, nil
		}
	case *plan.Filter, *plan.TableAlias, *plan.SubqueryAlias, *plan.Distinct, *plan.Sort:
	default:
		return node, nil
	}
	children := slices.Clone(node.Children())
	for i, child := range children {
		var err error
		if children[i], err = restrict(ctx, child, perChild[i]); err != nil {
			return nil, err
		}
	}
	return node.WithChildren(ctx, children...)
}

func beforeProjection(projections []sql.Expression, bounds store.Bounds) store.Bounds {
	before := store.Bounds{}
	for output, ranges := range bounds {
		if input, ok := columnOf(projections[output]); ok {
			before[input] = ranges
		}
	}
	return before
}

// largeInput is the number of rows at which estimate stops counting.
const largeInput = 4096

// estimate counts the rows that the scans below a node would read.
func estimate(node sql.Node) (rows int) {
	if table, ok := node.(*plan.ResolvedTable); ok {
		if s, ok := table.Table.(*scan); ok {
			return s.version.Estimate(s.bounds, largeInput)
		}
	}
	for _, child := range node.Children() {
		if rows += estimate(child); rows >= largeInput {
			return largeInput
		}
	}
	return rows
}
