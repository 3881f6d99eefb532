package s3

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/internal/remote"
)

// writerKey is the metadata that says which call created an object.
const writerKey = "roster-writer"

type store struct {
	bucket *Bucket
	remote.Place
}

func (s store) key(name string) string { return s.Abs(name)[1:] }

func (s store) below(dir string) *blob.ListOptions {
	return &blob.ListOptions{Prefix: strings.TrimPrefix(s.key(dir)+"/", "/"), Delimiter: "/"}
}

// fileEntry keeps only what a listing and a HEAD agree on.
func fileEntry(key string, size int64, modified time.Time, etag string) objstore.Entry {
	return objstore.Entry{Name: path.Base(key), Size: size, Modified: modified.Truncate(time.Second), ID: strings.Trim(etag, `"`)}
}

func (s store) attributes(ctx context.Context, name string) (found *blob.Attributes, err error) {
	err = s.bucket.do(ctx, "stat", s.URL(name), func(b *blob.Bucket) (err error) {
		found, err = b.Attributes(ctx, s.key(name))
		return err
	})
	return found, err
}

func (s store) Size(ctx context.Context, name string) (int64, error) {
	found, err := s.attributes(ctx, name)
	if err != nil {
		return 0, err
	}
	return found.Size, nil
}

// Stat looks for a folder first, as some writers leave an empty object under a folder's name.
func (s store) Stat(ctx context.Context, name string) (objstore.Entry, error) {
	var page []*blob.ListObject
	err := s.bucket.do(ctx, "stat", s.URL(name), func(b *blob.Bucket) (err error) {
		page, _, err = b.ListPage(ctx, blob.FirstPageToken, 1, s.below(name))
		return err
	})
	if err != nil || len(page) > 0 || s.key(name) == "" {
		return objstore.Entry{Name: path.Base(s.Abs(name)), IsDir: true}, err
	}
	found, err := s.attributes(ctx, name)
	if err != nil {
		return objstore.Entry{}, err
	}
	return fileEntry(s.key(name), found.Size, found.ModTime, found.ETag), nil
}

func (s store) ReadDir(ctx context.Context, dir string) (entries []objstore.Entry, err error) {
	below := s.below(dir)
	for token := blob.FirstPageToken; len(token) > 0; {
		var page []*blob.ListObject
		err := s.bucket.do(ctx, "list", s.URL(dir), func(b *blob.Bucket) error {
			found, next, err := b.ListPage(ctx, token, 1000, below)
			if err == nil {
				page, token = found, next
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, found := range page {
			var object types.Object
			switch name := strings.TrimSuffix(strings.TrimPrefix(found.Key, below.Prefix), "/"); {
			case name == "": // the folder's own marker
			case found.As(&object):
				entries = append(entries, fileEntry(found.Key, found.Size, found.ModTime, aws.ToString(object.ETag)))
			default:
				entries = append(entries, objstore.Entry{Name: name, IsDir: true})
			}
		}
	}
	// S3 sorts a folder as its name with a slash.
	slices.SortStableFunc(entries, func(a, b objstore.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

func (s store) List(ctx context.Context, dir string) ([]string, error) {
	return remote.Names(s.ReadDir(ctx, dir))
}

func (s store) Open(ctx context.Context, name string) (objstore.Object, error) {
	return s.bucket.link.Open(ctx, s.URL(name), func(ctx context.Context, offset, length int64) (r remote.Range, err error) {
		err = s.bucket.once(ctx, func(b *blob.Bucket) error {
			body, err := b.NewRangeReader(ctx, s.key(name), offset, length, nil)
			if statusOf(err) == http.StatusRequestedRangeNotSatisfiable { // an empty object has no range
				r = remote.Range{ReadCloser: io.NopCloser(bytes.NewReader(nil))}
				return nil
			}
			if err == nil {
				var output s3.GetObjectOutput
				body.As(&output)
				r = remote.Range{ReadCloser: body, End: offset + length, Size: body.Size(), Version: aws.ToString(output.ETag)}
			}
			return err
		})
		return r, err
	})
}

func (s store) upload(ctx context.Context, name string, data []byte, options blob.WriterOptions) error {
	options.ContentType = "application/octet-stream"
	return s.bucket.do(ctx, "write", s.URL(name), func(b *blob.Bucket) error {
		return b.Upload(ctx, s.key(name), bytes.NewReader(data), &options)
	})
}

func (s store) Write(ctx context.Context, name string, data []byte) error {
	return s.Put(ctx, name, data)
}

func (s store) Put(ctx context.Context, name string, data []byte) error {
	return s.upload(ctx, name, data, blob.WriterOptions{})
}

func (s store) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if err := s.checkFence(ctx); err != nil {
		return err
	}
	writer := rand.Text()
	err := s.upload(ctx, name, data, blob.WriterOptions{IfNotExist: true, Metadata: map[string]string{writerKey: writer}})
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	// An attempt whose reply was lost may be what this one ran into.
	found, statErr := s.attributes(ctx, name)
	if statErr != nil || found.Metadata[writerKey] == writer {
		return statErr
	}
	return err
}

// checkFence tries a conditional write over an object of its own, once for a bucket.
func (s store) checkFence(ctx context.Context) error {
	if s.bucket.fenced.Load() {
		return nil
	}
	probe := ".probe-" + rand.Text()
	if err := s.Put(ctx, probe, []byte("first")); err != nil {
		return err
	}
	err := s.upload(ctx, probe, []byte("second"), blob.WriterOptions{IfNotExist: true})
	_ = s.Remove(ctx, probe) // keys that may not delete can still publish
	switch {
	case err == nil:
		return roster.Inputf("%s: the store ignores If-None-Match, so two exporters could both commit a version; publish to one that has conditional writes", s)
	case errors.Is(err, fs.ErrExist):
		s.bucket.fenced.Store(true)
		return nil
	}
	return fmt.Errorf("trying a write with If-None-Match, which publishing needs: %w", err)
}

// Remove has nothing to do for a folder, which is only a prefix of its objects.
func (s store) Remove(ctx context.Context, name string) error {
	err := s.bucket.do(ctx, "remove", s.URL(name), func(b *blob.Bucket) error { return b.Delete(ctx, s.key(name)) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
