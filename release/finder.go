package release

import (
	"context"
	"io"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/bloom"

	"github.com/roster/roster"
	"github.com/roster/roster/objstore"
)

// Finder reads single rows of a dataset's files, by the manifest's ranges, the bloom
// filters and the page index. It checks all that it reads, and is safe for concurrent use.
type Finder struct {
	cache                                *partCache
	negatives, falsePositives, pagesRead atomic.Uint64
}

// FinderStats count a finder's work. A lookup asks a filter in each layer whose range
// covers the item.
type FinderStats struct {
	Negatives      uint64 // a filter ruled the item out
	FalsePositives uint64 // a filter let an item pass that was not there
	PagesRead      uint64 // data pages that were not in the cache
	CachedBytes    int64
}

// NewFinder returns a finder that caches up to cacheBytes of footers, filters and pages.
func NewFinder(from objstore.Reader, cacheBytes int64) *Finder {
	return &Finder{cache: newPartCache(from, cacheBytes)}
}

// Stats returns the counts so far.
func (f *Finder) Stats() FinderStats {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	return FinderStats{f.negatives.Load(), f.falsePositives.Load(), f.pagesRead.Load(), f.cache.bytes}
}

// Keep closes all files but these. A lookup that needs another opens it again.
func (f *Finder) Keep(files []File) { f.cache.keep(files) }

// Close closes all files and empties the cache.
func (f *Finder) Close() { f.cache.close() }

// search is one lookup. Its first failure sticks in err, and from then on it finds
// nothing and reads zeros.
type search struct {
	*Finder
	ctx context.Context
	err error
}

func load[T any](s *search, f *File, id partID, read func(io.ReaderAt) (T, int, error)) (value T) {
	if s.err == nil {
		value, s.err = cached(s.ctx, s.cache, f, id, read)
	}
	return value
}

// index is a file's outline, with the range of ids in each page of its first column.
type index struct {
	*outline
	groups []groupIndex
}

type groupIndex struct {
	least, most []uint64         // by page of ids
	starts      map[string][]int // by column: each page's first row, and then the end
}

func readIndex(object io.ReaderAt, f *File) (_ *index, size int, err error) {
	x := new(index)
	if x.outline, err = readOutline(object, *f); err != nil {
		return nil, 0, err
	}
	for _, rows := range x.file.RowGroups() {
		g := groupIndex{starts: map[string][]int{}}
		bounds, err := rows.ColumnChunks()[0].ColumnIndex()
		if err != nil {
			return nil, 0, err
		}
		for page := range bounds.NumPages() {
			g.least, g.most = append(g.least, bounds.MinValue(page).Uint64()), append(g.most, bounds.MaxValue(page).Uint64())
		}
		for i, column := range x.file.Root().Columns() {
			offsets, err := rows.ColumnChunks()[i].OffsetIndex()
			if err != nil {
				return nil, 0, err
			}
			starts := make([]int, 0, offsets.NumPages()+1)
			for page := range offsets.NumPages() {
				starts = append(starts, int(offsets.FirstRowIndex(page)))
			}
			g.starts[column.Name()] = append(starts, int(rows.NumRows()))
		}
		x.groups = append(x.groups, g)
	}
	// An estimate of what parquet-go makes of a footer, on the high side.
	return x, 16<<10 + 10<<10*len(x.groups) + 3*len(x.footer), nil
}

// page is a decoded page. Numbers and booleans are in ints, and so are indexes into dims.
type page struct {
	first, end int
	ints       []uint64
	blobs      [][]byte
	dims       []string
}

func decodePage(from parquet.Page, first int) (p *page, size int) {
	p = &page{first: first, end: first + int(from.NumValues())}
	switch data, names := from.Data(), from.Dictionary(); {
	case names != nil:
		for i := range names.Len() {
			p.dims = append(p.dims, names.Index(int32(i)).String())
			size += 48 + len(p.dims[i])
		}
		p.ints = make([]uint64, p.end-first)
		for i, dim := range data.Int32() {
			p.ints[i], _ = uint64(dim), p.dims[dim]
		}
	case from.Type().Kind() == parquet.Int64:
		p.ints = slices.Clone(data.Uint64())
	case from.Type().Kind() == parquet.Boolean:
		p.ints = make([]uint64, p.end-first)
		for i := range p.ints {
			p.ints[i] = uint64(data.Boolean()[i/8] >> (i % 8) & 1)
		}
	default:
		p.blobs = appendBlobs(slices.Grow(p.blobs, p.end-first), from)
		own := slices.Concat(p.blobs...)
		size = cap(own)
		for i, blob := range p.blobs {
			if blob != nil {
				p.blobs[i], own = own[:len(blob):len(blob)], own[len(blob):]
			}
		}
	}
	return p, size + 8*cap(p.ints) + 24*cap(p.blobs)
}

