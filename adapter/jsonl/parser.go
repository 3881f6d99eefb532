package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

var (
	errBlank  = errors.New("blank")
	errSyntax = errors.New("not a valid JSON object")
	errDepth  = fmt.Errorf("nested deeper than the limit of %d levels", roster.MaxNesting)
)

// maxKeys bounds the keys whose spelling a parser remembers.
const maxKeys = 64

// parser reads the top level of an object without allocating, and leaves
// escapes and nested values to encoding/json. Numbers stay digits throughout.
type parser struct {
	text []byte
	at   int
	// keys are those of the line before, by place; most lines repeat them.
	keys []key
	row  [adapter.NumFields]adapter.Cell
	seen uint // a bit per field
}

type key struct {
	spelling []byte // from after the comma or brace to the start of the value
	field    adapter.Field
}

// parse reads a line. Members go straight into the table; appendRow adds the rest.
func (p *parser) parse(t *adapter.Table, columns *adapter.Columns, line []byte) error {
	p.text, p.at, p.seen = line, 0, 0
	if p.peek(); p.at == len(line) {
		return errBlank
	}
	if !p.take('{') {
		return p.syntax()
	}
	for i, more := 0, !p.closes('}'); more; i++ {
		f, err := p.key(i, columns)
		if err == nil {
			err = p.value(t, f)
		}
		if err != nil {
			return err
		}
		if more = p.take(','); !more && !p.take('}') {
			return p.syntax()
		}
	}
	if p.peek(); p.at < len(line) {
		return p.syntax()
	}
	return nil
}

// appendRow adds a line to the table, unless it cannot be read.
func (p *parser) appendRow(t *adapter.Table, columns *adapter.Columns, line []byte, place adapter.Place) error {
	members := &t.Columns[adapter.Member]
	had := len(members.Cells)
	if err := p.parse(t, columns, line); err != nil {
		members.Cells = members.Cells[:had]
		return err
	}
	t.AppendRow(place, &p.row, p.seen)
	return nil
}

func (p *parser) syntax() error {
	if p.at >= len(p.text) {
		return fmt.Errorf("%w: it ends early", errSyntax)
	}
	return fmt.Errorf("%w: unexpected %.10q at byte %d", errSyntax, p.text[p.at:], p.at+1)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

func (p *parser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

// closes is take, but leaves white space for a key's remembered spelling.
func (p *parser) closes(c byte) bool {
	at := p.at
	if p.take(c) {
		return true
	}
	p.at = at
	return false
}

func (p *parser) key(place int, columns *adapter.Columns) (adapter.Field, error) {
	rest := p.text[p.at:]
	for i := range p.keys {
		if i += place; i >= len(p.keys) {
			i %= len(p.keys)
		}
		if k := &p.keys[i]; bytes.HasPrefix(rest, k.spelling) {
			p.at += len(k.spelling)
			return k.field, nil
		}
	}
	start := p.at
	name, err := p.string()
	if err != nil {
		return 0, err
	}
	if !p.take(':') {
		return 0, p.syntax()
	}
	f := columns.FieldOf(string(name))
	if len(p.keys) < maxKeys {
		p.keys = append(p.keys, key{bytes.Clone(p.text[start:p.at]), f})
	}
	return f, nil
}

func (p *parser) string() ([]byte, error) {
	if !p.take('"') {
		return nil, p.syntax()
	}
	text, start, escaped := p.text, p.at, false
	for at := start; at < len(text) && text[at] >= ' '; at++ {
		switch text[at] {
		case '\\':
			escaped = true
			at++
		case '"':
			if !escaped {
				p.at = at + 1
				return text[start:at], nil
			}
			var unescaped string
			if json.Unmarshal(text[start-1:at+1], &unescaped) != nil {
				return nil, p.syntax()
			}
			p.at = at + 1
			return []byte(unescaped), nil
		}
	}
	return nil, fmt.Errorf("%w: the string at byte %d is not closed, or holds a control character", errSyntax, start)
}

func (p *parser) value(t *adapter.Table, f adapter.Field) error {
	if f == adapter.Unmapped {
		_, err := p.any()
		return err
	}
	column := &t.Columns[f]
	var cell adapter.Cell
	var err error
	switch c := p.peek(); {
	case c == 'n':
		_, err = p.any()
		return err // null is as if the key were absent
	case p.seen&(1<<f) != 0:
		return fmt.Errorf("the %s is given twice", f)
	case c == '[' && f == adapter.Member:
		p.seen |= 1 << f
		return p.list(column)
	case c == '{' && f == adapter.Attrs:
		var object []byte
		object, err = p.any()
		cell = column.Text(object)
	default:
		cell, err = p.scalar(column, f)
	}
	if p.seen, p.row[f] = p.seen|1<<f, cell; f == adapter.Member {
		column.Cells = append(column.Cells, cell)
	}
	return err
}

func (p *parser) list(column *adapter.Column) error {
	if p.at++; p.take(']') {
		return nil
	}
	for range roster.MaxMembersPerEvent {
		cell, err := p.scalar(column, adapter.Member)
		if err != nil {
			return err
		}
		if column.Cells = append(column.Cells, cell); p.take(']') {
			return nil
		}
		if !p.take(',') {
			return p.syntax()
		}
	}
	return adapter.ErrTooManyMembers
}

func (p *parser) scalar(column *adapter.Column, f adapter.Field) (adapter.Cell, error) {
	c := p.peek()
	if c == '"' {
		text, err := p.string()
		return column.Parse(text), err
	}
	if number, ok := p.wholeNumber(); ok {
		return number, nil
	}
	text, err := p.any()
	if err == nil && c != '-' && c-'0' > 9 {
		err = fmt.Errorf("the %s is %.40s, not a number or a string", f, text)
	}
	return column.Text(text), err
}

func (p *parser) wholeNumber() (uint64, bool) {
	number, n := adapter.LeadingNumber(p.text[p.at:])
	if end := p.at + n; n == 0 || end < len(p.text) && (p.text[end] == '.' || p.text[end]|0x20 == 'e') {
		return 0, false
	}
	p.at += n
	return number, true
}

// any returns the text of a value of any type.
func (p *parser) any() ([]byte, error) {
	c, start := p.peek(), p.at
	if c == '"' {
		return p.string()
	}
	if _, ok := p.wholeNumber(); ok {
		return p.text[start:p.at], nil
	}
scan:
	for depth := 0; p.at < len(p.text); {
		switch p.text[p.at] {
		case '"':
			if _, err := p.string(); err != nil {
				return nil, err
			}
			continue
		case '{', '[':
			if depth++; depth >= roster.MaxNesting {
				return nil, errDepth
			}
		case '}', ']':
			if depth--; depth < 0 {
				break scan
			}
		case ',':
			if depth == 0 {
				break scan
			}
		}
		p.at++
	}
	text := bytes.TrimRight(p.text[start:p.at], " \t\r\n")
	if !json.Valid(text) {
		p.at = start
		return nil, p.syntax()
	}
	return text, nil
}
