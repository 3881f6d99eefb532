package job

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/export"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/feed"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

const (
	defaultChunkBytes = 512 << 10
	lastSendTime      = 5 * time.Second
)

// deltaSender sends each version once it is published. An outage of the topic
// holds up no export.
type deltaSender struct {
	feed.Sender
	ingest.Monitor
	topic    *kafka.Topic
	exporter *export.Exporter
	marks    objstore.Dir // has the last version sent, under the dataset's name
	sent     uint64
	stop     func()
}

func (j *Job) openDeltas(e *export.Exporter) (*deltaSender, error) {
	settings := j.settings.Deltas
	if settings == nil {
		return nil, nil
	}
	topic, err := settings.Open()
	if err != nil {
		return nil, err
	}
	return &deltaSender{
		Sender:  feed.Sender{Dataset: j.place.Name, From: j.Out, Writer: topic.Writer(), ChunkBytes: int(cmp.Or(settings.Chunk, defaultChunkBytes))},
		Monitor: ingest.Monitor{Log: j.options.Log.With("deltas", settings.Name)},
		topic:   topic, exporter: e, marks: objstore.Dir(filepath.Join(j.place.Data, "sent")),
	}, nil
}

func (d *deltaSender) start() {
	if d == nil {
		return
	}
	// Without a mark, followers get all before the newest version from the files.
	mark, _ := objstore.ReadAll(context.Background(), d.marks, d.Dataset)
	newest, _ := release.Newest(context.Background(), d.From)
	if sent, err := strconv.ParseUint(string(mark), 10, 64); err == nil {
		d.sent = min(sent, newest)
	} else {
		d.sent = max(newest, 1) - 1
	}
	d.stop = background(func(ctx context.Context) {
		for pauses := pipeline.Backoff(); ; {
			m, err := d.exporter.AwaitVersion(ctx, d.sent)
			if err == nil {
				err = d.sendUpTo(ctx, m.Version)
			}
			if ctx.Err() != nil {
				return
			}
			if d.Report(0, err); err == nil {
				pauses.Reset()
			} else {
				pipeline.Sleep(ctx, pauses.NextBackOff())
			}
		}
	})
}

func (d *deltaSender) sendUpTo(ctx context.Context, newest uint64) error {
	for ; d.sent < newest; d.sent++ {
		// A version that is lost is a gap, which followers get over.
		err := d.Send(ctx, d.sent+1)
		if err != nil && !errors.Is(err, release.ErrNoVersion) && !errors.Is(err, roster.ErrCorrupt) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := d.marks.Put(ctx, d.Dataset, strconv.AppendUint(nil, d.sent+1, 10)); err != nil {
			return err
		}
	}
	return nil
}

func (d *deltaSender) close(ctx context.Context) {
	if d == nil {
		return
	}
	d.stop()
	ctx, cancel := context.WithTimeout(ctx, lastSendTime)
	defer cancel()
	if m := d.exporter.Newest(); m != nil {
		if err := d.sendUpTo(ctx, m.Version); err != nil {
			d.Log.Warn("the last versions will be sent at the next start", "cause", err)
		}
	}
	_ = d.Writer.Close() // it holds nothing that is not sent again
	d.topic.Close()
}
