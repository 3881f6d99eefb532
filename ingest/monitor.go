package ingest

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
)

// The states of a source.
const (
	Starting = "starting"
	Running  = "running"
	Waiting  = "waiting" // under back-pressure
	Standby  = "standby" // another process reads it
	Retrying = "retrying"
	Stopped  = "stopped"
)

// Health is what a source is doing.
type Health struct {
	State   string          `json:"state"`
	Problem string          `json:"problem,omitempty"`
	Ends    map[int32]int64 `json:"-"` // of a topic's partitions
}

// WholeSource is the part of a source that a failure is filed under, if no broker is.
const WholeSource = -2

// Monitor keeps a source's health, and logs its changes. It needs only Log.
type Monitor struct {
	Log *slog.Logger

	mu       sync.Mutex
	started  bool
	standby  bool
	waiting  int
	stopped  error
	problems map[int32]string
	ends     map[int32]int64
}

// Report records how a part of the source last fared.
func (m *Monitor) Report(part int32, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		if m.problems == nil {
			m.problems = map[int32]string{}
		}
		if m.problems[part] != err.Error() {
			m.Log.Error("failed, and will be tried again", "cause", err)
		}
		m.problems[part] = err.Error()
		return
	}
	troubled := len(m.problems) > 0
	delete(m.problems, part)
	delete(m.problems, WholeSource)
	if (troubled || !m.started) && len(m.problems) == 0 {
		m.Log.Info("running")
	}
	m.started = true
}

// StandBy records whether another process is reading the source.
func (m *Monitor) StandBy(so bool) {
	m.update(func() {
		if so && !m.standby {
			m.Log.Warn("another process reads this source; files that only this machine has will wait until that one stops")
		}
		if m.standby = so; so {
			clear(m.problems)
		}
	})
}

// Stop records why the source will not go on.
func (m *Monitor) Stop(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopped = err
	m.Log.Error("the source has stopped", "cause", err)
}

func (m *Monitor) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *Monitor) noteEnd(partition int32, end int64) {
	m.update(func() {
		if m.ends == nil {
			m.ends = map[int32]int64{}
		}
		m.ends[partition] = max(m.ends[partition], end)
	})
}

// Health describes the source.
func (m *Monitor) Health() Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := Health{State: Running, Ends: maps.Clone(m.ends)}
	switch {
	case m.stopped != nil:
		h.State, h.Problem = Stopped, m.stopped.Error()
	case len(m.problems) > 0:
		h.State, h.Problem = Retrying, slices.Min(slices.Collect(maps.Values(m.problems)))
	case m.standby:
		h.State = Standby
	case m.waiting > 0:
		h.State = Waiting
	case !m.started:
		h.State = Starting
	}
	return h
}
