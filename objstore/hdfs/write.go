package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/roster/roster/internal/pipeline"
)

const (
	// claimTime is how long a claim is respected. Breaking one is safe, and only costs its holder a retry.
	claimTime = 2 * time.Second
	pollTime  = 5 * time.Millisecond
)

func hiddenBeside(name, token string) string { return path.Join(path.Dir(name), ".tmp-"+token) }

func (s store) Write(ctx context.Context, name string, data []byte) error {
	retried := false
	return s.cluster.do(ctx, "write", s.URL(name), func(c *hdfs.Client) error {
		if retried { // the name is new, so what has it is the last attempt's
			if err := remove(c, s.Abs(name)); err != nil {
				return err
			}
		}
		retried = true
		return s.writeFile(ctx, c, s.Abs(name), data)
	})
}

func (s store) Put(ctx context.Context, name string, data []byte) error {
	var litter litter
	defer litter.sweep(s.cluster)
	return s.cluster.do(ctx, "write", s.URL(name), func(c *hdfs.Client) error {
		hidden := hiddenBeside(s.Abs(name), rand.Text())
		err := s.writeFile(ctx, c, hidden, data)
		if err == nil {
			err = c.Rename(hidden, s.Abs(name))
		}
		if err != nil {
			litter = append(litter, hidden)
		}
		return err
	})
}

// PutIfAbsent has neither of the obvious ways: a created file shows before it is whole,
// and a rename overwrites. But a folder cannot be renamed onto one that holds a file.
//
// So a writer moves a folder with its finished file onto the name's claim folder, sees
// that the name is free, and moves the file out to it. The name is only ever given from
// the claim, which holds one file at a time, so it is still free if that move succeeds.
// A file keeps its id when it moves, which tells whose it is after a lost reply.
func (s store) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	target := s.Abs(name)
	claim := path.Join(path.Dir(target), ".claim-"+path.Base(target))
	own := map[string]bool{}
	var litter litter
	defer litter.sweep(s.cluster)
	return s.cluster.do(ctx, "create", s.URL(name), func(c *hdfs.Client) error {
		if taken, err := outcome(c, target, own); taken || err != nil {
			return err
		}
		token := rand.Text()
		hidden := hiddenBeside(target, token)
		litter = append(litter, path.Join(hidden, token), hidden, path.Join(claim, token), claim)
		if err := s.writeFile(ctx, c, path.Join(hidden, token), data); err != nil {
			return err
		}
		info, err := c.Stat(path.Join(hidden, token))
		if err != nil {
			return err
		}
		own[idOf(info)] = true
		if err := takeClaim(ctx, c, hidden, claim); err != nil {
			return err
		}
		if taken, err := outcome(c, target, own); taken || err != nil {
			return err
		}
		if err = c.Rename(path.Join(claim, token), target); errors.Is(err, fs.ErrNotExist) {
			return errRaced // the claim was broken
		}
		return err
	})
}

// outcome reports whether a name is taken, and fs.ErrExist if it is by another's file.
func outcome(c *hdfs.Client, name string, own map[string]bool) (taken bool, _ error) {
	switch info, err := c.Stat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case own[idOf(info)]:
		return true, nil
	}
	return true, fs.ErrExist
}

// takeClaim waits for the holder, and deletes the file of one that has stalled or died.
func takeClaim(ctx context.Context, c *hdfs.Client, folder, claim string) error {
	holder, since := "", time.Now()
	for {
		err := c.Rename(folder, claim)
		if exception, ok := errors.AsType[javaError](err); !ok || exception.Exception() != "java.io.IOException" {
			return err
		}
		held, listErr := c.ReadDir(claim)
		switch {
		case listErr != nil && !errors.Is(listErr, fs.ErrNotExist):
			return listErr
		case len(held) > 0 && held[0].Name() != holder:
			holder, since = held[0].Name(), time.Now()
		case time.Since(since) < claimTime:
		case len(held) == 0:
			return err // it has another cause
		default:
			if err := remove(c, path.Join(claim, holder)); err != nil {
				return err
			}
			since = time.Now()
		}
		if !pipeline.Sleep(ctx, pollTime) {
			return ctx.Err()
		}
	}
}

func (s store) Remove(ctx context.Context, name string) error {
	return s.cluster.do(ctx, "remove", s.URL(name), func(c *hdfs.Client) error { return remove(c, s.Abs(name)) })
}

func remove(c *hdfs.Client, name string) error {
	if err := c.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// litter is the hidden files and folders that a call may leave.
type litter []string

// sweep is a courtesy: what it misses harms nothing, and a folder that is in use stays.
func (l *litter) sweep(cluster *Cluster) {
	if len(*l) == 0 {
		return
	}
	_ = cluster.once(func(c *hdfs.Client) error {
		for _, name := range *l {
			if err := remove(c, name); err != nil && !errors.Is(err, fs.ErrExist) { // as ENOTEMPTY is
				return err
			}
		}
		return nil
	})
}

func (s store) writeFile(ctx context.Context, c *hdfs.Client, name string, data []byte) error {
	folder, err := c.Stat(path.Dir(name))
	if errors.Is(err, fs.ErrNotExist) {
		if err = c.MkdirAll(path.Dir(name), 0o755); err == nil {
			folder, err = c.Stat(path.Dir(name))
		}
	}
	if err != nil {
		return err
	}
	if err := checkReplicated(folder); err != nil {
		return err
	}
	file, err := c.Create(name)
	if err != nil {
		return err
	}
	if len(data) > 0 {
		if _, err = s.cluster.transfer(c, file.Write, data); err == nil {
			err = file.Sync() // Close alone leaves the data in the data nodes' memory
		}
	}
	if err == nil {
		err = s.closeFile(ctx, file)
	}
	if err != nil {
		_ = file.Abandon() // the next attempt writes a new file
	}
	return err
}

// closeFile waits until the name node has heard of the last block.
func (s store) closeFile(ctx context.Context, file *hdfs.FileWriter) error {
	for pause := time.Millisecond; ; pause *= 2 {
		if err := file.Close(); !hdfs.IsErrReplicating(err) || pause > s.cluster.link.Timeout || !pipeline.Sleep(ctx, pause) {
			return err
		}
	}
}
