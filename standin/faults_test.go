package main

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestDelayedVisibility(t *testing.T) {
	r := start(t)
	r.faults(`{"delay_visibility": 1, "delay_ms": 1000}`)
	r.load("Publish Timeout", "dup", "1\t1\tx", "label", "first")
	r.faults(`{}`)
	r.exec("INSERT INTO d.dup WITH LABEL second VALUES (2, 1, 'x')")
	r.load("Success", "u", "1\ta\t1\t1")
	r.wantState("second", "COMMITTED")
	r.want("SELECT a FROM d.dup", "")
	r.eventually("the commits are visible", func() bool { return r.state("second") == "VISIBLE" })
	r.want("SELECT a FROM d.dup ORDER BY a", "1 2")
}

func TestWriteFaults(t *testing.T) {
	for faults, committed := range map[string]string{
		`{"lose_reply": 1}`: "2", `{"false_fail": 1}`: "2", `{"too_many_versions": 1}`: "0", `{"refuse_table": "up"}`: "0",
	} {
		r := start(t)
		r.faults(faults)
		var result loadResult
		err := r.send(http.MethodPut, loadURL(r.at.Backend, "dup"), strings.NewReader("1\t1\tx"), &result)
		if lost := strings.Contains(faults, "lose_reply"); lost != (err != nil) || !lost && result.Status != "Fail" {
			t.Errorf("%s: %+v, %v", faults, result, err)
		}
		r.wantError("INSERT INTO d.dup VALUES (2, 1, '')", "")
		r.want("SELECT COUNT(*) FROM d.dup", committed)
	}
}

func TestForgottenLabelLoadsTwice(t *testing.T) {
	r := start(t)
	r.faults(`{"forget_labels": 1}`)
	r.load("Success", "dup", "1\t1\tx", "label", "a")
	r.load("Success", "dup", "1\t1\tx", "label", "a")
	r.want("SELECT COUNT(*) FROM d.dup", "2")
}

func TestReadFaults(t *testing.T) {
	r := start(t)
	r.exec("INSERT INTO d.dup VALUES (1, 1, ''), (2, 1, ''), (3, 1, '')")
	r.exec("INSERT INTO d.dup VALUES (4, 1, '')")
	r.faults(`{"queue_full": 1}`)
	r.wantError("SELECT a FROM d.dup", "query waiting queue is full")

	r.faults(`{"cut_result": 1}`)
	if rows, err := rowsOf(r.db, "SELECT a FROM d.dup"); len(rows) != 2 || err == nil || !strings.Contains(err.Error(), "1105") {
		t.Errorf("cut result: %q, %v", rows, err)
	}

	r.faults(`{"max_bitmap_members": 3, "lag_reads": true}`)
	r.wantError("SELECT bitmap_count(bitmap_agg(a)) FROM d.dup", "MEM_LIMIT_EXCEEDED")
	r.want("SELECT bitmap_count(bitmap_agg(a)) FROM d.dup WHERE a > 1", "3")
	if rows, err := rowsOf(r.connect(password, ""), "SELECT COUNT(*) FROM d.dup"); !slices.Equal(rows, []string{"3"}) {
		t.Errorf("lagging read: %q, %v", rows, err)
	}
}
