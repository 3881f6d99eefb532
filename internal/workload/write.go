package workload

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// All yields the workload's rows in file order.
func (w *Workload) All() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for row := range w.Events {
			if !yield(w.Event(row)) {
				return
			}
		}
	}
}

func (e Event) op() string {
	if e.Remove {
		return "remove"
	}
	return "add"
}

// Write saves events in the format that path's extension names: .parquet, .csv
// or .jsonl. Under .strings.csv, ids are spelt as strings.
func Write(path string, events iter.Seq[Event]) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	switch extension := filepath.Ext(path); extension {
	case ".parquet":
		err = writeParquet(out, events)
	case ".csv":
		around := [5]string{"", ",", ",", ",", "\n"}
		if strings.HasSuffix(path, ".strings.csv") {
			around[0], around[1] = "coupon-", ",sku-"
		}
		err = writeText(out, events, "item,member,op,seq\n", around)
	case ".jsonl":
		err = WriteLines(out, events)
	default:
		err = fmt.Errorf("no format is known for %q", extension)
	}
	return errors.Join(err, out.Flush(), file.Sync(), file.Close())
}

// WriteLines writes events as JSON Lines.
func WriteLines(out io.Writer, events iter.Seq[Event]) error {
	return writeText(out, events, "", [5]string{`{"item":`, `,"member":`, `,"op":"`, `","seq":`, "}\n"})
}

// writeText puts the four fields between five pieces of text.
func writeText(out io.Writer, events iter.Seq[Event], header string, around [5]string) error {
	line := []byte(header)
	for e := range events {
		line = strconv.AppendUint(append(line, around[0]...), e.Item, 10)
		line = strconv.AppendUint(append(line, around[1]...), e.Member, 10)
		line = append(append(line, around[2]...), e.op()...)
		line = strconv.AppendUint(append(line, around[3]...), e.Seq, 10)
		if _, err := out.Write(append(line, around[4]...)); err != nil {
			return err
		}
		line = line[:0]
	}
	_, err := out.Write(line)
	return err
}

func writeParquet(out io.Writer, events iter.Seq[Event]) error {
	type row struct {
		Item   int64  `parquet:"item"`
		Member int64  `parquet:"member"`
		Op     string `parquet:"op,dict"`
		Seq    int64  `parquet:"seq"`
	}
	w := parquet.NewGenericWriter[row](out, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(1<<19))
	rows := make([]row, 0, 4096)
	for e := range events {
		if rows = append(rows, row{int64(e.Item), int64(e.Member), e.op(), int64(e.Seq)}); len(rows) == cap(rows) {
			if _, err := w.Write(rows); err != nil {
				return err
			}
			rows = rows[:0]
		}
	}
	_, err := w.Write(rows)
	return errors.Join(err, w.Close())
}
