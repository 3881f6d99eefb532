package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

const (
	// AckFormat is the version of an Ack's layout.
	AckFormat = 1
	// MaxAckLife bounds how long a dead reader can keep a version from being deleted.
	MaxAckLife = time.Hour
	readersDir = "readers"
)

// Ack is a reader's report of what it serves. It is repeated while the reader lives.
type Ack struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	Canary bool   `json:"canary,omitempty"`
	// Shard of Shards is what it holds, if not everything.
	Shard  int `json:"shard,omitempty"`
	Shards int `json:"shards,omitempty"`

	Version  uint64 `json:"version"`
	Manifest string `json:"manifest"`          // that version's Checksum
	Digest   Digest `json:"digest"`            // of the members that it holds
	Problem  string `json:"problem,omitempty"` // why it could not move on

	At      time.Time `json:"at"`
	Expires time.Time `json:"expires"`
}

var readerName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,127}$`)

// CheckReaderName reports why a reader cannot have a name. It becomes a file's.
func CheckReaderName(name string) error {
	if !readerName.MatchString(name) {
		return roster.Inputf("the reader name %.80q must be 1 to 128 letters, digits and _ . @ - and start with a letter or digit", name)
	}
	return nil
}

func ackPath(name string) string { return readersDir + "/" + name + ".json" }

// Check reports why an ack cannot be.
func (a Ack) Check() error {
	switch life := a.Expires.Sub(a.At); {
	case a.Format != AckFormat:
		return roster.Inputf("the acknowledgement has format %d; this release reads format %d", a.Format, AckFormat)
	case a.Shard < 0 || a.Shard >= max(a.Shards, 1):
		return roster.Inputf("there is no shard %d of %d", a.Shard, a.Shards)
	case life < 0 || life > MaxAckLife:
		return roster.Inputf("an acknowledgement expires within %v after its time", MaxAckLife)
	}
	return CheckReaderName(a.Name)
}

// PutAck stores an ack in the place of that reader's last.
func PutAck(ctx context.Context, out objstore.Store, a Ack) error {
	data, err := json.Marshal(a)
	if err = errors.Join(a.Check(), err); err != nil {
		return err
	}
	return out.Put(ctx, ackPath(a.Name), data)
}

// Acks returns each reader's last report, by name. One that cannot be read has
// only a name and a Problem.
func Acks(ctx context.Context, from objstore.Reader) ([]Ack, error) {
	names, err := from.List(ctx, readersDir)
	acks := make([]Ack, len(names))
	var reading errgroup.Group
	reading.SetLimit(16)
	for i, file := range names {
		if name, isAck := strings.CutSuffix(file, ".json"); isAck && CheckReaderName(name) == nil {
			reading.Go(func() (err error) {
				acks[i], err = readAck(ctx, from, name)
				return err
			})
		}
	}
	err = cmp.Or(reading.Wait(), err)
	return slices.DeleteFunc(acks, func(a Ack) bool { return a.Name == "" }), err
}

// readAck returns the zero value if there is none.
func readAck(ctx context.Context, from objstore.Reader, name string) (a Ack, _ error) {
	data, err := objstore.ReadAll(ctx, from, ackPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return a, nil
	}
	if json.Unmarshal(data, &a) != nil || a.Check() != nil || a.Name != name {
		a = Ack{Name: name, Problem: ackPath(name) + " is no acknowledgement of format 1; delete it if that reader is gone"}
	}
	return a, err
}

// LiveAcks is Acks without the readers that have expired.
func LiveAcks(ctx context.Context, from objstore.Reader, now time.Time) ([]Ack, error) {
	acks, err := Acks(ctx, from)
	return slices.DeleteFunc(acks, func(a Ack) bool { return !a.Live(now) }), err
}

// Live reports whether the reader still counts.
func (a Ack) Live(now time.Time) bool { return now.Before(a.Expires) }

// Matches reports whether the reader holds what its version, m, does. The digest of a
// shard that m has no files for cannot be told.
func (a Ack) Matches(m *Manifest) bool {
	switch {
	case a.Manifest != m.Checksum:
		return false
	case a.Shards <= 1:
		return a.Digest == m.Digest
	}
	return a.Shards != len(m.Shards) || a.Digest == m.Shards[a.Shard].Digest
}
