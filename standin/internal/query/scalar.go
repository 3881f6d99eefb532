package query

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/roster/roster/standin/internal/bitmap"
	"github.com/roster/roster/standin/internal/dialect"
	"github.com/roster/roster/standin/internal/store"
	"github.com/roster/roster/standin/internal/value"
)

// binder checks the arguments of a function and returns its type and its code.
type binder func(ctx *sql.Context, args []sql.Expression) (sql.Type, evaluator, error)

type scalar struct {
	arity    int // 0 for any number
	bind     binder
	volatile bool
}

// comparisons gives for each operator the orders that it accepts.
var comparisons = map[string]struct{ less, equal, greater bool }{
	"=": {equal: true}, "!=": {less: true, greater: true},
	"<": {less: true}, "<=": {less: true, equal: true},
	">": {greater: true}, ">=": {greater: true, equal: true},
}

// exact has digits enough for the product of two LARGEINTs.
var exact = apd.BaseContext.WithPrecision(100)

func scalarNamed(name string) (scalar, bool) {
	if _, ok := comparisons[name]; ok {
		return scalar{arity: 2, bind: compare(name)}, true
	}
	switch name {
	case "+":
		return arithmetic(func(a, b int64) any { return a + b }, exact.Add), true
	case "-":
		return arithmetic(func(a, b int64) any { return a - b }, exact.Sub), true
	case "*":
		return arithmetic(func(a, b int64) any { return a * b }, exact.Mul), true
	case "%", "mod":
		return arithmetic(byNonZero(func(a, b int64) int64 { return a % b }), exact.Rem), true
	case "div":
		return arithmetic(byNonZero(func(a, b int64) int64 { return a / b }), exact.QuoInteger), true
	case "least":
		return scalar{bind: extreme(-1)}, true
	case "greatest":
		return scalar{bind: extreme(1)}, true
	case "coalesce":
		return scalar{bind: bindCoalesce}, true
	case "ifnull":
		return scalar{arity: 2, bind: bindCoalesce}, true
	case "nullif":
		return scalar{arity: 2, bind: bindNullIf}, true
	case "if":
		return scalar{arity: 3, bind: bindIf}, true
	case "align": // a cast to the type of its second argument
		return scalar{arity: 2, bind: bindCoalesce}, true
	case dialect.CastFunction:
		return scalar{arity: 2, bind: bindCast}, true
	case "largeint literal":
		return unary(largeint, nil, parseLargeint), true
	case "sleep":
		f := unary(types.Boolean, bigint, sleep)
		f.volatile = true
		return f, true
	case "to_bitmap":
		return scalar{arity: 1, bind: bindToBitmap, volatile: true}, true
	case "bitmap_count":
		return unary(bigint, bitmapType, func(_ *sql.Context, v any) (any, error) { return v.(bitmap.Set).Count(), nil }), true
	case "bitmap_to_base64":
		return unary(text, bitmapType, bitmapToBase64), true
	}
	return scalar{}, name == "in"
}

// unary is a function of one argument that keeps NULL. A nil type takes any argument.
func unary(result, argument sql.Type, f func(*sql.Context, any) (any, error)) scalar {
	return scalar{arity: 1, bind: func(ctx *sql.Context, args []sql.Expression) (sql.Type, evaluator, error) {
		if argument != nil && !commonType(args[0].Type(ctx)).Equals(argument) {
			return nil, nil, errWrongType
		}
		return result, onValue(args[0], f), nil
	}}
}

var errWrongType = errors.New("can not find the compatibility function signature")

func onValue(arg sql.Expression, f func(*sql.Context, any) (any, error)) evaluator {
	return func(ctx *sql.Context, row sql.Row) (any, error) {
		v, err := eval(ctx, arg, row)
		if err != nil || v == nil {
			return nil, err
		}
		return f(ctx, v)
	}
}

// fold combines the arguments from the left. Any NULL makes the result NULL.
func fold(args []sql.Expression, combine func(a, b any) any) evaluator {
	return func(ctx *sql.Context, row sql.Row) (result any, _ error) {
		for i, arg := range args {
			v, err := eval(ctx, arg, row)
			if err != nil || v == nil {
				return nil, err
			}
			if i > 0 {
				v = combine(result, v)
			}
			result = v
		}
		return result, nil
	}
}

func compare(operator string) binder {
	accepts := comparisons[operator]
	return func(ctx *sql.Context, args []sql.Expression) (sql.Type, evaluator, error) {
		return types.Boolean, fold(args, func(a, b any) any {
			order := value.Compare(a, b)
			return order < 0 && accepts.less || order == 0 && accepts.equal || order > 0 && accepts.greater
		}), checkComparable(typesOf(ctx, args)...)
	}
}

