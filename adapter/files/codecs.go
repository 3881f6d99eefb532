package files

import (
	"bufio"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"
	// maxSnappyBlock is far above Hadoop's 256 KiB, and keeps damage from asking for gigabytes.
	maxSnappyBlock = 64 << 20
)

var bzip2Magic = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`)

// decompress returns nil for a stream that is not compressed. Two of Hadoop's
// codecs have no magic, and go by the suffix. Each reads all members of a file.
func decompress(in *bufio.Reader, extension string) (io.ReadCloser, error) {
	head, _ := in.Peek(10) // a failure recurs at the next read
	switch {
	case startsWith(in, gzipMagic):
		return gzip.NewReader(in)
	case startsWith(in, zstdMagic), extension == ".zst" && startsWith(in, "\x50\x2a\x4d\x18"): // as pzstd begins
		decoder, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(256<<20))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case bzip2Magic.Match(head):
		return io.NopCloser(bzip2.NewReader(in)), nil
	case startsWith(in, parquetMagic):
		return nil, nil
	case extension == ".parquet", slices.Contains([]string{".gz", ".zst", ".bz2", ".snappy"}, extension) && len(head) < len(zstdMagic):
		return nil, fmt.Errorf("it does not begin as a %s file does", extension)
	case extension == ".deflate":
		member, err := zlib.NewReader(in)
		return io.NopCloser(&zlibMembers{in, member}), err
	case extension == ".snappy":
		return io.NopCloser(&hadoopSnappy{in: in}), nil
	}
	return nil, nil
}

type zlibMembers struct {
	in     *bufio.Reader
	member io.ReadCloser
}

func (z *zlibMembers) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if n, err = z.member.Read(p); errors.Is(err, io.EOF) {
			if _, err = z.in.Peek(1); err == nil {
				err = z.member.(zlib.Resetter).Reset(z.in, nil)
			}
		}
	}
	return n, err
}

// hadoopSnappy reads blocks: a plain length, and then chunks, each a length and
// raw snappy, until they add up to it.
type hadoopSnappy struct {
	in            io.Reader
	owed          int // of the block
	packed, chunk []byte
	unread        []byte
}

var errSnappyFraming = errors.New("it is not snappy as Hadoop frames it")

func (h *hadoopSnappy) Read(p []byte) (int, error) {
	for len(h.unread) == 0 {
		var err error
		if h.owed == 0 {
			h.owed, err = h.readLength()
		} else if err = h.readChunk(); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, h.unread)
	h.unread = h.unread[n:]
	return n, nil
}

func (h *hadoopSnappy) readLength() (int, error) {
	var length uint32
	if err := binary.Read(h.in, binary.BigEndian, &length); err != nil {
		return 0, err
	}
	if length > maxSnappyBlock {
		return 0, errSnappyFraming
	}
	return int(length), nil
}

func (h *hadoopSnappy) readChunk() error {
	length, err := h.readLength()
	if err != nil {
		return err
	}
	h.packed = slices.Grow(h.packed[:0], length)[:length]
	if _, err := io.ReadFull(h.in, h.packed); err != nil {
		return err
	}
	if plain, err := snappy.DecodedLen(h.packed); err != nil || plain > h.owed {
		return errSnappyFraming
	}
	h.chunk, err = snappy.Decode(h.chunk[:cap(h.chunk)], h.packed)
	h.unread, h.owed = h.chunk, h.owed-len(h.chunk)
	return err
}
