// Package value holds the values of the stand-in and their exact order.
//
// A value is nil, an int64 (TINYINT to BIGINT), a *apd.Decimal (LARGEINT and
// DECIMAL), a float64 (DOUBLE) or a string. Values are never changed in place.
package value

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// Normal maps the many Go types of the SQL engine to the few of this package.
func Normal(v any) any {
	switch v := v.(type) {
	case bool:
		if v {
			return int64(1)
		}
		return int64(0)
	case int:
		return int64(v)
	case int8:
		return int64(v)
	case int16:
		return int64(v)
	case int32:
		return int64(v)
	case uint8:
		return int64(v)
	case uint16:
		return int64(v)
	case uint32:
		return int64(v)
	case uint64:
		return Unsigned(v)
	case []byte:
		return string(v)
	}
	return v
}

// Unsigned returns n as a LARGEINT.
func Unsigned(n uint64) *apd.Decimal {
	d := new(apd.Decimal)
	d.Coeff.SetUint64(n)
	return d
}

// Decimal returns a number as a decimal, and anything else as zero.
func Decimal(v any) *apd.Decimal {
	switch v := v.(type) {
	case *apd.Decimal:
		return v
	case int64:
		return apd.New(v, 0)
	case float64:
		if d, err := new(apd.Decimal).SetFloat64(v); err == nil {
			return d
		}
	}
	return new(apd.Decimal)
}

// Compare orders NULL first, numbers exactly and strings by their bytes.
func Compare(a, b any) int {
	switch a := a.(type) {
	case int64:
		if b, ok := b.(int64); ok {
			return cmp.Compare(a, b)
		}
	case string:
		if b, ok := b.(string); ok {
			return strings.Compare(a, b)
		}
	case nil:
		if b == nil {
			return 0
		}
		return -1
	}
	if b == nil {
		return 1
	}
	return Decimal(a).Cmp(Decimal(b))
}

// AppendText appends a value that is not NULL as a client would read it.
func AppendText(dst []byte, v any) []byte {
	switch v := v.(type) {
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case string:
		return append(dst, v...)
	case *apd.Decimal:
		return v.Append(dst, 'f')
	}
	return fmt.Append(dst, v)
}

// Text returns a value that is not NULL as a client would read it.
func Text(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	return string(AppendText(nil, v))
}

// Integer converts v to a signed integer of the given width: an int64 up to 64
// bits and a decimal above. It drops a fraction, and gives nil for a string
// that is no integer and for a number that does not fit.
func Integer(v any, bits int) any {
	switch n := v.(type) {
	case nil:
		return nil
	case int64:
		if bits > 64 {
			return apd.New(n, 0)
		}
		if high := n >> (bits - 1); high != 0 && high != -1 {
			return nil
		}
		return v
	case string:
		n = strings.TrimSpace(n)
		if small, err := strconv.ParseInt(n, 10, 64); err == nil {
			return Integer(small, bits)
		}
		large, ok := new(apd.BigInt).SetString(n, 10)
		if !ok {
			return nil
		}
		v = apd.NewWithBigInt(large, 0)
	}
	d := Decimal(v)
	if d.Exponent != 0 {
		whole := new(apd.Decimal)
		d.Modf(whole, nil)
		return Integer(whole.Text('f'), bits)
	}
	if bits > 64 {
		if Wrap128(d).Cmp(d) != 0 {
			return nil
		}
		return d
	}
	small, err := d.Int64()
	if err != nil {
		return nil
	}
	return Integer(small, bits)
}

// Wrap128 reduces a whole number to 128 bits in two's complement, as an
// overflow of LARGEINT does in Doris.
func Wrap128(d *apd.Decimal) *apd.Decimal {
	if d.Coeff.BitLen() < 128 {
		return d
	}
	n := d.Coeff.MathBigInt()
	if d.Negative {
		n.Neg(n)
	}
	half := new(big.Int).Lsh(big.NewInt(1), 127)
	n.Add(n, half).Mod(n, new(big.Int).Lsh(half, 1)).Sub(n, half)
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(n), 0)
}
