package release

import (
	"context"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"

	"github.com/roster/roster/objstore"
)

const (
	openFiles = 128
	// partOverhead is about what the cache spends on an entry of its own.
	partOverhead = 320
)

// partID names a file's outline, a row group's filter, or a page.
type partID struct {
	path        string
	column      string // "" for the outline
	group, page int    // the filter is page -1
}

type part struct {
	value any
	bytes int64
}

// partCache holds decoded parts of files up to a number of bytes, and the files that
// were last read from. It is safe for concurrent use.
type partCache struct {
	from    objstore.Reader
	limit   int64
	loading singleflight.Group

	mu      sync.Mutex
	bytes   int64
	parts   *simplelru.LRU[partID, part]
	handles *simplelru.LRU[string, *handle]
	closed  bool
}

// handle is an open file. The cache counts as one of its users.
type handle struct {
	objstore.Object
	users int
}

func (h *handle) release() {
	if h.users--; h.users == 0 {
		_ = h.Close() // only ever read
	}
}

func newPartCache(from objstore.Reader, limit int64) *partCache {
	c := &partCache{from: from, limit: limit}
	// These fail only for a size below 1.
	c.parts, _ = simplelru.NewLRU(math.MaxInt, func(_ partID, p part) { c.bytes -= p.bytes })
	c.handles, _ = simplelru.NewLRU(openFiles, func(_ string, h *handle) { h.release() })
	return c
}

// cached returns a part of a file, which load reads if need be. Callers share a load,
// so it goes on if one of them gives up; the store's own time-outs end it.
func cached[T any](ctx context.Context, c *partCache, f *File, id partID, load func(io.ReaderAt) (T, int, error)) (value T, _ error) {
	c.mu.Lock()
	p, found := c.parts.Get(id)
	c.mu.Unlock()
	if found {
		return p.value.(T), nil
	}
	if err := ctx.Err(); err != nil {
		return value, err
	}
	done := c.loading.DoChan(fmt.Sprint(id), func() (loaded any, err error) {
		err = guard(c.from, f.Path, func() error {
			return c.withFile(context.WithoutCancel(ctx), f, func(object io.ReaderAt) error {
				value, bytes, err := load(object)
				if loaded = value; err == nil {
					c.add(id, part{value, int64(bytes) + partOverhead})
				}
				return err
			})
		})
		return loaded, err
	})
	select {
	case result := <-done:
		value, _ = result.Val.(T)
		return value, result.Err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (c *partCache) add(id partID, p part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.bytes > c.limit || c.closed || c.parts.Contains(id) {
		return
	}
	c.parts.Add(id, p)
	for c.bytes += p.bytes; c.bytes > c.limit; {
		c.parts.RemoveOldest()
	}
}

func (c *partCache) withFile(ctx context.Context, f *File, use func(io.ReaderAt) error) (err error) {
	c.mu.Lock()
	h, found := c.handles.Get(f.Path)
	if found {
		h.users++
	}
	c.mu.Unlock()
	if !found {
		h = &handle{users: 1}
		if h.Object, err = openObject(ctx, c.from, *f); err != nil {
			return err
		}
	}
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case err != nil: // a mended file is another one
			c.handles.Remove(f.Path)
		case !found && !c.closed && !c.handles.Contains(f.Path):
			h.users++
			c.handles.Add(f.Path, h)
		}
		h.release()
	}()
	return use(h)
}

// keep closes all files but these, so that deleted ones free their disk space.
func (c *partCache) keep(files []File) {
	wanted := map[string]bool{}
	for _, f := range files {
		wanted[f.Path] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, path := range c.handles.Keys() {
		if !wanted[path] {
			c.handles.Remove(path)
		}
	}
}

func (c *partCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.handles.Purge()
	c.parts.Purge()
}
