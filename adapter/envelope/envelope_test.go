package envelope_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/envelope"
	"github.com/roster/roster/internal/shared"
)

type columns = [adapter.NumFields]string

// rows spells out what messages decode to, one after another into one table.
func rows(format envelope.Format, mappings []envelope.Mapping, key string, messages ...[]byte) (out []string) {
	decoder := envelope.NewDecoder(format, mappings, func(string) {})
	var t adapter.Table
	var notes []string
	for _, message := range messages {
		e, err := decoder.Decode(&t, []byte(key), message, 0)
		if errors.Is(err, adapter.ErrTruncated) {
			notes = append(notes, "stop")
		} else if err != nil {
			notes = append(notes, "error: "+err.Error())
		}
		for _, dim := range e.Emptied {
			notes = append(notes, "empty "+dim)
		}
	}
	for row := range t.Places {
		var words []string
		for _, f := range []adapter.Field{adapter.Op, adapter.Item, adapter.Dim, adapter.Member, adapter.Seq, adapter.Attrs} {
			cells := t.Columns[f].Cells
			if f == adapter.Member {
				cells = cells[append([]int{0}, t.MemberEnds...)[row]:t.MemberEnds[row]]
			} else if len(cells) > 0 {
				cells = cells[row : row+1]
			}
			for _, cell := range cells {
				if cell != adapter.Absent {
					words = append(words, string(t.Columns[f].Bytes(cell)))
				}
			}
		}
		out = append(out, strings.Join(words, " "))
	}
	return append(out, notes...)
}

