package detail

import (
	"context"
	"errors"
)

var (
	// ErrTaken means that another process has a lease.
	ErrTaken = errors.New("another process has it")
	// ErrLost means that a lease has run out, or has been taken over.
	ErrLost = errors.New("the lease was lost")
	// ErrReplaced means that the dataset has another store now.
	ErrReplaced = errors.New("the store has been replaced, by a swap or a move")
)

// MaxListed bounds a Shared store's Pending.
const MaxListed = 1000

// Shared is a Store that many processes use at once.
type Shared interface {
	Store
	// Hold runs work while no other process has the named lease, or fails with
	// ErrTaken. If the lease is lost, work's context ends with the cause ErrLost.
	Hold(ctx context.Context, name string, work func(context.Context, Lease) error) error
	// Frozen reports whether any process holds Freeze. It fails with ErrReplaced
	// once this is no longer the dataset's store.
	Frozen(ctx context.Context) (bool, error)
	// Exported reports whether a load that landed has left the journal.
	Exported(ctx context.Context, id LoadID) (bool, error)
	// Rescue lands the loads whose writers died after committing them.
	Rescue(ctx context.Context) error
	// Settle returns once the loads that are committed now have landed, rescued if need be.
	Settle(ctx context.Context) error
}

// The leases that a store knows.
const (
	// Export orders MarkExported: a former holder cannot undo a later one's.
	Export = "export"
	// Freeze keeps every Commit from returning, so that the store can be replaced
	// and lose nothing that was acknowledged.
	Freeze = "freeze"
)

// Lease is a process's sole right to do some work.
type Lease interface {
	// Check fails with ErrLost unless the lease is still held.
	Check(ctx context.Context) error
	// Seized reports whether an earlier holder never gave the lease up, and so may
	// still be acting on it. That stays so, for later holders too, until Fenced.
	Seized() bool
	Fenced(ctx context.Context) error
}
