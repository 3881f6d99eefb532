package export

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/bigitem"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

const (
	planFormat = 1
	plansDir   = "plans"
	// planLife is how long a plan may be worked on; its bookmark holds no longer.
	planLife = 24 * time.Hour
	// idleLife is how long workers with no name for their run take a plan for theirs.
	idleLife = time.Hour
)

// Plan divides a rebuild. It lies among the published files, where every worker finds it.
type Plan struct {
	Format  int             `json:"format"`
	ID      string          `json:"id"`
	Store   string          `json:"store"`
	Created time.Time       `json:"created"`
	Workers int             `json:"workers"`
	Mark    detail.Bookmark `json:"bookmark"` // from before anything was read
	// Pieces tile all keys, all items and all names' ids, in order.
	Pieces []Piece `json:"pieces"`

	path  string
	tried bool // this process has come as far as committing it
}

// Piece is what a worker saves at a time.
type Piece struct {
	Worker int            `json:"worker"`
	Tasks  []bigitem.Task `json:"tasks"`
	Attrs  detail.Items   `json:"attrs,omitzero"`
	Names  detail.Items   `json:"names,omitzero"`
}

// Rows returns a worker's share of the pre-counts.
func (p *Plan) Rows(worker int) (rows uint64) {
	for _, piece := range p.Pieces {
		if piece.Worker == worker {
			rows += bigitem.Rows(piece.Tasks)
		}
	}
	return rows
}

func (p *Plan) piecePath(i int) string {
	return fmt.Sprintf("%s/piece-%d.json", release.PlanDir(p.ID), i)
}

func storeOf(state detail.State) string { return fmt.Sprint(state.ID, ".", state.Moves) }

func (e *Exporter) newPlan(ctx context.Context, store string, workers int) (*Plan, error) {
	p := &Plan{Format: planFormat, ID: strings.ToLower(rand.Text()[:12]), Store: store, Created: e.options.Now().UTC(), Workers: workers}
	var err error
	if p.Mark, err = e.store.Bookmark(ctx); err != nil {
		return nil, err
	}
	count := func(limits bigitem.Limits) ([]bigitem.Task, error) {
		planner := bigitem.NewPlanner(limits)
		err := e.store.Counts(ctx, detail.Selection{All: true}, detail.AllItems(), planner.Add)
		return planner.Tasks(), err
	}
	tasks, err := count(e.options.Limits)
	if finer := e.options.Limits.ForShares(bigitem.Rows(tasks), workers); err == nil && workers > 1 && finer != e.options.Limits {
		tasks, err = count(finer)
	}
	var attrs, names detail.Items
	for worker, share := range bigitem.Shares(tasks, workers) {
		for _, tasks := range bigitem.Shares(share, int(bigitem.Rows(share)/e.options.PieceRows)+1) {
			p.Pieces = append(p.Pieces, Piece{Worker: worker, Tasks: tasks})
		}
		attrs.From, names.From, names.To = attrs.To, names.To, names.To+roster.MaxID/uint64(workers)
		if len(share) > 0 {
			attrs.To = min(share[len(share)-1].Span.To.Item, detail.AllItems().To)
		}
		if worker == workers-1 {
			names.To = detail.AllItems().To
		}
		last := &p.Pieces[len(p.Pieces)-1]
		last.Attrs, last.Names = attrs, names
	}
	return p, err
}

// A run's plans are numbered, so that of racing workers one makes the next.
func planPath(run string, number int) string {
	return fmt.Sprintf("%s/%s.%06d.json", plansDir, run, number)
}

func parsePlanName(name string) (run string, number int, ok bool) {
	base := strings.TrimSuffix(name, ".json")
	_, err := fmt.Sscanf(path.Ext(base), ".%d", &number)
	run = strings.TrimSuffix(base, path.Ext(base))
	return run, number, err == nil && planPath(run, number) == path.Join(plansDir, name)
}

// sealed is the stored form of a plan or a piece. The checksum covers its path too,
// so that none can stand for another.
type sealed struct {
	SHA256 string          `json:"sha256"`
	Body   json.RawMessage `json:"body"`
}

