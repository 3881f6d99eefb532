package files_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
)

// table writes files into a new folder.
func table(t *testing.T, contents map[string]string) string {
	dir := t.TempDir()
	for name, text := range contents {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func named(columns ...string) *adapter.Columns { return &adapter.Columns{Header: columns} }

func decodeTable(t *testing.T, contents map[string]string, columns *adapter.Columns, rules adapter.Rules) (decoded, error) {
	return decode(t, files.Source{Paths: []string{table(t, contents)}, Columns: columns}, rules)
}

var stringMembers = adapter.Rules{MemberType: roster.String}

func TestHiveText(t *testing.T) {
	for name, c := range map[string]struct {
		text     string
		columns  *adapter.Columns
		want     string
		rejected int
	}{
		"as it stands":   {"1\x01\"a\n1\x01b\"\n1\x01 c \n1\x01d,e\\f\n", named("item", "member"), `1/member/"a@0|1/member/b"@0|1/member/ c @0|1/member/d,e\f@0`, 0},
		"nulls":          {"1\x01a\x01\\N\n1\x01\\N\x01x\n\\N\x01a\x01x\n", named("item", "member", "dim"), "1/member/a@0", 2},
		"lists":          {"1\x01a,b\x02c\n2\x01\n3\x01\\N\n4\x01d\x02\\N\n5\x01e;f\n", named("item", "members"), "1/member/a,b@0|1/member/c@0|5/member/e;f@0", 2},
		"unnamed lists":  {"1\x01a\n2\x01b\x02c\n", named("item", "member"), "1/member/a@0|2/member/b@0|2/member/c@0", 0},
		"other columns":  {"{k\x03v\x02l\x03w\x011\x01a\x01z\n\x012\x01b\n", named("map", "item", "member"), "1/member/a@0|2/member/b@0", 0},
		"broken rows":    {"1\x01a\n2\n3\x01b\x01c\r\n\n  \n4\x01d\r\n", named("item", "member"), "1/member/a@0|4/member/d@0", 2},
		"begins as ORC":  {"ORCHID\x011\x01a\n", named("name", "item", "member"), "1/member/a@0", 0},
		"begins as SEQ":  {"SEQ\x011\x01a\n", named("name", "item", "member"), "1/member/a@0", 0},
		"one column":     {"\"a\n\\N\n", &adapter.Columns{Header: []string{"member"}, Constants: [adapter.NumFields]string{"7"}}, `7/member/"a@0`, 1},
		"with tabs":      {"1\t\\N\n1\t\"a\n", &adapter.Columns{Header: []string{"item", "member"}, Separator: '\t', HiveText: true}, `1/member/"a@0`, 1},
		"quotes as told": {"1\x01\"a\"\n", &adapter.Columns{Header: []string{"item", "member"}, Quotes: adapter.QuotesEnclose}, "1/member/a@0", 0},
	} {
		d, err := decodeTable(t, map[string]string{"000000_0": c.text}, c.columns, stringMembers)
		if got := strings.Join(d.rows, "|"); err != nil || got != c.want || len(d.rejects) != c.rejected {
			t.Errorf("%s: got %s with rejects %v: %v", name, got, d.rejects, err)
		}
	}
}

func deflated(text string) string {
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

// snappyBlock has two chunks.
func snappyBlock(text string) string {
	out := binary.BigEndian.AppendUint32(nil, uint32(len(text)))
	for _, part := range []string{text[:len(text)/2], text[len(text)/2:]} {
		chunk := snappy.Encode(nil, []byte(part))
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(chunk))), chunk...)
	}
	return string(out)
}

