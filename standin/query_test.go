package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const (
	maxLarge   = "170141183460469231731687303715884105727"
	belowLarge = "170141183460469231731687303715884105726"
)

func TestIntegersAreExact(t *testing.T) {
	r := start(t)
	r.exec("INSERT INTO d.u VALUES (9223372036854775807, 'a', " + maxLarge + ", 1), (9223372036854775806, 'a', " + belowLarge + ", 2)")
	expand := strings.NewReplacer("TOP", maxLarge, "BELOW", belowLarge).Replace
	for _, c := range [][2]string{
		{"SELECT CAST(k AS LARGEINT) * 18446744073709551616 + 18446744073709551615 FROM d.u WHERE v = 1", "TOP"},
		{"SELECT ord % 2, k % 2, k % 200 FROM d.u ORDER BY ord", "0,0,6 1,1,7"},
		{"SELECT MAX(ord), MIN(ord), MAX(k), SUM(k % 4611686018427387904) FROM d.u", "TOP,BELOW,9223372036854775807,9223372036854775805"},
		{"SELECT LEAST(ord, BELOW), GREATEST(ord, 1), COALESCE(NULL, ord, 0), IF(v = 1, ord, 0) FROM d.u WHERE v = 1", "BELOW,TOP,TOP,TOP"},
		{"SELECT CASE v WHEN 1 THEN 0 ELSE ord END, NULLIF(ord, TOP) FROM d.u ORDER BY v", "0,NULL BELOW,BELOW"},
		{"SELECT v FROM d.u WHERE ord > BELOW", "1"},
		{"SELECT v FROM d.u WHERE ord IN (0, BELOW)", "2"},
		{"SELECT v FROM d.u WHERE k NOT IN (200, 9223372036854775807)", "2"},
		{"SELECT a.v, b.v FROM d.u a JOIN d.u b ON a.ord = b.ord ORDER BY 1", "1,1 2,2"},
		{"SELECT MAX(o) FROM (SELECT 0 AS o UNION ALL SELECT ord FROM d.u UNION ALL SELECT NULL) x", "TOP"},
		{"SELECT COUNT(*) FROM (SELECT DISTINCT ord FROM d.u) x", "2"},
		{"SELECT k + 1, ord + 1 FROM d.u WHERE v = 1", "-9223372036854775808,-170141183460469231731687303715884105728"},
		{"SELECT CAST(ord AS BIGINT), CAST(ord AS STRING), CAST('x' AS BIGINT), -7 % 2, 1 % 0 FROM d.u WHERE v = 1", "NULL,TOP,NULL,-1,NULL"},
	} {
		r.want(expand(c[0]), expand(c[1]))
	}
}

func TestQueryShapes(t *testing.T) {
	r := start(t)
	r.exec("INSERT INTO d.u VALUES (1, 'a', 5, 1), (1, 'A', 6, 2), (1, 'a ', 7, 3), (2, 'é', 8, NULL), (3, '', 9, 5)")
	r.exec("INSERT INTO d.dup VALUES (1, 10, 'a'), (1, 10, 'a'), (2, 20, 'b'), (4, 40, ?), (NULL, 0, '')", "it's\n")
	for _, c := range [][2]string{
		{"SELECT v FROM d.u WHERE dim = 'a'", "1"},
		{"SELECT ord FROM d.u ORDER BY dim", "9 6 5 7 8"},
		{"SELECT COUNT(*) FROM (SELECT dim FROM d.u GROUP BY dim) x", "5"},
		{"SELECT body FROM d.dup WHERE a = 4", "it's\n"},
		{"SELECT k, COUNT(*) FROM d.u GROUP BY k HAVING COUNT(*) > 1", "1,3"},
		{"SELECT DISTINCT k FROM d.u WHERE k IN (SELECT a FROM d.dup WHERE b > 5) ORDER BY k DESC", "2 1"},
		{"SELECT k FROM d.u WHERE k NOT IN (SELECT a FROM d.dup)", ""},
		{"SELECT u.ord, x.b FROM d.u LEFT JOIN (SELECT DISTINCT a, b, body FROM d.dup) x ON x.a = u.k AND x.body = u.dim ORDER BY u.ord LIMIT 2", "5,10 6,NULL"},
		{"SELECT k FROM d.u LEFT JOIN d.dup ON a = k WHERE b IS NULL", "3"},
		{"SELECT k FROM d.u LEFT JOIN d.dup ON a = k WHERE b = 20", "2"},
		{"SELECT COUNT(*) FROM d.u CROSS JOIN d.dup", "25"},
		{"SELECT k FROM (SELECT k FROM d.u ORDER BY k LIMIT 1) x WHERE k = 2", ""},
		{"SELECT a, n FROM (SELECT a, MAX(b) AS n FROM d.dup GROUP BY a) x WHERE n = 20", "2,20"},
		{"SELECT k, ord, v, dim FROM d.u WHERE k = 3 UNION ALL SELECT 7, COUNT(*), 0, '' FROM d.dup WHERE a = 9", "3,9,5, 7,0,0,"},
		{"SELECT bitmap_count(bitmap_agg(v)), bitmap_count(bitmap_union(to_bitmap(k - 2))) FROM d.u", "4,2"},
		{"SELECT bitmap_to_base64(bitmap_agg(k)), bitmap_agg(k) FROM d.u WHERE k = 9", "AA==,NULL"},
		{"SELECT bitmap_to_base64(bitmap_agg(-k)) FROM d.u WHERE k = 1", "A///////////"},
		{"SELECT /*+ SET_VAR(return_object_data_as_binary=true) */ to_bitmap(1)", "\x01\x01\x00\x00\x00"},
		{"SELECT `TABLE_NAME` FROM `information_schema`.`tables` WHERE `TABLE_SCHEMA` = 'd' ORDER BY 1", "dup u"},
		{"SELECT SCHEMA_NAME FROM information_schema.schemata", "d"},
		{"SELECT UNIX_TIMESTAMP(NOW(3)) > 1700000000, @@enable_sql_cache", "1,false"},
	} {
		r.want(c[0], c[1])
	}
}

