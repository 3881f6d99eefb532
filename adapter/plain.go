package adapter

import (
	"slices"

	"github.com/roster/roster"
)

// mapPlainRows is the fast path. From start on it takes the rows that add or
// remove one numeric member in the dimension last used, and returns how many.
// Any other row is for mapRow, which would give the same for these.
func (m *Mapper) mapPlainRows(start int) int {
	t, d, b := m.table, m.lastDim, m.batch
	items, members, seqs := t.Columns[Item].Cells, t.Columns[Member].Cells, t.Columns[Seq].Cells
	counted := m.ranking.Field == Seq
	if d == nil || d.index < 0 || d.isString || m.rules.Schema.Items == roster.String ||
		len(items) == 0 || len(members) == 0 || counted != (len(seqs) > 0) || !counted && len(t.Columns[Time].Cells) > 0 {
		return 0
	}
	firstMember := start
	if len(t.MemberEnds) > 0 && start > 0 {
		firstMember = t.MemberEnds[start-1]
	}
	members = members[firstMember:]
	ops, dims, ends := &t.Columns[Op], &t.Columns[Dim], t.MemberEnds
	had := len(b.Item)
	b.Tie = slices.Grow(b.Tie, len(items)-start)
	ties := b.Tie[had : had+len(items)-start]
	n, horizon := 0, m.rules.Horizon.Seq
	for row := start; row < len(items); row, n = row+1, n+1 {
		if len(ends) > 0 && ends[row] != firstMember+n+1 || items[row]|members[n] > roster.MaxID || counted && seqs[row] > roster.MaxID {
			break
		}
		if dim := dims.word(row); string(dim) != d.name && (len(dim) > 0 || d.name != roster.DefaultDim) {
			break
		}
		if len(t.Columns[Attrs].word(row)) > 0 || horizon > 0 && m.plainSeq(row) < horizon {
			break
		}
		op := ops.word(row)
		removes := string(op) == "remove"
		if !removes && string(op) != "add" && len(op) > 0 {
			break
		}
		var position uint64
		if !counted {
			position = m.ranking.Base + t.Places[row].Line
		}
		ties[n] = roster.Rank(0, position, removes).Tie
	}
	b.Item, b.Member, b.Tie = append(b.Item, items[start:start+n]...), append(b.Member, members[:n]...), b.Tie[:had+n]
	switch b.Dim = appendRepeated(b.Dim, uint16(d.index), n); {
	case counted:
		b.Seq = append(b.Seq, seqs[start:start+n]...)
	case len(t.Times) > 0:
		b.Seq = append(b.Seq, t.Times[start:start+n]...)
	default:
		b.Seq = appendRepeated(b.Seq, m.ranking.Seq, n)
	}
	if n > 0 {
		m.HighestSeq = max(m.HighestSeq, slices.Max(b.Seq[had:]))
	}
	return n
}

func appendRepeated[T any](dst []T, value T, n int) []T {
	dst = slices.Grow(dst, n)[:len(dst)+n]
	for i := len(dst) - n; i < len(dst); i++ {
		dst[i] = value
	}
	return dst
}

var notAWord = []byte{0}

// word returns a row's text for matching: nil if absent, and no word for a number.
func (c *Column) word(row int) []byte {
	if row >= len(c.Cells) || c.Cells[row] == Absent {
		return nil
	}
	if index := c.Cells[row] - textCell; index < Cell(len(c.Texts)) {
		return c.Texts[index]
	}
	return notAWord
}
