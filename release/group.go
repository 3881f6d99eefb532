package release

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster"
)

type groupID struct {
	path  string
	index int
}

// group is the key columns of a row group. Columns that its file lacks are nil.
type group struct {
	groupID
	*table
	item, lo, hi, count, digest []uint64
	cleared                     []bool
	dim                         []int32 // indexes into dims
	dims                        []string
}

// start is the first key of a row.
func (g *group) start(row int) roster.Key {
	key := g.end(row)
	if g.lo != nil {
		key.Member = g.lo[row]
	}
	return key
}

// end is the last key of a row.
func (g *group) end(row int) roster.Key {
	if g.hi == nil {
		return roster.Key{Item: g.item[row]}
	}
	return roster.Key{Item: g.item[row], Dim: g.dims[g.dim[row]], Member: g.hi[row]}
}

// endsBefore reports whether a row lies wholly before key.
func (g *group) endsBefore(row int, key roster.Key) bool {
	if item := g.item[row]; item != key.Item {
		return item < key.Item
	}
	return g.end(row).Less(key)
}

// chunkOf returns a row group's part of a column, or nil if the file lacks that.
func chunkOf(file *parquet.File, group int, column string) *parquet.FileColumnChunk {
	if c := file.Root().Column(column); c != nil {
		return file.RowGroups()[group].ColumnChunks()[c.Index()].(*parquet.FileColumnChunk)
	}
	return nil
}

func (s *Shelf) group(t *table, id groupID) (*group, error) {
	if g, ok := s.groups.Get(id); ok {
		return g, nil
	}
	g := &group{groupID: id, table: t}
	if err := s.guard(id.path, g.read); err != nil {
		return nil, err
	}
	s.groups.Add(id, g)
	return g, nil
}

var errDisorder = errors.New("its rows are not in order, or not within range")

func (g *group) read() error {
	return errors.Join(
		g.readSets(), g.readInts("id", &g.item),
		g.readInts("lo", &g.lo), g.readInts("hi", &g.hi), g.readInts("count", &g.count), g.readInts("digest", &g.digest),
		g.readColumn("cleared", func(page parquet.Page) int {
			values := make([]parquet.Value, page.NumValues())
			n, _ := page.Values().ReadValues(values) // a short read fails the count
			for _, v := range values[:n] {
				g.cleared = append(g.cleared, v.Boolean())
			}
			return len(g.cleared)
		}),
	)
}

// readSets reads which set each row is of.
func (g *group) readSets() error {
	return errors.Join(
		g.readInts("item", &g.item),
		g.readColumn("dim", func(page parquet.Page) int {
			for names := page.Dictionary(); len(g.dims) < names.Len(); {
				g.dims = append(g.dims, names.Index(int32(len(g.dims))).String())
			}
			data := page.Data()
			g.dim = append(g.dim, data.Int32()...)
			return len(g.dim)
		}),
	)
}

func (g *group) rows() int { return int(g.file.RowGroups()[g.index].NumRows()) }

func (g *group) readInts(column string, into *[]uint64) error {
	return g.readColumn(column, func(page parquet.Page) int {
		data := page.Data()
		*into = append(slices.Grow(*into, g.rows()-len(*into)), data.Uint64()...)
		return len(*into)
	})
}

// readColumn hands each page to take, which returns the values it has so far.
func (g *group) readColumn(column string, take func(parquet.Page) int) error {
	chunk := chunkOf(g.file, g.index, column)
	if chunk == nil {
		return nil
	}
	pages := chunk.PagesFrom(g.body)
	defer pages.Close()
	for taken := 0; ; {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) && taken == g.rows() {
			return nil
		}
		if err != nil {
			return fmt.Errorf("column %s: %w", column, err)
		}
		taken = take(page)
		parquet.Release(page)
	}
}

// blobs reads a column of bitmaps or text, a page at a time.
type blobs struct {
	group  *group
	page   parquet.Page
	first  int // the row of values[0]
	values [][]byte
}

// at returns a row's value, or nil for null. It is valid until the next call.
func (b *blobs) at(s *Shelf, g *group, column string, row int) ([]byte, error) {
	if g != b.group || row < b.first || row >= b.first+len(b.values) {
		if err := s.guard(g.path, func() error { return b.load(g, column, row) }); err != nil {
			b.group = nil
			return nil, err
		}
	}
	return b.values[row-b.first], nil
}

func (b *blobs) load(g *group, column string, row int) (err error) {
	parquet.Release(b.page)
	b.group, b.first = g, row
	if b.page, err = readPage(chunkOf(g.file, g.index, column), g.body, row); err != nil {
		return err
	}
	b.values = appendBlobs(b.values[:0], b.page)
	_ = b.values[0] // an empty page is damage, and guard reports it
	return nil
}

// readPage returns the page that holds a row, from that row on.
func readPage(chunk *parquet.FileColumnChunk, body io.ReaderAt, row int) (parquet.Page, error) {
	if _, err := chunk.OffsetIndex(); err != nil { // without it, a seek reads every page before
		return nil, err
	}
	pages := chunk.PagesFrom(body)
	defer pages.Close()
	if err := pages.SeekToRow(int64(row)); err != nil {
		return nil, err
	}
	return pages.ReadPage()
}

// appendBlobs appends a page's values, which lie in its memory. Null is nil.
func appendBlobs(values [][]byte, page parquet.Page) [][]byte {
	data := page.Data()
	bytes, offsets := data.ByteArray()
	levels := page.DefinitionLevels()
	for i := range int(page.NumValues()) {
		var value []byte
		if levels == nil || levels[i] > 0 {
			value, offsets = bytes[offsets[0]:offsets[1]], offsets[1:]
		}
		values = append(values, value)
	}
	return values
}
