package endtoend

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/reader"
)

func add(member int) string { return fmt.Sprintf(`{"item":1,"member":%d,"seq":1}`, member) }

// members spells item 1's members for awaitDump.
func members(ids ...int) string {
	var rows []string
	for _, id := range ids {
		rows = append(rows, fmt.Sprint("1,member,", id))
	}
	return strings.Join(rows, " ")
}

func TestOneTopicNeedsOnlyFlags(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 5)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for i, codec := range codecs {
		tp.sendWith(tp.newClient(kgo.ProducerBatchCompression(codec)), int32(i), slices.Repeat([]string{fmt.Sprintf("{\n\"coupon\": 1, \"sku\": %d}", i)}, 50)...)
	}
	s := newSite(t, "").start("--brokers", tp.address, "--topic", tp.name, "--item", "coupon", "--member", "sku", "--group", tp.name)
	s.awaitDump(members(0, 1, 2, 3, 4))
	s.awaitSource(tp.name, func(r job.SourceReport) bool { return r.Landed == 250 && r.Lag != nil && *r.Lag == 0 })
	s.stop()
	offsets, err := tp.admin.FetchOffsets(t.Context(), tp.name)
	if must(t, err); offsets[tp.name][4].At != 50 {
		t.Fatalf("the group has %+v", offsets)
	}
}

func TestOnlyCommittedTransactionsAreRead(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	s := newSite(t, "%s", tp.source("")).start()
	a, b := tp.newClient(kgo.TransactionalID(tp.name+"a")), tp.newClient(kgo.TransactionalID(tp.name+"b"))
	begin := func(client *kgo.Client, member int) {
		must(t, client.BeginTransaction())
		tp.sendWith(client, 0, add(member))
	}
	begin(a, 100)
	begin(b, 1)
	tp.send(0, add(2))
	tp.sendWith(a, 0, add(101))
	must(t, errors.Join(b.EndTransaction(t.Context(), kgo.TryCommit), a.EndTransaction(t.Context(), kgo.TryAbort)))
	begin(a, 3)
	must(t, a.EndTransaction(t.Context(), kgo.TryCommit))
	begin(a, 102)
	must(t, a.EndTransaction(t.Context(), kgo.TryAbort))
	begin(b, 103) // stays open, and holds back what follows
	tp.send(0, add(4))
	s.awaitDump(members(1, 2, 3))
	must(t, b.EndTransaction(t.Context(), kgo.TryAbort))
	s.awaitDump(members(1, 2, 3, 4))
	if r := s.awaitSource("feed", func(r job.SourceReport) bool { return r.Offsets[0] == 13 }); r.Tally != (detail.Tally{Read: 4, Landed: 4}) {
		t.Fatalf("got %+v", r)
	}
}

func TestACompactedTopic(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1, "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0.001", "delete.retention.ms=3600000")
	put := func(keys ...int) {
		var records []*kgo.Record
		for _, key := range keys {
			records = append(records, &kgo.Record{Topic: tp.name, Key: fmt.Append(nil, max(key, -key))})
			if key > 0 {
				records[len(records)-1].Value = []byte(add(key))
			}
		}
		must(t, tp.client.ProduceSync(t.Context(), records...).FirstErr())
	}
	put(1, 2, 3, 4) // the batch's tail goes, and so does all of the next
	put(5, 6)
	put(-3, -4, -5, -6, 7)
	s, attempt := newEmbeddedSite(t, "%s", tp.source("")), 0
	s.eventually(func() error {
		if put(8); !isReal() {
			tp.fake.Compact()
		}
		attempt++
		data := fmt.Sprint("try-", attempt)
		if s.verb(0, "replay", "--from", "earliest", "--data", data); s.verb(0, "get", "1", "--data", data) != "1\n2\n7\n8\n" {
			return errors.New("the topic has not been compacted")
		}
		return nil
	})
	s.start().awaitDump(members(1, 2, 7, 8))
	s.awaitSource("feed", func(r job.SourceReport) bool { return r.Skipped == 4 && r.Lag != nil && *r.Lag == 0 })
}

