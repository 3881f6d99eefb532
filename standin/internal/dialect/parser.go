package dialect

import (
	"fmt"
	"slices"
	"strings"
)

// reserved holds those of Doris's reserved words that look like names.
var reserved = strings.Fields("KEY KEYS LOAD VALUES SET ADD DELETE LIST RANGE ROW ROWS INDEX PARTITION TABLET CURRENT FULL SYNC")

// parser reads tokens. After its first error it sees only the end.
type parser struct {
	tokens   []token
	variable func(name string) (string, error)
	err      error
}

func (p *parser) peek() token {
	if len(p.tokens) == 0 {
		return token{kind: end, raw: "<EOF>"}
	}
	return p.tokens[0]
}

func (p *parser) next() token {
	t := p.peek()
	if t.kind != end {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) stop(err error) {
	if p.err == nil {
		p.err = err
	}
	p.tokens = nil
}

func (p *parser) fail(expected string) {
	p.stop(fmt.Errorf("syntax error: mismatched input '%.40s' expecting %s", p.peek().raw, expected))
}

// accept takes the given keywords and symbols if they all come next.
func (p *parser) accept(texts ...string) bool {
	if len(p.tokens) < len(texts) || !slices.EqualFunc(p.tokens[:len(texts)], texts, token.is) {
		return false
	}
	p.tokens = p.tokens[len(texts):]
	return true
}

func (p *parser) expect(texts ...string) {
	if !p.accept(texts...) {
		p.fail(strings.Join(texts, " "))
	}
}

func (p *parser) take(k kind, description string) string {
	if p.peek().kind != k {
		p.fail(description)
	}
	return p.next().text
}

func (p *parser) name() string {
	if t := p.peek(); t.kind == word && !slices.ContainsFunc(reserved, t.is) {
		return p.next().text
	}
	return p.take(quotedName, "a name")
}

// setting reads a constant: text, a number or a bare word.
func (p *parser) setting() string {
	if p.accept("-") {
		return "-" + p.take(number, "a number")
	}
	if k := p.peek().kind; k == end || k == symbol {
		p.fail("a value")
	}
	return p.next().text
}

func (p *parser) commaSeparated(item func()) {
	for item(); p.accept(","); {
		item()
	}
}

func (p *parser) list(item func()) {
	p.expect("(")
	p.commaSeparated(item)
	p.expect(")")
}

func (p *parser) names() (names []string) {
	p.list(func() { names = append(names, p.name()) })
	return names
}

func (p *parser) properties() map[string]string {
	properties := map[string]string{}
	if p.accept("PROPERTIES") {
		p.list(func() {
			name := p.take(quotedText, "a property")
			p.expect("=")
			properties[name] = p.setting()
		})
	}
	return properties
}

// TableName is a table with its database.
type TableName struct{ Database, Table string }

func (p *parser) tableName() TableName {
	database := p.name()
	if !p.accept(".") {
		p.fail("a database before the table name")
	}
	return TableName{database, p.name()}
}

// Quoted returns the name as SQL.
func (n TableName) Quoted() string {
	quote := func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
	return quote(n.Database) + "." + quote(n.Table)
}

// CastFunction replaces CAST, whose types MySQL's grammar lacks. It takes a
// value and the name of a type.
const CastFunction = "doris_cast"

// query translates tokens to MySQL's syntax, up to the end or an unmatched ")".
func (p *parser) query() string {
	var out strings.Builder
	var isCast []bool // for each open parenthesis
	for t := p.peek(); t.kind != end && (len(isCast) > 0 || !t.is(")")); t = p.peek() {
		if t.spaced {
			out.WriteByte(' ')
		}
		switch {
		case p.accept("CAST", "("):
			isCast = append(isCast, true)
			out.WriteString(CastFunction + "(")
		case len(isCast) > 0 && isCast[len(isCast)-1] && p.accept("AS"):
			out.WriteString(", '" + p.take(word, "a type") + "'")
		case p.accept("@", "@"):
			setting, err := p.variable(strings.ToLower(p.name()))
			if err != nil {
				p.stop(err)
			}
			out.WriteString("'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(setting) + "'")
		default:
			if t.is("(") {
				isCast = append(isCast, false)
			} else if t.is(")") {
				isCast = isCast[:len(isCast)-1]
			}
			out.WriteString(p.next().raw)
		}
	}
	return out.String()
}
