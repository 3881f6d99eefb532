package release

import "github.com/roster/roster"

// File describes an immutable Parquet file.
type File struct {
	Path    string     `json:"path"`
	SHA256  string     `json:"sha256"`
	Bytes   int64      `json:"bytes"`
	Rows    int64      `json:"rows"`
	Version uint64     `json:"version"` // that wrote it, or for a rebuild's earlier layers one before
	First   roster.Key `json:"first"`
	Last    roster.Key `json:"last"` // inclusive
	// The footer has checksums of all before it. With this one over the page index
	// and footer, part of a file can be trusted without hashing all of it.
	FooterBytes int64  `json:"footer_bytes"`
	FooterCRC32 uint32 `json:"footer_crc32"`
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
