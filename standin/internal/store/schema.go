package store

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/roster/roster/standin/internal/value"
)

// DeleteSign is the hidden column that marks a row of a unique table as deleted.
const DeleteSign = "__DORIS_DELETE_SIGN__"

// Type is the type of a column: an integer of Bits, or text of up to Bytes.
type Type struct {
	Bits  int
	Bytes int
}

const (
	// MaxVarchar is the largest length of a VARCHAR.
	MaxVarchar = 65533
	// MaxString is the size limit of a STRING.
	MaxString = 1 << 20
)

// TypeNamed returns the type of a name without a length.
func TypeNamed(name string) (Type, bool) {
	switch strings.ToUpper(name) {
	case "TINYINT":
		return Type{Bits: 8}, true
	case "SMALLINT":
		return Type{Bits: 16}, true
	case "INT", "INTEGER":
		return Type{Bits: 32}, true
	case "BIGINT":
		return Type{Bits: 64}, true
	case "LARGEINT":
		return Type{Bits: 128}, true
	case "VARCHAR":
		return Type{Bytes: MaxVarchar}, true
	case "STRING", "TEXT":
		return Type{Bytes: MaxString}, true
	}
	return Type{}, false
}

// Column is one column of a table.
type Column struct {
	Name    string
	Type    Type
	NotNull bool
	Default any
}

// convert makes v fit the column. Unless strict, it loses data silently as
// Doris does: a long string is cut and a bad number becomes NULL.
func (c *Column) convert(v any, strict bool) (any, error) {
	if v != nil && c.Type.Bits > 0 {
		number := value.Integer(v, c.Type.Bits)
		if number == nil && strict {
			return nil, fmt.Errorf("column(%s) value is incorrect while strict mode is true, src value is %.40s", c.Name, value.Text(v))
		}
		v = number
	} else if v != nil {
		text := value.Text(v)
		if len(text) > c.Type.Bytes {
			if strict {
				return nil, fmt.Errorf("column_name[%s], the length of input is too long than schema. schema length: %d; actual length: %d", c.Name, c.Type.Bytes, len(text))
			}
			end := c.Type.Bytes
			for end > 0 && !utf8.RuneStart(text[end]) {
				end--
			}
			text = text[:end]
		}
		v = text
	}
	if v == nil && c.NotNull {
		return nil, fmt.Errorf("column(%s) values is null while columns is not nullable", c.Name)
	}
	return v, nil
}

// Definition is a table as CREATE TABLE gives it.
type Definition struct {
	Columns    []Column
	Unique     bool
	Keys       []string
	Buckets    []string // the hash columns
	Indexed    []string
	Properties map[string]string
}

// Schema is a definition that has passed Doris's rules.
type Schema struct {
	Columns  []Column
	Unique   bool
	keys     int // the number of leading columns that are the key
	sequence int // the sequence column, or -1
}

