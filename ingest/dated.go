package ingest

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/roster/roster"
)

var datedName = regexp.MustCompile(`(?:^|\D)((?:19|20)\d\d)[-_]?(\d\d)[-_]?(\d\d)(?:[T_ -]?(\d\d)[-_:]?(\d\d)[-_:]?(\d\d)(Z)?)?(?:\D|$)`)

var splitDate = regexp.MustCompile(`(?i)/year=(\d{4})/month=(\d\d?)/day=(\d\d?)/`)

// dateOf finds the time in a file's key=value folders, or else in its name. A day
// stands for its start, so that no event of that day is overwritten. A name
// counts beside a folder only within that day: engines name files by when they ran.
func dateOf(path string, zone *time.Location) (seq uint64, found bool) {
	path = splitDate.ReplaceAllStringFunc("/"+filepath.ToSlash(path), func(folders string) string {
		parts := splitDate.FindStringSubmatch(folders)
		return fmt.Sprintf("/date=%s%02s%02s/", parts[1], parts[2], parts[3])
	})
	names := strings.Split(path, "/")
	seq, found = timeIn(names[len(names)-1], zone)
	for _, name := range slices.Backward(names[:len(names)-1]) {
		if partition, dated := timeIn(name, zone); dated && strings.Contains(name, "=") {
			if !found || seq >= partition+uint64(24*time.Hour) || seq < partition {
				seq = partition
			}
			return seq, true
		}
	}
	return seq, found
}

func timeIn(name string, zone *time.Location) (seq uint64, found bool) {
	parts := datedName.FindStringSubmatch(name)
	if parts == nil {
		return 0, false
	}
	if parts[7] != "" || zone == nil {
		zone = time.UTC
	}
	digits := strings.Join(parts[1:7], "")
	t, err := time.ParseInLocation("20060102150405"[:len(digits)], digits, zone)
	if err == nil {
		seq, err = roster.ClockSeq(t)
	}
	return seq, err == nil
}
