package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster/internal/workload"
	"github.com/roster/roster/release"
)

const (
	// batchEvents is a producer's batch: about 0.8 MB.
	batchEvents = 10_000
	httpClients = 4
)

// updates returns the nth batch of the endless stream of scattered updates.
func updates(w *workload.Workload, n uint64) []byte {
	var lines bytes.Buffer
	lines.Grow(90 * batchEvents)
	_ = workload.WriteLines(&lines, w.Updates(n*batchEvents, batchEvents)) // a buffer takes all
	return lines.Bytes()
}

// backlog is a topic of updates, with the answers that loading them as a file gives.
type backlog struct {
	topic         string
	batches       [][]byte
	alone, loaded release.Totals // into an empty store, and into the main workload's
}

func (b *bench) streamBacklog() (*backlog, error) {
	if b.backlog != nil {
		return b.backlog, nil
	}
	topic, send, err := b.newTopic(nil)
	w, bl := b.coupons(), &backlog{topic: topic}
	for n := uint64(0); n < b.streamEvents/batchEvents && err == nil; n++ {
		bl.batches = append(bl.batches, updates(w, n))
		err = send(bl.batches[n])
	}
	file := b.path("updates.parquet")
	defer os.Remove(file)
	if err == nil {
		err = workload.Write(file, w.Updates(0, b.streamEvents))
	}
	answer := func() (totals release.Totals) {
		if err == nil {
			_, err = b.verb("data", "load", file)
		}
		if err == nil {
			totals, err = b.verified("data")
		}
		return totals
	}
	err = errors.Join(err, os.RemoveAll(b.path("data")))
	if bl.alone = answer(); err == nil {
		_, _, err = b.prepare("data", "coupons", w)
	}
	bl.loaded, b.backlog = answer(), bl
	return bl, err
}

// drain times a process from its start until all of the backlog is published.
// If bodyBatches is not 0, clients post the backlog in bodies of so many batches.
func (b *bench) drain(bl *backlog, bodyBatches int) (s sample, err error) {
	topic := bl.topic
	if bodyBatches > 0 {
		topic = ""
	}
	err = b.withRun(topic, "", func(r *running) error {
		var clients errgroup.Group
		if clients.SetLimit(httpClients); topic == "" {
			post := poster(b.ctx, r.address)
			for body := range slices.Chunk(bl.batches, bodyBatches) {
				clients.Go(func() error { return post(body...) })
			}
		}
		if err := clients.Wait(); err != nil {
			return err
		}
		err := r.awaitPublished(b.streamEvents)
		s = sample{seconds: time.Since(r.started).Seconds(), peakMiB: r.memoryMiB("VmHWM")}
		return err
	})
	if err != nil {
		return s, err
	}
	totals, err := b.verified("data")
	if err == nil && totals != bl.loaded {
		err = fmt.Errorf("the stream gave %+v, and the same events in a file %+v", totals, bl.loaded)
	}
	return s, err
}

func (b *bench) rate(s sample) float64 { return float64(b.streamEvents) / s.seconds }

func (b *bench) stream() error {
	bl, err := b.streamBacklog()
	if err != nil {
		return err
	}
	sides := []func() (sample, error){
		func() (sample, error) { return b.drain(bl, 0) },
		func() (sample, error) { return b.drain(bl, 10) },
		func() (sample, error) { return b.drain(bl, 1) },
		func() (sample, error) { return b.flink("hashmap", bl.topic, bl.alone) },
		func() (sample, error) { return b.flink("rocksdb", bl.topic, bl.alone) },
	}
	if b.noFlink {
		sides = sides[:3]
	}
	medians, err := alternate(b.runs, sides...)
	if err != nil {
		return err
	}
	b.topRate = b.rate(medians[0])
	row("Drain a topic until published", medians[0], "", fmt.Sprintf("%.2f M a second", b.topRate/1e6))
	versus("The same through HTTP, 100,000 events a body", medians[1], medians[0], "Kafka")
	versus("The same through HTTP, 10,000 events a body", medians[2], medians[0], "Kafka")
	for i, peer := range medians[3:] {
		versus("Drain a topic", medians[0], peer, [...]string{"Flink on the heap", "Flink on RocksDB"}[i])
	}
	return nil
}
