package endtoend

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roster/roster/internal/job"
)

func hasProblem(text string) func(job.SourceReport) bool {
	return func(r job.SourceReport) bool { return strings.Contains(r.Problem, text) }
}

func hasLanded(rows uint64) func(job.SourceReport) bool {
	return func(r job.SourceReport) bool { return r.Problem == "" && r.Landed == rows }
}

func TestALoadIsHeldThroughARunningProcess(t *testing.T) {
	s := newSite(t, "archive: true")
	s.write("good.csv", "item,member\n1,1\n2,2\n")
	s.write("wrong.csv", "item,member\n3,3\n4,4\n")
	s.start().verb(0, "load", "good.csv")
	for _, flag := range []string{"--land-only", "--json"} {
		s.contains(s.verb(1, "load", "wrong.csv", "--replace=all", flag), "2 of 2 items and 2 of 2 members", "--force")
	}
	if loads := s.status().Store.Loads; loads != 1 {
		t.Errorf("%d loads have landed", loads)
	}
	s.verb(0, "load", "wrong.csv", "--replace=all", "--force")
	s.awaitDump("3,member,3 4,member,4")
}

func TestAReplayIsNotHeldForWhatPassedBefore(t *testing.T) {
	s := newSite(t, "archive: true, gate: {max_removed: 1}")
	s.write("good.csv", "item,member\n1,1\n")
	s.write("other.csv", "item,member\n2,2\n")
	s.verb(0, "load", "good.csv")
	s.verb(0, "load", "other.csv", "--replace=all")
	s.configure("archive: true")
	s.contains(s.verb(0, "replay", "--into", "again"), "1 item, 1 member")
}

func TestAHeldPartitionLandsOnceItIsForced(t *testing.T) {
	s := newSite(t, "sources: {daily: {hive: {path: t, partition: dt=latest, poll: 30ms, settle: 1h, replace: all, columns: [item, member], separator: tab}}}")
	put := func(partition, text string) {
		s.write("t/"+partition+"/000000_0", text)
		s.write("t/"+partition+"/_SUCCESS", "")
	}
	force := func(args ...string) {
		s.verb(0, append([]string{"load", "--force", "--columns", "item,member", "--hive-text", "--separator", "tab"}, args...)...)
	}
	put("dt=1", "1\t1\n")
	s.start().awaitDump("1,member,1")

	put("dt=2", "2\t2\n")
	held := s.awaitSource("daily", hasProblem("dt=2 has not landed: held"))
	s.contains(held.Problem, "1 of 1 items and 1 of 1 members", "/t/dt=2 --replace=all --force")
	// Forcing it as a plain load does not let the source replace with it, even at a restart.
	force("t/dt=2")
	s.stop()
	s.configure("gate: {min_items: 2}, sources: {daily: {hive: {path: t, partition: dt=latest, poll: 30ms, settle: 1h, replace: all, columns: [item, member], separator: tab}}}")
	s.start().awaitSource("daily", hasProblem("minimum of 2 items"))
	s.awaitDump("1,member,1 2,member,2")
	force("t", "--partition", "dt=2", "--replace=all")
	s.awaitSource("daily", hasLanded(2))
	s.awaitDump("2,member,2")

	put("dt=3", "")
	s.awaitSource("daily", hasProblem("dt=3 has not landed: held: the input has no rows"))
	s.stop()
	force(s.path("t/dt=3"), "--replace=all")
	loads := s.status().Store.Loads
	s.start().eventually(func() error {
		if now := s.status().Store.Loads; now != loads+1 {
			return fmt.Errorf("%d loads have landed, after %d", now, loads)
		}
		return nil
	})
	s.awaitSource("daily", hasLanded(2))
	s.awaitDump("")
}

func TestAHeldFileLandsOnceItIsForced(t *testing.T) {
	s := newSite(t, "gate: {max_rejected: 0.1}, sources: {drop: {folder: {path: in, poll: 30ms, settle: 30ms}}}")
	s.write("in/a.csv", "item,member\n1,1\n1,x\n")
	s.start().awaitSource("drop", hasProblem("held: 1 of 2 rows are bad"))
	s.write("in/b.csv", "item,member\n2,2\n")
	s.awaitDump("2,member,2")
	s.verb(3, "load", "in/a.csv", "--force")
	s.awaitSource("drop", hasLanded(2))
	s.awaitDump("1,member,1 2,member,2")
}
