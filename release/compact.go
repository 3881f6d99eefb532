package release

import (
	"context"
	"errors"
	"slices"

	"github.com/roster/roster"
	"github.com/roster/roster/delta"
	"github.com/roster/roster/internal/pipeline"
)

// compact shortens the draft's chains. It changes no content, and leaves the
// change files for followers.
func (d *Draft) compact() (err error) {
	m := &d.manifest
	if err = d.compactDeltas(m); err != nil {
		return err
	}
	for i := range m.Shards {
		view := m.Shard(i)
		if err = d.compactDeltas(view); err != nil {
			return err
		}
		m.Shards[i].Snapshot, m.Shards[i].Deltas = view.Snapshot, view.Deltas
	}
	if m.Attrs.Files, err = d.compactTexts(m.Attrs.Files, attrsKind); err != nil {
		return err
	}
	for dim, texts := range m.Names {
		if texts.Files, err = d.compactTexts(texts.Files, namesKind); err != nil {
			return err
		}
		m.Names[dim] = texts
	}
	return nil
}

// compactDeltas folds the deltas into the snapshot if they are a fair share of
// the files that they touch. Otherwise that would rewrite a lot for little, and
// it merges the latest deltas into one.
func (d *Draft) compactDeltas(m *Manifest) error {
	layers, size := layersOf(m.Deltas), Bytes(m.Deltas)
	heavy := size > Bytes(m.Snapshot)/2 && size > int64(d.options.FileBytes)/16
	if len(layers) <= d.options.MaxChain && !heavy {
		return nil
	}
	touched, touchedBytes, err := d.touchedFiles(m)
	if err != nil {
		return err
	}
	if 4*size >= touchedBytes {
		return d.fold(m, touched)
	}
	keep := d.layersToKeep(layers)
	before := &Manifest{Snapshot: m.Snapshot, Deltas: slices.Concat(layers[:keep]...)}
	latest := slices.Concat(layers[keep:]...)
	w := d.newDeltaWriter(before)
	if err := d.rewrite(nil, latest, roster.Everything(), nil, w); err != nil {
		return err
	}
	merged, err := w.finish()
	m.Deltas = slices.Concat(before.Deltas, merged)
	return err
}

// layersToKeep spares the early layers that dwarf the later ones, so that a
// large delta is not rewritten for every few small ones.
func (d *Draft) layersToKeep(layers [][]File) int {
	keep, later := len(layers), int64(0)
	for keep > d.options.MaxChain/2 || keep > 0 && Bytes(layers[keep-1]) <= 2*later {
		keep--
		later += Bytes(layers[keep])
	}
	return keep
}

// tile is the keys that fall to snapshot file i.
func tile(snapshot []File, i int) roster.Span {
	span := roster.Everything()
	if i > 0 {
		span.From = snapshot[i].First
	}
	if i+1 < len(snapshot) {
		span.To = snapshot[i+1].First
	}
	return span
}

var errFound = errors.New("found")

func (d *Draft) touchedFiles(m *Manifest) (touched []bool, bytes int64, err error) {
	deltas := d.shelf.cursor(d.ctx, nil, m.Deltas)
	for i, f := range m.Snapshot {
		// The file's first set may have been cleared in the tile before.
		_, cleared := deltas.firstLayer(f.First.Item, f.First.Dim)
		err := deltas.Scan(tile(m.Snapshot, i), func(*delta.Change) error { return errFound })
		if err != nil && !errors.Is(err, errFound) {
			return nil, 0, err
		}
		if touched = append(touched, cleared || err != nil); touched[i] {
			bytes += f.Bytes
		}
	}
	return touched, bytes, nil
}

