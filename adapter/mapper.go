package adapter

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/roster/roster"
)

// Rules are what a dataset accepts.
type Rules struct {
	Schema roster.Schema
	// Closed rejects dimensions that Schema lacks.
	Closed bool
	// MemberType is the type of every dimension met. Default: as in Schema, else Int.
	MemberType roster.Type
	// Streaming rejects a row that brings a dimension too many. In a file that
	// fails the load, as it more likely has the wrong column.
	Streaming bool
	Horizon   Horizon
}

// Ranking says how the rows of one source get their order.
type Ranking struct {
	Field Field  // Seq, Time, or Unmapped if the source has neither
	Seq   uint64 // for rows with no time of their own
	Base  uint64 // a row's position is this plus its line
}

// Mapper makes events of tables. It is for one goroutine.
type Mapper struct {
	// Dims are the dimensions of the events made so far.
	Dims map[string]roster.Type
	// HighestSeq is the highest Seq of the events made so far.
	HighestSeq uint64

	columns *Columns
	rules   Rules
	times   roster.TimeParser

	table   *Table
	layout  *Layout
	ranking Ranking
	batch   *roster.Batch
	event   roster.Event
	dims    map[string]*dimension
	newDims int // of dims, those that the schema lacks
	lastDim *dimension
}

type dimension struct {
	name     string
	isString bool
	used     bool
	index    int // in the current batch, or -1
}

// NewMapper returns a mapper for one dataset.
func NewMapper(columns *Columns, rules Rules) *Mapper {
	return &Mapper{
		Dims: map[string]roster.Type{}, columns: columns, rules: rules, dims: map[string]*dimension{},
		times: roster.TimeParser{Zone: cmp.Or(columns.Zone, time.UTC)},
	}
}

// cellError is why one row is rejected. Other errors fail the whole load.
type cellError struct {
	field Field
	value []byte
	cause error
}

func (e *cellError) Error() string { return e.cause.Error() }

func (m *Mapper) bad(f Field, cell Cell, cause error) error {
	return &cellError{f, m.table.Columns[f].Bytes(cell), cause}
}

// Map appends a table's rows to batch, each as an event or as a reject, and
// returns how many became events. The batch refers to the table's text.
func (m *Mapper) Map(t *Table, layout *Layout, ranking Ranking, batch *roster.Batch) (landed uint64, err error) {
	m.table, m.layout, m.ranking, m.batch = t, layout, ranking, batch
	for _, d := range m.dims {
		d.index = -1
	}
	m.fillConstants()
	for _, fault := range t.Faults {
		m.reject(fault.Place, roster.Reject{Cause: fault.Cause})
	}
	for row := 0; row < len(t.Places); row++ {
		plain := m.mapPlainRows(row)
		landed += uint64(plain)
		if row += plain; row == len(t.Places) {
			break
		}
		names := len(batch.Names)
		err := m.mapRow(row)
		if err == nil {
			landed++
			continue
		}
		bad, ok := errors.AsType[*cellError](err)
		if !ok {
			return 0, fmt.Errorf("%s:%d: %w", layout.Source, t.Places[row].Line, err)
		}
		batch.Names = batch.Names[:names]
		m.reject(t.Places[row], roster.Reject{
			Column: cmp.Or(layout.Names[bad.field], bad.field.String()), Value: string(bad.value), Cause: bad.cause.Error(), Row: m.describe(row),
		})
	}
	return landed, nil
}

func (m *Mapper) fillConstants() {
	for f, value := range m.layout.Constants {
		if value == nil {
			continue
		}
		if Field(f) == Member {
			m.table.MemberEnds = m.table.MemberEnds[:0]
		}
		c := &m.table.Columns[f]
		c.Reset()
		c.Cells = appendRepeated(c.Cells, c.Parse(value), len(m.table.Places))
	}
}

