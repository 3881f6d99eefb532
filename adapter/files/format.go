package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/delimited"
	"github.com/roster/roster/adapter/jsonl"
	"github.com/roster/roster/adapter/parquetfile"
)

const (
	parquetMagic = "PAR1"
	gzipMagic    = "\x1f\x8b"
	zstdMagic    = "\x28\xb5\x2f\xfd"

	readBytes = 64 << 10
)

var unsupported = map[string]string{
	"PK\x03\x04": "a zip archive or a workbook", "\xd0\xcf\x11\xe0": "a workbook", "BZh91AY": "bzip2", "\xfd7zXZ": "xz", "Obj\x01": "Avro",
}

var jsonArray = regexp.MustCompile(`^\[\s*(\{|\]\s*$)`)

// read picks the format by content, since names are often missing or wrong.
func (s *Source) read(ctx context.Context, path string, meter *meter, yield func(*adapter.Part) error) error {
	if path == Stdin {
		return s.readStream("stdin", meter.reader(s.Stdin), yield)
	}
	file, err := os.Open(s.locate(path))
	if err != nil {
		return named(err, path)
	}
	magic := make([]byte, len(parquetMagic))
	if _, err := file.ReadAt(magic, 0); err == nil && string(magic) == parquetMagic {
		return s.readParquet(path, file, meter, yield)
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // ends a read that waits on a pipe
	return s.readStream(path, meter.reader(file), yield)
}

// readParquet closes the file once its last part is released.
func (s *Source) readParquet(name string, file *os.File, meter *meter, yield func(*adapter.Part) error) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	return parquetfile.Split(name, meter.readerAt(file), size, func() { _ = file.Close() }, s.Columns, yield)
}

func (s *Source) readStream(name string, in io.Reader, yield func(*adapter.Part) error) error {
	damaged := func(err error) error { return roster.Inputf("%s is truncated or damaged: %w", name, err) }
	buffered := bufio.NewReaderSize(in, readBytes)
	extension := strings.ToLower(filepath.Ext(name))
	var plain io.Reader
	switch {
	case startsWith(buffered, gzipMagic):
		decoder, err := gzip.NewReader(buffered)
		if err != nil {
			return damaged(err)
		}
		plain = decoder
	case startsWith(buffered, zstdMagic), extension == ".zst" && startsWith(buffered, "\x50\x2a\x4d\x18"): // as pzstd begins
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(256<<20))
		if err != nil {
			return damaged(err)
		}
		defer decoder.Close()
		plain = decoder
	case extension == ".parquet" && !startsWith(buffered, parquetMagic), (extension == ".gz" || extension == ".zst") && buffered.Buffered() < len(zstdMagic):
		return damaged(fmt.Errorf("it does not begin as a %s file does", extension))
	}
	if plain != nil {
		buffered = bufio.NewReaderSize(stickyErrors(plain), readBytes)
	}
	if startsWith(buffered, parquetMagic) {
		return s.spoolParquet(name, buffered, yield)
	}
	for magic, what := range unsupported {
		if startsWith(buffered, magic) {
			return roster.Inputf("%s is %s, which roster does not read; unpack it, or save it as CSV or Parquet", name, what)
		}
	}
	text := bufio.NewReader(transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)))
	head, _ := text.Peek(text.Size()) // a failure recurs at the next read
	head = bytes.TrimSpace(head)
	if jsonArray.Match(head) {
		return roster.Inputf("%s is a JSON array, not JSON Lines; write one object on each line, as jq -c '.[]' does", name)
	}
	if bytes.HasPrefix(head, []byte("{")) && !strings.HasSuffix(extension, "sv") || extension == ".jsonl" || extension == ".ndjson" {
		return jsonl.Split(name, text, s.Columns, yield)
	}
	return delimited.Split(name, text, s.Columns, yield)
}

func startsWith(in *bufio.Reader, magic string) bool {
	head, _ := in.Peek(len(magic)) // a failure recurs at the next read
	return string(head) == magic
}

// spoolParquet copies a stream to a file, since Parquet is read from its end.
func (s *Source) spoolParquet(name string, in io.Reader, yield func(*adapter.Part) error) error {
	file, err := os.CreateTemp("", "roster-*.parquet")
	if err != nil {
		return err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = io.Copy(file, in)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("reading %s: %w", name, err), file.Close())
	}
	return s.readParquet(name, file, new(meter), yield)
}
