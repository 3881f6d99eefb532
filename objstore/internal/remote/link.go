// Package remote is what the stores on servers share: time-outs, retries and buffered reads.
package remote

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/internal/pipeline"
	"github.com/roster/roster/objstore"
)

// Link is the way to one cluster or bucket.
type Link struct {
	objstore.Patience
	reached atomic.Bool
	buffers *buffers
}

// NewLink fills in the defaults.
func NewLink(p objstore.Patience) *Link {
	p.Timeout, p.Retry = cmp.Or(p.Timeout, 20*time.Second), cmp.Or(p.Retry, time.Minute)
	return &Link{Patience: p, buffers: newBuffers()}
}

// Dial returns a connection that fails once it has been silent for the time-out.
// A deadline for a whole call would have to know its size.
func (l *Link) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: l.Timeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	l.reached.Store(true)
	return watchedConn{conn, l.Timeout}, nil
}

type watchedConn struct {
	net.Conn
	timeout time.Duration
}

// extend also moves the deadline of a read that is already waiting for a reply.
func (c watchedConn) extend() { _ = c.Conn.SetDeadline(time.Now().Add(c.timeout)) }

func (c watchedConn) Read(p []byte) (int, error) {
	c.extend()
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	c.extend()
	return c.Conn.Write(p)
}

// SetDeadline keeps a library from clearing the deadline.
func (watchedConn) SetDeadline(time.Time) error { return nil }

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks a failure that another attempt would meet too.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

// IsFinal reports whether an error is an answer, as against an outage.
func IsFinal(err error) bool {
	return errors.As(err, new(finalError)) || errors.Is(err, roster.ErrInput) ||
		errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission)
}

// Do repeats an attempt through an outage, and names the call in its error. An address
// that has never taken a connection is more likely mistyped, and fails at once.
func (l *Link) Do(ctx context.Context, op, url string, attempt func() error) error {
	pauses, giveUp := pipeline.Backoff(), time.Now().Add(l.Retry)
	err := ctx.Err()
	for again := err == nil; again; {
		if err = attempt(); err == nil {
			return nil
		}
		if again = !IsFinal(err) && l.reached.Load() && time.Now().Before(giveUp); again && !pipeline.Sleep(ctx, pauses.NextBackOff()) {
			again, err = false, ctx.Err()
		}
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok && err.Error() == inner.Error() && !errors.As(err, new(finalError)) {
		err = inner.Err // its path lacks the server
	}
	return &fs.PathError{Op: op, Path: url, Err: err}
}

// Place is a path on a server.
type Place struct {
	Server string // scheme://host
	Root   string
}

// Abs returns a path below the place from the server's root, with a leading slash.
func (p Place) Abs(name string) string { return path.Join("/", p.Root, name) }

// URL names a path below the place.
func (p Place) URL(name string) string { return p.Server + p.Abs(name) }

func (p Place) String() string { return strings.TrimSuffix(p.URL(""), "/") }

// Names makes a List of a ReadDir.
func Names(entries []objstore.Entry, err error) (names []string, _ error) {
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, err
}
