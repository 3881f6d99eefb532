// Package envelope reads messages that hold a table's rows: flat JSON, and the
// change envelopes of Canal, Debezium and Maxwell.
package envelope

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

// Format is a kind of message.
type Format string

// The formats.
const (
	Flat     Format = "json"
	Canal    Format = "canal"
	Debezium Format = "debezium"
	Maxwell  Format = "maxwell"
)

// OnTruncate is what a truncate of a mapped table does. The zero value stops the source.
type OnTruncate string

// The choices.
const (
	Stop   OnTruncate = "stop"
	Apply  OnTruncate = "apply"  // empty the table's dimension in all items
	Reject OnTruncate = "reject" // keep the members, and the message as a dead letter
)

// Mapping says where a row keeps each field of an event. A column is a key, in
// any letter case, or a path such as "coupon.id".
type Mapping struct {
	// Table is "table" or "database.table", and may hold * and ?. Flat messages have none.
	Table     string
	Columns   [adapter.NumFields]string
	Constants [adapter.NumFields]string
	// Attrs gives the column of each attribute. With it and no member, a row is an item.
	Attrs map[string]string
	// Values translates, by column, a value into what roster calls it. "*" stands for any other but null.
	Values map[string]map[string]string
	// Base64 are the columns that Debezium writes as bytes, where no schema says so.
	Base64     []string
	OnTruncate OnTruncate
}

func (m *Mapping) has(f adapter.Field) bool {
	return m.Columns[f] != "" && m.Columns[f] != adapter.Ignore || m.Constants[f] != ""
}

func (m *Mapping) holdsItems() bool { return m.Attrs != nil && !m.has(adapter.Member) }

// Check reports why the mapping cannot work.
func (m *Mapping) Check() error {
	if _, err := roster.ParseOp([]byte(m.Constants[adapter.Op])); err != nil {
		return fmt.Errorf("the op is %w", err)
	}
	for f := range adapter.NumFields {
		if m.Columns[f] != "" && m.Constants[f] != "" {
			return fmt.Errorf("the %s is given both as a column and as a constant", f)
		}
	}
	_, patternErr := path.Match(m.Table, "")
	switch {
	case m.Table == "":
		return nil
	case patternErr != nil:
		return patternErr
	case !m.has(adapter.Item):
		return errors.New("item must name a column")
	case m.has(adapter.Member) == (m.Attrs != nil):
		return errors.New("give member for a table of members, or attrs for a table of items; not both")
	case m.has(adapter.Seq) || m.has(adapter.Time):
		return errors.New("changes are ordered by the envelope's time and their offset, so seq and time cannot be mapped")
	case m.OnTruncate == Apply && (m.holdsItems() || m.Columns[adapter.Dim] != "" || !strings.Contains(m.Table, ".") || strings.ContainsAny(m.Table, "*?[")):
		return errors.New("truncate: apply empties a dimension, so it needs one table of members, named in full as database.table, with a constant dimension")
	}
	return nil
}

// MayFeed reports whether the mapping can put members in a dimension.
func (m *Mapping) MayFeed(dim string) bool {
	byColumn := m.Constants[adapter.Dim] == "" && (m.has(adapter.Dim) || m.Table == "" && m.Columns[adapter.Dim] == "")
	return !m.holdsItems() && (byColumn || m.Dim() == dim)
}

// Dim returns the dimension of a mapping that has no column for it.
func (m *Mapping) Dim() string { return cmp.Or(m.Constants[adapter.Dim], roster.DefaultDim) }

// covers reports whether the mapping is for a table. Postgres has a schema between
// database and table, and either may be named.
func (m *Mapping) covers(t tableName) bool {
	for _, name := range []string{t.table, t.database + "." + t.table, t.schema + "." + t.table} {
		pattern := strings.ToLower(m.Table)
		if found, _ := path.Match(pattern, strings.ToLower(name)); found && strings.Count(pattern, ".") == strings.Count(name, ".") {
			return true
		}
	}
	return false
}

type tableName struct{ database, schema, table string }

func (t tableName) String() string { return t.database + "." + t.table }
