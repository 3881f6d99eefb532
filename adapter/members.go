package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/roster/roster"
)

// ErrTooManyMembers is the cause of rejecting an event past the limit.
var ErrTooManyMembers = fmt.Errorf("more than the limit of %d members in one event; spread them over several", roster.MaxMembersPerEvent)

// members reads a row's members into the event. One bad member rejects the row:
// a replace that lacked it would remove it.
func (m *Mapper) members(row int, d *dimension) error {
	cells := m.memberCells(row)
	inOneCell := len(m.table.MemberEnds) == 0
	m.event.Spread = inOneCell && !m.layout.List
	if inOneCell && cells[0] > roster.MaxID && cells[0] != Absent {
		text := bytes.TrimSpace(m.table.Columns[Member].Bytes(cells[0]))
		if len(text) > 0 && (m.layout.List || !d.isString && text[0] == '[') {
			list, err := m.splitList(text, d)
			if err != nil {
				return m.bad(Member, cells[0], err)
			}
			cells, m.event.Spread = list, false
		}
	}
	if len(cells) > roster.MaxMembersPerEvent {
		return &cellError{field: Member, cause: ErrTooManyMembers}
	}
	for _, cell := range cells {
		id, err := m.id(Member, cell, d.name, d.isString)
		if err != nil {
			return err
		}
		m.event.Members = append(m.event.Members, id)
	}
	return nil
}

// splitList reads a list that is written in one cell: bare, as JSON, or in
// brackets as Python, DuckDB and PostgreSQL print it.
func (m *Mapper) splitList(text []byte, d *dimension) (cells []Cell, err error) {
	column := &m.table.Columns[Member]
	var list []string
	if d.isString && text[0] == '[' && json.Unmarshal(text, &list) == nil {
		for _, member := range list {
			cells = append(cells, column.Text([]byte(member)))
		}
		return cells, nil
	}
	separators := ",;|"
	bracket := strings.IndexByte("[{", text[0])
	bracketed := bracket >= 0
	if bracketed {
		if text[len(text)-1] != "]}"[bracket] {
			return nil, errors.New("a list that lacks its closing bracket")
		}
		if text = text[1 : len(text)-1]; d.isString {
			separators = ","
		}
	}
	parts := bytes.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) || r == ' ' && !d.isString })
	if m.columns.ListSeparator != "" {
		parts = bytes.SplitSeq(text, []byte(m.columns.ListSeparator))
	}
	for part := range parts {
		if part = bytes.TrimSpace(part); bracketed && len(part) > 0 && (part[0] == '"' || part[0] == '\'') {
			if len(part) < 2 || part[len(part)-1] != part[0] || bytes.IndexByte(part, '\\') >= 0 {
				return nil, errors.New("a list with commas or escapes inside its quotes; write it as a JSON array")
			}
			part = part[1 : len(part)-1]
		}
		if len(part) > 0 {
			cells = append(cells, column.Parse(part))
		}
		if len(cells) > roster.MaxMembersPerEvent {
			return nil, ErrTooManyMembers
		}
	}
	return cells, nil
}
