package endtoend

import (
	"os"
	"testing"

	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

func TestASwapReplacesADatasetInOneVersion(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{true, false} {
		tp := newTopic(t, 2)
		s := newSite(t, "archive: true, %s", tp.source("fields: {member: wrong}")).start()
		tp.send(0, `{"item":1,"wrong":100,"right":1}`)
		tp.send(1, `{"item":1,"wrong":200,"right":2}`)
		s.awaitDump(members(100, 200))
		s.write("base.csv", "item,member\n1,3\n1,4\n")
		s.verb(0, "load", "base.csv", "--as-of", "2020-01-01")
		s.call(200, published, `{"item":1,"member":4,"op":"remove"}`+"\n"+`{"item":1,"member":5}`)
		s.call(200, published, `{"item":1,"member":5,"op":"remove"}`)
		follower, err := reader.OpenFrom(t.Context(), s.out())
		must(t, err)

		s.verb(0, "replay", "--into", "trial") // under the old mapping, so it must be filled anew
		s.configure("archive: true, rates: [{items: [abc], every: 1s}], %s", tp.source("fields: {member: right}"))
		s.contains(s.verb(1, "replay", "--swap"), `"abc"`)
		s.configure("archive: true, %s", tp.source("fields: {member: right}"))
		s.verb(0, "replay", "--into", "trial")
		s.contains(s.verb(0, "get", "1", "--dataset", "trial", "--config", ""), "1\n2\n3\n")
		if s.call(200, published, `{"item":1,"member":6}`); !running {
			s.stop()
		}
		before := s.status().Version
		s.contains(s.verb(0, "replay", "--into", "trial", "--swap"), "(+2 -2")
		s.awaitDump(members(1, 2, 3, 6))
		m, err := release.ReadManifest(t.Context(), s.out(), 0)
		if must(t, err); m.Version != before+1 || m.Reset {
			t.Fatalf("got %+v", m)
		}
		if must(t, follower.Refresh(t.Context())); !running {
			s.start()
		}
		tp.send(0, `{"item":1,"wrong":700,"right":7}`)
		s.awaitDump(members(1, 2, 3, 6, 7))
		s.verb(0, "verify")
		s.contains(s.verb(0, "replay", "--swap"), "(+0 -0") // the new store is as well covered as the old
	}
}

func TestASwapIsRefusedOverAGap(t *testing.T) {
	t.Parallel()
	tp := newTopic(t, 1)
	s := newSite(t, "%s", tp.source("")).start()
	tp.send(0, add(1), add(2))
	s.call(200, published, add(3))
	s.awaitDump(members(1, 2, 3))
	s.stop()
	s.configure("archive: true, %s", tp.source(""))
	s.write("more.csv", "item,member,seq\n1,4,1\n")
	s.verb(0, "load", "more.csv")
	must(t, os.Remove(s.path("more.csv")))
	tp.deleteBefore(1)
	s.contains(s.start().verb(1, "replay", "--swap"), "was not replaced", "feed, partition 0: offsets 0 to 0", "http: 1 of 1 inputs are not in the archive", "more.csv")
	s.call(200, published, add(5))
	s.awaitDump(members(1, 2, 3, 4, 5))

	s.write("other.csv", "item,member\n1,1\n")
	s.verb(0, "load", "other.csv", "--dataset", "other", "--config", "")
	s.contains(s.verb(1, "replay", "--into", "other"), "is not a replay of this one")
}
