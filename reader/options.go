package reader

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

// ErrVetoed marks a version that the application's Accept hook has refused.
var ErrVetoed = errors.New("vetoed")

// Options say what a reader serves, and how. The zero value serves all members of
// each promoted version, and writes nothing.
//
// Hooks run one at a time, on the goroutine that moves the reader. They may look up,
// and must not move it themselves.
type Options struct {
	// Shard of Shards, from 0, is the part of the members to serve.
	Shard, Shards int
	// Canary serves versions before they are promoted.
	Canary bool
	// CacheDir is a local folder for this reader alone. It keeps a copy of the served
	// version, from which the reader starts if the store is down.
	CacheDir string

	// Name turns acknowledgements on. No two live readers may share one.
	Name string
	// Acknowledge delivers them. By default they are written to the dataset's folder.
	Acknowledge Acknowledger
	// AckLife is how long the reader counts as live after one. Default: 60 s.
	AckLife time.Duration
	// Log hears of failures that do not stop serving. Default: slog.Default().
	Log *slog.Logger

	// Accept, for a Reader, sees each version before it is served, and vetoes it with an error.
	Accept func(*Version) error
	// OnChange, for a Reader, is told how each served version differs from the last, once
	// it is current. The first differs from an empty one.
	OnChange func(Change)

	// AcceptLazy is Accept for a Lazy.
	AcceptLazy func(*LazyVersion) error
	// CacheBytes bounds a Lazy's footers, filters and pages in memory. Default: 64 MiB.
	CacheBytes int64
}

// complete checks the options, and fills in the defaults.
func (o *Options) complete(from objstore.Reader) error {
	o.AckLife, o.Log = cmp.Or(o.AckLife, time.Minute), cmp.Or(o.Log, slog.Default())
	switch {
	case o.Shards < 0 || o.Shard < 0 || o.Shard >= max(o.Shards, 1):
		return roster.Inputf("there is no shard %d of %d; they count from 0", o.Shard, o.Shards)
	case o.AckLife < time.Millisecond || o.AckLife > release.MaxAckLife:
		return roster.Inputf("AckLife must be from 1ms to %v", release.MaxAckLife)
	case o.Name == "" && o.Acknowledge != nil:
		return roster.Inputf("a reader needs a Name to acknowledge")
	case o.Name == "":
		return nil
	}
	if o.Acknowledge == nil {
		store, writable := from.(objstore.Store)
		if !writable {
			return roster.Inputf("%s cannot be written to; set Acknowledge to reader.AckAPI", from)
		}
		o.Acknowledge = AckStore(store)
	}
	return release.CheckReaderName(o.Name)
}
