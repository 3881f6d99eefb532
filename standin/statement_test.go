package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestTableRules(t *testing.T) {
	r := start(t)
	const one = ` PROPERTIES ("replication_num" = "1")`
	for _, c := range [][2]string{
		{"(a INT, b INT) UNIQUE KEY(b) DISTRIBUTED BY HASH(b)" + one, "ordered prefix"},
		{"(a STRING) UNIQUE KEY(a) DISTRIBUTED BY HASH(a)" + one, "String Type"},
		{"(a INT, b INT) UNIQUE KEY(a) DISTRIBUTED BY HASH(b)" + one, "not key column"},
		{"(a INT) UNIQUE KEY(a) DISTRIBUTED BY HASH(a)", "replication num is 3"},
		{"(rows INT) UNIQUE KEY(rows) DISTRIBUTED BY HASH(rows)" + one, "syntax error"},
		{`(a INT) UNIQUE KEY(a) DISTRIBUTED BY HASH(a) PROPERTIES ("replicas" = "1")`, "Unknown properties"},
	} {
		r.wantError("CREATE TABLE d.t "+c[0], c[1])
	}
	r.exec("DROP TABLE IF EXISTS d.u FORCE")
	r.wantError("DROP TABLE d.u", "Unknown table")
	r.exec("DROP DATABASE d FORCE")
	r.want("SELECT TABLE_NAME FROM information_schema.tables", "")
}

func TestConnecting(t *testing.T) {
	r := start(t)
	for _, c := range [][3]string{{"wrong", "", "Access denied"}, {password, "no_such=1", "Unknown system variable"}} {
		if err := r.connect(c[0], c[1]).Ping(); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want %s", err, c[2])
		}
	}
	if err := run(t.Context(), []string{"-mysql", ":0"}, io.Discard); err == nil {
		t.Error("listened beyond loopback")
	}
}

func TestSequenceRule(t *testing.T) {
	r := start(t)
	r.exec("INSERT INTO d.u VALUES (1, '', 5, 1), (1, '', 4, 2), (2, '', 5, 1), (2, '', 5, 2)")
	r.want("SELECT k, v FROM d.u ORDER BY k", "1,1 2,2")
	r.exec("INSERT INTO d.u WITH LABEL `a-1` (k, dim, ord, v) SELECT /*+ SET_VAR(query_timeout=5) */ k, dim, ord + 1 - k, 9 FROM d.u")
	r.want("SELECT k, v FROM d.u ORDER BY k", "1,9 2,2")
	r.wantState("a-1", "VISIBLE")
	r.wantError("INSERT INTO d.u WITH LABEL `a-1` SELECT * FROM d.u", "Label [a-1] has already been used")
	r.load("Label Already Exists", "dup", "1\t1\tx", "label", "a-1")
	r.wantError("INSERT INTO d.u (k, dim) VALUES (1, '')", "sequence column")
	r.wantError("INSERT INTO d.u WITH LABEL b VALUES (3, '', 1, 1), (4, 'ééé', 1, 1)", "strict mode")
	r.wantState("b", "ABORTED")
	r.want("SELECT COUNT(*) FROM d.u", "2")
}

func TestDeleteSignBlocksUntilCompaction(t *testing.T) {
	for compactAfter, want := range map[string]string{"1h": "3", "0s": "1 2 3"} {
		r := start(t, "-compact-after", compactAfter)
		r.exec("INSERT INTO d.u VALUES (2, '', 5, 0), (3, '', 5, 0)")
		r.exec("INSERT INTO d.u (k, dim, ord, `__DORIS_DELETE_SIGN__`) SELECT 1, '', 5, 1")
		r.exec("DELETE FROM d.u WHERE k IN (2, 3) AND ord < 6")
		r.want("SELECT k FROM d.u", "")
		r.exec("INSERT INTO d.u VALUES (1, '', 4, 0), (2, '', 4, 0), (3, '', 5, 0)")
		r.want("SELECT k FROM d.u ORDER BY k", want)
	}
}

func TestDeleteFromDuplicateTable(t *testing.T) {
	r := start(t)
	r.exec("INSERT INTO d.dup VALUES (1, 1, 'x'), (1, 1, 'x'), (1, 1, 'y'), (2, 1, 'x')")
	r.exec("DELETE FROM d.dup WHERE a = 1 AND body = 'x'")
	r.want("SELECT a, body FROM d.dup ORDER BY a", "1,y 2,x")
	r.wantError("DELETE FROM d.dup WHERE a = 1 OR a = 2", "syntax error")
	r.wantError("DELETE FROM d.dup WHERE a IN ("+strings.Repeat("1,", 1024)+"1)", "more than 1024")
}

func TestQueryOutlivesItsSocketUntilKilled(t *testing.T) {
	r := start(t)
	r.exec("INSERT INTO d.dup VALUES (1, 1, '')")
	r.wantError("SELECT /*+ SET_VAR(query_timeout=1) */ SLEEP(60)", "timeout")
	r.log()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := r.db.ExecContext(ctx, `SELECT /*+ SET_VAR(session_context="trace_id:x1") */ SLEEP(60) FROM d.dup`); err == nil {
		t.Fatal("the sleep ended early")
	}
	r.eventually("the kill finds its query", func() bool { _, err := r.db.Exec(`KILL QUERY "x1"`); return err == nil })
	r.eventually("the log shows the kill", func() bool { log := r.log(); return len(log) == 1 && log[0].Killed })
	r.wantError(`KILL QUERY "x1"`, "Unknown query id")
}

func TestWorkloadGroups(t *testing.T) {
	r := start(t)
	const inGroup = `SELECT /*+ SET_VAR(workload_group="slow") */ k FROM d.u`
	r.wantError(inGroup, "does not exist")
	r.exec(`CREATE WORKLOAD GROUP IF NOT EXISTS slow PROPERTIES ("max_concurrency" = "2")`)
	r.want("SHOW WORKLOAD GROUPS", "1,normal,2147483647,0,0 2,slow,2147483647,0,0")
	r.log()
	r.want(inGroup, "")
	if log := r.log(); len(log) != 1 || log[0].WorkloadGroup != "slow" {
		t.Errorf("log %+v", log)
	}
}

func TestStatementsReadOneSnapshot(t *testing.T) {
	r := start(t)
	var clients sync.WaitGroup
	for client := range 4 {
		clients.Go(func() {
			for i := range 50 {
				r.want(fmt.Sprintf("INSERT INTO d.dup VALUES (%d, %d, ''), (%[1]d, -%[2]d, '')", client, i), "")
				r.want("SELECT x.n - y.n, x.total FROM (SELECT COUNT(*) AS n, SUM(b) AS total FROM d.dup) x CROSS JOIN (SELECT COUNT(*) AS n FROM d.dup) y", "0,0")
			}
		})
	}
	clients.Wait()
	r.want("SELECT COUNT(*) FROM d.dup", "400")
}
