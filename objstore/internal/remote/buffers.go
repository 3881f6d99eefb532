package remote

import (
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	blockBytes   = 256 << 10
	cachedBlocks = 128
	maxSpan      = 64 << 20
	// parkedCursors is enough for each column of each worker of a load.
	parkedCursors = 64
	// parkTime is short, as an open stream ties up a thread of a data node.
	parkTime = 5 * time.Second
)

type blockID struct {
	object *object
	offset int64
}

// cursor is a stream that stands at the start of a block.
type cursor struct {
	Range
	next   blockID
	span   int64 // the length that was asked for
	expiry *time.Timer
}

func (c *cursor) close() { _ = c.Close() } // only ever read

// buffers are shared by all objects of a link, so that an object which is merely
// kept open holds neither memory nor a connection.
type buffers struct {
	blocks *lru.Cache[blockID, []byte]

	mu     sync.Mutex
	parked []*cursor // oldest first
}

func newBuffers() *buffers {
	blocks, _ := lru.New[blockID, []byte](cachedBlocks) // fails only for a size below 1
	return &buffers{blocks: blocks}
}

func (b *buffers) park(c *cursor) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.parked) == parkedCursors {
		b.unpark(0).close()
	}
	c.expiry = time.AfterFunc(parkTime, func() { b.drop(func(other *cursor) bool { return other == c }) })
	b.parked = append(b.parked, c)
}

func (b *buffers) unpark(i int) *cursor {
	c := b.parked[i]
	c.expiry.Stop()
	b.parked = slices.Delete(b.parked, i, i+1)
	return c
}

// take returns a cursor that stands at a block, or nil.
func (b *buffers) take(id blockID) *cursor {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.parked, func(c *cursor) bool { return c.next == id }); i >= 0 {
		return b.unpark(i)
	}
	return nil
}

func (b *buffers) drop(which func(*cursor) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := len(b.parked) - 1; i >= 0; i-- {
		if which(b.parked[i]) {
			b.unpark(i).close()
		}
	}
}

func (b *buffers) forget(o *object) {
	b.drop(func(c *cursor) bool { return c.next.object == o })
	for _, id := range b.blocks.Keys() {
		if id.object == o {
			b.blocks.Remove(id)
		}
	}
}
