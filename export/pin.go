package export

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// ErrPinned marks what cannot be done until the dataset is resumed.
var ErrPinned = errors.New("pinned")

func noRebuild(pin *release.Pin) error {
	return fmt.Errorf("the dataset is %w to version %d, and a rebuild would publish what the store holds; run roster resume if that is meant", ErrPinned, pin.Version)
}

// choosePin hands the last version's pin on, unless the pass sets or ends one.
func (p *pass) choosePin(ctx context.Context, e *Exporter) error {
	switch pin := p.base.last.Pin; {
	case p.target != nil:
		p.pin = &release.Pin{Version: p.target.Version, HighestSeq: p.target.HighestSeq, Since: e.options.Now().UTC(), Actor: roster.Actor(ctx)}
	case pin == nil || p.cause == release.CauseResume:
	case p.plan != "":
		return noRebuild(pin)
	case p.base.manifest == nil:
		// Not of the damage's class: a full export would end the pin.
		return fmt.Errorf("the dataset is %w, and its newest version cannot be built on: %s. Run roster rollback with a version that is whole, or roster resume",
			ErrPinned, p.base.damage.Error())
	default:
		p.pin = pin
	}
	return nil
}

// deletedSince reports whether a delete came after the pinned version. One that nothing
// outranks did, or that version has nothing of the item.
func deletedSince(pin *release.Pin, d detail.Deletion) bool {
	return !d.Outlived || pin.HighestSeq > 0 && d.Order.Seq > pin.HighestSeq
}

func isPause(json []byte) bool {
	if !bytes.Contains(json, []byte(`"paused"`)) { // saves parsing most
		return false
	}
	attrs, _ := roster.ParseAttrs(json) // checked when they landed
	return attrs.Paused
}

// eachPaused visits the selected items that the store has as paused.
func (c *comparison) eachPaused(ctx context.Context, visit func(item uint64, json []byte) error) error {
	return c.store.Attrs(ctx, c.selection, detail.AllItems(), func(item uint64, json []byte) error {
		if isPause(json) {
			return visit(item, json)
		}
		return nil
	})
}

// runPinned compares only what passes a pin.
func (c *comparison) runPinned(ctx context.Context, pin *release.Pin, out sink) error {
	u := c.urgent(ctx, out)
	var paused, deleted []uint64
	err := c.eachPaused(ctx, func(item uint64, json []byte) error {
		return putIfChanged(u.attrs, item, json, func(uint64, []byte) error {
			paused = append(paused, item)
			return nil
		})
	})
	if err != nil {
		return err
	}
	err = c.store.Deletes(ctx, c.selection, detail.AllItems(), func(d detail.Deletion) error {
		// A recreated item is left as it is, unless the delete is news.
		if !deletedSince(pin, d) || d.Outlived && c.selection.All {
			return nil
		}
		totals, totalsErr := u.members.ItemTotals(d.Item)
		attrs, err := u.attrs.Get(d.Item)
		if totals.Members > 0 || attrs != nil {
			deleted = append(deleted, d.Item)
		}
		return cmp.Or(totalsErr, err)
	})
	if err == nil {
		_, err = u.settleAll(ctx, paused, deleted)
	}
	return err
}

// RolledBack is what a rollback did.
type RolledBack struct {
	Result
	// Paused and Deleted count the items that differ from the target, having been so since.
	Paused, Deleted int
}

// Rollback publishes an earlier version's content, and pins the dataset to it. Items that
// are paused stay so, and those deleted since stay as they are.
func (e *Exporter) Rollback(ctx context.Context, version uint64) (r RolledBack, err error) {
	defer e.Keep()()
	e.retainer.running.Lock() // until the pin keeps the target
	defer e.retainer.running.Unlock()
	target, err := release.ReadManifest(ctx, e.out, version)
	if err != nil {
		return r, err
	}
	whole := release.NewShelf(e.out, release.CheckWhole)
	err = errors.Join(whole.CheckFiles(ctx, target.Content())...)
	if whole.Close(); err != nil {
		return r, err
	}
	prepare := func(ctx context.Context, p *pass) error { return e.approach(ctx, p, &r) }
	back := intent{cause: release.CauseRollback, target: target}
	if r.Result, err = e.commitAlone(ctx, back, prepare); errors.Is(err, roster.ErrCorrupt) {
		back.damage = err
		r.Result, err = e.commitAlone(ctx, back, prepare)
	}
	if err == nil { // for the pauses and deletes that were pending
		_, err = e.Export(ctx)
	}
	return r, err
}

func (e *Exporter) approach(ctx context.Context, p *pass, r *RolledBack) (err error) {
	c := p.work
	if c.schema, err = c.schema.Extend(p.target.Schema); err != nil {
		return fmt.Errorf("version %d does not fit the store: %w", p.target.Version, err)
	}
	if err := p.checkBase(ctx); err != nil {
		return err
	}
	suspects, err := release.Differing(ctx, release.Side{Manifest: c.baseOrEmpty(), Shelf: c.shelf}, release.Side{Manifest: p.target, Shelf: c.shelf}, e.options.Workers)
	if err != nil {
		return err
	}
	items := suspects.Items()
	differs := func(item uint64) bool {
		_, found := slices.BinarySearch(items, item)
		return found
	}
	but, wanted := release.Exceptions{Items: map[uint64]bool{}, Attrs: map[uint64][]byte{}}, c.shelf.Texts(ctx, p.target.Attrs.Files)
	now := e.comparison(c.shelf, c.base)
	now.selection.All = true // pending loads too
	err = now.eachPaused(ctx, func(item uint64, json []byte) error {
		if !differs(item) {
			return nil
		}
		return putIfChanged(wanted, item, json, func(uint64, []byte) error {
			but.Attrs[item] = bytes.Clone(json)
			return nil
		})
	})
	if err == nil {
		err = e.store.Deletes(ctx, now.selection, detail.AllItems(), func(d detail.Deletion) error {
			if differs(d.Item) && deletedSince(p.pin, d) {
				but.Items[d.Item] = true
			}
			return nil
		})
	}
	if r.Paused, r.Deleted = len(but.Attrs), len(but.Items); err == nil {
		err = p.draft.Approach(p.target, suspects, but)
	}
	return cmp.Or(err, p.draft.Finish())
}

// Resume ends a pin, and publishes what the store holds. It publishes nothing if there is no pin.
func (e *Exporter) Resume(ctx context.Context) (Result, error) {
	if b, err := e.presentBase(ctx); err != nil || b.last.Pin == nil {
		return Result{Manifest: b.manifest}, err
	}
	return e.exportMain(ctx, intent{cause: release.CauseResume, exclusive: true})
}
