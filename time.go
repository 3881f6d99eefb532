package roster

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	errTime          = errors.New("not a time; write it like 2027-06-18T09:30:00+08:00 or 2027-06-18")
	errAmbiguousTime = errors.New("may have the day or the month first; write it like 2027-06-18")
	errDayNumber     = errors.New("may be a spreadsheet's day number; format the column as a date like 2027-06-18")

	epochForm   = regexp.MustCompile(`^(\d{9,10})\.(\d{1,9})$`)
	yearLast    = regexp.MustCompile(`^\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b`)
	timeLayouts = crossLayouts(
		[]string{"2006-1-2", "2006/1/2", "2006.1.2", "2006年1月2日", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"},
		[]string{" 15:04:05", "T15:04:05", "", " 15:04", "T15:04", " 3:04:05 PM", " 3:04 PM"},
		[]string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"},
	)
)

func crossLayouts(dates, clocks, zones []string) []string {
	layouts := []string{time.RFC3339, "20060102T150405Z0700", time.RFC1123Z}
	for _, date := range dates {
		for _, clock := range clocks {
			for _, zone := range zones {
				if clock != "" || zone == "" {
					layouts = append(layouts, date+clock+zone)
				}
			}
		}
	}
	return layouts
}

// ParseTime reads a time. One that names no zone is read in zone.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	return (&TimeParser{Zone: zone}).Parse(text)
}

// TimeParser reads the times of one column, trying the last spelling first.
type TimeParser struct {
	Zone   *time.Location
	layout string
}

// Parse reads a date with the year first or the month named, or a number of
// seconds, milliseconds, microseconds or nanoseconds since 1970.
func (p *TimeParser) Parse(text string) (time.Time, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return time.Time{}, errEmpty
	}
	if p.layout != "" {
		if t, err := p.parseAs(p.layout, text); err == nil {
			return t, nil
		}
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return p.FromNumber(n)
	}
	if parts := epochForm.FindStringSubmatch(text); parts != nil {
		nanos, err := strconv.ParseInt(parts[1]+(parts[2] + "00000000")[:9], 10, 64)
		return time.Unix(0, nanos), err
	}
	if yearLast.MatchString(text) {
		return time.Time{}, errAmbiguousTime
	}
	for _, layout := range timeLayouts {
		if t, err := p.parseAs(layout, text); err == nil {
			p.layout = layout
			return t, nil
		}
	}
	return time.Time{}, errTime
}

func (p *TimeParser) parseAs(layout, text string) (time.Time, error) {
	if strings.HasSuffix(layout, " UTC") {
		return time.Parse(layout, text)
	}
	return time.ParseInLocation(layout, text, p.Zone)
}

// NanosFrom is the least number that FromNumber reads as nanoseconds.
const NanosFrom = 1e17

// FromNumber reads 8 or 14 digits as a date like 20270618 or 20270618093000.
// Other numbers count from 1970, in the unit that their size implies; that is
// right for times after 1973.
func (p *TimeParser) FromNumber(n int64) (time.Time, error) {
	switch {
	case n >= NanosFrom:
		return time.Unix(0, n), nil
	case n >= 1e14:
		return time.UnixMicro(n), nil
	case n >= 1e13, n >= 1e7 && n < 1e8:
		digits := strconv.FormatInt(n, 10)
		t, err := time.ParseInLocation("20060102150405"[:len(digits)], digits, p.Zone)
		if err != nil {
			return t, errTime
		}
		return t, nil
	case n >= 1e11:
		return time.UnixMilli(n), nil
	case n >= 30_000 && n < 70_000:
		return time.Time{}, errDayNumber
	}
	return time.Unix(n, 0), nil
}

// ClockSeq is the Order.Seq of a time.
func ClockSeq(t time.Time) (uint64, error) {
	if t.Before(time.Unix(0, 0)) || t.After(time.Unix(0, math.MaxInt64)) {
		return 0, errors.New("outside the years 1970 to 2262")
	}
	return uint64(t.UnixNano()), nil
}
