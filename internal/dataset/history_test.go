package dataset

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/jsonl"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/detail/embedded"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

var must, expect = detailtest.Must, detailtest.Expect

// miscounted answers with made-up pre-counts, so that plans cut anywhere.
type miscounted struct {
	detail.Store
	cuts []roster.Key
}

func (s *miscounted) Counts(ctx context.Context, selection detail.Selection, items detail.Items, visit func(roster.Key, uint64)) error {
	if s.cuts == nil {
		return s.Store.Counts(ctx, selection, items, visit)
	}
	for _, key := range s.cuts {
		visit(key, 1000)
	}
	return nil
}

// history drives one dataset and its model through drawn steps.
type history struct {
	*Dataset
	place    Place
	doris    func(*rapid.T) *doris.Address // nil if there is none to move to
	disk     vfs.FS
	exports  export.Options
	store    *miscounted
	maxChain int
	order    roster.Ordering
	idType   roster.Type

	events   []roster.Event
	loads    [][]roster.Event
	position uint64
	follower *reader.Reader
	versions map[uint64]model.State
	newest   uint64
	runs     int
}

// restart opens the dataset under newly drawn settings.
func (h *history) restart(t *rapid.T) {
	if h.Dataset != nil {
		must(t, h.Close())
	}
	h.exports = export.Options{
		PieceRows: rapid.SampledFrom([]uint64{10, 0}).Draw(t, "piece rows"),
		Workers:   rapid.IntRange(1, 3).Draw(t, "workers"),
		Limits:    bigitem.Limits{Items: rapid.IntRange(1, 6).Draw(t, "batch items"), Rows: rapid.Uint64Range(1, 100).Draw(t, "segment rows")},
		Release: release.Options{
			FileBytes:  rapid.SampledFrom([]int{1, 150, 600, 0}).Draw(t, "file bytes"),
			RowMembers: rapid.SampledFrom([]int{1, 3, 0}).Draw(t, "row members"),
			MaxChain:   h.maxChain,
		},
	}
	var err error
	h.Dataset, err = OpenOrCreate(t.Context(), h.place, Options{Export: h.exports, Store: embedded.Options{FS: h.disk, SortMemory: rapid.SampledFrom([]int{256, 0}).Draw(t, "memory")}})
	must(t, err)
	h.store = &miscounted{Store: h.Store}
	if h.Shared == nil {
		h.Exporter = export.New(h.store, h.Out, h.exports)
	}
}

func (h *history) id(id uint64) any {
	if h.idType == roster.String {
		return fmt.Sprintf("é \"%d", id)
	}
	return id
}

