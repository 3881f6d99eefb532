// Package pipeline runs tasks in parallel and takes their results in order.
package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/panjf2000/ants/v2"
)

// DefaultWorkers is one per core, up to eight. More would each add memory, and
// wait for the one goroutine that takes their results.
func DefaultWorkers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Job is tasks 0 to Tasks-1. W is a worker's scratch space and R a task's
// result; both are reused, so memory follows Workers and not Tasks.
type Job[W, R any] struct {
	Tasks   int
	Workers int
	// Work runs on the pool. No other task has its scratch or result meanwhile.
	Work func(ctx context.Context, task int, scratch *W, result *R) error
	// Take runs on the caller's goroutine, in task order.
	Take func(task int, result *R) error
	// Spares, if set, keeps that memory from one job to the next.
	Spares *Spares[W, R]
}

// Spares is memory for jobs that come often. The zero value is ready.
type Spares[W, R any] struct {
	scratches Pool[W]
	results   Pool[R]
}

// Pool is a sync.Pool of one type. The zero value is ready.
type Pool[T any] struct{ pool sync.Pool }

// Get returns a value that was put, or else a zero one.
func (p *Pool[T]) Get() *T {
	if value, ok := p.pool.Get().(*T); ok {
		return value
	}
	return new(T)
}

// Put offers a value that is no longer used.
func (p *Pool[T]) Put(value *T) { p.pool.Put(value) }

// Run returns the first error, once every task that started has ended.
func (j Job[W, R]) Run(ctx context.Context) error {
	workers := max(1, min(j.Workers, j.Tasks))
	pool, err := ants.NewPool(workers, ants.WithDisablePurge(true))
	if err != nil {
		return err
	}
	defer pool.Release()

	spares := cmp.Or(j.Spares, new(Spares[W, R]))
	type slot struct {
		result *R
		done   chan error
	}
	// Spare slots let workers run on while an earlier task is slow or being taken.
	slots := make([]slot, max(1, min(3*workers, j.Tasks)))
	free := make(chan struct{}, len(slots))
	for i := range slots {
		slots[i] = slot{spares.results.Get(), make(chan error, 1)}
		defer spares.results.Put(slots[i].result)
		free <- struct{}{}
	}
	scratches := make(chan *W, workers)
	for range workers {
		scratch := spares.scratches.Get()
		defer spares.scratches.Put(scratch)
		scratches <- scratch
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() {
		for task := range j.Tasks {
			select {
			case <-free:
			case <-ctx.Done():
				return
			}
			s := &slots[task%len(slots)]
			running.Add(1)
			err := pool.Submit(func() {
				defer running.Done()
				scratch := <-scratches
				s.done <- Guard(func() error { return j.Work(ctx, task, scratch, s.result) })
				scratches <- scratch
			})
			if err != nil {
				running.Done()
				s.done <- err
				return
			}
		}
	})
	for task := range j.Tasks {
		s := &slots[task%len(slots)]
		select {
		case err = <-s.done:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err == nil {
			err = j.Take(task, s.result)
		}
		if err != nil {
			return err
		}
		free <- struct{}{}
	}
	return nil
}

// Guard turns a panic into an error. ants swallows panics, and a lost task
// must not look done.
func Guard(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	return f()
}
