package pipeline

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Sleep waits, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Backoff returns the pauses between attempts: from 0.1 s, doubling to 5 s.
func Backoff() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, MaxInterval: 5 * time.Second, RandomizationFactor: 0.2}
}
