package export

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// The sources under which published content is accounted for in a store.
const (
	discardSource = "(discard)"
	seedSource    = "(seed)"
)

// Undo writes a pinned dataset's content into the store, so that Resume brings nothing back.
func (e *Exporter) Undo(ctx context.Context) (rows uint64, err error) {
	defer e.Keep()()
	// Read first, so that a pause or a delete that the export misses outranks all that is written.
	state, err := e.store.State(ctx)
	if err != nil {
		return 0, err
	}
	result, err := e.Export(ctx)
	if err != nil || result.Manifest == nil || result.Manifest.Pin == nil {
		return 0, err
	}
	position := e.landing(state)
	above, err := orderAbove(state, position)
	if err != nil {
		return 0, err
	}
	return e.imprint(ctx, result.Manifest, above, discardSource, detail.Commit{Position: position, HighestSeq: above.Seq})
}

func (e *Exporter) landing(state detail.State) uint64 {
	return max(uint64(e.options.Now().UnixNano()), state.Position+1)
}

// orderAbove outranks all that has landed, and loses to a later event with the next counter.
func orderAbove(state detail.State, position uint64) (roster.Order, error) {
	if state.HighestSeq >= roster.MaxID {
		return roster.Order{}, roster.Inputf("the store has an event with the highest counter there is, which nothing can outrank; set the store aside, and run roster seed")
	}
	return roster.Rank(state.HighestSeq+1, position, false), nil
}

// Seed makes a new store, or an old copy of the one that published, hold what the newest version
// does, and take that store's place.
func (e *Exporter) Seed(ctx context.Context) (result Result, rows uint64, err error) {
	state, stateErr := e.store.State(ctx)
	m, err := release.ReadManifest(ctx, e.out, 0)
	if err = cmp.Or(stateErr, err); err != nil {
		return result, 0, err
	}
	position := e.landing(state)
	// In a new store the rows lose to any event, since their own orders are not known.
	order, commit := roster.Order{}, detail.Commit{Position: position, HighestSeq: m.ContentSeq()}
	switch foreign, err := e.isForeign(ctx, m); {
	case err != nil || !foreign || m.Store == state.Succeeds:
		return Result{Manifest: m}, 0, err
	case state.ID == m.Store:
		if order, err = orderAbove(state, position); err != nil {
			return result, 0, err
		}
		commit.HighestSeq = max(commit.HighestSeq, order.Seq)
	case state.Tally != state.Sources[seedSource].Tally:
		return result, 0, roster.Inputf("the store has loads of its own, and is not a copy of the one that published %s; seed a new one", e.out)
	}
	if commit.Accounts, err = e.resumePoints(ctx, m, state); err != nil {
		return result, 0, err
	}
	if rows, err = e.imprint(ctx, m, order, seedSource, commit); err != nil {
		return result, 0, err
	}
	// With one load more than it had, the old store is an old copy if it turns up again.
	state.ID, state.Loads, state.Version = m.Store, m.StoreLoads+1, m.Version
	if err = e.store.Become(ctx, state); err == nil {
		result, err = e.exportMain(ctx, intent{cause: release.CauseSeed, exclusive: true})
	}
	return result, rows, err
}

// resumePoints moves each topic's offsets on to those of the last version that had all before them.
// Under a pin, what was held is to be dropped, so that is the newest.
func (e *Exporter) resumePoints(ctx context.Context, m *release.Manifest, state detail.State) (map[string]detail.Source, error) {
	versions, err := release.Versions(ctx, e.out)
	accounts, whole := map[string]detail.Source{}, m
	lacksSome := func() bool { return whole.Partial && m.Pin == nil }
	for i := len(versions) - 1; i >= 0 && err == nil && lacksSome(); i-- {
		if earlier, failure := release.ReadManifest(ctx, e.out, versions[i]); failure == nil {
			whole = earlier
		} else if !errors.Is(failure, roster.ErrCorrupt) {
			err = failure
		}
	}
	if err != nil || lacksSome() || whole.Store != m.Store {
		return accounts, err
	}
	for name, position := range whole.Positions {
		cursors := map[int32]detail.Cursor{}
		for partition, next := range position.Offsets {
			cursor, known := state.Sources[name].Cursors[partition]
			if !known {
				cursor.First = next
			}
			if cursor.Next < next {
				cursor.Next, cursor.Reached = next, max(cursor.Reached, next)
				cursors[partition] = cursor
			}
		}
		if len(cursors) > 0 {
			accounts[name] = detail.Source{Kind: detail.Kafka, Topic: position.Topic, Cursors: cursors}
		}
	}
	return accounts, nil
}

