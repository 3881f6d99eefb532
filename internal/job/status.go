package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/release"
)

// Status asks for a Report.
type Status struct{}

// Report is the state of a job.
type Report struct {
	Output  string
	Schema  roster.Schema
	Store   StoreReport
	Sources []SourceReport
	Refusal string            // why the store may not publish, if so
	Run     *RunReport        // nil unless the job is started
	Newest  *release.Manifest // as the started job knows it
}

// StoreReport is the state of the store.
type StoreReport struct {
	ID      string       `json:"id"`
	Place   string       `json:"place"`
	Loads   uint64       `json:"loads"`
	Version uint64       `json:"last_published"`
	Pending int          `json:"pending_loads"`
	Held    int          `json:"held_items"`
	Rows    detail.Tally `json:"rows"`
	// Horizon is the counter or time below which events are rejected, if any.
	Horizon string `json:"horizon,omitempty"`
}

// SourceReport is the state of one source. Health and lag are known only while it runs.
type SourceReport struct {
	Name  string      `json:"name"`
	Kind  detail.Kind `json:"kind"`
	Topic string      `json:"topic,omitempty"`
	Group string      `json:"group,omitempty"`
	detail.Tally
	ingest.Health
	// Lag is the offsets that are committed in the topic and have not landed.
	Lag     *int64          `json:"lag,omitempty"`
	Offsets map[int32]int64 `json:"offsets,omitempty"` // the next to land, by partition
}

// RunReport is the state of a started job.
type RunReport struct {
	Ready        bool              `json:"ready"`
	Exporting    bool              `json:"exporting"` // and not standing by, or only ingesting
	BacklogRows  uint64            `json:"backlog_rows"`
	BackPressure bool              `json:"back_pressure"`
	Problems     []string          `json:"problems"`
	Newest       *release.Manifest `json:"-"`
}

// briefly is for questions about health, which must not wait out an outage.
func (j *Job) briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	const limit = 3 * time.Second
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s has not answered in %v", j.place.Store(), limit))
}

// Status describes the job.
func (j *Job) Status(ctx context.Context, _ Status) (Report, error) {
	j.swapping.RLock()
	defer j.swapping.RUnlock()
	ctx, cancel := j.briefly(ctx)
	defer cancel()
	state, err := j.Store.State(ctx)
	r := Report{Output: j.place.AbsoluteOutput(), Schema: state.Schema, Store: StoreReport{state.ID, j.place.Store(), state.Loads, state.Version, state.Pending, len(state.Held), state.Tally, ""}}
	if state.Horizon.Seq > 0 {
		r.Store.Horizon = state.Schema.Order.Spell(state.Horizon.Seq)
	}
	sources := map[string]*SourceReport{}
	for name, s := range state.Sources {
		sources[name] = &SourceReport{Name: name, Kind: s.Kind, Topic: s.Topic, Tally: s.Tally, Offsets: map[int32]int64{}}
		for partition, cursor := range s.Cursors {
			sources[name].Offsets[partition] = cursor.Next
		}
	}
	if j.running != nil {
		r.Run = j.running.report(sources)
		r.Newest = r.Run.Newest
	} else if refusal := j.Exporter.Ready(ctx); errors.Is(refusal, export.ErrForeignStore) {
		r.Refusal = refusal.Error()
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		r.Sources = append(r.Sources, *sources[name])
	}
	return r, err
}

// report also completes the sources' reports.
func (r *running) report(sources map[string]*SourceReport) *RunReport {
	health := r.driver.Health()
	run := &RunReport{Ready: health.Started, BacklogRows: health.BacklogRows, BackPressure: r.driver.Behind(), Problems: append([]string{}, health.Failures...)}
	note := func(what string, h ingest.Health) {
		if h.Problem != "" {
			run.Problems = append(run.Problems, what+": "+h.Problem)
		}
	}
	if x := r.exporting.Load(); x != nil {
		run.Exporting, run.Newest = true, x.exporter.Newest()
		if note("upkeep", x.upkeep.Health()); x.deltas != nil {
			note("deltas", x.deltas.Health())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.sources)) {
		s, report := r.sources[name], cmp.Or(sources[name], &SourceReport{Name: name, Kind: detail.Folder})
		sources[name], report.Health = report, s.Health()
		note("source "+name, report.Health)
		if run.Ready = run.Ready && report.State != ingest.Starting; s.topic == nil {
			continue
		}
		report.Kind, report.Topic, report.Group = detail.Kafka, s.topic.Kafka.Name, s.topic.Member.Group
		if len(report.Ends) > 0 {
			report.Lag = new(int64)
		}
		for partition, end := range report.Ends {
			*report.Lag += max(0, end-report.Offsets[partition])
		}
	}
	run.Ready = run.Ready && len(run.Problems) == 0
	return run
}
