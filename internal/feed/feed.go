// Package feed is the form in which versions travel through Kafka: a version's
// manifest and change files, end to end, cut into numbered chunks.
// docs/format.md gives the layout.
package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter/kafka"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

const (
	format = 1
	// maxChangeBytes is the most that is sent of a version. Past it, only the
	// manifest is, and followers read the files.
	maxChangeBytes = 64 << 20
	minChunkBytes  = 1 << 10
)

// place is what a chunk's headers say, in the order of headerNames.
type place struct{ format, version, chunk, chunks, manifestBytes uint64 }

var headerNames = [...]string{"roster-format", "roster-version", "roster-chunk", "roster-chunks", "roster-manifest-bytes"}

func (p *place) fields() [len(headerNames)]*uint64 {
	return [...]*uint64{&p.format, &p.version, &p.chunk, &p.chunks, &p.manifestBytes}
}

// Sender writes one dataset's versions to a topic. It is for one goroutine.
type Sender struct {
	Dataset    string
	From       objstore.Reader
	Writer     *kafkago.Writer
	ChunkBytes int // halved whenever the broker finds it too large
}

// Send writes a version. After a failure it may be sent again.
func (s *Sender) Send(ctx context.Context, version uint64) error {
	m, err := release.ReadManifest(ctx, s.From, version)
	if err != nil {
		return err
	}
	bundle, err := objstore.ReadAll(ctx, s.From, release.ManifestPath(version))
	p := place{format: format, version: version, manifestBytes: uint64(len(bundle))}
	for _, f := range m.Changes() {
		if err == nil && release.Bytes(m.Changes()) <= maxChangeBytes {
			var data []byte
			data, err = objstore.ReadAll(ctx, s.From, f.Path)
			bundle = append(bundle, data...)
		}
	}
	if err != nil {
		return err
	}
	for ; ; s.ChunkBytes /= 2 {
		if err = s.write(ctx, p, bundle); !errors.Is(err, kafkago.MessageSizeTooLarge) || s.ChunkBytes < 2*minChunkBytes {
			return err
		}
	}
}

func (s *Sender) write(ctx context.Context, p place, bundle []byte) error {
	p.chunks = uint64((len(bundle) + s.ChunkBytes - 1) / s.ChunkBytes)
	for chunk := range slices.Chunk(bundle, s.ChunkBytes) {
		message := kafkago.Message{Key: []byte(s.Dataset), Value: chunk}
		for i, field := range p.fields() {
			message.Headers = append(message.Headers, kafkago.Header{Key: headerNames[i], Value: strconv.AppendUint(nil, *field, 10)})
		}
		// One at a time: a writer goes on after a batch that failed.
		err := s.Writer.WriteMessages(ctx, message)
		if each, ok := errors.AsType[kafkago.WriteErrors](err); ok {
			err = errors.Join(each...)
		}
		if err != nil {
			return fmt.Errorf("sending version %d to topic %s: %w", p.version, s.Writer.Topic, err)
		}
		p.chunk++
	}
	return nil
}

// ErrGap means that a chunk is missing, and so its version cannot be assembled.
var ErrGap = errors.New("a chunk is missing")

// Assembler puts one dataset's chunks together. The zero value is ready.
type Assembler struct {
	next   place
	bundle []byte
}

// Add takes the next message. If that completes a version above after, it returns
// the version's number and those of its files that were sent.
func (a *Assembler) Add(ctx context.Context, message *kafka.Message, after uint64) (uint64, objstore.Memory, error) {
	var p place
	for _, header := range message.Headers {
		if i := slices.Index(headerNames[:], header.Key); i >= 0 {
			*p.fields()[i], _ = strconv.ParseUint(string(header.Value), 10, 64) // 0 fails below
		}
	}
	sameVersion := p.version == a.next.version && p.chunks == a.next.chunks
	switch {
	case p.format > format:
		return 0, nil, fmt.Errorf("offset %d has format %d, %w", message.Offset, p.format, roster.ErrNewerFormat)
	case p.format == 0 || p.version <= after: // a stranger's, or a duplicate
		return 0, nil, nil
	case p.chunk == 0:
		a.next, a.bundle = p, nil
	case sameVersion && p.chunk < a.next.chunk:
		return 0, nil, nil
	case !sameVersion || p.chunk > a.next.chunk || len(a.bundle) > 2*maxChangeBytes:
		return 0, nil, fmt.Errorf("version %d: %w", p.version, ErrGap)
	}
	a.bundle = append(a.bundle, message.Value...)
	if a.next.chunk++; a.next.chunk < p.chunks {
		return 0, nil, nil
	}
	bundle := a.bundle
	*a = Assembler{}
	cut := func(size uint64) (data []byte) {
		size = min(size, uint64(len(bundle)))
		data, bundle = bundle[:size], bundle[size:]
		return data
	}
	files := objstore.Memory{release.ManifestPath(p.version): cut(p.manifestBytes)}
	m, err := release.ReadManifest(ctx, files, p.version)
	if err != nil {
		return 0, nil, err
	}
	for _, f := range m.Changes() {
		if len(bundle) > 0 {
			files[f.Path] = cut(uint64(f.Bytes))
		}
	}
	return p.version, files, nil
}
