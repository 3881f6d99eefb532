package endtoend

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail/doris/doristest"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

func (s *site) awaitLog(text string) {
	s.Helper()
	s.eventually(func() error {
		if !strings.Contains(s.log(), text) {
			return fmt.Errorf("the %s has no %q", s.logName, text)
		}
		return nil
	})
}

func TestRoles(t *testing.T) {
	t.Parallel()
	notices := newTopic(t, 1)
	s := newSiteOn(t, doris.Database(t), "sweep: 1h, notices: {brokers: %q, topic: %q}", notices.address, notices.name)
	first := s.peer("first exporter's log").start("--role", "export")
	first.awaitLog("msg=exporting")
	standby := s.peer("standby's log").start("--role", "export")
	s.start("--role", "ingest", "--data", "another-machine")
	s.contains(standby.call(400, events, add(1)).body, "only exports")
	s.contains(s.call(200, published, add(1)).body, `"version":1`) // by the notice, as no sweep comes
	s.contains(standby.call(200, "/metrics", "").body, `roster_exporting{dataset="default"} 0`)
	standby.call(200, "/readyz", "")

	s.write("a.csv", "item,member,seq\n1,2,1\n")
	s.contains(s.verb(0, "load", "a.csv"), "published version 2")
	s.contains(s.verb(1, "load", "a.csv", "--data", "elsewhere"), "need the same output")
	s.contains(s.verb(0, "rebuild", "--worker", "1/2"), "waits for workers [0]")
	s.call(200, published, add(3))
	s.contains(s.verb(0, "rebuild", "--worker", "0/2"), "published version 4: 1 item, 3 members (+0 -0")

	first.kill()
	s.call(200, published, add(4))
	s.contains(s.verb(0, "versions"), "takeover")
	first.start("--role", "export")
	standby.stop()
	s.call(200, published, add(5))
	if s.awaitDump(members(1, 2, 3, 4, 5)); strings.Count(s.verb(0, "versions"), "takeover") != 1 {
		t.Fatal("a lease that was given up needs no fence")
	}
}

func TestIngestersWatchEachFolderOnce(t *testing.T) {
	t.Parallel()
	s := newSiteOn(t, doris.Database(t), "")
	s.write("a/x.csv", "item,member\n1,1\n")
	s.write("b/x.csv", "item,member\n1,2\n")
	s.start("--watch", "a")
	s.peer("twin's log").start("--watch", "a")
	s.peer("other's log").start("--watch", "b").awaitDump(members(1, 2))
	if r := s.awaitSource("folder", hasRead(2)); r.Read != 2 {
		t.Fatalf("got %+v", r)
	}
}

func TestMovingUpAndBack(t *testing.T) {
	t.Parallel()
	tp, to := newTopic(t, 1), doris.Database(t)
	s := newEmbeddedSite(t, "%s", tp.source("")).start()
	tp.send(0, add(1), "bad", `{"item":1,"member":2,"op":"remove","seq":5}`)
	s.awaitSource("feed", hasRead(3))
	s.contains(s.verb(1, "migrate", "--to", to.URL), "stop it first")
	s.stop()
	s.contains(s.verb(0, "migrate", "--to", to.URL), "matches version 1")
	s.contains(s.verb(1, "rebuild"), "no store")

	s.store = to
	s.configure("%s", tp.source(""))
	s.start()
	tp.send(0, add(2), add(3))
	s.awaitDump(members(1, 3))
	s.contains(s.verb(0, "rejects"), "offset 1")
	s.contains(s.verb(0, "migrate", "--to", "embedded"), "matches version 2")
	if err := s.process.Wait(); err == nil {
		t.Fatal("it went on with no store")
	}
	s.process, s.store = nil, doristest.Database{}
	s.configure("%s", tp.source(""))
	s.start()
	tp.send(0, add(4))
	s.awaitDump(members(1, 3, 4))
	if r := s.awaitSource("feed", hasRead(6)); r.Read != 6 || s.status().Version != 3 {
		t.Fatalf("got %+v", s.status())
	}
}

