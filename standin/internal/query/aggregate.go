package query

import (
	"errors"
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/roster/roster/standin/internal/bitmap"
	"github.com/roster/roster/standin/internal/value"
)

// reducer is an aggregate function. It never sees NULL.
type reducer struct {
	argument sql.Type // nil for any
	result   sql.Type // nil for the argument's
	// step returns the next state. The first state is nil, or empty for a bitmap.
	step func(ctx *sql.Context, state, v any) (any, error)
}

var aggregates = map[string]reducer{
	"min":          {step: keepFurthest(-1)},
	"max":          {step: keepFurthest(1)},
	"sum":          {step: addUp},
	"bitmap_agg":   {argument: bigint, result: bitmapType, step: addMember},
	"bitmap_union": {argument: bitmapType, step: addMembers},
}

func keepFurthest(sign int) func(*sql.Context, any, any) (any, error) {
	return func(_ *sql.Context, state, v any) (any, error) {
		if state == nil {
			return v, nil
		}
		return further(sign, state, v), nil
	}
}

func addUp(_ *sql.Context, state, v any) (any, error) {
	if n, ok := v.(int64); ok {
		total, _ := state.(int64)
		return total + n, nil
	}
	total := value.Decimal(nil)
	_, err := exact.Add(total, value.Decimal(state), value.Decimal(v))
	return total, err
}

func addMember(ctx *sql.Context, state, v any) (any, error) {
	statement := statementOf(ctx)
	if member := v.(int64); member >= 0 || !statement.session.engine.release.DropsNegatives {
		state.(bitmap.Set).Add(uint64(member))
	}
	return state, statement.chargeBitmap(1)
}

func addMembers(ctx *sql.Context, state, v any) (any, error) {
	state.(bitmap.Set).Merge(v.(bitmap.Set))
	return state, statementOf(ctx).chargeBitmap(v.(bitmap.Set).Count())
}

func (s *Statement) chargeBitmap(members int64) error {
	if s.bitmapLimit > 0 && s.bitmapMembers.Add(members) > s.bitmapLimit {
		return fmt.Errorf("(127.0.0.1)[MEM_LIMIT_EXCEEDED]PreCatch error code:11, [E11] Allocator mem tracker check failed, memory tracker limit exceeded: more than %d bitmap members", s.bitmapLimit)
	}
	return nil
}

// aggregate is a call of a reducer.
type aggregate struct {
	reducer
	name string
	arg  sql.Expression
	id   sql.ColumnId
}

var errNoWindows = errors.New("the stand-in has no aggregates over windows")

func newAggregate(ctx *sql.Context, name string, arg sql.Expression) (sql.Expression, error) {
	a := &aggregate{reducer: aggregates[name], name: name, arg: arg}
	given := commonType(arg.Type(ctx))
	if a.argument != nil && given != types.Null && !given.Equals(a.argument) {
		return nil, fmt.Errorf("%s: %w", name, errWrongType)
	}
	if a.result == nil {
		a.result = given
	}
	return a, nil
}

func (a *aggregate) Resolved() bool                { return true }
func (a *aggregate) String() string                { return a.name + "(" + a.arg.String() + ")" }
func (a *aggregate) Type(*sql.Context) sql.Type    { return a.result }
func (a *aggregate) IsNullable(*sql.Context) bool  { return true }
func (a *aggregate) Children() []sql.Expression    { return []sql.Expression{a.arg} }
func (a *aggregate) Id() sql.ColumnId              { return a.id } //nolint:revive // the library's name
func (a *aggregate) Window() *sql.WindowDefinition { return nil }

func (a *aggregate) Eval(*sql.Context, sql.Row) (any, error) {
	return nil, fmt.Errorf("%s is not allowed here", a.name)
}

func (a *aggregate) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &aggregate{a.reducer, a.name, children[0], a.id}, nil
}

func (a *aggregate) WithId(id sql.ColumnId) sql.IdExpression { //nolint:revive // the library's name
	return &aggregate{a.reducer, a.name, a.arg, id}
}

func (a *aggregate) WithWindow(*sql.Context, *sql.WindowDefinition) sql.WindowAdaptableExpression {
	return a
}

func (a *aggregate) NewWindowFunction(*sql.Context) (sql.WindowFunction, error) {
	return nil, errNoWindows
}

func (a *aggregate) NewBuffer(*sql.Context) (sql.AggregationBuffer, error) {
	g := &group{aggregate: a}
	if types.IsJSON(a.result) {
		g.state = bitmap.Set{}
	}
	return g, nil
}

// group is the state of an aggregate for one group of rows.
type group struct {
	aggregate *aggregate
	state     any
}

func (g *group) Dispose(*sql.Context)           {}
func (g *group) Eval(*sql.Context) (any, error) { return g.state, nil }

func (g *group) Update(ctx *sql.Context, row sql.Row) error {
	v, err := eval(ctx, g.aggregate.arg, row)
	if err == nil && v != nil {
		g.state, err = g.aggregate.step(ctx, g.state, v)
	}
	return err
}
