package dialect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/roster/roster/standin/internal/store"
)

// The statements.
type (
	// Select is a query in MySQL's syntax.
	Select struct{ Query string }
	// Insert writes the rows of its queries: one SELECT, or one for each row of VALUES.
	Insert struct {
		TableName
		Label   string
		Columns []string
		Queries []string
	}
	// Delete removes the rows that Query finds.
	Delete struct {
		TableName
		Query string
		// LongestList is the size of the longest IN list.
		LongestList int
	}
	// Set changes session variables.
	Set struct{ Variables map[string]string }
	// Kill cancels the query with a trace id or, without one, that of a connection.
	Kill struct {
		TraceID    string
		Connection int
	}
	// Create makes a database, or a table if it has a Table.
	Create struct {
		TableName
		IfNotExists bool
		Definition  store.Definition
	}
	// Drop removes a database, or a table if it has a Table.
	Drop struct {
		TableName
		IfExists bool
	}
	// CreateWorkloadGroup makes a workload group. Its properties limit nothing.
	CreateWorkloadGroup struct {
		Name        string
		IfNotExists bool
	}
	// ShowWorkloadGroups lists the workload groups.
	ShowWorkloadGroups struct{}
)

// Parse returns one of the statements above and the variables of its SET_VAR
// hints. It replaces @@name by what variable returns.
func Parse(text string, variable func(name string) (string, error)) (statement any, hinted map[string]string, err error) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, nil, err
	}
	hinted = map[string]string{}
	for _, t := range tokens {
		if t.kind == hint {
			if err := parseHint(t.text, hinted); err != nil {
				return nil, nil, err
			}
		}
	}
	tokens = slices.DeleteFunc(tokens, func(t token) bool { return t.kind == hint })
	if n := len(tokens); n > 0 && tokens[n-1].is(";") {
		tokens = tokens[:n-1]
	}
	p := &parser{tokens: tokens, variable: variable}
	statement = p.statement()
	return statement, hinted, p.finish()
}

func (p *parser) finish() error {
	if p.peek().kind != end {
		p.fail("<EOF>")
	}
	return p.err
}

func parseHint(body string, variables map[string]string) error {
	tokens, err := tokenize(body)
	if err != nil {
		return err
	}
	p := &parser{tokens: tokens}
	p.expect("SET_VAR")
	p.list(func() { p.assignment(variables) })
	return p.finish()
}

func (p *parser) assignment(variables map[string]string) {
	name := strings.ToLower(p.setting())
	p.expect("=")
	variables[name] = p.setting()
}

func (p *parser) statement() any {
	switch first := p.peek(); {
	case first.is("SELECT") || first.is("WITH") || first.is("("):
		return Select{p.query()}
	case p.accept("INSERT", "INTO"):
		return p.insert()
	case p.accept("DELETE", "FROM"):
		return p.delete()
	case p.accept("SET", "NAMES"):
		p.setting() // Doris ignores it too
		return Set{}
	case p.accept("SET"):
		set := Set{map[string]string{}}
		p.commaSeparated(func() { p.accept("SESSION"); p.assignment(set.Variables) })
		return set
	case p.accept("KILL", "QUERY"):
		if p.peek().kind == quotedText {
			return Kill{TraceID: p.next().text}
		}
		return Kill{Connection: p.integer()}
	case p.accept("CREATE", "DATABASE"):
		create := Create{IfNotExists: p.accept("IF", "NOT", "EXISTS")}
		create.Database = p.name()
		return create
	case p.accept("CREATE", "TABLE"):
		return Create{IfNotExists: p.accept("IF", "NOT", "EXISTS"), TableName: p.tableName(), Definition: p.definition()}
	case p.accept("CREATE", "WORKLOAD", "GROUP"):
		create := CreateWorkloadGroup{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.setting()}
		p.properties()
		return create
	case p.accept("DROP", "DATABASE"):
		drop := Drop{IfExists: p.accept("IF", "EXISTS"), TableName: TableName{Database: p.name()}}
		p.accept("FORCE")
		return drop
	case p.accept("DROP", "TABLE"):
		drop := Drop{IfExists: p.accept("IF", "EXISTS"), TableName: p.tableName()}
		p.accept("FORCE")
		return drop
	case p.accept("SHOW", "WORKLOAD", "GROUPS"):
		return ShowWorkloadGroups{}
	}
	p.fail("a statement that the stand-in knows")
	return nil
}

