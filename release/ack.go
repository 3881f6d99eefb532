package release

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"regexp"
	"strings"
	"time"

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
// expired, and says so in Problem.
func Acks(ctx context.Context, from objstore.Reader) (acks []Ack, _ error) {
	names, err := from.List(ctx, readersDir)
	for _, file := range names {
		name, isAck := strings.CutSuffix(file, ".json")
		if !isAck || CheckReaderName(name) != nil {
			continue
		}
		data, err := objstore.ReadAll(ctx, from, ackPath(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		var a Ack
		if json.Unmarshal(data, &a) != nil || a.Check() != nil || a.Name != name {
			a = Ack{Name: name, Problem: "its acknowledgement is unreadable"}
		}
		acks = append(acks, a)
	}
	return acks, err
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
