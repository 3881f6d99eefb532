package release

import (
	"bytes"
	"cmp"
	"context"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

// Comparison tells how items differ between two versions. It is for one goroutine,
// and is fastest on ascending items.
type Comparison struct {
	from, to, cleared  *Cursor
	change             *Cursor // nil unless it leads from the one to the other
	fromAttrs, toAttrs *TextCursor
	rows               delta.Rows
	piece              delta.Change
	// Effect sums up the items so far.
	Effect Effect
}

// Compare returns a comparison that has read nothing yet.
func Compare(ctx context.Context, from, to Side) *Comparison {
	c := &Comparison{
		from: from.members(ctx), to: to.members(ctx), cleared: from.members(ctx),
		fromAttrs: from.Shelf.Texts(ctx, from.Attrs.Files), toAttrs: to.Shelf.Texts(ctx, to.Attrs.Files),
	}
	if to.Base != "" && to.Base == from.Checksum {
		c.change = to.Shelf.Change(ctx, to.Manifest)
	}
	return c
}

// Members visits, in pieces, the members that an item has lost and gained. No piece is Cleared.
func (c *Comparison) Members(item uint64, visit func(*delta.Change) error) error {
	was, wasErr := c.from.ItemTotals(item)
	is, err := c.to.ItemTotals(item)
	if err = cmp.Or(wasErr, err); err != nil || was == is {
		return err
	}
	c.Effect.AddedItems += is.Items &^ was.Items
	c.Effect.RemovedItems += was.Items &^ is.Items
	counted := func(piece *delta.Change) error {
		c.Effect.Added += uint64(len(piece.Added))
		c.Effect.Removed += uint64(len(piece.Removed))
		return visit(piece)
	}
	// Only a set that is emptied is cleared, so such a piece has nothing else.
	take := func(piece *delta.Change) error {
		if !piece.Cleared {
			return counted(piece)
		}
		return c.cleared.Scan(roster.SetSpan(item, piece.Dim), func(had *delta.Change) error {
			return counted(&delta.Change{Item: item, Dim: had.Dim, Removed: had.Added})
		})
	}
	if c.change != nil {
		return c.change.Scan(roster.ItemSpan(item), take)
	}
	return diffItem(&c.rows, c.from, c.to, item, func() (err error) {
		defer c.rows.Reset()
		for i := 0; i < len(c.rows.List) && err == nil; i++ {
			c.rows.List[i].Decode(&c.piece)
			err = take(&c.piece)
		}
		return err
	})
}

// Attrs returns an item's attributes on both sides, valid until the next call.
func (c *Comparison) Attrs(item uint64) (was, is []byte, differ bool, _ error) {
	was, wasErr := c.fromAttrs.Get(item)
	is, err := c.toAttrs.Get(item)
	return was, is, !bytes.Equal(was, is), cmp.Or(wasErr, err)
}

// EffectOf returns what it does to go from one version to another.
func EffectOf(ctx context.Context, from, to Side, workers int) (Effect, error) {
	suspects, err := Differing(ctx, from, to, workers)
	c := Compare(ctx, from, to)
	for _, item := range ascending(suspects.items) {
		if err == nil {
			err = c.Members(item, func(*delta.Change) error { return nil })
		}
	}
	return c.Effect, err
}
