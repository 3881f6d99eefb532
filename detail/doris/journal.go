package doris

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// The turns of an entryRow. Being the sequence column, they never go back.
const (
	enteringPhase = iota + 1 // committed; its stamp is when its writer was last alive
	landedPhase
	exportedPhase // its stamp is the progress's mark
)

var phases = []string{"", "entering", "landed", "exported"}

// maxList bounds the ids in a statement. Past 1,024, Doris no longer seeks by them.
const maxList = detail.MaxListed

// entry is a load in the journal, with all that is needed to finish it.
type entry struct {
	detail.Load
	Kinds kindSet       `json:"kinds"`
	Rows  uint64        `json:"rows"`
	Stamp *roster.Order `json:"stamp,omitempty"` // of a replacing load

	phase, stamp uint64
}

type entryFilter struct {
	Bodies bool
	Limit  int
}

// unexported lists entries, oldest first.
func (s *Store) unexported(ctx context.Context, filter entryFilter) (entries []entry, err error) {
	err = s.each(ctx, statement{"unexported entries", filter}, func(r *row) error {
		e := entry{phase: r.number(1), stamp: r.number(2)}
		if e.ID = r.loadID(0); filter.Bodies {
			r.err = cmp.Or(r.err, json.Unmarshal(r.cells[3], &e))
		}
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

func (s *Store) putEntry(ctx context.Context, e entry, phase int) error {
	var lines journalLines
	lines.add(entryRow, e.ID, turn(phase), s.nextStamp(), e)
	return s.write(ctx, lines)
}

// Pending implements detail.Store.
func (s *Store) Pending(ctx context.Context) (loads []detail.Load, err error) {
	entries, err := s.unexported(ctx, entryFilter{true, maxList})
	for _, e := range entries {
		if e.phase == landedPhase {
			loads = append(loads, e.Load)
		}
	}
	return loads, err
}

// MarkExported implements detail.Store.
func (s *Store) MarkExported(ctx context.Context, loads []detail.LoadID, version uint64, held map[uint64]detail.LoadID) error {
	return s.markProgress(ctx, loads, func(p *progress) { p.Version, p.Held = max(p.Version, version), held })
}

// MarkPinned implements detail.Store.
func (s *Store) MarkPinned(ctx context.Context, version uint64) error {
	return s.markProgress(ctx, nil, func(p *progress) { p.Pinned = version })
}

func (s *Store) markProgress(ctx context.Context, loads []detail.LoadID, edit func(*progress)) error {
	l, err := s.ledger(ctx)
	if err != nil {
		return err
	}
	next := l.progress
	edit(&next)
	var lines journalLines
	mark := s.nextStamp()
	lines.add(progressRow, 0, roster.Order{Seq: cmp.Or(s.term.Load(), l.term), Tie: mark}, mark, next)
	for _, id := range loads {
		lines.add(entryRow, id, turn(exportedPhase), mark, nil)
	}
	return s.write(ctx, lines)
}

// phases has none for a load that was never committed, or was exported days ago.
func (s *Store) phases(ctx context.Context, ids []detail.LoadID) (map[detail.LoadID]uint64, error) {
	found := map[detail.LoadID]uint64{}
	return found, s.each(ctx, statement{"phases", ids}, func(r *row) error {
		found[r.loadID(0)] = r.number(1)
		return nil
	})
}

// Exported implements detail.Shared.
func (s *Store) Exported(ctx context.Context, id detail.LoadID) (bool, error) {
	found, err := s.phases(ctx, []detail.LoadID{id})
	return err == nil && found[id] != enteringPhase && found[id] != landedPhase, err
}

// Rescue implements detail.Shared. If the writer lives after all, the two share
// their labels, and each step is still done once.
func (s *Store) Rescue(ctx context.Context) error {
	entries, err := s.unexported(ctx, entryFilter{true, maxList})
	for _, e := range entries {
		if e.phase == enteringPhase && s.now().Sub(time.Unix(0, int64(e.stamp))) > s.address.Lease {
			err = cmp.Or(err, s.enter(ctx, e))
		}
	}
	return err
}

// Settle implements detail.Shared.
func (s *Store) Settle(ctx context.Context) error {
	var awaited []detail.LoadID
	for first := true; ; first = false {
		entries, err := s.unexported(ctx, entryFilter{})
		awaited = idsOf(slices.DeleteFunc(entries, func(e entry) bool { return e.phase != enteringPhase || !first && !slices.Contains(awaited, e.ID) }))
		if err == nil && len(awaited) > 0 {
			err = s.Rescue(ctx)
		}
		if err != nil || len(awaited) == 0 || !pipeline.Sleep(ctx, 50*time.Millisecond) {
			return cmp.Or(err, ctx.Err())
		}
	}
}

// Bookmark implements detail.Store. The loads after it are those that leave the
// journal after its mark, but for the ones that it has seen landed.
func (s *Store) Bookmark(ctx context.Context) (b detail.Bookmark, err error) {
	l, err := s.ledger(ctx)
	if err != nil {
		return b, err
	}
	b.Mark, b.Floors = l.mark, map[string]roster.Order{}
	writers := map[string]detail.LoadID{}
	floorsErr := s.each(ctx, statement{name: "floors of all items"}, func(r *row) error {
		b.Floors[r.text(0)], writers[r.text(0)] = r.order(1), r.loadID(2)
		return nil
	})
	entries, err := s.unexported(ctx, entryFilter{Limit: maxList})
	for _, e := range entries {
		if e.phase == landedPhase {
			b.Seen = append(b.Seen, e.ID)
			continue
		}
		// The floor of a load that is still entering matches that of no other bookmark.
		for dim, writer := range writers {
			if writer == e.ID {
				b.Floors[dim] = roster.Order{Tie: s.nextStamp()}
			}
		}
	}
	return b, cmp.Or(floorsErr, err)
}

func idsOf(entries []entry) []detail.LoadID {
	ids := make([]detail.LoadID, len(entries))
	for i, e := range entries {
		ids[i] = e.ID
	}
	return ids
}