func TestMessages(t *testing.T) {
	links := envelope.Mapping{Table: "shop.link_*", Columns: columns{"coupon", "sku"}}
	items := envelope.Mapping{
		Table: "coupon", Columns: columns{"id"}, Attrs: map[string]string{"name": "title", "status": "state"},
		Values: map[string]map[string]string{"state": {"1": "active", "0": "paused"}},
	}
	soft, encoded, applied, kept := links, links, links, links
	soft.Columns[adapter.Op], soft.Values = "gone", map[string]map[string]string{"gone": {"null": "add", "*": "remove"}}
	encoded.Base64, applied.OnTruncate, kept.OnTruncate = []string{"sku"}, envelope.Apply, envelope.Reject
	canal := func(table, kind, rest string) string {
		return fmt.Sprintf(`{"database":"shop","table":%q,"type":%q,"es":1000,%s}`, table, kind, rest)
	}
	debezium := func(op, before, after string) string {
		return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"db":"shop","table":"link_1","ts_ms":1000}}`, op, before, after)
	}
	truncate := canal("link_1", "TRUNCATE", `"isDdl":true,"sql":"truncate table link_1"`)
	const decimalSchema = `{"fields":[{"field":"after","fields":[{"field":"sku","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]}]}`

	for name, c := range map[string]struct {
		format       envelope.Format
		mapping      envelope.Mapping
		key, message string
		want         []string
	}{
		"several rows, in any letter case": {envelope.Canal, links, "", canal("LINK_7", "INSERT", `"data":[{"COUPON":"1","sku":"2"},{"coupon":"1","sku":"9223372036854775807"}]`),
			[]string{"add 1 2", "add 1 9223372036854775807"}},
		"keys that move onto each other": {envelope.Canal, links, "", canal("link_1", "UPDATE", `"data":[{"coupon":"1","sku":"3"},{"coupon":"1","sku":"2"}],"old":[{"sku":"2"},{"sku":"1"}]`),
			[]string{"remove 1 2", "remove 1 1", "add 1 3", "add 1 2"}},
		"an update of another column": {envelope.Canal, links, "", canal("link_1", "UPDATE", `"data":[{"coupon":"1","sku":"3","note":"b"}],"old":[{"note":null}]`), []string{"add 1 3"}},
		"another table":               {envelope.Canal, links, "", canal("orders", "INSERT", `"data":[{"coupon":"1","sku":"3"}]`), nil},
		"DDL":                         {envelope.Canal, links, "", canal("link_1", "ALTER", `"isDdl":true`), nil},
		"a truncated partition":       {envelope.Canal, applied, "", canal("link_1", "ALTER", `"isDdl":true,"sql":"ALTER TABLE link_1 TRUNCATE PARTITION p0"`), []string{"error: table shop.link_1 has lost rows"}},
		"a zero date":                 {envelope.Canal, items, "", canal("coupon", "INSERT", `"data":[{"id":"2","title":"0000-00-00 00:00:00","state":"0"}]`), []string{`set 2 {"status":"paused"}`}},
		"a truncate stops":            {envelope.Canal, links, "", truncate, []string{"stop"}},
		"a truncate is applied":       {envelope.Canal, applied, "", truncate, []string{"empty member"}},
		"a truncate is rejected":      {envelope.Canal, kept, "", truncate, []string{"error: table shop.link_1 was truncated"}},
		"an item whose key changes": {envelope.Canal, items, "", canal("coupon", "UPDATE", `"data":[{"id":"2","title":"a \"b\"","state":"0"}],"old":[{"id":"1"}]`),
			[]string{"delete 1", `set 2 {"name":"a \"b\"","status":"paused"}`}},
		"an item that lacks a column": {envelope.Canal, items, "", canal("coupon", "INSERT", `"data":[{"id":"2","title":"a"}]`), []string{`error: the column "state"`}},
		"an event on a Canal topic":   {envelope.Canal, links, "", `{"item":1,"member":2}`, []string{"error: not a Canal"}},
		"a soft delete": {envelope.Maxwell, soft, "", `{"database":"shop","table":"link_1","type":"update","data":{"coupon":1,"sku":2,"gone":1},"old":{"gone":null}}`,
			[]string{"remove 1 2"}},
		"a bootstrap": {envelope.Maxwell, soft, "", `{"database":"shop","table":"link_1","type":"bootstrap-insert","data":{"coupon":1,"sku":9007199254740993,"gone":null}}`,
			[]string{"add 1 9007199254740993"}},
		"a key that becomes null":     {envelope.Debezium, links, "", debezium("u", `{"coupon":1,"sku":2}`, `{"coupon":1,"sku":null}`), []string{"remove 1 2"}},
		"a key that was null":         {envelope.Debezium, links, "", debezium("u", `{"coupon":null,"sku":2}`, `{"coupon":1,"sku":3}`), []string{"add 1 3"}},
		"a column that is missing":    {envelope.Debezium, links, "", debezium("c", "null", `{"coupon":1}`), []string{`error: the column "sku"`}},
		"no old row":                  {envelope.Debezium, links, `{"id":5}`, debezium("u", "null", `{"coupon":1,"sku":3}`), []string{"add 1 3", "error: the message lacks the row"}},
		"no old row, but a fixed key": {envelope.Debezium, links, `{"coupon":1,"sku":3}`, debezium("u", "null", `{"coupon":1,"sku":3}`), []string{"add 1 3"}},
		"a decimal by its schema":     {envelope.Debezium, links, "", `{"schema":` + decimalSchema + `,"payload":` + debezium("c", "null", `{"coupon":1,"sku":"MDk="}`) + "}", []string{"add 1 123.45"}},
		"unsigned, as configured":     {envelope.Debezium, encoded, "", debezium("r", "null", `{"coupon":1,"sku":"AP//////////"}`), []string{"add 1 18446744073709551615"}},
		"a wrapped tombstone":         {envelope.Debezium, links, "", `{"schema":null,"payload":null}`, nil},
		"a truncate in Debezium":      {envelope.Debezium, links, "", debezium("t", "null", "null"), []string{"stop"}},
		"flat, with paths and values": {envelope.Flat, envelope.Mapping{Columns: columns{"c.id", "skus", "", "action", "v"}, Values: map[string]map[string]string{"action": {"unbind": "remove"}}},
			"", `{"c":{"id":"7"},"skus":[1,"2"],"action":"unbind","v":5,"dim":"sku"}`, []string{"remove 7 sku 1 2 5"}},
		"flat, with its op missing": {envelope.Flat, envelope.Mapping{Columns: columns{"", "", "", "action"}}, "", `{"item":1,"member":2}`, []string{`error: the column "action"`}},
		"flat, of an item":          {envelope.Flat, envelope.Mapping{Columns: items.Columns, Attrs: items.Attrs, Values: items.Values}, "", `{"id":1,"state":0}`, []string{`set 1 {"status":"paused"}`}},
		"cut short":                 {envelope.Flat, envelope.Mapping{}, "", `{"item":1,`, []string{"error: not valid JSON"}},
	} {
		if got := rows(c.format, []envelope.Mapping{c.mapping}, c.key, []byte(c.message)); !slices.EqualFunc(got, c.want, func(got, want string) bool {
			return got == want || strings.HasPrefix(want, "error") && strings.HasPrefix(got, want)
		}) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

// The samples log one table of products. With its name as the item and its id as
// the member, they must leave the rows that the table ends with.
func TestSamples(t *testing.T) {
	mapping := []envelope.Mapping{{Table: "product*", Columns: columns{"name", "id"}}}
	for file, c := range map[string]struct {
		format   envelope.Format
		ids      string
		rejected int
	}{
		"canal-data.txt":                              {envelope.Canal, "101 104 105 106 107 108 109 110", 0},
		"canal-data-filter-table.txt":                 {envelope.Canal, "101 104 105 106 107 108 109 110", 0},
		"maxwell-data.txt":                            {envelope.Maxwell, "101 104 105 106 107 108 109 110", 0},
		"debezium-data-schema-exclude.txt":            {envelope.Debezium, "101 102 103 104 105 106 107 108 109 110", 0},
		"debezium-data-schema-include.txt":            {envelope.Debezium, "101 102 103 104 105 106 107 108 109 110", 0},
		"debezium-postgres-data-schema-exclude.txt":   {envelope.Debezium, "101 102 103 104 105 106 107 108 109 110", 0},
		"debezium-postgres-data-schema-include.txt":   {envelope.Debezium, "101 102 103 104 105 106 107 108 109 110", 0},
		"debezium-postgres-data-replica-identity.txt": {envelope.Debezium, "101 102 103 104 105 106 107 108 109 110 111", 5},
		"ogg-data.txt":                                {envelope.Debezium, "", 16},
	} {
		text, err := os.ReadFile(shared.Path(t, "cdc-json/"+file))
		if err != nil {
			t.Fatal(err)
		}
		var ids []string
		rejected := 0
		for _, row := range rows(c.format, mapping, "", slices.Collect(bytes.Lines(text))...) {
			id := row[strings.LastIndexByte(row, ' ')+1:]
			switch ids = slices.DeleteFunc(ids, func(had string) bool { return had == id }); {
			case strings.HasPrefix(row, "error"):
				rejected++
			case strings.HasPrefix(row, "add"):
				ids = append(ids, id)
			}
		}
		if slices.Sort(ids); strings.Join(ids, " ") != c.ids || rejected != c.rejected {
			t.Errorf("%s leaves %v, with %d rejected", file, ids, rejected)
		}
	}
}
