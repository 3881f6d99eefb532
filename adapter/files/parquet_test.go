package files_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/internal/shared"
)

func parquetOf[Row any](t *testing.T, rows []Row, options ...parquet.WriterOption) string {
	var out bytes.Buffer
	must(t, parquet.Write(&out, rows, options...))
	return out.String()
}

// memberColumn reads one column as the members of item 1.
func memberColumn(name string) *adapter.Columns {
	c := &adapter.Columns{}
	c.Names[adapter.Member], c.Constants[adapter.Item] = name, "1"
	return c
}

func TestParquetTypes(t *testing.T) {
	type row struct {
		Signed   int64   `parquet:"signed"`
		Unsigned uint64  `parquet:"unsigned,dict"`
		Small    *int32  `parquet:"small"`
		Double   float64 `parquet:"double"`
		Single   float32 `parquet:"single"`
		Text     string  `parquet:"text"`
		Decimal  int64   `parquet:"decimal,decimal(2:18)"`
		Wide     [9]byte `parquet:"wide,decimal(0:20)"`
	}
	file := parquetOf(t, []row{
		{-7, 1 << 63, nil, 1 << 53, 1 << 24, "7e0", 750, [9]byte{0: 1}},
		{7, 7, new(int32(7)), 7, 7, "7.0", 700, [9]byte{8: 7}},
	})
	for column, cause := range map[string]string{
		"signed": "negative", "unsigned": "larger", "small": "empty", "double": "rounded", "single": "rounded",
		"text": "exponent", "decimal": "not a whole", "wide": "larger",
	} {
		d, err := decodeText(t, file, memberColumn(column), adapter.Rules{})
		if err != nil || !slices.Equal(d.members, []uint64{7}) || len(d.rejects) != 1 || d.rejects[0].Line != 1 || !strings.Contains(d.rejects[0].Cause, cause) {
			t.Errorf("%s: got %q, %+v, %v", column, d.rows, d.rejects, err)
		}
	}
}

func TestParquetTimes(t *testing.T) {
	type row struct {
		Item, Member int64
		Instant      int64 `parquet:"instant,timestamp(millisecond:utc)"`
		Wall         int64 `parquet:"wall,timestamp(microsecond:local)"`
		Day          int32 `parquet:"day,date"`
	}
	zone := time.FixedZone("", 8*3600)
	at := time.Date(2027, 6, 18, 0, 0, 0, 0, zone)
	file := parquetOf(t, []row{{1, 2, at.UnixMilli(), at.Add(8 * time.Hour).UnixMicro(), int32(at.Unix()/86400 + 1)}})
	for _, column := range []string{"instant", "wall", "day"} {
		columns := &adapter.Columns{Zone: zone}
		columns.Names[adapter.Time] = column
		if d, err := decodeText(t, file, columns, adapter.Rules{}); err != nil || !slices.Equal(d.seqs, []uint64{uint64(at.UnixNano())}) {
			t.Errorf("%s: got %q, %v, %v", column, d.rows, d.rejects, err)
		}
	}
}

func TestParquetListsAcrossPagesAndGroups(t *testing.T) {
	type row struct {
		Item    int64   `parquet:"item"`
		Op      string  `parquet:"op,dict"`
		Members []int64 `parquet:"members,list"`
	}
	var rows []row
	var want []string
	for i := range int64(3000) {
		rows = append(rows, row{Item: i, Op: []string{"add", "remove"}[i%2]})
		for member := range i * i % 23 {
			rows[i].Members = append(rows[i].Members, member)
			want = append(want, fmt.Sprintf("%s%d/member/%d@0", "-"[:i%2], i, member))
		}
	}
	file := parquetOf(t, rows, parquet.PageBufferSize(700), parquet.MaxRowsPerRowGroup(1100))
	if d, err := decodeText(t, gzipped(file), nil, adapter.Rules{}); err != nil || !slices.Equal(d.rows, want) {
		t.Fatalf("got %d of %d rows, %v", len(d.rows), len(want), err)
	}
	for at := 4; at < len(file); at += len(file) / 150 {
		damaged := []byte(file)
		damaged[at] ^= 0x10
		for _, text := range []string{file[:at], string(damaged)} {
			// A flip in statistics or an index changes nothing that is read.
			if d, err := decodeText(t, text, nil, adapter.Rules{}); !errors.Is(err, roster.ErrInput) && !slices.Equal(d.rows, want) {
				t.Fatalf("damage at byte %d gave %d rows, and %v", at, len(d.rows), err)
			}
		}
	}
}

