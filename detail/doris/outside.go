package doris

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// File is one that Doris reads by itself, through a table function such as hdfs or s3.
type File struct {
	Function   string
	Properties map[string]string
	// IsList says which columns are arrays. The protocol gives those as text.
	IsList func(column string) bool
}

// Keys returns the properties' names in order.
func (f File) Keys() []string { return slices.Sorted(maps.Keys(f.Properties)) }

var secretKey = regexp.MustCompile(`(?i)secret|token|password|access_key`)

// hide keeps the keys in a statement from an error that quotes it.
func (f File) hide(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for key, value := range f.Properties {
		if secretKey.MatchString(key) && value != "" {
			text = strings.ReplaceAll(text, value, "***")
		}
	}
	return errors.New(text)
}

// ReadFile gives a file's rows as JSON Lines, so that they are checked and
// accounted for like any others. A failure on the way is not tried again, as the
// rows have no order to go on from.
func (c *Cluster) ReadFile(ctx context.Context, f File) io.ReadCloser {
	return session{Cluster: c, workload: c.rebuild}.asLines(ctx, statement{"outside file", f}, f)
}

func (s session) asLines(ctx context.Context, st statement, f File) io.ReadCloser {
	in, out := io.Pipe()
	ctx, cancel := context.WithCancel(ctx)
	lines := &queryLines{PipeReader: in, cancel: cancel}
	lines.running.Go(func() {
		buffered := bufio.NewWriterSize(out, 64<<10)
		encoder, fields := json.NewEncoder(buffered), map[string]any{}
		err := s.stream(ctx, st, func(r *row) error {
			for i, name := range r.names {
				if fields[name] = string(r.cells[i]); r.cells[i] == nil {
					fields[name] = nil
				} else if f.IsList(name) && json.Valid(r.cells[i]) {
					fields[name] = json.RawMessage(r.cells[i])
				}
			}
			return encoder.Encode(fields)
		})
		if err == nil {
			err = buffered.Flush()
		}
		out.CloseWithError(f.hide(err))
	})
	return lines
}

type queryLines struct {
	*io.PipeReader
	cancel  func()
	running sync.WaitGroup
}

func (l *queryLines) Close() error {
	defer l.running.Wait()
	l.cancel()
	return l.PipeReader.Close()
}
