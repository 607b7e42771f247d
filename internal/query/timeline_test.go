package query

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// timesOf returns the start of each record's minute, in the order of the records, and the warnings.
func timesOf(t *testing.T, h *weirtest.Harness, q Query, layout string, times ...string) (got, warnings string) {
	for i, at := range times {
		h.Append("s", fmt.Sprintf(`{"t":%q,"n":"%02d"}`, at, i))
	}
	h.Advance(time.Second)
	q.Stream, q.TimeField, q.Key, q.Window = "s", "t", "n", time.Minute
	var out strings.Builder
	lines, err := q.Replay(t.Context(), h.Store(), "j", &out, Options{Whole: Columns, Partial: Columns}, dstream.ReplayOptions{})
	if err != nil {
		t.Fatal(err)
	}
	starts := make([]string, len(times))
	for line := range strings.Lines(out.String()) {
		var start, end string
		var n int
		if _, err := fmt.Sscanf(line, "%s\t%s\t%d", &start, &end, &n); err != nil {
			t.Fatal(err)
		}
		at, _ := time.Parse(time.RFC3339, start)
		starts[n] = at.Format(layout)
	}
	return strings.Join(starts, " "), strings.Join(lines, "\n")
}

func TestYearsFollowTheOrder(t *testing.T) {
	for _, c := range []struct {
		year, days, want string
		warns            bool
	}{
		{"", "Dec 24,Dec 27,Dec 29,Dec 31,Jan 1", "29 29 29 29 30", true},
		{"", "Jan 5,Sep 1,Dec 27", "30 30 30", false},
		{"", "Dec 20,Feb 1,Dec 27", "30 30 30", false},         // files out of order
		{"", "Dec 20,Dec 30,Dec 21", "30 30 30", false},        // a wrong clock
		{"", "Dec 20,Jan 3,Jul 1,Dec 27", "30 30 30 30", true}, // over a year of it, or two logs
		{"2019", "Dec 31,Jan 1,Dec 31,Jan 1,Feb 29,Mar 1", "19 20 19 20 20 20", true},
		{"", "Dec 29,Dec 30,Dec 26", "29 29 29", true}, // the newest file first
		{"", "Feb 28,Feb 29", "30 28", true},
		{"2019", "Jan 1,Dec 31,Jan 1", "19 18 19", false},
		{"2019", "Nov 1,Jan 5,Jul 1,Dec 1,Jan 2", "19 20 20 20 21", true},
		{"2019-07", "Jul 1,Jun 30,Dec 1", "19 20 19", false},
	} {
		h := weirtest.New(t)
		h.Advance(time.Date(2030, 12, 26, 0, 0, 0, 0, time.UTC).Sub(h.Now()))
		got, warnings := timesOf(t, h, Query{Year: c.year}, "06", strings.Split(strings.ReplaceAll(c.days, ",", " 10:00:00,")+" 10:00:00", ",")...)
		if got != c.want || strings.Contains(warnings, "--year") != c.warns {
			t.Errorf("--year %q %s: got %s, want %s; %s", c.year, c.days, got, c.want, warnings)
		}
	}
}

func TestYearsDoNotDependOnAFilter(t *testing.T) {
	h := weirtest.New(t)
	h.Append("s", slices.Repeat([]string{`{"t":"Dec 31 10:00:00","n":"x"}`}, 2*sampleRecords)...)
	if got, _ := timesOf(t, h, Query{Year: "2019", Grep: `"00"`}, "2006", "Jan 1 10:00:00"); got != "2020" {
		t.Errorf("got %s", got)
	}
}

func TestRepeatedHourFollowsTheOrder(t *testing.T) {
	for _, c := range []struct{ zone, day, times, want, warning string }{
		{"Europe/Berlin", "2021-10-31", "01:30 02:30 02:50 02:49 02:10 02:50 03:00", "23:30 00:30 00:50 00:49 01:10 01:50 02:00", ""},
		{"America/New_York", "2021-11-07", "00:00 01:00 01:00 02:00", "04:00 05:00 06:00 07:00", ""},
		{"America/New_York", "2021-11-07", "00:59 01:10 01:10", "04:59 05:10 05:10", "2 records is ambiguous"},
		{"Australia/Lord_Howe", "2021-04-04", "01:29 01:55 01:35 02:00", "14:29 14:55 15:05 15:30", ""},
		{"Europe/Berlin", "2021-10-31", "02:30+02:00 02:10+01:00 02:40Z", "00:30 01:10 02:40", ""},
		{"Europe/Berlin", "2021-10-31", "01:00 02:10 02:20 03:00", "23:00 01:10 01:20 02:00", "2 records is ambiguous"},
		{"Europe/Berlin", "2021-10-31", "03:00 02:30 02:00 01:30", "02:00 01:30 01:00 23:30", "2 records is ambiguous"},
	} {
		times := strings.Fields(c.times)
		for i, at := range times {
			times[i] = c.day + " " + at[:5] + ":00" + at[5:]
		}
		got, warnings := timesOf(t, weirtest.New(t), Query{TZ: c.zone}, "15:04", times...)
		if got != c.want || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%s %s: got %s, want %s; %s", c.zone, c.times, got, c.want, warnings)
		}
	}
}
