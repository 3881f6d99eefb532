package release

import (
	"bytes"
	"context"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/objstore"
)

// SnapshotReader reads whole snapshot files, each once. The zero value is ready. It is
// for one goroutine, and keeps its memory from file to file.
type SnapshotReader struct {
	data    []byte
	members []uint64
}

// Scan hashes a file and visits its rows in order. members are valid during the visit.
func (r *SnapshotReader) Scan(ctx context.Context, from objstore.Reader, f File, visit func(item uint64, dim string, members []uint64)) (err error) {
	if r.data, err = ReadFile(ctx, from, f, r.data); err != nil {
		return err
	}
	return guard(from, f.Path, func() (err error) {
		t := &table{body: bytes.NewReader(r.data)}
		if t.file, err = openParquet(t.body, f); err != nil {
			return err
		}
		var last roster.Key
		var bitmaps blobs
		for index := range t.file.RowGroups() {
			g := &group{groupID: groupID{f.Path, index}, table: t}
			if err := g.readSets(); err != nil {
				return err
			}
			for row := 0; row < len(g.item); {
				if err := bitmaps.load(g, "members", row); err != nil {
					return err
				}
				for _, bitmap := range bitmaps.values {
					if r.members, err = delta.Decode(r.members[:0], bitmap); err != nil {
						return err
					}
					first := roster.Key{Item: g.item[row], Dim: g.dims[g.dim[row]], Member: r.members[0]}
					inOrder := first.Item > last.Item || last.Less(first)
					if index+row == 0 {
						inOrder = first == f.First
					}
					if !inOrder || r.members[len(r.members)-1] > roster.MaxID {
						return errDisorder
					}
					visit(first.Item, first.Dim, r.members)
					last, row = roster.Key{Item: first.Item, Dim: first.Dim, Member: r.members[len(r.members)-1]}, row+1
				}
			}
		}
		if last != f.Last {
			return errDisorder
		}
		return nil
	})
}