// request writes events as JSON Lines, in several files.
func (h *history) request(t *rapid.T, events []roster.Event) ingest.Request {
	var files []string
	for chunk := range slices.Chunk(events, rapid.IntRange(1, 8).Draw(t, "events a file")) {
		var text strings.Builder
		for _, e := range chunk {
			line := map[string]any{"item": h.id(e.Item), "op": e.Op.String(), "seq": e.Seq}
			if h.order == roster.Clock {
				line["seq"], line["time"] = nil, 1_800_000_000+e.Seq
			}
			if members := []any{}; e.Dim != "" {
				for _, member := range e.Members {
					members = append(members, h.id(member))
				}
				line["dim"], line["members"] = e.Dim, members
			} else if e.Op == roster.Set {
				line["attrs"] = json.RawMessage(e.Attrs.JSON)
			}
			must(t, json.NewEncoder(&text).Encode(line))
		}
		files = append(files, text.String())
	}
	return ingest.Request{
		Rules: adapter.Rules{Schema: roster.Schema{Items: h.idType}, MemberType: h.idType},
		Source: func(_ context.Context, yield func(*adapter.Part) error) error {
			for _, file := range files {
				if err := jsonl.Split("drawn", strings.NewReader(file), &adapter.Columns{}, yield); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// placed gives events their place in the source, which breaks ties under the clock.
func (h *history) placed(events []roster.Event) []roster.Event {
	events = slices.Clone(events)
	for i := range events {
		if h.position++; h.order == roster.Clock {
			events[i].Position = h.position
		}
	}
	return events
}

func (h *history) drawEvents(t *rapid.T, ops []roster.Op) []roster.Event {
	return model.Events(ops, uint64(len(h.loads)), rapid.SampledFrom([]int{2, 30}).Draw(t, "most")).Draw(t, "events")
}

func (h *history) load(t *rapid.T, req ingest.Request, meaning []roster.Event) {
	h.events, h.store.cuts = append(h.events, meaning...), nil
	if rapid.Bool().Draw(t, "stale counts") {
		h.store.cuts = append([]roster.Key{}, model.Cuts().Draw(t, "cuts")...)
	}
	if rapid.IntRange(0, 5).Draw(t, "dies before exporting") == 0 {
		_, err := ingest.Load(t.Context(), h.Store, req)
		must(t, err)
		h.restart(t)
		return
	}
	summary, result, err := h.Load(t.Context(), req)
	if must(t, err); summary.Landed != summary.Read {
		t.Fatalf("got %+v", summary)
	}
	h.check(t, result, false)
}

func (h *history) plainLoad(t *rapid.T) {
	events := h.drawEvents(t, model.AllOps)
	if len(h.loads) > 0 && rapid.IntRange(0, 5).Draw(t, "replay") == 0 {
		events = rapid.Permutation(rapid.SampledFrom(h.loads).Draw(t, "replayed")).Draw(t, "shuffled")
	}
	h.loads = append(h.loads, events)
	h.load(t, h.request(t, events), h.placed(events))
}

func (h *history) replacingLoad(t *rapid.T) {
	events := h.placed(h.drawEvents(t, model.MemberOps))
	req, items := h.request(t, events), model.Items
	if req.Replace = rapid.SampledFrom([]detail.Replace{detail.ReplaceItems, detail.ReplaceAll}).Draw(t, "scope"); req.Replace == detail.ReplaceItems {
		items = model.ItemsOf(events)
	}
	var highest uint64
	for _, e := range events {
		highest = max(highest, e.Seq)
	}
	h.position++
	h.load(t, req, model.Replacing(events, items, highest, h.position))
}

func (h *history) rebuild(t *rapid.T) {
	h.store.cuts = nil
	emptied := h.Shared == nil && rapid.Bool().Draw(t, "empty the output")
	if emptied {
		must(t, os.RemoveAll(h.Out.String()))
		clear(h.versions)
	}
	rebuilt, err := h.Rebuild(t.Context(), export.Share{})
	result := rebuilt.Result
	if must(t, err); result.Manifest.Reset != (emptied && h.newest > 0) || len(result.Manifest.Deltas) > 0 {
		t.Fatalf("got %+v", result.Manifest)
	}
	h.check(t, result, true)
}

// rebuildByWorkers lets loads land, be published, and restarts come between the shares.
func (h *history) rebuildByWorkers(t *rapid.T) {
	workers := rapid.Permutation([]int{0, 1, 2}).Draw(t, "workers")
	for i, worker := range workers {
		h.store.cuts = nil
		for range rapid.IntRange(1, 2).Draw(t, "runs") {
			r, err := h.Rebuild(t.Context(), export.Share{Worker: worker, Workers: 3, Run: fmt.Sprint(h.runs)})
			if must(t, err); r.Result.Published != (i == 2) || len(r.Share.Missing) != 2-i {
				t.Fatalf("after %d shares, got %+v, %+v", i+1, r.Result, r.Share)
			}
			if i == 2 && r.Result.Manifest.Version > h.newest {
				h.check(t, r.Result, true)
			}
		}
		for n := rapid.IntRange(0, 2).Draw(t, "steps between"); n > 0 && i < 2; n-- {
			rapid.SampledFrom([]func(*rapid.T){h.plainLoad, h.plainLoad, h.replacingLoad, h.restart}).Draw(t, "step")(t)
		}
	}
	h.runs++
}

// move goes to the other kind of store, where later loads must meet the same removals and orders.
func (h *history) move(t *rapid.T) {
	var to *doris.Address
	if h.place.Doris == nil {
		to = h.doris(t)
	}
	result, err := h.Publish(t.Context(), detail.Notice{})
	must(t, err)
	h.check(t, result, false)
	before, err := h.Store.State(t.Context())
	must(t, err)
	_, err = h.Move(t.Context(), to)
	must(t, err)
	h.place.Doris = to
	h.restart(t)
	after, err := h.Store.State(t.Context())
	before.Moves++
	if must(t, err); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Fatalf("the state was %+v\nand is %+v", before, after)
	}
}

func (h *history) check(t *rapid.T, result export.Result, forced bool) {
	want, before := model.Resolve(h.events), h.versions[h.newest]
	if changed := !want.Equal(before); changed && !result.Published || !changed && result.Published && !forced {
		t.Fatalf("the content changed: %v; a version was published: %v", changed, result.Published)
	}
	if m := result.Manifest; result.Published {
		// A rebuild first publishes pending loads apart, if they remove enough for the gate to ask.
		if m.Plan != "" && m.Version == h.newest+2 && countNew(before, want) > 0 {
			h.newest, before = h.newest+1, want
			h.versions[h.newest] = want
		}
		if m.Version != h.newest+1 || m.Reset && !forced {
			t.Fatalf("after version %d comes %+v", h.newest, m)
		}
		if added, removed := countNew(want, before), countNew(before, want); !m.Reset && (m.Added != added || m.Removed != removed) {
			t.Fatalf("published +%d -%d, want +%d -%d", m.Added, m.Removed, added, removed)
		}
		layers := map[uint64]bool{}
		for _, f := range m.Deltas {
			layers[f.Version] = true
		}
		if len(layers) > h.maxChain && m.Plan == "" && len(m.Change) > 0 {
			t.Fatalf("the chain has %d links", len(layers))
		}
		h.newest, h.versions[m.Version] = m.Version, want
	}
	h.store.cuts = nil
	if verdict, err := h.Verify(t.Context()); err != nil || !verdict.OK || verdict.Pending > 0 {
		t.Fatalf("verify gave %+v, %v", verdict, err)
	}
	if h.newest == 0 || rapid.IntRange(0, 3).Draw(t, "the follower lags") == 0 {
		return
	}
	if h.follower == nil {
		var err error
		h.follower, err = reader.Open(t.Context(), h.Out.String())
		must(t, err)
	}
	held := h.follower.Current()
	heldState := h.stateOf(t, held)
	must(t, h.follower.Refresh(t.Context()))
	expect(t, "the follower", h.stateOf(t, h.follower.Current()), want)
	expect(t, "the version that the follower held", h.stateOf(t, held), heldState)
}

func countNew(a, b model.State) (n uint64) {
	for set, members := range a.Members {
		for _, member := range members {
			if !slices.Contains(b.Members[set], member) {
				n++
			}
		}
	}
	return n
}

func (h *history) stateOf(t *rapid.T, v *reader.Version) model.State {
	plain := func(dim string, id uint64) uint64 {
		if h.idType == roster.Int {
			return id
		}
		number, err := strconv.ParseUint(strings.TrimPrefix(v.Name(dim, id), `é "`), 10, 64)
		must(t, err)
		return number
	}
	state := model.NewState()
	for item := range v.Items() {
		for _, dim := range v.Dims(item) {
			var members []uint64
			set := v.Lookup(item, dim)
			for id := range set.Members() {
				if members = append(members, plain(dim, id)); !set.Contains(id) {
					t.Fatalf("member %d is listed and not contained", id)
				}
			}
			if slices.Sort(members); set.Count() != uint64(len(members)) || set.Bitmap().GetCardinality() != set.Count() {
				t.Fatalf("%v counts as %d", members, set.Count())
			}
			state.Add(plain("", item), dim, members...)
		}
	}
	for _, item := range model.Items {
		id, err := v.Schema().ParseID("", fmt.Sprint(h.id(item)))
		if attrs := v.Attrs(id); err == nil && attrs != nil {
			state.Attrs[plain("", id)] = string(attrs)
		}
	}
	return state
}

// Any events, batching, segmenting, restarts and compaction give the model's
// result, in every version, for a follower and for a fresh reader.
func TestAnyHistory(t *testing.T) { anyHistory(t, nil) }

// The same, moving between the embedded store and Doris.
func TestAnyHistoryWithDoris(t *testing.T) {
	server.Database(t)
	anyHistory(t, func(t *rapid.T) *doris.Address { return new(server.Database(t).Address(t, "")) })
}

func anyHistory(t *testing.T, newDatabase func(*rapid.T) *doris.Address) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		data, err := os.MkdirTemp(root, "")
		must(t, err)
		defer os.RemoveAll(data)
		h := &history{
			place: Place{Data: data, Name: "d"}, disk: vfs.NewMem(), versions: map[uint64]model.State{},
			maxChain: rapid.IntRange(1, 4).Draw(t, "max chain"),
			order:    rapid.SampledFrom([]roster.Ordering{roster.Counter, roster.Clock}).Draw(t, "order"),
			idType:   rapid.SampledFrom([]roster.Type{roster.Int, roster.Int, roster.String}).Draw(t, "ids"),
		}
		if h.doris = newDatabase; h.doris != nil {
			h.place.Doris, h.disk = h.doris(t), nil // a move renames folders
		}
		h.restart(t)
		defer func() { must(t, h.Close()) }()
		steps := []func(*rapid.T){h.plainLoad, h.plainLoad, h.plainLoad, h.plainLoad, h.plainLoad, h.plainLoad, h.replacingLoad, h.restart, h.rebuild, h.rebuildByWorkers}
		if h.doris != nil {
			steps = append(steps, h.move)
		}
		for range rapid.IntRange(4, 16).Draw(t, "steps") {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")](t)
		}
		h.rebuild(t)
		for _, number := range slices.Sorted(maps.Keys(h.versions)) {
			v, err := reader.Load(t.Context(), h.Out, number)
			must(t, err)
			expect(t, fmt.Sprint("version ", number), h.stateOf(t, v), h.versions[number])
		}
	})
}
