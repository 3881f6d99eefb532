// Package objstore is the place where published files live. It has local folders;
// sub-packages have HDFS and S3, and package location opens any of them.
package objstore

import (
	"context"
	"io"
	"strings"
	"time"
)

// Reader is the half that serving processes need. Paths are slash-separated and
// relative. A missing object gives an error that matches fs.ErrNotExist.
type Reader interface {
	// String names the place in messages. It holds no secret.
	String() string
	Open(ctx context.Context, path string) (Object, error)
	Size(ctx context.Context, path string) (int64, error)
	// List returns the sorted names of a folder's objects and sub-folders; none
	// if the folder is missing.
	List(ctx context.Context, dir string) ([]string, error)
}

// Object is an open object. It outlives the context that opened it, and ReadAt
// is safe for concurrent use.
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
	// Remove deletes an object or an empty folder. A missing one is no error.
	Remove(ctx context.Context, path string) error
}

// Remote is a Store on a server, which may hold tables too. The path "" is the
// place itself, be it a folder or a file.
type Remote interface {
	Store
	Stat(ctx context.Context, path string) (Entry, error)
	// ReadDir is List, with what Stat would tell of each name.
	ReadDir(ctx context.Context, dir string) ([]Entry, error)
}

// Entry describes a file or a folder.
type Entry struct {
	Name     string
	IsDir    bool
	Size     int64
	Modified time.Time
	// ID tells a file from another that had its name: HDFS's file id, or S3's ETag.
	ID string
}

// Patience bounds the waiting for a server. Zero values stand for the defaults.
type Patience struct {
	// Timeout is how long a connection may be silent. Default: 20 s.
	Timeout time.Duration
	// Retry is how long a failing call is tried again. Default: 1 min.
	Retry time.Duration
}

// IsURL tells a location on a server from a local path.
func IsURL(location string) bool { return strings.Contains(location, "://") }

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
