package endtoend

import (
	"fmt"
	"testing"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/job"
)

func TestStreamsMeetTheHorizon(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	s := newSite(t, "archive: true, tombstone_horizon: 300ms, %s", tp.source("")).start()
	tp.send(0, add(1), add(2), `{"item":1,"member":2,"op":"remove","seq":5}`)
	awaitAnswer := func(status int, event string) {
		s.eventually(func() error {
			a, err := request("POST", "http://"+s.address+published, event)
			if err == nil && a.status != status {
				err = fmt.Errorf("%s got %d", event, a.status)
			}
			return err
		})
	}
	awaitAnswer(400, `{"item":2,"member":1,"op":"remove","seq":4}`)
	s.stop()

	s.configure("%s", tp.source(""))
	tp.send(0, add(2), `{"item":1,"member":3,"seq":6}`)
	s.start().awaitDump(members(1, 3))
	s.contains(s.verb(0, "rejects"), "offset 3", "older than the tombstone horizon, 5")

	// What was read before is skipped, and the one dead letter stays.
	s.verb(0, "replay", "--from", "earliest")
	s.awaitSource("feed", func(r job.SourceReport) bool {
		return r.Tally == detail.Tally{Read: 10, Landed: 6, Rejected: 1, Skipped: 3}
	})
	s.contains(s.verb(0, "rejects"), "offset 3")
	s.awaitDump(members(1, 3))

	// A new store has every removal, and so needs no horizon.
	s.verb(0, "replay", "--swap")
	awaitAnswer(200, add(2))
	s.awaitDump(members(1, 3))
}
