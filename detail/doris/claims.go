package doris

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/roster/roster/detail"
	"github.com/roster/roster/internal/pipeline"
)

// claim is one process's row under a name. Doris has no compare-and-set, so a
// process writes its own row and then reads them all. Of two that do so, at least
// one sees the other; that takes no clock and no label.
type claim struct {
	number  uint64 // at least the server's time in seconds, and above all earlier ones
	token   string
	turn    uint64 // the sequence column: counts renewals, until it is revoked or ended
	renewed time.Time
	holder  string
}

const (
	revoked = 1 << 61 // by a successor, which has yet to fence the holder
	ended   = 1 << 62
)

// claimLife is how long ended claims are kept. Making one takes far less.
const claimLife = 10 * time.Minute

func (c claim) active() bool { return c.turn < revoked }

func (c *Cluster) claims(ctx context.Context, name string) (claims []claim, err error) {
	if err = c.setClock(ctx); err != nil {
		return nil, err
	}
	err = c.shared().each(ctx, statement{"claims", name}, func(r *row) error {
		claims = append(claims, claim{r.number(0), r.text(1), r.number(2), time.UnixMilli(int64(r.number(3))), r.text(4)})
		return nil
	})
	return claims, err
}

func (c *Cluster) putClaims(ctx context.Context, name string, claims ...claim) error {
	var text []byte
	for _, own := range claims {
		text = appendLine(text, name, own.number, own.token, own.turn, own.renewed.UnixMilli(), own.holder)
	}
	return c.shared().load(ctx, "roster_claims", "`name`,`number`,`token`,`turn`,`renewed`,`holder`", text)
}

// stake writes a claim above those that were read, revoking the active ones. It
// has won if no other has appeared beside or above it.
func (c *Cluster) stake(ctx context.Context, name string, before []claim, turn uint64) (own claim, after []claim, won bool, err error) {
	host, _ := os.Hostname() // only for messages
	own = claim{uint64(c.now().Unix()), rand.Text(), turn, c.now(), fmt.Sprintf("process %d on %s", os.Getpid(), host)}
	var rows []claim
	old, oldBelow := 0, uint64(c.now().Add(-claimLife).Unix())
	for _, other := range before {
		if own.number = max(own.number, other.number+1); other.active() {
			other.turn = revoked
			rows = append(rows, other)
		} else if other.turn == ended && other.number < oldBelow {
			old++
		}
	}
	if old > 100 {
		err = c.shared().exec(ctx, statement{"drop claims", map[string]any{"Name": name, "Ended": uint64(ended), "Below": oldBelow}})
	}
	if err == nil {
		err = c.putClaims(ctx, name, append(rows, own)...)
	}
	if err == nil {
		after, err = c.claims(ctx, name)
	}
	won = err == nil && c.now().Sub(own.renewed) < claimLife/2 && !slices.ContainsFunc(after, func(other claim) bool {
		return other.token != own.token && (other.active() || other.number >= own.number)
	})
	return own, after, won, err
}

// claimNumber returns a number that no other process has had under a name.
func (c *Cluster) claimNumber(ctx context.Context, name string) (uint64, error) {
	for pauses := pipeline.Backoff(); ; pipeline.Sleep(ctx, pauses.NextBackOff()/4) {
		before, err := c.claims(ctx, name)
		if err != nil {
			return 0, err
		}
		if own, _, won, err := c.stake(ctx, name, before, ended); won || err != nil {
			return own.number, err
		}
	}
}

// holder returns the claim of whoever has a lease.
func (c *Cluster) holder(claims []claim) (claim, bool) {
	i := slices.IndexFunc(claims, func(other claim) bool { return other.active() && c.now().Sub(other.renewed) < c.address.Lease })
	if i < 0 {
		return claim{}, false
	}
	return claims[i], true
}

// lease implements detail.Lease.
type lease struct {
	cluster  *Cluster
	name     string
	own      claim
	unfenced []claim
}

// hold runs work under a lease.
func (c *Cluster) hold(ctx context.Context, name string, work func(context.Context, *lease) error) error {
	before, err := c.claims(ctx, name)
	if err != nil {
		return err
	}
	if other, taken := c.holder(before); taken {
		return fmt.Errorf("%w: %s", detail.ErrTaken, other.holder)
	}
	own, after, won, err := c.stake(ctx, name, before, 1)
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.address.Lease)
		defer cancel()
		own.turn = ended
		_ = c.putClaims(ctx, name, own) // or else it runs out
	}()
	if !won {
		if err == nil {
			err = detail.ErrTaken
		}
		return err
	}
	l := &lease{c, name, own, slices.DeleteFunc(after, func(other claim) bool { return other.turn != revoked })}
	ctx, cancel := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer cancel(nil)
	renewing.Go(func() { cancel(l.renew(ctx)) })
	if err = work(ctx, l); err != nil && errors.Is(context.Cause(ctx), detail.ErrLost) {
		return context.Cause(ctx)
	}
	return err
}

// renew returns once the lease is lost, or ctx ends.
func (l *lease) renew(ctx context.Context) error {
	c, next := l.cluster, l.own
	for pipeline.Sleep(ctx, c.address.Lease/5) {
		attempt, cancel := context.WithTimeout(ctx, c.address.Lease-c.now().Sub(next.renewed))
		next.turn, next.renewed = next.turn+1, c.now()
		err := c.putClaims(attempt, l.name, next)
		if err == nil {
			err = l.Check(attempt)
		}
		if cancel(); errors.Is(err, detail.ErrLost) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w, since it could not be renewed in time: %s", detail.ErrLost, err.Error())
		}
	}
	return nil
}

func (l *lease) Check(ctx context.Context) error {
	claims, err := l.cluster.claims(ctx, l.name)
	if err == nil && !slices.ContainsFunc(claims, func(c claim) bool { return c.token == l.own.token && c.active() }) {
		err = detail.ErrLost
	}
	return err
}

func (l *lease) Seized() bool { return len(l.unfenced) > 0 }

func (l *lease) Fenced(ctx context.Context) error {
	for i := range l.unfenced {
		l.unfenced[i].turn = ended
	}
	err := l.cluster.putClaims(ctx, l.name, l.unfenced...)
	if err == nil {
		l.unfenced = nil
	}
	return err
}