func TestRefusedQueries(t *testing.T) {
	r := start(t)
	half := strings.Repeat("1,", 5000) + "1"
	r.want("SELECT k FROM d.u WHERE k IN ("+half+") UNION ALL SELECT k FROM d.u WHERE k IN ("+half+")", "")
	for _, c := range [][2]string{
		{"SELECT k FROM d.u WHERE k IN (" + half + ") AND v IN (" + half + ")", "maximum children"},
		{"SELECT k FROM d.u WHERE (k, v) IN ((1, 2))", "only constants"},
		{"SELECT v, COUNT(*) FROM d.u GROUP BY k", "GROUP BY"},
		{"SELECT bitmap_agg(ord) FROM d.u", "signature"},
		{"SELECT 1 FROM d.missing", "does not exist in database"},
		{"SELECT 1 FROM nowhere.u", "Database [nowhere] does not exist"},
		{"SELECT /*+ SET_VAR(no_such=1) */ 1", "Unknown system variable"},
	} {
		r.wantError(c[0], c[1])
	}
	if _, err := r.db.Prepare("SELECT 1"); err == nil {
		t.Error("a prepared statement was accepted")
	}
}

// Adding 0 to a column hides it from the bounds, so the two queries share only the filter.
func TestBoundsLoseNoRows(t *testing.T) {
	r := start(t)
	dice := rand.New(rand.NewPCG(1, 2))
	var body strings.Builder
	cell := func() string { return strings.Replace(fmt.Sprint(dice.IntN(10)), "9", `\N`, 1) }
	for range 300 {
		fmt.Fprintf(&body, "%s\t%s\tx\n", cell(), cell())
	}
	r.load("Success", "dup", body.String())
	var condition func(depth int) string
	condition = func(depth int) string {
		if depth > 0 {
			return "(" + condition(depth-1) + []string{" AND ", " OR "}[dice.IntN(2)] + condition(dice.IntN(depth)) + ")"
		}
		form := []string{"= X", "< X", ">= X", "<> X", "IN (X, Y)", "BETWEEN X AND Y", "IS NULL"}[dice.IntN(7)]
		return []string{"(a) ", "(b) "}[dice.IntN(2)] + strings.NewReplacer("X", fmt.Sprint(dice.IntN(10)), "Y", fmt.Sprint(dice.IntN(10))).Replace(form)
	}
	for range 400 {
		statement := "SELECT a, b FROM d.dup WHERE " + condition(dice.IntN(4)) + " ORDER BY a, b"
		want, err := rowsOf(r.db, strings.NewReplacer("(a)", "(a + 0)", "(b)", "(b + 0)").Replace(statement))
		r.check(err)
		r.want(statement, strings.Join(want, " "))
	}
}

func TestScansReadOnlyTheirKeys(t *testing.T) {
	r := start(t)
	var body strings.Builder
	for k := range 10000 {
		fmt.Fprintf(&body, "%d\tx\t1\t1\n", k)
	}
	r.load("Success", "u", body.String())
	r.exec("INSERT INTO d.dup VALUES (7, 0, ''), (9000, 0, '')")
	for _, statement := range []string{
		"SELECT COUNT(*) FROM d.u WHERE k BETWEEN 5 AND 6",
		"SELECT COUNT(*) FROM d.u WHERE k IN (SELECT a FROM d.dup)",
		"SELECT COUNT(*) FROM (SELECT k, MAX(ord) AS o FROM d.u GROUP BY k) x JOIN d.dup ON a = x.k",
		"SELECT COUNT(*) FROM d.dup LEFT JOIN d.u ON a = k",
	} {
		r.log()
		r.want(statement, "2")
		if log := r.log(); len(log) != 1 || log[0].Scanned["u"] != 2 || log[0].Rows != 1 || log[0].SQL != statement {
			t.Errorf("log %+v", log)
		}
	}
	r.eventually("rows come out of key order", func() bool {
		rows, err := rowsOf(r.db, "SELECT k FROM d.u WHERE k < 10")
		return err == nil && !slices.IsSorted(rows)
	})
}
