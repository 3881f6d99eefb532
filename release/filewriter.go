package release

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster"
)

const (
	pageBytes = 32 << 10 // what a lookup reads of a column
	groupRows = 16 << 10 // whose keys a lookup reads
	bloomBits = 10
)

// The Parquet schemas. Ids fit int64; a digest is stored as its bit pattern.
type (
	snapshotRow struct {
		Item    int64  `parquet:"item,snappy"`
		Dim     string `parquet:"dim,dict"`
		Lo      int64  `parquet:"lo"`
		Hi      int64  `parquet:"hi"`
		Count   int64  `parquet:"count,snappy"`
		Members []byte `parquet:"members"`
		Digest  int64  `parquet:"digest"`
	}
	deltaRow struct {
		Item    int64  `parquet:"item,snappy"`
		Dim     string `parquet:"dim,dict"`
		Cleared bool   `parquet:"cleared"`
		Removed []byte `parquet:"removed,optional"`
		Added   []byte `parquet:"added,optional"`
		Count   int64  `parquet:"count,snappy"`
		Digest  int64  `parquet:"digest"`
		Lo      int64  `parquet:"lo"`
		Hi      int64  `parquet:"hi"`
	}
	textRow struct {
		ID   int64  `parquet:"id"`
		Text string `parquet:"text,optional,snappy"`
	}
)

// fileWriter writes ascending rows into as many files as their size needs.
type fileWriter[Row any] struct {
	draft *Draft
	kind  string
	files []File

	writer       *parquet.GenericWriter[Row]
	open         *openFile
	pending      []Row
	pendingBytes int
	fileBytes    int
}

// add appends a row with about size bytes of bitmaps or text. What the row
// points to must stay unchanged until flush.
func (w *fileWriter[Row]) add(row Row, first, last roster.Key, size int) error {
	if w.open == nil {
		if err := w.start(first); err != nil {
			return err
		}
	}
	w.pending, w.pendingBytes = append(w.pending, row), w.pendingBytes+size
	w.open.Last = last
	w.open.Rows++
	const keyBytes = 32
	if w.fileBytes += size + keyBytes; w.fileBytes >= w.draft.options.FileBytes {
		return w.endFile()
	}
	// parquet-go looks at the page size only between writes.
	if w.pendingBytes >= pageBytes {
		return w.flush()
	}
	return nil
}

func (w *fileWriter[Row]) empty() bool { return w.open == nil && len(w.files) == 0 }

func (w *fileWriter[Row]) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	_, err := w.writer.Write(w.pending)
	w.pending, w.pendingBytes = w.pending[:0], 0
	return err
}

func (w *fileWriter[Row]) start(first roster.Key) (err error) {
	if w.open, err = w.draft.create(w.kind); err != nil {
		return err
	}
	w.open.First, w.fileBytes = first, 0
	if w.writer != nil {
		w.writer.Reset(w.open)
		return nil
	}
	options := []parquet.WriterOption{
		parquet.PageBufferSize(pageBytes), parquet.MaxRowsPerRowGroup(groupRows), parquet.WriteBufferSize(0),
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageStatistics(false),
		parquet.KeyValueMetadata("roster.format", fmt.Sprint(Format)),
	}
	for _, column := range []string{"members", "removed", "added", "text"} {
		options = append(options, parquet.SkipPageBounds(column), parquet.SkipPageStatistics(column))
	}
	if w.kind == snapshotKind {
		options = append(options, parquet.BloomFilters(parquet.SplitBlockFilter(bloomBits, "item")))
	}
	w.writer = parquet.NewGenericWriter[Row](w.open, options...)
	return nil
}

func (w *fileWriter[Row]) endFile() error {
	if w.open == nil {
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.writer.Flush(); err != nil {
		return err
	}
	w.open.inFooter = true
	if err := errors.Join(w.writer.Close(), w.open.buffer.Flush()); err != nil {
		return err
	}
	w.open.SHA256 = fmt.Sprintf("%x", w.open.sum.Sum(nil))
	w.files = append(w.files, w.open.File)
	w.draft.closeLater(w.open)
	w.open = nil
	return nil
}

// finish ends the last file and returns all that were written since the last call.
func (w *fileWriter[Row]) finish() ([]File, error) {
	err := w.endFile()
	files := w.files
	w.files = nil
	return files, err
}

// openFile is a file being written, and its description so far.
type openFile struct {
	File
	object   io.WriteCloser
	buffer   *bufio.Writer
	sum      hash.Hash
	inFooter bool
}

func newOpenFile(f File, object io.WriteCloser) *openFile {
	return &openFile{File: f, object: object, buffer: bufio.NewWriterSize(object, 256<<10), sum: sha256.New()}
}

func (f *openFile) Write(data []byte) (int, error) {
	f.sum.Write(data)
	f.Bytes += int64(len(data))
	if f.inFooter {
		f.FooterBytes += int64(len(data))
		f.FooterCRC32 = crc32.Update(f.FooterCRC32, crc32.IEEETable, data)
	}
	return f.buffer.Write(data)
}
