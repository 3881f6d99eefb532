// Package objstore is the place where published files live.
package objstore

import (
	"context"
	"io"
)

// Reader is the half that serving processes need. Paths are slash-separated and
// relative. A missing object gives an error that matches fs.ErrNotExist.
type Reader interface {
	// String names the place in messages. It holds no secret.
	String() string
	Open(ctx context.Context, path string) (Object, error)
	Size(ctx context.Context, path string) (int64, error)
	// List returns the sorted names in a folder; none if the folder is missing.
	List(ctx context.Context, dir string) ([]string, error)
}

// Object is an open object. ReadAt is safe for concurrent use.
type Object interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Store is a Reader that can be written to. What a call wrote is durable when
// the call returns.
type Store interface {
	Reader
	// Write creates an object under a name that was never used. Until it returns,
	// others may see part of the object, so nothing may refer to it.
	Write(ctx context.Context, path string, data []byte) error
	// Put replaces an object atomically.
	Put(ctx context.Context, path string, data []byte) error
	// PutIfAbsent creates an object atomically. Of racing callers one wins, and
	// the others get an error that matches fs.ErrExist.
	PutIfAbsent(ctx context.Context, path string, data []byte) error
	// Remove deletes an object. A missing one is no error.
	Remove(ctx context.Context, path string) error
}

// ReadAll returns a whole object.
func ReadAll(ctx context.Context, from Reader, path string) ([]byte, error) {
	object, err := from.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data := make([]byte, object.Size())
	_, err = io.ReadFull(io.NewSectionReader(object, 0, object.Size()), data)
	return data, err
}
