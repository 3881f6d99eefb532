package endtoend

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster/release"
)

func TestRollbackUnderAStream(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	s := newSite(t, "%s", tp.source("")).start()
	tp.send(0, add(1))
	s.awaitDump(members(1))
	s.call(200, published, `{"item":2,"member":9,"seq":1}`)
	good := fmt.Sprint(s.status().Version)
	s.call(200, published, `{"item":1,"op":"replace","members":[2],"seq":5}`)
	s.contains(s.verb(0, "rollback", good, "--actor", "on call"), "(+1 -1", "pinned")
	s.contains(s.verb(0, "versions", "--json"), `"cause":"rollback","actor":"on call"`, `"offsets":{"0":1}`)

	tp.send(0, `{"item":1,"member":3,"seq":6}`)
	s.awaitSource("feed", hasRead(2))
	s.eventually(func() error {
		if body := s.call(200, published, `{"item":1,"member":4,"seq":6}`).body; !strings.Contains(body, `"held":true`) {
			return fmt.Errorf("got %s", body)
		}
		return nil
	})
	s.call(200, published, `{"item":2,"op":"delete","seq":7}`)
	s.awaitDump(members(1))
	s.kill()
	s.start().call(200, published, `{"item":1,"member":5,"seq":8}`)
	s.awaitDump(members(1))
	s.contains(s.verb(0, "verify"), "pinned")

	s.contains(s.verb(0, "resume"), "(+4 -1")
	s.verb(0, "rollback", good)
	s.contains(s.verb(0, "resume", "--discard"), "(+0 -0")
	tp.send(0, `{"item":1,"member":2,"seq":9}`)
	s.awaitDump(members(1, 2))
	s.verb(0, "verify")
	s.call(200, "/readyz", "")
}

func TestASeededStoreGoesOnFromThePublishedOffsets(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	s := newEmbeddedSite(t, "%s", tp.source("")).start()
	tp.send(0, add(1), add(2))
	s.awaitDump(members(1, 2))
	s.stop()
	must(t, os.RemoveAll(s.path("roster-data/store")))
	tp.send(0, `{"item":1,"member":1,"op":"remove","seq":2}`, add(3))
	s.verb(0, "seed")
	s.start().awaitDump(members(2, 3))
	if r := s.awaitSource("feed", hasRead(2)); r.Read != 2 {
		t.Fatalf("got %+v", r)
	}
}

func TestASwapThatLosesEverythingIsHeld(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	s := newSite(t, "%s", tp.source("fields: {member: right}")).start()
	tp.send(0, `{"item":1,"wrong":100,"right":1}`)
	s.awaitDump(members(1))
	s.configure("%s", tp.source("fields: {member: wrong}"))
	s.contains(s.verb(1, "replay", "--swap"), "held: the replay would remove 0 of 1 items and 1 of 1 members", "--force")
	s.awaitDump(members(1))
	s.verb(0, "replay", "--swap", "--force")
	s.awaitDump(members(100))
}

// acknowledge reports for a reader, through the API, that it serves a version.
func (s *site) acknowledge(status int, version uint64, edit func(*release.Ack)) {
	s.Helper()
	m, err := release.ReadManifest(s.Context(), s.out(), version)
	must(s, err)
	ack := release.Ack{Format: 1, Name: "node-1", Version: version, Manifest: m.Checksum, Digest: m.Digest, Expires: time.Time{}.Add(time.Minute)}
	edit(&ack)
	body, _ := json.Marshal(ack)
	a, err := request(http.MethodPut, "http://"+s.address+"/v1/datasets/default/readers/"+strings.ReplaceAll(ack.Name, "/", "%2F"), string(body))
	if must(s, err); a.status != status {
		s.Fatalf("got %d, want %d: %s", a.status, status, a.body)
	}
}

func TestReadersAndCanaries(t *testing.T) {
	t.Parallel()
	s := newSite(t, "canary: auto").start()
	plain, canary := func(*release.Ack) {}, func(a *release.Ack) { a.Name, a.Canary = "canary-1", true }
	s.call(200, published, add(1))
	s.call(200, published, add(2))
	s.acknowledge(400, 1, func(a *release.Ack) { a.Name = "../up" })
	s.acknowledge(400, 1, func(a *release.Ack) { a.Expires = a.At.Add(48 * time.Hour) })
	s.contains(s.verb(0, "wait"), "no reader is reporting")
	s.verb(1, "wait", "--readers", "1", "--timeout", "50ms")
	s.acknowledge(200, 1, plain)
	s.acknowledge(200, 1, canary)
	s.contains(s.verb(0, "status"), "versions after 1 await promotion", "2, of which 1 up to date", "canary-1: behind, at version 1")

	s.acknowledge(200, 2, canary)
	s.eventually(func() error {
		if text := s.verb(0, "status"); !strings.Contains(text, "node-1: behind") {
			return fmt.Errorf("got %s", text)
		}
		return nil
	})
	s.acknowledge(200, 2, func(a *release.Ack) { a.Digest++ })
	s.contains(s.verb(1, "wait", "--version", "2", "--timeout", "200ms"), "served by 1 of 2 readers", "node-1: differs")
	s.acknowledge(200, 1, func(a *release.Ack) { a.Expires = a.At.Add(500 * time.Millisecond) })
	s.contains(s.verb(0, "wait", "--version", "2"), "served by 1 of 1 reader")

	s.call(200, published, add(3))
	s.contains(s.verb(0, "promote"), "promoted version 3")
	s.contains(s.verb(0, "promote", "2"), "nothing to promote")

	s.stop()
	s.write("pause.jsonl", `{"item":1,"op":"set","attrs":{"status":"paused"},"seq":9}`+"\n"+add(4))
	s.verb(0, "load", "pause.jsonl")
	s.write("roster-data/out/default/readers/odd.json", `{"format":2}`)
	s.write("roster-data/out/default/tags/cut.json", `{"form`)
	s.contains(s.verb(0, "status"), "versions after 4 await promotion", "odd: differs", "tag cut --delete")
}

func TestRetentionUnderRun(t *testing.T) {
	t.Parallel()
	s := newEmbeddedSite(t, "window: 1ms, keep: 1s, shards: 2").start()
	for member := range 40 {
		s.call(200, published, add(member))
	}
	s.eventually(func() error {
		if versions, err := release.Versions(t.Context(), s.out()); len(versions) > 11 || err != nil {
			return fmt.Errorf("kept %v: %w", versions, err)
		}
		return nil
	})
	s.contains(s.verb(0, "status"), "shards")
	s.contains(s.verb(0, "history", "1"), "\n1-")
	s.contains(s.verb(1, "get", "1", "--version", "5"), "no longer kept")
	s.verb(0, "verify")
	s.call(200, "/readyz", "")
}

func TestSeedingUnderAPinDropsWhatWasUndone(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	s := newEmbeddedSite(t, "%s", tp.source("")).start()
	tp.send(0, add(1))
	s.awaitDump(members(1))
	tp.send(0, `{"item":1,"op":"replace","members":[9],"seq":999999}`)
	s.awaitDump(members(9))
	s.verb(0, "rollback", "1")
	s.stop()
	must(t, os.RemoveAll(s.path("roster-data/store")))
	s.verb(0, "seed")
	s.verb(0, "resume")
	s.contains(s.verb(1, "rollback", "2"), "could bring deleted items back", "--force")
	tp.send(0, add(2))
	s.start().awaitDump(members(1, 2))
}
