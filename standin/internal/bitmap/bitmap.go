// Package bitmap is Doris's BITMAP value: a set of uint64 and its byte forms.
package bitmap

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// The type bytes that Doris writes. It only reads SET_V2.
const (
	empty      = 0
	single32   = 1
	bitmap32   = 2
	single64   = 3
	bitmap64   = 4
	smallSet   = 5
	bitmap32V2 = 12
	bitmap64V2 = 13
)

const (
	maxSmallSet = 32
	// The tags of CRoaring's native form.
	nativeArray   = 1
	nativeRoaring = 2
)

// Set maps the high halves of its members to their low halves.
type Set map[uint32]*roaring.Bitmap

func (s Set) part(high uint32) *roaring.Bitmap {
	if s[high] == nil {
		s[high] = roaring.New()
	}
	return s[high]
}

// Add adds one member.
func (s Set) Add(member uint64) { s.part(uint32(member >> 32)).Add(uint32(member)) }

// Merge adds the members of other.
func (s Set) Merge(other Set) {
	for high, lows := range other {
		s.part(high).Or(lows)
	}
}

// Count returns the number of members.
func (s Set) Count() (n int64) {
	for _, lows := range s {
		n += int64(lows.GetCardinality())
	}
	return n
}

func (s Set) members() (members []uint64) {
	for high, lows := range s {
		for _, low := range lows.ToArray() {
			members = append(members, uint64(high)<<32|uint64(low))
		}
	}
	return members
}

// Form is the set of backend settings that decides the bytes of a bitmap.
type Form struct {
	SmallSets bool // enable_set_in_bitmap_value
	Version2  bool // bitmap_serialize_version = 2
	Runs      bool // run containers where they are smaller
}

// Forms returns the source of forms that a setting names: v1, v2, set or vary.
func Forms(setting string) (func() Form, error) {
	if setting == "vary" {
		coin := func() bool { return rand.IntN(2) == 0 }
		return func() Form { return Form{coin(), coin(), coin()} }, nil
	}
	form, ok := map[string]Form{
		"v1":  {Runs: true},
		"v2":  {Runs: true, Version2: true},
		"set": {Runs: true, SmallSets: true},
	}[setting]
	if !ok {
		return nil, fmt.Errorf("bitmap form %q is none of vary, v1, v2 and set", setting)
	}
	return func() Form { return form }, nil
}

// Encode returns the bytes that Doris would write under the given settings.
func (s Set) Encode(form Form) ([]byte, error) {
	count := s.Count()
	switch {
	case count == 0:
		return []byte{empty}, nil
	case count == 1:
		member := s.members()[0]
		if member <= math.MaxUint32 {
			return binary.LittleEndian.AppendUint32([]byte{single32}, uint32(member)), nil
		}
		return binary.LittleEndian.AppendUint64([]byte{single64}, member), nil
	case count <= maxSmallSet && form.SmallSets:
		members := s.members()
		rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return binary.Append([]byte{smallSet, byte(count)}, binary.LittleEndian, members)
	}
	narrow, wide := byte(bitmap32), byte(bitmap64)
	if form.Version2 {
		narrow, wide = bitmap32V2, bitmap64V2
	}
	if len(s) == 1 && s[0] != nil {
		return appendLows([]byte{narrow}, s[0], form)
	}
	out := binary.AppendUvarint([]byte{wide}, uint64(len(s)))
	for _, high := range slices.Sorted(maps.Keys(s)) {
		var err error
		if out, err = appendLows(binary.LittleEndian.AppendUint32(out, high), s[high], form); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func appendLows(out []byte, lows *roaring.Bitmap, form Form) ([]byte, error) {
	if form.Runs {
		lows = lows.Clone()
		lows.RunOptimize()
	}
	portable, err := lows.ToBytes()
	if err != nil {
		return nil, err
	}
	if form.Version2 {
		// CRoaring takes the shorter of its two native forms.
		if count := lows.GetCardinality(); 4+4*count <= uint64(len(portable)) {
			out = binary.LittleEndian.AppendUint32(append(out, nativeArray), uint32(count))
			return binary.Append(out, binary.LittleEndian, lows.ToArray())
		}
		out = append(out, nativeRoaring)
	}
	return append(out, portable...), nil
}
