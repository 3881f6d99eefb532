package embedded

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// spillBuffer is what a spill holds before it needs a file.
const spillBuffer = 1 << 20

// spill is a sorted piece of a load that has not landed. It is first a sink,
// then a part. It is never synced: a crash discards it.
type spill struct {
	store   *Store
	index   map[table][]spilledBlock
	listed  []table
	path    string
	file    vfs.File
	written int64
	tail    []byte
}

type spilledBlock struct {
	last   pair
	offset int64
	size   int
}

func (s *Store) newSpill() *spill {
	return &spill{store: s, index: map[table][]spilledBlock{}, tail: (*s.tails.Get())[:0]}
}

func (s *spill) put(t table, last pair, block []byte) error {
	if len(s.listed) == 0 || s.listed[len(s.listed)-1] != t {
		s.listed = append(s.listed, t)
	}
	s.index[t] = append(s.index[t], spilledBlock{last, s.bytes(), len(block)})
	if s.tail = append(room(s.tail, len(block)), block...); len(s.tail) < spillBuffer {
		return nil
	}
	return s.flush()
}

func (s *spill) bytes() int64 { return s.written + int64(len(s.tail)) }

func (s *spill) flush() (err error) {
	if s.file == nil {
		if s.path, s.file, err = s.store.createTemp(); err != nil {
			return err
		}
	}
	if _, err := s.file.Write(s.tail); err != nil {
		return fmt.Errorf("staging the load: %w", err)
	}
	s.written, s.tail = s.bytes(), s.tail[:0]
	return nil
}

// release moves what is left in memory to the file.
func (s *spill) release() error {
	err := s.flush()
	s.dropTail()
	return err
}

func (s *spill) dropTail() {
	if tail := s.tail; tail != nil {
		s.store.tails.Put(&tail)
	}
	s.tail = nil
}

func (s *spill) discard() {
	if s.file != nil {
		// What a failure leaves here is removed when the store is next opened.
		_ = s.file.Close()
		_ = s.store.fs.Remove(s.path)
	}
	s.dropTail()
	*s = spill{}
}

func (s *spill) tables() []table { return s.listed }

func (s *spill) block(t table, from pair, buffer *[]byte) ([]byte, error) {
	index := s.index[t]
	i, _ := slices.BinarySearchFunc(index, from, func(b spilledBlock, key pair) int { return b.last.compare(key) })
	if i == len(index) {
		return nil, nil
	}
	b := index[i]
	if b.offset >= s.written {
		return s.tail[b.offset-s.written:][:b.size], nil
	}
	*buffer = slices.Grow((*buffer)[:0], b.size)[:b.size]
	if _, err := s.file.ReadAt(*buffer, b.offset); err != nil {
		return nil, fmt.Errorf("reading the staged load: %w", err)
	}
	return *buffer, nil
}

func (s *spill) appendBounds(dst []pair, t table) ([]pair, error) {
	for _, b := range s.index[t] {
		dst = append(dst, b.last)
	}
	return dst, nil
}
