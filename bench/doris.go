package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/roster/roster/detail/doris"
	"github.com/roster/roster/detail/doris/doristest"
	"github.com/roster/roster/internal/workload"
	"github.com/roster/roster/release"
)

// doris counts the work that roster asks of the stand-in, and times nothing on it.
func (b *bench) doris() error {
	var server doristest.Server
	if err := server.StartStandIn(); err != nil {
		return err
	}
	defer server.Stop()
	for _, events := range []uint64{b.events / 125, b.events * 2 / 25} {
		if err := b.countWork(server.NewDatabase(), workload.New(workload.Coupons(b.seed, events))); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) countWork(d doristest.Database, w *workload.Workload) error {
	input, change := b.path("doris.parquet"), b.path("doris-change.csv")
	err := errors.Join(os.RemoveAll(b.path("data")), workload.Write(input, w.All()), workload.Write(change, slices.Values(w.GiantChange(0, 100))))
	logOf := func(args ...string) (log []doristest.Request) {
		if err == nil {
			_, err = b.verb("data", append(args, "--store", d.URL)...)
		}
		if err == nil {
			log, err = d.Log()
		}
		return log
	}
	logOf("load", input)
	var aggregates, others, rows, bytes int
	for _, r := range logOf("rebuild") {
		if strings.Contains(r.SQL, "_members`") {
			aggregates++
		} else {
			others++
		}
	}
	for _, r := range logOf("load", change) {
		if r.SQL != "" && !strings.HasPrefix(r.SQL, "INSERT") {
			rows, bytes = rows+r.Rows, bytes+r.Bytes
		}
	}
	if err != nil {
		return err
	}
	size, limits := fmt.Sprintf("%d events", w.Events), doris.Limits()
	segments := (w.Events + limits.Rows - 1) / limits.Rows
	row("Stand-in, "+size+": requests of a rebuild", fmt.Sprintf("%d on the members, %d others", aggregates, others), fmt.Sprintf("%d items, %d segments", w.Items, segments), "")
	row("Stand-in, "+size+": fetched by a load of 100 members", fmt.Sprintf("%d rows, %d bytes", rows, bytes), "", "")
	return b.balance("Stand-in, "+size, "--store", d.URL)
}

// workers shares out the main workload on the embedded store.
func (b *bench) workers() error {
	if _, _, err := b.prepare("data", "coupons", b.coupons()); err != nil {
		return err
	}
	return b.balance("Embedded store")
}

// balance compares shares by the members that they wrote, and not by their pre-counts.
func (b *bench) balance(work string, args ...string) error {
	const workers = 16
	var saved, largest uint64
	for worker := range workers {
		_, out, err := b.execute(b.roster, append([]string{"rebuild", "--worker", fmt.Sprint(worker, "/", workers), "--json", "--data", b.path("data")}, args...)...)
		var sum release.Totals // the version's, from the last worker
		if err = errors.Join(err, json.Unmarshal(out, &sum)); err != nil {
			return err
		}
		pieces, _ := filepath.Glob(b.path("data/out/default/data/rebuild-*/piece-*.json"))
		for _, path := range pieces {
			var piece struct{ Body release.Totals }
			text, err := os.ReadFile(path)
			if err = errors.Join(err, json.Unmarshal(text, &piece)); err != nil {
				return err
			}
			sum.Members += piece.Body.Members
		}
		saved, largest = sum.Members, max(largest, sum.Members-saved)
	}
	row(work+": largest of 16 workers' shares", fmt.Sprint(largest, " members"), fmt.Sprint("the mean, ", saved/workers), fmt.Sprintf("%.3fx", float64(largest)*workers/float64(saved)))
	_, err := b.verb("data", append([]string{"verify"}, args...)...)
	return err
}

var benchmarkLine = regexp.MustCompile(`(?m)^Benchmark(\S+)\s+\d+\s+\d+ ns/op\s+(.*)$`)

// codec times roster's own side of Stream Load and of bitmaps, on one core.
func (b *bench) codec() error {
	_, out, err := b.execute("go", "test", "github.com/roster/roster/detail/doris", "-run", "^$", "-bench", ".", "-cpu", "1", "-benchtime", fmt.Sprint(b.runs, "x"))
	for _, found := range benchmarkLine.FindAllStringSubmatch(string(out), -1) {
		row("Doris, one core: "+found[1], strings.Join(strings.Fields(found[2]), " "), "", "")
	}
	return err
}
