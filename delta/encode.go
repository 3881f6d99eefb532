package delta

import (
	"encoding/binary"
	"slices"
)

// The wire form is portable 64-bit Roaring (RoaringFormatSpec). It is written
// and read straight from sorted slices: most items are tiny, and building a
// bitmap object for each costs many times more (BenchmarkEncode). Tests hold
// both directions against the roaring64 library.
const (
	cookieNoRuns    = 12346
	cookieRuns      = 12347
	offsetThreshold = 4    // with runs, fewer containers have no offset table
	maxArray        = 4096 // a fuller container is a bit set
	bitsetBytes     = 8192
	minRunMembers   = 16 // smaller containers are not worth counting runs in
)

var le = binary.LittleEndian

// container plans the members that share their upper 48 bits.
type container struct {
	members int32
	runs    int32 // 0 unless runs are the smallest form
}

// Encoder writes bitmaps. The zero value is ready; it is not safe for concurrent use.
type Encoder struct {
	containers []container
	starts     []int32
}

// Append appends the bitmap of members to dst.
func (e *Encoder) Append(dst []byte, members []uint64) []byte {
	start := len(dst)
	dst = le.AppendUint64(dst, 0)
	var buckets uint64
	for ; len(members) > 0; buckets++ {
		dst = le.AppendUint32(dst, uint32(members[0]>>32))
		dst, members = e.appendBucket(dst, members)
	}
	le.PutUint64(dst[start:], buckets)
	return dst
}

// appendBucket writes the leading members that share their upper 32 bits as a
// 32-bit bitmap, and returns the rest.
func (e *Encoder) appendBucket(dst []byte, members []uint64) ([]byte, []uint64) {
	bodyBytes, hasRuns := e.plan(members)
	count := len(e.containers)
	keysAt, offsetBytes := 8, 4*count
	if hasRuns {
		keysAt = 4 + (count+7)/8
		if count < offsetThreshold {
			offsetBytes = 0
		}
	}
	at := keysAt + 4*count + offsetBytes
	dst = slices.Grow(dst, at+bodyBytes)
	out := dst[len(dst) : len(dst)+at+bodyBytes]
	if hasRuns {
		le.PutUint32(out, cookieRuns|uint32(count-1)<<16)
		clear(out[4:keysAt])
	} else {
		le.PutUint64(out, cookieNoRuns|uint64(count)<<32)
	}
	// Most containers are arrays of a few members. Their bodies lie end to end, and
	// one loop over all of them has no branch to mispredict.
	arraysFrom, arraysAt, next := 0, at, 0
	for i, c := range e.containers {
		own := members[next : next+int(c.members)]
		le.PutUint32(out[keysAt+4*i:], uint32(own[0])>>16|uint32(c.members-1)<<16)
		if offsetBytes > 0 {
			le.PutUint32(out[keysAt+4*(count+i):], uint32(at))
		}
		if next += len(own); c.runs == 0 && len(own) <= maxArray {
			at += 2 * len(own)
			continue
		}
		putArrays(out[arraysAt:], members[arraysFrom:next-len(own)])
		if c.runs > 0 {
			out[4+i/8] |= 1 << (i % 8)
			at += putRuns(out[at:], own, c.runs)
		} else {
			at += putBitset(out[at:], own)
		}
		arraysFrom, arraysAt = next, at
	}
	putArrays(out[arraysAt:], members[arraysFrom:next])
	return dst[:len(dst)+len(out)], members[next:]
}

func putArrays(out []byte, members []uint64) {
	for i, member := range members {
		le.PutUint16(out[2*i:], uint16(member))
	}
}

// bucketSize counts the leading members that share their upper 32 bits.
func bucketSize(members []uint64) int {
	if high := members[0] >> 32; members[len(members)-1]>>32 != high {
		return Below(members, (high+1)<<32)
	}
	return len(members)
}

func (e *Encoder) plan(members []uint64) (bodyBytes int, hasRuns bool) {
	members = members[:bucketSize(members)]
	starts, count := slices.Grow(e.starts[:0], len(members)+1)[:len(members)+1], uint64(1)
	for i := 1; i < len(members); i++ {
		starts[count] = int32(i)
		count += (members[i-1]>>16 - members[i]>>16) >> 63 // 1 where a container begins
	}
	starts[0], starts[count] = 0, int32(len(members))
	e.starts, e.containers = starts, e.containers[:0]
	for i := range count {
		n := int(starts[i+1] - starts[i])
		c, size := container{members: int32(n)}, min(2*n, bitsetBytes)
		if n >= minRunMembers {
			if runs := countRuns(members[starts[i]:starts[i+1]]); 2+4*runs < size {
				c.runs, size, hasRuns = int32(runs), 2+4*runs, true
			}
		}
		e.containers = append(e.containers, c)
		bodyBytes += size
	}
	return bodyBytes, hasRuns
}

func countRuns(members []uint64) int {
	runs := uint64(1)
	for i := 1; i < len(members); i++ {
		runs += (members[i-1] + 1 - members[i]) >> 63 // 1 where there is a gap
	}
	return int(runs)
}

func putRuns(out []byte, members []uint64, runs int32) int {
	le.PutUint16(out, uint16(runs))
	at := 2
	for len(members) > 0 {
		n := 1
		for n < len(members) && members[n] == members[0]+uint64(n) {
			n++
		}
		le.PutUint32(out[at:], uint32(uint16(members[0]))|uint32(n-1)<<16)
		at, members = at+4, members[n:]
	}
	return at
}

func putBitset(out []byte, members []uint64) int {
	set := (*[bitsetBytes]byte)(out)
	clear(set[:])
	for _, member := range members {
		set[uint16(member)>>3] |= 1 << (member & 7)
	}
	return bitsetBytes
}
