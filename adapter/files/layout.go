package files

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	nullPartition = "__HIVE_DEFAULT_PARTITION__"
	successMarker = "_SUCCESS"
)

var (
	hiveEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	acidFolder = regexp.MustCompile(`^(base_\d+|(delete_)?delta_\d+_\d+(_\d+)?)(_v\d+)?$`)
	// taskOutput is how Hive, and how Spark and MapReduce, name what a task wrote.
	taskOutput = regexp.MustCompile(`^(\d{6}_\d+|part-(\w-)?\d{5})`)
)

// isLitter knows the markers and unfinished files of Hadoop, Spark, EMR and Excel.
func isLitter(name string) bool {
	return name[0] == '.' || name[0] == '_' || strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "._COPYING_") || strings.HasSuffix(name, "_$folder$")
}

func isACID(f File) bool { return f.IsDir && acidFolder.MatchString(f.Name) }

// isEmptyOutput knows the file of a task that had no rows, whatever its suffix promises.
func isEmptyOutput(f File) bool {
	return f.IsRegular() && f.Size == 0 && taskOutput.MatchString(f.Name)
}

// unescape is no URL decoder: + stays, and so does a % that begins no escape.
func unescape(text string) string {
	return hiveEscape.ReplaceAllStringFunc(text, func(escape string) string {
		plain, _ := url.PathUnescape(escape) // the pattern admits only valid ones
		return plain
	})
}

// parsePartition reads a folder's name. Null is the empty value.
func parsePartition(name string) (key, value string, ok bool) {
	if key, value, ok = strings.Cut(name, "="); value == nullPartition {
		value = ""
	}
	return strings.ToLower(unescape(key)), unescape(value), ok
}

// partitionColumns returns what the key=value folders above a file say. Hive,
// Spark and DuckDB leave those columns out of the files.
func partitionColumns(path string) map[string]string {
	columns := map[string]string{}
	for folder := range strings.SplitSeq(filepath.Dir(path), string(filepath.Separator)) {
		if key, value, ok := parsePartition(folder); ok {
			columns[key] = value
		}
	}
	return columns
}
