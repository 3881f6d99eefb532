package remote

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/objstoretest"
)

// Workers read a row group each, and its columns in step, as a load of Parquet does.
func TestAColumnTakesOneStream(t *testing.T) {
	const groups, columns, steps, piece = 16, 3, 23, 100_000
	const chunk = steps * piece
	data := objstoretest.Noise(groups * columns * chunk)
	for _, workers := range []int{2, 8} {
		var streams []*io.SectionReader
		object, err := NewLink(objstore.Patience{}).Open(t.Context(), "file", func(_ context.Context, offset, _ int64) (Range, error) {
			size := int64(len(data))
			streams = append(streams, io.NewSectionReader(bytes.NewReader(data), offset, size))
			return Range{ReadCloser: io.NopCloser(streams[len(streams)-1]), End: size, Size: size}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		got := make([]byte, piece)
		for first := 0; first < groups; first += workers {
			for step := range steps {
				for column := first * columns; column < (first+workers)*columns; column++ {
					at := column*chunk + step*piece
					if _, err := object.ReadAt(got, int64(at)); err != nil || !bytes.Equal(got, data[at:at+piece]) {
						t.Fatalf("the bytes at %d differ: %v", at, err)
					}
				}
			}
		}
		var fetched int64
		for _, stream := range streams {
			n, _ := stream.Seek(0, io.SeekCurrent)
			fetched += n
		}
		if err := object.Close(); err != nil || len(streams) > groups*columns || fetched > int64(len(data))*5/4 {
			t.Errorf("%d workers fetched %d of %d bytes in %d streams: %v", workers, fetched, len(data), len(streams), err)
		}
	}
}