func TestCodecsReadAllMembersAndNoticeACut(t *testing.T) {
	const row = "1\x012\n"
	for suffix, member := range map[string]string{
		".gz": gzipped(row), ".zst": zstandard(row), ".deflate": deflated(row), ".snappy": snappyBlock(row),
		".bz2": "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x47\x39\x9a\x0a\x00\x00\x01\x48\x00\x20\x10\x30\x00\x20\x00\x21\x9a\x68\x33\x4d\x32\xbc\x5d\xc9\x14\xe1\x42\x41\x1c\xe6\x68\x28", // Go has no encoder
	} {
		read := func(text string) (decoded, error) {
			return decodeTable(t, map[string]string{"000000_0" + suffix: text, "000001_0" + suffix: ""}, named("item", "member"), adapter.Rules{})
		}
		if d, err := read(member + member + member); err != nil || !slices.Equal(d.members, []uint64{2, 2, 2}) {
			t.Errorf("%s: got %v, %v", suffix, d.rows, err)
		}
		for cut := 1; cut < len(member); cut++ {
			if _, err := read(member + member[:cut]); err == nil {
				t.Errorf("%s: a cut at %d of %d bytes passed", suffix, cut, len(member))
			}
		}
	}
}

func TestHiveLayout(t *testing.T) {
	d, err := decodeTable(t, map[string]string{
		"DIM=a%2Fb+c%zz/HIVE_UNION_SUBDIR_1/000000_0": "1\x011\n", "DIM=a%2Fb+c%zz/2/000000_0_copy_1": "1\x012\n",
		"dim=__HIVE_DEFAULT_PARTITION__/000000_0": "1\x013\n", "dim=e/part-00000-ab.snappy.parquet": "", "dim=e/000000_0.snappy": "\x00\x00\x00\x00",
		"dim=e/.hive-staging_1/-ext-10000/000000_0": "9\x019\n", "dim=e/_tmp.000000_0": "9\x019\n", "dim=e_$folder$": "x", "_temporary/base_1/0": "x",
	}, named("item", "member"), adapter.Rules{})
	if want := []string{"1/a/b+c%zz/2@0", "1/a/b+c%zz/1@0", "1/member/3@0"}; err != nil || !slices.Equal(d.rows, want) {
		t.Errorf("got %q, %v: %v", d.rows, d.rejects, err)
	}
}

const orc = "ORC\x11\x00\x00\x0a\x06"