// arithmetic wraps on overflow, as Doris does: at 64 bits unless an operand is wider.
func arithmetic(narrow func(a, b int64) any, wide func(result, a, b *apd.Decimal) (apd.Condition, error)) scalar {
	return scalar{arity: 2, bind: func(ctx *sql.Context, args []sql.Expression) (sql.Type, evaluator, error) {
		result := commonType(append(typesOf(ctx, args), bigint)...)
		switch {
		case result == bigint:
			return result, fold(args, func(a, b any) any { return narrow(a.(int64), b.(int64)) }), nil
		case !types.IsDecimal(result):
			return nil, nil, errWrongType
		}
		whole := result.Equals(largeint)
		return result, fold(args, func(a, b any) any {
			d := new(apd.Decimal)
			if _, err := wide(d, value.Decimal(a), value.Decimal(b)); err != nil {
				return nil // division by zero
			}
			d.Negative = d.Negative && !d.IsZero()
			if whole {
				return value.Wrap128(d)
			}
			return d
		}), nil
	}}
}

func byNonZero(divide func(a, b int64) int64) func(a, b int64) any {
	return func(a, b int64) any {
		if b == 0 {
			return nil
		}
		return divide(a, b)
	}
}

func extreme(sign int) binder {
	return func(ctx *sql.Context, args []sql.Expression) (sql.Type, evaluator, error) {
		all := typesOf(ctx, args)
		result := commonType(all...)
		widen := widener(result)
		return result, fold(args, func(a, b any) any { return widen(further(sign, a, b)) }), checkComparable(all...)
	}
}

// further returns the greater value if sign is positive, and else the lesser.
func further(sign int, a, b any) any {
	if value.Compare(b, a)*sign > 0 {
		return b
	}
	return a
}

func bindCoalesce(ctx *sql.Context, args []sql.Expression) (sql.Type, evaluator, error) {
	result := commonType(typesOf(ctx, args)...)
	widen := widener(result)
	return result, func(ctx *sql.Context, row sql.Row) (any, error) {
		for _, arg := range args {
			if v, err := eval(ctx, arg, row); err != nil || v != nil {
				return widen(v), err
			}
		}
		return nil, nil
	}, nil
}

func bindNullIf(ctx *sql.Context, args []sql.Expression) (sql.Type, evaluator, error) {
	return commonType(args[0].Type(ctx)), func(ctx *sql.Context, row sql.Row) (any, error) {
		a, errA := eval(ctx, args[0], row)
		b, errB := eval(ctx, args[1], row)
		if value.Compare(a, b) == 0 {
			a = nil
		}
		return a, errors.Join(errA, errB)
	}, checkComparable(typesOf(ctx, args)...)
}

func bindIf(ctx *sql.Context, args []sql.Expression) (sql.Type, evaluator, error) {
	result := commonType(typesOf(ctx, args[1:])...)
	widen := widener(result)
	return result, func(ctx *sql.Context, row sql.Row) (any, error) {
		holds, err := isTrue(ctx, args[0], row)
		if err != nil {
			return nil, err
		}
		chosen := args[2]
		if holds {
			chosen = args[1]
		}
		v, err := eval(ctx, chosen, row)
		return widen(v), err
	}, nil
}

func isTrue(ctx *sql.Context, condition sql.Expression, row sql.Row) (bool, error) {
	v, err := eval(ctx, condition, row)
	return v != nil && value.Compare(v, int64(0)) != 0, err
}

func bindCast(_ *sql.Context, args []sql.Expression) (sql.Type, evaluator, error) {
	name, _ := constantOf(args[1])
	to, ok := store.TypeNamed(value.Text(name))
	if !ok {
		return nil, nil, fmt.Errorf("the stand-in has no type %v", name)
	}
	return libraryType(to), onValue(args[0], func(_ *sql.Context, v any) (any, error) {
		if to.Bits == 0 {
			return value.Text(v), nil
		}
		return value.Integer(v, to.Bits), nil
	}), nil
}

func parseLargeint(_ *sql.Context, digits any) (any, error) {
	if n := value.Integer(digits, 128); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("number out of range: %v", digits)
}

func sleep(ctx *sql.Context, seconds any) (any, error) {
	select {
	case <-time.After(time.Duration(seconds.(int64)) * time.Second):
		return true, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// bindToBitmap gives an empty bitmap, silently, for what is no uint64.
func bindToBitmap(_ *sql.Context, args []sql.Expression) (sql.Type, evaluator, error) {
	return bitmapType, func(ctx *sql.Context, row sql.Row) (any, error) {
		v, err := eval(ctx, args[0], row)
		set := bitmap.Set{}
		if member, notMember := strconv.ParseUint(value.Text(v), 10, 64); notMember == nil {
			set.Add(member)
		}
		return set, err
	}, nil
}

func bitmapToBase64(ctx *sql.Context, set any) (any, error) {
	encoded, err := set.(bitmap.Set).Encode(statementOf(ctx).session.engine.release.BitmapForm())
	return base64.StdEncoding.EncodeToString(encoded), err
}
