package endtoend

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/reader/kafkafeed"
)

func canal(table, kind string, second int, rest string) string {
	return fmt.Sprintf(`{"database":"shop","table":%q,"type":%q,"es":%d,"isDdl":%v,%s}`, table, kind, (1_700_000_000+second)*1000, kind == "TRUNCATE", rest)
}

func TestChangesFromADatabase(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	tables := `format: canal, tables: {shop.link: {item: c, member: s, truncate: %s}, coupon: {item: id, attrs: {status: state}}}`
	s := newSite(t, "%s", tp.source(fmt.Sprintf(tables, "stop"))).start()
	tp.send(0,
		canal("link", "INSERT", 5, `"data":[{"c":"1","s":"1"},{"c":"1","s":"2"},{"c":"2","s":"1"}]`),
		canal("link", "DELETE", 5, `"data":[{"c":"1","s":"1"}]`),
		canal("link", "INSERT", 5, `"data":[{"c":"1","s":"1"}]`), // in the same second
		canal("coupon", "DELETE", 5, `"data":[{"id":"2"}]`),
		canal("orders", "INSERT", 5, `"data":[{"c":"7","s":"7"}]`))
	s.awaitDump(members(1, 2))

	// After a restart too, a later offset with an earlier time wins.
	s.kill()
	tp.send(0, canal("link", "UPDATE", 3, `"data":[{"c":"1","s":"3"}],"old":[{"s":"2"}]`), canal("coupon", "INSERT", 3, `"data":[{"id":"1","state":"paused"}]`))
	s.start().awaitDump(members(1, 3))
	s.awaitSource("feed", hasRead(7))
	version := s.verb(0, "rebuild")
	s.contains(s.verb(0, "get", "1", "--attrs"), "paused")
	s.contains(s.verb(0, "replay", "--from", "2"), "read 5 ", "nothing changed")
	s.contains(version, "2 members")

	// Yesterday's table must not overwrite the stream.
	s.write("links.csv", "item,member\n1,2\n1,9\n")
	s.contains(s.verb(1, "load", "links.csv"), "--as-of")
	must(t, os.Rename(s.path("links.csv"), s.path("links-2023-11-13.csv")))
	s.verb(0, "load", "links-2023-11-13.csv", "--replace=all")
	s.awaitDump(members(1, 3, 9))

	tp.send(0, canal("link", "INSERT", 6, `"data":[{"c":"1","s":"4"}]`), canal("link", "TRUNCATE", 6, `"sql":""`), canal("link", "INSERT", 6, `"data":[{"c":"1","s":"5"}]`))
	s.contains(s.awaitSource("feed", inState(ingest.Stopped)).Problem, "offset 8", "shop.link was truncated")
	s.awaitDump(members(1, 3, 4, 9))
	s.stop()
	s.configure("%s", tp.source(fmt.Sprintf(tables, "apply")))
	s.start().awaitDump(members(5))

	// A time far ahead must not outrank all that other sources bring from then on.
	tp.send(0, canal("link", "INSERT", 1e9, `"data":[{"c":"1","s":"6"}]`))
	s.awaitDump(members(5, 6))
	s.call(200, published, `{"item":1,"op":"delete"}`)
	s.awaitDump("")
}

func TestAReplayOrdersMessagesThatWereSkipped(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	tp.send(0,
		canal("link", "INSERT", 9, `"data":[{"c":"1","s":"1"}]`), canal("link", "DELETE", 8, `"data":[{"c":"1","s":"1"}]`),
		canal("link", "DELETE", 20, `"data":[{"c":"1","s":"2"}]`), canal("link", "INSERT", 19, `"data":[{"c":"1","s":"2"}]`), "bad")
	s := newSite(t, "%s", tp.source("format: canal, tables: {other: {item: c, member: s}}"))
	s.verb(3, "replay", "--from", "earliest")
	s.configure("%s", tp.source("format: canal, tables: {link: {item: c, member: s}}"))
	s.contains(s.verb(3, "replay", "--from", "earliest"), "4 landed + 1 rejected")
	if s.awaitDump(members(2)); strings.Count(s.verb(0, "rejects"), "offset 4") != 1 {
		t.Fatal(s.verb(0, "rejects"))
	}
}

func TestATruncateMustEmptyOnlyItsOwnMembers(t *testing.T) {
	t.Parallel()
	for _, tables := range []string{`"shop.link_*": {item: c, member: s, truncate: apply}`, `shop.a: {item: c, member: s, truncate: apply}, shop.b: {item: c, member: s}`} {
		s := newSite(t, `sources: {feed: {kafka: {brokers: "127.0.0.1:1", topic: t}, format: canal, tables: {%s}}}`, tables)
		s.contains(s.verb(1, "status"), "truncate: apply")
	}
}

