package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/roster/roster/adapter"
	"github.com/roster/roster/adapter/files"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/internal/workload"
	"github.com/roster/roster/release"
)

const (
	changedMembers = 100
	// changeRuns is enough to include compactions of the delta chain.
	changeRuns = 41
)

// changer changes members of the giant in a loaded data folder.
type changer struct {
	*bench
	data     string
	workload *workload.Workload
	round    uint64
	open     *dataset.Dataset // nil to go through the CLI
}

func (c *changer) place() dataset.Place { return dataset.Place{Data: c.path(c.data), Name: "default"} }

func (c *changer) change() (s sample, err error) {
	input := c.path("change.csv")
	if err := workload.Write(input, slices.Values(c.workload.GiantChange(c.round, changedMembers))); err != nil {
		return s, err
	}
	c.round++
	before, err := folderBytes(c.place().Out().String())
	if err != nil {
		return s, err
	}
	if c.open == nil {
		s, err = c.verb(c.data, "load", input)
	} else {
		source, start := files.Source{Paths: []string{input}, Columns: &adapter.Columns{}}, time.Now()
		_, _, err = c.open.Load(c.ctx, ingest.Request{Source: source.Parts, Names: source.Paths})
		s.seconds = time.Since(start).Seconds()
	}
	if err != nil {
		return s, err
	}
	m, err := release.ReadManifest(c.ctx, c.place().Out(), 0)
	if err == nil && m.Added+m.Removed != changedMembers {
		err = fmt.Errorf("version %d changed %d members, not %d", m.Version, m.Added+m.Removed, changedMembers)
	}
	after, sizeErr := folderBytes(c.place().Out().String())
	s.newBytes = after - before
	return s, errors.Join(err, sizeErr)
}

type usage struct{ files, bytes int64 }

func (u usage) String() string { return fmt.Sprintf("%d files, %d MiB;", u.files, u.bytes>>20) }

func usageOf(dir string) (u usage, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			u = usage{u.files + 1, u.bytes + info.Size()}
		}
		return err
	})
	return u, err
}

func folderBytes(dir string) (int64, error) {
	u, err := usageOf(dir)
	return u.bytes, err
}

func (b *bench) timeChanges(changers ...*changer) (inProcess, cli []sample, err error) {
	b.rest()
	var sides []func() (sample, error)
	for _, c := range changers {
		sides = append(sides, c.change)
	}
	if cli, err = alternate(changeRuns, sides...); err != nil {
		return nil, nil, err
	}
	for _, c := range changers {
		if c.open, err = dataset.Open(b.ctx, c.place(), dataset.Options{}); err != nil {
			return nil, nil, err
		}
	}
	inProcess, err = alternate(changeRuns, sides...)
	for _, c := range changers {
		if err = errors.Join(err, c.open.Close()); err == nil {
			_, err = b.verified(c.data)
		}
	}
	return inProcess, cli, err
}

func (b *bench) change() (err error) {
	if b.peerRebuild == nil { // else the rebuild suite has just left a loaded folder
		if err = b.rebuild(); err != nil {
			return err
		}
	}
	inProcess, cli, err := b.timeChanges(&changer{bench: b, data: "data", workload: b.coupons()})
	if err != nil {
		return err
	}
	versus("100 members of the giant, in process", inProcess[0], *b.peerRebuild, "DuckDB's rebuild")
	versus("100 members of the giant, CLI", cli[0], *b.peerRebuild, "DuckDB's rebuild")
	most := max(inProcess[0].newBytes, cli[0].newBytes)
	row("New files of that change with the manifest; the most in any run", fmt.Sprintf("%.1f KiB", float64(most)/1024), "", "")
	return nil
}

func (b *bench) tenfold() error {
	small := &changer{bench: b, data: "data", workload: b.coupons()}
	large := &changer{bench: b, data: "data-tenfold", workload: workload.New(workload.Coupons(b.seed, 10*b.events))}
	defer os.RemoveAll(b.path(large.data))
	var loads [2]sample
	for i, c := range []*changer{small, large} {
		var err error
		if _, loads[i], err = b.prepare(c.data, "coupons", c.workload); err != nil {
			return err
		}
	}
	inProcess, cli, err := b.timeChanges(small, large)
	if err != nil {
		return err
	}
	report := func(work string, pair []sample) {
		row(work+", ten times the events", pair[1], "the usual size, "+pair[0].String(), fmt.Sprintf("%.2fx the time", pair[1].seconds/pair[0].seconds))
	}
	report("Load, one run", loads[:])
	report("100 members of the giant, in process", inProcess)
	report("100 members of the giant, CLI", cli)
	return nil
}
