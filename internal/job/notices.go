package job

import (
	"context"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/pipeline"
)

const noticeTime = 2 * time.Second

// noticeTopic tells an exporter in another process that a load has landed. A
// message is only its key, the dataset's name. Losing one costs time and nothing
// else, so failures are logged and do not make a process unready.
type noticeTopic struct {
	ingest.Monitor
	topic   *kafka.Topic
	writer  *kafkago.Writer
	dataset string
	due     chan struct{}
}

func (j *Job) openNotices() (*noticeTopic, error) {
	settings := j.settings.Notices
	if settings == nil {
		return nil, nil
	}
	topic, err := settings.Open()
	if err != nil {
		return nil, err
	}
	return &noticeTopic{ingest.Monitor{Log: j.options.Log.With("notices", settings.Name)}, topic, topic.Writer(), j.place.Name, make(chan struct{}, 1)}, nil
}

// sendNotice is for a job that is not started.
func (j *Job) sendNotice(ctx context.Context) {
	if n, _ := j.openNotices(); n != nil { // the sweep finds the load all the same
		defer n.close()
		_ = n.send(ctx)
	}
}

func (n *noticeTopic) close() {
	if n != nil {
		_ = n.writer.Close() // it holds nothing
		n.topic.Close()
	}
}

func (n *noticeTopic) send(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, noticeTime)
	defer cancel()
	return n.writer.WriteMessages(ctx, kafkago.Message{Key: []byte(n.dataset), Value: []byte("{}")})
}

// sendSoon does not block. Loads that land during one send share the next.
func (n *noticeTopic) sendSoon() {
	select {
	case n.due <- struct{}{}:
	default:
	}
}

func (n *noticeTopic) keepSending(ctx context.Context) {
	for {
		select {
		case <-n.due:
			n.Report(0, n.send(context.WithoutCancel(ctx)))
		case <-ctx.Done():
			return
		}
	}
}

// listen calls heard for the notices from now on, and once as it begins.
func (n *noticeTopic) listen(ctx context.Context, heard func()) {
	for pauses := pipeline.Backoff(); ctx.Err() == nil; pipeline.Sleep(ctx, pauses.NextBackOff()) {
		layout, err := n.topic.Describe(ctx)
		var ends map[int32]int64
		if err == nil {
			ends, err = n.topic.Offsets(ctx, layout, kafka.Latest)
		}
		if heard(); err == nil {
			err = n.topic.Read(ctx, kafka.Reading{Layout: layout, From: ends, Bytes: 1 << 20, Report: n.Report, Take: func(chunk *kafka.Chunk) error {
				return chunk.Each(func(m *kafka.Message) error {
					if string(m.Key) == n.dataset {
						heard()
					}
					return nil
				})
			}})
		}
		if ctx.Err() == nil {
			n.Report(ingest.WholeSource, err)
		}
	}
}
