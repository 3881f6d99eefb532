package doris

import (
	"embed"
	"fmt"
	"math/big"
	"math/bits"
	"strings"
	"text/template"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/pipeline"
)

//go:embed *.sql
var statementFiles embed.FS

// statement is a template in the .sql files, and what fills it.
type statement struct {
	name string
	data any
}

// renderer makes one statement's text at a time. Users' text is never part of
// it: the driver puts args in place of the question marks.
type renderer struct {
	templates *template.Template
	scope
	args []any
}

// scope is what a statement is about, apart from its data.
type scope struct {
	database, prefix string
	label, hint      string
}

var renderers pipeline.Pool[renderer]

func (s statement) render(within scope) (text string, args []any, err error) {
	r := renderers.Get()
	defer renderers.Put(r)
	if r.templates == nil {
		r.templates = template.Must(template.New("").Funcs(r.functions()).ParseFS(statementFiles, "*.sql"))
	}
	r.scope, r.args = within, nil
	var out strings.Builder
	err = r.templates.ExecuteTemplate(&out, s.name, s.data)
	return strings.TrimSpace(out.String()), r.args, err
}

func (r *renderer) functions() template.FuncMap {
	named := func(names []string) func(string) (int, error) {
		return func(name string) (int, error) {
			for number, known := range names {
				if name == known {
					return number, nil
				}
			}
			return 0, fmt.Errorf("%q is not one of %q", name, names)
		}
	}
	return template.FuncMap{
		"database": func() string { return "`" + r.database + "`" },
		"table":    func(name string) string { return "`" + r.database + "`.`" + tableName(r.prefix, name) + "`" },
		"label":    func() string { return "`" + r.label + "`" },
		"hint":     func() string { return r.hint },
		"text": func(text string) string {
			r.args = append(r.args, escape(text))
			return "?"
		},
		"list": func(numbers any) string {
			return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ", ")
		},
		"ord":      formatOrder,
		"sampling": func() int { return sampling },
		"kind":     named(rowKinds), "journal": named(journalKinds), "phase": named(phases),
	}
}

// tableName leaves the names of a database's own tables as they are.
func tableName(prefix, name string) string {
	if strings.HasPrefix(name, "roster_") {
		return name
	}
	return prefix + "_" + name
}

// A cell of exactly \N would be loaded as NULL. No stored text has a control
// character of its own, so the suffix is unambiguous and keeps the order.
const null, notNull = `\N`, `\N` + "\x01"

func escape(text string) string {
	if text == null {
		return notNull
	}
	return text
}

func unescape(cell []byte) []byte {
	if string(cell) == notNull {
		return cell[:len(null)]
	}
	return cell
}

// formatOrder spells an order as one LARGEINT.
func formatOrder(o roster.Order) string {
	n := new(big.Int).SetUint64(o.Seq)
	return n.Lsh(n, 64).Or(n, new(big.Int).SetUint64(o.Tie)).String()
}

// parseOrder is the reverse. NULL is the lowest order. big.Int would take most
// of the time of copying a store.
func parseOrder(digits []byte) (o roster.Order, ok bool) {
	for _, digit := range digits {
		if digit-'0' > 9 {
			return o, false
		}
		high, low := bits.Mul64(o.Tie, 10)
		low, carry := bits.Add64(low, uint64(digit-'0'), 0)
		o = roster.Order{Seq: 10*o.Seq + high + carry, Tie: low}
	}
	return o, true
}
