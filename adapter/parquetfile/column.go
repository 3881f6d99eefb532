package parquetfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster"
	"github.com/roster/roster/adapter"
)

// fewTexts is the most texts that a table takes over whole from a page.
const fewTexts = 64

// column turns the pages of a column chunk into cells.
type column struct {
	leaf    leaf
	pages   parquet.Pages
	convert converter

	unread     int64 // values in the pages to come
	page       parquet.Page
	dictionary adapter.Column
	plain      adapter.Column
	texts      [][]byte       // that ahead refers to
	ahead      []adapter.Cell // a cell per level; a null is Absent
	repetition []byte
	definition []byte
}

// columnPool keeps cell buffers from one row group to the next.
var columnPool = sync.Pool{New: func() any { return new(column) }}

func openColumn(l leaf, chunk parquet.ColumnChunk, convert converter) *column {
	c := columnPool.Get().(*column)
	c.dictionary.Reset()
	*c = column{leaf: l, pages: chunk.Pages(), unread: chunk.NumValues(), convert: convert, dictionary: c.dictionary, plain: c.plain}
	return c
}

func (c *column) close() {
	parquet.Release(c.page)
	_ = c.pages.Close() // only ever read
	columnPool.Put(c)
}

// fill reads pages until there is a cell ahead.
func (c *column) fill() error {
	for len(c.ahead) == 0 {
		page, err := c.readPage()
		if err != nil {
			return err
		}
		if page == nil {
			continue
		}
		c.unread -= page.NumValues()
		parquet.Release(c.page)
		c.page, c.repetition, c.definition = page, page.RepetitionLevels(), page.DefinitionLevels()
		c.plain.Reset()
		if dictionary := page.Dictionary(); dictionary == nil {
			c.convert(&c.plain, page)
			c.texts = c.plain.Texts
		} else {
			if len(c.dictionary.Cells) == 0 {
				c.convert(&c.dictionary, dictionary.Page())
			}
			data := page.Data()
			for _, index := range data.Int32() {
				c.plain.Cells = append(c.plain.Cells, c.dictionary.Cells[index])
			}
			c.texts = c.dictionary.Texts
		}
		c.spreadNulls(int(page.NumValues()))
		c.ahead = c.plain.Cells
	}
	return nil
}

// readPage returns nil for a page that makes parquet-go panic. It does so on the
// empty pages that pyarrow can leave in a list column. Had the page values, they
// are missed when the column's are counted.
func (c *column) readPage() (page parquet.Page, err error) {
	defer func() {
		if cause := recover(); cause != nil && c.leaf.listLevel == 0 {
			panic(cause)
		}
	}()
	return c.pages.ReadPage()
}

// checkEnd checks, after the last row, that all the stated values were taken.
func (c *column) checkEnd() error {
	if c.unread != 0 || len(c.ahead) > 0 {
		return fmt.Errorf("column %s does not have the number of values that the footer states", c.leaf.name)
	}
	return nil
}

// spreadNulls moves the values to their levels' places.
func (c *column) spreadNulls(levels int) {
	values := len(c.plain.Cells)
	cells := slices.Grow(c.plain.Cells, max(0, levels-values))[:levels]
	for at := levels - 1; at >= values; at-- {
		if int(c.definition[at]) == c.leaf.MaxDefinitionLevel() {
			values--
			cells[at] = cells[values]
		} else {
			cells[at] = adapter.Absent
		}
	}
	c.plain.Cells = cells
}

// move returns a cell of the page as a cell of to. A null reads as empty text.
func (c *column) move(to *adapter.Column, cell adapter.Cell) adapter.Cell {
	if cell <= roster.MaxID {
		return cell
	}
	return to.Text((&adapter.Column{Texts: c.texts}).Bytes(cell))
}

// take fills an empty column with the next n cells of the page.
func (c *column) take(to *adapter.Column, n int) {
	to.Cells, c.ahead = append(to.Cells, c.ahead[:n]...), c.ahead[n:]
	if len(c.texts) <= fewTexts && c.page.NumNulls() == 0 {
		to.Texts = append(to.Texts, c.texts...)
		return
	}
	for i, cell := range to.Cells {
		to.Cells[i] = c.move(to, cell)
	}
}

// takeList appends the next row's list, which may span pages. Past the limit
// for an event it keeps one member more, for the mapper to refuse.
func (c *column) takeList(to *adapter.Column) error {
	for n := 0; ; n++ {
		if err := c.fill(); err != nil {
			if n > 0 && errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		if n > 0 && c.repetition[0] == 0 {
			return nil
		}
		if isEmptyList := c.definition[0] == c.leaf.listLevel-1; !isEmptyList && n <= roster.MaxMembersPerEvent {
			to.Cells = append(to.Cells, c.move(to, c.ahead[0]))
		}
		c.ahead, c.repetition, c.definition = c.ahead[1:], c.repetition[1:], c.definition[1:]
	}
}
