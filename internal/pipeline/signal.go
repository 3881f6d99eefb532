package pipeline

import (
	"context"
	"sync"
	"time"
)

// Signal wakes all who wait for something to change. The zero value is ready.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Raise closes. Take it before looking at
// the thing, or a change in between is missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Raise announces a change.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until waits until done is true, asking again after each change.
func (s *Signal) Until(ctx context.Context, done func() bool) error {
	for {
		next := s.Next()
		if done() {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// UntilDue waits for the time that due returns, asking again after each change.
// The zero time is never.
func (s *Signal) UntilDue(ctx context.Context, due func() time.Time) error {
	for ctx.Err() == nil {
		next, at := s.Next(), due()
		var expired <-chan time.Time
		if !at.IsZero() {
			if time.Until(at) <= 0 {
				break
			}
			expired = time.After(time.Until(at))
		}
		select {
		case <-next:
		case <-expired:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
