package endtoend

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/reader"
	"github.com/roster/roster/release"
)

// copyOf is a copy of a publisher's files, to be damaged.
type copyOf struct {
	*testing.T
	dir string
}

func (c copyOf) path(name string) string { return filepath.Join(c.dir, name) }

func (c copyOf) edit(name string, change func([]byte) []byte) {
	data, err := os.ReadFile(c.path(name))
	must(c, err)
	changed := change(slices.Clone(data))
	if bytes.Equal(changed, data) {
		c.Fatalf("the edit left %s as it was", name)
	}
	must(c, os.WriteFile(c.path(name), changed, 0o666))
}

// reseal replaces text in a manifest and mends its checksum, as a faulty writer would have it.
func (c copyOf) reseal(version uint64, pairs ...string) {
	c.edit(release.ManifestPath(version), func(data []byte) []byte {
		body := strings.NewReplacer(pairs...).Replace(string(data[:bytes.LastIndex(data, []byte(`,"checksum":`))]))
		return fmt.Appendf(nil, "%s,\"checksum\":\"%x\"}\n", body, sha256.Sum256([]byte(body)))
	})
}

// forge changes the first row of a delta file, and makes the manifest vouch for that.
func (c copyOf) forge(version uint64, f release.File, change func(*forgedRow)) {
	c.edit(f.Path, func(data []byte) []byte {
		rows, err := parquet.Read[forgedRow](bytes.NewReader(data), int64(len(data)))
		must(c, err)
		change(&rows[0])
		var out bytes.Buffer
		must(c, parquet.Write(&out, rows, parquet.DataPageVersion(1)))
		const listed = `%s","bytes":%d,`
		c.reseal(version, fmt.Sprintf(listed, f.SHA256, f.Bytes), fmt.Sprintf(listed, fmt.Sprintf("%x", sha256.Sum256(out.Bytes())), out.Len()))
		return out.Bytes()
	})
}

type forgedRow struct {
	Item    int64   `parquet:"item"`
	Dim     string  `parquet:"dim"`
	Cleared bool    `parquet:"cleared"`
	Removed *[]byte `parquet:"removed"`
	Added   *[]byte `parquet:"added"`
	Count   int64   `parquet:"count"`
	Digest  int64   `parquet:"digest"`
}

type harm struct {
	name, file, says string
	do               func(copyOf)
}

func harmsTo(file string) []harm {
	return []harm{
		{"a flipped byte", file, "damaged", func(c copyOf) { c.edit(file, func(b []byte) []byte { b[len(b)/2] ^= 1; return b }) }},
		{"cut", file, "damaged", func(c copyOf) { c.edit(file, func(b []byte) []byte { return b[:len(b)/2] }) }},
		{"emptied", file, "damaged", func(c copyOf) { c.edit(file, func([]byte) []byte { return nil }) }},
		{"grown", file, "damaged", func(c copyOf) { c.edit(file, func(b []byte) []byte { return append(b, 'x') }) }},
		{"missing", file, "missing", func(c copyOf) { must(c, os.Remove(c.path(file))) }},
		{"linked from outside", file, "leaves the dataset's folder", func(c copyOf) { c.moveOut(file) }},
	}
}

func (c copyOf) moveOut(name string) {
	outside := filepath.Join(c.TempDir(), "outside")
	must(c, os.Rename(c.path(name), outside))
	must(c, os.Symlink(outside, c.path(name)))
}

func harmsToVersion(m *release.Manifest) (harms []harm) {
	manifest, change := release.ManifestPath(m.Version), m.Change[0]
	resealed := func(name, says string, pairs ...string) {
		harms = append(harms, harm{name, manifest, says, func(c copyOf) { c.reseal(m.Version, pairs...) }})
	}
	resealed("a newer format", "newer format 2", `"format":1`, `"format":2`, `"snapshot":[`, `"snapshot":7,"other":[`)
	resealed("another number", "holds version 7", `"format":1,"version":2`, `"format":1,"version":7`)
	resealed("another digest", "totals", m.Digest.String(), (m.Digest + 1).String())
	resealed("another count of members", "totals", fmt.Sprint(`"members":`, m.Members), `"members":99`)
	resealed("another count of items", "totals", fmt.Sprint(`"items":`, m.Items), `"items":99`)
	for _, outside := range []string{"../default/" + change.Path, "data/../../x", "/" + change.Path, `..\\x`, "file:x"} {
		resealed("the path "+outside, "leaves the dataset's folder", change.Path, outside)
	}
	forged := func(name, says string, do func(*forgedRow)) {
		harms = append(harms, harm{name, change.Path, says, func(c copyOf) { c.forge(m.Version, change, do) }})
	}
	bitmap := func(member uint64) *[]byte { return new(new(delta.Encoder).Append(nil, []uint64{member})) }
	forged("another member", "count and digest", func(r *forgedRow) { r.Added = bitmap(99) })
	forged("another count in a row", "count and digest", func(r *forgedRow) { r.Count++ })
	forged("an absent member removed", "not there", func(r *forgedRow) { r.Removed = bitmap(99) })
	forged("a cut bitmap", "damaged", func(r *forgedRow) { r.Added = new((*r.Added)[:15]) })
	harms = append(harms, harm{"a linked folder", change.Path, "leaves the dataset's folder", func(c copyOf) { c.moveOut(filepath.Dir(change.Path)) }})
	return slices.Concat(harms, harmsTo("CURRENT"), harmsTo(manifest), harmsTo(change.Path), harmsTo(m.Attrs.Change[0].Path), harmsTo(m.Names["member"].Change[0].Path))
}

