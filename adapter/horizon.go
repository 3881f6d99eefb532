package adapter

import (
	"errors"
	"strings"

	"github.com/roster/roster"
)

// Horizon is the least Seq that an event may have. The zero value admits all.
type Horizon struct {
	Seq   uint64
	Order roster.Ordering
}

const tooOld = "older than the tombstone horizon, "

// TooOld reports whether a row was rejected for its age, and is otherwise good.
func TooOld(r *roster.Reject) bool { return strings.HasPrefix(r.Cause, tooOld) }

// SetHorizon replaces that of the mapper's rules.
func (m *Mapper) SetHorizon(h Horizon) { m.rules.Horizon = h }

func (m *Mapper) checkAge() error {
	h := m.rules.Horizon
	if m.event.Seq >= h.Seq {
		return nil
	}
	field := Time
	if h.Order == roster.Counter {
		field = Seq
	}
	return &cellError{field, []byte(h.Order.Spell(m.event.Seq)), errors.New(tooOld + h.Order.Spell(h.Seq))}
}

// plainSeq is the Seq of a row that mapPlainRows may take.
func (m *Mapper) plainSeq(row int) uint64 {
	switch t := m.table; {
	case m.ranking.Field == Seq:
		return t.Columns[Seq].Cells[row]
	case len(t.Times) > 0:
		return t.Times[row]
	}
	return m.ranking.Seq
}
