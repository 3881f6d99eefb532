// Package release reads and writes a dataset's published files: manifests,
// snapshots, deltas, attributes and names. docs/format.md gives their layout.
package release

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/roster/roster"
)

// Format is the version of the published files' layout.
const Format = 1

// Manifest describes one version. Creating it commits the version.
type Manifest struct {
	Format  int    `json:"format"`
	Version uint64 `json:"version"`
	Store   string `json:"store"` // the id of the detail store that it came from
	// StoreLoads is how many loads that store had. One with fewer is an old copy.
	StoreLoads uint64 `json:"store_loads"`
	// StoreSince is the version at which a seeded or forced store took over. It may lack earlier deletes.
	StoreSince uint64    `json:"store_since,omitempty"`
	Created    time.Time `json:"created"`
	Cause      string    `json:"cause"`
	Actor      string    `json:"actor,omitempty"`
	Loads      []Load    `json:"loads,omitempty"`
	// Positions say how far each source had landed, and HighestSeq the highest order
	// among that. Partial means that the version may lack some of it.
	Positions  map[string]Position `json:"positions,omitempty"`
	HighestSeq uint64              `json:"highest_seq,string,omitempty"`
	Partial    bool                `json:"partial,omitempty"`

	// Policy and Pin pass from each version to the next.
	Policy Policy `json:"policy,omitzero"`
	Pin    *Pin   `json:"pin,omitempty"`
	// Stable is set if the version began as a canary: the last that was promoted by then.
	Stable uint64 `json:"stable,omitempty"`

	// Plan is the id of the rebuild that made the snapshot, in the version that it led to.
	Plan string `json:"plan,omitempty"`
	// Reset marks a full export whose base was missing or damaged: no change
	// leads here.
	Reset bool `json:"reset"`
	// Base is the Checksum of the manifest that Change applies to.
	Base   string        `json:"base,omitempty"`
	Schema roster.Schema `json:"schema"`
	Totals
	Added   uint64 `json:"added"` // members, since the version before
	Removed uint64 `json:"removed"`

	Snapshot []File `json:"snapshot"`
	Deltas   []File `json:"deltas"` // in apply order
	Change   []File `json:"change"` // the deltas from the version before

	// Shards hold the same members again, split by ShardOf.
	Shards []Shard `json:"shards,omitempty"`

	Attrs Texts            `json:"attrs,omitzero"`
	Names map[string]Texts `json:"names,omitempty"` // by dimension; "" for items

	Checksum string `json:"checksum,omitempty"` // SHA-256 of the bytes before this key
}

// The causes of versions.
const (
	CauseLoad     = "load"
	CauseStream   = "stream"
	CauseHeld     = "held"
	CauseUrgent   = "urgent"
	CauseRebuild  = "rebuild"
	CauseTakeover = "takeover"
	CauseRollback = "rollback"
	CauseResume   = "resume"
	CauseSeed     = "seed"
	CausePolicy   = "policy"
)

// Load names a load that a version is the first to hold.
type Load struct {
	ID      uint64   `json:"id"`
	Sources []string `json:"sources"`
	Rows    uint64   `json:"rows"`
	Actor   string   `json:"actor,omitempty"`
}

// Position is how far a source has landed.
type Position struct {
	Rows    uint64          `json:"rows"`
	Inputs  uint64          `json:"inputs,omitempty"` // bodies, files or loads
	Topic   string          `json:"topic,omitempty"`
	Offsets map[int32]int64 `json:"offsets,omitempty"` // the next to land, by partition
}

// Pin keeps a dataset at an earlier version's content, but for pauses and deletes.
type Pin struct {
	Version    uint64    `json:"version"`
	HighestSeq uint64    `json:"highest_seq,string,omitempty"` // of that version
	Since      time.Time `json:"since"`
	Actor      string    `json:"actor,omitempty"`
}

// PinnedTo returns the version that the dataset is pinned to, or 0.
func (m *Manifest) PinnedTo() uint64 {
	if m.Pin == nil {
		return 0
	}
	return m.Pin.Version
}

