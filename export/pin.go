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
	return fmt.Errorf("the dataset is %w to version %d, and a rebuild would publish what the store holds; run roster resume if that is meant. To mend its files, run roster rollback with a version that is whole", ErrPinned, pin.Version)
}

// choosePin hands the last version's pin on, unless the pass sets or ends one.
func (p *pass) choosePin(ctx context.Context, e *Exporter) error {
	switch pin := p.base.last.Pin; {
	case p.target != nil:
		p.pin = &release.Pin{Version: p.target.Version, HighestSeq: p.target.ContentSeq(), Since: e.options.Now().UTC(), Actor: roster.Actor(ctx)}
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
	u.pinned = true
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
		if !deletedSince(pin, d) {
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
// are paused stay so, and those deleted since stay away. force allows a version from before
// the store, which cannot tell which those are.
func (e *Exporter) Rollback(ctx context.Context, version uint64, force bool) (r RolledBack, err error) {
	defer e.Keep()()
	e.retainer.running.Lock() // until the pin keeps the target
	defer e.retainer.running.Unlock()
	b, baseErr := e.presentBase(ctx)
	target, err := release.ReadManifest(ctx, e.out, version)
	if err = cmp.Or(baseErr, err); err != nil {
		return r, err
	}
	if since := b.last.StoreSince; version < since && !force {
		return r, release.Held("the store took over at version %d and does not know what was deleted before, so going back to version %d could bring deleted items back", since, version)
	}
	whole := release.NewShelf(e.out, release.CheckWhole)
	defer whole.Close()
	if err = errors.Join(whole.CheckFiles(ctx, target.Content())...); err != nil {
		return r, fmt.Errorf("version %d cannot be gone back to; choose one that is whole, or run roster rebuild: %s", version, err.Error())
	}
	back := intent{cause: release.CauseRollback, target: target}
	if b.manifest != nil { // under the pin, no rebuild could mend what is inherited
		if back.damage = errors.Join(whole.CheckFiles(ctx, b.manifest.AllContent())...); back.damage != nil && !errors.Is(back.damage, roster.ErrCorrupt) {
			return r, back.damage
		}
	}
	r.Result, err = e.commitAlone(ctx, back, func(ctx context.Context, p *pass) error { return e.approach(ctx, p, &r) })
	if err != nil {
		return r, err
	}
	pending, err := e.Export(ctx) // for its pauses and deletes
	r.Result = r.Then(pending)
	return r, err
}

func (e *Exporter) approach(ctx context.Context, p *pass, r *RolledBack) (err error) {
	c := p.work
	if c.schema, err = c.schema.Extend(p.target.Schema); err != nil {
		return fmt.Errorf("version %d does not fit the store: %w", p.target.Version, err)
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
	but, wanted := release.Exceptions{Absent: map[uint64]bool{}, Attrs: map[uint64][]byte{}}, c.shelf.Texts(ctx, p.target.Attrs.Files)
	now := e.comparison(c.shelf, c.base)
	now.selection.All = true // pending loads too
	err = e.store.Deletes(ctx, now.selection, detail.AllItems(), func(d detail.Deletion) error {
		if (d.Outlived || differs(d.Item)) && deletedSince(p.pin, d) {
			but.Absent[d.Item] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = now.eachPaused(ctx, func(item uint64, json []byte) error {
		had, err := wanted.Get(item)
		if but.Absent[item] || differs(item) && !bytes.Equal(had, json) {
			but.Attrs[item] = bytes.Clone(json)
		}
		return err
	})
	if r.Paused, r.Deleted = len(but.Attrs), len(but.Absent); err == nil {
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
