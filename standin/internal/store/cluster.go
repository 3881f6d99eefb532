// Package store holds the state of the stand-in: databases, tables,
// transactions and their labels, and the faults that tests ask for.
package store

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Errorf returns an error in the words of a Doris frontend.
func Errorf(format string, args ...any) error {
	return fmt.Errorf("errCode = 2, detailMessage = "+format, args...)
}

// Limits are the cluster settings that a client can run into.
type Limits struct {
	Labels       int           // finished labels remembered in a database
	Transactions int           // open transactions in a database
	Versions     int           // unmerged versions of a table
	CompactAfter time.Duration // the age at which a version is merged
	BodyBytes    int64         // the size of one Stream Load
}

// Cluster is one frontend with one backend.
type Cluster struct {
	Limits Limits

	lastTxn atomic.Int64

	mu        sync.Mutex
	databases map[string]*Database
	controls  map[string]*Controls
}

// NewCluster returns a cluster without databases.
func NewCluster(limits Limits) *Cluster {
	return &Cluster{Limits: limits, databases: map[string]*Database{}, controls: map[string]*Controls{}}
}

// Controls returns the test controls of a database, which need not exist.
func (c *Cluster) Controls(database string) *Controls {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.controls[database] == nil {
		c.controls[database] = newControls()
	}
	return c.controls[database]
}

// CreateDatabase reports false if the database exists already.
func (c *Cluster) CreateDatabase(name string) bool {
	controls := c.Controls(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.databases[name] != nil {
		return false
	}
	c.databases[name] = &Database{Name: name, Controls: controls, cluster: c, tables: Snapshot{}, labels: map[string]*Txn{}}
	return true
}

// DropDatabase reports false if there is no such database.
func (c *Cluster) DropDatabase(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, found := c.databases[name]
	delete(c.databases, name)
	return found
}

// Database returns a database by its exact name.
func (c *Cluster) Database(name string) (*Database, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if db := c.databases[name]; db != nil {
		return db, nil
	}
	return nil, Errorf("Database [%s] does not exist.", name)
}

// Databases returns all databases.
func (c *Cluster) Databases() []*Database {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.databases))
}

// Snapshot is the visible tables of a database at one moment. It never changes.
type Snapshot map[string]*Version

// Database holds tables and the labels of the transactions on them.
type Database struct {
	Name     string
	Controls *Controls
	cluster  *Cluster

	mu          sync.Mutex
	tables      Snapshot
	labels      map[string]*Txn
	open        int
	unpublished []*Txn // committed and not yet visible, oldest first
	finished    []*Txn // visible or aborted, oldest first
}

// Snapshot returns what is visible now.
func (db *Database) Snapshot() Snapshot {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.publishDue()
	return db.tables
}

// Table returns a table by its exact name.
func (db *Database) Table(name string) (*Table, error) {
	if version := db.Snapshot()[name]; version != nil {
		return version.Table, nil
	}
	return nil, NoTable(db.Name, name)
}

// NoTable returns the error for a table that is not there.
func NoTable(database, table string) error {
	return Errorf("Table [%s] does not exist in database [%s].", table, database)
}

// CreateTable reports false if the table exists already.
func (db *Database) CreateTable(name string, schema *Schema) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.tables[name] != nil {
		return false
	}
	table := newTable(name, schema)
	none := table.rows.Copy()
	db.show(&Version{Table: table, visible: none, previous: none})
	return true
}

// DropTable reports false if there is no such table.
func (db *Database) DropTable(name string) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	_, found := db.tables[name]
	db.tables = maps.Clone(db.tables)
	delete(db.tables, name)
	return found
}

func (db *Database) show(version *Version) {
	db.tables = maps.Clone(db.tables)
	db.tables[version.Name] = version
}

// holds reports whether a table has not been dropped.
func (db *Database) holds(table *Table) bool {
	version := db.tables[table.Name]
	return version != nil && version.Table == table
}
