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
	file                        *parquet.File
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

func (g *group) chunk(column string) parquet.ColumnChunk {
	if c := g.file.Root().Column(column); c != nil {
		return g.file.RowGroups()[g.index].ColumnChunks()[c.Index()]
	}
	return nil
}

func (s *Shelf) group(t *table, id groupID) (*group, error) {
	if g, ok := s.groups.Get(id); ok {
		return g, nil
	}
	g := &group{groupID: id, file: t.file}
	if err := s.guard(id.path, g.read); err != nil {
		return nil, err
	}
	s.groups.Add(id, g)
	return g, nil
}

func (g *group) read() error {
	rows := int(g.file.RowGroups()[g.index].NumRows())
	ints := func(column string, into *[]uint64) error {
		return g.readColumn(column, rows, func(page parquet.Page) int {
			data := page.Data()
			*into = append(slices.Grow(*into, rows-len(*into)), data.Uint64()...)
			return len(*into)
		})
	}
	return errors.Join(
		ints("item", &g.item), ints("id", &g.item), ints("lo", &g.lo), ints("hi", &g.hi), ints("count", &g.count), ints("digest", &g.digest),
		g.readColumn("cleared", rows, func(page parquet.Page) int {
			values := make([]parquet.Value, page.NumValues())
			n, _ := page.Values().ReadValues(values) // a short read fails the count
			for _, v := range values[:n] {
				g.cleared = append(g.cleared, v.Boolean())
			}
			return len(g.cleared)
		}),
		g.readColumn("dim", rows, func(page parquet.Page) int {
			for names := page.Dictionary(); len(g.dims) < names.Len(); {
				g.dims = append(g.dims, names.Index(int32(len(g.dims))).String())
			}
			data := page.Data()
			g.dim = append(g.dim, data.Int32()...)
			return len(g.dim)
		}),
	)
}

// readColumn hands each page to take, which returns the values it has so far.
func (g *group) readColumn(column string, rows int, take func(parquet.Page) int) error {
	chunk := g.chunk(column)
	if chunk == nil {
		return nil
	}
	pages := chunk.Pages()
	defer pages.Close()
	for taken := 0; ; {
		page, err := pages.ReadPage()
		if errors.Is(err, io.EOF) && taken == rows {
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

func (b *blobs) load(g *group, column string, row int) error {
	parquet.Release(b.page)
	b.group, b.page, b.first, b.values = g, nil, row, b.values[:0]
	chunk := g.chunk(column)
	if _, err := chunk.OffsetIndex(); err != nil { // without it, a seek reads every page before
		return err
	}
	pages := chunk.Pages()
	defer pages.Close()
	err := pages.SeekToRow(int64(row))
	if err == nil {
		b.page, err = pages.ReadPage()
	}
	if err != nil {
		return err
	}
	data := b.page.Data()
	bytes, offsets := data.ByteArray()
	levels := b.page.DefinitionLevels()
	for i := range int(b.page.NumValues()) {
		var value []byte
		if levels == nil || levels[i] > 0 {
			value, offsets = bytes[offsets[0]:offsets[1]], offsets[1:]
		}
		b.values = append(b.values, value)
	}
	_ = b.values[0] // an empty page is damage, and guard reports it
	return nil
}
