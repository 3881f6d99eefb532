package doris

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/model"
)

var update = flag.Bool("update", false, "rewrite testdata/statements.sql")

// everyStatement has each template in each of its shapes.
func everyStatement() (all []statement) {
	add := func(data any, names ...string) {
		for _, name := range names {
			all = append(all, statement{name, data})
		}
	}
	add(nil, "create database", "drop database", "floors of all items", "copy floors", "copy attrs", "state", "samples", "staged loads", "time", "release", "workload groups")
	for _, table := range append(sharedTables, storeTables...) {
		add(sizes{3, 32, 8, 2}, "create "+table)
	}
	add("members", "drop table")
	add("a name", "claims", "store", "databases", "tables")
	add(8, "sleep", "drop entries", "drop accounts")
	add("roster_TRACE", "kill")
	add(map[string]any{"Name": "a name", "Ended": uint64(ended), "Below": 9}, "drop claims")
	add(map[string]any{"From": 1, "Source": "topic"}, "records")
	add(File{Function: "s3", Properties: map[string]string{"uri": "s3://bucket/table/000000_0", "format": "orc"}}, "outside file")
	ids := []detail.LoadID{7, 8}
	add(ids, "phases", "drop outranked attrs", "drop staged")
	add(entryFilter{}, "unexported entries")
	add(entryFilter{true, 1000}, "unexported entries")
	add(detail.Bookmark{Mark: 5}, "loads since")
	add(detail.Bookmark{Mark: 5, Seen: ids}, "loads since")

	wide := boxesOf(roster.Span{From: roster.Key{Item: 1, Dim: "geo", Member: 5}, To: roster.Key{Item: 9, Dim: "sku", Member: 7}})
	batch := boxesOf(detail.Items{From: 1, To: 9}.Span())
	add(readingOf(wide, nil), "whole sets", "extent")
	add(readingOf([]box{{interval: interval{1, 9}, List: []uint64{1, 9}, Dim: "geo"}}, nil), "whole sets")
	add(readingOf(batch, nil), "whole sets", "first live member", "copy members", "counts", "attrs", "names")
	add(readingOf(wide, &loads{Staged: ids, Written: ids}), "touched sets", "covered sets", "extent", "counts", "attrs", "names")
	add(readingOf(batch, &loads{Staged: ids, Least: 7}), "touched sets")
	add(readingOf(batch, &loads{Least: 7, Except: ids}), "touched sets", "covered sets", "counts", "attrs", "names")

	add(readingOf(batch, nil), "deletes")
	add(readingOf(batch, &loads{Staged: ids}), "deletes")
	add([]uint64{1, 9}, "big items")
	add(dropping{readingOf(wide, nil), roster.Order{Seq: 5}, 7}, "drop counts of removals", "drop removals")
	add(outliving{[]uint64{1, 9}, roster.Rank(5, 1, true)}, "outlived deletes")
	add(outliving{[]uint64{1}, roster.Rank(5, 1, true)}, "outlived deletes")

	plain, stamp := entering{Load: 7, Boxes: wide}, roster.Rank(5, 1, false)
	add(plain, "staged name clash", "stored name clash", "cover mentioned items", "enter names", "enter counts", "enter members", "enter attrs", "enter floors", "enter records")
	add(entering{7, &stamp, new(roster.Rank(5, 1, true)), batch, true}, "enter stamped members", "enter floors", "enter attrs")
	add(previewOf(entry{Load: detail.Load{ID: 7}, Stamp: &stamp}, wide), "preview")
	add(previewOf(entry{Load: detail.Load{ID: 7, Sweeping: true}, Stamp: &stamp}, batch), "preview")
	return all
}

// CI parses the golden file with an independent parser of Doris's dialect.
func TestTheGoldenFileHasEveryStatement(t *testing.T) {
	var golden strings.Builder
	used := map[string]bool{}
	for _, st := range everyStatement() {
		text, args, err := st.render(scope{"db", "p", "a_label", trace("roster_TRACE").hint()})
		if used[st.name] = true; err != nil || strings.Count(text, "?") != len(args) {
			t.Fatalf("%s: %v, with %d arguments", st.name, err, len(args))
		}
		for _, arg := range args {
			text = strings.Replace(text, "?", fmt.Sprintf("'%s'", arg), 1)
		}
		fmt.Fprintf(&golden, "-- %s\n%s;\n\n", st.name, text)
	}
	var sources string
	names, _ := fs.Glob(statementFiles, "*.sql")
	for _, name := range names {
		text, _ := statementFiles.ReadFile(name)
		sources += string(text)
	}
	for _, defined := range regexp.MustCompile(`define ("(.+?)")`).FindAllStringSubmatch(sources, -1) {
		if !used[defined[2]] && !strings.Contains(sources, "template "+defined[1]) {
			t.Errorf("%s is not in the golden file", defined[1])
		}
	}
	const path = "testdata/statements.sql"
	if *update {
		_ = os.WriteFile(path, []byte(golden.String()), 0o666)
	}
	if had, err := os.ReadFile(path); string(had) != golden.String() {
		t.Fatalf("%s is out of date (%v); run go test -update", path, err)
	}
}

func TestBoxesTileASpan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := func(dims ...string) roster.Key {
			return roster.Key{Item: rapid.SampledFrom(model.Items).Draw(t, "item"), Dim: rapid.SampledFrom(append(dims, model.Dims...)).Draw(t, "dim"), Member: rapid.SampledFrom(model.Members).Draw(t, "member")}
		}
		span, k, holders := roster.Span{From: key(""), To: key("")}, key(), 0
		span.From.Member, span.To.Member = span.From.Member+rapid.Uint64Range(0, 1).Draw(t, "past"), span.To.Member+rapid.Uint64Range(0, 1).Draw(t, "past")
		span.To.Item += rapid.Uint64Range(0, 1).Draw(t, "past")
		for _, b := range boxesOf(span) {
			if b.First <= k.Item && k.Item <= b.Last && (b.Dim == "" || b.Dim == k.Dim) && k.Dim > b.DimsAbove && (b.DimsBelow == "" || k.Dim < b.DimsBelow) &&
				(b.Members == nil || b.Members.First <= k.Member && k.Member <= b.Members.Last) {
				holders++
			}
			if b.Last > roster.MaxID || b.Members != nil && b.Members.Last > roster.MaxID {
				t.Fatalf("%+v does not fit a BIGINT", b)
			}
		}
		if inside := !k.Less(span.From) && k.Less(span.To); holders > 1 || inside != (holders == 1) {
			t.Fatalf("%v is in %d boxes of %v", k, holders, span)
		}
	})
}

func TestOrdersSurviveAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order := roster.Order{Seq: rapid.Uint64Max(roster.MaxID).Draw(t, "seq"), Tie: rapid.Uint64().Draw(t, "tie")}
		if got, ok := parseOrder([]byte(formatOrder(order))); !ok || got != order {
			t.Fatalf("got %v", got)
		}
	})
}
