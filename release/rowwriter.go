package release

import (
	"errors"
	"fmt"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

const (
	snapshotKind = "snapshot"
	deltaKind    = "delta"
	attrsKind    = "attrs"
	namesKind    = "names"
)

// ErrShifted means that a store changed between the segments of a set. The next try is right.
var ErrShifted = errors.New("the change removes members that the set does not have")

func keysOf(r *delta.Row) (first, last roster.Key) {
	return roster.Key{Item: r.Item, Dim: r.Dim, Member: r.Lo}, roster.Key{Item: r.Item, Dim: r.Dim, Member: r.Hi}
}

func orNull[T string | []byte](value *T) *T {
	if len(*value) == 0 {
		return nil
	}
	return value
}

// snapshotWriter writes content, and totals it.
type snapshotWriter struct {
	fileWriter[snapshotRow]
	totals   Totals
	lastItem uint64
}

func (w *snapshotWriter) write(rows []delta.Row) error {
	for i := range rows {
		r := &rows[i]
		if w.totals.Items == 0 || r.Item != w.lastItem {
			w.totals.Items++
			w.lastItem = r.Item
		}
		w.totals.add(r.Sum)
		first, last := keysOf(r)
		row := snapshotRow{int64(r.Item), r.Dim, int64(r.Lo), int64(r.Hi), int64(r.Sum.Count), r.Added, int64(r.Sum.Digest)}
		if err := w.add(row, first, last, len(r.Added)); err != nil {
			return err
		}
	}
	return w.flush()
}

func (t *Totals) add(s delta.Sum) {
	t.Members += s.Count
	t.Digest += Digest(s.Digest)
}

// plus and minus wrap around, so a growth may be negative.
func (t Totals) plus(o Totals) Totals {
	return Totals{t.Items + o.Items, t.Members + o.Members, t.Digest + o.Digest}
}

func (t Totals) minus(o Totals) Totals { return t.plus(Totals{-o.Items, -o.Members, -o.Digest}) }

// deltaWriter writes changes with each set's count and digest afterwards, and
// totals them.
type deltaWriter struct {
	fileWriter[deltaRow]
	base    *Cursor
	growth  Totals
	effect  Effect
	isShard bool

	started, cleared bool
	item             uint64
	dim              string
	sum              delta.Sum // of the current set so far
	// The current item's members in the dimensions met so far.
	before, after uint64
}

func (w *deltaWriter) write(rows []delta.Row) error {
	for i := range rows {
		r := &rows[i]
		if err := w.enter(r.Item, r.Dim); err != nil {
			return err
		}
		if w.isShard && r.Cleared && w.sum.Count+r.AddedCount == 0 { // most shards have nothing of a small set
			continue
		}
		change := r.Sum
		if w.effect.Added += r.AddedCount; r.Cleared {
			change = change.Minus(w.sum)
		}
		if w.cleared = w.cleared || r.Cleared; w.cleared && len(r.Removed) > 0 || w.sum.Plus(change).Count > roster.MaxID {
			return fmt.Errorf("item %d: %w", r.Item, ErrShifted)
		}
		w.effect.Removed += r.AddedCount - change.Count
		w.sum, w.after = w.sum.Plus(change), w.after+change.Count
		w.growth.add(change)
		first, last := keysOf(r)
		row := deltaRow{
			int64(r.Item), r.Dim, r.Cleared, orNull(&r.Removed), orNull(&r.Added),
			int64(w.sum.Count), int64(w.sum.Digest), int64(r.Lo), int64(r.Hi),
		}
		if err := w.add(row, first, last, len(r.Removed)+len(r.Added)); err != nil {
			return err
		}
	}
	return w.flush()
}

func (w *deltaWriter) enter(item uint64, dim string) (err error) {
	if w.started && item == w.item && dim == w.dim {
		return nil
	}
	if item != w.item {
		if err := w.leaveItem(); err != nil {
			return err
		}
	}
	w.started, w.cleared, w.item, w.dim = true, false, item, dim
	w.sum, err = w.base.Sum(item, dim)
	w.before, w.after = w.before+w.sum.Count, w.after+w.sum.Count
	return err
}

// leaveItem counts an item that gained its first member or lost its last.
func (w *deltaWriter) leaveItem() error {
	before, after := w.before, w.after
	if w.before, w.after = 0, 0; (before == 0) == (after == 0) {
		return nil
	}
	all, err := w.base.ItemTotals(w.item)
	switch {
	case all.Members != before: // its other dimensions have members
	case before == 0:
		w.growth.Items++
		w.effect.AddedItems++
	default:
		w.growth.Items--
		w.effect.RemovedItems++
	}
	return err
}

func (w *deltaWriter) finish() ([]File, error) {
	if err := w.leaveItem(); err != nil {
		return nil, err
	}
	return w.fileWriter.finish()
}

// TextWriter writes entries of a text table in id order.
type TextWriter struct{ files fileWriter[textRow] }

// Put sets the text of an id. Empty text removes the entry.
func (w *TextWriter) Put(id uint64, text []byte) error {
	key := roster.Key{Item: id}
	return w.files.add(textRow{int64(id), orNull(new(string(text)))}, key, key, len(text)+1)
}
