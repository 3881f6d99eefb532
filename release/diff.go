package release

import (
	"bytes"
	"cmp"
	"context"
	"maps"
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

// Side is a version, with the shelf that has its files.
type Side struct {
	*Manifest
	Shelf *Shelf
}

func (s Side) members(ctx context.Context) *Cursor { return s.Shelf.Content(ctx, s.Manifest) }

// Differing compares two contents by their sets' counts and digests, and so
// decodes no bitmap.
func Differing(ctx context.Context, from, to Side, workers int) (*Suspects, error) {
	found := &Suspects{names: map[string][]uint64{}}
	spans := SplitAtFiles(roster.Everything(), to.Snapshot)
	err := pipeline.Job[struct{}, []uint64]{
		Tasks: len(spans), Workers: workers,
		Work: func(ctx context.Context, task int, _ *struct{}, items *[]uint64) error {
			*items = (*items)[:0]
			span := roster.Span{From: roster.Key{Item: spans[task].From.Item}, To: roster.Key{Item: spans[task].To.Item}}
			return eachDiffering(from.members(ctx), to.members(ctx), span, func(set roster.Key, _ delta.Sum) error {
				*items = append(*items, set.Item)
				return nil
			})
		},
		Take: func(_ int, items *[]uint64) error {
			found.items = append(found.items, *items...)
			return nil
		},
	}.Run(ctx)
	missing := func(ids []uint64, of, in *TextCursor) []uint64 {
		err = cmp.Or(err, of.Each(func(id uint64, text []byte) error {
			had, err := in.Get(id)
			if !bytes.Equal(had, text) {
				ids = append(ids, id)
			}
			return err
		}))
		return ids
	}
	was, is := from.Shelf.Texts(ctx, from.Attrs.Files), to.Shelf.Texts(ctx, to.Attrs.Files)
	found.attrs = missing(missing(nil, is, was), was, is)
	for dim, texts := range to.Names {
		found.names[dim] = missing(nil, to.Shelf.Texts(ctx, texts.Files), from.Shelf.Texts(ctx, from.Names[dim].Files))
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

// Items returns, in order, the items whose members or attributes may differ.
func (found *Suspects) Items() []uint64 { return ascending(slices.Concat(found.items, found.attrs)) }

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
	return d.Approach(target, suspects, Exceptions{})
}

// Exceptions are where a draft is not to follow its target.
type Exceptions struct {
	Absent map[uint64]bool // items that get no members, and no attributes but those below
	Attrs  map[uint64][]byte
}

// Approach writes the change from the base to target, and takes none of target's files.
func (d *Draft) Approach(target *Manifest, suspects *Suspects, but Exceptions) error {
	attrs := map[uint64][]byte{}
	for item := range but.Absent {
		attrs[item] = nil
	}
	maps.Copy(attrs, but.Attrs)
	batches := slices.Collect(slices.Chunk(ascending(slices.AppendSeq(suspects.items, maps.Keys(but.Absent))), 1000))
	err := pipeline.Job[struct{}, delta.Rows]{
		Tasks: len(batches), Workers: d.options.Workers,
		Work: func(ctx context.Context, task int, _ *struct{}, rows *delta.Rows) error {
			rows.Reset()
			rows.RowMembers = d.options.RowMembers
			from, to := d.shelf.Content(ctx, d.base), map[bool]*Cursor{false: d.shelf.Content(ctx, target), true: d.shelf.Content(ctx, &Manifest{})}
			for _, item := range batches[task] {
				if err := diffItem(rows, from, to[but.Absent[item]], item, func() error { return nil }); err != nil {
					return err
				}
			}
			return nil
		},
		Take: func(_ int, rows *delta.Rows) error { return d.WriteChange(rows.List) },
	}.Run(d.ctx)
	if err == nil {
		err = d.diffTexts(d.attrs, ascending(slices.AppendSeq(suspects.attrs, maps.Keys(attrs))), d.base.Attrs, target.Attrs, attrs)
	}
	for dim, ids := range suspects.names {
		if err == nil {
			err = d.diffTexts(d.Names(dim), ascending(ids), d.base.Names[dim], target.Names[dim], nil)
		}
	}
	return err
}

func ascending(ids []uint64) []uint64 {
	slices.Sort(ids)
	return slices.Compact(slices.Clone(ids))
}

// diffItem calls grown whenever it may have added rows.
func diffItem(rows *delta.Rows, from, to *Cursor, item uint64, grown func() error) error {
	var piece delta.Change
	diffSet := func(set roster.Key, now delta.Sum) error {
		if now.Count == 0 {
			rows.Append(&delta.Change{Item: set.Item, Dim: set.Dim, Cleared: true})
			return grown()
		}
		left := roster.SetSpan(set.Item, set.Dim)
		err := to.Scan(left, func(c *delta.Change) error {
			part := left
			part.To.Member = c.Added[len(c.Added)-1] + 1
			left.From = part.To
			return cmp.Or(from.Diff(rows, &piece, part, c.Added), grown())
		})
		if err != nil || left.Empty() {
			return err
		}
		return cmp.Or(from.Diff(rows, &piece, left, nil), grown())
	}
	return eachDiffering(from, to, roster.ItemSpan(item), diffSet)
}

// diffTexts removes attributes, but never a name: a follower may keep a spare one.
func (d *Draft) diffTexts(w *TextWriter, ids []uint64, from, to Texts, instead map[uint64][]byte) error {
	before, after := d.shelf.Texts(d.ctx, from.Files), d.shelf.Texts(d.ctx, to.Files)
	for _, id := range ids {
		was, wasErr := before.Get(id)
		is, err := after.Get(id)
		if text, found := instead[id]; found {
			is = text
		}
		if err = cmp.Or(wasErr, err); err == nil && !bytes.Equal(was, is) && (is != nil || w == d.attrs) {
			err = w.Put(id, is)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
