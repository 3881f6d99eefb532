package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/workload"
	"github.com/roster/roster/release"
)

// releases times an operator's verbs once each, around a load that replaces everything with a fiftieth.
func (b *bench) releases() error {
	w := b.coupons()
	good, _, goodErr := b.prepare("data", "coupons", w)
	bad, badErr := b.input("coupons", "parquet", workload.New(workload.Coupons(b.seed, b.events/50)))
	want, err := b.verified("data")
	config, backup := b.path("shards.yaml"), b.path("backup")
	if err = errors.Join(goodErr, badErr, err, os.WriteFile(config, []byte("datasets: {default: {shards: 8}}"), 0o666), os.RemoveAll(backup)); err != nil {
		return err
	}
	asOf := func(times uint64) string { return fmt.Sprint("--as-of=", times<<40) }
	timed := func(work string, args ...string) {
		if err != nil {
			return
		}
		b.rest()
		var s sample
		if s, err = b.verb("data", args...); err == nil {
			row(work, s, "", "")
		}
	}
	expectAll := func() {
		if got, failure := b.verified("data"); err == nil && (failure != nil || got != want) {
			err = errors.Join(failure, fmt.Errorf("the dataset has %+v, not %+v", got, want))
		}
	}
	timed("Replace all with the same rows, past the gate with --force", "load", good, "--replace=all", asOf(1), "--force")
	if err == nil { // or the next load would also merge three copies of the store
		_, err = b.loadFresh("data", good)
	}
	timed("The same through the gate", "load", good, "--replace=all", asOf(2))
	start := time.Now()
	if _, held := b.verb("data", "load", bad, "--replace=all", asOf(3)); held == nil || !strings.Contains(held.Error(), "held: ") {
		return errors.Join(err, held, errors.New("the gate did not hold the load"))
	}
	row("Hold a load of a fiftieth of the events", sample{seconds: time.Since(start).Seconds()}, "", "")
	timed("Force it", "load", bad, "--replace=all", asOf(3), "--force")
	timed("diff of those versions", "diff", "1", "2")
	timed("rollback", "rollback", "1")
	timed("history of the giant", "history", fmt.Sprint(w.Giant()))
	timed("resume --discard", "resume", "--discard")
	expectAll()
	timed("backup", "backup", backup)
	err = errors.Join(err, os.RemoveAll(b.path("data/store")))
	timed("restore", "restore", backup)
	expectAll()
	err = errors.Join(err, os.RemoveAll(b.path("data/store")), os.RemoveAll(backup))
	timed("seed", "seed")
	timed("Rebuild, into 8 shards", "rebuild", "--config", config)
	if expectAll(); err != nil {
		return err
	}
	inProcess, cli, err := b.timeChanges(&changer{bench: b, data: "data", workload: w})
	if err == nil {
		row("100 members of the giant in 8 shards, in process; CLI", fmt.Sprint(inProcess[0], "; ", cli[0]), "", "")
	}
	return err
}

// churn publishes a version for each second of a simulated clock, for 26 hours at the usual size.
func (b *bench) churn() (err error) {
	const updates, events = 100, 500_000
	w, now, seconds := workload.New(workload.Coupons(b.seed, events)), time.Now(), int(b.events*26*3600/50_000_000)
	if _, _, err = b.prepare("data", "coupons", w); err != nil {
		return err
	}
	place := dataset.Place{Data: b.path("data"), Name: "default"}
	d, err := dataset.Open(b.ctx, place, dataset.Options{Export: export.Options{Now: func() time.Time { return now }}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	var most []usage // of each third
	var written int64
	for second := range seconds {
		now = now.Add(time.Second)
		if err = b.landStreamed(d.Store, slices.Collect(w.Updates(uint64(second)*updates, updates))); err != nil {
			return err
		}
		result, err := d.Exporter.ExportPaced(b.ctx, export.Pace{})
		if err = errors.Join(err, d.Store.Tidy(b.ctx)); err != nil {
			return err
		}
		if result.Published {
			written += release.Bytes(result.Manifest.Written())
		}
		if second%30 != 0 {
			continue
		}
		u, err := usageOf(place.Out().String())
		if err = errors.Join(err, d.Exporter.Retain(b.ctx)); err != nil {
			return err
		}
		if third := 3 * second / seconds; third == len(most) {
			most = append(most, u)
		} else {
			most[third] = usage{max(most[third].files, u.files), max(most[third].bytes, u.bytes)}
		}
	}
	versions, err := release.Versions(b.ctx, d.Out)
	if err != nil {
		return err
	}
	oldest, err := release.ReadManifest(b.ctx, d.Out, versions[0])
	if err == nil {
		_, err = d.Exporter.Rollback(b.ctx, oldest.Version, false)
	}
	if err == nil {
		row(fmt.Sprintf("The output's peak in each third of %v at a version a second", time.Duration(seconds)*time.Second), fmt.Sprint(most),
			fmt.Sprintf("%d MiB of Parquet written", written>>20), fmt.Sprintf("%d versions kept; rolled back %v", len(versions), now.Sub(oldest.Created).Round(time.Minute)))
	}
	return err
}

func (b *bench) landStreamed(store detail.Store, events []workload.Event) error {
	stage, err := store.Begin(b.ctx, detail.ReplaceNothing)
	if err != nil {
		return err
	}
	defer stage.Abort()
	var batch roster.Batch
	for _, e := range events {
		batch.AppendRow(batch.DimIndex(roster.DefaultDim), e.Item, e.Member, roster.Rank(e.Seq, 0, e.Remove))
	}
	out := stage.Writer(1)
	if err = errors.Join(out.Write(b.ctx, &batch), out.Close(b.ctx)); err == nil {
		_, err = stage.Commit(b.ctx, detail.Commit{Streamed: true})
	}
	return err
}
