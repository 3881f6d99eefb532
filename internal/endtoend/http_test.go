package endtoend

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/job"
)

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestABodyLandsWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s := newSite(t, "").start()
	large := strings.Repeat(add(9)+"\r\n", 40_000)
	for body, want := range map[string]string{
		add(1) + "\n\n" + `{"item":1,"member":-1,"seq":1}`: `"line":3`,
		add(1) + "\n" + `{"item":1,"member":2}`:            `line 2: seq`,
		add(1) + "\n" + `{"item":1,`:                       `"line":2`,
		large + "oops\n" + large:                           `"line":40001`,
		strings.Repeat("x", 17<<20):                        `limit`,
	} {
		s.contains(s.call(400, events, body).body, want)
	}
	cut := zipped(large)
	s.call(400, events, cut[:len(cut)-4], "Content-Encoding", "gzip")
	s.call(400, events, add(1), "Content-Encoding", "gzip")
	s.call(415, events, add(1), "Content-Encoding", "br")
	s.call(400, events+"?wait=soon", add(1))
	s.call(404, "/v1/datasets/other/events", add(1))
	if st := s.status(); st.Store.Loads > 0 {
		t.Fatalf("got %+v", st)
	}

	s.contains(s.call(200, published, zipped(large), "Content-Encoding", "gzip").body, `"landed":40000`, `"version":1`)
	s.contains(s.call(200, published, "\ufeff"+add(9)+"\n\n").body, `"landed":1`, `"version":1`)
	s.contains(s.call(200, "/metrics", "").body, `roster_source_read_total{dataset="default",source="http"} 40002`, `roster_version{dataset="default"} 1`)
	s.call(200, "/readyz", "")
}

func TestManyClientsAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, "window: 1h, items: string").start()
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			for i := range 40 {
				if a, err := request("POST", "http://"+s.address+events, fmt.Sprintf(`{"item":"c%d","member":%d}`, client, i)); err != nil || a.status != 200 {
					t.Errorf("got %+v, %v", a, err)
				}
			}
		})
	}
	clients.Wait()
	if st := s.status(); st.Version != 0 || s.store.URL == "" && st.Store.Pending > 40 {
		t.Fatalf("got %+v", st)
	}
	s.stop() // drains
	s.contains(s.verb(0, "verify"), "8 items, 320 members")
}

func TestPausesAndDeletesPassTheWindow(t *testing.T) {
	t.Parallel()
	s := newSite(t, "window: 1h, items: string").start()
	s.call(200, events, `{"item":"a","member":1}`+"\n"+`{"item":"b","member":1}`)
	s.kill()
	s.start().awaitDump("a,member,1 b,member,1") // what was pending
	s.call(200, events, `{"item":"c","member":1}`)
	s.call(200, published, `{"item":"new","op":"set","attrs":{"status":"paused"}}`)
	s.contains(s.verb(0, "dump", "--json"), `"new"`, "paused")
	s.call(200, events, `{"item":"d","member":1}`+"\n"+`{"item":"a","op":"delete"}`)
	s.awaitDump("b,member,1")
	s.verb(0, "verify")
}

func TestAccess(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.contains(s.verb(2, "run", "--listen", "0.0.0.0:0"), "token")
	s.start().call(403, events, add(1), "Host", "attacker.example")
	s.call(403, events, add(1), "Origin", "http://other.example", "Sec-Fetch-Site", "cross-site")
	s.stop()
	s.env = []string{"ROSTER_TOKEN=" + password}
	s.start().call(401, events, add(1))
	s.call(401, "/metrics", "", "Authorization", "Bearer wrong")
	s.call(200, "/healthz", "")
	s.call(200, published, add(2), "Authorization", "Bearer "+password)
	s.awaitDump(members(2))
}

func TestVerbsWorkWhileItRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t, "window: 1h").start()
	if s.store.URL == "" {
		s.contains(s.verb(1, "run", "--listen", "127.0.0.1:0"), "another roster run")
	}
	s.write("a.csv", "item,member\n1,1\n1,x\n")
	s.contains(s.verb(3, "load", "a.csv"), "a.csv:3", "published version 1")
	load := s.command("load", "-")
	load.Stdin = strings.NewReader("item,member\n1,2\n")
	must(t, load.Run())
	s.contains(s.verb(1, "load", "absent.csv"), "absent.csv: no such file")
	s.contains(s.verb(0, "rebuild"), "published version 3: 1 item, 2 members")
	s.contains(s.verb(0, "verify"), "ok: version 3")
	s.contains(s.verb(0, "rejects"), "a.csv:3")
	s.contains(s.verb(0, "status"), "load: read 3 rows = 2 landed + 1 rejected")
}

func TestAFailedCheckRebuilds(t *testing.T) {
	t.Parallel()
	s := newSite(t, "check_every: 50ms").start()
	s.call(200, published, add(1))
	must(t, os.RemoveAll(s.path("roster-data/out/default/data/1")))
	s.awaitDump(members(1))
	s.contains(s.log(), "failed check")
}

func TestAWatchedFolder(t *testing.T) {
	t.Parallel()
	s := newSite(t, "sources: {drop: {folder: {path: in, poll: 10ms, settle: 30ms}, fields: {item: coupon}}}").start()
	s.contains(s.awaitSource("drop", inState(ingest.Retrying)).Problem, "no such file")
	s.write("in/day=1/a.csv", "coupon,member\n1,1\n")
	s.write("in/b.csv.part", "coupon,member\n1,2\n")
	s.write("in/bad.csv", "other,member\n1,9\n")
	s.awaitDump(members(1))
	s.awaitSource("drop", func(r job.SourceReport) bool { return strings.Contains(r.Problem, `bad.csv has no column "coupon"`) })

	s.write("in/c.csv", "coupon,member,op\n1,1,remove\n")
	s.write("in/bad.csv", "coupon,member\n1,3\n")
	s.awaitDump(members(3))
	s.kill()
	must(t, errors.Join(os.Chtimes(s.path("in/day=1/a.csv"), time.Now(), time.Now()), os.Rename(s.path("in/b.csv.part"), s.path("in/b.csv"))))
	s.start().awaitDump(members(2, 3))

	if runtime.GOOS == "linux" { // a writer that pauses in the middle of a number
		file, err := os.Create(s.path("in/slow.csv"))
		must(t, err)
		_, _ = file.WriteString("coupon,member\n1,4")
		time.Sleep(300 * time.Millisecond)
		_, _ = file.WriteString("0\n")
		must(t, file.Close())
		s.awaitDump(members(2, 3, 40))
		if r := s.awaitSource("drop", inState(ingest.Running)); r.Read != 5 {
			t.Fatalf("got %+v", r)
		}
	}
}

// testdata/format1 was written by the first release. Its last load is still pending.
func TestTheFirstReleasesDataOpens(t *testing.T) {
	t.Parallel()
	s := newEmbeddedSite(t, "")
	must(t, os.CopyFS(s.path("roster-data"), os.DirFS(filepath.Join("testdata", "format1"))))
	s.contains(s.verb(0, "verify"), "ok: version 2", "1 pending load")
	s.contains(s.verb(0, "rejects"), "first.jsonl:4")
	s.start().call(200, published, `{"item":"a","members":[2,5],"seq":1}`)
	s.awaitDump("a,member,1 a,member,3 a,member,5 b,member,4")
	s.contains(s.verb(0, "get", "a", "--attrs"), `"owner":"x"`)
	s.verb(0, "verify")
	s.contains(s.verb(1, "replay", "--swap"), "before the store kept account")
}
