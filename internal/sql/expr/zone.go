package expr

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// abbreviations have fixed offsets, in hours east, even where the zone database has the name with summer time.
var abbreviations = map[string]int{
	"UTC": 0, "GMT": 0, "Z": 0, "ZULU": 0, "WET": 0, "BST": 1, "CET": 1, "MET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9,
	"AEST": 10, "AEDT": 11, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "HST": -10,
}

// posixOffset counts hours west of Greenwich, as it does in PostgreSQL.
var posixOffset = regexp.MustCompile(`^(?:UTC|GMT)?([+-])(\d\d?)(?::([0-5]\d))?$`)

// A zone remembers the period of its last answer.
type zone struct {
	location    *time.Location
	from, until int64
	offset      int64
}

func loadZone(name string) (*zone, error) {
	upper := strings.ToUpper(name)
	if hours, ok := abbreviations[upper]; ok {
		return &zone{location: time.FixedZone(name, hours*3600)}, nil
	}
	if parts := posixOffset.FindStringSubmatch(upper); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + "0" + parts[3])
		return &zone{location: time.FixedZone(name, -hours*3600-minutes*60)}, nil
	}
	// These would be the zone of whichever machine runs the plan.
	if upper != "" && upper != "LOCAL" && !strings.Contains(upper, "LOCALTIME") {
		for _, spelling := range []string{name, capitalized(name), upper} {
			if location, err := time.LoadLocation(spelling); err == nil {
				return &zone{location: location}, nil
			}
		}
	}
	return nil, invalid(`time zone %q not recognized; give a name such as 'Europe/Paris' (a Go program may need to import _ "time/tzdata")`, name)
}

// capitalized makes America/New_York of that name in any case.
func capitalized(name string) string {
	b := []byte(strings.ToLower(name))
	for i, c := range b {
		if isLetter(c) && (i == 0 || !isLetter(b[i-1])) {
			b[i] = c &^ 0x20
		}
	}
	return string(b)
}

// offsetAt returns how far the zone's clocks are ahead of UTC at an instant.
func (z *zone) offsetAt(t int64) int64 {
	if t >= z.from && t < z.until {
		return z.offset
	}
	local := time.UnixMicro(t).In(z.location)
	_, seconds := local.Zone()
	z.from, z.until, z.offset = math.MinInt64, math.MaxInt64, int64(seconds)*second
	start, end := local.ZoneBounds()
	if !start.IsZero() {
		z.from = start.UnixMicro()
	}
	if !end.IsZero() {
		z.until = end.UnixMicro()
	}
	return z.offset
}

// instant is the inverse of adding the offset. A wall time that occurs twice is the later,
// and one that is skipped has the earlier offset.
func (z *zone) instant(wall int64) int64 {
	if after := z.offsetAt(wall + day); z.offsetAt(wall-after) == after {
		return wall - after
	}
	return wall - z.offsetAt(wall-day)
}
