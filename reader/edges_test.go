package reader_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

// writable is a store in memory for one goroutine at a time, with what a commit calls.
type writable struct{ objstore.Memory }

func (w writable) Write(_ context.Context, path string, data []byte) error {
	w.Memory[path] = slices.Clone(data)
	return nil
}

func (w writable) Put(ctx context.Context, path string, data []byte) error {
	return w.Write(ctx, path, data)
}

func (w writable) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	return w.Write(ctx, path, data)
}

func (w writable) Remove(_ context.Context, path string) error {
	delete(w.Memory, path)
	return nil
}

// A faulty writer's bitmap has every checksum right.
func TestMalformedBitmapsNeverPanic(t *testing.T) {
	few := []uint64{1, 5, 1 << 16, 1 << 40}
	withRuns := slices.Clone(few)
	for member := range uint64(20) {
		withRuns = append(withRuns, 1<<41+member)
	}
	for _, members := range [][]uint64{few, withRuns} {
		var rows delta.Rows
		rows.Append(&delta.Change{Item: 1, Dim: "member", Added: members})
		for at := range rows.List[0].Added {
			out := writable{objstore.Memory{}}
			draft := release.NewDraft(t.Context(), out, release.NewShelf(out, release.CheckWhole), nil, release.Manifest{Version: 1}, release.Options{})
			rows.List[0].Added[at] ^= 0x81
			must(t, draft.WriteSnapshot(rows.List))
			rows.List[0].Added[at] ^= 0x81
			_, err := draft.Commit(roster.Schema{}, release.Circumstances{})
			must(t, err)
			if r, err := reader.OpenFrom(t.Context(), out); err == nil {
				expect(t, r, 1, members...)
			} else if !errors.Is(err, roster.ErrCorrupt) {
				t.Fatalf("byte %d gave %v", at, err)
			}
			l, err := reader.OpenLazy(t.Context(), out, reader.Options{})
			must(t, err)
			_, containsErr := l.Contains(t.Context(), 1, "member", members[len(members)-1])
			_, err = l.Current().Bitmap(t.Context(), 1, "member")
			if err = errors.Join(err, containsErr); err != nil && !errors.Is(err, roster.ErrCorrupt) {
				t.Fatalf("byte %d gave the lazy reader %v", at, err)
			}
		}
	}
}

func TestADamagedNewestManifestLeavesTheOneBefore(t *testing.T) {
	s := newSite(t)
	s.replace(1)
	r := s.open(s.out, reader.Options{})
	s.replace(2)
	s.replace(3)
	must(t, os.WriteFile(s.path(release.ManifestPath(3)), []byte("{"), 0o600))
	if err := r.Refresh(t.Context()); err == nil || !strings.Contains(err.Error(), release.ManifestPath(3)) {
		t.Fatalf("got %v", err)
	}
	expect(t, r, 2, 2)
}

func TestManyDimensions(t *testing.T) {
	s := newSite(t)
	var events []roster.Event
	for i := range uint64(9) {
		events = append(events, roster.Event{Item: 1, Dim: fmt.Sprint("d", i), Members: []uint64{i}})
	}
	s.publish(events...)
	v := s.open(s.out, reader.Options{}).Current()
	for i, dim := range v.Dims(1) {
		if set := v.Lookup(1, dim); dim != events[i].Dim || set.Count() != 1 || !set.Contains(uint64(i)) {
			t.Errorf("dimension %q differs", dim)
		}
	}
	if len(v.Dims(1)) != len(events) || v.Lookup(1, "other").Count()+v.Lookup(1<<63+1, "d1").Count() > 0 {
		t.Errorf("the dimensions are %q", v.Dims(1))
	}
}