func (s *Schema) position(name string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// NewSchema checks a definition.
func NewSchema(def Definition) (*Schema, error) {
	s := &Schema{Columns: def.Columns, Unique: def.Unique, keys: len(def.Keys), sequence: -1}
	for i, c := range s.Columns {
		if s.position(c.Name) != i {
			return nil, fmt.Errorf("duplicate column name '%s'", c.Name)
		}
	}
	for _, name := range slices.Concat(def.Keys, def.Buckets, def.Indexed) {
		if s.position(name) < 0 {
			return nil, fmt.Errorf("column[%s] doesn't exist", name)
		}
	}
	for i, name := range def.Keys {
		if s.position(name) != i {
			return nil, Errorf("Key columns should be a ordered prefix of the schema. KeyColumns[%d] (starts from zero) is %s", i, name)
		}
		if s.Columns[i].Type.Bytes == MaxString {
			return nil, Errorf("String Type should not be used in key column[%s]", name)
		}
	}
	if s.Unique && len(def.Buckets) == 0 {
		return nil, Errorf("Create unique keys table should not contain random distribution desc")
	}
	for _, name := range def.Buckets {
		if s.Unique && s.position(name) >= s.keys {
			return nil, Errorf("Distribution column[%s] is not key column", name)
		}
	}
	return s, s.applyProperties(def.Properties)
}

func (s *Schema) applyProperties(properties map[string]string) error {
	replicas := 3
	for name, setting := range properties {
		switch name {
		case "replication_num":
			replicas, _ = strconv.Atoi(setting) // what is no number fails below
		case "enable_unique_key_merge_on_write":
			if !s.Unique {
				return Errorf("%s property only support unique key table", name)
			}
			if setting != "true" {
				return errors.New("the stand-in has no merge-on-read tables")
			}
		case "function_column.sequence_col":
			s.sequence = s.position(setting)
			switch {
			case !s.Unique:
				return Errorf("sequence column only support UNIQUE_KEYS")
			case s.sequence < 0:
				return Errorf("The specified sequence column[%s] not exists", setting)
			case s.Columns[s.sequence].Type.Bits == 0:
				return Errorf("Sequence type only support integer types and date types")
			}
		case "bloom_filter_columns":
			for column := range strings.SplitSeq(setting, ",") {
				if i := s.position(strings.TrimSpace(column)); i < 0 || s.Columns[i].Type.Bits == 8 {
					return Errorf("Column %s does not exist or is not supported in bloom filter index", column)
				}
			}
		case "compression", "light_schema_change", "compaction_policy", "estimate_partition_size":
			// These change how Doris stores rows, not which rows it returns.
		default:
			return Errorf("Unknown properties: {%s=%s}", name, setting)
		}
	}
	if replicas != 1 {
		return Errorf("replication num should be less than the number of available backends. replication num is %d, available backend num is 1", replicas)
	}
	return nil
}

// Layout turns the fields of a load or an INSERT into rows of a table.
type Layout struct {
	schema  *Schema
	fields  int
	sources []int // for each column its field, or -1
	sign    int   // the field of the delete sign, or -1
	// Unknown lists the fields that are no columns. A load skips them; an INSERT fails.
	Unknown []string
}

// Layout maps the named fields to columns. No names means all columns in order.
func (s *Schema) Layout(names []string) (*Layout, error) {
	if len(names) == 0 {
		names = s.Names()
	}
	l := &Layout{schema: s, fields: len(names), sign: -1, sources: slices.Repeat([]int{-1}, len(s.Columns))}
	for field, name := range names {
		switch column := s.position(name); {
		case s.Unique && strings.EqualFold(name, DeleteSign):
			l.sign = field
		case column < 0:
			l.Unknown = append(l.Unknown, name)
		case l.sources[column] >= 0:
			return nil, Errorf("Duplicate column: %s", name)
		default:
			l.sources[column] = field
		}
	}
	for i, c := range s.Columns {
		switch {
		case l.sources[i] >= 0:
		case i == s.sequence:
			return nil, Errorf("Table has sequence column, need to specify the sequence column")
		case c.NotNull && c.Default == nil:
			return nil, Errorf("Column has no default value. column: %s", c.Name)
		}
	}
	return l, nil
}

// Names returns the names of the columns.
func (s *Schema) Names() []string {
	names := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		names[i] = c.Name
	}
	return names
}

// Fields returns the number of fields that a row must have.
func (l *Layout) Fields() int { return l.fields }

// Row converts one field for each name. An error is the reason to filter the row out.
func (l *Layout) Row(fields []any, strict bool) (Row, error) {
	row := Row{Values: make([]any, len(l.sources))}
	for i, source := range l.sources {
		column := &l.schema.Columns[i]
		v := column.Default
		if source >= 0 {
			v = fields[source]
		}
		var err error
		if row.Values[i], err = column.convert(v, strict); err != nil {
			return Row{}, err
		}
	}
	if l.sign >= 0 {
		sign, ok := value.Integer(fields[l.sign], 8).(int64)
		if !ok {
			return Row{}, fmt.Errorf("column(%s) value is incorrect", DeleteSign)
		}
		row.Deleted = sign != 0
	}
	return row, nil
}
