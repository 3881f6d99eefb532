package endtoend

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/doris/doristest"
	"github.com/roster/roster/internal/cli"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/internal/service"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
)

var (
	must  = detailtest.Must
	doris doristest.Server
)

// The test binary is roster too, so that the race detector covers both.
func TestMain(m *testing.M) {
	if os.Getenv("BE_ROSTER") != "" {
		os.Exit(cli.Main())
	}
	status := m.Run()
	stopRealBroker()
	storage.Stop()
	doris.Stop()
	os.Exit(status)
}

// patience is how long a test waits for anything.
const patience = 20 * time.Second

// site is a folder with a config file, and the process that runs in it.
type site struct {
	*testing.T
	dir     string
	store   doristest.Database // the zero value is the embedded one
	logName string
	env     []string
	process *exec.Cmd
	address string
}

// newSite takes the settings of the dataset "default", as the inside of a YAML map.
// Its store is Doris if tests have one.
func newSite(t *testing.T, settings string, args ...any) *site {
	if os.Getenv("ROSTER_TEST_DORIS") != "" {
		return newSiteOn(t, doris.Database(t), settings, args...)
	}
	return newEmbeddedSite(t, settings, args...)
}

func newEmbeddedSite(t *testing.T, settings string, args ...any) *site {
	return newSiteOn(t, doristest.Database{}, settings, args...)
}

func newSiteOn(t *testing.T, store doristest.Database, settings string, args ...any) *site {
	s := &site{T: t, dir: t.TempDir(), store: store}
	s.configure(settings, args...)
	return s.peer("log")
}

// peer is another process in the same folder.
func (s *site) peer(logName string) *site {
	s = &site{T: s.T, dir: s.dir, store: s.store, env: s.env, logName: logName}
	s.Cleanup(func() {
		if s.process != nil {
			s.kill()
		}
		if s.Failed() || strings.Contains(s.log(), "DATA RACE") {
			s.Errorf("the %s:\n%.20000s", logName, s.log())
		}
	})
	return s
}

func (s *site) configure(settings string, args ...any) {
	if settings = fmt.Sprintf(settings, args...); !strings.Contains(settings, "window:") {
		settings = "window: 20ms, " + settings
	}
	if s.store.URL != "" {
		settings = fmt.Sprintf("store: %q, %s", s.store.URL+"&lease=2s", settings)
	}
	s.write("roster.yaml", "datasets: {default: {"+settings+"}}")
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	must(s, errors.Join(os.MkdirAll(filepath.Dir(s.path(name)), 0o777), os.WriteFile(s.path(name), []byte(text), 0o666)))
}

func (s *site) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(s, err)
	c := exec.CommandContext(s.Context(), self, append([]string{"--config", "roster.yaml"}, args...)...)
	c.Dir, c.Env = s.dir, slices.Concat(os.Environ(), []string{"BE_ROSTER=1", "GORACE=atexit_sleep_ms=0"}, s.env)
	return c
}

// verb runs roster, checks its status, and returns all that it printed.
func (s *site) verb(status int, args ...string) string {
	s.Helper()
	c := s.command(args...)
	defer time.AfterFunc(patience, func() { _ = c.Process.Signal(syscall.SIGQUIT) }).Stop()
	out, _ := c.CombinedOutput() // the status says it
	if c.ProcessState.ExitCode() != status {
		s.Fatalf("roster %q has status %d, want %d:\n%s", args, c.ProcessState.ExitCode(), status, out)
	}
	return string(out)
}

func (s *site) contains(text string, wants ...string) {
	s.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			s.Fatalf("%q is not in:\n%s", want, text)
		}
	}
}

func (s *site) log() string {
	text, _ := os.ReadFile(s.path(s.logName)) // none yet
	return string(text)
}

var listening = regexp.MustCompile(`msg=listening address=(\S+)`)