func TestDeadLetters(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	s := newSite(t, "dims: {sku: {}}, %s", tp.source("")).start()
	tp.send(0, `{"item":1,"dim":"sku","member":1}`, "not JSON \xff", `{"item":1,"dim":"geo","members":[2,3]}`, "", `{"item":1,"op":"delete"}`, `{"item":1,"dim":"geo","member":4}`, `{"item":1,"dim":"sku","member":5}`)
	s.awaitDump("1,sku,5")
	if r := s.awaitSource("feed", hasRead(7)); r.Tally != (detail.Tally{Read: 7, Landed: 3, Rejected: 3, Skipped: 1}) {
		t.Fatalf("got %+v", r)
	}
	s.contains(s.verb(0, "rejects"), "feed, partition 0, offset 1: not a valid JSON", `offset 2: dim "geo": not among`)
	s.contains(s.verb(3, "rejects", "--retry"), "0 landed", "3 still")

	// The message from before the delete stays deleted.
	s.configure("dims: {sku: {}, geo: {}}, %s", tp.source(""))
	s.contains(s.verb(3, "rejects", "--retry"), "2 landed", "1 still")
	s.awaitDump("1,geo,4 1,sku,5")
	s.stop()
	s.verb(0, "rejects", "--discard")
	if r := s.status().Sources[0]; s.verb(0, "rejects") != "" || r.Tally != (detail.Tally{Read: 7, Landed: 5, Skipped: 2}) {
		t.Fatalf("got %+v", r)
	}
}

func TestASourceThatRejectsNearlyEverythingStops(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	tp.send(0, slices.Repeat([]string{`{"coupon":1,"sku":2}`}, 5000)...)
	s := newSite(t, "%s", tp.source("")).start()
	r := s.awaitSource("feed", inState(ingest.Stopped))
	if s.contains(r.Problem, "item", "missing"); r.Read >= 100 {
		t.Fatalf("it drained the topic: %+v", r)
	}
	s.stop()
	s.configure("%s", tp.source("fields: {item: coupon, member: sku}"))
	s.start().awaitDump(members(2))
}

func TestBackPressure(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	pauses := tp.sibling()
	s := newSite(t, "")
	s.write("roster.yaml", fmt.Sprintf("memory: 128MiB\ndatasets: {default: {window: 20ms, sources: {feed: {kafka: {brokers: %q, topic: %q}}, pauses: {kafka: {brokers: %[1]q, topic: %[3]q}, priority: true}}}}",
		tp.address, tp.name, pauses.name))
	s.start().call(200, published, add(1))
	s.write("roster-data/out/default/data/2", "a file where the next version's folder belongs")
	s.contains(s.call(503, published, add(2)).body, "durable")

	big := roster.Event{Item: 2, Dim: "member", Seq: 1, Members: make([]uint64, 800_000)}
	for range 3 {
		s.call(200, events, spell(big))
	}
	if a := s.call(429, events, add(100)); a.header.Get("Retry-After") == "" {
		t.Fatalf("got %+v", a)
	}
	s.awaitSource("feed", inState(ingest.Waiting))
	tp.send(0, add(3))
	s.call(200, events, `{"item":2,"op":"delete","seq":1}`)
	pauses.send(0, `{"item":1,"op":"set","attrs":{"status":"paused"},"seq":1}`)
	s.awaitSource("pauses", hasRead(1))
	if r := s.awaitSource("feed", inState(ingest.Waiting)); r.Read > 0 {
		t.Fatalf("got %+v", r)
	}

	must(t, os.Remove(s.path("roster-data/out/default/data/2")))
	s.awaitDump(members(1, 2, 3))
	s.contains(s.verb(0, "get", "1", "--attrs"), "paused")
}

func TestAReaderFollowsTheDeltaTopic(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 3, "max.message.bytes=8000")
	deltas := fmt.Sprintf("deltas: {brokers: %q, topic: %q}", tp.address, tp.name)
	s := newSite(t, "%s", deltas).start()
	s.call(200, published, add(0))

	// This reader's files fall behind, so what it learns can only come by the topic.
	copied := t.TempDir()
	refreshFiles := func() {
		must(t, os.RemoveAll(copied))
		must(t, os.CopyFS(copied, os.DirFS(string(s.out()))))
	}
	refreshFiles()
	r, err := reader.Open(t.Context(), copied)
	must(t, err)
	s.call(200, published, add(1))
	refreshFiles()
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	following.Go(func() {
		kafkafeed.Follow(ctx, r, kafkafeed.Feed{Cluster: kafka.Cluster{Brokers: []string{tp.address}}, Topic: tp.name, Dataset: "default", Poll: time.Hour})
	})
	awaitCount := func(want uint64) {
		t.Helper()
		s.eventually(func() error {
			if got := r.Current().Lookup(1, "member").Count(); got != want {
				return fmt.Errorf("the reader has %d members at version %d, want %d", got, r.Current().Number(), want)
			}
			return nil
		})
	}
	awaitCount(2)

	big := roster.Event{Item: 1, Dim: "member", Seq: 1}
	for i := range uint64(5000) {
		big.Members = append(big.Members, (i+1)<<33)
	}
	s.call(200, published, spell(big)) // many times the broker's limit
	awaitCount(5002)

	// Every chunk comes again, and then the next version.
	s.stop()
	s.write("roster-data/sent/default", "0")
	s.start().call(200, published, add(2))
	awaitCount(5003)

	// A version is never sent.
	s.stop()
	s.configure("")
	s.start().call(200, published, add(3))
	s.stop()
	refreshFiles()
	s.write("roster-data/sent/default", "5")
	s.configure("%s", deltas)
	must(t, tp.client.ProduceSync(t.Context(), &kgo.Record{Topic: tp.name, Key: []byte("default"), Value: []byte("a stranger's")}).FirstErr())
	s.start().call(200, published, add(4))
	awaitCount(5004)
}