// ContentSeq returns the highest order that the content goes by, which under a pin is not the store's.
func (m *Manifest) ContentSeq() uint64 {
	if m.Pin != nil {
		return m.Pin.HighestSeq
	}
	return m.HighestSeq
}

// Totals sum up a version's members.
type Totals struct {
	Items   uint64 `json:"items"` // those with a member
	Members uint64 `json:"members"`
	Digest  Digest `json:"digest"`
}

// Digest is a delta.Sum's digest, spelt as 16 hexadecimal digits.
type Digest uint64

func (d Digest) String() string { return fmt.Sprintf("%016x", uint64(d)) }

// MarshalText implements encoding.TextMarshaler.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Digest) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*d = Digest(n)
	return err
}

// Texts lists the files of a table from ids to text. Later files override
// earlier ones.
type Texts struct {
	Files  []File `json:"files"`
	Change []File `json:"change,omitempty"`
}

// Content lists the files that hold the version, without its shards'.
func (m *Manifest) Content() []File {
	files := slices.Concat(m.Snapshot, m.Deltas, m.Attrs.Files)
	for _, dim := range slices.Sorted(maps.Keys(m.Names)) {
		files = append(files, m.Names[dim].Files...)
	}
	return files
}

// AllContent is Content, with the shards'.
func (m *Manifest) AllContent() []File {
	files := m.Content()
	for _, s := range m.Shards {
		files = append(append(files, s.Snapshot...), s.Deltas...)
	}
	return files
}

// Changes lists the files that lead to the version from the one before.
func (m *Manifest) Changes() []File {
	files := slices.Concat(m.Change, m.Attrs.Change)
	for _, dim := range slices.Sorted(maps.Keys(m.Names)) {
		files = append(files, m.Names[dim].Change...)
	}
	return files
}

// Files lists, once each, every file that the manifest names.
func (m *Manifest) Files() []File {
	seen, files := map[string]bool{}, append(m.AllContent(), m.Changes()...)
	for _, s := range m.Shards {
		files = append(files, s.Change...)
	}
	return slices.DeleteFunc(files, func(f File) bool {
		repeated := seen[f.Path]
		seen[f.Path] = true
		return repeated
	})
}

// Written lists the files that this version added.
func (m *Manifest) Written() []File {
	return slices.DeleteFunc(m.Files(), func(f File) bool { return f.Version != m.Version })
}

const checksumKey = `,"checksum":"`

// seal sets the checksum and returns the manifest's bytes.
func (m *Manifest) seal() ([]byte, error) {
	lists := []*[]File{&m.Snapshot, &m.Deltas, &m.Change}
	for i := range m.Shards {
		lists = append(lists, &m.Shards[i].Snapshot, &m.Shards[i].Deltas, &m.Shards[i].Change)
	}
	for _, list := range lists {
		if *list == nil {
			*list = []File{}
		}
	}
	m.Checksum = ""
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	body = body[:len(body)-1]
	m.Checksum = fmt.Sprintf("%x", sha256.Sum256(body))
	return append(body, checksumKey+m.Checksum+"\"}\n"...), nil
}

// parseManifest takes any version for version 0.
func parseManifest(data []byte, version uint64, name string) (*Manifest, error) {
	m := new(Manifest)
	err := json.Unmarshal(data, m)
	if m.Format > Format {
		return nil, fmt.Errorf("%s has format %d, %w; this one reads format %d", name, m.Format, roster.ErrNewerFormat, Format)
	}
	if err != nil {
		return nil, roster.Corruptf("%s is damaged: %w", name, err)
	}
	for _, f := range m.Files() {
		if !fs.ValidPath(f.Path) {
			return nil, roster.Corruptf("%s names %q, a path that leaves the dataset's folder", name, f.Path)
		}
	}
	end := bytes.LastIndex(data, []byte(checksumKey))
	if end < 0 || m.Checksum != fmt.Sprintf("%x", sha256.Sum256(data[:end])) {
		return nil, roster.Corruptf("%s is damaged: it does not match its checksum", name)
	}
	if m.Version != version && version != 0 {
		return nil, roster.Corruptf("%s is damaged: it holds version %d", name, m.Version)
	}
	return m, nil
}
