package endtoend

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/release"
)

// jvm is the process that runs clients/java's Driver.
type jvm struct {
	jars     []string // the library's and those that it needs at run time
	process  *os.Process
	requests *json.Encoder
	replies  *json.Decoder
}

func startJVM(t *testing.T) *jvm {
	target := os.Getenv("ROSTER_TEST_JAVA")
	if target == "" {
		t.Skip("it needs Java and Maven: run scripts/check-java, which sets ROSTER_TEST_JAVA to clients/java/target")
	}
	library, _ := filepath.Glob(filepath.Join(target, "*.jar"))
	needed, _ := filepath.Glob(filepath.Join(target, "dependency", "*.jar"))
	if len(library) != 1 || len(needed) == 0 {
		t.Fatalf("%s lacks the jars that scripts/check-java builds", target)
	}
	j := &jvm{jars: append(library, needed...)}
	path := strings.Join(append([]string{filepath.Join(target, "test-classes")}, j.jars...), string(os.PathListSeparator))
	// Without escape analysis, allocations are counted alike whatever has been compiled.
	c := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-cp", path, "roster.check.Driver")
	in, err := c.StdinPipe()
	must(t, err)
	out, err := c.StdoutPipe()
	must(t, err)
	var log bytes.Buffer
	c.Stderr = &log
	must(t, c.Start())
	t.Cleanup(func() {
		if _ = c.Wait(); t.Failed() { // the context has killed it
			t.Logf("Java's log ends:\n%s", log.Bytes()[max(0, log.Len()-3000):])
		}
	})
	j.process, j.requests, j.replies = c.Process, json.NewEncoder(in), json.NewDecoder(out)
	return j
}

type javaSettings struct {
	From         string `json:"from"`
	Shard        int    `json:"shard"`
	Shards       int    `json:"shards"`
	Canary       bool   `json:"canary"`
	FollowMillis int    `json:"followMillis"`
	Name         string `json:"name"`
	Acks         string `json:"acks"`
	Token        string `json:"token"`
	LifeMillis   int    `json:"lifeMillis"`
	Faulty       bool   `json:"faulty"`
}

type javaRequest struct {
	Op       string       `json:"op"`
	Reader   int          `json:"reader"`
	Settings javaSettings `json:"settings"`
	Version  uint64       `json:"version"`
	Probes   []uint64     `json:"probes"`
	Strings  []string     `json:"strings"` // further probes, which Java hashes
}

type javaReply struct {
	Error, Refused, Printed string
	Reader                  int
	Version, Allocated      uint64
	release.Totals
	Sets map[uint64]map[string]struct {
		Count                            uint64
		Members, Contained, And64, And32 []uint64
	}
	Attrs         map[uint64]string
	Names         map[string]map[uint64]string
	Opened, Heard []string
}

// try returns a reply that may be an error.
func (j *jvm) try(t *testing.T, request javaRequest) (reply javaReply) {
	t.Helper()
	defer time.AfterFunc(3*patience, func() { _ = j.process.Kill() }).Stop()
	request.Probes, request.Strings = append([]uint64{}, request.Probes...), append([]string{}, request.Strings...)
	must(t, j.requests.Encode(request))
	must(t, j.replies.Decode(&reply))
	return reply
}

func (j *jvm) ask(t *testing.T, request javaRequest) javaReply {
	t.Helper()
	reply := j.try(t, request)
	if reply.Error != "" {
		t.Fatalf("%s failed: %s", request.Op, reply.Error)
	}
	return reply
}

// javaReader is a RosterReader in the JVM.
type javaReader struct {
	javaSettings
	*jvm
	t  *testing.T
	id int
}

func (j *jvm) open(t *testing.T, settings javaSettings) javaReader {
	t.Helper()
	settings.LifeMillis = cmp.Or(settings.LifeMillis, 60_000)
	r := javaReader{settings, j, t, j.ask(t, javaRequest{Op: "open", Settings: settings}).Reader}
	t.Cleanup(func() { r.do("close") })
	return r
}

