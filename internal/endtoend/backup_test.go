package endtoend

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster/internal/job"
)

// Each backup has the members and the offsets of one moment, so the topic completes it.
func TestBackupsUnderAStream(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 2)
	s := newEmbeddedSite(t, "%s", tp.source("")).start()
	var sent []int
	send := func() {
		tp.send(int32(len(sent)%2), add(len(sent)))
		sent = append(sent, len(sent))
	}
	send()
	s.awaitDump(members(0))
	for i := range 2 {
		var backup errgroup.Group
		done := make(chan struct{})
		backup.Go(func() error {
			defer close(done)
			return s.command("backup", fmt.Sprint("backup-", i)).Run()
		})
		for running := true; running; send() {
			select {
			case <-done:
				running = false
			default:
			}
		}
		must(t, backup.Wait())
	}
	send() // so that no backup has all
	s.awaitDump(members(sent...))
	s.contains(s.verb(1, "restore", "backup-1", "--force"), "stop that first")
	s.stop()

	for i, way := range [][]string{{"rebuild", "--force"}, {"seed"}} {
		backup := fmt.Sprint("backup-", i)
		s.contains(s.verb(0, "restore", backup, "--force"), "roster seed")
		s.verb(1, "run", "--listen", "127.0.0.1:0")
		s.verb(0, way...)
		s.start().awaitDump(members(sent...))
		r := s.awaitSource("feed", func(r job.SourceReport) bool { return r.Lag != nil && *r.Lag == 0 })
		if way[0] == "rebuild" && r.Landed != uint64(len(sent)) { // seeding moves the offsets on
			t.Fatalf("of %d messages, %+v", len(sent), r.Tally)
		}
		s.verb(0, "verify")
		s.stop()
	}
}
