package export

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// ExportUrgent publishes landed pauses and deletes, ahead of any export that is
// running. It reports whether that settled them all. One that a later event has
// outranked is left to the main lane, so that no item shows half recreated.
func (e *Exporter) ExportUrgent(ctx context.Context, paused, deleted []uint64) (result Result, settled bool, err error) {
	e.fast.Lock()
	defer e.fast.Unlock()
	p, err := e.begin(ctx, &e.fast, intent{cause: release.CauseUrgent})
	if err != nil {
		return Result{}, false, err
	}
	u := p.work.urgent(ctx, draftSink{p.draft})
	settled, err = u.settleAll(ctx, paused, deleted)
	// The others must hear of it even if nothing was published: they may be about
	// to publish what the item had before.
	if result, err = e.end(ctx, p, err); result.Manifest != nil {
		for other := range e.passes {
			other.emptied, other.attributed = append(other.emptied, u.emptied...), append(other.attributed, u.attributed...)
		}
	}
	return result, settled && err == nil, err
}

// retire takes loads that the fast lane has settled off a shared store's journal,
// which is where other processes wait for them.
func (e *Exporter) retire(ctx context.Context, loads []detail.LoadID) error {
	if _, isShared := e.store.(detail.Shared); !isShared || len(loads) == 0 {
		return nil
	}
	e.fast.Lock()
	defer e.fast.Unlock()
	return e.store.MarkExported(ctx, loads, e.Newest().Version, e.holds.marks())
}

// urgent brings single items in line with the store, in ascending order.
type urgent struct {
	*comparison
	out                 sink
	members             *release.Cursor
	attrs, names        *release.TextCursor
	emptied, attributed []uint64
	// pinned means that the files have nothing from after a delete, so it always empties its item.
	pinned bool
}

func (c *comparison) urgent(ctx context.Context, out sink) *urgent {
	return &urgent{
		comparison: c, out: out,
		members: c.shelf.Content(ctx, c.base), attrs: c.shelf.Texts(ctx, c.base.Attrs.Files), names: c.shelf.Texts(ctx, c.base.Names[""].Files),
	}
}

func (u *urgent) settleAll(ctx context.Context, paused, deleted []uint64) (settled bool, _ error) {
	deleted, settled = sortedSet(deleted), true
	for _, item := range delta.Union(nil, sortedSet(paused), deleted) {
		_, isDeleted := slices.BinarySearch(deleted, item)
		done, err := u.settle(ctx, item, isDeleted)
		if err != nil {
			return false, err
		}
		settled = settled && done
	}
	return settled, nil
}

func (u *urgent) settle(ctx context.Context, item uint64, deleted bool) (done bool, err error) {
	var json []byte
	all := detail.Selection{All: true}
	err = u.store.Attrs(ctx, all, detail.Item(item), func(_ uint64, text []byte) error {
		json = bytes.Clone(text)
		return nil
	})
	paused := isPause(json)
	if deleted && u.pinned && !paused {
		json = nil
	}
	if err != nil || json != nil && !paused {
		return false, err
	}
	wiped := deleted && u.pinned
	if deleted && !wiped {
		wiped, err = u.store.Wiped(ctx, item)
	}
	if err == nil && wiped {
		err = u.clear(item)
	}
	// Without its attributes, an item that kept its members would count as active.
	if err != nil || !wiped && !paused {
		return false, err
	}
	u.attributed = append(u.attributed, item)
	if paused {
		err = u.store.Names(ctx, all, "", detail.Item(item), func(id uint64, text []byte) error {
			return putIfChanged(u.names, id, text, func(id uint64, text []byte) error { return u.out.PutName("", id, text) })
		})
	}
	return wiped == deleted, cmp.Or(err, putIfChanged(u.attrs, item, json, u.out.PutAttrs))
}

func (u *urgent) clear(item uint64) error {
	u.emptied = append(u.emptied, item)
	var rows delta.Rows
	dims, err := u.members.Dims(item)
	for _, dim := range dims {
		had, sumErr := u.members.Sum(item, dim)
		err = cmp.Or(err, sumErr)
		rows.Append(&delta.Change{Item: item, Dim: dim, Cleared: had.Count > 0})
	}
	return cmp.Or(err, u.out.WriteChange(rows.List))
}
