package files_test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/detail/detailtest"
)

var must = detailtest.Must

// decoded is what a source gave: "item/dim/member@seq", with "-" before a removal.
type decoded struct {
	rows    []string
	members []uint64
	seqs    []uint64
	rejects []roster.Reject
	skipped uint64
}

// decode reads a source, and fails the test unless every row is accounted for.
func decode(t detailtest.T, source files.Source, rules adapter.Rules) (d decoded, err error) {
	source.Columns = cmp.Or(source.Columns, &adapter.Columns{})
	mapper := adapter.NewMapper(source.Columns, rules)
	var table adapter.Table
	var read, landed uint64
	err = source.Parts(t.Context(), func(part *adapter.Part) error {
		defer part.Release()
		read += part.Rows
		ranking := adapter.Ranking{Field: adapter.Unmapped}
		for _, f := range []adapter.Field{adapter.Time, adapter.Seq} {
			if part.Layout.Has(f) {
				ranking.Field = f
			}
		}
		return part.Decode(&table, func() error {
			defer table.Reset()
			var batch roster.Batch
			n, err := mapper.Map(&table, part.Layout, ranking, &batch)
			landed, d.skipped = landed+n, d.skipped+table.Skipped
			d.add(&batch)
			return err
		})
	})
	if err == nil && read != landed+d.skipped+uint64(len(d.rejects)) {
		t.Fatalf("read %d, but %d landed, %d were skipped and %d rejected", read, landed, d.skipped, len(d.rejects))
	}
	slices.SortFunc(d.rejects, func(a, b roster.Reject) int { return cmp.Compare(a.Line, b.Line) })
	return d, err
}

func (d *decoded) add(b *roster.Batch) {
	names := map[uint64]string{}
	for _, name := range b.Names {
		names[name.ID] = string(name.Text)
	}
	spell := func(id uint64) string { return cmp.Or(names[id], fmt.Sprint(id)) }
	for i := range b.Item {
		sign := "-"[:b.Tie[i]&1]
		d.rows = append(d.rows, fmt.Sprintf("%s%s/%s/%s@%d", sign, spell(b.Item[i]), b.Dims[b.Dim[i]], spell(b.Member[i]), b.Seq[i]))
	}
	d.rejects, d.members, d.seqs = append(d.rejects, b.Rejects...), append(d.members, b.Member...), append(d.seqs, b.Seq...)
}

