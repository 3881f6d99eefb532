package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/workload"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

// probe is a lookup, with the item's members as a bitmap that the bare side is spared finding.
type probe struct {
	item, member uint64
	bare         *roaring64.Bitmap
}

// probes draws pairs as the events do, and moves every other one off its member.
func (s *serving) probes(keep func(item uint64) bool) (probes []probe, _ error) {
	v, bitmaps := s.reader.Current(), map[uint64]*roaring64.Bitmap{}
	for row := uint64(0); row < s.workload.Events && len(probes) < int(s.events/100); row++ {
		e := s.workload.Event(row)
		if !keep(e.Item) {
			continue
		}
		set := v.Lookup(e.Item, roster.DefaultDim)
		if bitmaps[e.Item] == nil {
			bitmaps[e.Item] = set.Bitmap()
		}
		p := probe{e.Item, e.Member + row%2, bitmaps[e.Item]}
		if probes = append(probes, p); set.Contains(p.member) != p.bare.Contains(p.member) {
			return nil, fmt.Errorf("the reader and roaring64 differ on member %d of item %d", p.member, p.item)
		}
	}
	// Or the bare bitmaps would be met in the order in which they lie in memory.
	rand.New(rand.NewPCG(s.seed, 0)).Shuffle(len(probes), func(i, j int) { probes[i], probes[j] = probes[j], probes[i] })
	return probes, nil
}

func (s *serving) contains() error {
	if err := s.compareContains("all items", func(uint64) bool { return true }); err != nil || s.workload.GiantShare == 0 {
		return err
	}
	return s.compareContains("the giant", func(item uint64) bool { return item == s.workload.Giant() })
}

func (s *serving) compareContains(of string, keep func(item uint64) bool) error {
	probes, err := s.probes(keep)
	if err != nil {
		return err
	}
	hits, r := 0, s.reader
	ours := func() {
		for _, p := range probes {
			if r.Current().Lookup(p.item, roster.DefaultDim).Contains(p.member) {
				hits++
			}
		}
	}
	sets := make([]*reader.Set, len(probes))
	found := map[uint64]*reader.Set{}
	for i, p := range probes {
		if found[p.item] == nil {
			found[p.item] = r.Current().Lookup(p.item, roster.DefaultDim)
		}
		sets[i] = found[p.item]
	}
	alone := func() { // with the set in hand, as the bare bitmap is
		for i, p := range probes {
			if sets[i].Contains(p.member) {
				hits++
			}
		}
	}
	bare := func() {
		for _, p := range probes {
			if p.bare.Contains(p.member) {
				hits++
			}
		}
	}
	timed := func(pass func()) func() (sample, error) {
		return func() (sample, error) {
			start := time.Now()
			pass()
			return sample{seconds: time.Since(start).Seconds() / float64(len(probes))}, nil
		}
	}
	// Both sides run beside the same publishing and applying.
	var applying errgroup.Group
	var done atomic.Bool
	first := r.Current().Number()
	applying.Go(func() (err error) {
		for err == nil && !done.Load() {
			err = errors.Join(s.scatter(100), r.Refresh(s.ctx))
		}
		return err
	})
	medians, err := alternate(10*s.runs+1, timed(ours), timed(bare), timed(alone))
	done.Store(true)
	if err = errors.Join(err, applying.Wait()); err != nil {
		return err
	}
	if hits == 0 {
		return errors.New("no probe was a member")
	}
	s.row(fmt.Sprintf("Lookup and Contains on %s, beside %d deltas", of, r.Current().Number()-first),
		fmt.Sprintf("%.0f ns, Contains alone %.0f ns; %.0f allocations in %d lookups", 1e9*medians[0].seconds, 1e9*medians[2].seconds, testing.AllocsPerRun(10, ours), len(probes)),
		fmt.Sprintf("bare roaring64 %.0f ns", 1e9*medians[1].seconds),
		fmt.Sprintf("%.2fx and %.2fx the time", medians[0].seconds/medians[1].seconds, medians[2].seconds/medians[1].seconds))
	return nil
}

// metered counts the bytes that are read from a place.
type metered struct {
	objstore.Reader
	bytes atomic.Int64
}

type meteredObject struct {
	objstore.Object
	bytes *atomic.Int64
}

func (m *metered) Open(ctx context.Context, path string) (objstore.Object, error) {
	object, err := m.Reader.Open(ctx, path)
	return meteredObject{object, &m.bytes}, err
}

func (o meteredObject) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.Object.ReadAt(p, offset)
	o.bytes.Add(int64(n))
	return n, err
}

