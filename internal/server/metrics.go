package server

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/job"
)

// newMetrics returns the page, and what counts a handler's requests for it.
func newMetrics(jobs map[string]*job.Job) (page http.Handler, counted func(http.Handler) http.Handler) {
	seconds := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "roster_http_request_seconds", Help: "Time to answer a body of events.",
	}, []string{"code"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(seconds, reports(jobs), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), func(h http.Handler) http.Handler {
		return promhttp.InstrumentHandlerDuration(seconds, h)
	}
}

// reports shows as metrics what "roster status" does.
type reports map[string]*job.Job

// Describe sends nothing, which leaves the collector unchecked.
func (reports) Describe(chan<- *prometheus.Desc) {}

func (jobs reports) Collect(out chan<- prometheus.Metric) {
	for name, j := range jobs {
		r, err := j.Status(context.Background(), job.Status{})
		put := func(kind prometheus.ValueType, metric, help string, value float64, pairs ...string) {
			labels := prometheus.Labels{"dataset": name}
			for i := 0; i < len(pairs); i += 2 {
				labels[pairs[i]] = pairs[i+1]
			}
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("roster_"+metric, help, nil, labels), kind, value)
		}
		const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
		known := err == nil && r.Run != nil
		if put(gauge, "ready", "1 if the dataset is running with no problem.", flag(known && r.Run.Ready)); !known {
			continue
		}
		put(gauge, "exporting", "1 if this process is the one that exports the dataset.", flag(r.Run.Exporting))
		put(gauge, "pending_loads", "Loads that have landed and await an export.", float64(r.Store.Pending))
		put(gauge, "back_pressure", "1 while sources are held back.", flag(r.Run.BackPressure))
		put(gauge, "backlog_rows", "Rows that have landed and await an export.", float64(r.Run.BacklogRows))
		put(gauge, "held_items", "Items whose changes wait for their rate or the slow lane.", float64(r.Store.Held))
		put(counter, "loads_total", "Loads that have landed.", float64(r.Store.Loads))
		if m := r.Run.Newest; m != nil {
			put(gauge, "version", "The newest version.", float64(m.Version))
			put(gauge, "version_time_seconds", "When the export of the newest version began.", float64(m.Created.UnixMilli())/1000)
			put(gauge, "items", "Items with a member in the newest version.", float64(m.Items))
			put(gauge, "members", "Members in the newest version.", float64(m.Members))
		}
		for _, s := range r.Sources {
			for outcome, n := range map[string]uint64{"landed": s.Landed, "rejected": s.Rejected, "skipped": s.Skipped} {
				put(gauge, "source_events", "Messages or rows by outcome; a retry moves them between outcomes.", float64(n), "source", s.Name, "outcome", outcome)
			}
			put(counter, "source_read_total", "Messages or rows read.", float64(s.Read), "source", s.Name)
			if s.Lag != nil {
				put(gauge, "source_lag", "Offsets in the topic that have not landed.", float64(*s.Lag), "source", s.Name)
			}
			if s.State != "" {
				put(gauge, "source_up", "1 unless the source is starting, retrying or stopped.", flag(s.State == ingest.Running || s.State == ingest.Waiting || s.State == ingest.Standby), "source", s.Name)
			}
		}
	}
}

func flag(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
