package release

import (
	"context"

	"github.com/roster/roster"
)

// TextCursor reads attributes or names. It is for one goroutine, and the text
// it returns is valid until its next call.
type TextCursor struct {
	*reading
	layers []*layer
}

// Texts returns a cursor over the files of one text table.
func (s *Shelf) Texts(ctx context.Context, files []File) *TextCursor {
	c := &TextCursor{reading: &reading{ctx: ctx, shelf: s}}
	for _, files := range layersOf(files) {
		c.layers = append(c.layers, newLayer(c.reading, files, attrsKind))
	}
	return c
}

// find returns the latest layer with the least id that is at least from, or nil.
func (c *TextCursor) find(from uint64) (found *layer, id uint64) {
	for _, l := range c.layers {
		if l.seek(roster.Key{Item: from}) && (found == nil || l.group.item[l.row] <= id) {
			found, id = l, l.group.item[l.row]
		}
	}
	return found, id
}

// Get returns the text of an id, or nil.
func (c *TextCursor) Get(id uint64) (text []byte, err error) {
	if l, found := c.find(id); l != nil && found == id {
		_, text = l.blobs()
	}
	return text, c.err
}

// Each visits all entries in id order. A removed entry has nil text.
func (c *TextCursor) Each(visit func(id uint64, text []byte) error) error {
	return c.Range(0, roster.MaxID+1, visit)
}

// Range is Each for the ids from from up to, but not including, to.
func (c *TextCursor) Range(from, to uint64, visit func(id uint64, text []byte) error) error {
	for from < to {
		l, id := c.find(from)
		if l == nil || id >= to {
			break
		}
		_, text := l.blobs()
		if c.err != nil {
			break
		}
		if err := visit(id, text); err != nil {
			return err
		}
		from = id + 1
	}
	return c.err
}
