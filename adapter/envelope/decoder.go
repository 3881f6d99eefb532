package envelope

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/valyala/fastjson"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

// maxTables bounds the table names whose mappings a decoder remembers.
const maxTables = 10_000

// Decoder implements adapter.MessageDecoder.
type Decoder struct {
	format   Format
	mappings []Mapping
	unmapped func(table string)

	parser, keys fastjson.Parser
	tables       map[tableName][]*Mapping
	rows         rowWriter
}

// NewDecoder returns a decoder. Flat messages have one mapping. unmapped is told
// of each table that the decoder begins to skip.
func NewDecoder(format Format, mappings []Mapping, unmapped func(table string)) *Decoder {
	return &Decoder{format: format, mappings: mappings, unmapped: unmapped, tables: map[tableName][]*Mapping{}}
}

type action uint8

const (
	skip action = iota
	insert
	update
	remove
	truncate
	drop // the table, or some of its partitions
)

// change is what an envelope says, in any of the formats.
type change struct {
	action action
	table  tableName
	time   time.Time
	// rows are as they are afterwards, or for a removal as they were. For an
	// update, old has at least the columns that differed.
	rows, old []*fastjson.Value
	schema    *fastjson.Value
}

// Decode implements adapter.MessageDecoder.
func (d *Decoder) Decode(t *adapter.Table, key, value []byte, line uint64) (e adapter.Envelope, err error) {
	if len(bytes.TrimSpace(value)) == 0 {
		return e, nil
	}
	message, err := d.parser.ParseBytes(value)
	if err != nil {
		return e, fmt.Errorf("not valid JSON: %.200s", err.Error())
	}
	if isNull(message) {
		return e, nil
	}
	if message.Type() != fastjson.TypeObject {
		return e, errors.New("not a JSON object")
	}
	d.rows.start(t, line)
	var c change
	switch d.format {
	case Flat:
		return e, d.rows.flat(&d.mappings[0], message)
	case Canal:
		c, err = canal(message)
	case Debezium:
		c, err = debezium(message)
	case Maxwell:
		c, err = maxwell(message)
	}
	if err != nil || c.action == skip {
		return e, err
	}
	e.Time, _ = roster.ClockSeq(c.time) // one out of range counts as none
	d.rows.schema = c.schema
	for _, m := range d.mappingsOf(c.table) {
		switch {
		case c.action == drop:
			err = fmt.Errorf("table %s has lost rows to DDL, and their members were kept; load what is left of it with --replace", c.table)
		case c.action != truncate:
			err = cmp.Or(err, d.apply(m, &c, key))
		case m.OnTruncate == Reject:
			err = fmt.Errorf("table %s was truncated, and its members were kept", c.table)
		case m.OnTruncate == Apply:
			e.Emptied = append(e.Emptied, m.Dim())
		default:
			return e, roster.Inputf("table %s %w; set the table's truncate to apply or to reject, and start again", c.table, adapter.ErrTruncated)
		}
	}
	return e, err
}

func (d *Decoder) mappingsOf(table tableName) []*Mapping {
	found, known := d.tables[table]
	if known {
		return found
	}
	for i := range d.mappings {
		if d.mappings[i].covers(table) {
			found = append(found, &d.mappings[i])
		}
	}
	if len(d.tables) < maxTables {
		if d.tables[table] = found; found == nil {
			d.unmapped(table.String())
		}
	}
	return found
}

var errNoOldRow = errors.New("the message lacks the row as it was, so what it replaced cannot be removed; " +
	"set binlog_row_image=FULL or REPLICA IDENTITY FULL, and load the table again")

// apply writes the removals of all old keys before any new row, since one
// statement may move a row to the key that another has left.
func (d *Decoder) apply(m *Mapping, c *change, key []byte) (err error) {
	if len(c.rows) == 0 || slices.ContainsFunc(c.rows, isNull) {
		if c.action == remove {
			return errNoOldRow
		}
		return errors.New("the message has no row")
	}
	for i, row := range c.rows {
		switch {
		case c.action == remove:
			err = cmp.Or(err, d.rows.deleted(m, image{row}, c.table.schema == ""))
		case c.action != update:
		case i >= len(c.old) || isNull(c.old[i]):
			if d.format == Debezium && !d.keyIsFixed(m, key) {
				err = cmp.Or(err, errNoOldRow)
			}
		case d.rows.keyChanged(m, c.old[i], row):
			err = cmp.Or(err, d.rows.gone(m, image{c.old[i], row}))
		}
	}
	for _, row := range c.rows {
		if c.action != remove {
			err = cmp.Or(err, d.rows.present(m, image{row}))
		}
	}
	return err
}

// keyIsFixed reports whether the mapped key lies within the table's primary key,
// which Debezium puts in the message's key and never changes in an update.
func (d *Decoder) keyIsFixed(m *Mapping, key []byte) bool {
	primary, err := d.keys.ParseBytes(key)
	if err != nil {
		return m.holdsItems()
	}
	primary = payloadOf(primary)
	return !slices.ContainsFunc(m.Columns[:adapter.Dim+1], func(column string) bool { return column != "" && lookUp(primary, column) == nil })
}

func isNull(v *fastjson.Value) bool { return v == nil || v.Type() == fastjson.TypeNull }
