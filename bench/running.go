package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/roster/roster/internal/control"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/job"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/internal/service"
)

// running is a "roster run" with default settings.
type running struct {
	*bench
	place   dataset.Place
	address string
	started time.Time
	process *exec.Cmd
	log     bytes.Buffer
}

// startRun reads a topic and a priority topic, if they are named.
func (b *bench) startRun(data, topic, priority string) (*running, error) {
	r := &running{bench: b, place: dataset.Place{Data: b.path(data), Name: "default"}, address: "127.0.0.1:" + strconv.Itoa(service.FreePort())}
	config := "datasets:\n  default:\n    sources:\n"
	for _, name := range []string{topic, priority} {
		if name != "" {
			config += fmt.Sprintf("      %s: {kafka: {brokers: %q, topic: %s}, priority: %v}\n", name, b.broker.Address(), name, name == priority)
		}
	}
	if err := os.WriteFile(b.path("run.yaml"), []byte(config), 0o666); err != nil {
		return nil, err
	}
	r.process = exec.CommandContext(b.ctx, b.roster, "run", "--data", r.place.Data, "--config", b.path("run.yaml"), "--listen", r.address)
	r.process.Stderr, r.started = &r.log, time.Now()
	if err := r.process.Start(); err != nil {
		return nil, err
	}
	if err := r.await(func(job.Report) bool { return true }); err != nil {
		return nil, errors.Join(err, r.stop())
	}
	return r, nil
}

func (r *running) status() (job.Report, error) {
	return control.Call[job.Report](r.ctx, r.place, job.Status{})
}

func (r *running) await(done func(job.Report) bool) error {
	for pipeline.Sleep(r.ctx, 20*time.Millisecond) {
		switch report, err := r.status(); {
		case errors.Is(err, control.ErrNoServer) && time.Since(r.started) < time.Minute:
		case err != nil:
			return err
		case len(report.Run.Problems) > 0:
			return fmt.Errorf("roster reports %q", report.Run.Problems)
		case done(report):
			return nil
		}
	}
	return r.ctx.Err()
}

func streamed(report job.Report) (events uint64) {
	for _, source := range report.Sources {
		if source.Name != "load" {
			events += source.Landed
		}
	}
	return events
}

// awaitPublished returns once so many events have landed, and versions hold them all.
func (r *running) awaitPublished(events uint64) error {
	return r.await(func(report job.Report) bool {
		return streamed(report) >= events && report.Store.Pending+report.Store.Held == 0
	})
}

// memoryMiB reads VmRSS, the resident size, or VmHWM, its peak.
func (r *running) memoryMiB(field string) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.process.Process.Pid)) // not on Linux, so not shown
	var kib int64
	if found := regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status); found != nil {
		kib, _ = strconv.ParseInt(string(found[1]), 10, 64)
	}
	return kib >> 10
}

func (r *running) stop() error {
	if err := errors.Join(r.process.Process.Signal(syscall.SIGTERM), r.process.Wait()); err != nil {
		return fmt.Errorf("roster run: %w\n%s", err, &r.log)
	}
	return nil
}

// withRun starts a process on a freshly loaded store, uses it and stops it.
func (b *bench) withRun(topic, priority string, use func(*running) error) error {
	if _, _, err := b.prepare("data", "coupons", b.coupons()); err != nil {
		return err
	}
	b.rest()
	r, err := b.startRun("data", topic, priority)
	if err != nil {
		return err
	}
	return errors.Join(use(r), r.stop())
}
