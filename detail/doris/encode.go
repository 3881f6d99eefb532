package doris

import (
	"hash/maphash"
	"strconv"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/roster/roster"
)

// What a staged row is. The numbers are stored.
const (
	memberKind  = iota
	floorKind   // of an event
	coverKind   // a floor that a replacing load adds, and is not itself resolved by
	attrsKind   // member is a digest of the body, and dim "paused" for a pause
	nameKind    // item is the id
	recordKind  // a reject, or with a source in dim a receipt; item is the position, member the piece
	mentionKind // an item of a load that replaces its items
	stampKind   // the order and a dimension of that load's covers
)

var rowKinds = []string{"member", "floor", "cover", "attrs", "name", "record", "mention", "stamp"}

// kindSet has a bit for each kind of row in a load.
type kindSet uint

// These bits say that some of the floors are deletes, and some attributes pauses.
const (
	withDeletes kindSet = 1 << (16 + iota)
	withPauses
)

func (k kindSet) has(kind int) bool { return k&(1<<kind) != 0 }

const (
	stagedColumns = "`kind`,`item`,`member`,`dim`,`seq`,`tie`,`body`"
	allItems      = -1 // as the item of a cover
	// pieceBytes keeps a record's pieces under Doris's limit for a STRING.
	pieceBytes = 512 << 10
	seenNames  = 1 << 14
)

// encoder spells batches as staged rows. No text has a tab or a line feed: names
// have no control characters, and the rest is JSON.
type encoder struct {
	text  []byte
	kinds kindSet
	rows  uint64 // of members
	adds  adds

	seed maphash.Seed
	seen []uint64 // hashes of recent names; it only saves repeats
}

// add writes the tie as a signed number, which under counters is -1 or -2.
func (e *encoder) add(kind int, item int64, member uint64, dim string, order roster.Order, body []byte) {
	text := e.text
	text = append(text, '0'+byte(kind), '\t')
	text = append(strconv.AppendInt(text, item, 10), '\t')
	text = append(strconv.AppendUint(text, member, 10), '\t')
	text = append(append(text, escape(dim)...), '\t')
	text = append(strconv.AppendUint(text, order.Seq, 10), '\t')
	text = append(strconv.AppendInt(text, int64(order.Tie), 10), '\t')
	if text = append(text, body...); string(body) == null {
		text = append(text, notNull[len(null):]...)
	}
	text = append(text, '\n')
	e.text, e.kinds = text, e.kinds|1<<kind
}

func (e *encoder) addBatch(b *roster.Batch, load uint64, withMentions bool) error {
	dims := b.Dims
	for i, item := range b.Item {
		e.add(memberKind, int64(item), b.Member[i], dims[b.Dim[i]], roster.Order{Seq: b.Seq[i], Tie: b.Tie[i]}, nil)
		e.adds = e.adds.plus(adds{b.Tie[i]&1 == 0, b.Seq[i]})
	}
	e.rows += uint64(len(b.Item))
	for _, f := range b.Floors {
		if e.add(floorKind, int64(f.Item), 0, f.Dim, f.Order, nil); f.Dim == "" {
			e.kinds |= withDeletes
		}
	}
	for _, a := range b.Attrs {
		var status string
		if a.Paused {
			status, e.kinds = "paused", e.kinds|withPauses
		}
		e.add(attrsKind, int64(a.Item), xxhash.Sum64(a.JSON)&roster.MaxID, status, a.Order, a.JSON)
	}
	for i := 0; withMentions && i < len(b.Mentions); i++ {
		e.add(mentionKind, int64(b.Mentions[i]), 0, "", roster.Order{}, nil)
	}
	for _, n := range b.Names {
		e.addName(n)
	}
	for _, r := range b.Receipts {
		e.addRecord(r.Position, r.Source, r.JSON)
	}
	for _, position := range b.Resolved {
		e.addRecord(position, "", nil)
	}
	for i := range b.Rejects {
		text, err := b.Rejects[i].Stored(load)
		if err != nil {
			return err
		}
		e.addRecord(b.Rejects[i].Position, "", text)
	}
	return nil
}

// addName tells repeats by a hash other than the id, so that a clash still lands and is found.
func (e *encoder) addName(n roster.Name) {
	if e.seen == nil {
		e.seed, e.seen = maphash.MakeSeed(), make([]uint64, seenNames)
	}
	hash := 31*maphash.Bytes(e.seed, n.Text) + maphash.String(e.seed, n.Dim) + n.ID
	if slot := &e.seen[hash%seenNames]; *slot != hash {
		*slot = hash
		e.add(nameKind, int64(n.ID), 0, n.Dim, roster.Order{}, n.Text)
	}
}

func (e *encoder) addRecord(position uint64, source string, text []byte) {
	for piece := uint64(0); piece == 0 || len(text) > 0; piece++ {
		size := min(len(text), pieceBytes)
		for size < len(text) && !utf8.RuneStart(text[size]) {
			size--
		}
		e.add(recordKind, int64(position), piece, source, roster.Order{}, text[:size])
		text = text[size:]
	}
}
