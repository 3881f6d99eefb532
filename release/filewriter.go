package release

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"hash/crc32"

	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/pipeline"
)

const (
	pageBytes = 32 << 10 // what a lookup reads of a column
	groupRows = 16 << 10 // whose keys a lookup reads
)

// The Parquet schemas. Ids fit int64; a digest is stored as its bit pattern.
// Nullable columns are pointers: under the "optional" tag, parquet-go v0.32
// writes some nulls as empty values.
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
		Item    int64   `parquet:"item,snappy"`
		Dim     string  `parquet:"dim,dict"`
		Cleared bool    `parquet:"cleared"`
		Removed *[]byte `parquet:"removed"`
		Added   *[]byte `parquet:"added"`
		Count   int64   `parquet:"count,snappy"`
		Digest  int64   `parquet:"digest"`
		Lo      int64   `parquet:"lo"`
		Hi      int64   `parquet:"hi"`
	}
	textRow struct {
		ID   int64   `parquet:"id"`
		Text *string `parquet:"text"`
	}
)

// fileWriter writes ascending rows into as many files as their size needs.
type fileWriter[Row any] struct {
	draft *Draft
	kind  string
	files []*File

	writer       *parquet.GenericWriter[Row]
	open         *File
	buffer       *fileBuffer
	pending      []Row
	pendingBytes int
	fileBytes    int
}

// add appends a row with about size bytes of bitmaps or text. What the row
// points to must stay unchanged until flush.
func (w *fileWriter[Row]) add(row Row, first, last roster.Key, size int) error {
	if w.open == nil {
		w.start(first)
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

func (w *fileWriter[Row]) start(first roster.Key) {
	w.open, w.buffer, w.fileBytes = &File{First: first}, fileBuffers.Get(), 0
	if w.buffer.Reset(); w.writer != nil {
		w.writer.Reset(w.buffer)
		return
	}
	options := []parquet.WriterOption{
		parquet.PageBufferSize(pageBytes), parquet.MaxRowsPerRowGroup(groupRows), parquet.WriteBufferSize(0),
		parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageStatistics(false),
		parquet.KeyValueMetadata("roster.format", fmt.Sprint(Format)),
	}
	for _, column := range []string{"members", "removed", "added", "text"} {
		options = append(options, parquet.SkipPageBounds(column), parquet.SkipPageStatistics(column))
	}
	if w.kind == snapshotKind || w.kind == deltaKind {
		options = append(options, parquet.BloomFilters(parquet.SplitBlockFilter(uint(w.draft.options.BloomBits), "item")))
	}
	w.writer = parquet.NewGenericWriter[Row](w.buffer, options...)
}

func (w *fileWriter[Row]) endFile() error {
	if w.open == nil {
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	w.buffer.Grow(max(0, w.fileBytes+w.fileBytes/8-w.buffer.Len())) // once, not by doubling
	if err := w.writer.Flush(); err != nil {
		return err
	}
	footerAt := w.buffer.Len()
	w.writer.SetKeyValueMetadata(blockSumsKey, hex.EncodeToString(appendBlockSums(nil, w.buffer.Bytes())))
	if err := w.writer.Close(); err != nil {
		return err
	}
	f, buffer := w.open, w.buffer
	f.Bytes, f.FooterBytes = int64(buffer.Len()), int64(buffer.Len()-footerAt)
	f.FooterCRC32 = crc32.ChecksumIEEE(buffer.Bytes()[footerAt:])
	w.files, w.open = append(w.files, f), nil
	return w.draft.saveLater(w.kind, f, buffer)
}

// finish returns the files written since the last call, once they are durable.
func (w *fileWriter[Row]) finish() (files []File, err error) {
	err = cmp.Or(w.endFile(), w.draft.saving.Wait())
	for _, f := range w.files {
		files = append(files, *f)
	}
	w.files = nil
	return files, err
}

// fileBuffer holds a whole file, so that hashing and saving it can run beside
// the encoding of the next.
type fileBuffer = bytes.Buffer

var fileBuffers pipeline.Pool[fileBuffer]
