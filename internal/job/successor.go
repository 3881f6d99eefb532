package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/ingest"
	"github.com/roster/roster/internal/config"
	"github.com/roster/roster/internal/dataset"
	"github.com/roster/roster/release"
)

// successor is a new dataset that is filled from the sources of an old one.
type successor struct {
	*Job
	old    *Job
	req    Replay
	wanted config.Dataset // with the sources, which the job itself does not run
}

// replayInto reads while the old dataset goes on. A swap then stops it, and
// reads what came meanwhile.
func (j *Job) replayInto(ctx context.Context, req Replay, settings config.Dataset) (replayed Replayed, err error) {
	place := j.place.Beside(cmp.Or(req.Into, j.place.Name+ownReplay))
	s, err := j.openSuccessor(ctx, place, req, settings)
	if err != nil {
		return replayed, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if replayed, err = s.catchUp(ctx); err != nil || !req.Swap {
		return replayed, err
	}
	if err := cmp.Or(s.refusal(replayed), s.canRunAs(ctx, settings)); err != nil {
		return replayed, err
	}
	if err := s.gate(ctx, replayed.Result.Manifest); err != nil {
		return replayed, fmt.Errorf("%w\nDataset %s was not replaced, and the replay is kept as dataset %s", err, j.place.Name, place.Name)
	}

	j.long.Lock() // first, so that requests go on while a long verb ends
	defer j.long.Unlock()
	j.Hurry()
	j.swapping.Lock()
	defer j.swapping.Unlock()
	if j.running != nil {
		defer func() {
			if startErr := j.Start(context.WithoutCancel(ctx)); startErr != nil {
				j.options.Dataset.Store.Halt(startErr) // a process that serves nothing must not look alive
			}
		}()
	}
	if s.req.From = nil; j.running != nil {
		err = j.halt(ctx)
	}
	if err == nil {
		err = j.Swap(ctx, s.Dataset, func(ctx context.Context) (err error) {
			replayed, err = s.catchUp(ctx)
			return cmp.Or(err, s.refusal(replayed), s.halt(ctx), j.Exporter.Ready(ctx))
		})
	}
	if err != nil {
		return replayed, err
	}
	j.settings, replayed.Dataset, replayed.Replaced = settings, j.place.Name, j.place.Replaced()
	replayed.Result, err = j.PublishSwap(context.WithoutCancel(ctx))
	return replayed, err
}

// canRunAs reports what would keep the job from starting with settings after a swap.
func (s *successor) canRunAs(ctx context.Context, settings config.Dataset) error {
	if settings.Output != s.old.settings.Output {
		return roster.Inputf("a swap keeps the output folder, and this config file names another")
	}
	_, err := s.schedule(ctx, settings)
	if err == nil && settings.Deltas != nil {
		_, err = settings.Deltas.Open()
	}
	return err
}

// gate holds the replay's version against the one that it is to replace.
func (s *successor) gate(ctx context.Context, next *release.Manifest) error {
	defer s.old.Exporter.Keep()()
	old, err := release.ReadManifest(ctx, s.old.Out, 0)
	switch next = cmp.Or(next, &release.Manifest{}); {
	case s.req.Force:
		return nil
	case errors.Is(err, release.ErrNoVersion) || errors.Is(err, roster.ErrCorrupt) || err == nil && old.Members == 0:
		if next.Members == 0 {
			return release.Held("the replay has no members; check its mapping")
		}
		return nil
	case err != nil:
		return err
	}
	from := release.Side{Manifest: old, Shelf: release.NewShelf(s.old.Out, release.CheckParts)}
	defer from.Shelf.Close()
	to := release.Side{Manifest: next, Shelf: release.NewShelf(s.Out, release.CheckParts)}
	defer to.Shelf.Close()
	effect, err := release.EffectOf(ctx, from, to, s.options.Dataset.Store.Workers)
	if errors.Is(err, roster.ErrCorrupt) {
		effect, err = release.LeastEffect(old.Totals, next.Totals), nil
	}
	return cmp.Or(err, s.wanted.Gate.Limits().Check("the replay", old.Totals, effect))
}

func (s *successor) refusal(replayed Replayed) error {
	if len(replayed.Gaps) == 0 {
		return nil
	}
	return roster.Inputf("dataset %s was not replaced, since the replay lacks some of what fed it:\n  %s\nThe replay is kept as dataset %s",
		s.old.place.Name, strings.Join(replayed.Gaps, "\n  "), s.place.Name)
}

func (j *Job) openSuccessor(ctx context.Context, place dataset.Place, req Replay, settings config.Dataset) (*successor, error) {
	old, err := j.Store.State(ctx)
	if err = cmp.Or(err, config.CheckName(place.Name)); err != nil {
		return nil, err
	}
	settings = settings.ForReplay(old.Schema)
	options := j.options
	options.Role = All
	next, err := Open(ctx, dataset.OpenOrCreate, place, config.Dataset{
		Items: settings.Items, Dims: settings.Dims, Order: settings.Order, Zone: settings.Zone, Inherited: settings.Inherited,
		CheckEvery: config.Timer{Duration: -1},
	}, options)
	if errors.Is(err, dataset.ErrBusy) {
		err = roster.Inputf("dataset %s is in use; replay into a new one", place.Name)
	}
	if err != nil {
		return nil, err
	}
	err = next.claim(ctx, old.ID, settings.Meaning(), req)
	if err == nil {
		err = next.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, next.Close())
	}
	return &successor{next, j, req, settings}, nil
}

const ownReplay = ".replay" // ends the name of the new dataset, unless one is given

