package store

import (
	"math/rand/v2"
	"sync"
)

// Faults is what a test wants to go wrong in one database. A float is a
// probability for each write or query.
type Faults struct {
	Seed             uint64  `json:"seed"`
	DelayVisibility  float64 `json:"delay_visibility"`
	DelayMillis      int     `json:"delay_ms"`
	LoseReply        float64 `json:"lose_reply"`
	FalseFail        float64 `json:"false_fail"`
	ForgetLabels     float64 `json:"forget_labels"`
	TooManyVersions  float64 `json:"too_many_versions"`
	CutResult        float64 `json:"cut_result"`
	QueueFull        float64 `json:"queue_full"`
	MaxBitmapMembers int64   `json:"max_bitmap_members"`
	LagReads         bool    `json:"lag_reads"`
	RefuseTable      string  `json:"refuse_table"`
}

// Entry is one statement or load in the log of a database.
type Entry struct {
	SQL           string         `json:"sql,omitempty"`
	WorkloadGroup string         `json:"workload_group,omitempty"`
	Table         string         `json:"table,omitempty"`
	Label         string         `json:"label,omitempty"`
	Rows          int            `json:"rows"`
	Bytes         int64          `json:"bytes"`
	Scanned       map[string]int `json:"scanned,omitempty"`
	Compress      string         `json:"compress,omitempty"`
	Status        string         `json:"status,omitempty"`
	Killed        bool           `json:"killed,omitempty"`
	Error         string         `json:"error,omitempty"`
}

// The log drops its oldest entries beyond either bound.
const (
	maxLogEntries  = 20000
	maxLogSQLBytes = 16 << 20
)

// Controls holds the faults and the log of one database.
type Controls struct {
	mu       sync.Mutex
	faults   Faults
	dice     *rand.Rand
	log      []Entry
	sqlBytes int
}

func newControls() *Controls {
	c := &Controls{}
	c.SetFaults(Faults{})
	return c
}

// SetFaults replaces the faults.
func (c *Controls) SetFaults(faults Faults) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults, c.dice = faults, rand.New(rand.NewPCG(faults.Seed, 0))
}

// Faults returns the faults in force.
func (c *Controls) Faults() Faults {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.faults
}

// Strikes draws whether the fault with the chosen probability happens now.
func (c *Controls) Strikes(probability func(Faults) float64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := probability(c.faults)
	return p > 0 && c.dice.Float64() < p
}

// Record adds an entry to the log.
func (c *Controls) Record(entry Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log = append(c.log, entry)
	c.sqlBytes += len(entry.SQL)
	for len(c.log) > maxLogEntries || c.sqlBytes > maxLogSQLBytes {
		c.sqlBytes -= len(c.log[0].SQL)
		c.log = c.log[1:]
	}
}

// TakeLog returns the log and clears it.
func (c *Controls) TakeLog() []Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	log := append([]Entry{}, c.log...)
	c.log, c.sqlBytes = nil, 0
	return log
}
