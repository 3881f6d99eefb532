package release

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/objstore"
)

// An empty value in place of a null is no bitmap and no JSON to an outside reader.
func TestAbsentValuesAreNull(t *testing.T) {
	out := objstore.Dir(t.TempDir())
	var version uint64
	rapid.Check(t, func(t *rapid.T) {
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		shelf := NewShelf(out, CheckWhole)
		defer shelf.Close()
		version++
		draft := NewDraft(t.Context(), out, shelf, nil, Manifest{Version: version}, Options{})
		defer draft.Close()
		present := rapid.SliceOfN(rapid.Bool(), 1, 150).Draw(t, "present")
		var rows delta.Rows
		for item, has := range present {
			change, text := delta.Change{Item: uint64(item), Dim: "d", Cleared: true}, ""
			if has {
				change.Added, text = []uint64{1}, "{}"
			}
			rows.Append(&change)
			check(draft.Attrs().Put(uint64(item), []byte(text)))
		}
		check(draft.WriteChange(rows.List))
		m, err := draft.Commit(roster.Schema{}, Circumstances{})
		check(err)
		changes, attrs := shelf.Content(t.Context(), m).layers[0], shelf.Texts(t.Context(), m.Attrs.Files)
		for item, has := range present {
			changes.seek(roster.Key{Item: uint64(item)})
			removed, added := changes.blobs()
			text, err := attrs.Get(uint64(item))
			if err != nil || removed != nil || (added != nil) != has || (text != nil) != has {
				t.Fatalf("row %d has %#v, %#v and %#v: %v", item, removed, added, text, err)
			}
		}
	})
}
