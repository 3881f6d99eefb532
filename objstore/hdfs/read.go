package hdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strconv"

	"github.com/colinmarc/hdfs/v2"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/objstore/internal/remote"
)

type store struct {
	cluster *Cluster
	remote.Place
}

func idOf(info fs.FileInfo) string {
	return strconv.FormatUint(info.Sys().(*hdfs.FileStatus).GetFileId(), 10)
}

func entryOf(info fs.FileInfo) objstore.Entry {
	return objstore.Entry{Name: info.Name(), IsDir: info.IsDir(), Size: info.Size(), Modified: info.ModTime(), ID: idOf(info)}
}

// checkReplicated refuses striped blocks, which the client would take for plain ones.
func checkReplicated(info fs.FileInfo) error {
	if policy := info.Sys().(*hdfs.FileStatus).GetEcPolicy(); policy != nil {
		return roster.Inputf("it is erasure-coded (policy %d %s), which roster can neither read nor write; use a folder with replication", policy.GetId(), policy.GetName())
	}
	return nil
}

func (s store) Stat(ctx context.Context, path string) (entry objstore.Entry, err error) {
	err = s.cluster.do(ctx, "stat", s.URL(path), func(c *hdfs.Client) error {
		info, err := c.Stat(s.Abs(path))
		if err == nil {
			entry = entryOf(info)
		}
		return err
	})
	return entry, err
}

func (s store) Size(ctx context.Context, path string) (int64, error) {
	entry, err := s.Stat(ctx, path)
	return entry.Size, err
}

func (s store) ReadDir(ctx context.Context, dir string) (entries []objstore.Entry, err error) {
	err = s.cluster.do(ctx, "list", s.URL(dir), func(c *hdfs.Client) error {
		folder, err := c.Open(s.Abs(dir))
		if err != nil {
			return err
		}
		if !folder.Stat().IsDir() {
			return remote.Final(errors.New("it is not a folder"))
		}
		if err := checkReplicated(folder.Stat()); err != nil {
			return err
		}
		infos, err := folder.Readdir(0)
		for _, info := range infos {
			entries = append(entries, entryOf(info))
		}
		return err
	})
	return entries, err
}

func (s store) List(ctx context.Context, dir string) ([]string, error) {
	return remote.Names(s.ReadDir(ctx, dir))
}

func (s store) Open(ctx context.Context, path string) (objstore.Object, error) {
	return s.cluster.link.Open(ctx, s.URL(path), func(_ context.Context, offset, _ int64) (r remote.Range, err error) {
		err = s.cluster.once(func(c *hdfs.Client) (err error) {
			r, err = openRange(c, s.Abs(path), offset)
			r.ReadCloser = stream{r.ReadCloser, s.cluster, c}
			return err
		})
		return r, err
	})
}

// stream drops its client after a failed read, since the key for data nodes may have expired.
type stream struct {
	io.ReadCloser
	cluster *Cluster
	client  *hdfs.Client
}

func (s stream) Read(p []byte) (int, error) {
	n, err := s.cluster.transfer(s.client, s.ReadCloser.Read, p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.cluster.drop(s.client)
	}
	return n, err
}

// openRange gives each stream a reader of its own, as one is not safe to share.
// A data node sends ahead to the block's end, whatever length is wanted.
func openRange(c *hdfs.Client, path string, offset int64) (r remote.Range, err error) {
	file, err := c.Open(path)
	if err != nil {
		return r, err
	}
	info := file.Stat()
	if info.IsDir() {
		return r, remote.Final(errors.New("it is a folder"))
	}
	if err := checkReplicated(info); err != nil {
		return r, err
	}
	// An empty read looks the blocks up, by path, so the file may be another by then.
	if _, err := file.Read(nil); err != nil && !errors.Is(err, io.EOF) {
		return r, err
	}
	now, err := c.Stat(path)
	if err != nil {
		return r, err
	}
	if idOf(now) != idOf(info) {
		return r, errRaced
	}
	_, err = file.Seek(min(offset, info.Size()), io.SeekStart)
	return remote.Range{ReadCloser: file, End: info.Size(), Size: info.Size(), Version: idOf(info)}, err
}
