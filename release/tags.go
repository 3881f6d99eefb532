package release

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

const tagsDir = "tags"

// Tag keeps a version from retention. Its file is a copy of the manifest.
type Tag struct {
	Name string
	*Manifest
	bytes []byte
}

var tagName = regexp.MustCompile(`^\pL[\pL\pN_.-]{0,63}$`)

// CheckTagName reports why a tag cannot have a name. It becomes a file's, and is never a number.
func CheckTagName(name string) error {
	if !tagName.MatchString(name) {
		return roster.Inputf("the tag %.80q must be 1 to 64 letters, digits and _ . - and start with a letter", name)
	}
	return nil
}

func tagPath(name string) (string, error) { return tagsDir + "/" + name + ".json", CheckTagName(name) }

// ReadTag fails with ErrNoVersion if there is no such tag.
func ReadTag(ctx context.Context, from objstore.Reader, name string) (t Tag, _ error) {
	path, err := tagPath(name)
	if t.Name = name; err == nil {
		t.bytes, err = objstore.ReadAll(ctx, from, path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return t, fmt.Errorf("%s has no tag %s: such a version is %w", from, name, ErrNoVersion)
	}
	if err == nil {
		t.Manifest, err = parseManifest(t.bytes, 0, from.String()+"/"+path)
	}
	if errors.Is(err, roster.ErrCorrupt) { // not of that class, which a rebuild mends
		err = fmt.Errorf("%s; retention has stopped until it is restored, or removed by roster tag %s --delete", err.Error(), name)
	}
	return t, err
}

// Number returns the version that a number or a tag stands for; with neither, 0.
func Number(ctx context.Context, from objstore.Reader, text string) (uint64, error) {
	if number, err := strconv.ParseUint(text, 10, 64); err == nil || text == "" {
		return number, nil
	}
	t, err := ReadTag(ctx, from, text)
	if err != nil {
		return 0, err
	}
	return t.Version, nil
}

// Resolve reads that version, or for 0 the newest.
func Resolve(ctx context.Context, from objstore.Reader, text string) (*Manifest, error) {
	number, err := Number(ctx, from, text)
	if err != nil {
		return nil, err
	}
	return ReadManifest(ctx, from, number)
}

func tagNames(ctx context.Context, from objstore.Reader) (names []string, _ error) {
	files, err := from.List(ctx, tagsDir)
	for _, file := range files {
		if name, isJSON := strings.CutSuffix(file, ".json"); isJSON && tagName.MatchString(name) {
			names = append(names, name)
		}
	}
	return names, err
}

// Tags lists the tags by name. One that cannot be read is an error, and hides no other.
func Tags(ctx context.Context, from objstore.Reader) (tags []Tag, _ error) {
	names, err := tagNames(ctx, from)
	for _, name := range names {
		if t, failure := ReadTag(ctx, from, name); failure == nil {
			tags = append(tags, t)
		} else if !errors.Is(failure, ErrNoVersion) {
			err = errors.Join(err, failure)
		}
	}
	return tags, err
}

// PutTag tags a version, unless it has that tag already. A tag never moves.
func PutTag(ctx context.Context, out objstore.Store, name string, version uint64) error {
	path, err := tagPath(name)
	if err != nil {
		return err
	}
	gone := fmt.Errorf("%s: retention has just deleted version %d, so it is %w", out, version, ErrNoVersion)
	data, err := objstore.ReadAll(ctx, out, ManifestPath(version))
	if errors.Is(err, fs.ErrNotExist) {
		return gone
	}
	if err == nil {
		err = out.PutIfAbsent(ctx, path, data)
	}
	if errors.Is(err, fs.ErrExist) {
		var had Tag
		if had, err = ReadTag(ctx, out, name); err == nil && had.Version != version {
			err = roster.Inputf("the tag %s is on version %d; delete it first, or use another name", name, had.Version)
		}
		return err
	}
	if err != nil {
		return err
	}
	// Retention looks at the tags again between deleting manifests and deleting files.
	// So if the manifest is still there, it will see this one.
	if found, err := exists(ctx, out, version); found || err != nil {
		return err
	}
	return errors.Join(gone, out.Remove(ctx, path))
}

// DeleteTag lets retention have a version again.
func DeleteTag(ctx context.Context, out objstore.Store, name string) error {
	if _, err := ReadTag(ctx, out, name); errors.Is(err, ErrNoVersion) || errors.Is(err, roster.ErrInput) {
		return err
	}
	path, _ := tagPath(name) // checked by the reading
	return out.Remove(ctx, path)
}
