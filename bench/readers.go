package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/workload"
	"github.com/roster/roster/reader"
)

// serving is one shape of data, published and open for more loads.
type serving struct {
	changer
	shape   string
	input   string
	updates uint64 // drawn so far
	reader  *reader.Reader
}

func (s *serving) row(work string, roster, against, ratio any) {
	row(work+"; "+s.shape, roster, against, ratio)
}

func (b *bench) readers() error {
	coupons := workload.Coupons(b.seed, b.events)
	tiny := workload.Shape{Seed: b.seed, Events: b.events / 2, Items: int(b.events / 10), UpdateShare: coupons.UpdateShare}
	random := workload.Coupons(b.seed, b.events/10)
	coupons.EvenItems, tiny.EvenItems, random.RandomIDs = true, true, true
	all := []func(*serving) error{
		(*serving).start, (*serving).lazyStart, (*serving).heap, (*serving).chain, (*serving).absent,
		(*serving).extraHeap, (*serving).contains, (*serving).heap, (*serving).disk,
	}
	return errors.Join(
		b.serve("coupons", "even", coupons, all...),
		b.serve(humanize.Comma(int64(tiny.Items))+" tiny items", "eventiny", tiny, all...),
		b.serve("random 63-bit ids, a tenth of the events", "random", random, (*serving).heap, (*serving).contains))
}

func (b *bench) serve(shape, name string, of workload.Shape, measures ...func(*serving) error) (err error) {
	s := &serving{changer: changer{bench: b, data: "data-readers", workload: workload.New(of)}, shape: shape}
	defer os.RemoveAll(b.path(s.data))
	if s.input, _, err = b.prepare(s.data, name, s.workload); err != nil {
		return err
	}
	defer func() {
		if s.open != nil {
			err = errors.Join(err, s.open.Close())
		}
	}()
	for _, measure := range measures {
		if err := measure(s); err != nil {
			return fmt.Errorf("%s: %w", shape, err)
		}
	}
	return nil
}

// publish loads events, keeping the store open.
func (s *serving) publish(events []workload.Event) (err error) {
	if s.open == nil {
		if s.open, err = dataset.Open(s.ctx, s.place(), dataset.Options{}); err != nil {
			return err
		}
	}
	source := files.Source{Paths: []string{s.path("change.csv")}, Columns: &adapter.Columns{}}
	if err = workload.Write(source.Paths[0], slices.Values(events)); err == nil {
		_, _, err = s.open.Load(s.ctx, ingest.Request{Source: source.Parts, Names: source.Paths})
	}
	return err
}

// scatter publishes updates all over the dataset.
func (s *serving) scatter(n uint64) error {
	s.updates += n
	return s.publish(slices.Collect(s.workload.Updates(s.updates-n, n)))
}

// start gives both sides warm files and no memory in hand, and neither's process start is timed.
func (s *serving) start() error {
	if _, err := s.duckdb("load", s.input); err != nil {
		return err
	}
	if err := s.agree(s.data); err != nil {
		return err
	}
	medians, err := alternate(s.runs,
		func() (sample, error) {
			runtime.GC() // a second collection empties the pools
			debug.FreeOSMemory()
			s.rest()
			start := time.Now()
			r, err := reader.OpenFrom(s.ctx, s.place().Out())
			if err == nil && r.Current().Lookup(s.workload.Giant(), roster.DefaultDim).Count() > r.Current().Totals().Members {
				err = errors.New("an item has more members than the dataset")
			}
			return sample{seconds: time.Since(start).Seconds()}, err
		},
		func() (sample, error) {
			read, err := s.duckdb("read", s.path(peerOutput))
			return sample{seconds: read.seconds}, err
		})
	if err == nil {
		versus("Start until the first lookup, in memory; "+s.shape, medians[0], medians[1], "DuckDB reading its lists into a table")
	}
	return err
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

func (s *serving) follow() (err error) {
	if s.reader == nil {
		s.reader, err = reader.OpenFrom(s.ctx, s.place().Out())
		return err
	}
	return s.reader.Refresh(s.ctx)
}

// heap is what is freed when the reader is dropped.
func (s *serving) heap() error {
	if err := s.follow(); err != nil {
		return err
	}
	v := s.reader.Current()
	var encoder delta.Encoder
	var members []uint64
	var bitmap []byte
	var serialized int64
	for item := range v.Items() {
		members = slices.AppendSeq(members[:0], v.Lookup(item, roster.DefaultDim).Members())
		bitmap = encoder.Append(bitmap[:0], members)
		serialized += int64(len(bitmap))
	}
	limit, deltas := serialized*12/10+32*int64(v.Totals().Items), v.Number()-1
	with := liveHeap()
	s.reader = nil
	held := with - liveHeap()
	s.row(fmt.Sprintf("Reader's heap after %d deltas", deltas), size(held),
		fmt.Sprintf("1.2 x %s of bitmaps + 32 B an item = %s", size(serialized), size(limit)), fmt.Sprintf("%.2f of the limit", float64(held)/float64(limit)))
	return s.follow()
}

// extraHeap is what a version holds beside the one before, which lookups may still be using.
func (s *serving) extraHeap() error {
	for _, updates := range []uint64{100, s.events / 5000, s.events / 50} {
		if err := errors.Join(s.follow(), s.scatter(updates)); err != nil {
			return err
		}
		var start, end runtime.MemStats
		old, before := s.reader.Current(), liveHeap()
		runtime.ReadMemStats(&start)
		if err := s.follow(); err != nil {
			return err
		}
		runtime.ReadMemStats(&end)
		extra := liveHeap() - before
		runtime.KeepAlive(old)
		s.row(fmt.Sprintf("Extra heap for a delta of %d scattered updates", updates), size(extra),
			size(int64(end.TotalAlloc-start.TotalAlloc))+" allocated in all", fmt.Sprintf("%d B an update", extra/int64(updates)))
	}
	return nil
}
