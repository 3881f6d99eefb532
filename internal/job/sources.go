package job

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
)

// source is a topic, or a folder or table that is watched.
type source struct {
	*ingest.Monitor
	topic   *ingest.Topic
	watcher *watcher
	stop    func() // nil unless it is started
}

// openSources connects to nothing yet.
func (j *Job) openSources(ctx context.Context, settings config.Dataset) (map[string]*source, error) {
	state, err := j.Store.State(ctx)
	if err != nil {
		return nil, err
	}
	sources := map[string]*source{}
	for name, s := range settings.Sources {
		log := j.options.Log.With("source", name)
		if s.Kafka == nil {
			w := &watcher{Job: j, name: name, source: s, Monitor: ingest.Monitor{Log: log}}
			sources[name] = &source{Monitor: &w.Monitor, watcher: w}
			continue
		}
		topic, err := s.Kafka.Open()
		start, startErr := s.Kafka.StartPlace(settings.Zone.Location)
		if err = cmp.Or(err, startErr); err != nil {
			return nil, fmt.Errorf("source %s: %w", name, err)
		}
		// Two stores in one group would each get only some of the partitions.
		own := fmt.Sprintf("roster-%s-%s-%s", j.place.Name, name, strings.ToLower(state.ID[:8]))
		client := own
		if j.Shared != nil {
			client += "-" + j.options.Instance
		}
		var skipped sync.Map
		t := &ingest.Topic{
			Name: name, Kafka: topic, Member: kafka.Member{Group: cmp.Or(s.Kafka.Group, own), Client: client}, Start: start,
			Priority: s.Priority, MaxRejected: s.MaxRejected, FetchBytes: j.options.FetchBytes, Monitor: ingest.Monitor{Log: log},
			NewDecoder: func() adapter.MessageDecoder {
				return s.NewDecoder(func(table string) {
					if _, told := skipped.LoadOrStore(table, true); !told {
						log.Info("skipping a table that is not mapped", "table", table)
					}
				})
			},
		}
		sources[name] = &source{Monitor: &t.Monitor, topic: t}
	}
	return sources, nil
}

func (j *Job) startSource(s *source) {
	if s.watcher != nil {
		s.stop = background(s.watcher.watchAlone)
		return
	}
	lander := j.lander
	s.stop = background(func(ctx context.Context) { lander.Consume(ctx, s.topic) })
}

func (s *source) pause() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

func closeSources(sources map[string]*source) {
	var closing sync.WaitGroup
	for _, s := range sources {
		closing.Go(func() {
			if s.pause(); s.topic != nil {
				s.topic.Kafka.Close()
			}
		})
	}
	closing.Wait()
}
