package frontend

import (
	"context"
	"errors"
	"strings"

	"github.com/roster/roster/standin/internal/dialect"
	"github.com/roster/roster/standin/internal/query"
	"github.com/roster/roster/standin/internal/store"
	"github.com/roster/roster/standin/internal/wire"
)

// session is one connection.
type session struct {
	*Frontend
	id        int
	queries   *query.Session
	variables variables
}

// execution is one statement of a session.
type execution struct {
	*session
	settings  variables // the session's, and those of the hints
	statement *query.Statement
	entry     store.Entry
}

func (s *session) execute(ctx context.Context, text string) wire.Reply {
	e := &execution{session: s, statement: s.queries.NewStatement(), entry: store.Entry{SQL: text}}
	reply, err := e.run(ctx, text)
	e.entry.Rows, e.entry.Scanned = len(reply.Rows)+reply.Affected, e.statement.Scanned()
	for _, row := range reply.Rows {
		e.entry.Bytes += int64(len(row))
	}
	if err != nil {
		if reply.Err = err; !strings.HasPrefix(err.Error(), "errCode") {
			reply.Err = store.Errorf("%w", err)
		}
		e.entry.Error, e.entry.Killed = reply.Err.Error(), errors.Is(err, errKilled)
	}
	for _, db := range e.statement.Databases() {
		db.Controls.Record(e.entry)
	}
	return reply
}

func (e *execution) run(ctx context.Context, text string) (reply wire.Reply, err error) {
	parsed, hinted, err := dialect.Parse(text, e.variables.get)
	if err != nil {
		return reply, err
	}
	if e.settings, err = e.variables.with(hinted); err != nil {
		return reply, err
	}
	e.entry.WorkloadGroup = e.settings["workload_group"]
	e.statement.StrongReads = e.settings.isOn("enable_strong_consistency_read")
	e.statement.BinaryBitmaps = e.settings.isOn("return_object_data_as_binary")
	switch parsed := parsed.(type) {
	case dialect.Select:
		return e.answer(ctx, parsed)
	case dialect.Insert:
		return e.insert(ctx, parsed)
	case dialect.Delete:
		return e.delete(ctx, parsed)
	case dialect.Set:
		var changed variables
		if changed, err = e.variables.with(parsed.Variables); err == nil {
			e.variables = changed
		}
	case dialect.Kill:
		err = e.kill(parsed)
	case dialect.Create:
		err = e.create(parsed)
	case dialect.Drop:
		err = e.drop(parsed)
	case dialect.CreateWorkloadGroup:
		err = e.createGroup(parsed)
	case dialect.ShowWorkloadGroups:
		reply = e.showGroups()
	}
	return reply, err
}

// read runs a query in its workload group, until it is killed or the named time-out passes.
func (e *execution) read(ctx context.Context, text, timeout string) (query.Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, e.settings.seconds(timeout), errTimeout)
	defer cancel()
	ctx, done := e.track(ctx, e.id, e.settings.traceID())
	defer done()
	result, err := e.statement.Select(ctx, text)
	switch {
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	case e.strikes(func(f store.Faults) float64 { return f.QueueFull }):
		return result, errors.New("query waiting queue is full, queue length=0")
	case err != nil:
		return result, err
	}
	// Last, because only a query that has run is known to its databases' logs.
	return result, e.checkGroup(e.settings["workload_group"])
}

// strikes draws a fault in each database that the statement has named.
func (e *execution) strikes(probability func(store.Faults) float64) bool {
	for _, db := range e.statement.Databases() {
		if db.Controls.Strikes(probability) {
			return true
		}
	}
	return false
}

func (e *execution) answer(ctx context.Context, s dialect.Select) (reply wire.Reply, err error) {
	result, err := e.read(ctx, s.Query, "query_timeout")
	if err != nil {
		return reply, err
	}
	if e.strikes(func(f store.Faults) float64 { return f.CutResult }) {
		result.Rows = result.Rows[:len(result.Rows)/2]
		err = errors.New("RpcException, msg: send fragments failed. io.grpc.StatusRuntimeException: UNAVAILABLE: io exception, host: 127.0.0.1")
	}
	for _, column := range result.Columns {
		reply.Columns = append(reply.Columns, wire.Column(column))
	}
	for _, row := range result.Rows {
		reply.Rows = append(reply.Rows, wire.EncodeRow(row))
	}
	return reply, err
}