func (p *parser) integer() int {
	n, err := strconv.Atoi(p.take(number, "a number"))
	if err != nil {
		p.stop(err)
	}
	return n
}

func (p *parser) insert() Insert {
	insert := Insert{TableName: p.tableName()}
	if p.accept("WITH", "LABEL") {
		insert.Label = p.name()
	}
	if p.peek().is("(") {
		insert.Columns = p.names()
	}
	if !p.accept("VALUES") {
		insert.Queries = []string{p.query()}
		return insert
	}
	p.commaSeparated(func() {
		p.expect("(")
		insert.Queries = append(insert.Queries, "SELECT "+p.query())
		p.expect(")")
	})
	return insert
}

// delete takes only what Doris takes on every table model: columns compared
// with constants, joined by AND.
func (p *parser) delete() Delete {
	del := Delete{TableName: p.tableName()}
	p.expect("WHERE")
	condition := parser{tokens: p.tokens, variable: p.variable}
	for more := true; more; more = p.accept("AND") {
		p.name()
		switch {
		case p.accept("IN") || p.accept("NOT", "IN"):
			size := 0
			p.list(func() { p.setting(); size++ })
			del.LongestList = max(del.LongestList, size)
		case p.accept("IS", "NULL") || p.accept("IS", "NOT", "NULL"):
		case p.accept("<", "=") || p.accept(">", "=") || p.accept("!", "=") || p.accept("<", ">"),
			p.accept("=") || p.accept("<") || p.accept(">"):
			p.setting()
		default:
			p.fail("a comparison with a constant")
		}
	}
	del.Query = "SELECT * FROM " + del.Quoted() + " WHERE " + condition.query()
	return del
}

func (p *parser) definition() (def store.Definition) {
	p.list(func() {
		if !p.accept("INDEX") {
			def.Columns = append(def.Columns, p.column())
			return
		}
		p.name()
		def.Indexed = append(def.Indexed, p.names()...)
		p.expect("USING", "INVERTED")
		p.properties()
	})
	p.accept("ENGINE", "=", "OLAP")
	if def.Unique = p.accept("UNIQUE", "KEY"); !def.Unique {
		p.expect("DUPLICATE", "KEY")
	}
	def.Keys = p.names()
	p.comment()
	p.expect("DISTRIBUTED", "BY")
	if !p.accept("RANDOM") {
		p.expect("HASH")
		def.Buckets = p.names()
	}
	if p.accept("BUCKETS") && !p.accept("AUTO") && p.integer() == 0 {
		p.fail("more than 0 buckets")
	}
	def.Properties = p.properties()
	return def
}

func (p *parser) column() store.Column {
	column := store.Column{Name: p.name()}
	typeName := p.take(word, "a type")
	var known bool
	if column.Type, known = store.TypeNamed(typeName); !known {
		p.stop(fmt.Errorf("the stand-in has no type %s", typeName))
	}
	if column.Type.Bytes == store.MaxVarchar && p.accept("(") {
		if column.Type.Bytes = p.integer(); column.Type.Bytes < 1 || column.Type.Bytes > store.MaxVarchar {
			p.stop(fmt.Errorf("VARCHAR size must be from 1 to %d: %d", store.MaxVarchar, column.Type.Bytes))
		}
		p.expect(")")
	}
	column.NotNull = !p.accept("NULL") && p.accept("NOT", "NULL")
	if p.accept("DEFAULT") && !p.accept("NULL") {
		column.Default = p.setting()
	}
	p.comment()
	return column
}

func (p *parser) comment() {
	if p.accept("COMMENT") {
		p.take(quotedText, "a comment")
	}
}

// LoadColumns is the columns header of a Stream Load.
type LoadColumns struct {
	Fields []string // the fields of a line
	// Derived names the columns that are set to Constants.
	Derived   []string
	Constants []any
}

// ParseLoadColumns parses names and name=constant pairs.
func ParseLoadColumns(header string) (columns LoadColumns, err error) {
	tokens, err := tokenize(header)
	if err != nil || len(tokens) == 0 {
		return columns, err
	}
	p := &parser{tokens: tokens}
	p.commaSeparated(func() {
		name := p.name()
		if !p.accept("=") {
			columns.Fields = append(columns.Fields, name)
			return
		}
		if t := p.peek(); t.kind == word || t.kind == quotedName {
			p.fail("a constant, the only expression that the stand-in takes here")
		}
		columns.Derived, columns.Constants = append(columns.Derived, name), append(columns.Constants, p.setting())
	})
	return columns, p.finish()
}