func (s *serving) lazyStart() error {
	shape := s.workload.Shape
	shape.Events, shape.Items = shape.Events/10, max(2, shape.Items/10)
	small := &changer{bench: s.bench, data: "data-readers-small", workload: workload.New(shape)}
	defer os.RemoveAll(s.path(small.data))
	if _, _, err := s.prepare(small.data, fmt.Sprintf("even%d", shape.Items), small.workload); err != nil {
		return err
	}
	side := func(c *changer) func() (sample, error) {
		return func() (sample, error) {
			from, e, start := &metered{Reader: c.place().Out()}, c.workload.Event(0), time.Now()
			l, err := reader.OpenLazy(s.ctx, from, reader.Options{})
			if err != nil {
				return sample{}, err
			}
			defer l.Close()
			_, err = l.Contains(s.ctx, e.Item, roster.DefaultDim, e.Member)
			return sample{seconds: time.Since(start).Seconds(), newBytes: from.bytes.Load()}, err
		}
	}
	medians, err := alternate(10*s.runs+1, side(&s.changer), side(small))
	if err == nil {
		s.row("Start until the first lookup, lazy", fmt.Sprintf("%v, %s read", medians[0], size(medians[0].newBytes)),
			fmt.Sprintf("a tenth of the data, %v, %s read", medians[1], size(medians[1].newBytes)), fmt.Sprintf("%.2fx the time", medians[0].seconds/medians[1].seconds))
	}
	return err
}

// chain makes the longest chain of deltas that is not compacted, each all over the items.
func (s *serving) chain() (err error) {
	for i := 0; i < 16 && err == nil; i++ {
		err = errors.Join(s.scatter(s.events/5000), s.follow())
	}
	return err
}

// absent looks up the ids between the items. A false positive counts even if its page was cached.
func (s *serving) absent() error {
	m, err := release.ReadManifest(s.ctx, s.place().Out(), 0)
	if err != nil {
		return err
	}
	l, err := reader.OpenLazy(s.ctx, s.place().Out(), reader.Options{})
	if err != nil {
		return err
	}
	defer l.Close()
	const lookups = 100_000
	random, clean := rand.New(rand.NewPCG(s.seed, 0)), 0
	for range lookups {
		before, item := l.Stats(), m.Snapshot[0].First.Item+2*random.Uint64N(uint64(s.workload.Items))+1
		if count, err := l.Count(s.ctx, item, roster.DefaultDim); err != nil || count > 0 {
			return errors.Join(err, fmt.Errorf("absent item %d has %d members", item, count))
		}
		if after := l.Stats(); after.PagesRead == before.PagesRead && after.FalsePositives == before.FalsePositives {
			clean++
		}
	}
	s.row(fmt.Sprintf("Lazy lookups of absent items that need no data page, with %d delta files", len(m.Deltas)),
		fmt.Sprintf("%.2f%%", 100*float64(clean)/lookups), fmt.Sprintf("%d negatives, %d false positives", l.Stats().Negatives, l.Stats().FalsePositives), "")
	return nil
}

// disk follows changes to a giant with a cache folder. A shape with no giant is given one.
func (s *serving) disk() error {
	if s.workload.GiantShare == 0 {
		s.workload = workload.New(workload.Shape{Seed: s.seed, Events: s.events / 4, Items: 1})
		if err := s.publish(slices.Collect(s.workload.All())); err != nil {
			return err
		}
	}
	s.reader = nil
	from, cache := &metered{Reader: s.place().Out()}, s.path(s.data+"/cache")
	r, err := reader.OpenWith(s.ctx, from, reader.Options{CacheDir: cache})
	if err != nil {
		return err
	}
	before, err := folderBytes(cache)
	from.bytes.Store(0)
	changes, most := min(1000, max(20, s.events/25_000)), before
	for round := uint64(0); round < changes && err == nil; round++ {
		var now int64
		if err = errors.Join(s.publish(s.workload.GiantChange(round, changedMembers)), r.Refresh(s.ctx)); err == nil {
			now, err = folderBytes(cache)
		}
		most = max(most, now)
	}
	if err != nil {
		return err
	}
	shipped := int64(changes * r.Current().Lookup(s.workload.Giant(), roster.DefaultDim).Bitmap().GetSerializedSizeInBytes())
	s.row(fmt.Sprintf("A node's disk over %d changes to the giant", changes),
		fmt.Sprintf("%s grew by at most %s; %s fetched", size(before), size(most-before), size(from.bytes.Load())), "shipping the item each time, "+size(shipped),
		fmt.Sprintf("%.3f%% on disk, %.2f%% fetched", 100*float64(most-before)/float64(shipped), 100*float64(from.bytes.Load())/float64(shipped)))
	return nil
}
