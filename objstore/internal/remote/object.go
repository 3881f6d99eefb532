package remote

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/roster/roster/objstore"
)

// Range is a stream of a file's bytes.
type Range struct {
	io.ReadCloser
	End     int64 // where the stream stops
	Size    int64 // of the file
	Version string
}

// OpenRange opens at least length bytes from offset, or those up to the file's end.
type OpenRange func(ctx context.Context, offset, length int64) (Range, error)

var errReplaced = Final(errors.New("the file was replaced while it was being read"))

// object reads whole blocks through its link's buffers, so that small reads cost
// no request each, and a run of reads shares one stream.
type object struct {
	link    *Link
	url     string
	open    OpenRange
	size    int64
	version string

	ctx    context.Context // ends with Close
	cancel context.CancelFunc
}

// Open reads the first block at once, so a small file that is replaced is seen whole.
func (l *Link) Open(ctx context.Context, url string, open OpenRange) (objstore.Object, error) {
	o := &object{link: l, url: url, open: open}
	o.ctx, o.cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, o.cancel)()
	err := l.Do(ctx, "open", url, func() error {
		r, err := open(o.ctx, 0, blockBytes)
		if err == nil {
			o.size, o.version = r.Size, r.Version
			_, err = o.readBlock(&cursor{Range: r, next: blockID{o, 0}, span: blockBytes})
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return o, nil
}

func (o *object) Size() int64 { return o.size }

func (o *object) Close() error {
	o.cancel()
	o.link.buffers.forget(o)
	return nil
}

func (o *object) ReadAt(p []byte, offset int64) (n int, _ error) {
	if offset < 0 {
		return 0, &fs.PathError{Op: "read", Path: o.url, Err: fs.ErrInvalid}
	}
	for n < len(p) {
		at := offset + int64(n)
		if at >= o.size {
			return n, io.EOF
		}
		block, err := o.block(blockID{o, at - at%blockBytes})
		if err != nil {
			return n, err
		}
		n += copy(p[n:], block[at%blockBytes:])
	}
	return n, nil
}

func (o *object) block(id blockID) ([]byte, error) {
	block, found := o.link.buffers.blocks.Get(id)
	if found {
		return block, nil
	}
	err := o.link.Do(o.ctx, "read", o.url, func() error {
		c, err := o.cursorAt(id)
		if err == nil {
			block, err = o.readBlock(c)
		}
		return err
	})
	return block, err
}

// cursorAt asks for more each time that a run of reads has used up its range.
func (o *object) cursorAt(id blockID) (_ *cursor, err error) {
	c := &cursor{next: id, span: blockBytes}
	if last := o.link.buffers.take(id); last != nil {
		if last.End > id.offset {
			return last, nil
		}
		last.close()
		c.span = min(8*last.span, maxSpan)
	}
	if c.Range, err = o.open(o.ctx, id.offset, c.span); err != nil {
		return nil, err
	}
	if c.Version != o.version || c.Size != o.size {
		c.close()
		return nil, errReplaced
	}
	return c, nil
}

func (o *object) readBlock(c *cursor) ([]byte, error) {
	block := make([]byte, min(blockBytes, o.size-c.next.offset))
	if _, err := io.ReadFull(c, block); err != nil {
		if c.close(); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF // callers would take it for the file's end
		}
		return nil, err
	}
	o.link.buffers.blocks.Add(c.next, block)
	if c.next.offset += blockBytes; c.next.offset < o.size {
		o.link.buffers.park(c)
	} else {
		c.close()
	}
	return block, nil
}
