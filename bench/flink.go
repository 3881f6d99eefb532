package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/service"
	"github.com/roster/roster/release"
)

// flink drains a topic into empty state, and holds its changes against want.
func (b *bench) flink(backend, topic string, want release.Totals) (sample, error) {
	_, jars, err := b.execute(service.InRepository("scripts/maven-jars"), service.InRepository("bench/flink/pom.xml"))
	if err != nil {
		return sample{}, err
	}
	dir, err := filepath.Abs(b.path("flink"))
	if err != nil {
		return sample{}, err
	}
	defer os.RemoveAll(dir)
	libraries := strings.TrimSpace(string(jars)) + "/*"
	if _, _, err = b.execute("javac", "-proc:none", "-cp", libraries, "-d", dir, service.InRepository("bench/flink/Peer.java")); err != nil {
		return sample{}, err
	}
	// The heap is touched before the clock starts, and is large enough to spare most collections.
	heapMiB := 1024 + b.streamEvents/10_000
	if backend == "hashmap" {
		heapMiB = 1024 + b.streamEvents/2_000
	}
	b.rest()
	s, out, err := b.execute("java", fmt.Sprintf("-Xms%dm", heapMiB), fmt.Sprintf("-Xmx%dm", heapMiB), "-XX:+AlwaysPreTouch", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages",
		"-cp", libraries+":"+dir, "Peer", b.broker.Address(), topic, backend, dir, strconv.FormatUint(xxhash.Sum64String(roster.DefaultDim), 10))
	if err != nil {
		return s, err
	}
	var result struct {
		Version     string
		Nanoseconds time.Duration
		release.Totals
	}
	if err = json.Unmarshal(out, &result); err == nil && (result.Members != want.Members || result.Digest != want.Digest) {
		err = fmt.Errorf("the answers differ: roster has %+v, Flink %+v", want, result.Totals)
	}
	s.seconds, b.peers["Flink"] = result.Nanoseconds.Seconds(), result.Version
	return s, err
}