func decodeText(t detailtest.T, text string, columns *adapter.Columns, rules adapter.Rules) (decoded, error) {
	return decode(t, files.Source{Paths: []string{files.Stdin}, Stdin: strings.NewReader(text), Columns: columns}, rules)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func zstandard(text string) string {
	w, _ := zstd.NewWriter(nil)
	return string(w.EncodeAll([]byte(text), nil))
}

func utf16(order unicode.Endianness, text string) string {
	out, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return out
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "item,member,op,seq\n1,9007199254740993,add,5\n2,20,remove,6\n2,21,add,7\n"
	const lines = `{"item":1,"member":9007199254740993,"seq":5}` + "\n" + `{"item":2,"members":[20],"op":"remove","seq":6}` + "\n" + `{"seq":"7","item":"2","member":"21","op":"add"}` + "\n"
	swap := func(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	want := []string{"1/member/9007199254740993@5", "-2/member/20@6", "2/member/21@7"}
	for name, text := range map[string]string{
		"clean":              clean,
		"byte-order mark":    "\ufeff" + clean,
		"CRLF":               swap(clean, "\n", "\r\n"),
		"CR":                 swap(clean, "\n", "\r"),
		"no last line end":   strings.TrimSpace(clean),
		"UTF-16LE with tabs": utf16(unicode.LittleEndian, swap(clean, ",", "\t", "\n", "\r\n")),
		"UTF-16BE":           utf16(unicode.BigEndian, clean),
		"semicolons":         "sep=;\n" + swap(clean, ",", ";"),
		"pipes":              swap(clean, ",", "|"),
		"quotes":             `"` + strings.TrimSuffix(swap(clean, ",", `", "`, "\n", "\"\r\n\""), `"`),
		"spaces":             swap(clean, ",", " , ", "\n", "\u00a0\n "),
		"upper case":         strings.ToUpper(clean),
		"empty rows":         "\n" + swap(clean, "\n", "\n\n,,,\n"),
		"title":              "[Report] Coupons, by \"item\n\"Printed: 5\",,,\n\n" + clean,
		"repeated header":    swap(clean, "2,21", "\ufeffitem,member,op,seq\n2,21"),
		"floats":             swap(clean, "20", "20.0", "21", "21.00"),
		"trailing separator": swap(clean, "\n", ",\n"),
		"other columns":      "note,seq,op,member,item\n\"a,\n\"\"b\"\"\",5,,9007199254740993,1\n5\" pipe,6,remove,20,2\n\"A\" grade,7,add,21,2\n",
		"an address":         "item,member,op,seq,to\n1,9007199254740993,add,5,\"Flat 1\n1, High St, Town, Shire, UK\"\n2,20,remove,6,\n2,21,add,7,\n",
		"gzip in two":        gzipped(clean[:25]) + gzipped(clean[25:]),
		"zstd":               zstandard(clean),
		"JSON Lines":         lines,
		"JSON, spaced":       "\ufeff\n" + swap(lines, ":", " : ", ",", " , ", "[", "[ ", "\n", " \r\n\n"),
		"JSON, upper case":   strings.ToUpper(lines),
		"JSON, other keys":   swap(lines, "{", `{"x":{"item":[1,"}"]},"y":null,"z":-1.5e3,"dim":null,`, `"op"`, `"\u006fp"`),
		"JSON, gzip, UTF-16": gzipped(utf16(unicode.LittleEndian, lines)),
	} {
		if d, err := decodeText(t, text, nil, adapter.Rules{}); err != nil || !slices.Equal(d.rows, want) || len(d.rejects) > 0 {
			t.Errorf("%s: got %q, %+v, %v", name, d.rows, d.rejects, err)
		}
	}
}

func TestBadRowsAreRejectedWithPlaceAndCause(t *testing.T) {
	deep := strings.Repeat("[", 100) + strings.Repeat("]", 100)
	many := strings.Repeat("1,", roster.MaxMembersPerEvent) + "1"
	for first, rows := range map[string]map[string]string{
		"item,member,op,seq\n\"1\n\",2,add,3\n": {
			"1,9e+05,add,1": "exponent", "-1,2,add,1": "negative", "1,9223372036854775808,add,1": "larger", "1,,add,1": "empty",
			"x,2,add,1": "not a whole number", "1,2,drop,1": "not one of", "1,2,add,": "empty", "1,2,add": "3 cells", "1,2,345,add,1": "5 cells",
			"1,2,delete,1": "drops the whole item", "1,,set,1": "not a JSON object", "1,[2 x],add,1": "not a whole number",
			"1,[2,add,1": "closing bracket", `1,"[` + many + `]",add,1`: "limit of 1000000",
		},
		"\n\n" + `{"item":1,"member":2,"seq":3}` + "\n": {
			`{"item":1,"member":1e3,"seq":1}`: "exponent", `{"item":1,"members":[1,-2],"seq":1}`: "negative", `{"item":1,"seq":1}`: "missing",
			`{"item":1,"member":2}`: "missing", `{"item":1,"member":true,"seq":1}`: "not a number or a string", `{"item":1,"member":2,"seq":1`: "ends early",
			`{"item":1,"member":2,"members":[3],"seq":1}`: "twice", `{"item":01,"member":2,"seq":1}`: "not a valid JSON", `[1]`: "not a valid JSON",
			`{"item":1,"member":2,"seq":1}{}`: "not a valid JSON", `{"item":1,"op":"replace","members":null,"seq":1}`: "missing",
			`{"item":1,"member":2,"seq":1,"x":` + deep + "}": "nested deeper", `{"item":1,"seq":1,"members":[` + many + "]}": "limit of 1000000",
			`{"item":1,"op":"delete","dim":"geo","seq":1}`: "every dimension", `{"item":1,"member":2,"attrs":{},"seq":1}`: "takes no attributes",
			`{"item":1,"op":"set","attrs":{},"members":[1],"seq":1}`: "only attributes",
			`{"item":1,"op":"set","attrs":{"status":"on"},"seq":1}`:  "status",
		},
	} {
		for row, cause := range rows {
			d, err := decodeText(t, first+row+"\n", nil, adapter.Rules{})
			if err != nil || !slices.Equal(d.rows, []string{"1/member/2@3"}) || len(d.rejects) != 1 ||
				d.rejects[0].Line != 4 || d.rejects[0].Row != row || !strings.Contains(d.rejects[0].Cause, cause) {
				t.Errorf("%.60s: got %q, %.200s, %v", row, d.rows, fmt.Sprint(d.rejects), err)
			}
		}
	}
}

func TestFilesThatFail(t *testing.T) {
	long := "item,member\n" + strings.Repeat("1,2\n", 300_000)
	for want, text := range map[string]string{
		`no column "member"; found "Item", "sku"`:  "Title\nItem;sku\n1;2\n",
		`no column "member"; found "item", "op"`:   "item,op,sku\n1,add,2\n",
		`no column "item"; found "member", "id"`:   `{"id":1,"member":2}` + "\n",
		`both "member" and "Members"`:              "item,member,Members\n1,2,3\n",
		"stdin:3: a quote is never closed":         "item,member\n1,2\n\"3,4\n5,6\n",
		"stdin:2: a quote that opens here":         "item,member,note\n1,2,\"a\n3,4,b\n5,6,\"c\"\n",
		"stdin:3: the last line stops":             "item,member,op\n1,2,add\n3,4",
		"stdin:2: the last line is cut short":      "{\"item\":1,\"member\":2}\n{\"item\":1,\"mem",
		"stdin:300002: holds a NUL":                long + "\x00\x00",
		"stdin:2: longer than the limit":           "item,member\n" + strings.Repeat("1", roster.MaxLineBytes+1) + "\n",
		"not JSON Lines":                           "{\n  \"item\": 1\n}\n",
		"a JSON array":                             "[\n{\"item\":1,\"member\":2},\n{\"item\":1,\"member\":3}\n]\n",
		"stdin:3: the last line stops after a sep": "item,member,op\n1,2,add\n3,4,",
		"stdin:2: a quoted cell spans":             "item\tmember\tnote\n1\t2\t\"big\n1\t3\tx\n1\t4\tTV 32\"\n",
		"workbook":                                 "PK\x03\x04",
	} {
		if _, err := decodeText(t, text, nil, adapter.Rules{}); !errors.Is(err, roster.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, packed := range []string{gzipped(long[:4000]), zstandard(long[:4000]), gzipped(long), zstandard(long)} {
		for size := 4; size < len(packed); size += 1 + len(packed)/40 {
			if _, err := decodeText(t, packed[:size], nil, adapter.Rules{}); err == nil || !strings.Contains(err.Error(), "stdin is truncated") {
				t.Errorf("%d of %d bytes gave %v", size, len(packed), err)
			}
		}
	}
}

func TestListsAndQuotes(t *testing.T) {
	strs := adapter.Rules{MemberType: roster.String}
	for _, c := range []struct {
		text    string
		columns adapter.Columns
		rules   adapter.Rules
		want    string
	}{
		{text: "item,members\n1,2|3\n1,\"4, 5\"\n1,[]\n1,6", want: "2 3 4 5 6"},
		{text: "item,member\n1,\"[2, \"\"3\"\"]\"\n1,[4 5]\n", want: "2 3 4 5"},
		{text: "item,members\n1,New York;007\n1,\"[\"\"a|b\"\"]\"\n", rules: strs, want: "New York 007 a|b"},
		{text: "item\tmembers\n1\t['a', 'b;']\n1\t[c, d e]\n1\t{f,\"g h\"}\n", rules: strs, want: "a b; c d e f g h"},
		{text: "item,member,note\n1,2,\"a\n1,3,b\"\n", columns: adapter.Columns{Quotes: adapter.QuotesAreText}, want: "2 3"},
		{text: "item,member,note\n1,2,\"a\n1,3,b\"\n", columns: adapter.Columns{Quotes: adapter.QuotesEnclose}, want: "2"},
		{text: "item,member\n1,[a]|b\n", rules: strs, want: "[a]|b"},
		{text: "1\ta,b/c\n", columns: adapter.Columns{Header: []string{"item", "members"}, ListSeparator: "/"}, rules: strs, want: "a,b c"},
	} {
		d, err := decodeText(t, c.text, &c.columns, c.rules)
		if got := strings.NewReplacer("1/member/", "", "@0", "").Replace(strings.Join(d.rows, " ")); err != nil || got != c.want || len(d.rejects) > 0 {
			t.Errorf("%q gave %q, %v, %v", c.text, got, d.rejects, err)
		}
	}
}

// Whatever the standard library writes, across several chunks, reads back.
func TestTextRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var csvText, jsonText strings.Builder
		table := csv.NewWriter(&csvText)
		table.Comma, table.UseCRLF = rapid.SampledFrom([]rune{',', ';', '\t'}).Draw(t, "separator"), rapid.Bool().Draw(t, "CRLF")
		must(t, table.Write([]string{"item", "note", "member", "seq"}))
		var want []string
		for range rapid.IntRange(1, 30).Draw(t, "rows") {
			item, seq := rapid.Uint64Range(0, roster.MaxID).Draw(t, "item"), rapid.Uint64Range(0, roster.MaxID).Draw(t, "seq")
			member := rapid.StringMatching(`[0-9]{1,21}|[a-zé"\\,;{][a-z0-9é"\\,; ]{0,5}[a-z"]`).Draw(t, "member")
			note := strings.Repeat(rapid.StringMatching(`["\n,;\tx]{0,6}`).Draw(t, "note"), rapid.SampledFrom([]int{1, 1, 1, 1, 1, 40_000}).Draw(t, "repeats"))
			must(t, table.Write([]string{fmt.Sprint(item), note, member, fmt.Sprint(seq)}))
			must(t, json.NewEncoder(&jsonText).Encode(map[string]any{"item": item, "note": []any{note}, "member": member, "seq": seq}))
			want = append(want, fmt.Sprintf("%d/member/%s@%d", item, member, seq))
		}
		table.Flush()
		for _, text := range []string{csvText.String(), jsonText.String()} {
			if d, err := decodeText(t, text, &adapter.Columns{Quotes: adapter.QuotesEnclose}, adapter.Rules{MemberType: roster.String}); err != nil || !slices.Equal(d.rows, want) {
				t.Fatalf("got %q, %v\nwant %q", d.rows, err, want)
			}
		}
	})
}

func FuzzText(f *testing.F) {
	f.Add("item,member,op\n1,\"2\",add\n3,[4|5],remove\n")
	f.Add(`{"item":1,"members":[2,"3"],"x":{"a":[]}}` + "\n" + `{"item":1,"op":"set","attrs":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		// decode checks the count of rows. No line that is not JSON may land as JSON.
		_, _ = decodeText(t, text, nil, adapter.Rules{})
		line := strings.NewReplacer("\n", "", "\r", "").Replace(text)
		d, err := decodeText(t, `{"item":1,"member":1}`+"\n"+line+"\n", nil, adapter.Rules{})
		if err == nil && len(d.rows) > 1 && !json.Valid([]byte(line)) {
			t.Fatalf("%q landed", line)
		}
	})
}

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"b/part-0": "item,member\n1,2\n", "a.jsonl.gz": gzipped(`{"item":1,"member":1}`), "b/empty": "", "c.tsv": "member\titem\n3\t1\n",
		"_SUCCESS": "x", ".c.tsv.crc": "x", "_temporary/0": "item,member\n9,9\n", "d._COPYING_": "item,member\n9,9\n",
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	if d, err := decode(t, files.Source{Paths: []string{dir}}, adapter.Rules{}); err != nil || !slices.Equal(d.members, []uint64{1, 2, 3}) {
		t.Errorf("got %q, %v", d.rows, err)
	}
	must(t, os.Symlink(dir, filepath.Join(dir, "b/loop")))
	for _, path := range []string{dir, t.TempDir(), "hdfs://node/table"} {
		if _, err := decode(t, files.Source{Paths: []string{path}}, adapter.Rules{}); !errors.Is(err, roster.ErrInput) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}
