// Package doristest gives tests a Doris database. ROSTER_TEST_DORIS is the address
// of a real cluster, or "standin" for the stand-in in this repository, which is
// then built and started. Without it, the tests skip.
package doristest

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-sql-driver/mysql"

	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/internal/service"
)

// Password is the stand-in's.
const Password = "doris-pass/w@rd"

// T is what *testing.T and *rapid.T share.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	Skip(args ...any)
}

// Server is the cluster of one package's tests. The zero value is ready.
type Server struct {
	once    sync.Once
	err     error
	url     string // with no database
	query   string
	control string // the stand-in's HTTP address
	stop    func()
}

// Stop is for TestMain.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
	}
}

// StartStandIn builds the stand-in and runs it, whatever the environment says.
func (s *Server) StartStandIn() error {
	dir, err := os.MkdirTemp("", "roster-standin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "standin")
	build := exec.Command("go", "build", "-tags", "gms_pure_go", "-o", program, ".")
	build.Dir = service.InRepository("standin")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the stand-in: %w\n%s", err, out)
	}
	run := exec.Command(program, "-password", Password)
	run.Stderr = os.Stderr
	in, inErr := run.StdinPipe() // it ends when that closes, even if this process is killed
	out, outErr := run.StdoutPipe()
	if err = errors.Join(inErr, outErr, run.Start()); err != nil {
		return err
	}
	s.stop = func() { _, _ = in.Close(), run.Wait() }
	var ports struct{ MySQL, HTTP string }
	err = json.NewDecoder(out).Decode(&ports)
	_, port, _ := net.SplitHostPort(ports.HTTP)
	s.url, s.query, s.control = doris.Scheme+"root:"+Password+"@"+ports.MySQL, "replicas=1&http_port="+port, "http://"+ports.HTTP
	return err
}

// Database is one that does not exist yet, and is dropped after its test.
type Database struct {
	// URL is its address. It ends in parameters, so more can follow an &.
	URL, Name string
	server    *Server
}

// NewDatabase is for a server that has been started.
func (s *Server) NewDatabase() Database {
	name := "roster_test_" + strings.ToLower(rand.Text()[:10])
	return Database{s.url + "/" + name + "?" + s.query + "&buckets=4", name, s}
}

// Database returns a database on the cluster or the stand-in.
func (s *Server) Database(t T) Database {
	t.Helper()
	chosen := os.Getenv("ROSTER_TEST_DORIS")
	if chosen == "" {
		t.Skip("needs Doris; set ROSTER_TEST_DORIS to a cluster's address, or to standin")
	}
	s.once.Do(func() {
		if chosen == "standin" {
			s.err = s.StartStandIn()
			return
		}
		at := strings.LastIndexByte(chosen, '@') + 1
		place, query, _ := strings.Cut(chosen[at:], "?")
		s.url, s.query = chosen[:at]+place[:max(0, strings.LastIndexByte(place, '/'))], query
	})
	if s.err != nil {
		t.Fatalf("%v", s.err)
	}
	d := s.NewDatabase()
	t.Cleanup(func() {
		if s.control != "" {
			d.SetFaults(t, nil)
		}
		d.Exec(t, "DROP DATABASE IF EXISTS `"+d.Name+"` FORCE")
	})
	return d
}

// StandIn is Database for a test that needs the stand-in's controls.
func (s *Server) StandIn(t T) Database {
	t.Helper()
	if chosen := os.Getenv("ROSTER_TEST_DORIS"); chosen != "" && chosen != "standin" {
		t.Skip("needs the faults or the log of the stand-in; set ROSTER_TEST_DORIS=standin")
	}
	return s.Database(t)
}

// Address parses the URL with more parameters.
func (d Database) Address(t T, more string) doris.Address {
	t.Helper()
	a, err := doris.ParseAddress(d.URL + "&" + more)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return a
}

// Exec runs a statement behind roster's back.
func (d Database) Exec(t T, statement string) {
	t.Helper()
	a, config := d.Address(t, ""), mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd = "tcp", a.Frontends[0], a.User, a.Password()
	connector, err := mysql.NewConnector(config)
	if err == nil {
		db := sql.OpenDB(connector)
		defer db.Close()
		_, err = db.Exec(statement)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Faults are the stand-in's; its README lists them.
type Faults map[string]any

// AllFaults has each fault that a client must get over by itself.
func AllFaults(seed int, chance float64) Faults {
	return Faults{
		"seed": seed, "delay_visibility": chance, "delay_ms": 30, "lose_reply": chance, "false_fail": chance, "forget_labels": chance,
		"too_many_versions": chance, "cut_result": chance, "queue_full": chance, "lag_reads": true,
	}
}

func (d Database) control(method, what string, body, into any) error {
	text, _ := json.Marshal(body)
	request, err := http.NewRequest(method, d.server.control+"/standin/databases/"+d.Name+"/"+what, bytes.NewReader(text))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if text, err = io.ReadAll(response.Body); response.StatusCode >= 300 {
		return fmt.Errorf("the stand-in answered %s: %s", response.Status, text)
	}
	if err == nil && into != nil {
		err = json.Unmarshal(text, into)
	}
	return err
}

// SetFaults replaces the database's faults.
func (d Database) SetFaults(t T, faults Faults) {
	t.Helper()
	if err := d.control(http.MethodPost, "faults", faults, nil); err != nil {
		t.Fatalf("%v", err)
	}
}

// Request is a statement or a load that the stand-in has served.
type Request struct {
	SQL, Table, Compress string
	Group                string `json:"workload_group"`
	Rows, Bytes          int
	Scanned              map[string]int
}

// Log returns the requests since the last call.
func (d Database) Log() (requests []Request, err error) {
	err = d.control(http.MethodGet, "log", nil, &requests)
	return requests, err
}