func seal(name string, body []byte) sealed {
	return sealed{fmt.Sprintf("%x", sha256.Sum256(append([]byte(name), body...))), body}
}

func (e *Exporter) create(ctx context.Context, name string, value any) error {
	body, bodyErr := json.Marshal(value)
	data, err := json.Marshal(seal(name, body))
	if err = cmp.Or(bodyErr, err); err != nil {
		return err
	}
	return e.out.PutIfAbsent(ctx, name, data)
}

func (e *Exporter) readJSON(ctx context.Context, name string, into any) error {
	var s sealed
	data, err := objstore.ReadAll(ctx, e.out, name)
	if err == nil && (json.Unmarshal(data, &s) != nil || seal(name, s.Body).SHA256 != s.SHA256 || json.Unmarshal(s.Body, into) != nil) {
		return roster.Corruptf("%s/%s is damaged", e.out, name)
	}
	return err
}

func (e *Exporter) readPlan(ctx context.Context, name string) (*Plan, error) {
	p := &Plan{path: name}
	err := e.readJSON(ctx, name, p)
	if p.Format > planFormat {
		return nil, fmt.Errorf("%s/%s was %w", e.out, name, roster.ErrNewerFormat)
	}
	return p, err
}

// joinPlan returns the run's plan, and makes one if it has none to go on with.
func (e *Exporter) joinPlan(ctx context.Context, run string, share Share) (*Plan, error) {
	state, err := e.store.State(ctx)
	for err == nil {
		var p *Plan
		var number int
		if p, number, err = e.latestPlan(ctx, run); err != nil {
			break
		}
		if p != nil && p.Store == storeOf(state) && e.options.Now().Sub(p.Created) < planLife {
			if p.Workers != share.Workers {
				return nil, roster.Inputf("run %s was planned for %d workers, not %d", share.Run, p.Workers, share.Workers)
			}
			// The shares of a plan that was held are read anew, as the store may have been mended.
			if over, err := e.isOver(ctx, p); !IsRefusal(err) && (err != nil || !over || share.Run != "") {
				return p, err
			} else if share.Force && err != nil {
				return p, nil
			}
		}
		if p, err = e.newPlan(ctx, storeOf(state), share.Workers); err != nil {
			break
		}
		p.path = planPath(run, number+1)
		if err = e.create(ctx, p.path, p); !errors.Is(err, fs.ErrExist) {
			return p, err
		}
		err = nil
	}
	return nil, err
}

// latestPlan has no plan if the run's latest is unreadable.
func (e *Exporter) latestPlan(ctx context.Context, run string) (p *Plan, latest int, err error) {
	names, err := e.out.List(ctx, plansDir)
	for _, name := range names {
		if its, number, ok := parsePlanName(name); ok && its == run {
			latest = max(latest, number)
		}
	}
	if err != nil || latest == 0 {
		return nil, 0, err
	}
	if p, err = e.readPlan(ctx, planPath(run, latest)); errors.Is(err, roster.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
		return nil, latest, nil
	}
	return p, latest, err
}

// isOver reports whether a plan is committed, or has been left idle.
func (e *Exporter) isOver(ctx context.Context, p *Plan) (bool, error) {
	if m, err := e.Committed(ctx, p); err != nil || m != nil {
		return true, err
	}
	last := p.Created
	for i := 0; i < len(p.Pieces) && e.options.Now().Sub(last) > idleLife; i++ {
		var piece release.Manifest
		if e.readJSON(ctx, p.piecePath(i), &piece) == nil && piece.Created.After(last) {
			last = piece.Created
		}
	}
	return e.options.Now().Sub(last) > idleLife, nil
}

// errPlanGone means that a plan was given up while a worker was on it.
var errPlanGone = errors.New("the rebuild's plan has expired, or a later one has taken its place; run all its workers again")

// tryPath is written before a plan is committed as a version. It is all that leads
// from a plan to its version after a crash.
func (p *Plan) tryPath(version uint64) string {
	return fmt.Sprintf("%s/try-%d", release.PlanDir(p.ID), version)
}

