package endtoend

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/model"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

// followed is a publisher whose readers are held against the model after every step.
type followed struct {
	*publisher
	*jvm
	random  *rand.Rand
	seq     uint64
	checked *release.Manifest

	prompt  []twins // canaries that meet every version
	lagging []twins
}

// twins are a Java reader and a Go reader of the same shard and channel.
type twins struct {
	javaReader
	inGo *reader.Reader
}

func (h *followed) twins(s javaSettings) twins {
	inGo, err := reader.OpenWith(h.t.Context(), h.Out, reader.Options{Shard: s.Shard, Shards: s.Shards, Canary: s.Canary})
	must(h.t, err)
	h.t.Cleanup(inGo.Close)
	return twins{h.open(h.t, s), inGo}
}

// reach refreshes both, holds them against a version of the model, and returns Java's reply.
func (h *followed) reach(r twins, version uint64) javaReply {
	h.t.Helper()
	reply := r.do("refresh")
	r.holds("current", h.versions[version])
	must(h.t, r.inGo.Refresh(h.t.Context()))
	h.goHolds(r.inGo.Current(), h.versions[version].shard(r.Shard, r.Shards))
	return reply
}

// javaHistory takes every kind of step, in a seeded order.
func javaHistory(t *testing.T, j *jvm, seed uint64) {
	files := release.Options{MaxChain: 2 + int(seed%4)}
	if seed%2 == 0 {
		files.FileBytes, files.RowMembers = 6000, 50
	}
	p := newPublisher(t, []roster.Type{roster.Int, roster.Int, roster.String}[seed%3], files)
	p.add(1)
	h := &followed{publisher: p, jvm: j, random: rand.New(rand.NewPCG(seed, 0)), checked: p.newest}
	h.prompt = []twins{h.twins(javaSettings{From: p.dir, Canary: true}), h.twins(javaSettings{From: p.dir, Canary: true, Shard: 1, Shards: 3})}
	h.lagging = []twins{h.twins(javaSettings{From: p.url}), h.twins(javaSettings{From: p.dir, Shard: 0, Shards: 2})}

	turns := []func(){
		h.rebuild, h.rebuild, h.reset, h.rollBack, h.rollBack, h.outlive, h.tryCanary,
		func() { h.reshard(3) }, func() { h.reshard(2) }, func() { h.reshard(3) }, func() { h.reshard(1) },
	}
	steps := slices.Concat(turns, slices.Repeat([]func(){h.small, h.small, h.big}, 5))
	h.random.Shuffle(len(steps), func(a, b int) { steps[a], steps[b] = steps[b], steps[a] })
	for _, step := range steps {
		step()
		h.check()
	}
}

func (h *followed) draw(ops []roster.Op) []roster.Event {
	h.seq++
	return model.Events(ops, h.seq, 30).Example(h.random.Int())
}

func (h *followed) small() { h.load(h.draw(model.AllOps)...) }

func (h *followed) big() {
	h.seq++
	h.load(bigEvent(h.random, h.ids, h.seq+3))
}

// fresh makes a version for certain, with members of an item that nothing else names.
func (h *followed) fresh() {
	h.seq++
	h.load(roster.Event{Item: 5, Dim: "member", Op: roster.Replace, Members: []uint64{h.seq, h.seq << 20, h.seq << 40}, Seq: h.seq})
}

func (h *followed) reset() {
	must(h.t, os.RemoveAll(h.dir))
	if h.rebuild(); !h.newest.Reset {
		h.t.Fatalf("version %d is no reset", h.newest.Version)
	}
}

func (h *followed) publishPolicy() {
	h.reopen()
	result, err := h.Publish(h.t.Context(), detail.Notice{})
	must(h.t, err)
	h.record(result)
	h.check()
}

func (h *followed) reshard(shards int) {
	h.options.Export.Policy.Shards = shards
	if h.publishPolicy(); max(len(h.newest.Shards), 1) != shards {
		h.t.Fatalf("version %d has %d shards, want %d", h.newest.Version, len(h.newest.Shards), shards)
	}
}

// rollBack undoes two loads, and then resumes.
func (h *followed) rollBack() {
	good := h.latest()
	h.fresh()
	h.check()
	h.load(roster.Event{Item: 5, Dim: "geo", Op: roster.Add, Members: bigEvent(h.random, h.ids, 0).Members, Seq: h.seq})
	h.check()
	back, err := h.Exporter.Rollback(h.t.Context(), good.version, false)
	must(h.t, err)
	h.newest, good.version = back.Manifest, back.Manifest.Version
	h.versions[good.version] = good
	h.check()
	resumed, err := h.Exporter.Resume(h.t.Context())
	must(h.t, err)
	h.record(resumed)
}

// tryCanary promotes one of three canaries, and then the last.
func (h *followed) tryCanary() {
	h.options.Export.Policy.Canary = release.CanaryManual
	h.publishPolicy()
	stable := h.newest.Version
	r := h.twins(javaSettings{From: h.url})
	for range 3 {
		h.fresh()
		h.check()
	}
	for _, promoted := range []uint64{stable, stable + 2, stable + 3} {
		if promoted > stable {
			must(h.t, release.Promote(h.t.Context(), h.Out, promoted))
		}
		h.reach(r, promoted)
		h.reach(h.twins(r.javaSettings), promoted)
	}
	if heard := r.do("refresh").Heard; len(heard) != 3 {
		h.t.Fatalf("off the canary channel, the listener heard %q", heard)
	}
	h.options.Export.Policy.Canary = release.CanaryOff
	h.publishPolicy()
}

// outlive lets retention delete the way from a reader's version to the newest.
func (h *followed) outlive() {
	r, next := h.twins(javaSettings{From: h.url}), h.newest.Version+1
	for kept := true; kept; {
		if h.newest.Version > next+50 {
			h.t.Fatalf("retention keeps version %d", next)
		}
		h.ahead += 72 * time.Hour
		h.fresh()
		h.check()
		must(h.t, h.Exporter.Retain(h.t.Context()))
		_, err := h.Out.Size(h.t.Context(), release.ManifestPath(next))
		kept = err == nil
	}
	h.reach(r, h.newest.Version)
}

func (h *followed) check() {
	t, before, m := h.t, h.checked, h.newest
	if t.Helper(); m.Version == before.Version {
		return
	}
	h.checked = m
	for _, r := range h.prompt {
		opened := h.reach(r, m.Version).Opened
		switch was, is := len(before.Shards) == r.Shards, len(m.Shards) == r.Shards; {
		case m.Reset, r.Shards > 0 && was != is:
		case r.Shards > 0 && is:
			readsOnly(t, opened, m.Shard(r.Shard).Changes())
		default:
			readsOnly(t, opened, m.Changes())
		}
		r.holds("earlier", h.versions[before.Version])
	}
	fresh := javaSettings{From: h.dir}
	h.expect(t, javaRequest{Op: "load", Settings: fresh, Version: m.Version}, h.latest())
	if fresh.Shards = len(m.Shards); fresh.Shards > 0 {
		fresh.Shard = h.random.IntN(fresh.Shards)
		h.expect(t, javaRequest{Op: "load", Settings: fresh, Version: m.Version}, h.latest())
	}
	v, err := reader.Load(t.Context(), h.Out, m.Version)
	must(t, err)
	h.goHolds(v, h.latest())

	stable, err := release.Stable(t.Context(), h.Out, m)
	must(t, err)
	for _, r := range h.lagging {
		if h.random.IntN(2) == 0 {
			h.reach(r, stable)
		}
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
