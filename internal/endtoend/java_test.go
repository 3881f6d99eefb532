package endtoend

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/jsonl"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

// TestJava tests clients/java. Its parts share one JVM, and so run in turn.
func TestJava(t *testing.T) {
	j := startJVM(t)
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("history ", seed), func(t *testing.T) { javaHistory(t, j, seed) })
	}
	t.Run("damage", func(t *testing.T) { javaDamage(t, j) })
	t.Run("probing", func(t *testing.T) { javaProbing(t, j) })
	t.Run("size", func(t *testing.T) { javaSize(t, j) })
	t.Run("acknowledgements", func(t *testing.T) { javaAcks(t, j) })
	t.Run("package", func(t *testing.T) { javaPackage(t, j) })
}

// publisher drives a dataset and its model.
type publisher struct {
	*dataset.Dataset
	t       *testing.T
	place   dataset.Place
	options dataset.Options
	ids     roster.Type
	dir     string // of the published files
	url     string // of the same

	events   []roster.Event
	versions map[uint64]truth
	newest   *release.Manifest
}

func newPublisher(t *testing.T, ids roster.Type, files release.Options) *publisher {
	p := &publisher{t: t, place: dataset.Place{Data: t.TempDir(), Name: "default"}, ids: ids, versions: map[uint64]truth{}}
	p.options = dataset.Options{Store: embedded.Options{FS: vfs.NewMem()}, Export: export.Options{Release: files, Gate: release.Gate{MaxRemoved: 1}}}
	p.reopen()
	p.dir = p.Out.String()
	// Like a CDN, it lists nothing.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := os.ReadFile(filepath.Join(p.dir, strings.TrimPrefix(r.URL.Path, "/cdn/")))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(data) // the client may have left
	}))
	p.url = server.URL + "/cdn/"
	t.Cleanup(func() { server.Close(); must(t, p.Close()) })
	return p
}

func (p *publisher) reopen() {
	if p.Dataset != nil {
		must(p.t, p.Close())
	}
	var err error
	p.Dataset, err = dataset.OpenOrCreate(p.t.Context(), p.place, p.options)
	must(p.t, err)
}

func (p *publisher) spell(e roster.Event) string {
	if p.ids == roster.Int {
		return spell(e)
	}
	fields, members := map[string]any{"item": stringFor(e.Item), "op": e.Op.String(), "seq": e.Seq}, []string{}
	for _, member := range e.Members {
		members = append(members, stringFor(member))
	}
	if e.Dim != "" {
		fields["dim"], fields["members"] = e.Dim, members
	} else if e.Op == roster.Set {
		fields["attrs"] = json.RawMessage(e.Attrs.JSON)
	}
	text, _ := json.Marshal(fields)
	return string(text)
}

func (p *publisher) load(events ...roster.Event) {
	p.t.Helper()
	var text strings.Builder
	for _, e := range events {
		text.WriteString(p.spell(e) + "\n")
	}
	summary, result, err := p.Load(p.t.Context(), ingest.Request{
		Rules: adapter.Rules{Schema: roster.Schema{Items: p.ids}, MemberType: p.ids},
		Source: func(_ context.Context, yield func(*adapter.Part) error) error {
			return jsonl.Split("drawn", strings.NewReader(text.String()), &adapter.Columns{}, yield)
		},
	})
	if must(p.t, err); summary.Landed != summary.Read {
		p.t.Fatalf("got %+v", summary)
	}
	p.events = append(p.events, events...)
	p.record(result)
}

// add publishes members of item 1.
func (p *publisher) add(members ...uint64) {
	p.t.Helper()
	p.load(roster.Event{Item: 1, Dim: "member", Op: roster.Add, Members: members, Seq: uint64(len(p.events) + 1)})
}

func (p *publisher) rebuild() {
	rebuilt, err := p.Rebuild(p.t.Context(), export.Share{})
	must(p.t, err)
	p.record(rebuilt.Result)
}

func (p *publisher) record(result export.Result) {
	if result.Published {
		p.newest = result.Manifest
		p.versions[p.newest.Version] = p.truthOf(model.Resolve(p.events))
	}
}

// truthOf gives a state of the model the newest version's number, and the ids that readers see.
func (p *publisher) truthOf(state model.State) truth {
	if p.ids == roster.Int {
		return truth{version: p.newest.Version, State: state}
	}
	w := truth{p.newest.Version, model.NewState(), map[uint64]string{}}
	hash := func(id uint64) uint64 {
		hashed := roster.StringID([]byte(stringFor(id)))
		w.names[hashed] = stringFor(id)
		return hashed
	}
	for set, members := range state.Members {
		hashed := make([]uint64, len(members))
		for i, member := range members {
			hashed[i] = hash(member)
		}
		slices.Sort(hashed)
		w.Add(hash(set.Item), set.Dim, hashed...)
	}
	for item, attrs := range state.Attrs {
		w.Attrs[hash(item)] = attrs
	}
	return w
}

