package endtoend

import (
	"archive/zip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// javaSize fills several row groups and levels of the reader's trees, and counts the bytes that it allocates.
func javaSize(t *testing.T, j *jvm) {
	const count = 40_000
	p, random := newPublisher(t, roster.Int, release.Options{}), rand.New(rand.NewPCG(1, 0))
	// Item 1 has as many blocks as there are other items.
	change := func(op roster.Op, seq uint64, picked func(i uint64) bool) {
		events := []roster.Event{{Item: 1, Dim: "member", Op: op, Seq: seq}}
		for i := range uint64(count) {
			if picked(i) {
				events[0].Members = append(events[0].Members, i<<16)
				events = append(events, roster.Event{Item: 2 + i, Dim: "member", Op: op, Members: []uint64{i}, Seq: seq})
			}
		}
		p.load(events...)
	}
	change(roster.Add, 1, func(i uint64) bool { return i > 100 })
	r := j.open(t, javaSettings{From: p.dir})
	follows := func() uint64 {
		t.Helper()
		reply := r.do("refresh")
		readsOnly(t, reply.Opened, p.newest.Changes())
		return reply.Allocated
	}

	// A copy of the items' keys alone, or of the big set's, would be 320 kB.
	change(roster.Remove, 2, func(i uint64) bool { return i == 200 })
	follows() // loads classes
	change(roster.Remove, 3, func(i uint64) bool { return i == count/2 })
	if allocated := follows(); allocated == 0 || allocated > 300_000 {
		t.Errorf("a change of two members allocated %d bytes", allocated)
	}
	lookups := javaRequest{Op: "contains", Reader: r.id, Probes: slices.Repeat([]uint64{300 << 16, 300<<16 + 1}, 1000)}
	j.ask(t, lookups)
	if got := j.ask(t, lookups); got.Members != 1000 || got.Allocated > 0 {
		t.Errorf("2,000 lookups found %d members and allocated %d bytes", got.Members, got.Allocated)
	}

	change(roster.Remove, 4, func(i uint64) bool { return i > 5000 && i < 30_000 || random.IntN(2) == 0 })
	follows()
	change(roster.Add, 5, func(i uint64) bool { return i < 50 || random.IntN(20) == 0 })
	follows()
	r.holds("current", p.latest())
	change(roster.Remove, 6, func(uint64) bool { return true })
	follows()
	r.holds("current", p.latest())
}

// awaitAck waits until a reader's acknowledgement, as roster reads it, passes a check.
func awaitAck(t *testing.T, out objstore.Reader, name string, done func(release.Ack) bool) (ack release.Ack) {
	t.Helper()
	(&site{T: t}).eventually(func() error {
		acks, err := release.Acks(t.Context(), out)
		must(t, err)
		for _, ack = range acks {
			if ack.Name == name && done(ack) {
				return nil
			}
		}
		return fmt.Errorf("the acknowledgements are %+v", acks)
	})
	return ack
}

func javaAcks(t *testing.T, j *jvm) {
	p := newPublisher(t, roster.Int, release.Options{})
	serves := func(a release.Ack) bool {
		return a.Version == p.newest.Version && a.Matches(p.newest) && a.Live(time.Now()) && a.Problem == ""
	}
	p.add(1, 2, 3)
	r := j.open(t, javaSettings{From: p.dir, Canary: true, FollowMillis: 5, Name: "search-1", Acks: p.dir, LifeMillis: 1000})
	first := awaitAck(t, p.Out, r.Name, serves)
	if !first.Canary || first.Expires.Sub(first.At) != time.Second {
		t.Fatalf("got %+v", first)
	}
	awaitAck(t, p.Out, r.Name, func(a release.Ack) bool { return serves(a) && a.At.After(first.At) })

	p.add(4)
	awaitAck(t, p.Out, r.Name, serves)
	r.holds("current", p.latest())

	c := copyOf{t, p.dir}
	c.edit("CURRENT", func([]byte) []byte { return []byte(`{"version":9}`) })
	awaitAck(t, p.Out, r.Name, func(a release.Ack) bool {
		return a.Version == 2 && strings.Contains(a.Problem, release.ManifestPath(9))
	})
	p.add(5)
	awaitAck(t, p.Out, r.Name, serves)

	p.add(999_999) // which the driver's listener vetoes
	awaitAck(t, p.Out, r.Name, func(a release.Ack) bool { return a.Version == 3 && strings.Contains(a.Problem, "vetoes version 4") })
	r.holds("current", p.versions[3])

	r.do("close")
	if acks, err := release.Acks(t.Context(), p.Out); err != nil || len(acks) != 1 || acks[0].Version != 3 || !acks[0].Expires.Equal(acks[0].At) {
		t.Fatalf("after closing, got %+v, %v", acks, err)
	}

	for says, settings := range map[string]javaSettings{
		"reader name":   {From: p.dir, Name: "../x", Acks: p.dir, LifeMillis: 1000},
		"to an hour":    {From: p.dir, Name: "x", Acks: p.dir, LifeMillis: 3_600_001},
		"no shard 3 of": {From: p.dir, Shard: 3, Shards: 3},
		"line break":    {From: p.dir, Name: "x", Acks: p.url, Token: "secret\n", LifeMillis: 1000},
		"no user":       {From: strings.Replace(p.url, "//", "//me:secret@", 1)},
	} {
		if got := j.try(t, javaRequest{Op: "open", Settings: settings}).Error; !strings.Contains(got, says) || strings.Contains(got, "secret") {
			t.Errorf("%+v gave %q", settings, got)
		}
	}
}

// javaErrors has the listener and the sink throw what is no Exception.
func javaErrors(t *testing.T, j *jvm) {
	p := newPublisher(t, roster.Int, release.Options{})
	p.add(1)
	r := j.open(t, javaSettings{From: p.dir, FollowMillis: 5, Name: "search-1", Acks: p.dir, LifeMillis: 1000, Faulty: true})
	p.add(999_998) // on which the driver's listener fails an assertion
	awaitAck(t, p.Out, r.Name, func(a release.Ack) bool { return a.Version == 1 && strings.Contains(a.Problem, "fails on version 2") })
	p.load(roster.Event{Item: 1, Dim: "member", Op: roster.Replace, Members: []uint64{3}, Seq: 9})
	awaitAck(t, p.Out, r.Name, func(a release.Ack) bool { return a.Version == 3 && a.Problem == "" })
	if heard := strings.Join(r.do("refresh").Heard, "\n"); !strings.Contains(heard, "the sink is faulty") || !strings.Contains(heard, "fails on version 2") {
		t.Fatalf("the listener heard %q", heard)
	}
}

// javaStalePointer hides the rollback of a canary, as a CDN may, while PROMOTED is fresh.
func javaStalePointer(t *testing.T, j *jvm) {
	p := newPublisher(t, roster.Int, release.Options{})
	p.options.Export.Policy.Canary = release.CanaryManual
	p.reopen()
	p.add(1)
	r := j.open(t, javaSettings{From: p.url})
	p.add(666)
	_, err := p.Exporter.Rollback(t.Context(), 1, false)
	must(t, err)
	resumed, err := p.Exporter.Resume(t.Context())
	must(t, err)
	p.record(resumed)
	c := copyOf{t, p.dir}
	c.edit("CURRENT", func([]byte) []byte { return []byte(`{"version":2}`) })
	must(t, os.Remove(c.path(release.ManifestPath(3))))
	for _, step := range []struct{ promoted, served uint64 }{{5, 1}, {4, 4}} { // there is no version 5
		must(t, release.Promote(t.Context(), p.Out, step.promoted))
		r.do("refresh")
		r.holds("current", p.versions[step.served])
		j.open(t, r.javaSettings).holds("current", p.versions[step.served])
	}
}

// javaAcksByAPI has a canary promote a version through "roster run", for a shard's server.
func javaAcksByAPI(t *testing.T, j *jvm) {
	s := newEmbeddedSite(t, "shards: 2, canary: auto")
	s.env = []string{"ROSTER_TOKEN=" + password}
	s.start()
	post := func(body string) { s.call(200, published, body, "Authorization", "Bearer "+password) }
	post(`{"item":1,"members":[1,2,3,4,5,6],"seq":1}`)
	settings := javaSettings{From: s.out().String(), FollowMillis: 10, Acks: "http://" + s.address, Token: password}
	canary, shard, stranger := settings, settings, settings
	canary.Name, canary.Canary = "canary@a", true
	shard.Name, shard.Shard, shard.Shards = "shard-1", 1, 2
	stranger.Name, stranger.Token = "stranger", "wrong-word"
	j.open(t, canary)
	j.open(t, shard)
	refused := j.open(t, stranger)

	post(`{"item":1,"members":[7,8,9],"seq":2}`)
	s.verb(0, "wait", "--version", "2", "--readers", "2")
	m, err := release.ReadManifest(t.Context(), s.out(), 2)
	must(t, err)
	awaitAck(t, s.out(), shard.Name, func(a release.Ack) bool { return a.Shard == 1 && a.Shards == 2 && a.Digest == m.Shards[1].Digest })
	s.eventually(func() error {
		if heard := strings.Join(refused.do("refresh").Heard, "\n"); !strings.Contains(heard, "answered 401") || !strings.Contains(heard, "version 2") || strings.Contains(heard, stranger.Token) {
			return fmt.Errorf("with a wrong token, the listener heard %q", heard)
		}
		return nil
	})
}

// javaPackage checks what is shipped: the jars, the manual's example, and that the first release's files open.
func javaPackage(t *testing.T, j *jvm) {
	for i, jar := range j.jars {
		archive, err := zip.OpenReader(jar)
		must(t, err)
		for _, f := range archive.File {
			isClass := strings.HasSuffix(f.Name, ".class")
			if strings.HasPrefix(f.Name, "org/apache/hadoop/") || strings.Contains(filepath.Base(jar), "hadoop") ||
				i == 0 && isClass && !strings.HasPrefix(f.Name, "roster/reader/") {
				t.Fatalf("%s has %s", jar, f.Name)
			}
		}
		must(t, archive.Close())
	}

	manual, err := os.ReadFile("../../docs/java.md")
	must(t, err)
	example, err := os.ReadFile("../../clients/java/src/test/java/Example.java")
	must(t, err)
	if !strings.Contains(string(manual), "```java\n"+string(example)+"```") {
		t.Error("docs/java.md does not show Example.java as it is")
	}
	p := newPublisher(t, roster.Int, release.Options{})
	p.load(roster.Event{Item: 1001, Dim: "sku", Op: roster.Add, Members: []uint64{7, 8}, Seq: 1})
	if got := j.ask(t, javaRequest{Op: "example", Settings: javaSettings{From: p.dir}}).Printed; got != "2 true {8}\n" {
		t.Errorf("the example printed %q", got)
	}

	old := j.open(t, javaSettings{From: filepath.Join("testdata", "format1", "out", "default")}).do("current")
	if a := roster.StringID([]byte("a")); old.Version != 2 || old.Names[""][a] != "a" || !slices.Contains(old.Sets[a][roster.DefaultDim].Members, 1) {
		t.Errorf("the first release's files gave %+v", old)
	}
}
