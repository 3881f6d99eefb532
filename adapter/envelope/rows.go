package envelope

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

// image is a row. A column that the first value lacks is taken from the second.
type image [2]*fastjson.Value

func (r image) get(column string) *fastjson.Value {
	if v := lookUp(r[0], column); v != nil || r[1] == nil {
		return v
	}
	return lookUp(r[1], column)
}

// lookUp returns nil for a column that is absent, which differs from null.
func lookUp(row *fastjson.Value, column string) (found *fastjson.Value) {
	object := row.GetObject()
	if object == nil || column == "" || column == adapter.Ignore {
		return nil
	}
	if found = object.Get(column); found != nil {
		return found
	}
	object.Visit(func(key []byte, v *fastjson.Value) {
		if len(key) == len(column) && strings.EqualFold(string(key), column) {
			found = v
		}
	})
	if outer, inner, nested := strings.Cut(column, "."); found == nil && nested {
		return lookUp(lookUp(row, outer), inner)
	}
	return found
}

// rowWriter turns the rows of one message after another into a table's.
type rowWriter struct {
	table       *adapter.Table
	first, line uint64
	schema      *fastjson.Value
	arena       []byte // the text of the table's cells; the parser reuses its own
}

func (w *rowWriter) start(t *adapter.Table, line uint64) {
	if w.table, w.first, w.line, w.schema = t, line, line, nil; len(t.Places) == 0 {
		w.arena = w.arena[:0]
	}
}

// flat writes a message that is one event. Fields default to their own names.
func (w *rowWriter) flat(m *Mapping, message *fastjson.Value) error {
	own := *m
	for f := range adapter.NumFields {
		if own.Columns[f] == "" && own.Constants[f] == "" && (f != adapter.Member || !m.holdsItems()) {
			own.Columns[f] = f.String()
		}
	}
	if m.Columns[adapter.Member] == "" && own.Columns[adapter.Member] != "" && message.Exists("members") {
		own.Columns[adapter.Member] = "members"
	}
	op, err := w.field(&own, image{message}, adapter.Op)
	if len(op) == 0 && m.holdsItems() {
		op = []byte(roster.Set.String())
	}
	if err == nil && len(op) == 0 && m.has(adapter.Op) {
		err = fmt.Errorf("the column %q, which has the op, is missing", m.Columns[adapter.Op])
	}
	if err != nil {
		return err
	}
	return w.write(&own, image{message}, op)
}

// present writes a table's row that exists. Its op column may say that it counts as removed.
func (w *rowWriter) present(m *Mapping, row image) error {
	if linked, err := isLinked(m, row); !linked {
		return err
	}
	word, err := w.field(m, row, adapter.Op)
	if err != nil {
		return err
	}
	op, err := roster.ParseOp(word)
	switch {
	case err != nil || len(word) == 0 && m.has(adapter.Op) && row.get(m.Columns[adapter.Op]) == nil:
		return fmt.Errorf("the column %q is missing, or its value %.40q is not mapped to add or remove", m.Columns[adapter.Op], word)
	case op == roster.Remove || op == roster.Delete:
		return w.gone(m, row)
	case m.holdsItems():
		op = roster.Set
	}
	return w.write(m, row, []byte(op.String()))
}

// isLinked is false for a row with null as its item or member. Like a foreign key
// that is not set, it stands for no pair.
func isLinked(m *Mapping, row image) (bool, error) {
	linked := true
	for _, column := range m.Columns[:adapter.Member+1] {
		switch v := row.get(column); {
		case column == "":
		case v == nil:
			return false, fmt.Errorf("the column %q is missing", column)
		case isNull(v) && m.Values[column]["null"] == "":
			linked = false
		}
	}
	return linked, nil
}

// deleted writes a row that has left its table. A null in its key may only mean
// that Postgres logs no whole rows.
func (w *rowWriter) deleted(m *Mapping, row image, wholeRows bool) error {
	if linked, err := isLinked(m, row); !linked && err == nil && !wholeRows {
		return errNoOldRow
	}
	return w.gone(m, row)
}

func (w *rowWriter) gone(m *Mapping, row image) error {
	if linked, err := isLinked(m, row); !linked {
		return err
	}
	if m.holdsItems() {
		return w.write(m, row, []byte(roster.Delete.String()))
	}
	return w.write(m, row, []byte(roster.Remove.String()))
}

func (w *rowWriter) keyChanged(m *Mapping, old, row *fastjson.Value) bool {
	return slices.ContainsFunc(m.Columns[:adapter.Dim+1], func(column string) bool {
		was, is := lookUp(old, column), lookUp(row, column)
		return was != nil && (is == nil || !bytes.Equal(was.MarshalTo(nil), is.MarshalTo(nil)))
	})
}

