package ingest

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
)

var datedName = regexp.MustCompile(`(?:^|\D)((?:19|20)\d\d)[-_]?(\d\d)[-_]?(\d\d)(?:[T_ -]?(\d\d)[-_:]?(\d\d)[-_:]?(\d\d)(Z)?)?(?:\D|$)`)

// dateOf finds the time in a file's name, or else in its key=value folders. A day
// stands for its start, so that no event of that day is overwritten.
func dateOf(path string, zone *time.Location) (seq uint64, found bool) {
	names := strings.Split(filepath.ToSlash(path), "/")
	for i, name := range slices.Backward(names) {
		parts := datedName.FindStringSubmatch(name)
		if parts == nil || i < len(names)-1 && !strings.Contains(name, "=") {
			continue
		}
		in := zone
		if parts[7] != "" || zone == nil {
			in = time.UTC
		}
		digits := strings.Join(parts[1:7], "")
		if t, err := time.ParseInLocation("20060102150405"[:len(digits)], digits, in); err == nil {
			seq, err = roster.ClockSeq(t)
			return seq, err == nil
		}
	}
	return 0, false
}
