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
	StoreLoads uint64    `json:"store_loads"`
	Created    time.Time `json:"created"`
	Cause      string    `json:"cause"`
	Loads      []Load    `json:"loads,omitempty"`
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

	Attrs Texts            `json:"attrs,omitzero"`
	Names map[string]Texts `json:"names,omitempty"` // by dimension; "" for items

	Checksum string `json:"checksum,omitempty"` // SHA-256 of the bytes before this key
}

// Load names a load that a version is the first to hold.
type Load struct {
	ID      uint64   `json:"id"`
	Sources []string `json:"sources"`
	Rows    uint64   `json:"rows"`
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

// File describes an immutable Parquet file.
type File struct {
	Path    string     `json:"path"`
	SHA256  string     `json:"sha256"`
	Bytes   int64      `json:"bytes"`
	Rows    int64      `json:"rows"`
	Version uint64     `json:"version"` // that wrote it, or for a rebuild's earlier layers one before
	First   roster.Key `json:"first"`
	Last    roster.Key `json:"last"` // inclusive
	// Pages carry their own checksums. With this one over the page index and
	// footer, part of a file can be trusted without hashing all of it.
	FooterBytes int64  `json:"footer_bytes"`
	FooterCRC32 uint32 `json:"footer_crc32"`
}

// Content lists the files that hold the version.
func (m *Manifest) Content() []File {
	files := slices.Concat(m.Snapshot, m.Deltas, m.Attrs.Files)
	for _, dim := range slices.Sorted(maps.Keys(m.Names)) {
		files = append(files, m.Names[dim].Files...)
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
	seen := map[string]bool{}
	return slices.DeleteFunc(append(m.Content(), m.Changes()...), func(f File) bool {
		repeated := seen[f.Path]
		seen[f.Path] = true
		return repeated
	})
}

// Written lists the files that this version added.
func (m *Manifest) Written() []File {
	return slices.DeleteFunc(m.Files(), func(f File) bool { return f.Version != m.Version })
}

// Bytes is the total size of files.
func Bytes(files []File) (total int64) {
	for _, f := range files {
		total += f.Bytes
	}
	return total
}

// layersOf groups files by the version that wrote them. Within a layer, files
// ascend and do not overlap.
func layersOf(files []File) (layers [][]File) {
	for start, i := 0, 1; i <= len(files); i++ {
		if i == len(files) || files[i].Version != files[start].Version {
			layers, start = append(layers, files[start:i:i]), i
		}
	}
	return layers
}

const checksumKey = `,"checksum":"`

// seal sets the checksum and returns the manifest's bytes.
func (m *Manifest) seal() ([]byte, error) {
	for _, list := range []*[]File{&m.Snapshot, &m.Deltas, &m.Change} {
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
	if m.Version != version {
		return nil, roster.Corruptf("%s is damaged: it holds version %d", name, m.Version)
	}
	return m, nil
}
