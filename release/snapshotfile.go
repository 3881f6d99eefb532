package release

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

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
	members []uint64
}

// read checks all of a file by its block sums, which takes a tenth of the time of hashing it.
func (r *SnapshotReader) read(ctx context.Context, from objstore.Reader, f File) (*table, error) {
	object, err := openObject(ctx, from, f)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	o, err := readOutline(object, f)
	if err != nil {
		return nil, err
	}
	if int64(cap(r.data)) < o.bodyBytes {
		r.data = make([]byte, o.bodyBytes+o.bodyBytes/16) // files are of about one size
	}
	r.data = r.data[:o.bodyBytes]
	for at := int64(0); at < o.bodyBytes && err == nil; at += readBytes {
		if err = ctx.Err(); err != nil {
			return nil, accessError{err}
		}
		err = o.readBlocks(object, r.data[at:min(at+readBytes, o.bodyBytes)], at)
	}
	return &table{body: bytes.NewReader(r.data), file: o.file}, err
}

// Scan checks a file and visits its rows in order. members are valid during the visit.
func (r *SnapshotReader) Scan(ctx context.Context, from objstore.Reader, f File, visit func(item uint64, dim string, members []uint64)) error {
	return guard(from, f.Path, func() error {
		t, err := r.read(ctx, from, f)
		if err != nil {
			return err
		}
		g, last := &r.sets, roster.Key{}
		for index := range t.file.RowGroups() {
			*g = group{groupID: groupID{f.Path, index}, table: t, item: g.item[:0], dim: g.dim[:0]}
			if err := g.readSets(); err != nil {
				return err
			}
			pages, err := r.bitmapPages(index, t.file)
			if err != nil {
				return err
			}
			for row, item := range g.item {
				for len(pages[0]) == 0 {
					pages = pages[1:]
				}
				end := 4 + int(binary.LittleEndian.Uint32(pages[0]))
				if r.members, err = delta.Decode(r.members[:0], pages[0][4:end]); err != nil {
					return err
				}
				pages[0] = pages[0][end:]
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

// bitmapPages returns a row group's pages of bitmaps, each after its length, where they lie in
// the file. parquet-go would copy them three times, and they are most of it.
func (r *SnapshotReader) bitmapPages(group int, file *parquet.File) (bodies [][]byte, _ error) {
	meta := &file.Metadata().RowGroups[group].Columns[file.Root().Column("members").Index()].MetaData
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
		bodies, pages = append(bodies, slices.Clip(pages[:header.CompressedPageSize])), pages[header.CompressedPageSize:]
	}
	return bodies, nil
}
