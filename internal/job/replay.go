package job

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/release"
)

// Replay asks that sources be read again.
type Replay struct {
	Source string // default: all topics
	From   *ingest.Rewind
	// Into names a new dataset to read into, and Swap puts it in the place of this one.
	Into   string
	Swap   bool
	Force  bool   // lets a swap pass the gate
	Config string // the path of a config file to use, if not the job's own
}

// Replayed is what a replay did.
type Replayed struct {
	Dataset string
	detail.Tally
	Result export.Result
	// Gaps are what the dataset has had, and a new one has not.
	Gaps []string
	// Replaced is where the old store is kept, after a swap.
	Replaced string
}

// Replay returns once the topics have been read as far as they go, and that is published.
func (j *Job) Replay(ctx context.Context, req Replay) (replayed Replayed, err error) {
	err = j.repair(ctx, func(ctx context.Context) error {
		replayed, err = j.replay(ctx, req)
		return err
	})
	return replayed, err
}

func (j *Job) replay(ctx context.Context, req Replay) (Replayed, error) {
	settings, err := j.settingsFrom(req.Config)
	if err != nil {
		return Replayed{}, err
	}
	if source, found := settings.Sources[req.Source]; req.Source != "" && (!found || source.Kafka == nil) {
		return Replayed{}, roster.Inputf("the dataset has no topic by the source name %q; it has %q", req.Source, topicNames(settings))
	}
	if req.Into != "" || req.Swap {
		return j.replayInto(ctx, req, settings)
	}
	if len(topicNames(settings)) == 0 {
		return Replayed{}, roster.Inputf("the dataset has no topic to replay; pass --config, or --brokers and --topic")
	}
	j.long.RLock()
	defer j.long.RUnlock()
	version, err := release.Newest(ctx, j.Out)
	if err = cmp.Or(err, j.Exporter.Ready(ctx)); err != nil {
		return Replayed{}, err
	}
	replayed := Replayed{Dataset: j.place.Name}
	replayed.Tally, err = j.readTopics(ctx, req, settings, false)
	if err == nil {
		replayed.Result, err = j.publish(ctx, detail.Notice{}, version)
	}
	return replayed, err
}

func topicNames(settings config.Dataset) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(settings.Sources)), func(name string) bool { return settings.Sources[name].Kafka == nil })
}

// readTopics moves the chosen topics' cursors if req says where to, and reads
// them to their ends. With all, it reads the other topics too.
func (j *Job) readTopics(ctx context.Context, req Replay, settings config.Dataset, all bool) (sum detail.Tally, err error) {
	sources, err := j.openSources(ctx, settings)
	if err != nil {
		return sum, err
	}
	defer closeSources(sources)
	lander := j.lander.WithRules(settings.Rules())
	for _, name := range topicNames(settings) {
		from := req.From
		if req.Source != "" && req.Source != name {
			if from = nil; !all {
				continue
			}
		}
		read, err := j.readTopic(ctx, lander, sources[name].topic, from)
		if sum = sum.Plus(read); err != nil {
			return sum, fmt.Errorf("source %s: %w", name, err)
		}
	}
	return sum, nil
}

func (j *Job) readTopic(ctx context.Context, lander *ingest.Lander, t *ingest.Topic, from *ingest.Rewind) (detail.Tally, error) {
	if j.running != nil {
		if s := j.running.sources[t.Name]; s != nil {
			s.pause()
			defer j.startSource(s)
		}
	}
	return lander.CatchUp(ctx, t, from)
}