// row is a place in a row group, with the page that it last read of each column.
type row struct {
	*search
	file  *File
	index *index
	group int
	at    int
	pages map[string]*page
}

// page returns a column's page at the row, or nil after a failure.
func (r *row) page(column string) *page {
	if p := r.pages[column]; p != nil && p.first <= r.at && r.at < p.end {
		return p
	}
	x, group, counter := r.index, r.group, &r.pagesRead
	starts := x.groups[group].starts[column]
	number := sort.SearchInts(starts, r.at+1) - 1
	p := load(r.search, r.file, partID{r.file.Path, column, group, number}, func(object io.ReaderAt) (*page, int, error) {
		counter.Add(1)
		from, err := readPage(chunkOf(x.file, group, column), x.body(object), starts[number])
		if err != nil {
			return nil, 0, err
		}
		defer parquet.Release(from)
		p, size := decodePage(from, starts[number])
		if p.end != starts[number+1] {
			return nil, 0, errDisorder
		}
		return p, size, nil
	})
	r.pages[column] = p
	return p
}

func (r *row) int(column string) uint64 {
	if p := r.page(column); p != nil {
		return p.ints[r.at-p.first]
	}
	return 0
}

func (r *row) blob(column string) []byte {
	if p := r.page(column); p != nil {
		return p.blobs[r.at-p.first]
	}
	return nil
}

func (r *row) dim() string {
	if p := r.page("dim"); p != nil {
		return p.dims[p.ints[r.at-p.first]]
	}
	return ""
}

// filter returns a row group's bloom filter. Text tables and the deltas of earlier
// releases have none.
func (s *search) filter(f *File, x *index, group int) bloom.SplitBlockFilter {
	meta := &x.file.Metadata().RowGroups[group].Columns[0].MetaData
	if meta.BloomFilterOffset == 0 {
		return nil
	}
	return load(s, f, partID{f.Path, "item", group, -1}, func(object io.ReaderAt) (bloom.SplitBlockFilter, int, error) {
		stored, err := chunkOf(x.file, group, "item").BloomFilterFrom(x.body(object))
		if err != nil {
			return nil, 0, err
		}
		// The bits end the filter. stored would read them through the first object it met.
		filter := make(bloom.SplitBlockFilter, stored.Size()/bloom.BlockSize)
		err = readFull(x.body(object), filter.Bytes(), meta.BloomFilterOffset+int64(meta.BloomFilterLength)-stored.Size())
		return filter, len(filter.Bytes()), err
	})
}

// seek returns a layer's first row of key's item that ends at or after key, or nil.
func (s *search) seek(files []File, key roster.Key) *row {
	i := sort.Search(len(files), func(i int) bool { return !files[i].Last.Less(key) })
	if i == len(files) || files[i].First.Item > key.Item {
		return nil
	}
	f := &files[i]
	x := load(s, f, partID{path: f.Path}, func(object io.ReaderAt) (*index, int, error) { return readIndex(object, f) })
	for group := 0; s.err == nil && group < len(x.groups); group++ {
		g := &x.groups[group]
		if key.Item < g.least[0] || g.most[len(g.most)-1] < key.Item {
			continue
		}
		filter := s.filter(f, x, group)
		if filter != nil && !filter.Check(bloom.XXH64{}.Sum64Uint64(key.Item)) {
			s.negatives.Add(1)
			continue
		}
		r := &row{search: s, file: f, index: x, group: group, pages: map[string]*page{}}
		hasItem, found := r.seek(key)
		if found && s.err == nil {
			return r
		}
		if filter != nil && !hasItem && s.err == nil {
			s.falsePositives.Add(1)
		}
	}
	return nil
}

// seek is search.seek within the row's group.
func (r *row) seek(key roster.Key) (hasItem, found bool) {
	g, ids := &r.index.groups[r.group], r.index.file.Root().Columns()[0].Name()
	firstPage, _ := slices.BinarySearch(g.most, key.Item)
	endPage, _ := slices.BinarySearch(g.least, key.Item+1)
	from, to := g.starts[ids][firstPage], g.starts[ids][endPage]
	first := func(past func() bool) int {
		return from + sort.Search(max(0, to-from), func(i int) bool { r.at = from + i; return past() })
	}
	from = first(func() bool { return r.int(ids) >= key.Item })
	if to = first(func() bool { return r.int(ids) > key.Item }); from >= to {
		return false, false
	}
	if r.at = from; key.Dim != "" {
		r.at = first(func() bool {
			dim := r.dim()
			return dim > key.Dim || dim == key.Dim && (key.Member == 0 || r.int("hi") >= key.Member)
		})
	}
	return true, r.at < to
}

// seekSet returns a set's first row that ends at or after member, or nil.
func (s *search) seekSet(files []File, item uint64, dim string, member uint64) *row {
	if r := s.seek(files, roster.Key{Item: item, Dim: dim, Member: member}); r != nil && r.dim() == dim && s.err == nil {
		return r
	}
	return nil
}
