package release

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/objstore"
)

// SnapshotReader reads whole snapshot files, each once. The zero value is ready. It is
// for one goroutine, and keeps its memory from file to file.
type SnapshotReader struct {
	data    []byte
	sets    group
	values  [][]byte
	members []uint64
}

// Scan hashes a file and visits its rows in order. members are valid during the visit.
func (r *SnapshotReader) Scan(ctx context.Context, from objstore.Reader, f File, visit func(item uint64, dim string, members []uint64)) (err error) {
	if r.data, err = ReadFile(ctx, from, f, r.data); err != nil {
		return err
	}
	return guard(from, f.Path, func() (err error) {
		t := &table{body: bytes.NewReader(r.data)}
		if t.file, err = openParquet(t.body, f); err != nil {
			return err
		}
		g, last := &r.sets, roster.Key{}
		for index := range t.file.RowGroups() {
			*g = group{groupID: groupID{f.Path, index}, table: t, item: g.item[:0], dim: g.dim[:0]}
			if err := g.readSets(); err != nil {
				return err
			}
			values, err := r.bitmaps(index, t.file)
			if err != nil {
				return err
			}
			for row, item := range g.item {
				if r.members, err = delta.Decode(r.members[:0], values[row]); err != nil {
					return err
				}
				first := roster.Key{Item: item, Dim: g.dims[g.dim[row]], Member: r.members[0]}
				inOrder := item > last.Item || last.Less(first)
				if index+row == 0 {
					inOrder = first == f.First
				}
				if last = (roster.Key{Item: item, Dim: first.Dim, Member: r.members[len(r.members)-1]}); !inOrder || max(item, last.Member) > roster.MaxID {
					return errDisorder
				}
				visit(item, first.Dim, r.members)
			}
		}
		if last != f.Last {
			return errDisorder
		}
		return nil
	})
}

// bitmaps returns a row group's bitmaps where they lie in the file. parquet-go would copy
// them three times, and they are most of it.
func (r *SnapshotReader) bitmaps(group int, file *parquet.File) ([][]byte, error) {
	meta := &file.Metadata().RowGroups[group].Columns[file.Root().Column("members").Index()].MetaData
	r.values = r.values[:0]
	for pages := r.data[meta.DataPageOffset:][:meta.TotalCompressedSize]; len(pages) > 0; {
		var header format.PageHeader
		from := new(thrift.CompactProtocol).NewReaderFromBytes(pages)
		if err := thrift.NewDecoder(from).Decode(&header); err != nil {
			return nil, err
		}
		if meta.Codec != format.Uncompressed || !header.DataPageHeader.Valid || header.DataPageHeader.V.Encoding != format.Plain {
			return nil, errors.New("its bitmaps are not in plain pages")
		}
		pages = pages[from.BytesRead():]
		for page := pages[:header.CompressedPageSize]; len(page) > 0; {
			end := 4 + int(binary.LittleEndian.Uint32(page))
			r.values, page = append(r.values, page[4:end]), page[end:]
		}
		pages = pages[header.CompressedPageSize:]
	}
	return r.values, nil
}