func TestARebalanceAndAddedPartitions(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 2)
	s := newSite(t, "").start("--brokers", tp.address, "--topic", tp.name, "--group", tp.name, "--start", "latest")
	s.awaitSource(tp.name, inState(ingest.Running))
	tp.send(0, add(1))
	tp.send(1, add(2))
	s.awaitDump(members(1, 2))

	// A second process takes a partition for a while, and moves the group's offset.
	other := newSite(t, "").start("--brokers", tp.address, "--topic", tp.name, "--group", tp.name)
	other.awaitSource(tp.name, hasRead(1))
	tp.send(0, add(3))
	tp.send(1, add(4))
	other.awaitSource(tp.name, hasRead(2))
	other.stop()
	s.awaitDump(members(1, 2, 3, 4))

	_, err := tp.admin.CreatePartitions(t.Context(), 1, tp.name)
	must(t, err)
	s.eventually(func() error {
		return tp.newClient().ProduceSync(t.Context(), &kgo.Record{Topic: tp.name, Partition: 2, Value: []byte(add(5))}).FirstErr()
	})
	s.awaitDump(members(1, 2, 3, 4, 5))
	if r := s.awaitSource(tp.name, hasRead(5)); r.Read != 5 {
		t.Fatalf("got %+v", r)
	}
}

// Not parallel: the real broker is shared.
func TestABrokerRestart(t *testing.T) {
	tp := newTopic(t, 2)
	s := newSite(t, "%s", tp.source("")).start()
	tp.send(0, add(1))
	s.awaitDump(members(1))
	tp.stopBroker()
	s.awaitSource("feed", inState(ingest.Retrying))
	s.call(200, "/healthz", "")
	s.call(200, published, add(2))
	tp.startBroker()
	tp.sendWith(tp.newClient(), 1, add(3))
	s.awaitDump(members(1, 2, 3))
	s.awaitSource("feed", inState(ingest.Running))
	s.contains(s.log(), "will be tried again")
}

func TestLeadersThatMove(t *testing.T) {
	t.Parallel()
	if isReal() {
		t.Skip("the real cluster has one node")
	}
	tp := newTopic(t, 4)
	s := newSite(t, "%s", tp.source("")).start()
	var sent []int
	for member := range 8 {
		tp.send(int32(member%4), add(member))
		sent = append(sent, member)
		s.awaitDump(members(sent...))
		must(t, tp.fake.MoveTopicPartition(tp.name, int32(member+1)%4, 1-tp.fake.LeaderFor(tp.name, int32(member+1)%4)))
	}
}

func TestAMissingTopicIsNotCreated(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	tp.name += "-later"
	s := newSite(t, "%s", tp.source("")).start()
	s.contains(s.awaitSource("feed", inState(ingest.Retrying)).Problem, "does not exist")
	s.contains(s.call(503, "/readyz", "").body, "does not exist")
	tp.create(1)
	tp.send(0, add(1))
	s.awaitDump(members(1))
}

func TestALostOffsetStopsTheSource(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	tp.send(0, add(1))
	s := newSite(t, "%s", tp.source("")).start()
	s.awaitDump(members(1))
	s.stop()
	tp.send(0, add(2), add(3))
	tp.deleteBefore(2)
	s.contains(s.start().awaitSource("feed", inState(ingest.Stopped)).Problem, "partition 0", "next offset is 1", "--force")
	s.call(200, published, add(9))
	s.awaitDump(members(1, 9))

	s.contains(s.verb(1, "replay", "--from", "earliest"), "offsets 1 to 1 have never been read")
	s.verb(0, "replay", "--from", "earliest", "--force")
	tp.send(0, add(4))
	s.awaitDump(members(1, 3, 4, 9))

	// A topic that is made again has other messages at the same offsets.
	s.stop()
	_, err := tp.admin.DeleteTopic(t.Context(), tp.name)
	must(t, err)
	tp.create(1)
	tp.sendWith(tp.newClient(), 0, slices.Repeat([]string{add(5)}, 10)...)
	s.contains(s.start().awaitSource("feed", inState(ingest.Stopped)).Problem, "made again")
	s.verb(0, "replay", "--from", "earliest", "--force")
	s.awaitDump(members(1, 3, 4, 5, 9))
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	name, address := secureTopic(t, add(1))
	for _, mechanism := range []string{"plain", "scram-sha-512"} {
		s := newSite(t, "sources: {feed: {kafka: {brokers: %q, topic: %q, tls: {ca: ca.pem}, sasl: {mechanism: %s, user: roster, password: {env: SECRET}}}}}", address, name, mechanism)
		s.write("ca.pem", string(certificate()))
		s.contains(s.verb(1, "run", "--listen", "127.0.0.1:0"), "SECRET is empty")
		s.env = []string{"SECRET=wrong-" + password}
		problem := s.start().awaitSource("feed", inState(ingest.Retrying)).Problem
		s.contains(problem, "SASL")
		s.stop()
		s.env = []string{"SECRET=" + password}
		s.start().awaitDump(members(1))
		if strings.Contains(s.log()+problem, password) {
			t.Fatal("the password was shown")
		}
	}
}

