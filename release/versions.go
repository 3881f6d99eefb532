package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

var (
	// ErrNoVersion means that the version asked for, or any version, is not published.
	ErrNoVersion = errors.New("not published")
	// ErrConflict means that another exporter committed the version first.
	ErrConflict = errors.New("another exporter published first")
)

const (
	currentPath = "CURRENT"
	// unbrokenPath names a version from which on retention has deleted none.
	unbrokenPath = "UNBROKEN"
	promotedPath = "PROMOTED"
	versionsDir  = "versions"
	dataRoot     = "data"
)

type pointer struct {
	Version uint64 `json:"version"`
}

// ManifestPath returns where a version's manifest lies in the dataset's folder.
func ManifestPath(version uint64) string { return fmt.Sprintf("%s/%020d.json", versionsDir, version) }

func dataDir(version uint64) string { return fmt.Sprintf("%s/%d", dataRoot, version) }

// Current returns the version that the CURRENT file names, which may lag.
func Current(ctx context.Context, from objstore.Reader) (uint64, error) {
	version, err := readPointer(ctx, from, currentPath)
	if err == nil && version == 0 {
		err = roster.Corruptf("%s/%s is missing", from, currentPath)
	}
	return version, err
}

// readPointer returns 0 if there is none.
func readPointer(ctx context.Context, from objstore.Reader, name string) (uint64, error) {
	data, err := objstore.ReadAll(ctx, from, name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	var p pointer
	if json.Unmarshal(data, &p) != nil || p.Version == 0 {
		return 0, roster.Corruptf("%s/%s is damaged", from, name)
	}
	return p.Version, nil
}

// PointTo makes CURRENT name version, unless it names a later one that exists.
func PointTo(ctx context.Context, out objstore.Store, version uint64) error {
	return advance(ctx, out, currentPath, version)
}

func advance(ctx context.Context, out objstore.Store, name string, version uint64) error {
	if now, err := readPointer(ctx, out, name); err == nil && now >= version {
		if found, err := exists(ctx, out, now); found || err != nil {
			return err
		}
	}
	return out.Put(ctx, name, fmt.Appendf(nil, "{\"version\":%d}\n", version))
}

// Newest returns the highest committed version, or 0 if there is none. It probes
// forward from CURRENT, past the gaps that retention has made, and lists the
// manifests if that is of no use.
func Newest(ctx context.Context, from objstore.Reader) (uint64, error) {
	version, err := Current(ctx, from)
	found := false
	if err == nil {
		var unbroken uint64
		if unbroken, err = readPointer(ctx, from, unbrokenPath); err == nil {
			version = max(version, unbroken)
			found, err = exists(ctx, from, version)
		}
	}
	if err != nil && !errors.Is(err, roster.ErrCorrupt) {
		return 0, err
	}
	if !found {
		return NewestListed(ctx, from)
	}
	for ; ; version++ {
		if found, err = exists(ctx, from, version+1); !found {
			return version, err
		}
	}
}

// NewestListed is Newest by listing, which is slower and sees past gaps.
func NewestListed(ctx context.Context, from objstore.Reader) (uint64, error) {
	versions, err := Versions(ctx, from)
	if len(versions) == 0 {
		return 0, err
	}
	return versions[len(versions)-1], err
}

// withdrawIfLate removes the manifest of a writer that stalled for so long that its
// number was used, and freed again by retention.
func withdrawIfLate(ctx context.Context, out objstore.Store, version uint64) error {
	unbroken, err := readPointer(ctx, out, unbrokenPath)
	if errors.Is(err, roster.ErrCorrupt) || err == nil && unbroken <= version {
		return nil
	}
	newest, newestErr := Newest(ctx, out)
	if err = cmp.Or(err, newestErr); err != nil || newest < unbroken { // the pointer has outlived its versions
		return err
	}
	return errors.Join(fmt.Errorf("version %d: %w", version, ErrConflict), out.Remove(ctx, ManifestPath(version)))
}

func exists(ctx context.Context, from objstore.Reader, version uint64) (bool, error) {
	_, err := from.Size(ctx, ManifestPath(version))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Versions lists the committed versions in order.
func Versions(ctx context.Context, from objstore.Reader) ([]uint64, error) {
	names, err := from.List(ctx, versionsDir)
	var versions []uint64
	for _, name := range names {
		version, err := strconv.ParseUint(strings.TrimSuffix(name, ".json"), 10, 64)
		if err == nil && versionsDir+"/"+name == ManifestPath(version) {
			versions = append(versions, version)
		}
	}
	return versions, err
}

// ReadManifest returns a version's checked manifest. Version 0 means the newest.
func ReadManifest(ctx context.Context, from objstore.Reader, version uint64) (*Manifest, error) {
	if version == 0 {
		var err error
		if version, err = Newest(ctx, from); err != nil {
			return nil, err
		}
		// Answering from an older version would be a silent step back.
		if named, _ := Current(ctx, from); named > version {
			if found, _ := exists(ctx, from, named); !found {
				return nil, roster.Corruptf("%s/%s is missing, though CURRENT names it", from, ManifestPath(named))
			}
		}
		if version == 0 {
			return nil, fmt.Errorf("%s has no versions: the dataset is %w yet, or its name or folder is another", from, ErrNoVersion)
		}
	}
	data, err := objstore.ReadAll(ctx, from, ManifestPath(version))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: version %d is %w, or no longer kept", from, version, ErrNoVersion)
	}
	if err != nil {
		return nil, err
	}
	return parseManifest(data, version, from.String()+"/"+ManifestPath(version))
}
