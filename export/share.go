package export

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/detail"
	"github.com/roster/roster/release"
)

// MaxWorkers bounds the shares of a rebuild.
const MaxWorkers = 1024

// Share is one worker's part in a rebuild. The zero value is all of a new one.
type Share struct {
	Worker, Workers int
	// Run, if set, names the rebuild. Otherwise the worker joins the one for as many
	// workers that is under way.
	Run string
	// Force lets the rebuild pass the gate.
	Force bool
}

const alonePrefix = "alone-"

var runName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.+-]{0,99}$`)

// Check reports why a share cannot be.
func (s Share) Check() error {
	switch {
	case s == Share{Force: s.Force}:
	case s.Worker < 0 || s.Worker >= s.Workers || s.Workers > MaxWorkers:
		return roster.Inputf("a worker is I/N, with N from 1 to %d and I from 0 to N-1", MaxWorkers)
	case s.Run != "" && !runName.MatchString(s.Run):
		return roster.Inputf("a run's name is up to 100 letters, digits and _ . + -, and starts with a letter or digit")
	}
	return nil
}

func (s Share) run() string {
	switch {
	case s.Workers == 0:
		return alonePrefix + strings.ToLower(rand.Text()[:12])
	case s.Run == "":
		return fmt.Sprint("workers-", s.Workers)
	}
	return "run-" + s.Run
}

// Build saves what is left of a share, and publishes nothing. It needs no lease,
// holds up no export, and may run twice at once.
func (e *Exporter) Build(ctx context.Context, share Share) (*Plan, error) {
	if err := errors.Join(share.Check(), e.readyToRebuild(ctx)); err != nil {
		return nil, err
	}
	run, alone := share.run(), share.Workers == 0
	share.Workers = max(share.Workers, 1)
	p, err := e.joinPlan(ctx, run, share)
	if err == nil && share.Force {
		err = cmp.Or(e.out.Put(ctx, p.markPath(forcedMark), nil), e.out.Remove(ctx, p.markPath(heldMark)))
	}
	if err != nil {
		return nil, err
	}
	var committed *release.Manifest
	for i, piece := range p.Pieces {
		if piece.Worker != share.Worker {
			continue
		}
		if committed, err = e.Committed(ctx, p); err == nil && committed == nil {
			err = e.buildPiece(ctx, p, i)
		}
		if err != nil || committed != nil {
			break
		}
	}
	// A twin may have finished the share, and the commit have swept what this one was writing.
	if committed, _ = e.Committed(ctx, p); committed != nil {
		e.sweep(ctx, p, committed)
		return p, nil
	}
	// The exporter of a shared store may be committing it, if only the last reply was lost.
	if _, isShared := e.store.(detail.Shared); err != nil && alone && !isShared {
		e.Discard(ctx, p)
	}
	return p, err
}

func (e *Exporter) buildPiece(ctx context.Context, p *Plan, i int) error {
	if _, err := e.out.Size(ctx, p.piecePath(i)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	piece, shelf := p.Pieces[i], release.NewShelf(e.out, release.CheckParts)
	defer shelf.Close()
	draft := release.NewDraft(ctx, e.out, shelf, nil, release.Manifest{Version: 1, Plan: p.ID}, e.options.Release)
	defer draft.Close()
	c, out := e.comparison(shelf, nil), draftSink{draft}
	c.selection, c.tasks = detail.Selection{All: true}, piece.Tasks
	err := c.compareMembers(ctx, out)
	if err == nil {
		err = c.compareAttrs(ctx, piece.Attrs, shelf.Texts(ctx, nil), out)
	}
	if err == nil && piece.Names != (detail.Items{}) {
		err = c.compareNames(ctx, piece.Names, out)
	}
	if err != nil {
		return err
	}
	m, err := draft.Detach()
	if err != nil {
		return err
	}
	m.Created = e.options.Now().UTC()
	if err = e.create(ctx, p.piecePath(i), m); errors.Is(err, fs.ErrExist) {
		return nil // a twin's counts, and the commit sweeps these files away
	}
	return err
}

// joinPieces returns the content that the workers saved. If it is to be verified,
// a piece that fails is forgotten, so that its worker makes it again.
func (e *Exporter) joinPieces(ctx context.Context, p *Plan, verify bool) (*release.Manifest, error) {
	shelf := release.NewShelf(e.out, release.CheckWhole)
	defer shelf.Close()
	pieces := make([]*release.Manifest, len(p.Pieces))
	for i, piece := range p.Pieces {
		err := e.readJSON(ctx, p.piecePath(i), &pieces[i])
		if err == nil && verify {
			err = errors.Join(shelf.CheckFiles(ctx, pieces[i].Files())...)
			shelf.Close()
		}
		if errors.Is(err, roster.ErrCorrupt) {
			// Not of that class any more: the published files are not to blame.
			return nil, errors.Join(fmt.Errorf("%s; run worker %d/%d again", err.Error(), piece.Worker, p.Workers), e.out.Remove(ctx, p.piecePath(i)))
		} else if err != nil {
			return nil, err
		}
	}
	return release.Join(pieces), nil
}
