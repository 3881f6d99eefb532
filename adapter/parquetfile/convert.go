package parquetfile

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

// converter appends a cell for each value of a page that is not null. Whatever
// is not a plain id becomes text that outlives the page, and is then judged by
// the rules for text.
type converter func(to *adapter.Column, page parquet.Page)

func converterFor(t parquet.Type, f adapter.Field, zone *time.Location) converter {
	var logical format.LogicalTypeValue
	if l := t.LogicalType(); l != nil {
		logical = l.Value
	}
	unsigned := false
	switch l := logical.(type) {
	case *format.IntType:
		unsigned = !l.IsSigned
	case *format.DecimalType:
		if l.Scale != 0 || t.Kind() != parquet.Int64 && t.Kind() != parquet.Int32 {
			return eachValue(func(to *adapter.Column, v parquet.Value) adapter.Cell { return to.Parse(decimalText(v, l.Scale)) })
		}
	case *format.UUIDType:
		return eachValue(func(to *adapter.Column, v parquet.Value) adapter.Cell {
			return to.Text([]byte(uuid.UUID(v.ByteArray()).String()))
		})
	case *format.DateType:
		return eachTime(f, zone, func(v parquet.Value) time.Time { return time.Unix(int64(v.Int32())*86400, 0) })
	case *format.TimestampType:
		if l.IsAdjustedToUTC {
			zone = nil
		}
		perSecond := int64(time.Second / l.Unit.Value.Duration())
		return eachTime(f, zone, func(v parquet.Value) time.Time {
			return time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*(1e9/perSecond))
		})
	}
	switch t.Kind() {
	case parquet.Int64:
		return func(to *adapter.Column, page parquet.Page) { appendInt64s(to, page, unsigned) }
	case parquet.Int32:
		return func(to *adapter.Column, page parquet.Page) { appendInt32s(to, page, unsigned) }
	case parquet.ByteArray:
		return appendByteArrays
	case parquet.Int96:
		return eachTime(f, nil, func(v parquet.Value) time.Time {
			const julianDayOf1970 = 2440588
			parts := v.Int96()
			return time.Unix((int64(int32(parts[2]))-julianDayOf1970)*86400, int64(parts[1])<<32|int64(parts[0]))
		})
	case parquet.Float:
		return eachValue(func(to *adapter.Column, v parquet.Value) adapter.Cell {
			return floatCell(to, float64(v.Float()), 1<<24)
		})
	case parquet.Double:
		return eachValue(func(to *adapter.Column, v parquet.Value) adapter.Cell {
			return floatCell(to, v.Double(), roster.ExactFloatLimit)
		})
	}
	return eachValue(func(to *adapter.Column, v parquet.Value) adapter.Cell { return to.Parse([]byte(v.String())) })
}

func appendInt64s(to *adapter.Column, page parquet.Page, unsigned bool) {
	data := page.Data()
	to.Cells = append(to.Cells, data.Uint64()...)
	for i, cell := range to.Cells {
		if cell > roster.MaxID && unsigned {
			to.Cells[i] = to.Text(strconv.AppendUint(nil, cell, 10))
		} else if cell > roster.MaxID {
			to.Cells[i] = to.Text(strconv.AppendInt(nil, int64(cell), 10))
		}
	}
}

func appendInt32s(to *adapter.Column, page parquet.Page, unsigned bool) {
	data := page.Data()
	for _, value := range data.Int32() {
		cell := adapter.Cell(uint32(value))
		if value < 0 && !unsigned {
			cell = to.Text(strconv.AppendInt(nil, int64(value), 10))
		}
		to.Cells = append(to.Cells, cell)
	}
}

func appendByteArrays(to *adapter.Column, page parquet.Page) {
	data := page.Data()
	text, offsets := data.ByteArray()
	text = bytes.Clone(text)
	for i := 1; i < len(offsets); i++ {
		to.Cells = append(to.Cells, to.Parse(text[offsets[i-1]:offsets[i]]))
	}
}

func eachValue(cell func(*adapter.Column, parquet.Value) adapter.Cell) converter {
	return func(to *adapter.Column, page parquet.Page) {
		var values [256]parquet.Value
		for reader := page.Values(); ; {
			n, err := reader.ReadValues(values[:])
			for _, v := range values[:n] {
				if !v.IsNull() {
					to.Cells = append(to.Cells, cell(to, v))
				}
			}
			if err != nil { // the page is in memory, so this is its end
				return
			}
		}
	}
}

// eachTime reads times. With a zone, they are wall-clock times in it.
func eachTime(f adapter.Field, zone *time.Location, read func(parquet.Value) time.Time) converter {
	zone = cmp.Or(zone, time.UTC)
	return eachValue(func(to *adapter.Column, v parquet.Value) adapter.Cell {
		t := read(v).UTC()
		if zone != time.UTC {
			t = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
		}
		if nanos, err := roster.ClockSeq(t); err == nil && f == adapter.Time && nanos >= roster.NanosFrom {
			return nanos
		}
		return to.Text(t.AppendFormat(nil, time.RFC3339Nano))
	})
}

// floatCell accepts a whole number that the float must have held exactly.
func floatCell(to *adapter.Column, value, exactBelow float64) adapter.Cell {
	switch {
	case value != math.Trunc(value) || value < 0:
		return to.Text(strconv.AppendFloat(nil, value, 'f', -1, 64))
	case value >= exactBelow:
		return to.Text(strconv.AppendFloat(nil, value, 'e', -1, 64))
	}
	return adapter.Cell(value)
}

func decimalText(v parquet.Value, scale int32) []byte {
	unscaled := new(big.Int)
	switch v.Kind() {
	case parquet.Int32:
		unscaled.SetInt64(int64(v.Int32()))
	case parquet.Int64:
		unscaled.SetInt64(v.Int64())
	default: // big-endian two's complement
		raw := v.ByteArray()
		if unscaled.SetBytes(raw); len(raw) > 0 && raw[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
	}
	scale = min(max(scale, 0), 100)
	value := new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
	if value.IsInt() {
		scale = 0
	}
	return []byte(value.FloatString(int(scale)))
}
