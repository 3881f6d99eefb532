package reader_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail/detailtest"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/web"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

// history is a dataset's versions as the model has them.
type history struct {
	*site
	random *rand.Rand
	events []roster.Event
	states map[uint64]model.State
	newest *release.Manifest
	stable uint64 // the last version that was meant for all readers
}

// node is a serving process with drawn options.
type node struct {
	*history
	from    objstore.Reader
	options reader.Options
	memory  *reader.Reader
	lazy    *reader.Lazy
	mirror  model.State // made of callbacks alone
	vetoes  bool        // every third version
	ack     release.Ack
}

func (h *history) due(canary bool) uint64 {
	if canary {
		return h.newest.Version
	}
	return h.stable
}

func (h *history) step(round int) {
	switch h.random.IntN(8) {
	case 0:
		h.options.Policy.Shards = 1 + h.random.IntN(3)
	case 1:
		h.options.Policy.Canary = []release.Canary{release.CanaryManual, release.CanaryOff}[h.random.IntN(2)]
	}
	events := model.Events(model.AllOps, uint64(round), 12).Example(h.random.Int())
	h.events = append(h.events, events...)
	if h.newest = h.publish(events...); h.newest == nil {
		return
	}
	h.states[h.newest.Version] = model.Resolve(h.events)
	if h.newest.Stable == 0 {
		h.stable = h.newest.Version
	} else if version := h.stable + h.random.Uint64N(h.newest.Version-h.stable+1); h.random.IntN(3) == 0 {
		if _, err := release.ReadManifest(h.Context(), h.out, version); err == nil {
			must(h, release.Promote(h.Context(), h.out, version))
			h.stable = version
		}
	}
	if h.random.IntN(3) == 0 {
		h.retain()
	}
}

func (n *node) accept(version uint64) error {
	if due := n.due(n.options.Canary); version != due {
		n.Fatalf("version %d was offered when %d was due", version, due)
	}
	if n.vetoes && version%3 == 0 && (n.memory != nil || n.lazy != nil) {
		return errors.New("not this one")
	}
	return nil
}

func (n *node) onChange(c reader.Change) {
	if c.Version != n.due(n.options.Canary) {
		n.Fatalf("a callback for version %d", c.Version)
	}
	if c.Dim == "" {
		if n.mirror.Attrs[c.Item] == string(c.Attrs) {
			n.Fatalf("the attributes of item %d have not changed", c.Item)
		}
		if n.mirror.Attrs[c.Item] = string(c.Attrs); c.Attrs == nil {
			delete(n.mirror.Attrs, c.Item)
		}
		return
	}
	set := model.Set{Item: c.Item, Dim: c.Dim}
	before := n.mirror.Members[set]
	after := delta.Union(nil, delta.Subtract(nil, before, c.Removed), c.Added)
	if len(after) != len(before)-len(c.Removed)+len(c.Added) {
		n.Fatalf("%+v does not fit %v", c, before)
	}
	delete(n.mirror.Members, set)
	n.mirror.Add(c.Item, c.Dim, after...)
}

func (n *node) start(isLazy bool) {
	n.memory, n.lazy, n.mirror = nil, nil, model.NewState()
	options := n.options
	if isLazy {
		options.CacheBytes = []int64{0, 200 << 10}[n.random.IntN(2)]
		options.AcceptLazy = func(v *reader.LazyVersion) error { return n.accept(v.Number()) }
		n.lazy = n.openLazy(n.from, options)
		return
	}
	options.OnChange, options.Accept = n.onChange, func(v *reader.Version) error { return n.accept(v.Number()) }
	n.memory = n.open(n.from, options)
}

// byFeed hands the node the newest version as a topic would, with no file of a shard.
func (n *node) byFeed() error {
	files := objstore.Memory{}
	for _, path := range append(pathsOf(n.newest.Changes()), release.ManifestPath(n.newest.Version)) {
		var err error
		files[path], err = objstore.ReadAll(n.Context(), n.out, path)
		must(n, err)
	}
	return n.memory.Advance(n.Context(), files, n.newest.Version)
}

func (n *node) move() {
	before, due := n.ack.Version, n.due(n.options.Canary)
	var err error
	switch {
	case n.lazy != nil:
		err = n.lazy.Refresh(n.Context())
	case before+1 == n.newest.Version && n.random.IntN(2) == 0:
		err = n.byFeed()
	default:
		err = n.memory.Refresh(n.Context())
	}
	if vetoed := n.vetoes && due%3 == 0 && due != before; vetoed {
		if due = before; !errors.Is(err, reader.ErrVetoed) || n.ack.Problem != err.Error() {
			n.Fatalf("a veto gave %v, and %+v", err, n.ack)
		}
	} else if err != nil || n.ack.Problem != "" {
		n.Fatalf("%v, and %+v", err, n.ack)
	}
	n.check(due)
}

