package httpapi

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/roster/roster/standin/internal/dialect"
	"github.com/roster/roster/standin/internal/store"
)

// csvFormat is how the headers of a load say that its body is read.
type csvFormat struct {
	separator, delimiter string
	layout               *store.Layout
	constants            []any // they follow the fields of each line
	strict               bool
	maxFiltered          float64
}

func newCSVFormat(header http.Header, schema *store.Schema) (*csvFormat, error) {
	if format := cmp.Or(header.Get("format"), "csv"); !strings.EqualFold(format, "csv") {
		return nil, fmt.Errorf("the stand-in loads only csv, not %s", format)
	}
	columns, err := dialect.ParseLoadColumns(header.Get("columns"))
	if err != nil {
		return nil, err
	}
	if len(columns.Fields) == 0 {
		columns.Fields = schema.Names()
	}
	f := &csvFormat{constants: columns.Constants}
	var errs [5]error
	f.layout, errs[0] = schema.Layout(slices.Concat(columns.Fields, columns.Derived))
	f.separator, errs[1] = unescape(cmp.Or(header.Get("column_separator"), "\t"))
	f.delimiter, errs[2] = unescape(cmp.Or(header.Get("line_delimiter"), "\n"))
	f.strict, errs[3] = strconv.ParseBool(cmp.Or(header.Get("strict_mode"), "false"))
	f.maxFiltered, errs[4] = strconv.ParseFloat(cmp.Or(header.Get("max_filter_ratio"), "0"), 64)
	return f, errors.Join(errs[:]...)
}

// unescape reads a separator, which may be written as \x0102, \t or \n.
func unescape(separator string) (string, error) {
	if digits, ok := strings.CutPrefix(separator, `\x`); ok && digits != "" {
		decoded, err := hex.DecodeString(digits)
		return string(decoded), err
	}
	return strings.NewReplacer(`\t`, "\t", `\n`, "\n").Replace(separator), nil
}

// parse returns the rows that pass, and counts all in reply.
func (f *csvFormat) parse(body string, reply *loadReply) ([]store.Row, error) {
	rows := make([]store.Row, 0, strings.Count(body, f.delimiter)+1)
	fields := make([]any, 0, f.layout.Fields())
	for line := range strings.SplitSeq(body, f.delimiter) {
		if f.delimiter == "\n" {
			line = strings.TrimSuffix(line, "\r") // Doris takes CRLF for a line end
		}
		if line == "" {
			continue
		}
		reply.NumberTotalRows++
		if row, err := f.parseLine(line, fields); err != nil {
			reply.NumberFilteredRows++
			reply.FirstErrorMsg = cmp.Or(reply.FirstErrorMsg, err.Error())
		} else {
			rows = append(rows, row)
		}
	}
	reply.NumberLoadedRows = len(rows)
	if float64(reply.NumberFilteredRows) > f.maxFiltered*float64(reply.NumberTotalRows) {
		return nil, errors.New("[DATA_QUALITY_ERROR]too many filtered rows")
	}
	return rows, nil
}

func (f *csvFormat) parseLine(line string, fields []any) (store.Row, error) {
	if !utf8.ValidString(line) {
		return store.Row{}, errors.New("unable to display, only support csv data in utf8 codec, please check the data encoding")
	}
	for field := range strings.SplitSeq(line, f.separator) {
		if field == `\N` {
			fields = append(fields, nil)
		} else {
			fields = append(fields, field)
		}
	}
	if want := f.layout.Fields() - len(f.constants); len(fields) != want {
		return store.Row{}, fmt.Errorf("actual column number in csv file is not the schema column number. actual number: %d, schema column number: %d", len(fields), want)
	}
	return f.layout.Row(append(fields, f.constants...), f.strict)
}
