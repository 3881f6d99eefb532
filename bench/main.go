// Command bench times roster, DuckDB and Flink on the same input and cores, checks that
// their answers agree, and prints a Markdown table. docs/performance.md gives
// the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/roster/roster/internal/broker"
)

type bench struct {
	ctx            context.Context
	dir            string
	roster, python string
	seed, events   uint64
	runs           int
	settle         time.Duration
	streamEvents   uint64
	soakTime       time.Duration
	noFlink        bool

	peers       map[string]string // versions, by name
	peerRebuild *sample

	broker  *broker.Broker
	kafka   *kgo.Client
	topics  int
	backlog *backlog
	topRate float64
}

type suite struct {
	name string
	run  func(*bench) error
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	suites := []suite{
		{"load", (*bench).load}, {"text", (*bench).text}, {"rebuild", (*bench).rebuild}, {"change", (*bench).change},
		{"scatter", (*bench).scatter}, {"shapes", (*bench).shapes}, {"giant", (*bench).giant}, {"tenfold", (*bench).tenfold},
		{"stream", (*bench).stream}, {"latency", (*bench).latency}, {"soak", (*bench).soak}, {"hdfs", (*bench).hdfs},
		{"workers", (*bench).workers}, {"doris", (*bench).doris}, {"codec", (*bench).codec}, {"readers", (*bench).readers},
		{"releases", (*bench).releases}, {"churn", (*bench).churn},
	}
	var names []string
	for _, s := range suites {
		names = append(names, s.name)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b := &bench{ctx: ctx, peers: map[string]string{}}
	defer b.stopBroker()
	flag.StringVar(&b.dir, "dir", "bench-data", "folder for inputs, which are kept, and stores")
	flag.StringVar(&b.python, "python", "python3", "a Python that has duckdb")
	flag.Uint64Var(&b.seed, "seed", 1, "seed of the workloads")
	flag.Uint64Var(&b.events, "events", 50_000_000, "events in the main workload")
	flag.Uint64Var(&b.streamEvents, "stream-events", 20_000_000, "events in the topic; a multiple of 10000")
	flag.DurationVar(&b.soakTime, "soak", 30*time.Minute, "length of the soak, and at most of a latency run")
	flag.BoolVar(&b.noFlink, "no-flink", false, "time only roster in the stream suite")
	flag.IntVar(&b.runs, "runs", 3, "runs of each side; the median counts")
	flag.DurationVar(&b.settle, "settle", 3*time.Second, "pause before each timed process")
	only := flag.String("only", strings.Join(names, ","), "suites to run")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no suite %q; there are %q", name, names)
		}
	}
	if b.runs < 1 || b.events < 100_000 || b.streamEvents == 0 || b.streamEvents%batchEvents != 0 || b.soakTime < time.Second {
		return errors.New("-runs must be at least 1, -events at least 100000, -stream-events a multiple of 10000 and -soak at least 1s")
	}
	if err = os.MkdirAll(b.dir, 0o777); err != nil {
		return err
	}
	if b.roster, err = filepath.Abs(b.path("roster")); err != nil {
		return err
	}
	if _, _, err = b.execute("go", "build", "-o", b.roster, "github.com/roster/roster/cmd/roster"); err != nil {
		return err
	}
	fmt.Println("| Work | roster | Against | Ratio |\n|---|---|---|---|")
	for _, s := range suites {
		if slices.Contains(chosen, s.name) {
			if err := s.run(b); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	fmt.Printf("\n%d events, seed %d, median of %d, %d cores, peers %v\n", b.events, b.seed, b.runs, runtime.NumCPU(), b.peers)
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func row(work string, roster, against, ratio any) {
	fmt.Printf("| %s | %v | %v | %v |\n", work, roster, against, ratio)
}

func versus(work string, ours, theirs sample, peer string) {
	row(work, ours, peer+" "+theirs.String(), fmt.Sprintf("%.1fx", theirs.seconds/ours.seconds))
}