// Marks beside a plan's files reach the process that commits it, and its workers.
const (
	forcedMark = "forced" // the gate is passed
	heldMark   = "held"   // it has why the plan was not committed
)

func (p *Plan) markPath(mark string) string { return path.Join(release.PlanDir(p.ID), mark) }

// refusal is the text of a heldMark.
type refusal struct{ error }

// IsRefusal reports whether the gate or a pin has stopped a rebuild.
func IsRefusal(err error) bool {
	return errors.As(err, new(refusal)) || errors.Is(err, release.ErrHeld) || errors.Is(err, ErrPinned)
}

func triedVersions(names []string) (versions []uint64) {
	for _, name := range names {
		var version uint64
		if _, notTry := fmt.Sscanf(name, "try-%d", &version); notTry == nil && version > 0 {
			versions = append(versions, version)
		}
	}
	return versions
}

// Committed returns the version that a plan has led to, or nil. If that version's
// manifest may have been lost, the result has only its number. It fails if the plan is held.
func (e *Exporter) Committed(ctx context.Context, p *Plan) (*release.Manifest, error) {
	names, err := e.out.List(ctx, release.PlanDir(p.ID))
	for _, version := range triedVersions(names) {
		newest, newestErr := release.Newest(ctx, e.out)
		m, err := release.ReadManifest(ctx, e.out, version)
		switch lost := errors.Is(err, release.ErrNoVersion) || errors.Is(err, roster.ErrCorrupt); {
		case newestErr != nil, err != nil && !lost:
			return nil, cmp.Or(newestErr, err)
		case lost && newest >= version:
			return &release.Manifest{Version: version}, nil
		case !lost && m.Plan == p.ID:
			return m, nil
		}
	}
	if slices.Contains(names, heldMark) {
		why, err := objstore.ReadAll(ctx, e.out, p.markPath(heldMark))
		return nil, cmp.Or[error](err, refusal{errors.New(string(why))})
	}
	if err == nil {
		if _, err = e.out.Size(ctx, p.path); errors.Is(err, fs.ErrNotExist) {
			err = errPlanGone
		}
	}
	return nil, err
}

// Missing lists the workers whose shares are not all saved.
func (e *Exporter) Missing(ctx context.Context, p *Plan) (workers []int, err error) {
	names, err := e.out.List(ctx, release.PlanDir(p.ID))
	for i, piece := range p.Pieces {
		if _, saved := slices.BinarySearch(names, path.Base(p.piecePath(i))); !saved {
			workers = append(workers, piece.Worker)
		}
	}
	return slices.Compact(workers), err
}

// sweep deletes a plan's files, but for those of the version that it led to. What
// it cannot delete is only litter.
func (e *Exporter) sweep(ctx context.Context, p *Plan, committed *release.Manifest) {
	kept := map[string]bool{}
	if committed != nil {
		if committed.Plan == "" { // nobody knows which files later versions have
			return
		}
		kept[p.tryPath(committed.Version)] = true
		for _, f := range committed.Files() {
			kept[f.Path] = true
		}
	}
	names, _ := e.out.List(ctx, release.PlanDir(p.ID))
	for _, name := range names {
		if name = path.Join(release.PlanDir(p.ID), name); !kept[name] {
			_ = e.out.Remove(ctx, name)
		}
	}
	if committed == nil {
		_ = e.out.Remove(ctx, release.PlanDir(p.ID))
	}
}

// Discard deletes a plan, and the files of it that no version has. Nobody may be finishing it.
func (e *Exporter) Discard(ctx context.Context, p *Plan) {
	ctx = context.WithoutCancel(ctx)
	// A commit that seemed to fail may yet arrive, so such a plan is left to expire.
	if m, err := e.Committed(ctx, p); (err == nil || IsRefusal(err)) && (m != nil || !p.tried) {
		e.sweep(ctx, p, m)
		_ = e.out.Remove(ctx, p.path)
	}
}