func (w *rowWriter) write(m *Mapping, row image, op []byte) (err error) {
	if w.line++; w.line-w.first > adapter.MaxMessageRows {
		return fmt.Errorf("more than the limit of %d rows in one message", adapter.MaxMessageRows)
	}
	t := w.table
	members, had := &t.Columns[adapter.Member], len(t.Columns[adapter.Member].Cells)
	var cells [adapter.NumFields]adapter.Cell
	var given uint
	for f := range adapter.NumFields {
		value, failure := op, error(nil)
		switch list := row.get(m.Columns[f]); {
		case f == adapter.Op:
		case f == adapter.Attrs && m.Attrs != nil:
			if value = nil; bytes.EqualFold(op, []byte(roster.Set.String())) {
				value, failure = w.attrs(m, row)
			}
		case f == adapter.Member && list != nil && list.Type() == fastjson.TypeArray:
			for _, member := range list.GetArray() {
				value, failure = w.text(m, m.Columns[f], member)
				members.Cells, err = append(members.Cells, members.Parse(value)), cmp.Or(err, failure)
			}
			given |= 1 << f
			continue
		case f == adapter.Dim && m.Table != "" && m.Columns[f] != "" && isNull(list):
			failure = fmt.Errorf("the column %q, which has the dimension, is missing or null", m.Columns[f])
		default:
			value, failure = w.valueOf(m, f, list)
		}
		if err = cmp.Or(err, failure); value != nil {
			if cells[f], given = t.Columns[f].Parse(value), given|1<<f; f == adapter.Member {
				members.Cells = append(members.Cells, cells[f])
			}
		}
	}
	if err != nil {
		members.Cells = members.Cells[:had]
		return err
	}
	t.AppendRow(adapter.Place{Line: w.line}, &cells, given)
	return nil
}

func (w *rowWriter) field(m *Mapping, row image, f adapter.Field) ([]byte, error) {
	return w.valueOf(m, f, row.get(m.Columns[f]))
}

func (w *rowWriter) valueOf(m *Mapping, f adapter.Field, v *fastjson.Value) ([]byte, error) {
	if m.Constants[f] != "" {
		return w.keep(append(w.arena, m.Constants[f]...)), nil
	}
	if f != adapter.Attrs && v != nil && (v.Type() == fastjson.TypeObject || v.Type() == fastjson.TypeArray) {
		return nil, fmt.Errorf("the column %q is %s, not a number or a string", m.Columns[f], v.Type())
	}
	return w.text(m, m.Columns[f], v)
}

// keep takes the arena with more text appended, and returns that text.
func (w *rowWriter) keep(arena []byte) []byte {
	start := len(w.arena)
	if w.arena = arena; len(arena) == start {
		return []byte{}
	}
	return arena[start:len(arena):len(arena)]
}

// text returns a value as the mapping spells it; nil for null. Numbers stay digits.
func (w *rowWriter) text(m *Mapping, column string, v *fastjson.Value) (value []byte, err error) {
	if v == nil {
		return nil, nil
	}
	if v.Type() != fastjson.TypeString {
		value = w.keep(v.MarshalTo(w.arena))
	} else if scale, found := decimalScale(w.schema, column); found || slices.Contains(m.Base64, column) {
		value, err = decimal(v.GetStringBytes(), scale)
	} else {
		value = w.keep(append(w.arena, v.GetStringBytes()...))
	}
	translated, found := m.Values[column][string(value)]
	if !found && !isNull(v) {
		translated, found = m.Values[column]["*"]
	}
	if found {
		return w.keep(append(w.arena, translated...)), nil
	}
	if isNull(v) {
		return nil, nil
	}
	return value, err
}

// decimal reads Kafka Connect's form: the unscaled value in two's complement.
func decimal(encoded []byte, scale string) ([]byte, error) {
	raw, err := base64.StdEncoding.AppendDecode(nil, encoded)
	digits, _ := strconv.Atoi(scale) // none is 0
	if err != nil || len(raw) == 0 || len(raw) > 64 || digits < 0 || digits > 100 {
		return nil, fmt.Errorf("%.40q is not a decimal in base64", encoded)
	}
	n := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	value := new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil))
	if value.IsInt() {
		digits = 0
	}
	return []byte(value.FloatString(digits)), nil
}

func (w *rowWriter) attrs(m *Mapping, row image) ([]byte, error) {
	attrs := map[string]any{}
	for name, column := range m.Attrs {
		v := row.get(column)
		if v == nil && m.Table != "" { // a set replaces all attributes, and would drop a pause
			return nil, fmt.Errorf("the column %q, which has the attribute %s, is missing", column, name)
		}
		value, err := w.text(m, column, v)
		switch {
		case err != nil:
			return nil, err
		case value == nil, bytes.HasPrefix(value, []byte("0000-00-00")): // MySQL's date that is none
		case name == "group" && json.Valid(value), v.Type() != fastjson.TypeString && bytes.Equal(value, v.MarshalTo(nil)):
			attrs[name] = json.RawMessage(value)
		default:
			attrs[name] = string(value)
		}
	}
	return json.Marshal(attrs)
}
