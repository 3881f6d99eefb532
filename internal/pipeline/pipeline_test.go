package pipeline

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestResultsComeInOrder(t *testing.T) {
	next := 0
	err := Job[int, int]{
		Tasks: 200, Workers: 4,
		Work: func(_ context.Context, task int, _, result *int) error {
			time.Sleep(time.Duration(task*7%5) * 50 * time.Microsecond)
			*result = task
			return nil
		},
		Take: func(task int, result *int) error {
			if task != next || *result != task {
				t.Errorf("task %d gave %d, want %d", task, *result, next)
			}
			next++
			return nil
		},
	}.Run(t.Context())
	if err != nil || next != 200 {
		t.Fatalf("took %d: %v", next, err)
	}
}

func TestFailureEndsAllWork(t *testing.T) {
	for name, fail := range map[string]func() error{"broken": func() error { return errors.New("broken") }, "lost": func() error { panic("lost") }} {
		var running atomic.Int64
		err := Job[int, int]{
			Tasks: 100, Workers: 3,
			Work: func(_ context.Context, task int, _, _ *int) error {
				running.Add(1)
				defer running.Add(-1)
				if time.Sleep(time.Millisecond); task == 5 {
					return fail()
				}
				return nil
			},
			Take: func(task int, _ *int) error {
				if task >= 5 {
					t.Errorf("took task %d", task)
				}
				return nil
			},
		}.Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), name) || running.Load() != 0 {
			t.Errorf("got %v, with %d tasks running", err, running.Load())
		}
	}
}
