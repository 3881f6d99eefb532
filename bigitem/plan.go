// Package bigitem turns pre-counts into a plan: big items are cut into
// segments that run in parallel, and small ones are packed together.
package bigitem

import "github.com/roster/roster"

// Limits bound one task.
type Limits struct {
	Items int    // items in a micro-batch
	Rows  uint64 // rows in a micro-batch or a segment
}

// DefaultLimits keep a task's rows within a core's share of the cache.
func DefaultLimits() Limits { return Limits{Items: 1000, Rows: 128 << 10} }

// Task is a micro-batch of items, or a segment of one.
type Task struct {
	Span  roster.Span `json:"span"`
	Items int         `json:"items"`
	Rows  uint64      `json:"rows"` // by the pre-counts
}

// Planner builds a plan from pre-counts given in key order.
//
// Counts are hints. The tasks tile the whole key space whatever the counts
// say, so a stale one may unbalance a plan and never loses a member.
type Planner struct {
	limits Limits
	tasks  []Task
	open   Task

	item     uint64
	itemRows uint64
	ranges   []counted // of the item being read
}

type counted struct {
	start roster.Key
	rows  uint64
}

// NewPlanner returns a planner with no counts yet.
func NewPlanner(limits Limits) *Planner { return &Planner{limits: limits} }

// Add counts the rows of a member range that begins at start.
func (p *Planner) Add(start roster.Key, rows uint64) {
	if start.Item != p.item {
		p.placeItem()
	}
	p.item, p.itemRows = start.Item, p.itemRows+rows
	p.ranges = append(p.ranges, counted{start, rows})
}

// Tasks ends the plan. It has at least one task.
func (p *Planner) Tasks() []Task {
	p.placeItem()
	p.cut(roster.Everything().To)
	return p.tasks
}

func (p *Planner) placeItem() {
	if len(p.ranges) == 0 {
		return
	}
	if p.open.Items > 0 && (p.open.Items >= p.limits.Items || p.open.Rows+p.itemRows > p.limits.Rows) {
		p.cut(roster.Key{Item: p.item})
	}
	for _, r := range p.ranges {
		if p.open.Rows > 0 && p.open.Rows+r.rows > p.limits.Rows {
			p.open.Items++
			p.cut(r.start)
		}
		p.open.Rows += r.rows
	}
	p.open.Items++
	p.ranges, p.itemRows = p.ranges[:0], 0
}

// cut ends the open task before key. Counts out of order make no cut.
func (p *Planner) cut(key roster.Key) {
	if p.open.Span.From.Less(key) {
		p.open.Span.To = key
		p.tasks = append(p.tasks, p.open)
		p.open = Task{Span: roster.Span{From: key}}
	}
}