func (r javaReader) do(op string) javaReply {
	r.t.Helper()
	return r.ask(r.t, javaRequest{Op: op, Reader: r.id})
}

// holds fails unless the reader's "current" or "earlier" version is the wanted one.
func (r javaReader) holds(which string, want truth) {
	r.t.Helper()
	r.expect(r.t, javaRequest{Op: which, Reader: r.id, Settings: r.javaSettings}, want)
}

// truth is what the model says of a version.
type truth struct {
	version uint64
	model.State
	names map[uint64]string // of every id, if ids are strings
}

func (w truth) shard(index, of int) truth {
	whole := w.Members
	w.Members = map[model.Set][]uint64{}
	for set, members := range whole {
		w.Add(set.Item, set.Dim, slices.DeleteFunc(slices.Clone(members), func(m uint64) bool { return of > 0 && release.ShardOf(m, of) != index })...)
	}
	return w
}

// javaProbes are ids to look for: the model's, and some of the big sets'.
var javaProbes = slices.Concat(model.Items, model.Members, []uint64{3, 4, 5, 70_000, 70_001, 70_002, 1<<33 + 7, 1<<33 + 8, 1 << 34})

// expect holds every answer of Java's about a version against the model.
func (j *jvm) expect(t *testing.T, request javaRequest, want truth) {
	t.Helper()
	want = want.shard(request.Settings.Shard, request.Settings.Shards)
	var probes []uint64
	for _, id := range slices.Compact(slices.Sorted(slices.Values(javaProbes))) {
		request.Probes, request.Strings = append(request.Probes, id), append(request.Strings, stringFor(id))
		probes = append(probes, id, roster.StringID([]byte(stringFor(id))))
	}
	slices.Sort(probes)
	got := j.ask(t, request)
	fail := func(what string, got, want any) {
		t.Helper()
		t.Fatalf("%s with %+v: %s is %.500s, want %.500s", request.Op, request.Settings, what, fmt.Sprint(got), fmt.Sprint(want))
	}
	if got.Version != want.version {
		fail("the version", got.Version, want.version)
	}
	var totals release.Totals
	items, sets := map[uint64]bool{}, 0
	for set, members := range want.Members {
		answers := got.Sets[set.Item][set.Dim]
		hits := slices.DeleteFunc(slices.Clone(probes), func(id uint64) bool { _, found := slices.BinarySearch(members, id); return !found })
		narrow := slices.DeleteFunc(slices.Clone(hits), func(id uint64) bool { return id > math.MaxUint32 })
		if answers.Count != uint64(len(members)) || !slices.Equal(answers.Members, members) ||
			!slices.Equal(answers.Contained, hits) || !slices.Equal(answers.And64, hits) || !slices.Equal(answers.And32, narrow) {
			fail(fmt.Sprint("the set ", set, " of version ", want.version), answers, []any{len(members), members, hits})
		}
		for _, id := range members {
			if got.Names[set.Dim][id] != want.names[id] || got.Names[""][set.Item] != want.names[set.Item] {
				fail(fmt.Sprint("the name of ", set, id), []string{got.Names[""][set.Item], got.Names[set.Dim][id]}, []string{want.names[set.Item], want.names[id]})
			}
		}
		items[set.Item] = true
		totals.Members += uint64(len(members))
		totals.Digest += release.Digest(delta.SumOf(set.Item, set.Dim, members).Digest)
	}
	for _, dims := range got.Sets {
		sets += len(dims)
	}
	if totals.Items = uint64(len(items)); got.Totals != totals || len(got.Sets) != len(items) || sets != len(want.Members) {
		fail("the totals, items and sets", []any{got.Totals, len(got.Sets), sets}, []any{totals, len(items), len(want.Members)})
	}
	if !maps.Equal(got.Attrs, want.Attrs) {
		fail("the attributes", got.Attrs, want.Attrs)
	}
}

// stringFor spells an id of the model in a dataset of strings. The lengths reach every branch of XXH64.
func stringFor(id uint64) string { return fmt.Sprint(strings.Repeat(`é"𝄞 `, int(id%7)), id) }
