package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/roster/roster/internal/pipeline"
)

const soakRate = 100_000 // events a second

// soak feeds a topic steadily, and reports the resident memory in each third of the time.
func (b *bench) soak() error {
	topic, send, err := b.newTopic(map[string]*string{"retention.bytes": new("268435456"), "segment.bytes": new("67108864")})
	if err != nil {
		return err
	}
	defer b.dropTopic(topic)
	w, batches := b.coupons(), uint64(b.soakTime.Seconds()*soakRate/batchEvents)
	var resident []int64
	var peak int64
	var kept float64
	err = b.withRun(topic, "", func(r *running) error {
		feeding, fed := context.WithCancel(b.ctx)
		sampled := make(chan struct{})
		go func() {
			defer close(sampled)
			for pipeline.Sleep(feeding, min(time.Second, b.soakTime/30)) {
				resident = append(resident, r.memoryMiB("VmRSS"))
			}
		}()
		var err error
		kept, err = pace(b.ctx, soakRate, batches, func(n uint64) []byte { return updates(w, n) }, send)
		fed()
		if <-sampled; err == nil {
			err = r.awaitPublished(batches * batchEvents)
		}
		peak = r.memoryMiB("VmHWM")
		return err
	})
	if err == nil {
		_, err = b.verified("data")
	}
	if err != nil {
		return err
	}
	var medians [3]int64
	for i := range medians {
		third := slices.Sorted(slices.Values(resident[i*len(resident)/3 : (i+1)*len(resident)/3]))
		medians[i] = third[len(third)/2]
	}
	written, err := folderBytes(b.path("data/out"))
	row(fmt.Sprintf("Resident memory over %v at %.0f events a second; median of each third", b.soakTime, kept),
		fmt.Sprintf("%d, %d, %d MiB; peak %d MiB", medians[0], medians[1], medians[2], peak), fmt.Sprintf("%d MiB published", written>>20), "")
	return err
}
