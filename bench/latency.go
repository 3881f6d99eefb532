package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

const (
	probeEvery = 40 * time.Millisecond
	freshTime  = 30 * time.Second // several compactions at these rates
	lookEvery  = 5 * time.Millisecond
	// probeItem is an id that no workload has. Pauses go to the ids after it.
	probeItem = 1
)

// looker brings a reader up to date, and returns how to ask it for a probe.
type looker func(ctx context.Context) (sees func(probe uint64) (bool, error), err error)

// probes times numbered events from a moment until a reader sees them.
type probes struct {
	mu      sync.Mutex
	waiting map[uint64]time.Time
	took    []time.Duration
	ended   bool
	rates   []float64 // of the other events, in each run
}

func (p *probes) add(probe uint64, from time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting[probe] = from
}

// run sends probes at a steady pace for as long as more says, whatever their
// delay, and returns once all have been seen.
func (p *probes) run(ctx context.Context, more func() bool, send func(probe uint64) (from time.Time, err error), look looker) error {
	p.waiting, p.ended = map[uint64]time.Time{}, false
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		var sending errgroup.Group
		for probe := uint64(1); more() && pipeline.Sleep(ctx, probeEvery); probe++ {
			sending.Go(func() error {
				from, err := send(probe)
				p.add(probe, from)
				return err
			})
		}
		err := sending.Wait()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ended = true
		return err
	})
	group.Go(func() error {
		for done := false; !done && pipeline.Sleep(ctx, lookEvery); {
			sees, err := look(ctx)
			if err == nil {
				done, err = p.note(sees)
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	return group.Wait()
}

func (p *probes) note(sees func(uint64) (bool, error)) (done bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for probe, from := range p.waiting {
		seen, err := sees(probe)
		if err != nil || time.Since(from) > 2*time.Minute {
			return false, errors.Join(err, fmt.Errorf("probe %d was not seen", probe))
		}
		if seen {
			p.took = append(p.took, time.Since(from))
			delete(p.waiting, probe)
		}
	}
	return p.ended && len(p.waiting) == 0, nil
}

func (p *probes) report(work string) {
	var beside string
	if len(p.rates) > 0 {
		beside = fmt.Sprintf(" among at least %.2f M events a second", slices.Min(p.rates)/1e6)
	}
	if slices.Sort(p.took); len(p.took) == 0 {
		row(work, "the backlog was gone before the first probe", beside, "")
		return
	}
	at := func(share float64) time.Duration {
		return p.took[int(share*float64(len(p.took)-1)+0.5)].Round(time.Millisecond)
	}
	row(work, fmt.Sprintf("p50 %v, p99 %v", at(0.5), at(0.99)), fmt.Sprintf("%d probes%s", len(p.took), beside), fmt.Sprintf("%.2f of the window", at(0.99).Seconds()/job.DefaultWindow.Seconds()))
}

// inFiles looks probes up in the newest version's files, as "roster get" does.
func inFiles(out objstore.Reader, shelf *release.Shelf, ask func(ctx context.Context, m *release.Manifest) func(uint64) (bool, error)) looker {
	var version uint64
	var sees func(uint64) (bool, error)
	return func(ctx context.Context) (func(uint64) (bool, error), error) {
		newest, err := release.Newest(ctx, out)
		if err != nil || newest == version {
			return sees, err
		}
		m, err := release.ReadManifest(ctx, out, newest)
		if err == nil {
			shelf.Keep(m.Content())
			version, sees = newest, ask(ctx, m)
		}
		return sees, err
	}
}

func memberInFiles(out objstore.Reader, shelf *release.Shelf) looker {
	return inFiles(out, shelf, func(ctx context.Context, m *release.Manifest) func(uint64) (bool, error) {
		cursor, held := shelf.Content(ctx, m), make([]bool, 1)
		return func(probe uint64) (bool, error) {
			err := cursor.Holds(probeItem, roster.DefaultDim, []uint64{probe}, held)
			return held[0], err
		}
	})
}

func pauseInFiles(out objstore.Reader, shelf *release.Shelf) looker {
	return inFiles(out, shelf, func(ctx context.Context, m *release.Manifest) func(uint64) (bool, error) {
		cursor := shelf.Texts(ctx, m.Attrs.Files)
		return func(probe uint64) (bool, error) {
			attrs, err := cursor.Get(probeItem + probe)
			return attrs != nil, err
		}
	})
}

// inMemory follows with the Go reader. Each version counts as soon as it is applied.
func inMemory(r *reader.Reader, out objstore.Reader) looker {
	return func(ctx context.Context) (func(uint64) (bool, error), error) {
		err := r.Advance(ctx, out, r.Current().Number()+1)
		if errors.Is(err, release.ErrNoVersion) {
			err = nil
		}
		set := r.Current().Lookup(probeItem, roster.DefaultDim)
		return func(probe uint64) (bool, error) { return set.Contains(probe), nil }, err
	}
}

// pace sends batches at a rate, and returns the rate that it kept.
func pace(ctx context.Context, rate float64, batches uint64, batch func(n uint64) []byte, send sender) (float64, error) {
	start := time.Now()
	due := func(n uint64) time.Time {
		return start.Add(time.Duration(float64(n*batchEvents) / rate * float64(time.Second)))
	}
	var sending errgroup.Group
	sending.SetLimit(httpClients)
	for n := uint64(0); n < batches && pipeline.Sleep(ctx, time.Until(due(n))); n++ {
		sending.Go(func() error { return send(batch(n)) })
	}
	err := sending.Wait()
	return float64(batches*batchEvents) / time.Since(start).Seconds(), errors.Join(err, ctx.Err())
}

// freshness feeds events at a rate, and times probes among them from their
// acknowledgement: the broker's, or else roster's.
func (b *bench) freshness(p *probes, rate float64, byTopic, useReader bool) (err error) {
	bl, w, wanted := b.backlog, b.coupons(), int(min(b.soakTime, freshTime).Seconds()*rate/batchEvents)+1
	for len(bl.batches) < wanted {
		bl.batches = append(bl.batches, updates(w, uint64(len(bl.batches))))
	}
	batches := bl.batches[:wanted]
	// With gigabytes of batches on the heap, the reader's garbage would never be collected.
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	var topic string
	var send sender
	if byTopic {
		if topic, send, err = b.newTopic(nil); err != nil {
			return err
		}
		defer b.dropTopic(topic)
	}
	return b.withRun(topic, "", func(r *running) error {
		if !byTopic {
			send = poster(b.ctx, r.address)
		}
		shelf := release.NewShelf(r.place.Out(), release.CheckParts)
		defer shelf.Close()
		look := memberInFiles(r.place.Out(), shelf)
		if useReader {
			follower, err := reader.OpenFrom(b.ctx, r.place.Out())
			if err != nil {
				return err
			}
			look = inMemory(follower, r.place.Out())
		}
		if err := r.await(func(report job.Report) bool { return report.Run.Ready }); err != nil {
			return err
		}
		feeding, fed := context.WithCancel(b.ctx)
		var feeder errgroup.Group
		feeder.Go(func() error {
			defer fed()
			kept, err := pace(feeding, rate, uint64(len(batches)), func(n uint64) []byte { return batches[n] }, send)
			p.rates = append(p.rates, kept)
			return err
		})
		err := p.run(b.ctx, func() bool { return feeding.Err() == nil }, func(probe uint64) (time.Time, error) {
			err := send(fmt.Appendf(nil, `{"item":%d,"member":%d,"seq":1}`, probeItem, probe))
			return time.Now(), err
		}, look)
		fed()
		return errors.Join(err, feeder.Wait())
	})
}

// pauses times them from their sending, for as long as the backlog lasts.
func (b *bench) pauses(p *probes, byTopic bool) (err error) {
	var priority string
	var send sender
	if byTopic {
		if priority, send, err = b.newTopic(nil); err != nil {
			return err
		}
		defer b.dropTopic(priority)
	}
	return b.withRun(b.backlog.topic, priority, func(r *running) error {
		if !byTopic {
			send = poster(b.ctx, r.address)
		}
		if err := r.await(func(report job.Report) bool { return report.Run.Ready }); err != nil {
			return err
		}
		shelf := release.NewShelf(r.place.Out(), release.CheckParts)
		defer shelf.Close()
		return p.run(b.ctx, func() bool {
			report, err := r.status()
			return err == nil && streamed(report) < b.streamEvents
		}, func(probe uint64) (time.Time, error) {
			return time.Now(), send(fmt.Appendf(nil, `{"item":%d,"op":"set","attrs":{"status":"paused"},"seq":1}`, probeItem+probe))
		}, pauseInFiles(r.place.Out(), shelf))
	})
}

func (b *bench) latency() error {
	if b.topRate == 0 {
		if err := b.stream(); err != nil {
			return err
		}
	}
	type latencyCase struct {
		work string
		run  func(*probes) error
	}
	fresh := func(work string, share float64, byTopic, useReader bool) latencyCase {
		return latencyCase{work, func(p *probes) error { return b.freshness(p, share*b.topRate, byTopic, useReader) }}
	}
	for _, c := range []latencyCase{
		fresh("HTTP at half the top rate, acknowledged until seen in the files", 0.5, false, false),
		fresh("Kafka, likewise", 0.5, true, false),
		fresh("HTTP at half the top rate, until seen by a Go reader on the same cores", 0.5, false, true),
		fresh("The same at a quarter of the top rate", 0.25, false, true),
		{"A pause by HTTP under the backlog, sent until seen in the files", func(p *probes) error { return b.pauses(p, false) }},
		{"A pause by a priority topic, likewise", func(p *probes) error { return b.pauses(p, true) }},
	} {
		var p probes
		for range min(b.runs, 2) {
			if err := c.run(&p); err != nil {
				return fmt.Errorf("%s: %w", c.work, err)
			}
		}
		p.report(c.work)
	}
	return nil
}