func (m *Mapper) reject(place Place, r roster.Reject) {
	r.Source, r.Line, r.Position = m.layout.Source, place.Line, m.ranking.Base+place.Line
	if m.table.Raw != nil {
		r.Row = string(bytes.TrimRight(m.table.Raw[place.Start:place.End], "\r\n"))
	}
	m.batch.Rejects = append(m.batch.Rejects, r)
}

// describe spells out a row that has no text of its own.
func (m *Mapper) describe(row int) string {
	var parts []string
	for f := range NumFields {
		if m.table.Raw != nil || !m.layout.Has(f) {
			continue
		}
		cells := []Cell{m.cell(f, row)}
		if f == Member {
			cells = m.memberCells(row)
		}
		texts := make([][]byte, len(cells))
		for i, cell := range cells {
			texts[i] = m.table.Columns[f].Bytes(cell)
		}
		parts = append(parts, fmt.Sprintf("%s=%s", m.layout.Names[f], bytes.Join(texts, []byte("|"))))
	}
	return strings.Join(parts, " ")
}

func (m *Mapper) cell(f Field, row int) Cell {
	if cells := m.table.Columns[f].Cells; row < len(cells) {
		return cells[row]
	}
	return Absent
}

func (m *Mapper) memberCells(row int) []Cell {
	cells, ends := m.table.Columns[Member].Cells, m.table.MemberEnds
	switch {
	case len(ends) == 0 && len(cells) == 0:
		return []Cell{Absent}
	case len(ends) == 0:
		return cells[row : row+1]
	case row == 0:
		return cells[:ends[0]]
	}
	return cells[ends[row-1]:ends[row]]
}

func (m *Mapper) mapRow(row int) (err error) {
	e := &m.event
	*e = roster.Event{Members: e.Members[:0]}
	if e.Item, err = m.id(Item, m.cell(Item, row), "", m.rules.Schema.Items == roster.String); err != nil {
		return err
	}
	cell := m.cell(Op, row)
	if e.Op, err = roster.ParseOp(m.table.Columns[Op].Bytes(cell)); err != nil {
		return m.bad(Op, cell, err)
	}
	if err = m.rank(row); err != nil {
		return err
	}
	if err = m.checkUnused(row); err != nil {
		return err
	}
	var d *dimension
	switch e.Op {
	case roster.Set:
		cell = m.cell(Attrs, row)
		if e.Attrs, err = roster.ParseAttrs(m.table.Columns[Attrs].Bytes(cell)); err != nil {
			return m.bad(Attrs, cell, err)
		}
	case roster.Delete:
	default:
		if d, err = m.dimension(m.cell(Dim, row)); err != nil {
			return err
		}
		if err = m.members(row, d); err != nil {
			return err
		}
		e.Dim = d.name
	}
	if err = m.checkAge(); err != nil {
		return err
	}
	if d != nil {
		m.use(d)
	}
	m.batch.Append(e)
	m.HighestSeq = max(m.HighestSeq, e.Seq)
	return nil
}

// checkUnused rejects a field that the row's op would pass over. Its writer
// meant something else, and with a delete would lose the whole item.
func (m *Mapper) checkUnused(row int) error {
	op := m.event.Op
	refuse := func(f Field, advice string, cells ...Cell) error {
		for _, cell := range cells {
			text := bytes.TrimSpace(m.table.Columns[f].Bytes(cell))
			if len(text) > 0 && m.columns.Constants[f] == "" && (f != Dim || string(text) != roster.DefaultDim) {
				return m.bad(f, cell, fmt.Errorf("given with op %s, %s", op, advice))
			}
		}
		return nil
	}
	if op == roster.Set {
		return refuse(Member, "which takes only attributes; add members in an event of their own", m.memberCells(row)...)
	}
	err := refuse(Attrs, "which takes no attributes; use op set in an event of its own", m.cell(Attrs, row))
	if op != roster.Delete {
		return err
	}
	return cmp.Or(err,
		refuse(Member, "which drops the whole item; use remove, or leave the member out", m.memberCells(row)...),
		refuse(Dim, "which drops every dimension; use replace with no members, or leave the dim out", m.cell(Dim, row)))
}

