package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/release"
)

// sample is one timing, or the median time and highest memory of several.
type sample struct {
	seconds  float64
	peakMiB  int64
	newBytes int64
}

func (s sample) String() string {
	text := fmt.Sprintf("%.2f s", s.seconds)
	if s.seconds < 0.1 {
		text = fmt.Sprintf("%.1f ms", 1000*s.seconds)
	}
	if s.peakMiB > 0 {
		text += fmt.Sprintf(", %d MiB", s.peakMiB)
	}
	return text
}

func summarize(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.seconds, b.seconds) })
	median := samples[len(samples)/2]
	for _, s := range samples {
		median.peakMiB, median.newBytes = max(median.peakMiB, s.peakMiB), max(median.newBytes, s.newBytes)
	}
	return median
}

// alternate runs the sides in turn, so that the machine's drift falls on all alike.
func alternate(runs int, sides ...func() (sample, error)) ([]sample, error) {
	samples := make([][]sample, len(sides))
	for range runs {
		for i, side := range sides {
			s, err := side()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], s)
		}
	}
	medians := make([]sample, len(sides))
	for i := range sides {
		medians[i] = summarize(samples[i])
	}
	return medians, nil
}

// rest lets the system write back and reclaim what the last process used.
func (b *bench) rest() {
	syscall.Sync()
	time.Sleep(b.settle)
}

func (b *bench) execute(program string, args ...string) (sample, []byte, error) {
	runtime.GC() // a second collection empties the pools
	debug.FreeOSMemory()
	// Linux starts a child's peak at its parent's, so forget this process's own.
	if runtime.GOOS == "linux" {
		if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
			return sample{}, nil, err
		}
	}
	command := exec.CommandContext(b.ctx, program, args...)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	start := time.Now()
	out, err := command.Output()
	if err != nil {
		return sample{}, nil, fmt.Errorf("%s: %w\n%s%s", command, err, out, &stderr)
	}
	s := sample{seconds: time.Since(start).Seconds(), peakMiB: command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10}
	if runtime.GOOS == "darwin" { // counts bytes, not KiB
		s.peakMiB >>= 10
	}
	return s, out, nil
}

// verb times a whole roster process.
func (b *bench) verb(data string, args ...string) (sample, error) {
	s, _, err := b.execute(b.roster, append(args, "--data", b.path(data))...)
	return s, err
}

const peerOutput = "duckdb.parquet"

//go:embed duckdb_peer.py
var peerScript string

func (b *bench) duckdb(job, input string) (sample, error) {
	b.rest()
	s, out, err := b.execute(b.python, "-c", peerScript, job, input, b.path(peerOutput))
	if err != nil {
		return s, err
	}
	var result struct {
		Version string
		Seconds float64
	}
	err = json.Unmarshal(out, &result)
	if s.seconds, b.peers["DuckDB"] = result.Seconds, result.Version; job == "rebuild" {
		s.peakMiB = 0 // it would be that of building the table
	}
	return s, err
}

// verified checks a dataset's files and store, and returns its totals.
func (b *bench) verified(data string) (totals release.Totals, err error) {
	_, out, err := b.execute(b.roster, "verify", "--json", "--data", b.path(data))
	if err != nil {
		return totals, err
	}
	err = json.Unmarshal(out, &totals)
	return totals, err
}

// agree compares the digest of every member in DuckDB's last output with roster's.
func (b *bench) agree(data string) error {
	ours, err := b.verified(data)
	if err != nil {
		return err
	}
	theirs, err := totalsOfLists(b.path(peerOutput))
	if err == nil && ours != theirs {
		err = fmt.Errorf("the answers differ: roster has %+v, DuckDB %+v", ours, theirs)
	}
	return err
}

func totalsOfLists(path string) (totals release.Totals, err error) {
	file, err := os.Open(path)
	if err != nil {
		return totals, err
	}
	defer file.Close()
	rows := parquet.NewReader(file)
	defer rows.Close()
	var members []uint64
	for one := make([]parquet.Row, 1); ; {
		n, err := rows.ReadRows(one)
		if n == 1 {
			members = members[:0]
			for _, value := range one[0][1:] {
				members = append(members, idOf(value))
			}
			sum := delta.SumOf(idOf(one[0][0]), roster.DefaultDim, members)
			totals = release.Totals{Items: totals.Items + 1, Members: totals.Members + sum.Count, Digest: totals.Digest + release.Digest(sum.Digest)}
		}
		if errors.Is(err, io.EOF) {
			return totals, nil
		}
		if err != nil {
			return totals, err
		}
	}
}

func idOf(value parquet.Value) uint64 {
	if value.Kind() == parquet.ByteArray {
		return roster.StringID(value.ByteArray())
	}
	return value.Uint64()
}