func (n *node) check(version uint64) {
	want := shardOf(n.states[version], n.options.Shard, n.options.Shards)
	if n.ack.Version != version {
		n.Fatalf("version %d is acknowledged, want %d", n.ack.Version, version)
	}
	m, err := release.ReadManifest(n.Context(), n.out, version)
	if err == nil && !n.ack.Matches(m) {
		n.Fatalf("%+v does not match its version", n.ack)
	}
	if n.lazy != nil {
		if got, lazyErr := lazyStateOf(n.T, n.lazy.Current(), model.Items, model.Members); err == nil || lazyErr == nil {
			must(n, lazyErr) // unless retention has deleted the version
			detailtest.Expect(n, "the lazy reader", got, want)
		}
		return
	}
	detailtest.Expect(n, "the reader", stateOf(n.T, n.memory.Current(), model.Items, model.Members), want)
	detailtest.Expect(n, "the callbacks", n.mirror, want)
	var sum delta.Sum
	items := map[uint64]bool{}
	for set, members := range want.Members {
		sum, items[set.Item] = sum.Plus(delta.SumOf(set.Item, set.Dim, members)), true
	}
	if got := n.memory.Current().Totals(); got != (release.Totals{Items: uint64(len(items)), Members: sum.Count, Digest: n.ack.Digest}) || uint64(got.Digest) != sum.Digest {
		n.Fatalf("the totals are %+v, and the members add up to %+v", got, sum)
	}
}

// Nodes of every kind serve what the model has, through changes of shards, canaries,
// vetoes, compactions, retention and restarts, however seldom they look.
func TestAnyHistory(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{site: newSite(t), random: rand.New(rand.NewPCG(seed, 0)), states: map[uint64]model.State{}}
			h.options.Release = release.Options{MaxChain: 2 + int(seed), RowMembers: 1 + int(seed)%3, FileBytes: 300 << seed}
			for h.newest == nil {
				h.step(0)
			}
			server := httptest.NewServer(http.FileServer(http.Dir(h.out)))
			defer server.Close()
			cdn, err := web.New(server.URL, web.Settings{})
			must(t, err)
			nodes := make([]*node, 6)
			for i := range nodes {
				n := &node{history: h, from: []objstore.Reader{h.out, h.out, cdn}[h.random.IntN(3)], vetoes: h.random.IntN(3) == 0}
				n.options = reader.Options{Canary: h.random.IntN(2) == 0, Shards: 1 + h.random.IntN(3), Name: "node", Acknowledge: keepAck(&n.ack)}
				if n.options.Shard = h.random.IntN(n.options.Shards); h.random.IntN(3) == 0 {
					n.options.CacheDir = t.TempDir()
				}
				nodes[i] = n
				n.start(i%3 == 0)
			}
			for round := range 30 {
				h.step(round)
				for i, n := range nodes {
					if draw := h.random.IntN(1 + i*i); draw == 0 {
						n.move()
					} else if draw == 1 && h.random.IntN(4) == 0 {
						n.start(n.lazy != nil)
						n.check(h.due(n.options.Canary))
					}
				}
			}
			for _, n := range slices.Backward(nodes) {
				n.move()
			}
		})
	}
}

// Sets of every size and shape, across rows, pages, row groups and files.
func TestLargeDatasets(t *testing.T) {
	s, random := newSite(t), rand.New(rand.NewPCG(2, 0))
	s.options.Release = release.Options{FileBytes: 1500 << 10, RowMembers: 5000}
	want, items, probes := model.NewState(), []uint64{0, 1, 2, 3, 4, 9, 8191, 8192, 16383, 16384, 19_999, 20_000}, []uint64{0, 1 << 63}
	var follower *reader.Reader
	for round := range uint64(3) {
		var events []roster.Event
		change := func(item uint64, dim string, members []uint64) {
			slices.Sort(members)
			members = slices.Compact(members)
			set := model.Set{Item: item, Dim: dim}
			added := delta.Subtract(nil, members, want.Members[set])
			removed := delta.Subtract(nil, members, added)
			after := delta.Union(nil, delta.Subtract(nil, want.Members[set], removed), added)
			delete(want.Members, set)
			want.Add(item, dim, after...)
			events = append(events, roster.Event{Item: item, Dim: dim, Members: added, Seq: round}, roster.Event{Item: item, Dim: dim, Op: roster.Remove, Members: removed, Seq: round})
		}
		for item, spread := range []uint64{1 << 17, 1 << 25, 1 << 62, 1 << 12} {
			members := make([]uint64, 80_000>>(4*round))
			for i := range members {
				members[i] = random.Uint64N(spread)
			}
			probes = append(probes, members[:8]...)
			change(uint64(item), "member", members)
		}
		for item := uint64(4); item < 20_000; item += 1 + 10*round {
			change(item, model.Dims[item%2], []uint64{0, item})
		}
		if m := s.publish(events...); round == 0 {
			if follower = s.open(s.out, reader.Options{}); len(m.Snapshot) < 3 || m.Snapshot[0].Last.Item != m.Snapshot[1].First.Item {
				t.Fatal("no set spans files")
			}
		}
		must(t, follower.Refresh(t.Context()))
		detailtest.Expect(t, "the follower", stateOf(t, follower.Current(), items, probes), want)
	}
	detailtest.Expect(t, "a fresh reader", stateOf(t, s.open(s.out, reader.Options{}).Current(), items, probes), want)
	const cacheBytes = 1 << 20
	l := s.openLazy(s.out, reader.Options{CacheBytes: cacheBytes})
	got, err := lazyStateOf(t, l.Current(), items, probes)
	must(t, err)
	for set, members := range want.Members {
		if slices.Contains(items, set.Item) && !slices.Equal(got.Members[set], members) {
			t.Errorf("the lazy reader differs on %v", set)
		}
	}
	if cached := l.Stats().CachedBytes; cached == 0 || cached > cacheBytes {
		t.Errorf("%d bytes are cached", cached)
	}
}