func (m *Mapper) rank(row int) (err error) {
	e, seq, at := &m.event, m.cell(Seq, row), m.cell(Time, row)
	if m.ranking.Field == Seq {
		e.Seq, err = m.id(Seq, seq, "", false)
		return err
	}
	if seq != Absent && at == Absent {
		return m.bad(Seq, seq, errors.New("a counter among rows that have none; a dataset cannot mix counters and the clock"))
	}
	e.Seq, e.Position = m.ranking.Seq, m.ranking.Base+m.table.Places[row].Line
	if at == Absent {
		if len(m.table.Times) > 0 {
			e.Seq = m.table.Times[row]
		}
		return nil
	}
	if m.ranking.Field != Time {
		return m.bad(Time, at, errors.New("a time among rows that have none"))
	}
	var t time.Time
	if at > roster.MaxID {
		t, err = m.times.Parse(string(m.table.Columns[Time].Bytes(at)))
	} else {
		t, err = m.times.FromNumber(int64(at))
	}
	if err == nil {
		e.Seq, err = roster.ClockSeq(t)
	}
	if err != nil {
		return m.bad(Time, at, err)
	}
	return nil
}

// id reads a cell as an id, and notes the name of a string.
func (m *Mapper) id(f Field, cell Cell, dim string, isString bool) (id uint64, err error) {
	if cell <= roster.MaxID && !isString {
		return cell, nil
	}
	if cell == Absent {
		return 0, m.bad(f, cell, errors.New("missing"))
	}
	text := m.table.Columns[f].Bytes(cell)
	if !isString {
		id, err = roster.ParseID(text)
	} else if err = roster.CheckString(text); err == nil {
		id = roster.StringID(text)
		m.batch.Names = append(m.batch.Names, roster.Name{Dim: dim, ID: id, Text: text})
	}
	if err != nil {
		return 0, m.bad(f, cell, err)
	}
	return id, nil
}

func (m *Mapper) dimension(cell Cell) (*dimension, error) {
	text := bytes.TrimSpace(m.table.Columns[Dim].Bytes(cell))
	if len(text) == 0 {
		text = []byte(roster.DefaultDim)
	}
	if d := m.dims[string(text)]; d != nil {
		return d, nil
	}
	name := string(text)
	known := m.rules.Schema.TypeOf(name)
	if err := roster.CheckDim(name); err != nil {
		return nil, m.bad(Dim, cell, err)
	}
	if m.rules.Closed && known == "" {
		return nil, &cellError{Dim, text, fmt.Errorf("not among the dataset's dimensions, %s", quoteAll(m.rules.Schema.DimNames()))}
	}
	d := &dimension{name: name, isString: cmp.Or(m.rules.MemberType, known) == roster.String, index: -1}
	var err error
	if m.rules.Schema.Dims[name] != d.typeOf() {
		_, err = m.rules.Schema.Extend(roster.Schema{Dims: map[string]roster.Type{name: d.typeOf()}})
		if m.newDims++; err == nil && len(m.rules.Schema.Dims)+m.newDims > roster.MaxDims {
			err = roster.ErrTooManyDims
		}
	}
	if err != nil && m.rules.Streaming {
		return nil, m.bad(Dim, cell, err)
	}
	if err != nil {
		return nil, err
	}
	m.dims[name] = d
	return d, nil
}

func (d *dimension) typeOf() roster.Type {
	if d.isString {
		return roster.String
	}
	return roster.Int
}

// use notes the dimension of an event that lands.
func (m *Mapper) use(d *dimension) {
	if !d.used {
		d.used, m.Dims[d.name] = true, d.typeOf()
	}
	if m.lastDim = d; d.index < 0 {
		d.index = int(m.batch.DimIndex(d.name))
	}
}
