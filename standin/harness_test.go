package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"

	"github.com/roster/roster/standin/internal/store"
)

const password = "secret"

// rig is a running stand-in with the tables d.u (unique) and d.dup (duplicate).
type rig struct {
	*testing.T
	at addresses
	db *sql.DB
}

func start(t *testing.T, flags ...string) *rig {
	t.Helper()
	ready, stdout := io.Pipe()
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() {
		err := run(ctx, append(flags, "-password", password), stdout)
		stdout.Close()
		ended <- err
	}()
	r := &rig{T: t}
	t.Cleanup(func() { stop(); r.check(<-ended) })
	r.check(json.NewDecoder(ready).Decode(&r.at))
	r.db = r.connect(password, "enable_strong_consistency_read=true&enable_sql_cache=false&time_zone=%27%2B00:00%27&group_commit=%27off_mode%27")
	r.exec("CREATE DATABASE d")
	r.exec("CREATE TABLE IF NOT EXISTS `d`.`u` (`k` BIGINT NOT NULL, `dim` VARCHAR(4) NOT NULL, `ord` LARGEINT NOT NULL, `v` INT, INDEX i (v) USING INVERTED)" +
		` UNIQUE KEY(k, dim) DISTRIBUTED BY HASH(k) BUCKETS 4 PROPERTIES ("replication_num" = "1", "function_column.sequence_col" = "ord")`)
	r.exec(`CREATE TABLE d.dup (a BIGINT, b BIGINT, body STRING) DUPLICATE KEY(a, b) DISTRIBUTED BY HASH(b) PROPERTIES ("replication_num" = "1")`)
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) connect(password, settings string) *sql.DB {
	r.Helper()
	db, err := sql.Open("mysql", "root:"+password+"@tcp("+r.at.MySQL+")/?interpolateParams=true&"+settings)
	r.check(err)
	r.Cleanup(func() { db.Close() })
	return db
}

func (r *rig) exec(statement string, args ...any) {
	r.Helper()
	_, err := r.db.Exec(statement, args...)
	r.check(err)
}

// rowsOf returns each row as its values joined by commas.
func rowsOf(db *sql.DB, statement string) (lines []string, _ error) {
	rows, err := db.Query(statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	for rows.Next() {
		targets, texts := make([]any, len(columns)), slices.Repeat([]string{"NULL"}, len(columns))
		for i := range targets {
			targets[i] = new(sql.NullString)
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		for i, target := range targets {
			if cell := target.(*sql.NullString); cell.Valid {
				texts[i] = cell.String
			}
		}
		lines = append(lines, strings.Join(texts, ","))
	}
	return lines, rows.Err()
}

// want checks the rows of a query, in order and separated by spaces.
func (r *rig) want(statement, want string) {
	r.Helper()
	if rows, err := rowsOf(r.db, statement); err != nil || strings.Join(rows, " ") != want {
		r.Errorf("%.300s\n got %q, %v\nwant %q", statement, rows, err, want)
	}
}

func (r *rig) wantError(statement, part string) {
	r.Helper()
	if _, err := rowsOf(r.db, statement); err == nil || !strings.Contains(err.Error(), part) {
		r.Errorf("%.300s\n got %v\nwant an error with %q", statement, err, part)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(10 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("timed out waiting until", what)
		}
	}
}

// send makes a request as root, unless the name and value pairs of headers say otherwise.
func (r *rig) send(method, url string, body io.Reader, reply any, headers ...string) error {
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return err
	}
	request.SetBasicAuth(user, password)
	request.Close = true
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(reply)
}

type loadResult struct {
	Status, ExistingJobStatus, Message, Msg               string
	Code                                                  int
	NumberTotalRows, NumberLoadedRows, NumberFilteredRows int
}

func loadURL(host, table string) string {
	return "http://" + host + "/api/d/" + table + "/_stream_load"
}

// load sends a body to the backend and checks the status of the reply.
func (r *rig) load(status, table, body string, headers ...string) (result loadResult) {
	r.Helper()
	r.check(r.send(http.MethodPut, loadURL(r.at.Backend, table), strings.NewReader(body), &result, headers...))
	if result.Status != status {
		r.Errorf("load %.80q with %q: got %+v, want %s", body, headers, result, status)
	}
	return result
}

func (r *rig) state(label string) string {
	r.Helper()
	var reply struct{ Data string }
	r.check(r.send(http.MethodGet, "http://"+r.at.HTTP+"/api/d/get_load_state?label="+label, nil, &reply))
	return reply.Data
}

func (r *rig) wantState(label, want string) {
	r.Helper()
	if got := r.state(label); got != want {
		r.Errorf("label %s is %s, want %s", label, got, want)
	}
}

func (r *rig) faults(body string) {
	r.Helper()
	r.check(r.send(http.MethodPost, "http://"+r.at.HTTP+"/standin/databases/d/faults", strings.NewReader(body), new(any)))
}

func (r *rig) log() (entries []store.Entry) {
	r.Helper()
	r.check(r.send(http.MethodGet, "http://"+r.at.HTTP+"/standin/databases/d/log", nil, &entries))
	return entries
}