func drawEvent(random *rand.Rand, seq int) roster.Event {
	e := roster.Event{Item: random.Uint64N(40), Seq: uint64(seq + random.IntN(300)), Dim: []string{"sku", "geo"}[random.IntN(2)]}
	switch kind := random.IntN(100); {
	case kind < 2:
		return roster.Event{Item: e.Item, Seq: e.Seq, Op: roster.Delete}
	case kind < 8:
		attrs, _ := roster.ParseAttrs(fmt.Appendf(nil, `{"status":%q}`, []string{"active", "paused"}[kind%2]))
		return roster.Event{Item: e.Item, Seq: e.Seq, Op: roster.Set, Attrs: attrs}
	case kind < 11:
		e.Op = roster.Replace
	case kind < 35:
		e.Op = roster.Remove
	}
	for range 1 + random.IntN(8) {
		e.Members = append(e.Members, random.Uint64N(200)<<random.IntN(2)*1000)
	}
	return e
}

// Every acknowledged event is published and counted once, and nothing else is.
func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	tp, random := newTopic(t, 3), rand.New(rand.NewPCG(1, 3))
	s := newSite(t, "rates: [{items: [1, 2], every: 150ms}], rebuild_every: 170ms, check_every: 130ms, %s", tp.source("")).start()
	sent := []roster.Event{{Item: 99, Dim: "sku", Members: []uint64{1}}}
	s.call(200, published, spell(sent[0]))
	follower, err := reader.OpenFrom(t.Context(), s.out())
	must(t, err)
	var messages uint64
	var unanswered []string
	for range 20 {
		victim := s.process.Process
		killed := make(chan struct{})
		time.AfterFunc(time.Duration(random.IntN(400))*time.Millisecond, func() {
			_ = victim.Kill()
			close(killed)
		})
		for alive := true; alive; time.Sleep(5 * time.Millisecond) {
			for range 5 {
				sent = append(sent, drawEvent(random, len(sent)))
				tp.send(int32(random.IntN(3)), spell(sent[len(sent)-1]))
				messages++
			}
			sent = append(sent, drawEvent(random, len(sent)))
			if a, err := request("POST", "http://"+s.address+events, spell(sent[len(sent)-1])); err != nil || a.status != 200 {
				unanswered, alive = append(unanswered, spell(sent[len(sent)-1])), false
			}
		}
		<-killed
		s.kill()
		s.start()
	}
	s.call(200, events, strings.Join(unanswered, "\n"))
	r := s.awaitSource("feed", hasRead(messages))
	if s.awaitEvents(sent); r.Tally != (detail.Tally{Read: messages, Landed: messages}) {
		t.Fatalf("%d messages were sent, and the account is %+v", messages, r.Tally)
	}
	s.verb(0, "verify")
	for newest := s.status().Version; follower.Current().Number() < newest; {
		must(t, follower.Advance(t.Context(), s.out(), follower.Current().Number()+1))
	}
	if strings.Contains(s.log(), "failed check") || strings.Contains(s.log(), "in full") || strings.Contains(s.log(), "export failed") {
		t.Fatal("something had to be mended")
	}
}
