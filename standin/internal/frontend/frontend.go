// Package frontend is the MySQL side of the stand-in: sessions and their statements.
package frontend

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/roster/roster/standin/internal/dialect"
	"github.com/roster/roster/standin/internal/query"
	"github.com/roster/roster/standin/internal/store"
	"github.com/roster/roster/standin/internal/wire"
)

var (
	errKilled  = errors.New("cancel query by user from 127.0.0.1")
	errTimeout = errors.New("(127.0.0.1)[TIMEOUT]query timeout")
)

// Frontend holds what all sessions share.
type Frontend struct {
	cluster        *store.Cluster
	engine         *query.Engine
	user, password string

	mu      sync.Mutex
	groups  []string
	running map[int]runningQuery // by connection
}

type runningQuery struct {
	traceID string
	cancel  context.CancelCauseFunc
}

// New returns a frontend with one user.
func New(cluster *store.Cluster, release query.Release, user, password string) *Frontend {
	return &Frontend{
		cluster: cluster, engine: query.NewEngine(cluster, release), user: user, password: password,
		groups: []string{"normal"}, running: map[int]runningQuery{},
	}
}

// Serve answers clients until the listener is closed. It then waits for their
// sessions, which end with ctx.
func (f *Frontend) Serve(ctx context.Context, listener net.Listener) error {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for id := 1; ; id++ {
		socket, err := listener.Accept()
		if err != nil {
			return err
		}
		sessions.Go(func() {
			defer socket.Close()
			defer context.AfterFunc(ctx, func() { socket.Close() })()
			if conn, err := wire.Accept(socket, uint32(id), f.user, f.password); err == nil {
				s := &session{Frontend: f, id: id, queries: f.engine.NewSession(), variables: defaultVariables()}
				conn.Serve(func(text string) wire.Reply { return s.execute(ctx, text) })
			}
		})
	}
}

// track lets KILL find a connection's query until done is called.
func (f *Frontend) track(ctx context.Context, connection int, traceID string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running[connection] = runningQuery{traceID, cancel}
	return ctx, func() {
		cancel(nil)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.running, connection)
	}
}

func (f *Frontend) kill(target dialect.Kill) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for connection, q := range f.running {
		if connection == target.Connection || target.TraceID != "" && q.traceID == target.TraceID {
			q.cancel(errKilled)
			return nil
		}
	}
	if target.TraceID == "" {
		return store.Errorf("Unknown thread id: %d", target.Connection)
	}
	return store.Errorf("Unknown query id: %s", target.TraceID)
}

func (f *Frontend) createGroup(create dialect.CreateWorkloadGroup) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.groups, create.Name) {
		f.groups = append(f.groups, create.Name)
	} else if !create.IfNotExists {
		return fmt.Errorf("workload group %s already exist", create.Name)
	}
	return nil
}

func (f *Frontend) checkGroup(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if name != "" && !slices.Contains(f.groups, name) {
		return store.Errorf("Workload Group %s does not exist", name)
	}
	return nil
}

func (f *Frontend) showGroups() wire.Reply {
	f.mu.Lock()
	defer f.mu.Unlock()
	reply := wire.Reply{Columns: []wire.Column{{Name: "Id"}, {Name: "Name"}, {Name: "max_concurrency"}, {Name: "max_queue_size"}, {Name: "queue_timeout"}}}
	for i, name := range f.groups {
		reply.Rows = append(reply.Rows, wire.EncodeRow([]any{int64(i + 1), name, "2147483647", "0", "0"}))
	}
	return reply
}
