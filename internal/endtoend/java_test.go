package endtoend

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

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
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("history ", seed), func(t *testing.T) { javaHistory(t, j, seed) })
	}
	t.Run("damage", func(t *testing.T) { javaDamage(t, j) })
	t.Run("probing", func(t *testing.T) { javaProbing(t, j) })
	t.Run("size", func(t *testing.T) { javaSize(t, j) })
	t.Run("acknowledgements", func(t *testing.T) { javaAcks(t, j) })
	t.Run("errors", func(t *testing.T) { javaErrors(t, j) })
	t.Run("stale pointer", func(t *testing.T) { javaStalePointer(t, j) })
	t.Run("API", func(t *testing.T) { javaAcksByAPI(t, j) })
	t.Run("package", func(t *testing.T) { javaPackage(t, j) })
}

// publisher drives a dataset and its model.
type publisher struct {
	*dataset.Dataset
	t       *testing.T
	place   dataset.Place
	options dataset.Options
	ids     roster.Type
	ahead   time.Duration // of the exporter's clock
	dir     string        // of the published files
	url     string        // of the same

	events   []roster.Event
	versions map[uint64]truth
	newest   *release.Manifest
}

func newPublisher(t *testing.T, ids roster.Type, files release.Options) *publisher {
	p := &publisher{t: t, place: dataset.Place{Data: t.TempDir(), Name: "default"}, ids: ids, versions: map[uint64]truth{}}
	p.options = dataset.Options{Store: embedded.Options{FS: vfs.NewMem()}, Export: export.Options{Release: files, Gate: release.Gate{MaxRemoved: 1}}}
	p.options.Export.Now = func() time.Time { return time.Now().Add(p.ahead) }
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

// goHolds fails unless the Go reader's version is the wanted one.
func (p *publisher) goHolds(v *reader.Version, want truth) {
	p.t.Helper()
	items := slices.Clone(model.Items)
	for _, item := range model.Items {
		items = append(items, roster.StringID([]byte(stringFor(item))))
	}
	if got := stateOf(v, items); v.Number() != want.version || !got.Equal(want.State) {
		p.t.Fatalf("Go has version %d: %.500s\nwant %d: %.500s", v.Number(), fmt.Sprint(got), want.version, fmt.Sprint(want.State))
	}
}