func TestHiveRefusals(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"base_0000005/bucket_00000":                        {orc, "ACID table (it has base_0000005)"},
		"dt=1/delta_0000001_0000001_0000/bucket_00000":     {orc, "ACID"},
		"dt=1/delete_delta_0000002_0000002_v0000017/00000": {orc, "ACID"},
		"000000_0":        {orc, "use the Doris store, or convert it to Parquet"},
		"000001_0":        {"SEQ\x06\x22org.apache.hadoop.io.BytesWritable", "SequenceFile"},
		"000002_0":        {"1\x012\n", "with --columns"},
		"000003_0.lz4":    {"\x00\x00\x00\x04", "codec"},
		"000004_0.snappy": {"1\x012\n1\x013\n", "not snappy as Hadoop frames it"},
	} {
		if _, err := decodeTable(t, map[string]string{name: c.text}, nil, adapter.Rules{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	for _, text := range []string{"1\x012\n3", "1\x012\n3\x01"} {
		if _, err := decodeText(t, text, named("item", "member"), adapter.Rules{}); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestORCComesThroughItsHook(t *testing.T) {
	dir := table(t, map[string]string{"item=7/000000_0": orc})
	d, err := decode(t, files.Source{Paths: []string{dir}, ORC: func(_ context.Context, location string) (io.ReadCloser, error) {
		if location != dir+"/item=7/000000_0" {
			return nil, errors.New(location)
		}
		return io.NopCloser(strings.NewReader(`{"members":[1,2]}` + "\n")), nil
	}}, adapter.Rules{})
	if err != nil || !slices.Equal(d.rows, []string{"7/member/1@0", "7/member/2@0"}) {
		t.Errorf("got %q, %v: %v", d.rows, d.rejects, err)
	}
}

// pick returns the chosen folders, or the error.
func pick(t *testing.T, dir string, settle time.Duration, pairs ...string) string {
	filter, err := files.ParseFilter(pairs)
	must(t, err)
	found, err := files.Tree{}.Select(t.Context(), dir, filter, settle)
	if err != nil {
		return strings.ReplaceAll(err.Error(), dir, "T")
	}
	return strings.ReplaceAll(fmt.Sprint(found.Folders), dir+"/", "")
}

func TestPartitionsArePicked(t *testing.T) {
	dir := table(t, map[string]string{
		"dt=1/base_1/never-listed": "", "dt=9/h=9/0": "x", "dt=9/h=10/0": "x", "dt=9/h=a%3Ab/0": "x", "dt=10/h=1/0": "x", "dt=10/h=2/0": "x",
		"dt=11/h=1/_SUCCESS": "", "dt=tmp/h=1/0": "x", "dt=__HIVE_DEFAULT_PARTITION__/h=1/0": "x",
	})
	for pairs, want := range map[string]string{
		"DT=9":               "[dt=9]",
		"dt=9 dt=10 h=2 h=9": "[dt=10/h=2 dt=9/h=9]",
		"dt=9 h=a:b":         "[dt=9/h=a%3Ab]",
		"dt=":                "[dt=__HIVE_DEFAULT_PARTITION__]",
		"dt=latest":          "[dt=10]",
		"h=latest dt=latest": "[dt=10/h=2]",
		"dt=9 h=latest":      "[dt=9/h=10]",
		"dt=latest h=9":      "[dt=9/h=9]",
		"dt=9 dt=8":          `T has no partition dt=8; the last values of dt are ["tmp" "1" "9" "10" "11"]`,
		"dt=9 day=1":         `T has no folders day=... below it; its partition keys are ["dt" "h"]`,
		"dt=11":              "[dt=11]",
	} {
		if got := pick(t, dir, 0, strings.Fields(pairs)...); got != want {
			t.Errorf("%s gave %s, want %s", pairs, got, want)
		}
	}
}

func TestWhenAPartitionIsFinished(t *testing.T) {
	dir := table(t, map[string]string{"r=a/dt=1/0": "x", "r=a/dt=2/0": "x", "r=b/dt=2/0": "x"})
	touch := func(ago time.Duration, names ...string) {
		for _, name := range names {
			if path := filepath.Join(dir, name); os.Chtimes(path, time.Time{}, time.Now().Add(-ago)) != nil {
				must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, time.Time{}, time.Now().Add(-ago))))
			}
		}
	}
	expect := func(want string) {
		t.Helper()
		if got := pick(t, dir, time.Hour, "dt=latest"); !strings.HasPrefix(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	const older, newer = "[r=a/dt=1]", "[r=a/dt=2 r=b/dt=2]"
	expect("T has no finished partition")
	touch(2*time.Hour, "r=a/dt=1/0", "r=a/dt=1")
	expect(older)
	touch(0, "r=a/dt=2/_SUCCESS")
	expect(older)
	touch(time.Minute, "r=b/dt=2/_SUCCESS", "_SUCCESS") // of an earlier write
	expect(older)
	touch(-time.Second, "_SUCCESS")
	expect(newer)
}

func TestTheLatestPartitionWaitsForEveryRegion(t *testing.T) {
	contents := map[string]string{"region=eu/dt=1/a": "1", "region=us/dt=1/a": "1"}
	for _, c := range []struct{ added, want string }{{"region=eu/dt=2/a", "dt=1"}, {"region=eu/dt=3/a", "dt=3"}} { // by then, us is gone for good
		contents[c.added] = "1"
		found, err := files.Tree{}.Select(t.Context(), table(t, contents), files.Filter{"dt": {files.Latest}}, -time.Hour)
		if must(t, err); found.Latest[0] != c.want {
			t.Errorf("with %s, got %+v", c.added, found)
		}
	}
}