// imprint lands, as one load at one order, what makes the store hold a version's content.
func (e *Exporter) imprint(ctx context.Context, m *release.Manifest, order roster.Order, source string, commit detail.Commit) (rows uint64, _ error) {
	shelf := release.NewShelf(e.out, release.CheckWhole)
	defer shelf.Close()
	stage, err := e.store.Begin(ctx, detail.ReplaceNothing)
	if err != nil {
		return 0, err
	}
	defer stage.Abort()
	c := e.comparison(shelf, m)
	c.selection = detail.Selection{All: true}
	w := &imprinter{
		ctx: ctx, out: stage.Writer(1), order: order, members: shelf.Content(ctx, m), attrs: shelf.Texts(ctx, m.Attrs.Files), keepsPauses: source == discardSource,
	}
	if err = c.run(ctx, w); err == nil && source == discardSource {
		err = e.store.Deletes(ctx, c.selection, detail.AllItems(), func(d detail.Deletion) error { return w.keepDelete(m.Pin, d) })
	}
	for _, dim := range slices.Sorted(maps.Keys(m.Names)) {
		err = cmp.Or(err, shelf.Texts(ctx, m.Names[dim].Files).Each(func(id uint64, text []byte) error { return w.PutName(dim, id, text) }))
	}
	if err = errors.Join(err, w.out.Write(ctx, &w.batch), w.out.Close(ctx)); err != nil {
		return 0, err
	}
	if commit.Accounts == nil {
		commit.Accounts = map[string]detail.Source{}
	}
	commit.Schema, commit.Sources, commit.Actor, commit.Tally = m.Schema, []string{source}, roster.Actor(ctx), detail.Tally{Read: w.rows, Landed: w.rows}
	commit.Accounts[source] = detail.Source{Kind: detail.Files, Tally: commit.Tally, Inputs: 1}
	_, err = stage.Commit(ctx, commit)
	return w.rows, err
}

// imprinter is a sink that undoes, in the store, each difference from the published files.
type imprinter struct {
	ctx     context.Context
	out     detail.Writer
	order   roster.Order
	members *release.Cursor
	attrs   *release.TextCursor
	// keepsPauses is for a store that is ahead of the files.
	keepsPauses bool

	piece delta.Change
	batch roster.Batch
	bytes int
	rows  uint64
}

func (w *imprinter) grown(bytes int) error {
	if w.bytes += bytes; w.bytes < 1<<20 {
		return nil
	}
	defer w.batch.Reset()
	w.bytes = 0
	return w.out.Write(w.ctx, &w.batch)
}

func (w *imprinter) write(item uint64, dim string, members []uint64, removed uint64) error {
	index := w.batch.DimIndex(dim)
	for _, member := range members {
		w.batch.AppendRow(index, item, member, roster.Order{Seq: w.order.Seq, Tie: w.order.Tie | removed})
	}
	w.rows += uint64(len(members))
	return w.grown(32 * len(members))
}

func (*imprinter) WriteSnapshot([]delta.Row) error { return nil }

func (w *imprinter) WriteChange(rows []delta.Row) (err error) {
	for i := 0; i < len(rows) && err == nil; i++ {
		c := &w.piece
		if rows[i].Decode(c); c.Cleared {
			err = w.members.Scan(roster.SetSpan(c.Item, c.Dim), func(had *delta.Change) error { return w.write(c.Item, c.Dim, had.Added, 0) })
		}
		err = cmp.Or(err, w.write(c.Item, c.Dim, c.Removed, 0), w.write(c.Item, c.Dim, c.Added, 1))
	}
	return err
}

func (w *imprinter) PutAttrs(item uint64, stored []byte) error {
	if w.keepsPauses && isPause(stored) {
		return nil
	}
	json, err := w.attrs.Get(item)
	w.batch.Attrs = append(w.batch.Attrs, roster.ItemAttrs{Item: item, JSON: bytes.Clone(json), Order: w.order, Paused: isPause(json)})
	w.rows++
	return cmp.Or(err, w.grown(len(json)+64))
}

// keepDelete repeats a delete that has come since the files, above the rows that would undo it.
func (w *imprinter) keepDelete(pin *release.Pin, d detail.Deletion) error {
	if !deletedSince(pin, d) {
		return nil
	}
	totals, totalsErr := w.members.ItemTotals(d.Item)
	json, err := w.attrs.Get(d.Item)
	if totals.Members > 0 || json != nil && !isPause(json) {
		w.batch.Floors = append(w.batch.Floors, roster.Floor{Item: d.Item, Order: roster.Order{Seq: w.order.Seq, Tie: w.order.Tie | 1}})
	}
	return cmp.Or(totalsErr, err)
}

func (w *imprinter) PutName(dim string, id uint64, text []byte) error {
	w.batch.Names = append(w.batch.Names, roster.Name{Dim: dim, ID: id, Text: bytes.Clone(text)})
	return w.grown(len(text) + 64)
}
