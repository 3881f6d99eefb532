package endtoend

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/internal/service"
	"github.com/roster/roster/internal/workload"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/location"
	"github.com/roster/roster/reader"
)

var storage service.Shared

type storageServer interface {
	URL() string
	Config() string
	Settings() location.Settings
}

// lake is a site whose table and output lie under root.
type lake struct {
	*site
	root  string
	store objstore.Store
}

// onEachLake takes the settings of the dataset, in which ROOT stands for the root.
func onEachLake(t *testing.T, settings string, test func(lake)) {
	run := func(t *testing.T, root, config string, opener *location.Opener) {
		t.Cleanup(opener.Close)
		store, err := opener.Open(root)
		must(t, err)
		l := lake{newSite(t, ""), root, store}
		l.write("roster.yaml", config+"\n"+strings.ReplaceAll(`datasets: {default: {window: 20ms, archive: true, output: "ROOT/out", `+settings+"}}", "ROOT", root))
		test(l)
	}
	t.Run("folder", func(t *testing.T) { run(t, t.TempDir(), "", location.NewOpener(location.Settings{})) })
	for name, start := range map[string]func(*testing.T) storageServer{
		"hdfs": func(t *testing.T) storageServer { return storage.HDFS(t) },
		"s3":   func(t *testing.T) storageServer { return storage.S3(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			run(t, server.URL()+"/"+rand.Text(), server.Config(), location.NewOpener(server.Settings()))
		})
	}
}

// put takes pairs of a path in the table and Hive text, with commas for its separator.
func (l lake) put(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		must(l, l.store.Put(l.Context(), "t/"+pairs[i], []byte(strings.NewReplacer(",", "\x01", ";", "\x02").Replace(pairs[i+1]))))
	}
}

func (l lake) load(status int, args ...string) string {
	l.Helper()
	return l.verb(status, append([]string{"load", l.root + "/t", "--columns", "item,members"}, args...)...)
}

func TestEveryVerbOnALake(t *testing.T) {
	onEachLake(t, "", func(l lake) {
		l.put("dt=1/dim=a%2Fb/000000_0", "1,1;2\n", "dt=1/dim=c/1/000000_0", "1,3\n", "dt=1/dim=c/000001_0.gz", "", "dt=1/.hive-staging/0", "9,9\n",
			"dt=2/000000_0", "2,4\n", "dt=2/_SUCCESS", "", "dt=3/000000_0", "3,5\n")
		l.contains(l.load(1, "--partition", "dt=4"), "has no partition dt=4")
		l.contains(l.verb(1, "load", l.root+"/none"), l.root+"/none")
		l.contains(l.load(0, "--partition", "dt=1"), "read 2 rows = 2 landed")
		l.awaitDump("1,a/b,1 1,a/b,2 1,c,3")
		l.start()
		l.contains(l.load(0, "--partition", "dt=latest"), "the latest finished partition is dt=2")
		l.contains(l.verb(0, "status", "--config", os.DevNull), l.root+"/out")
		l.call(200, published, `{"item":7,"member":8}`)
		l.stop()
		const all = "1,a/b,1 1,a/b,2 1,c,3 2,member,4 7,member,8"
		l.contains(l.verb(0, "get", "2"), "4\n")
		l.contains(l.verb(0, "rebuild")+l.verb(0, "verify")+l.verb(0, "versions"), "rebuild")
		if st := l.status(); st.Version != 4 {
			l.Errorf("the version is %d", st.Version)
		}
		l.verb(0, "replay", "--swap")
		l.awaitDump(all)
		l.put("dt=2/000000_0", "2,6\n")
		l.contains(l.verb(1, "replay", "--swap"), "dt=2/000000_0 has changed since it landed")
		l.put("dt=5/delta_0000001_0000001/bucket_0", "x")
		l.contains(l.load(1), "ACID")
	})
}

