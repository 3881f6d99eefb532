package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/roster/roster/internal/workload"
)

func (b *bench) coupons() *workload.Workload { return workload.New(workload.Coupons(b.seed, b.events)) }

// input returns the path of a workload's file, making it if it is absent.
func (b *bench) input(name, extension string, w *workload.Workload) (string, error) {
	path := b.path(fmt.Sprintf("%s-%d-%d.%s", name, w.Events, w.Seed, extension))
	if file, err := os.Open(path); err == nil {
		_, err = io.Copy(io.Discard, file) // into the page cache, as a new one is
		return path, errors.Join(err, file.Close())
	}
	partial := b.path("partial." + extension)
	if err := workload.Write(partial, w.All()); err != nil {
		return "", err
	}
	return path, os.Rename(partial, path)
}

// loadFresh times a load into an empty data folder.
func (b *bench) loadFresh(data, input string, flags ...string) (sample, error) {
	if err := os.RemoveAll(b.path(data)); err != nil {
		return sample{}, err
	}
	b.rest()
	if strings.HasSuffix(input, ".strings.csv") {
		flags = append(flags, "--item-type", "string", "--member-type", "string")
	}
	return b.verb(data, append([]string{"load", input}, flags...)...)
}

// prepare loads a workload into an empty data folder.
func (b *bench) prepare(data, name string, w *workload.Workload) (input string, s sample, err error) {
	if input, err = b.input(name, "parquet", w); err == nil {
		s, err = b.loadFresh(data, input)
	}
	return input, s, err
}

func (b *bench) compareLoad(work, name, extension string, w *workload.Workload) error {
	input, err := b.input(name, extension, w)
	if err != nil {
		return err
	}
	medians, err := alternate(b.runs,
		func() (sample, error) { return b.loadFresh("data", input) },
		func() (sample, error) { return b.duckdb("load", input) })
	if err != nil {
		return err
	}
	versus(work, medians[0], medians[1], "DuckDB")
	return b.agree("data")
}

func (b *bench) load() error {
	return b.compareLoad("Load, Parquet", "coupons", "parquet", b.coupons())
}

func (b *bench) text() error {
	return errors.Join(b.compareLoad("Load, CSV", "coupons", "csv", b.coupons()), b.compareLoad("Load, JSON Lines", "coupons", "jsonl", b.coupons()))
}

func (b *bench) shapes() error {
	for _, shape := range []struct {
		work, name string
		edit       func(*workload.Shape)
	}{
		{"Load, no giant", "nogiant", func(s *workload.Shape) { s.GiantShare, s.Skew = 0, 0.5 }},
		{"Load, all items tiny (5 events each)", "tiny", func(s *workload.Shape) { s.GiantShare, s.Skew, s.Items = 0, 0, int(s.Events/5) }},
		{"Load, input sorted by item", "sorted", func(s *workload.Shape) { s.Sorted = true }},
		{"Load, random 63-bit ids", "random", func(s *workload.Shape) { s.RandomIDs = true }},
		{"Load, a fiftieth of the events", "coupons", func(s *workload.Shape) { *s = workload.Coupons(s.Seed, s.Events/50) }},
	} {
		s := workload.Coupons(b.seed, b.events)
		shape.edit(&s)
		if err := b.compareLoad(shape.work, shape.name, "parquet", workload.New(s)); err != nil {
			return err
		}
	}
	return b.compareLoad("Load, string ids; CSV, a fifth of the events", "coupons", "strings.csv", workload.New(workload.Coupons(b.seed, b.events/5)))
}

func (b *bench) rebuild() error {
	input, _, err := b.prepare("data", "coupons", b.coupons())
	if err != nil {
		return err
	}
	medians, err := alternate(b.runs,
		func() (sample, error) {
			if err := os.RemoveAll(b.path("data/out")); err != nil {
				return sample{}, err
			}
			b.rest()
			return b.verb("data", "rebuild")
		},
		func() (sample, error) { return b.duckdb("rebuild", input) })
	if err != nil {
		return err
	}
	b.peerRebuild = &medians[1]
	versus("Rebuild into an emptied folder", medians[0], medians[1], "DuckDB")
	return b.agree("data")
}

func (b *bench) scatter() error {
	w, updates := b.coupons(), b.events/50
	if _, _, err := b.prepare("data", "coupons", w); err != nil {
		return err
	}
	var round uint64
	medians, err := alternate(b.runs, func() (sample, error) {
		round++
		input := b.path("scattered.parquet")
		if err := workload.Write(input, w.Updates(round<<24, updates)); err != nil {
			return sample{}, err
		}
		b.rest()
		return b.verb("data", "load", input)
	})
	if err != nil {
		return err
	}
	row(fmt.Sprintf("%d scattered updates, CLI", updates), medians[0], "", fmt.Sprintf("%.2f M a second", float64(updates)/medians[0].seconds/1e6))
	_, err = b.verified("data")
	return err
}

func (b *bench) giant() error {
	members := 2 * b.events
	_, s, err := b.prepare("data", "giant", workload.New(workload.Shape{Seed: b.seed, Events: members, Items: 1}))
	if err != nil {
		return err
	}
	row(fmt.Sprintf("Load, one item of %d members; one run", members), s, "", "")
	totals, err := b.verified("data")
	if err == nil && totals.Members != members {
		err = fmt.Errorf("the item has %d members, not %d", totals.Members, members)
	}
	return err
}
