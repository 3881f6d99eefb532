package detail

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/roster/roster"
)

// Copy fills an empty store with all that another holds, and gives it that one's
// identity. Nothing may be pending in from: its offsets would be copied, and maybe not its rows.
func Copy(ctx context.Context, to, from Store) error {
	state, stateErr := from.State(ctx)
	mark, err := from.Bookmark(ctx)
	if err = cmp.Or(stateErr, err); err != nil {
		return err
	}
	if state.Pending > 0 {
		return errors.New("a load has come just now; try again")
	}
	stage, err := to.Begin(ctx, ReplaceNothing)
	if err != nil {
		return err
	}
	defer stage.Abort()
	out := stage.Writer(1)
	write := func(b *roster.Batch) error { return out.Write(ctx, b) }
	if err = from.Scan(ctx, write); err == nil {
		err = copyTexts(ctx, from, state, write)
	}
	if err == nil {
		err = out.Close(ctx)
	}
	if err != nil {
		return err
	}
	load, err := stage.Commit(ctx, Commit{
		Schema: state.Schema, Tally: state.Tally, Position: state.Position, HighestSeq: state.HighestSeq, Accounts: state.Sources, Floors: mark.Floors,
	})
	if err == nil {
		err = to.MarkExported(ctx, []LoadID{load.ID}, state.Version, nil)
	}
	if err == nil {
		err = to.Become(ctx, state)
	}
	return err
}

// copyTexts passes on names, rejects and receipts.
func copyTexts(ctx context.Context, from Store, state State, write func(*roster.Batch) error) (err error) {
	var batch roster.Batch
	size := 0
	grown := func(bytes int) error {
		if size += bytes + 64; size < 1<<20 {
			return nil
		}
		defer batch.Reset()
		size = 0
		return write(&batch)
	}
	for _, dim := range state.Schema.NameSpaces() {
		err = cmp.Or(err, from.Names(ctx, Selection{All: true}, dim, AllItems(), func(id uint64, text []byte) error {
			batch.Names = append(batch.Names, roster.Name{Dim: dim, ID: id, Text: bytes.Clone(text)})
			return grown(len(text))
		}))
	}
	for source := range state.Sources {
		err = cmp.Or(err, from.Receipts(ctx, source, func(r roster.Receipt) error {
			r.JSON = bytes.Clone(r.JSON)
			batch.Receipts = append(batch.Receipts, r)
			return grown(len(r.JSON))
		}))
	}
	return cmp.Or(err, from.Rejects(ctx, 0, func(r *roster.Reject) error {
		batch.Rejects = append(batch.Rejects, *r)
		return grown(len(r.Row))
	}), write(&batch))
}