func (r javaReader) refuses(op, file, says string) {
	r.t.Helper()
	got := r.try(r.t, javaRequest{Op: op, Reader: r.id, Settings: r.javaSettings})
	if got.Refused != file || !strings.Contains(got.Error, strings.TrimSuffix(r.From, "/")+"/"+file) || !strings.Contains(got.Error, says) {
		r.t.Fatalf("%s refused %q with %q, want %q and %q", op, got.Refused, got.Error, file, says)
	}
}

// javaDamage shows that each harm is refused by name, that the last good version stays, and
// that the reader goes on once the files are whole.
func javaDamage(t *testing.T, j *jvm) {
	p, first := newPublisher(t, roster.String, release.Options{}), t.TempDir()
	p.add(1, 2)
	must(t, os.CopyFS(first, os.DirFS(p.dir)))
	p.load(roster.Event{Item: 1, Dim: "member", Op: roster.Add, Members: []uint64{3}, Seq: 2},
		roster.Event{Item: 1, Op: roster.Set, Attrs: roster.Attrs{JSON: []byte(`{"owner":"a"}`)}, Seq: 2})
	become := func(c copyOf, from string) {
		must(c, os.RemoveAll(c.dir))
		must(c, os.CopyFS(c.dir, os.DirFS(from)))
	}
	for _, h := range harmsToVersion(p.newest) {
		t.Run(filepath.Base(h.file)+" "+h.name, func(t *testing.T) {
			c := copyOf{t, filepath.Join(t.TempDir(), "default")}
			become(c, first)
			r := j.open(t, javaSettings{From: c.dir})
			become(c, p.dir)
			h.do(c)
			r.refuses("open", h.file, h.says)
			r.refuses("refresh", h.file, h.says)
			r.holds("current", p.versions[1])
			become(c, p.dir)
			if heard := r.do("refresh").Heard; len(heard) != 3 || heard[0] != "version 1" || !strings.Contains(heard[1], h.file) || heard[2] != "version 2" {
				t.Fatalf("the listener heard %q", heard)
			}
			r.holds("current", p.versions[2])
		})
	}
	for _, h := range harmsTo(p.newest.Snapshot[0].Path)[:5] { // a server follows links itself
		t.Run("snapshot over HTTP "+h.name, func(t *testing.T) {
			c := copyOf{t, t.TempDir()}
			become(c, p.dir)
			h.do(c)
			server := httptest.NewServer(http.FileServer(http.Dir(c.dir)))
			defer server.Close()
			javaReader{javaSettings{From: server.URL}, j, t, 0}.refuses("open", h.file, h.says)
			if _, err := reader.Open(t.Context(), c.dir); err == nil || !strings.Contains(err.Error(), h.file) {
				t.Fatalf("the Go reader gave %v", err)
			}
		})
	}
}

// javaProbing covers stale pointers, gaps, wiped folders and failing servers.
func javaProbing(t *testing.T, j *jvm) {
	p := newPublisher(t, roster.Int, release.Options{})
	c := copyOf{t, p.dir}
	point := func(name string, version uint64) {
		must(t, os.WriteFile(c.path(name), fmt.Appendf(nil, `{"version":%d}`, version), 0o666))
	}
	var status atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(c.path(r.URL.Path)); err == nil {
			http.ServeFile(w, r, c.path(r.URL.Path))
			return
		}
		w.Header().Set("Location", "/CURRENT")
		w.WriteHeader(int(status.Load()))
	}))
	defer server.Close()
	status.Store(http.StatusForbidden) // as S3 answers for a missing file
	p.add(1)
	r := j.open(t, javaSettings{From: server.URL})
	catchesUp := func() {
		t.Helper()
		r.do("refresh")
		r.holds("current", p.latest())
		j.open(t, r.javaSettings).holds("current", p.latest())
	}
	if opened := r.do("refresh").Opened; len(opened) != 3 {
		t.Fatalf("a refresh that finds nothing new asked for %q", opened)
	}

	p.add(2)
	p.add(3)
	point("CURRENT", 1)
	catchesUp()

	p.add(4)
	p.add(5)
	p.add(6)
	must(t, os.Remove(c.path(release.ManifestPath(4))))
	point("CURRENT", 2)
	point("UNBROKEN", 5)
	catchesUp()

	p.add(7)
	gone := p.newest.Change[0].Path
	p.rebuild()
	must(t, os.Remove(c.path(gone)))
	catchesUp()

	for _, failing := range []int64{http.StatusBadGateway, http.StatusFound} {
		status.Store(failing)
		if got := r.try(t, javaRequest{Op: "refresh", Reader: r.id}); got.Refused != "" || !strings.Contains(got.Error, fmt.Sprint("answered ", failing)) {
			t.Fatalf("status %d gave %+v", failing, got)
		}
	}
	status.Store(http.StatusNotFound)

	held, other := p.latest(), newPublisher(t, roster.Int, release.Options{})
	for number := uint64(1); number <= held.version+1; number++ {
		other.add(100 + number)
		must(t, os.RemoveAll(p.dir))
		must(t, os.CopyFS(p.dir, os.DirFS(other.dir)))
		if number <= held.version {
			r.refuses("refresh", release.ManifestPath(held.version), map[bool]string{false: "missing", true: "no longer"}[number == held.version])
			r.holds("current", held)
		}
	}
	r.do("refresh")
	r.holds("current", other.latest())
}