func (p *publisher) latest() truth { return p.versions[p.newest.Version] }

// goHolds fails unless the Go reader's version is the model's.
func (p *publisher) goHolds(v *reader.Version, number uint64) {
	p.t.Helper()
	items := slices.Clone(model.Items)
	for _, item := range model.Items {
		items = append(items, roster.StringID([]byte(stringFor(item))))
	}
	if got, want := stateOf(v, items), p.versions[number]; v.Number() != number || !got.Equal(want.State) {
		p.t.Fatalf("Go has version %d: %.500s\nwant %d: %.500s", v.Number(), fmt.Sprint(got), number, fmt.Sprint(want.State))
	}
}

// bigEvent touches a set that has runs, a bit set, arrays of every size and lone ids.
func bigEvent(random *rand.Rand, ids roster.Type, seq uint64) roster.Event {
	ops := []roster.Op{roster.Add, roster.Add, roster.Add, roster.Remove, roster.Remove, roster.Replace}
	e := roster.Event{Item: model.Items[1], Dim: "member", Op: ops[random.IntN(len(ops))], Seq: seq}
	dense := 6000
	if ids == roster.String { // hashes are all alike
		dense = 200
	}
	start := random.Uint64N(500)
	for i := range uint64(dense / 10) {
		e.Members = append(e.Members, start+i)
	}
	for range dense {
		e.Members = append(e.Members, 1<<16+random.Uint64N(12_000))
	}
	for range 300 {
		e.Members = append(e.Members, 1<<33+random.Uint64N(30)<<16+random.Uint64N(20), random.Uint64N(400)<<34)
	}
	return e
}

// javaHistory holds following and fresh readers, in Java and in Go, against the model in every version.
func javaHistory(t *testing.T, j *jvm, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	files := release.Options{MaxChain: 2 + int(seed%4)}
	if seed%2 == 0 {
		files.FileBytes, files.RowMembers = 3000, 50
	}
	p := newPublisher(t, []roster.Type{roster.Int, roster.Int, roster.String}[seed%3], files)
	var seq uint64
	small := func() { p.load(model.Events(model.AllOps, seq, 30).Example(random.Int())...) }
	big := func() { p.load(bigEvent(random, p.ids, seq+3)) }
	reset := func() {
		must(t, os.RemoveAll(p.dir))
		clear(p.versions)
		if p.rebuild(); !p.newest.Reset {
			t.Fatalf("version %d is no reset", p.newest.Version)
		}
	}
	steps := slices.Concat(slices.Repeat([]func(){small, small, big}, 6), []func(){p.rebuild, p.rebuild, reset})
	random.Shuffle(len(steps), func(a, b int) { steps[a], steps[b] = steps[b], steps[a] })

	p.add(1)
	goFollower, err := reader.Open(t.Context(), p.dir)
	must(t, err)
	prompt := j.open(t, javaSettings{From: p.dir})
	lagging := []javaReader{j.open(t, javaSettings{From: p.url}), j.open(t, javaSettings{From: p.dir, Shard: 1, Shards: 3})}
	for _, step := range steps {
		before, held := p.newest, p.latest()
		seq++
		if step(); p.newest == before {
			continue
		}
		opened := prompt.do("refresh").Opened
		if !p.newest.Reset {
			readsOnly(t, opened, p.newest.Changes())
		}
		prompt.holds("current", p.latest())
		prompt.holds("earlier", held)
		j.expect(t, javaRequest{Op: "load", Settings: javaSettings{From: p.dir}, Version: p.newest.Version}, p.latest())
		for _, r := range lagging {
			if random.IntN(2) == 0 {
				r.do("refresh")
				r.holds("current", p.latest())
			}
		}
		must(t, goFollower.Refresh(t.Context()))
		p.goHolds(goFollower.Current(), p.newest.Version)
	}
	for _, number := range slices.Sorted(maps.Keys(p.versions)) {
		v, err := reader.Load(t.Context(), p.Out, number)
		must(t, err)
		p.goHolds(v, number)
	}
}

// readsOnly fails if a data file was opened that is not listed: a reload would hide a wrong update.
func readsOnly(t *testing.T, opened []string, files []release.File) {
	t.Helper()
	var want []string
	for _, f := range files {
		want = append(want, f.Path)
	}
	opened = slices.DeleteFunc(opened, func(path string) bool { return !strings.HasPrefix(path, "data/") })
	if slices.Sort(opened); !slices.Equal(opened, slices.Sorted(slices.Values(want))) {
		t.Fatalf("Java read %q, want %q", opened, want)
	}
}
