package store

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// State is the state of a transaction, as get_load_state names it.
type State string

// The states of a transaction.
const (
	Unknown   State = "UNKNOWN"
	Prepare   State = "PREPARE"
	Committed State = "COMMITTED"
	Visible   State = "VISIBLE"
	Aborted   State = "ABORTED"
)

var labelFormat = regexp.MustCompile(`^[-_A-Za-z0-9:]{1,128}$`)

// LabelUsedError says that a transaction that has not aborted holds the label.
type LabelUsedError struct {
	Label string
	Txn   int64
	State State
}

func (e *LabelUsedError) Error() string {
	return Errorf("Label [%s] has already been used, relate to txn [%d], status [%s].", e.Label, e.Txn, e.State).Error()
}

// Txn is one atomic write to one table.
type Txn struct {
	ID    int64
	Label string

	db    *Database
	table *Table
	// The database's mutex guards the rest.
	state     State
	rows      *rowTree // the table after the commit, until it is visible
	visibleAt time.Time
}

// Begin opens a transaction. It makes up a label if there is none.
func (db *Database) Begin(table *Table, label string) (*Txn, error) {
	if label == "" {
		label = "label_" + rand.Text()
	}
	if !labelFormat.MatchString(label) {
		return nil, Errorf("Label format error. regex: %s, label: %s", labelFormat, label)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.publishDue()
	if db.Controls.Strikes(func(f Faults) float64 { return f.ForgetLabels }) {
		db.keepLabels(0)
	}
	if holder := db.labels[label]; holder != nil && holder.state != Aborted {
		return nil, &LabelUsedError{label, holder.ID, holder.state}
	}
	if limit := db.cluster.Limits.Transactions; db.open >= limit {
		return nil, Errorf("current running txns on db %s is %d, larger than limit %d", db.Name, db.open, limit)
	}
	txn := &Txn{ID: db.cluster.lastTxn.Add(1), Label: label, db: db, table: table, state: Prepare}
	db.labels[label] = txn
	db.open++
	return txn, nil
}

// LabelState returns the state of the latest transaction under a label.
func (db *Database) LabelState(label string) State {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.publishDue()
	if txn := db.labels[label]; txn != nil {
		return txn.state
	}
	return Unknown
}

// Abort frees the label. It does nothing after a commit.
func (t *Txn) Abort() {
	t.db.mu.Lock()
	defer t.db.mu.Unlock()
	if t.state == Prepare {
		t.db.finish(t, Aborted)
	}
}

// Outcome is what became of a commit, and what the client must be told of it.
type Outcome struct {
	State     State // Committed or Visible
	LoseReply bool  // close the connection in place of a reply
	FalseFail error // report this although the rows are committed
}

// Commit writes all rows or, with an error, none.
func (t *Txn) Commit(rows []Row) (Outcome, error) {
	db, table, controls := t.db, t.table, t.db.Controls
	faults := controls.Faults()
	if faults.RefuseTable != "" && strings.HasSuffix(table.Name, faults.RefuseTable) {
		return Outcome{}, Errorf("Access denied; you need (at least one of) the (LOAD) privilege(s) on table '%s' for this operation", table.Name)
	}
	table.mu.Lock()
	defer table.mu.Unlock()
	if current, err := db.Table(table.Name); err != nil || current != table {
		return Outcome{}, NoTable(db.Name, table.Name)
	}
	limits := db.cluster.Limits
	table.compact(time.Now().Add(-limits.CompactAfter))
	if len(table.recent) >= limits.Versions || controls.Strikes(func(f Faults) float64 { return f.TooManyVersions }) {
		return Outcome{}, fmt.Errorf("[E-235]failed to init rowset builder. version count: %d, exceed limit: %d, table: %s, txn_id=%d, err=-235",
			limits.Versions+1, limits.Versions, table.Name, t.ID)
	}
	table.apply(rows)

	db.mu.Lock()
	defer db.mu.Unlock()
	t.state, t.rows = Committed, table.rows.Copy()
	if controls.Strikes(func(f Faults) float64 { return f.DelayVisibility }) {
		t.visibleAt = time.Now().Add(time.Duration(faults.DelayMillis) * time.Millisecond)
	}
	db.unpublished = append(db.unpublished, t)
	db.publishDue()
	outcome := Outcome{State: t.state, LoseReply: controls.Strikes(func(f Faults) float64 { return f.LoseReply })}
	if controls.Strikes(func(f Faults) float64 { return f.FalseFail }) {
		outcome.FalseFail = fmt.Errorf("[THRIFT_RPC_ERROR]failed to call frontend service to commit txn %d, reason: THRIFT_EAGAIN (timed out)", t.ID)
	}
	return outcome, nil
}

// publishDue makes commits visible, for each table in their order. Everything
// that can observe a commit calls it first, so no timer is needed.
func (db *Database) publishDue() {
	now := time.Now()
	var waiting []*Table
	db.unpublished = slices.DeleteFunc(db.unpublished, func(t *Txn) bool {
		if slices.Contains(waiting, t.table) {
			return false
		}
		if t.visibleAt.After(now) {
			waiting = append(waiting, t.table)
			return false
		}
		if db.holds(t.table) {
			db.show(&Version{Table: t.table, visible: t.rows, previous: db.tables[t.table.Name].visible})
		}
		db.finish(t, Visible)
		return true
	})
}

func (db *Database) finish(t *Txn, state State) {
	t.state, t.rows, t.table = state, nil, nil
	db.open--
	db.finished = append(db.finished, t)
	db.keepLabels(db.cluster.Limits.Labels)
}

// keepLabels forgets all but the newest n finished transactions.
func (db *Database) keepLabels(n int) {
	for ; len(db.finished) > n; db.finished = db.finished[1:] {
		if oldest := db.finished[0]; db.labels[oldest.Label] == oldest {
			delete(db.labels, oldest.Label)
		}
	}
}
