package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/roster/roster/standin/internal/value"
)

// The types of Doris in the library's terms. All narrower integers are bigint.
var (
	bigint     sql.Type = types.Int64
	largeint   sql.Type = types.MustCreateDecimalType(39, 0)
	fractional sql.Type = types.InternalDecimalType
	text       sql.Type = types.LongText
	bitmapType sql.Type = types.JSON // any type that is neither number nor text
)

// commonType returns the type that can hold values of all the given types.
func commonType(all ...sql.Type) sql.Type {
	widening := []sql.Type{types.Null, bigint, largeint, fractional, text, bitmapType}
	widest := 0
	for _, t := range all {
		switch {
		case t == types.Null:
		case types.IsInteger(t):
			widest = max(widest, 1)
		case t.Equals(largeint):
			widest = max(widest, 2)
		case types.IsNumber(t):
			widest = max(widest, 3)
		case !types.IsJSON(t):
			widest = max(widest, 4)
		default:
			widest = 5
		}
	}
	return widening[widest]
}

// widener returns the function that gives a value the form of a common type.
func widener(to sql.Type) func(any) any {
	toText, toDecimal := types.IsText(to), types.IsDecimal(to)
	return func(v any) any {
		switch {
		case v == nil:
			return nil
		case toText:
			return value.Text(v)
		case toDecimal:
			return value.Decimal(v)
		}
		return v
	}
}

func typesOf(ctx *sql.Context, exprs []sql.Expression) []sql.Type {
	all := make([]sql.Type, len(exprs))
	for i, expr := range exprs {
		all[i] = expr.Type(ctx)
	}
	return all
}

// checkComparable refuses what Doris would refuse, or compare through DOUBLE.
func checkComparable(all ...sql.Type) error {
	if slices.ContainsFunc(all, types.IsTuple) || slices.ContainsFunc(all, types.IsJSON) {
		return errors.New("tuples and bitmaps cannot be compared")
	}
	if slices.ContainsFunc(all, types.IsText) && slices.ContainsFunc(all, types.IsNumber) {
		return errors.New("the stand-in does not compare text with a number: Doris may round both")
	}
	return nil
}

func eval(ctx *sql.Context, expr sql.Expression, row sql.Row) (any, error) {
	v, err := expr.Eval(ctx, row)
	return value.Normal(v), err
}

type evaluator func(ctx *sql.Context, row sql.Row) (any, error)

// call is a call of one of the stand-in's scalar functions.
type call struct {
	name     string
	args     []sql.Expression
	result   sql.Type
	evaluate evaluator
}

// newCall binds a function to its arguments, and folds it if they are constant.
func newCall(ctx *sql.Context, name string, args ...sql.Expression) (sql.Expression, error) {
	if name == "in" {
		return newInList(ctx, args[0], args[1:])
	}
	f, _ := scalarNamed(name)
	if len(args) == 0 || f.arity > 0 && len(args) != f.arity {
		return nil, fmt.Errorf("can not find function '%s' which has %d arity", name, len(args))
	}
	result, evaluate, err := f.bind(ctx, args)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if f.volatile || slices.ContainsFunc(args, isVariable) {
		return &call{name, args, result, evaluate}, nil
	}
	v, err := evaluate(ctx, nil)
	return expression.NewLiteral(v, result), err
}

func constantOf(expr sql.Expression) (any, bool) {
	if literal, ok := expr.(*expression.Literal); ok {
		return value.Normal(literal.Value()), true
	}
	return nil, false
}

func isVariable(expr sql.Expression) bool {
	_, constant := constantOf(expr)
	return !constant
}

func (c *call) Resolved() bool                                  { return true }
func (c *call) Type(*sql.Context) sql.Type                      { return c.result }
func (c *call) IsNullable(*sql.Context) bool                    { return true }
func (c *call) Children() []sql.Expression                      { return c.args }
func (c *call) Eval(ctx *sql.Context, row sql.Row) (any, error) { return c.evaluate(ctx, row) }

func (c *call) WithChildren(ctx *sql.Context, args ...sql.Expression) (sql.Expression, error) {
	return newCall(ctx, c.name, args...)
}

// String must tell calls apart: the library takes equal text for the same aggregate.
func (c *call) String() string {
	args := make([]string, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.String()
	}
	return c.name + "(" + strings.Join(args, ", ") + ")"
}

// inSet is IN with a list of constants or the values of a subquery.
type inSet struct {
	operand sql.Expression
	set     value.Ranges
	hasNull bool
}

func newInSet(operand sql.Expression, values []any) *inSet {
	return &inSet{operand, value.Points(values), slices.Contains(values, nil)}
}

func newInList(ctx *sql.Context, operand sql.Expression, list []sql.Expression) (sql.Expression, error) {
	if slices.ContainsFunc(list, isVariable) {
		return nil, errors.New("the stand-in takes only constants in an IN list")
	}
	values := make([]any, len(list))
	for i, item := range list {
		values[i], _ = constantOf(item)
	}
	return newInSet(operand, values), checkComparable(append(typesOf(ctx, list), operand.Type(ctx))...)
}

func (in *inSet) Resolved() bool               { return true }
func (in *inSet) Type(*sql.Context) sql.Type   { return types.Boolean }
func (in *inSet) IsNullable(*sql.Context) bool { return true }
func (in *inSet) Children() []sql.Expression   { return []sql.Expression{in.operand} }
func (in *inSet) String() string               { return fmt.Sprint(in.operand, " IN ", in.set, in.hasNull) }

func (in *inSet) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &inSet{children[0], in.set, in.hasNull}, nil
}

func (in *inSet) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	v, err := eval(ctx, in.operand, row)
	switch {
	case err != nil:
		return nil, err
	case in.set.Has(v):
		return true, nil
	case in.hasNull || v == nil && len(in.set) > 0:
		return nil, nil
	}
	return false, nil
}
