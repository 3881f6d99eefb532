package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/roster/roster"
)

// ErrTooManyMembers is the cause of rejecting an event past the limit.
var ErrTooManyMembers = fmt.Errorf("more than the limit of %d members in one event; spread them over several", roster.MaxMembersPerEvent)

// members reads a row's members into the event. One bad member rejects the row:
// a replace that lacked it would remove it.
func (m *Mapper) members(row int, d *dimension) error {
	cells := m.memberCells(row)
	if len(m.table.MemberEnds) == 0 && cells[0] > roster.MaxID && cells[0] != Absent {
		text := bytes.TrimSpace(m.table.Columns[Member].Bytes(cells[0]))
		if len(text) > 0 && (m.layout.List || !d.isString && text[0] == '[') {
			list, err := m.splitList(text, d)
			if err != nil {
				return m.bad(Member, cells[0], err)
			}
			cells = list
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

// splitList reads a list that is written in one cell.
func (m *Mapper) splitList(text []byte, d *dimension) (cells []Cell, err error) {
	column := &m.table.Columns[Member]
	if text[0] == '[' {
		if d.isString {
			var list []string
			if json.Unmarshal(text, &list) != nil {
				return nil, errors.New("not a JSON list of strings")
			}
			for _, member := range list {
				cells = append(cells, column.Text([]byte(member)))
			}
			return cells, nil
		}
		var closed bool
		if text, closed = bytes.CutSuffix(text[1:], []byte("]")); !closed {
			return nil, errors.New("a list that lacks its closing bracket")
		}
	}
	parts := bytes.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || r == '|' || r == ' ' && !d.isString })
	if m.columns.ListSeparator != "" {
		parts = bytes.SplitSeq(text, []byte(m.columns.ListSeparator))
	}
	for part := range parts {
		if part = bytes.TrimSpace(part); !d.isString {
			part = bytes.Trim(part, `"'`)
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