func TestParquetFooterThatUnderstatesRows(t *testing.T) {
	type row struct{ Item, Member int64 }
	file := parquetOf(t, make([]row, 300))
	const threeHundred, fewer = "\x16\xd8\x04", "\x16\xc8\x04" // as Thrift writes the counts
	for n := 1; n <= strings.Count(file, threeHundred); n++ {
		parts := strings.SplitN(file, threeHundred, n+1)
		damaged := strings.Join(parts[:n], threeHundred) + fewer + parts[n]
		if d, err := decodeText(t, damaged, nil, adapter.Rules{}); !errors.Is(err, roster.ErrInput) {
			t.Errorf("count %d: got %d rows, and %v", n, len(d.rows), err)
		}
	}
}

func TestParquetFromOtherWriters(t *testing.T) {
	dir := shared.Path(t, "parquet")
	read := func(file, column string, memberType roster.Type) (decoded, error) {
		return decode(t, files.Source{Paths: []string{filepath.Join(dir, file+".parquet")}, Columns: memberColumn(column)}, adapter.Rules{MemberType: memberType})
	}
	// The counts and sums are pyarrow's.
	for _, c := range []struct {
		file, column           string
		members, sum, rejected uint64
	}{
		{"alltypes_dictionary", "bigint_col", 2, 10, 0},
		{"alltypes_plain", "id", 8, 28, 0},
		{"alltypes_plain.snappy", "id", 2, 13, 0},
		{"alltypes_tiny_pages", "id", 7300, 26641350, 0},
		{"alltypes_tiny_pages", "string_col", 7300, 32850, 0},
		{"concatenated_gzip_members", "long_col", 513, 131841, 0},
		{"datapage_v1-snappy-compressed-checksum", "a", 2560, 2759558594560, 2560},
		{"datapage_v2.snappy", "e", 8, 15, 2},
		{"int32_decimal", "value", 24, 300, 0},
		{"int64_decimal", "value", 24, 300, 0},
		{"int32_with_null_pages", "int32_field", 368, 378085110672, 632},
		{"list_columns", "int64_list", 4, 10, 1},
		{"lz4_raw_compressed", "c0", 4, 6374419202, 0},
		{"nonnullable.impala", "ID", 1, 8, 0},
		{"nullable.impala", "int_array", 3, 6, 5},
		{"null_list", "emptylist", 0, 0, 0},
		{"repeated_primitive_no_list", "Int32_list", 9, 36, 0},
		{"rle-dict-snappy-checksum", "long_field", 1000, 0, 0},
		{"sort_columns", "a", 4, 6, 2},
	} {
		d, err := read(c.file, c.column, roster.Int)
		var sum uint64
		for _, member := range d.members {
			sum += member
		}
		if err != nil || uint64(len(d.members)) != c.members || sum != c.sum || uint64(len(d.rejects)) != c.rejected {
			t.Errorf("%+v: got %d members that sum to %d, %d rejected, %v", c, len(d.members), sum, len(d.rejects), err)
		}
	}
	for _, file := range []string{"delta_binary_packed", "delta_encoding_optional_column", "delta_encoding_required_column"} {
		text, err := os.ReadFile(filepath.Join(dir, file+"_expect.csv"))
		must(t, err)
		table, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		must(t, err)
		for i, column := range table[0] {
			var want []string
			for _, row := range table[1:] {
				if row[i] != "" && !strings.Contains(row[i], "\ufffd") { // a mangled name is rejected
					want = append(want, "1/member/"+row[i]+"@0")
				}
			}
			if strings.Contains(file, "required") {
				column += ":" // as that file spells its columns
			}
			if d, err := read(file, column, roster.String); err != nil || !slices.Equal(d.rows, want) {
				t.Errorf("%s, column %s: got %d of %d rows, %v", file, column, len(d.rows), len(want), err)
			}
		}
	}
	for file, c := range map[string][2]string{"hadoop_lz4_compressed": {"c0", "legacy LZ4"}, "old_list_structure": {"a", "lists of lists"}} {
		if _, err := read(file, c[0], roster.Int); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s gave %v", file, err)
		}
	}
}
