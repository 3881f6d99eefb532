package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
)

// Latest as a value picks the highest partition that is finished.
const Latest = "latest"

// DefaultSettle is how long a partition with no _SUCCESS must stay unchanged.
const DefaultSettle = 5 * time.Minute

// markerSlack allows for a copy that wrote a partition's _SUCCESS just before its files.
const markerSlack = 2 * time.Second

// ErrUnfinished means that a table has no finished partition yet.
var ErrUnfinished = errors.New("no finished partition")

// Filter has the wanted values of partition keys.
type Filter map[string][]string

// ParseFilter reads key=value pairs. A key that repeats takes any of its values.
func ParseFilter(pairs []string) (Filter, error) {
	f := Filter{}
	for _, pair := range pairs {
		key, value, ok := parsePartition(pair)
		if !ok || key == "" {
			return nil, fmt.Errorf("the partition %q is not key=value", pair)
		}
		if f[key] = append(f[key], value); len(f[key]) > 1 && slices.Contains(f[key], Latest) {
			return nil, fmt.Errorf("the partition key %s is given as latest, and again", key)
		}
	}
	return f, nil
}

func (f Filter) isLatest(key string) bool { return slices.Contains(f[key], Latest) }

// HasLatest reports whether any key is left to the table.
func (f Filter) HasLatest() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(f)), f.isLatest)
}

// Pinned returns the filter with the values of Partition.Latest in place of latest.
func (f Filter) Pinned(latest []string) Filter {
	pinned := maps.Clone(f)
	for _, pair := range latest {
		key, value, _ := strings.Cut(pair, "=")
		pinned[key] = []string{value}
	}
	return pinned
}

// Partition is what a filter picked.
type Partition struct {
	Folders []string
	// Files are those in the folders, as they were when that was decided.
	Files []File
	// Latest is the key=value that each latest key came to, outermost first.
	Latest []string
}

// Select returns the folders of a table that a filter picks. It lists no folder
// that the filter rules out, nor any older than the latest finished one.
func (t Tree) Select(ctx context.Context, table string, filter Filter, settle time.Duration) (Partition, error) {
	root, err := t.Stat(ctx, table)
	if err != nil {
		return Partition{}, err
	}
	if !root.IsDir {
		return Partition{}, roster.Inputf("%s is not a folder, so it has no partitions", table)
	}
	s := search{Tree: t, filter: filter, settled: time.Now().Add(-settle), seen: map[string]map[string]bool{}}
	start := candidate{node: &node{File: root}, open: slices.Sorted(maps.Keys(filter))}
	found, err := s.descend(ctx, []candidate{start}, nil)
	if err != nil {
		return found, err
	}
	if err := s.checkWanted(table); err != nil || found.Folders != nil {
		return found, err
	}
	if !filter.HasLatest() {
		return found, roster.Inputf("%s has no partition with all of these values", table)
	}
	return found, roster.Inputf("%s has %w: none has files and either a %s or no change for %v", table, ErrUnfinished, successMarker, settle)
}

type search struct {
	Tree
	filter  Filter
	settled time.Time
	seen    map[string]map[string]bool // the values of each key
}

// candidate is a folder that the filter has not ruled out.
type candidate struct {
	*node
	open []string // the filter's keys that its path has not given yet
}

// descend takes folders that agree in the latest keys so far, and tries each
// value of the next one from the highest down.
func (s *search) descend(ctx context.Context, folders []candidate, latest []string) (Partition, error) {
	var picked []*node
	byLatest := map[string][]candidate{}
	for ; len(folders) > 0; folders = folders[1:] {
		if len(folders[0].open) == 0 {
			picked = append(picked, folders[0].node)
			continue
		}
		children, err := s.children(ctx, folders[0].node)
		if err != nil {
			return Partition{}, err
		}
		for _, child := range children {
			key, value, ok := parsePartition(child.Name)
			if !child.IsDir || !ok {
				continue
			}
			if s.seen[key] == nil {
				s.seen[key] = map[string]bool{}
			}
			s.seen[key][value] = true
			next := candidate{child, slices.DeleteFunc(slices.Clone(folders[0].open), func(open string) bool { return open == key })}
			switch {
			case s.filter.isLatest(key) && value != "":
				byLatest[key+"="+value] = append(byLatest[key+"="+value], next)
			case s.filter[key] == nil || slices.Contains(s.filter[key], value):
				folders = append(folders, next)
			}
		}
	}
	pairs := slices.SortedFunc(maps.Keys(byLatest), comparePairs)
	for i, pair := range slices.Backward(pairs) {
		if i > 0 && lacksSome(byLatest[pair], byLatest[pairs[i-1]]) {
			continue
		}
		if found, err := s.descend(ctx, byLatest[pair], append(slices.Clip(latest), pair)); err != nil || found.Folders != nil {
			return found, err
		}
	}
	return s.gather(ctx, picked, latest)
}

