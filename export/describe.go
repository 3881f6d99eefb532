package export

import (
	"cmp"
	"context"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// describe returns what is known of a pass's version when it begins. state was read
// after the pass's loads were listed.
func (e *Exporter) describe(ctx context.Context, p *pass, state detail.State) release.Manifest {
	m := release.Manifest{
		Version: p.base.newest + 1, Store: state.ID, StoreLoads: state.Loads, Created: e.options.Now().UTC(), Cause: p.cause, Plan: p.plan,
		Reset: p.base.manifest == nil && p.base.newest > 0, Pin: p.pin, Policy: e.options.Policy.Over(p.base.last.Policy),
		Positions: map[string]release.Position{}, HighestSeq: state.HighestSeq,
		Partial: p.lane != &e.main || p.pin != nil || state.Pending > len(p.loads) || len(state.Held) > 0 && !p.exclusive,
	}
	if m.StoreSince = p.base.last.StoreSince; p.cause == release.CauseSeed || p.base.foreign && p.base.last.Store != state.Succeeds {
		m.StoreSince = m.Version
	}
	for name, source := range state.Sources {
		offsets := map[int32]int64{}
		for partition, cursor := range source.Cursors {
			offsets[partition] = cursor.Next
		}
		m.Positions[name] = release.Position{Rows: source.Tally.Landed, Inputs: source.Inputs, Topic: source.Topic, Offsets: offsets}
	}
	if p.lane == &e.main {
		m.Loads = describeLoads(p.loads)
		if i := slices.IndexFunc(p.loads, func(l detail.Load) bool { return !l.Streamed }); i >= 0 && p.cause == release.CauseStream {
			m.Cause, m.Actor = release.CauseLoad, p.loads[i].Actor
		}
	}
	m.Actor = cmp.Or(roster.Actor(ctx), m.Actor, e.options.Actor)
	return m
}

// describeLoads gives a stream's loads from the same sources one entry.
func describeLoads(loads []detail.Load) (entries []release.Load) {
	for _, load := range loads {
		i := slices.IndexFunc(entries, func(e release.Load) bool { return load.Streamed && slices.Equal(e.Sources, load.Sources) })
		if i < 0 {
			i, entries = len(entries), append(entries, release.Load{Sources: load.Sources, Actor: load.Actor})
		}
		entries[i].ID, entries[i].Rows = max(entries[i].ID, uint64(load.ID)), entries[i].Rows+load.Tally.Landed
	}
	return entries
}

// complete adds what is known only once a pass is to follow head, and reports whether
// it makes a version at all.
func (e *Exporter) complete(ctx context.Context, p *pass, head *release.Manifest) (wanted bool, _ error) {
	m, empty := p.draft.Manifest(), p.draft.Empty()
	routine := slices.Contains([]string{release.CauseLoad, release.CauseStream, release.CauseHeld, release.CauseUrgent}, p.cause)
	if empty && routine && (p.base.sound() || p.base.newest == 0) {
		if head.Version == 0 || m.Policy == head.Policy {
			return false, nil
		}
		m.Cause = release.CausePolicy
	}
	m.Partial = m.Partial || p.work.holder != nil && len(p.work.holder.waits) > 0
	if !m.Policy.HasCanary() || p.target != nil || head.Version == 0 {
		return true, nil
	}
	// What only pauses or deletes needs no trial, but cannot pass a version that does.
	harmless := p.base.sound() && p.plan == "" && (empty || p.cause == release.CauseUrgent || p.pin != nil)
	stable, err := release.Stable(ctx, e.out, head)
	if !harmless || stable < head.Version {
		m.Stable = stable
	}
	return true, err
}