// Two ingesters, an exporter with a standby and three workers are killed at random,
// on a cluster that misbehaves. Every acknowledged event is published, and nothing else.
func TestAClusterKilledAtRandom(t *testing.T) {
	t.Parallel()
	tp, random, store := newTopic(t, 4), rand.New(rand.NewPCG(4, 4)), doris.Database(t)
	notices := tp.sibling()
	if os.Getenv("ROSTER_TEST_DORIS") == "standin" {
		store.SetFaults(t, doristest.AllFaults(1, 0.01))
	}
	s := newSiteOn(t, store, "rates: [{items: [1, 2], every: 150ms}], check_every: 700ms, sweep: 300ms, notices: {brokers: %q, topic: %q}, %s", notices.address, notices.name, tp.source(""))
	roles := []string{"ingest", "ingest", "export", "export"}
	var peers []*site
	for i, role := range roles {
		peers = append(peers, s.peer(fmt.Sprint(role, " log ", i)).start("--role", role))
	}
	sent := []roster.Event{{Item: 99, Dim: "sku", Members: []uint64{1}}}
	peers[0].call(200, published, spell(sent[0]))
	follower, err := reader.OpenFrom(t.Context(), s.out())
	must(t, err)

	done := make(chan struct{})
	var working sync.WaitGroup
	stopWorkers := sync.OnceFunc(func() { close(done); working.Wait() })
	defer stopWorkers()
	working.Go(func() { keepRebuilding(s, done) })
	var messages uint64
	var unanswered []string
	for range 12 {
		victim := random.IntN(len(peers))
		process, killed := peers[victim].process.Process, make(chan struct{})
		time.AfterFunc(time.Duration(300+random.IntN(1500))*time.Millisecond, func() {
			_ = process.Kill()
			close(killed)
		})
		for !isClosed(killed) {
			for range 5 {
				sent = append(sent, drawEvent(random, len(sent)))
				tp.send(int32(random.IntN(4)), spell(sent[len(sent)-1]))
				messages++
			}
			sent = append(sent, drawEvent(random, len(sent)))
			if a, err := request("POST", "http://"+peers[random.IntN(2)].address+events, spell(sent[len(sent)-1])); err != nil || a.status != 200 {
				unanswered = append(unanswered, spell(sent[len(sent)-1]))
			}
		}
		peers[victim].kill()
		peers[victim].start("--role", roles[victim])
	}
	stopWorkers()
	peers[0].call(200, events, strings.Join(append(unanswered, spell(sent[0])), "\n"))
	s.awaitSource("feed", hasRead(messages))
	s.awaitEvents(sent)
	s.verb(0, "verify")
	causes := map[string]int{}
	for newest := s.status().Version; follower.Current().Number() < newest; {
		m, err := release.ReadManifest(t.Context(), s.out(), follower.Current().Number()+1)
		must(t, errors.Join(err, follower.Advance(t.Context(), s.out(), follower.Current().Number()+1)))
		causes[m.Cause]++
	}
	if t.Log(len(sent), "events, and versions by ", causes); causes["rebuild"] == 0 {
		t.Error("no rebuild was committed")
	}
	for _, p := range peers {
		if log := p.log(); strings.Contains(log, "failed check") || strings.Contains(log, "in full") || strings.Contains(log, doristest.Password) {
			t.Errorf("something had to be mended, by the %s", p.logName)
		}
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// keepRebuilding runs three workers as a scheduler would: each again until it succeeds.
func keepRebuilding(s *site, done chan struct{}) {
	for run := 0; !isClosed(done); run++ {
		var workers sync.WaitGroup
		for worker := range 3 {
			random := rand.New(rand.NewPCG(uint64(run), uint64(worker)))
			workers.Go(func() {
				for life := 20 * time.Millisecond; ; life *= 2 {
					c := s.command("rebuild", "--worker", fmt.Sprint(worker, "/3"), "--run", fmt.Sprint(run))
					var out strings.Builder
					if c.Stderr = &out; c.Start() != nil {
						return
					}
					kill := time.AfterFunc(life+time.Duration(random.Int64N(int64(life))), func() { _ = c.Process.Kill() })
					err := c.Wait()
					if kill.Stop(); err == nil || life > patience {
						return
					} else if c.ProcessState.Exited() {
						s.Errorf("a worker failed: %s", &out)
						return
					}
				}
			})
		}
		workers.Wait()
	}
}