func (s *site) launch(args ...string) {
	log, err := os.OpenFile(s.path(s.logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	must(s, err)
	defer log.Close()
	s.process = s.command(append([]string{"run", "--listen", cmp.Or(s.address, service.Loopback(service.FreePort()))}, args...)...)
	s.process.Stderr = log
	must(s, s.process.Start())
}

func (s *site) start(args ...string) *site {
	s.Helper()
	before := len(s.log())
	s.launch(args...)
	s.eventually(func() error {
		found := listening.FindStringSubmatch(s.log()[before:])
		if found == nil {
			return errors.New("it is not listening")
		}
		s.address = found[1]
		return nil
	})
	return s
}

func (s *site) kill() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
	s.process = nil
}

func (s *site) stop() {
	s.Helper()
	err := errors.Join(s.process.Process.Signal(syscall.SIGTERM), s.process.Wait())
	s.process = nil
	must(s, err)
}

func (s *site) eventually(check func() error) {
	s.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("%.3000v", err)
		}
	}
}

type status struct {
	Version uint64
	Store   job.StoreReport
	Sources []job.SourceReport
	Run     *job.RunReport
}

func (s *site) status() (st status) {
	s.Helper()
	must(s, json.Unmarshal([]byte(s.verb(0, "status", "--json")), &st))
	return st
}

// awaitSource waits until a source's report passes a check, and returns it.
func (s *site) awaitSource(name string, done func(job.SourceReport) bool) (report job.SourceReport) {
	s.Helper()
	s.eventually(func() error {
		st := s.status()
		for _, report = range st.Sources {
			if report.Name == name && done(report) {
				return nil
			}
		}
		return fmt.Errorf("the sources are %+v", st.Sources)
	})
	return report
}

func inState(state string) func(job.SourceReport) bool {
	return func(r job.SourceReport) bool { return r.State == state }
}

func hasRead(messages uint64) func(job.SourceReport) bool {
	return func(r job.SourceReport) bool { return r.Read >= messages }
}

func (s *site) out() objstore.Dir { return objstore.Dir(s.path("roster-data/out/default")) }

// awaitDump waits for the published rows, given as "item,dim,member" with spaces between.
func (s *site) awaitDump(want string) {
	s.Helper()
	s.eventually(func() error {
		out, _ := s.command("dump").Output() // it fails until there is a version
		if got := strings.Join(strings.Fields(strings.TrimPrefix(string(out), "item,dim,member")), " "); got != want {
			return fmt.Errorf("published: %s\nwant:      %s", got, want)
		}
		return nil
	})
}

func stateOf(v *reader.Version, items []uint64) model.State {
	state := model.NewState()
	for item := range v.Items() {
		for _, dim := range v.Dims(item) {
			state.Add(item, dim, slices.Collect(v.Lookup(item, dim).Members())...)
		}
	}
	for _, item := range items {
		if attrs := v.Attrs(item); attrs != nil {
			state.Attrs[item] = string(attrs)
		}
	}
	return state
}

// awaitEvents waits until what events leave is published, and nothing else.
func (s *site) awaitEvents(events []roster.Event) {
	s.Helper()
	want := model.Resolve(events)
	s.eventually(func() error {
		v, err := reader.Load(s.Context(), s.out(), 0)
		if err == nil && !stateOf(v, model.ItemsOf(events)).Equal(want) {
			err = fmt.Errorf("published: %v\nwant: %v", stateOf(v, model.ItemsOf(events)), want)
		}
		return err
	})
}

func spell(e roster.Event) string {
	fields := map[string]any{"item": e.Item, "op": e.Op.String(), "seq": e.Seq}
	if e.Dim != "" {
		fields["dim"], fields["members"] = e.Dim, append([]uint64{}, e.Members...)
	} else if e.Op == roster.Set {
		fields["attrs"] = json.RawMessage(e.Attrs.JSON)
	}
	text, _ := json.Marshal(fields)
	return string(text)
}

type answer struct {
	status int
	header http.Header
	body   string
}

// request takes headers as pairs of key and value.
func request(method, url, body string, headers ...string) (answer, error) {
	r, err := http.NewRequest(method, url, bytes.NewReader([]byte(body)))
	if err != nil {
		return answer{}, err
	}
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	response, err := (&http.Client{Timeout: patience}).Do(r)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text)}, err
}

const (
	events    = "/v1/datasets/default/events"
	published = events + "?wait=published"
)

// call posts a body, or with none gets, and checks the status.
func (s *site) call(status int, path, body string, headers ...string) answer {
	s.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	a, err := request(method, "http://"+s.address+path, body, headers...)
	if must(s, err); a.status != status {
		s.Fatalf("%s answered %d, want %d: %s", path, a.status, status, a.body)
	}
	return a
}
