package release

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/internal/pipeline"
)

// Suspects are the ids at which two contents may differ. At all others they agree.
type Suspects struct {
	items, attrs []uint64
	names        map[string][]uint64
}

// Differing compares two contents by their sets' counts and digests, and so
// decodes no bitmap.
func (s *Shelf) Differing(ctx context.Context, from, to *Manifest, workers int) (*Suspects, error) {
	found := &Suspects{names: map[string][]uint64{}}
	spans := SplitAtFiles(roster.Everything(), to.Snapshot)
	err := pipeline.Job[struct{}, []uint64]{
		Tasks: len(spans), Workers: workers,
		Work: func(ctx context.Context, task int, _ *struct{}, items *[]uint64) error {
			*items = (*items)[:0]
			span := roster.Span{From: roster.Key{Item: spans[task].From.Item}, To: roster.Key{Item: spans[task].To.Item}}
			return eachDiffering(s.Content(ctx, from), s.Content(ctx, to), span, func(set roster.Key, _ delta.Sum) error {
				*items = append(*items, set.Item)
				return nil
			})
		},
		Take: func(_ int, items *[]uint64) error {
			found.items = append(found.items, *items...)
			return nil
		},
	}.Run(ctx)
	missing := func(ids []uint64, of, in []File) []uint64 {
		other := s.Texts(ctx, in)
		err = cmp.Or(err, s.Texts(ctx, of).Each(func(id uint64, text []byte) error {
			had, err := other.Get(id)
			if !bytes.Equal(had, text) {
				ids = append(ids, id)
			}
			return err
		}))
		return ids
	}
	found.attrs = missing(missing(nil, to.Attrs.Files, from.Attrs.Files), from.Attrs.Files, to.Attrs.Files)
	for dim, texts := range to.Names {
		found.names[dim] = missing(nil, texts.Files, from.Names[dim].Files)
	}
	return found, err
}

// eachDiffering visits the sets of whole items that differ, with their sums in to.
func eachDiffering(from, to *Cursor, span roster.Span, visit func(set roster.Key, now delta.Sum) error) error {
	for {
		set, found, _ := from.NextSet(span.From)
		if other, also, _ := to.NextSet(span.From); also && (!found || other.Less(set)) {
			set, found = other, true
		}
		if !found || !set.Less(span.To) {
			return cmp.Or(from.err, to.err)
		}
		was, _ := from.Sum(set.Item, set.Dim) // a failure ends the cursor, and is returned above
		if is, _ := to.Sum(set.Item, set.Dim); is != was {
			if err := visit(set, is); err != nil {
				return err
			}
		}
		span.From = roster.SetSpan(set.Item, set.Dim).To
	}
}

// AddChange adds all that m's change touches, to keep up with either content.
func (found *Suspects) AddChange(ctx context.Context, s *Shelf, m *Manifest) error {
	change := s.Change(ctx, m)
	set, more, err := change.NextSet(roster.Key{})
	for ; more; set, more, err = change.NextSet(roster.Key{Item: set.Item + 1}) {
		found.items = append(found.items, set.Item)
	}
	add := func(ids []uint64, files []File) []uint64 {
		err = cmp.Or(err, s.Texts(ctx, files).Each(func(id uint64, _ []byte) error {
			ids = append(ids, id)
			return nil
		}))
		return ids
	}
	found.attrs = add(found.attrs, m.Attrs.Change)
	for dim, texts := range m.Names {
		found.names[dim] = add(found.names[dim], texts.Change)
	}
	return err
}

// Become makes target's files the draft's content, and writes the change that
// leads there from the base. Without a base, suspects are not needed. No version
// may be committed beside such a draft.
func (d *Draft) Become(target *Manifest, suspects *Suspects) error {
	if d.target = target; d.manifest.Base == "" {
		return nil
	}
	batches := slices.Collect(slices.Chunk(ascending(suspects.items), 1000))
	err := pipeline.Job[struct{}, delta.Rows]{
		Tasks: len(batches), Workers: d.options.Workers,
		Work: func(ctx context.Context, task int, _ *struct{}, rows *delta.Rows) error {
			rows.Reset()
			rows.RowMembers = d.options.RowMembers
			return diffItems(rows, d.shelf.Content(ctx, d.base), d.shelf.Content(ctx, target), batches[task])
		},
		Take: func(_ int, rows *delta.Rows) error { return d.WriteChange(rows.List) },
	}.Run(d.ctx)
	if err == nil {
		err = d.diffTexts(d.attrs, suspects.attrs, d.base.Attrs, target.Attrs)
	}
	for dim, ids := range suspects.names {
		if err == nil {
			err = d.diffTexts(d.Names(dim), ids, d.base.Names[dim], target.Names[dim])
		}
	}
	return err
}

func ascending(ids []uint64) []uint64 {
	slices.Sort(ids)
	return slices.Compact(slices.Clone(ids))
}

func diffItems(rows *delta.Rows, from, to *Cursor, items []uint64) error {
	var piece delta.Change
	diffSet := func(set roster.Key, now delta.Sum) error {
		if now.Count == 0 {
			rows.Append(&delta.Change{Item: set.Item, Dim: set.Dim, Cleared: true})
			return nil
		}
		left := roster.SetSpan(set.Item, set.Dim)
		err := to.Scan(left, func(c *delta.Change) error {
			part := left
			part.To.Member = c.Added[len(c.Added)-1] + 1
			left.From = part.To
			return from.Diff(rows, &piece, part, c.Added)
		})
		if err != nil || left.Empty() {
			return err
		}
		return from.Diff(rows, &piece, left, nil)
	}
	for _, item := range items {
		if err := eachDiffering(from, to, roster.ItemSpan(item), diffSet); err != nil {
			return err
		}
	}
	return nil
}

// diffTexts removes attributes, but never a name: a follower may keep a spare one.
func (d *Draft) diffTexts(w *TextWriter, ids []uint64, from, to Texts) error {
	before, after := d.shelf.Texts(d.ctx, from.Files), d.shelf.Texts(d.ctx, to.Files)
	for _, id := range ascending(ids) {
		was, wasErr := before.Get(id)
		is, err := after.Get(id)
		if err = cmp.Or(wasErr, err); err == nil && !bytes.Equal(was, is) && (is != nil || w == d.attrs) {
			err = w.Put(id, is)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
