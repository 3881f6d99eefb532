package release

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster/internal/pipeline"
)

// Parquet's own checksums leave out page headers and bloom filters, and a zeroed one
// passes. So a file's footer, which the manifest vouches for, has the CRC-32 of each
// block of the bytes before it.
const (
	blockSumsKey  = "roster.block_crc32"
	sumBlockBytes = 16 << 10
	// readBytes are checked while they are in the processor's cache.
	readBytes = 8 * sumBlockBytes
)

var errChecksum = errors.New("it does not match its checksum")

func appendBlockSums(sums, body []byte) []byte {
	for block := range slices.Chunk(body, sumBlockBytes) {
		sums = binary.BigEndian.AppendUint32(sums, crc32.ChecksumIEEE(block))
	}
	return sums
}

// outline is a file's checked page index and footer, with the means to check any
// other part of it.
type outline struct {
	file      *parquet.File // its pages are read through body
	bodyBytes int64
	footer    []byte
	sums      []byte
}

// readOutline reads only the footer, unless the file is older than block sums.
func readOutline(object io.ReaderAt, f File) (o *outline, err error) {
	if f.FooterBytes < 0 || f.FooterBytes > f.Bytes {
		return nil, errChecksum
	}
	o = &outline{bodyBytes: f.Bytes - f.FooterBytes, footer: make([]byte, f.FooterBytes)}
	if err := readFull(object, o.footer, o.bodyBytes); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(o.footer) != f.FooterCRC32 {
		return nil, errChecksum
	}
	if o.file, err = openParquet(o.body(nil), f); err != nil {
		return nil, err
	}
	if text, found := o.file.Lookup(blockSumsKey); found {
		o.sums, err = hex.DecodeString(text)
		return o, err
	}
	whole, buffer := sha256.New(), make([]byte, 16*sumBlockBytes)
	for at := int64(0); at < o.bodyBytes; at += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), o.bodyBytes-at)]
		if err := readFull(object, buffer, at); err != nil {
			return nil, err
		}
		whole.Write(buffer)
		o.sums = appendBlockSums(o.sums, buffer)
	}
	if whole.Write(o.footer); hex.EncodeToString(whole.Sum(nil)) != f.SHA256 {
		return nil, errChecksum
	}
	return o, nil
}

func openParquet(from io.ReaderAt, f File) (*parquet.File, error) {
	return parquet.OpenFile(from, f.Bytes, parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true),
		parquet.SkipBloomFilters(true), parquet.ReadBufferSize(sumBlockBytes))
}

func readFull(from io.ReaderAt, p []byte, offset int64) error {
	_, err := io.ReadFull(io.NewSectionReader(from, offset, int64(len(p))), p)
	return err
}

// readBlocks fills p with whole blocks, the last of the body being shorter, and checks them.
func (o *outline) readBlocks(object io.ReaderAt, p []byte, start int64) error {
	if err := readFull(object, p, start); err != nil {
		return err
	}
	sums := appendBlockSums(make([]byte, 0, 32), p)
	if !slices.Equal(sums, o.sums[start/sumBlockBytes*4:][:len(sums)]) {
		return fmt.Errorf("%w, near byte %d", errChecksum, start)
	}
	return nil
}

// body returns the file's bytes, of which it hands out none unchecked.
func (o *outline) body(object io.ReaderAt) io.ReaderAt { return checkedBody{o, object} }

type checkedBody struct {
	*outline
	object io.ReaderAt
}

var blockBuffers pipeline.Pool[[readBytes]byte]

func (b checkedBody) ReadAt(p []byte, offset int64) (n int, _ error) {
	buffer := blockBuffers.Get()
	defer blockBuffers.Put(buffer)
	for n < len(p) && offset < b.bodyBytes {
		start, end := offset-offset%sumBlockBytes, offset+int64(len(p)-n)+sumBlockBytes-1
		blocks := buffer[:min(end-end%sumBlockBytes, start+int64(len(buffer)), b.bodyBytes)-start]
		if err := b.readBlocks(b.object, blocks, start); err != nil {
			return n, err
		}
		copied := copy(p[n:], blocks[offset-start:])
		n, offset = n+copied, offset+int64(copied)
	}
	if at := offset - b.bodyBytes; at >= 0 && at < int64(len(b.footer)) {
		n += copy(p[n:], b.footer[at:])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
