package store

import (
	"slices"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/roster/roster/standin/internal/value"
)

// Row is one row of a table.
type Row struct {
	Values []any
	// Deleted is the delete sign. In a write to a duplicate table it removes the equal rows.
	Deleted bool
	serial  int64 // tells equal rows apart
}

type rowTree = btree.BTreeG[Row]

// Table is the writing side of a table. Readers use a Version.
type Table struct {
	Name   string
	Schema *Schema

	mu     sync.Mutex // taken before the database's
	rows   *rowTree   // all that is committed, visible or not
	serial int64
	recent []rowset // the commits that compaction has not merged yet
}

// rowset is what compaction needs to know of a commit.
type rowset struct {
	committed   time.Time
	deleteSigns []Row
}

func newTable(name string, schema *Schema) *Table {
	less := func(a, b Row) bool { return compareValues(a.Values, b.Values, schema.keys) < 0 }
	if !schema.Unique {
		less = func(a, b Row) bool {
			order := compareValues(a.Values, b.Values, len(schema.Columns))
			return order < 0 || order == 0 && a.serial < b.serial
		}
	}
	return &Table{Name: name, Schema: schema, rows: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

// afterAll, as the last value of a seek key, sorts after every value.
type afterAll struct{}

// compareValues compares the first n values. A shorter seek key sorts first.
func compareValues(a, b []any, n int) int {
	for i := range min(n, len(a), len(b)) {
		if _, ok := a[i].(afterAll); ok {
			return 1
		}
		if _, ok := b[i].(afterAll); ok {
			return -1
		}
		if order := value.Compare(a[i], b[i]); order != 0 {
			return order
		}
	}
	return min(n, len(a)) - min(n, len(b))
}

// apply adds one version to the table.
func (t *Table) apply(rows []Row) {
	set := rowset{committed: time.Now()}
	var hint btree.PathHint
	for _, row := range rows {
		t.serial++
		row.serial = t.serial
		if row.Deleted && !t.Schema.Unique {
			t.removeEqual(row.Values)
			continue
		}
		old, replaced := t.rows.SetHint(row, &hint)
		if seq := t.Schema.sequence; replaced && seq >= 0 && value.Compare(old.Values[seq], row.Values[seq]) > 0 {
			t.rows.SetHint(old, &hint)
		} else if row.Deleted {
			set.deleteSigns = append(set.deleteSigns, row)
		}
	}
	t.recent = append(t.recent, set)
}

func (t *Table) removeEqual(values []any) {
	var equal []Row
	t.rows.Ascend(Row{Values: values}, func(row Row) bool {
		same := compareValues(row.Values, values, len(values)) == 0
		if same {
			equal = append(equal, row)
		}
		return same
	})
	for _, row := range equal {
		t.rows.Delete(row)
	}
}

// compact merges the versions committed before a time. Their delete signs go,
// so that a late older row can bring its key back.
func (t *Table) compact(before time.Time) {
	for len(t.recent) > 0 && t.recent[0].committed.Before(before) {
		for _, sign := range t.recent[0].deleteSigns {
			if current, ok := t.rows.Get(sign); ok && current.serial == sign.serial {
				t.rows.Delete(sign)
			}
		}
		t.recent[0] = rowset{}
		t.recent = t.recent[1:]
	}
}

// Version is a table at one moment. It never changes.
type Version struct {
	*Table
	visible  *rowTree
	previous *rowTree // what a lagging frontend shows
}

// NewVersion returns a table of the given rows that belongs to no database.
func NewVersion(name string, columns []Column, rows []Row) *Version {
	t := newTable(name, &Schema{Columns: columns, sequence: -1})
	t.apply(rows)
	return &Version{Table: t, visible: t.rows, previous: t.rows}
}

// Lagging returns the table as it was one commit earlier.
func (v *Version) Lagging() *Version {
	return &Version{Table: v.Table, visible: v.previous, previous: v.previous}
}

// Bounds gives, by column position, the only values that a reader wants.
type Bounds map[int]value.Ranges

// Scan calls visit with each row within bounds, in key order, until it returns
// false. It seeks by the leading key columns that are bounded, and returns the
// number of rows that it had to read within them.
func (v *Version) Scan(bounds Bounds, visit func(values []any) bool) (read int) {
	leading := v.leading(bounds)
	var others []func([]any) bool
	for column, ranges := range bounds {
		if column >= len(leading) {
			others = append(others, func(values []any) bool { return ranges.Has(values[column]) })
		}
	}
	cursor := v.visible.Iter()
	defer cursor.Release()
	for more := cursor.First(); more; {
		row := cursor.Item()
		if key := nextCandidate(row.Values, leading); key != nil {
			more = cursor.Seek(Row{Values: key})
			continue
		}
		read++
		refuses := func(accepts func([]any) bool) bool { return !accepts(row.Values) }
		if !row.Deleted && !slices.ContainsFunc(others, refuses) && !visit(row.Values) {
			break
		}
		more = cursor.Next()
	}
	return read
}

// Estimate counts, up to limit, the rows that a scan would read.
func (v *Version) Estimate(bounds Bounds, limit int) int {
	seekable := Bounds{}
	for column, ranges := range v.leading(bounds) {
		seekable[column] = ranges
	}
	if len(seekable) == 0 {
		return min(limit, v.visible.Len())
	}
	return v.Scan(seekable, func([]any) bool { limit--; return limit > 0 })
}

// leading returns the bounds of the key columns before the first that has none.
func (v *Version) leading(bounds Bounds) (leading []value.Ranges) {
	for column := range v.Schema.keys {
		ranges, ok := bounds[column]
		if !ok {
			break
		}
		leading = append(leading, ranges)
	}
	return leading
}

// nextCandidate returns the key to seek to, or nil if values is within bounds.
func nextCandidate(values []any, leading []value.Ranges) []any {
	for i, ranges := range leading {
		next, inside := ranges.Locate(values[i])
		switch {
		case inside:
		case values[i] == nil:
			return append(values[:i+1:i+1], afterAll{})
		case next == nil:
			return append(values[:i:i], afterAll{})
		default:
			return append(values[:i:i], next)
		}
	}
	return nil
}
