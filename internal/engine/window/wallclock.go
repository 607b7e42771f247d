package window

import (
	"time"

	"github.com/weir/weir/internal/base/clock"
)

// WallMilli returns what a zone's clocks show at t, in milliseconds since they
// showed the start of 1970. A nil zone is UTC.
func WallMilli(t time.Time, zone *time.Location) int64 {
	if zone == nil {
		return t.UnixMilli()
	}
	_, offset := t.In(zone).Zone()
	return t.UnixMilli() + int64(offset)*1000
}

// FirstShowing returns the first instant at which a zone's clocks show wall or
// later. Where daylight saving changes, they skip some times and repeat others.
func FirstShowing(wall time.Time, zone *time.Location) time.Time {
	for t := wall.Add(-24 * time.Hour).In(zone); ; {
		_, offset := t.Zone()
		_, end := t.ZoneBounds()
		at := wall.Add(-time.Duration(offset) * time.Second)
		if !end.After(t) || at.Before(end) {
			return clock.Time(max(at.UnixMilli(), t.UnixMilli()))
		}
		t = end
	}
}

// LatestShown returns the latest that a zone's clocks have shown by t. Unlike what
// they show, it never goes back.
func LatestShown(t int64, zone *time.Location) int64 {
	if zone == nil {
		return t
	}
	shown := WallMilli(clock.Time(t), zone)
	if changed, _ := clock.Time(t).In(zone).ZoneBounds(); !changed.IsZero() {
		shown = max(shown, WallMilli(changed.Add(-time.Millisecond), zone))
	}
	return shown
}
