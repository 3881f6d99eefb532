package reader

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
	"github.com/roster/roster/release"
)

const (
	cacheFormat = 1
	servedPath  = "roster-served.json"
	// parallelFetches bounds the files that are in memory on their way to the cache.
	parallelFetches = 4
)

var errSilent = errors.New("has sent no data")

// ownFile matches all that a cache ever deletes from its folder.
var ownFile = regexp.MustCompile(`^(roster-[0-9a-f]{32}\.parquet|\.tmp-[A-Z2-7]{26})$`)

// cache is a dataset's store with a local folder in front of it. A file's local name comes
// from its path, which is never used twice.
type cache struct {
	objstore.Reader
	dir      objstore.Dir
	progress func() // if set, hears of each piece that is fetched
}

// served is the cache's record of the version whose files it has.
type served struct {
	Format   int             `json:"format"`
	Source   string          `json:"source"`
	Canary   bool            `json:"canary"`
	SHA256   string          `json:"sha256"` // of Manifest
	Manifest json.RawMessage `json:"manifest"`
}

func localName(path string) string {
	return fmt.Sprintf("roster-%.16x.parquet", sha256.Sum256([]byte(path)))
}

// Open prefers the local copy.
func (c *cache) Open(ctx context.Context, path string) (objstore.Object, error) {
	if object, err := c.dir.Open(ctx, localName(path)); err == nil {
		return object, nil
	}
	return c.Reader.Open(ctx, path)
}

// Size prefers the local copy.
func (c *cache) Size(ctx context.Context, path string) (int64, error) {
	if size, err := c.dir.Size(ctx, localName(path)); err == nil {
		return size, nil
	}
	return c.Reader.Size(ctx, path)
}

// fetch copies the files that the folder lacks, from the first place that has them whole.
func (c *cache) fetch(ctx context.Context, files []release.File, places ...objstore.Reader) error {
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.SetLimit(parallelFetches)
	for _, f := range files {
		if size, err := c.dir.Size(ctx, localName(f.Path)); err == nil && size == f.Bytes {
			continue
		}
		fetching.Go(func() (err error) {
			for _, from := range append(slices.Clip(places), c.Reader) {
				var data []byte
				if data, err = release.ReadFile(ctx, interruptible{from, c.progress}, f); err == nil {
					return c.dir.Put(ctx, localName(f.Path), data)
				}
			}
			return err
		})
	}
	return fetching.Wait()
}

// fetchPromptly is fetch, but gives up with errSilent if nothing arrives for a while.
func (c *cache) fetchPromptly(ctx context.Context, files []release.File, patience time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("%s %w for %v", c, errSilent, patience)) })
	defer silence.Stop()
	watched := cache{c.Reader, c.dir, func() { silence.Reset(patience) }}
	if err := watched.fetch(ctx, files); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// keep fetches a version's files, and once it has them all records it in place of the one before.
func (c *cache) keep(ctx context.Context, v *view, canary bool, places ...objstore.Reader) error {
	manifest, err := json.Marshal(v.manifest)
	if err != nil {
		return err
	}
	record, err := json.Marshal(served{cacheFormat, c.String(), canary, fmt.Sprintf("%x", sha256.Sum256(manifest)), manifest})
	if err == nil {
		err = c.fetch(ctx, v.own.Content(), places...)
	}
	if err != nil {
		return err
	}
	return c.dir.Put(ctx, servedPath, record)
}

// prune deletes the copies of all files but these.
func (c *cache) prune(ctx context.Context, files []release.File) error {
	needed := map[string]bool{}
	for _, f := range files {
		needed[localName(f.Path)] = true
	}
	names, err := c.dir.List(ctx, "")
	for _, name := range names {
		if ownFile.MatchString(name) && !needed[name] {
			err = errors.Join(err, c.dir.Remove(ctx, name))
		}
	}
	return err
}

// recall returns the manifest of the version that was kept, or nil if there is none that
// such a reader may serve.
func (c *cache) recall(ctx context.Context, canary bool) (*release.Manifest, error) {
	data, err := objstore.ReadAll(ctx, c.dir, servedPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	record, m := served{}, new(release.Manifest)
	if json.Unmarshal(data, &record) != nil || record.Format != cacheFormat ||
		record.SHA256 != fmt.Sprintf("%x", sha256.Sum256(record.Manifest)) || json.Unmarshal(record.Manifest, m) != nil || m.Format > release.Format {
		return nil, roster.Corruptf("%s/%s is damaged, or of another release", c.dir, servedPath)
	}
	if record.Source != c.String() || record.Canary && !canary && m.Stable != 0 {
		return nil, nil
	}
	return m, nil
}

// mend deletes the local copy of the file that failure blames, if the copy is at fault. It
// reports whether another try is worthwhile.
func (c *cache) mend(ctx context.Context, m *release.Manifest, failure error) bool {
	damage, isDamage := errors.AsType[release.DamageError](failure)
	if c == nil || !isDamage {
		return false
	}
	for _, f := range m.Files() {
		if f.Path != damage.Path {
			continue
		}
		f.Path = localName(f.Path)
		if _, err := c.dir.Size(ctx, f.Path); err != nil {
			return false
		}
		_, err := release.ReadFile(ctx, c.dir, f)
		return errors.Is(err, roster.ErrCorrupt) && c.dir.Remove(ctx, f.Path) == nil
	}
	return false
}
