package reader

import (
	"context"
	"slices"
	"sync"

	"github.com/roster/roster/objstore"
)

// pieceBytes is how much of a read counts as progress.
const pieceBytes = 64 << 10

// interruptible closes its objects when the context that opened them ends, which is the
// only way to stop a read of a remote one.
type interruptible struct {
	objstore.Reader
	progress func() // may be nil
}

type interruptibleObject struct {
	objstore.Object
	progress func()
	close    func() error
	detach   func() bool
}

func (r interruptible) Open(ctx context.Context, path string) (objstore.Object, error) {
	object, err := r.Reader.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	closeOnce := sync.OnceValue(object.Close)
	detach := context.AfterFunc(ctx, func() { _ = closeOnce() }) // only ever read
	return interruptibleObject{object, r.progress, closeOnce, detach}, nil
}

func (o interruptibleObject) ReadAt(p []byte, offset int64) (n int, _ error) {
	for piece := range slices.Chunk(p, pieceBytes) {
		read, err := o.Object.ReadAt(piece, offset+int64(n))
		if n += read; err != nil {
			return n, err
		}
		if o.progress != nil {
			o.progress()
		}
	}
	return n, nil
}

func (o interruptibleObject) Close() error {
	o.detach()
	return o.close()
}
