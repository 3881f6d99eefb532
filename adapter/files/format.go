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

	readBytes  = 64 << 10
	sniffBytes = 4 << 10

	sequenceFile = "a Hadoop SequenceFile (SEQ)"
)

var unsupported = map[string]string{
	"PK\x03\x04": "a zip archive or a workbook", "\xd0\xcf\x11\xe0": "a workbook", "\xfd7zXZ": "xz", "Obj\x01": "Avro",
	"SEQ\x04": sequenceFile, "SEQ\x05": sequenceFile, "SEQ\x06": sequenceFile, "RCF\x01": "an RCFile", "\x89LZO": "LZO",
}

var (
	jsonArray = regexp.MustCompile(`^\[\s*(\{|\]\s*$)`)
	// orcStart needs a byte that no text has, as text may begin with ORC too.
	orcStart = regexp.MustCompile(`(?s)^ORC.*[\x00\x04-\x08\x0e-\x1f]`)
)

// read picks the format by content, since names are often missing or wrong.
func (s *Source) read(ctx context.Context, f File, meter *meter, yield func(*adapter.Part) error) error {
	if f.Path == Stdin {
		return s.readStream("stdin", meter.reader(s.Stdin), yield)
	}
	if isEmptyOutput(f) {
		return nil
	}
	file, err := s.open(ctx, f.Path)
	if err != nil {
		return err
	}
	head := make([]byte, sniffBytes)
	n, _ := file.ReadAt(head, 0) // a failure recurs at the next read
	if bytes.HasPrefix(head[:n], []byte(parquetMagic)) {
		return s.readParquet(f.Path, file, meter, yield)
	}
	defer file.Close()
	if s.ORC != nil && isORC(f.Path, head[:n]) {
		defer meter.add(int(f.Size))
		return s.readORC(ctx, f.Path, yield)
	}
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // ends a read that waits on a pipe or a server
	return s.readStream(f.Path, meter.reader(file), yield)
}

func isORC(name string, head []byte) bool {
	return orcStart.Match(head) || bytes.HasPrefix(head, []byte("ORC")) && strings.EqualFold(filepath.Ext(name), ".orc")
}

func (s *Source) readORC(ctx context.Context, path string, yield func(*adapter.Part) error) error {
	rows, err := s.ORC(ctx, s.locate(path))
	if err != nil {
		return fmt.Errorf("reading the ORC file %s: %w", path, err)
	}
	err = jsonl.Split(path, rows, s.Columns, yield)
	return errors.Join(err, rows.Close())
}

// readParquet closes the file once its last part is released.
func (s *Source) readParquet(name string, file opened, meter *meter, yield func(*adapter.Part) error) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	return parquetfile.Split(name, meter.readerAt(file), size, func() { _ = file.Close() }, s.Columns, yield)
}

func (s *Source) readStream(name string, in io.Reader, yield func(*adapter.Part) error) error {
	buffered := bufio.NewReaderSize(in, readBytes)
	extension := strings.ToLower(filepath.Ext(name))
	if head, _ := buffered.Peek(sniffBytes); isORC(name, head) {
		return roster.Inputf("%s is ORC, which only Doris can read for roster, from HDFS or S3; use the Doris store, or convert it to Parquet", name)
	}
	if extension == ".lz4" || extension == ".lzo_deflate" {
		return roster.Inputf("%s is compressed with a codec that roster does not read; use gzip, bzip2, zstd, deflate or snappy", name)
	}
	plain, err := decompress(buffered, extension)
	if err != nil {
		return roster.Inputf("%s is truncated or damaged: %w", name, err)
	}
	if plain != nil {
		defer plain.Close()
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
	return s.readText(name, extension, buffered, yield)
}

func (s *Source) readText(name, extension string, in io.Reader, yield func(*adapter.Part) error) error {
	text := bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	head, _ := text.Peek(text.Size()) // a failure recurs at the next read
	head = bytes.TrimSpace(head)
	if delimited.IsHive(head, taskOutput.MatchString(filepath.Base(name)), s.Columns) {
		return delimited.SplitHive(name, text, s.Columns, yield)
	}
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
