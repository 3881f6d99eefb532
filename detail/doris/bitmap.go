package doris

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/segmentio/asm/base64"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
)

// The first byte of a Doris bitmap.
const (
	emptyForm    = 0
	single32Form = 1
	bitmap32Form = 2
	single64Form = 3
	bitmap64Form = 4
	setForm      = 5
	setV2Form    = 10
	native32Form = 12
	native64Form = 13
)

// The first byte of CRoaring's native form.
const (
	nativeArray    = 1
	nativePortable = 2
)

var (
	errBitmap  = errors.New("not a Doris bitmap")
	errTooMany = errors.New("the result has too many members")

	le = binary.LittleEndian
)

// decoder reads what bitmap_to_base64 gives. The first failure sticks in err, and
// every later read gives zeros.
type decoder struct {
	buffer, rest []byte
	members      []uint64
	limit        int
	err          error
}

// appendCell appends a bitmap's members in order, unless that makes dst longer than limit.
func (d *decoder) appendCell(dst []uint64, cell []byte, limit int) ([]uint64, error) {
	if cell == nil {
		return dst, nil
	}
	d.buffer = slices.Grow(d.buffer[:0], len(cell))[:len(cell)]
	size, err := base64.StdEncoding.Decode(d.buffer, cell)
	d.rest, d.members, d.limit, d.err = d.buffer[:size], dst, limit, err
	d.readBitmap()
	own := d.members[len(dst):]
	dst, d.members = d.members, nil
	switch {
	case len(dst) > limit:
		return dst, errTooMany
	case d.err == nil && (len(d.rest) > 0 || !delta.Ascends(own) || len(own) > 0 && own[len(own)-1] > roster.MaxID):
		return dst, errBitmap
	}
	return dst, d.err
}

func (d *decoder) readBitmap() {
	switch form := d.number(1); form {
	case emptyForm:
	case single32Form:
		d.readList(1, 4, 0)
	case single64Form:
		d.readList(1, 8, 0)
	case setForm:
		d.readList(d.number(1), 8, 0)
	case setV2Form:
		d.readList(d.number(4), 8, 0)
	case bitmap32Form, native32Form:
		d.readBucket(0, form == native32Form)
	case bitmap64Form, native64Form:
		buckets, size := binary.Uvarint(d.rest)
		if size <= 0 {
			d.err = errBitmap
			return
		}
		for d.rest = d.rest[size:]; buckets > 0 && d.err == nil && len(d.members) <= d.limit; buckets-- {
			d.readBucket(d.number(4), form == native64Form)
		}
	default:
		d.err = fmt.Errorf("a bitmap has the unknown form %d", form)
	}
}

func (d *decoder) readBucket(high uint64, native bool) {
	tag := uint64(nativePortable)
	if native {
		tag = d.number(1)
	}
	switch {
	case d.err != nil:
	case tag == nativeArray:
		d.readList(d.number(4), 4, high<<32)
	case tag == nativePortable:
		d.members, d.rest, d.err = delta.Decode32(d.members, uint32(high), d.rest, d.limit)
	default:
		d.err = errBitmap
	}
}

// readList reads numbers that may come in any order.
func (d *decoder) readList(count uint64, size int, high uint64) {
	start := len(d.members)
	for ; count > 0 && d.err == nil; count-- {
		d.members = append(d.members, high|d.number(size))
	}
	slices.Sort(d.members[start:])
}

func (d *decoder) number(size int) uint64 {
	if d.err == nil && len(d.rest) < size {
		d.err = errBitmap
	}
	if d.err != nil {
		return 0
	}
	var word [8]byte
	d.rest = d.rest[copy(word[:size], d.rest):]
	return le.Uint64(word[:])
}