// lacksSome reports whether a folder, such as a region's, had the value before and
// does not have this one yet. Loaded as the whole truth, it would empty that region.
func lacksSome(now, before []candidate) bool {
	parents := map[*node]bool{}
	for _, c := range now {
		parents[c.parent] = true
	}
	return slices.ContainsFunc(before, func(c candidate) bool { return !parents[c.parent] })
}

// gather leaves out folders with no files, and gives none if a latest one is unfinished.
func (s *search) gather(ctx context.Context, folders []*node, latest []string) (found Partition, _ error) {
	var empty []string
	for _, folder := range folders {
		hasFiles, marked, settled := false, true, true
		err := s.walk(ctx, folder, func(n *node) {
			for _, f := range append(n.litter, n.File) {
				settled = settled && !f.Modified.After(s.settled)
			}
			if !n.IsDir {
				hasFiles, marked, found.Files = true, marked && isMarked(n, folder), append(found.Files, n.File)
			}
		})
		switch finished := hasFiles && marked || settled; {
		case err != nil || latest != nil && !finished:
			return Partition{}, err
		case hasFiles:
			found.Folders = append(found.Folders, folder.Path)
		default:
			empty = append(empty, folder.Path)
		}
	}
	if found.Latest = latest; found.Folders == nil && latest == nil && empty != nil {
		found.Folders = empty // loading them fails, unless they are to replace all
	}
	return found, nil
}

// isMarked looks for a _SUCCESS that is not left from an earlier write. Spark puts
// it at the top of the table.
func isMarked(file, partition *node) bool {
	slack := markerSlack
	for folder := file.parent; folder != nil; folder = folder.parent {
		for _, f := range folder.litter {
			if f.Name == successMarker && !f.Modified.Add(slack).Before(file.Modified) {
				return true
			}
		}
		if folder == partition {
			slack = 0
		}
	}
	return false
}

// checkWanted reports a value that no folder has: the rest alone is not what was asked for.
func (s *search) checkWanted(table string) error {
	for _, key := range slices.Sorted(maps.Keys(s.filter)) {
		for _, value := range s.filter[key] {
			if has := slices.SortedFunc(maps.Keys(s.seen[key]), compareValues); len(has) > 0 && value != Latest && !s.seen[key][value] {
				return roster.Inputf("%s has no partition %s=%s; the last values of %s are %q", table, key, value, key, has[max(0, len(has)-5):])
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.filter)) {
		if s.seen[key] == nil && (len(s.seen) > 0 || !s.filter.HasLatest()) {
			return roster.Inputf("%s has no folders %s=... below it; its partition keys are %q", table, key, slices.Sorted(maps.Keys(s.seen)))
		}
	}
	return nil
}

// CompareLatest orders two values of Partition.Latest.
func CompareLatest(a, b []string) int { return slices.CompareFunc(a, b, comparePairs) }

func comparePairs(a, b string) int {
	_, x, _ := strings.Cut(a, "=")
	_, y, _ := strings.Cut(b, "=")
	return cmp.Or(compareValues(x, y), strings.Compare(a, b))
}

var digits = regexp.MustCompile(`\d+`)

// compareValues puts 9 before 10, and a stray value such as "tmp" before any date.
func compareValues(a, b string) int {
	sortable := func(value string) string {
		padded := digits.ReplaceAllStringFunc(value, func(number string) string { return fmt.Sprintf("%030s", number) })
		if value != "" && value[0]-'0' <= 9 {
			return "1" + padded
		}
		return "0" + padded
	}
	return strings.Compare(sortable(a), sortable(b))
}