func TestParquetOnALakeGivesWhatALocalFileDoes(t *testing.T) {
	onEachLake(t, "", func(l lake) {
		must(l, workload.Write(l.path("local.parquet"), workload.New(workload.Coupons(1, 300_000)).All()))
		data, err := os.ReadFile(l.path("local.parquet"))
		must(l, err)
		must(l, l.store.Write(l.Context(), "t/000000_0", data))
		l.verb(0, "load", l.root+"/t")
		l.verb(0, "load", "local.parquet", "--config", os.DevNull, "--dataset", "local")
		if l.verb(0, "dump") != l.verb(0, "dump", "--config", os.DevNull, "--dataset", "local") {
			l.Error("the dumps differ")
		}
	})
}

func TestAServerFollowsHDFS(t *testing.T) {
	cluster := storage.HDFS(t)
	s, out, opener := newSite(t, ""), cluster.URL()+"/"+rand.Text(), location.NewOpener(cluster.Settings())
	defer opener.Close()
	s.write("roster.yaml", fmt.Sprintf("%s\ndatasets: {default: {window: 20ms, output: %q}}", cluster.Config(), out))
	s.start().call(200, published, `{"item":1,"member":1}`)
	from, err := opener.Open(out)
	must(t, err)
	follower, err := reader.OpenFrom(t.Context(), from)
	must(t, err)
	s.call(200, published, `{"item":1,"member":2}`)
	if err := follower.Refresh(t.Context()); err != nil || follower.Current().Lookup(1, "member").Count() != 2 {
		t.Errorf("it has version %d: %v", follower.Current().Number(), err)
	}
	must(t, cluster.ErasureCode(t.Context(), strings.TrimPrefix(out, cluster.URL())))
	s.contains(s.verb(1, "load", out), out+": it is erasure-coded")
}

func TestATableIsLoadedOnASchedule(t *testing.T) {
	const source = `sources: {daily: {hive: {path: "ROOT/t", partition: dt=latest, poll: 30ms, settle: 1h, replace: all, columns: [item, members]}}}`
	onEachLake(t, source, func(l lake) {
		staysAt := func(loads uint64) {
			l.Helper()
			l.awaitSource("daily", func(r job.SourceReport) bool { return r.State != "starting" })
			time.Sleep(300 * time.Millisecond)
			if st := l.status(); st.Store.Loads != loads || len(st.Run.Problems) > 0 {
				l.Fatalf("%d loads, want %d: %v", st.Store.Loads, loads, st.Run.Problems)
			}
		}
		l.put("dt=2020-01-01/0", "9,9\n", "dt=2020-01-01/_SUCCESS", "", "dt=2020-01-02/0", "1,1;2\n", "dt=2020-01-02/_SUCCESS", "", "dt=2020-01-03/0", "1,2;3\n")
		l.start().awaitDump("1,member,1 1,member,2")
		l.kill()
		l.start()
		staysAt(1)
		l.put("dt=2020-01-03/_SUCCESS", "")
		l.awaitDump("1,member,2 1,member,3")
		l.put("dt=2020-01-03/0", "1,2;4\n", "dt=2020-01-03/_SUCCESS", "")
		l.awaitDump("1,member,2 1,member,4")
		l.stop()
		must(l, l.store.Remove(l.Context(), "t/dt=2020-01-03/0"))
		l.start()
		staysAt(3)
		l.put("dt=2020-01-04/0", "x,y\n", "dt=2020-01-04/_SUCCESS", "")
		l.awaitSource("daily", func(r job.SourceReport) bool { return strings.Contains(r.Problem, "dt=2020-01-04 has not landed") })
		l.awaitDump("1,member,2 1,member,4")
	})
}

func TestAPartitionSettlesAndOverwritesNoLaterEvent(t *testing.T) {
	s := newSite(t, "sources: {daily: {hive: {path: t, partition: dt=latest, poll: 30ms, settle: 200ms, replace: items, columns: [item, member], separator: tab}}}")
	s.write("t/_note", "")
	s.start().call(200, published, `{"item":1,"member":1,"time":"2020-01-01T12:00:00Z"}`+"\n"+`{"item":1,"member":2,"time":"2020-01-02T12:00:00Z"}`)
	s.write("t/dt=20200102/000000_0", "1\t3\n")
	s.awaitDump("1,member,2 1,member,3")
}