// claim makes a dataset the replay of a store. One that was filled under another
// mapping, or whose files are on another machine, begins anew.
func (j *Job) claim(ctx context.Context, oldID, meaning string, req Replay) error {
	state, stateErr := j.Store.State(ctx)
	versions, err := release.Newest(ctx, j.Out)
	switch err = cmp.Or(stateErr, err); {
	case err != nil:
		return err
	case state.Succeeds == "" && (state.Loads > 0 || versions > 0), state.Succeeds != "" && state.Succeeds != oldID && req.Into != "":
		return roster.Inputf("dataset %s exists, and is not a replay of this one; replay into a new one", j.place.Name)
	case state.Succeeds == oldID && state.Meaning == meaning && versions >= state.Version:
		return nil
	case state.Succeeds != "":
		if err := j.Clear(ctx); err != nil {
			return err
		}
	}
	return j.Store.Succeed(ctx, detail.State{ID: oldID, Meaning: meaning})
}

// catchUp lands what the old dataset has had and this one has not, where it can.
func (s *successor) catchUp(ctx context.Context) (replayed Replayed, err error) {
	old, err := s.old.Store.State(ctx)
	if err != nil {
		return replayed, err
	}
	replayed.Dataset = s.place.Name
	names, missing := slices.Sorted(maps.Keys(old.Sources)), map[string]error{}
	for _, name := range names {
		if missing[name], err = s.landReceipts(ctx, name); err != nil {
			return replayed, fmt.Errorf("source %s: %w", name, err)
		}
	}
	if _, err := s.readTopics(ctx, s.req, s.wanted, true); err != nil {
		return replayed, err
	}
	version, _ := release.Newest(ctx, s.Out) // publishing meets the same failure
	if replayed.Result, err = s.publish(ctx, detail.Notice{}, version); err != nil {
		return replayed, err
	}
	state, err := s.Store.State(ctx)
	replayed.Tally = state.Tally
	unaccounted := old.Tally.Landed
	for _, name := range names {
		unaccounted -= old.Sources[name].Tally.Landed
		if gap := s.gap(name, old.Sources[name], state.Sources[name], missing[name]); gap != "" {
			replayed.Gaps = append(replayed.Gaps, gap)
		}
	}
	if unaccounted > 0 {
		replayed.Gaps = append(replayed.Gaps, fmt.Sprintf("%d rows were loaded before the store kept account of its sources", unaccounted))
	}
	return replayed, err
}

func (s *successor) gap(name string, was, is detail.Source, missing error) string {
	switch {
	case was.Kind == detail.Kafka && was.Tally.Landed == 0, was.Kind != detail.Kafka && is.Inputs >= was.Inputs:
		return ""
	case was.Kind == detail.Kafka && is.Kind == "":
		return fmt.Sprintf("source %s read topic %s, and is not among the sources any more", name, was.Topic)
	case was.Kind == detail.Kafka:
		return ingest.Gap(name, was, is)
	case missing != nil:
		return fmt.Sprintf("source %s: %d of %d inputs cannot be read again; the first: %v", name, was.Inputs-is.Inputs, was.Inputs, missing)
	}
	return fmt.Sprintf("source %s: %d of %d inputs are not in the archive, since it was off or they came through a pipe", name, was.Inputs-is.Inputs, was.Inputs)
}

// landReceipts returns, beside any failure, the first input that is gone.
func (s *successor) landReceipts(ctx context.Context, source string) (missing, err error) {
	done := map[uint64]bool{}
	err = s.Store.Receipts(ctx, source, func(r roster.Receipt) error {
		done[r.Position] = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = eachReceipt(ctx, s.old.Store, source, func(stored roster.Receipt, r receipt) error {
		if done[stored.Position] {
			return nil
		}
		if err := s.checkFiles(ctx, r); err != nil {
			missing = cmp.Or(missing, err)
			return nil
		}
		err := s.landAgain(ctx, stored, r)
		if errors.Is(err, fs.ErrNotExist) {
			missing, err = cmp.Or(missing, err), nil
		}
		return err
	})
	return missing, err
}

// landAgain gives an input the time of landing that it first had.
func (s *successor) landAgain(ctx context.Context, stored roster.Receipt, r receipt) error {
	for {
		err := s.running.driver.AwaitRoom(ctx)
		switch {
		case err != nil:
		case r.Load == nil:
			err = s.landBodyAgain(ctx, stored, r)
		default:
			err = s.loadAgain(ctx, stored, r)
		}
		if !errors.Is(err, ingest.ErrBusy) {
			return err
		}
	}
}

func (s *successor) landBodyAgain(ctx context.Context, stored roster.Receipt, r receipt) error {
	file, err := os.Open(filepath.Join(s.old.archiveDir(), r.Body))
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer text.Close()
	_, err = s.lander.LandBody(ctx, ingest.Body{
		Text: text, Clock: ingest.ClockAt(stored.Position), Receipt: func(uint64) ([]byte, error) { return stored.JSON, nil },
	})
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	return nil
}

func (s *successor) loadAgain(ctx context.Context, stored roster.Receipt, r receipt) error {
	r.Load.Paths = nil // a folder may have gained files
	for _, f := range r.Files {
		r.Load.Paths = append(r.Load.Paths, f.Path)
	}
	if source := s.wanted.Sources[r.Folder]; source.Folder != nil || source.Hive != nil {
		r.Load.Columns = source.Columns()
	}
	req, err := s.request(r)
	if err != nil {
		return err
	}
	req.Clock, req.Receipt = ingest.ClockAt(stored.Position), func(ingest.Summary) ([]byte, error) { return stored.JSON, nil }
	summary, err := ingest.Load(ctx, s.Store, req)
	if err == nil {
		s.running.driver.Notify(summary.Notice)
	}
	return err
}
