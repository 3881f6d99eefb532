package pipeline

import (
	"context"
	"time"
)

// courtesyTime is how long background work goes on before it asks again.
const courtesyTime = 2 * time.Millisecond

type courtesyKey struct{}

// WithCourtesy returns a context for background work, which calls pause now and
// then with the time that it has worked.
func WithCourtesy(ctx context.Context, pause func(context.Context, time.Duration)) context.Context {
	return context.WithValue(ctx, courtesyKey{}, pause)
}

// Courtesy returns what one goroutine calls between small steps of its work.
func Courtesy(ctx context.Context) (step func()) {
	pause, ok := ctx.Value(courtesyKey{}).(func(context.Context, time.Duration))
	if !ok {
		return func() {}
	}
	start := time.Now()
	return func() {
		if worked := time.Since(start); worked >= courtesyTime {
			pause(ctx, worked)
			start = time.Now()
		}
	}
}