// fold rewrites each stretch of touched snapshot files with the deltas applied.
func (d *Draft) fold(m *Manifest, touched []bool) error {
	var snapshot []File
	w := d.newSnapshotWriter()
	rewrite := func(span roster.Span) error {
		if err := d.rewrite(m, nil, span, nil, w); err != nil {
			return err
		}
		files, err := w.finish()
		snapshot = append(snapshot, files...)
		return err
	}
	if len(m.Snapshot) == 0 {
		if err := rewrite(roster.Everything()); err != nil {
			return err
		}
	}
	for i := 0; i < len(m.Snapshot); i++ {
		if !touched[i] {
			snapshot = append(snapshot, m.Snapshot[i])
			continue
		}
		from := tile(m.Snapshot, i).From
		for i+1 < len(touched) && touched[i+1] {
			i++
		}
		if err := rewrite(roster.Span{From: from, To: tile(m.Snapshot, i).To}); err != nil {
			return err
		}
	}
	m.Snapshot, m.Deltas = snapshot, nil
	return nil
}

// rowWriter is a snapshotWriter or a deltaWriter.
type rowWriter interface {
	write([]delta.Row) error
	endFile() error
	finish() ([]File, error)
}

// rewrite writes, as fresh rows, a span of a version's content, or if there is no
// version, of what deltas do together. If pick is set, it says which of the writers
// gets a member, if any does.
func (d *Draft) rewrite(version *Manifest, deltas []File, span roster.Span, pick func(member uint64) int, writers ...rowWriter) error {
	files := deltas
	if version != nil {
		files = slices.Concat(version.Snapshot, version.Deltas)
	}
	spans := SplitAtFiles(span, files)
	return pipeline.Job[dealer, []delta.Rows]{
		Tasks: len(spans), Workers: min(d.options.Workers, 4), // a result is about a file
		Work: func(ctx context.Context, task int, dealer *dealer, rows *[]delta.Rows) error {
			if *rows == nil {
				*rows = make([]delta.Rows, len(writers))
			}
			for i := range *rows {
				(*rows)[i].Reset()
				(*rows)[i].RowMembers = d.options.RowMembers
			}
			cursor := d.shelf.cursor(ctx, nil, deltas)
			if version != nil {
				cursor = d.shelf.Content(ctx, version)
			}
			// Pieces end wherever any layer's row does; joining them keeps rows full.
			var joined delta.Change
			step := pipeline.Courtesy(ctx)
			err := cursor.Scan(spans[task], func(c *delta.Change) error {
				if c.Item != joined.Item || c.Dim != joined.Dim || len(joined.Added)+len(joined.Removed) >= 16*delta.DefaultRowMembers {
					dealer.deal(&joined, pick, *rows)
					joined = delta.Change{Item: c.Item, Dim: c.Dim, Cleared: c.Cleared, Removed: joined.Removed[:0], Added: joined.Added[:0]}
				}
				step()
				joined.Removed, joined.Added = append(joined.Removed, c.Removed...), append(joined.Added, c.Added...)
				return nil
			})
			dealer.deal(&joined, pick, *rows)
			return err
		},
		Take: func(_ int, rows *[]delta.Rows) (err error) {
			for i := 0; i < len(writers) && err == nil; i++ {
				err = writers[i].write((*rows)[i].List)
			}
			return err
		},
	}.Run(d.ctx)
}

// SplitAtFiles cuts a span wherever one of the files begins.
func SplitAtFiles(span roster.Span, files []File) []roster.Span {
	cuts := []roster.Key{span.To}
	for _, f := range files {
		if span.From.Less(f.First) && f.First.Less(span.To) {
			cuts = append(cuts, f.First)
		}
	}
	slices.SortFunc(cuts, roster.Key.Compare)
	var spans []roster.Span
	for _, cut := range slices.Compact(cuts) {
		spans, span.From = append(spans, roster.Span{From: span.From, To: cut}), cut
	}
	return spans
}

func (d *Draft) compactTexts(files []File, kind string) ([]File, error) {
	layers := layersOf(files)
	if len(layers) <= d.options.MaxChain {
		return files, nil
	}
	keep, w := d.layersToKeep(layers), d.newTextWriter(kind)
	err := d.shelf.Texts(d.ctx, slices.Concat(layers[keep:]...)).Each(func(id uint64, text []byte) error {
		if keep == 0 && len(text) == 0 { // no earlier entry is left to hide
			return nil
		}
		return w.Put(id, text)
	})
	if err != nil {
		return nil, err
	}
	merged, err := w.files.finish()
	return append(slices.Concat(layers[:keep]...), merged...), err
}
