package doris

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strconv"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
)

// session sends statements about one store's tables, in one workload group.
type session struct {
	*Cluster
	*workload
	prefix string
	canCut bool // its caller splits work that is too large
}

func (s session) cutting() session {
	s.canCut = true
	return s
}

// row is valid during its visit. A cell that is not what was asked for sticks in err.
type row struct {
	cells []sql.RawBytes
	names []string
	err   error
}

func (r *row) text(i int) string { return string(unescape(r.cells[i])) }

// number is 0 for NULL.
func (r *row) number(i int) uint64 {
	if r.cells[i] == nil {
		return 0
	}
	n, err := strconv.ParseUint(string(r.cells[i]), 10, 63)
	r.err = cmp.Or(r.err, err)
	return n
}

func (r *row) loadID(i int) detail.LoadID { return detail.LoadID(r.number(i)) }

func (r *row) order(i int) roster.Order {
	order, ok := parseOrder(r.cells[i])
	if !ok {
		r.err = fmt.Errorf("%q is not an order", r.cells[i])
	}
	return order
}

func (r *row) clone() *row {
	own := &row{cells: make([]sql.RawBytes, len(r.cells))}
	for i, cell := range r.cells {
		own.cells[i] = bytes.Clone(cell)
	}
	return own
}

// trace names a statement to every front end, as a connection's id would not.
type trace string

func newTrace() trace { return trace("roster_" + rand.Text()) }

func (t trace) hint() string { return `/*+ SET_VAR(session_context="trace_id:` + string(t) + `") */` }

var errSilent = errors.New("no answer")

// traced runs a statement that can be cancelled on the server. The driver only
// closes its socket, and Doris would run on.
func (s session) traced(ctx context.Context, st statement, label string, run func(ctx context.Context, text string, args []any) error) error {
	trace := newTrace()
	text, args, err := st.render(scope{s.address.Database, s.prefix, label, trace.hint()})
	if err != nil {
		return err
	}
	// The server's own time-out comes first. This one is for a server that has gone silent.
	limit := s.address.Timeout + s.address.Patience
	if label != "" {
		limit = s.insertLimit + s.address.Patience
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errSilent)
	defer cancel()
	if err = run(ctx, text, args); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		s.kill(ctx, trace)
		err = context.Cause(ctx)
	}
	if errors.Is(err, errSilent) {
		return s.failed(st.name, err)
	}
	return err
}

// kill may fail: the statement may have ended, and else its time-out ends it.
func (s session) kill(ctx context.Context, trace trace) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
	defer cancel()
	text, _, _ := statement{"kill", trace}.render(scope{})
	_, _ = s.db.ExecContext(ctx, text)
}

func (s session) failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", s.address, doing, remote(err, s.canCut))
}

// stream is one attempt at a query. Rows that came before an error prove nothing
// about the rest.
func (s session) stream(ctx context.Context, st statement, visit func(*row) error) error {
	// Closing the rows would read all that are left, so a visit that fails cancels.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	return s.traced(ctx, st, "", func(ctx context.Context, text string, args []any) error {
		rows, err := s.db.QueryContext(ctx, text, args...)
		if err != nil {
			return s.failed("reading "+st.name, err)
		}
		defer rows.Close()
		var r row
		r.names, err = rows.Columns()
		r.cells = make([]sql.RawBytes, len(r.names))
		into := make([]any, len(r.cells))
		for i := range into {
			into[i] = &r.cells[i]
		}
		for err == nil && rows.Next() {
			if err = rows.Scan(into...); err != nil {
				break
			}
			if failure := cmp.Or(visit(&r), s.checked(st, &r)); failure != nil {
				cancel(failure)
				return failure
			}
		}
		return s.failed("reading "+st.name, cmp.Or(err, rows.Err()))
	})
}

func (s session) checked(st statement, r *row) error {
	if r.err != nil {
		return roster.Corruptf("%s: reading %s: %w", s.address, st.name, r.err)
	}
	return nil
}

// each visits a small result, once all of it has come.
func (s session) each(ctx context.Context, st statement, visit func(*row) error) error {
	var rows []*row
	err := s.persist(ctx, func() error {
		rows = rows[:0]
		return s.stream(ctx, st, func(r *row) error {
			rows = append(rows, r.clone())
			return nil
		})
	})
	for i := 0; i < len(rows) && err == nil; i++ {
		err = cmp.Or(visit(rows[i]), s.checked(st, rows[i]))
	}
	return err
}

// column returns the first cell of each row of a small result.
func column[T any](ctx context.Context, s session, st statement, read func(*row, int) T) (cells []T, err error) {
	err = s.each(ctx, st, func(r *row) error {
		cells = append(cells, read(r, 0))
		return nil
	})
	return cells, err
}

// byID visits a result of any size that ascends by its first column, an id's rows
// at a time. After a failure it asks again from the first id not yet visited.
func (s session) byID(ctx context.Context, from uint64, ask func(from uint64) statement, visit func(id uint64, rows []*row) error) error {
	for {
		var stalled bool
		err := s.persist(ctx, func() error {
			start, st := from, ask(from)
			var rows []*row
			flush := func() (err error) {
				if len(rows) > 0 {
					err = visit(rows[0].number(0), rows)
				}
				for _, r := range rows {
					err = cmp.Or(err, s.checked(st, r))
				}
				if rows = rows[:0]; err != nil {
					return callerError{err}
				}
				return nil
			}
			err := s.stream(ctx, st, func(r *row) (err error) {
				if len(rows) > 0 && !bytes.Equal(r.cells[0], rows[0].cells[0]) {
					err, from = flush(), r.number(0)
				}
				rows = append(rows, r.clone())
				return err
			})
			if err == nil {
				return flush()
			}
			if stalled = from > start && mayPass(err); stalled {
				return nil // headway renews the patience
			}
			return err
		})
		if err != nil || !stalled {
			return err
		}
	}
}

// exec runs a statement that may be repeated, and whose effect nobody waits for.
func (s session) exec(ctx context.Context, st statement) error {
	return s.persist(ctx, func() error { return s.execOnce(ctx, st, "") })
}

func (s session) execOnce(ctx context.Context, st statement, label string) error {
	return s.traced(ctx, st, label, func(ctx context.Context, text string, args []any) error {
		_, err := s.db.ExecContext(ctx, text, args...)
		return s.failed(st.name, err)
	})
}

// bounded runs work that reads member rows, once it is its turn.
func (s session) bounded(ctx context.Context, work func() error) error {
	if err := s.heavy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.heavy.Release(1)
	return work()
}
