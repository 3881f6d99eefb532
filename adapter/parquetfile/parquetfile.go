// Package parquetfile reads Parquet files, a row group to a part.
package parquetfile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

// leaf is a column of values.
type leaf struct {
	*parquet.Column
	name string
	// listLevel is the definition level from which a list has an element.
	listLevel byte
}

// Split yields the parts of a file, and calls done once none needs it any more.
func Split(source string, in io.ReaderAt, size int64, done func(), columns *adapter.Columns, yield func(*adapter.Part) error) error {
	var users atomic.Int64
	users.Store(1)
	release := func() {
		if users.Add(-1) == 0 {
			done()
		}
	}
	defer release()

	var file *parquet.File
	err := guard(source, func() (err error) {
		file, err = parquet.OpenFile(in, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		if err != nil {
			return err
		}
		return checkRowCount(file)
	})
	if err != nil {
		return err
	}
	leaves := leavesOf(file.Root())
	layout, err := bind(source, leaves, columns)
	if err != nil {
		return err
	}
	var line uint64
	for _, group := range file.RowGroups() {
		first, rows := line+1, uint64(group.NumRows())
		line += rows
		users.Add(1)
		err := yield(&adapter.Part{
			Layout: layout, Rows: rows, LastLine: line, Release: release,
			Decode: func(t *adapter.Table, flush func() error) error {
				g := openGroup(group, leaves, layout, columns)
				defer g.close()
				return g.decode(t, first, rows, flush)
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func checkRowCount(file *parquet.File) error {
	var rows int64
	for _, group := range file.RowGroups() {
		rows += max(0, group.NumRows())
	}
	if rows != file.NumRows() {
		return fmt.Errorf("its row groups have %d rows, but its footer states %d", rows, file.NumRows())
	}
	return nil
}

// guard runs a read of a file, which may make parquet-go panic if it is damaged.
func guard(source string, read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = roster.Inputf("%s is truncated or damaged: %w", source, err)
		}
	}()
	return read()
}

// leavesOf names a list, or any group with one leaf, as its top-level column,
// and other leaves by their dotted path.
func leavesOf(root *parquet.Column) (leaves []leaf) {
	var walk func(c *parquet.Column, listLevel byte)
	walk = func(c *parquet.Column, listLevel byte) {
		if c.Repeated() {
			listLevel = byte(c.MaxDefinitionLevel())
		}
		if c.Leaf() {
			leaves = append(leaves, leaf{c, strings.Join(c.Path(), "."), listLevel})
		}
		for _, child := range c.Columns() {
			walk(child, listLevel)
		}
	}
	for _, top := range root.Columns() {
		before := len(leaves)
		if walk(top, 0); len(leaves) == before+1 {
			leaves[before].name = top.Name()
		}
	}
	return leaves
}

func bind(source string, leaves []leaf, columns *adapter.Columns) (*adapter.Layout, error) {
	names := make([]string, len(leaves))
	for i, l := range leaves {
		names[i] = l.name
	}
	layout, err := columns.Bind(source, names)
	if err != nil {
		return nil, err
	}
	for i, l := range leaves {
		f, codec := layout.Fields[i], l.Compression()
		switch {
		case f == adapter.Unmapped:
		case l.MaxRepetitionLevel() > 1:
			return nil, roster.Inputf("%s: column %q holds lists of lists, which cannot be the %s", source, l.name, f)
		case l.MaxRepetitionLevel() == 1 && f != adapter.Member:
			return nil, roster.Inputf("%s: column %q holds lists, which only the member column may", source, l.name)
		case codec != nil && slices.Contains([]format.CompressionCodec{format.Lz4, format.LZO}, codec.CompressionCodec()):
			return nil, roster.Inputf("%s is compressed with Hadoop's legacy %s, which roster cannot read; write it with snappy, zstd, gzip or lz4_raw",
				source, codec.CompressionCodec())
		}
	}
	return layout, nil
}

// group reads the mapped columns of a row group in step.
type group struct {
	source string
	flat   [adapter.NumFields]*column
	list   *column
}

func openGroup(rows parquet.RowGroup, leaves []leaf, layout *adapter.Layout, columns *adapter.Columns) *group {
	g := &group{source: layout.Source}
	for i, f := range layout.Fields {
		if f == adapter.Unmapped {
			continue
		}
		c := openColumn(leaves[i], rows.ColumnChunks()[leaves[i].Index()], converterFor(leaves[i].Type(), f, columns.Zone))
		if c.leaf.listLevel > 0 {
			g.list = c
		} else {
			g.flat[f] = c
		}
	}
	return g
}

func (g *group) columns() []*column {
	return slices.DeleteFunc(append(g.flat[:], g.list), func(c *column) bool { return c == nil })
}

func (g *group) close() {
	for _, c := range g.columns() {
		c.close()
	}
}

func (g *group) decode(t *adapter.Table, line, rows uint64, flush func() error) error {
	t.Raw = nil
	for end := line + rows; line < end; {
		err := guard(g.source, func() error {
			n, err := g.read(t, int(min(end-line, adapter.TableCells)))
			t.Places = slices.Grow(t.Places, n)[:n]
			for i := range t.Places {
				t.Places[i] = adapter.Place{Line: line}
				line++
			}
			if line == end {
				for _, c := range g.columns() {
					err = cmp.Or(err, c.checkEnd())
				}
			}
			return err
		})
		if err == nil {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

// read takes up to n rows, and stops where a flat column's page does.
func (g *group) read(t *adapter.Table, n int) (int, error) {
	for _, c := range g.flat {
		if c != nil {
			if err := c.fill(); err != nil {
				return 0, fmt.Errorf("column %s: %w", c.leaf.name, err)
			}
			n = min(n, len(c.ahead))
		}
	}
	if g.list != nil {
		for len(t.MemberEnds) < n && !t.Full() {
			if err := g.list.takeList(&t.Columns[adapter.Member]); err != nil {
				return 0, err
			}
			t.MemberEnds = append(t.MemberEnds, len(t.Columns[adapter.Member].Cells))
		}
		n = len(t.MemberEnds)
	}
	for f, c := range g.flat {
		if c != nil {
			c.take(&t.Columns[f], n)
		}
	}
	return n, nil
}
