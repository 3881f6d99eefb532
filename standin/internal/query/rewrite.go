package query

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/dolthub/vitess/go/vt/sqlparser"
)

// maxLeaves is Doris's expr_children_limit.
const maxLeaves = 10000

// rewriter turns the operators of a syntax tree into calls of exact functions.
// It walks by reflection because the parser has no general way to replace a node.
type rewriter struct {
	depth  int // of the current expression
	leaves int // in the current expression, so far
	err    error
}

func rewrite(statement sqlparser.Statement) error {
	var r rewriter
	r.walk(reflect.ValueOf(statement))
	return r.err
}

func (r *rewriter) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		if v.Type() == reflect.TypeFor[sqlparser.Expr]() && !v.IsNil() && v.CanSet() {
			v.Set(reflect.ValueOf(r.expression(v.Interface().(sqlparser.Expr))))
			return
		}
		r.walk(v.Elem())
	case reflect.Pointer:
		r.walk(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			r.walk(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				r.walk(field)
			}
		}
	}
}

func (r *rewriter) expression(expr sqlparser.Expr) sqlparser.Expr {
	if r.depth == 0 {
		r.leaves = 0
	}
	switch expr := expr.(type) {
	case *sqlparser.SQLVal, *sqlparser.ColName, *sqlparser.NullVal, sqlparser.BoolVal:
		if r.leaves++; r.leaves > maxLeaves {
			r.err = fmt.Errorf("Exceeded the maximum children of an expression tree (%d).", maxLeaves) //nolint:revive,staticcheck // Doris's words
		}
		return widenLiteral(expr)
	case *sqlparser.Subquery:
		r.err = errors.New("the stand-in runs a subquery only in FROM or after IN")
		return expr
	case *sqlparser.ComparisonExpr:
		if subquery, ok := expr.Right.(*sqlparser.Subquery); ok && isIn(expr) {
			r.depth++
			expr.Left = r.expression(expr.Left)
			r.depth--
			if err := rewrite(subquery.Select); err != nil {
				r.err = err
			}
			return expr
		}
	}
	r.depth++
	r.walk(reflect.ValueOf(expr))
	r.depth--
	return asCall(expr)
}

func isIn(expr *sqlparser.ComparisonExpr) bool {
	return expr.Operator == sqlparser.InStr || expr.Operator == sqlparser.NotInStr
}

// widenLiteral makes an integer beyond BIGINT a LARGEINT.
func widenLiteral(expr sqlparser.Expr) sqlparser.Expr {
	if literal, ok := expr.(*sqlparser.SQLVal); ok && literal.Type == sqlparser.IntVal {
		if _, err := strconv.ParseInt(string(literal.Val), 10, 64); err != nil {
			return callOf("largeint literal", sqlparser.NewStrVal(literal.Val))
		}
	}
	return expr
}

func asCall(expr sqlparser.Expr) sqlparser.Expr {
	switch expr := expr.(type) {
	case *sqlparser.BinaryExpr:
		return callOf(expr.Operator, expr.Left, expr.Right)
	case *sqlparser.UnaryExpr:
		if expr.Operator == sqlparser.UMinusStr {
			return callOf(sqlparser.MinusStr, sqlparser.NewIntVal([]byte("0")), expr.Expr)
		}
	case *sqlparser.ComparisonExpr:
		if list, ok := expr.Right.(sqlparser.ValTuple); ok && isIn(expr) {
			return negateIf(expr.Operator == sqlparser.NotInStr, callOf(sqlparser.InStr, append([]sqlparser.Expr{expr.Left}, list...)...))
		}
		if _, ok := comparisons[expr.Operator]; ok {
			return callOf(expr.Operator, expr.Left, expr.Right)
		}
	case *sqlparser.RangeCond:
		return negateIf(expr.Operator == sqlparser.NotBetweenStr,
			&sqlparser.AndExpr{Left: callOf(">=", expr.Left, expr.From), Right: callOf("<=", expr.Left, expr.To)})
	case *sqlparser.CaseExpr:
		result := expr.Else
		if result == nil {
			result = &sqlparser.NullVal{}
		}
		for i := len(expr.Whens) - 1; i >= 0; i-- {
			condition := expr.Whens[i].Cond
			if expr.Expr != nil {
				condition = callOf("=", expr.Expr, condition)
			}
			result = callOf("if", condition, expr.Whens[i].Val, result)
		}
		return result
	}
	return expr
}

func negateIf(negated bool, expr sqlparser.Expr) sqlparser.Expr {
	if negated {
		return &sqlparser.NotExpr{Expr: expr}
	}
	return expr
}

func callOf(name string, args ...sqlparser.Expr) sqlparser.Expr {
	call := &sqlparser.FuncExpr{Name: sqlparser.NewColIdent(name)}
	for _, arg := range args {
		call.Exprs = append(call.Exprs, &sqlparser.AliasedExpr{Expr: arg})
	}
	return call
}
