//go:build realdata

package cli_test

import (
	"cmp"
	"encoding/csv"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	dataDir = "../../shared/data/"
	day     = 24 * time.Hour
)

// The book has a byte-order mark and CRLF line ends.
func TestQueryCountsABook(t *testing.T) {
	const book = dataDir + "alice.txt"
	text, err := os.ReadFile(book)
	check(t, err)
	want := countWords(strings.TrimPrefix(string(text), "\uFEFF"))

	rows := decodeLines[row](t, streamctl(t, "query", "--words", "--json", book))
	if len(rows) != len(want) || !maps.Equal(lastValues(rows), want) {
		t.Errorf("got %d rows that differ from the counts of %d words", len(rows), len(want))
	}
	for _, r := range rows {
		if r.Partial || !r.End.Equal(rows[0].End) {
			t.Fatalf("%v is not part of one whole result", r)
		}
	}
}

type cell struct {
	Start time.Time
	Key   string
}

// cells holds the numbers that each row must be made of.
type cells map[cell][]float64

func (c cells) add(t *testing.T, layout, when string, window time.Duration, key string, value float64) {
	at, err := time.Parse(layout, when)
	check(t, err)
	place := cell{at.UTC().Truncate(window), key}
	c[place] = append(c[place], value)
}

func sumOf(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum
}

// compare runs a query, and returns the sum of its rows.
func (c cells) compare(t *testing.T, rows int, window time.Duration, reduce func([]float64) float64, args ...string) (total float64) {
	got := decodeLines[struct {
		Start, End time.Time
		Key        string
		Value      float64
		Partial    bool
	}](t, streamctl(t, append([]string{"query", "--json", "--window", window.String()}, args...)...))
	if len(got) != rows || len(c) != rows {
		t.Fatalf("got %d rows and computed %d, want %d", len(got), len(c), rows)
	}
	order := slices.SortedFunc(maps.Keys(c), func(a, b cell) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Key, b.Key)) })
	for i, place := range order {
		r, want := got[i], reduce(c[place])
		if !r.Start.Equal(place.Start) || r.End.Sub(r.Start) != window || r.Key != place.Key || math.Abs(r.Value-want) > 1e-9 || r.Partial {
			t.Fatalf("row %d is %v, want %v = %v", i, r, place, want)
		}
		total += r.Value
	}
	return total
}

func readData(t *testing.T, name string) string {
	text, err := os.ReadFile(dataDir + name)
	check(t, err)
	return string(text)
}

func readRows(t *testing.T, name string) [][]string {
	rows, err := csv.NewReader(strings.NewReader(readData(t, name))).ReadAll()
	check(t, err)
	return rows[1:]
}

func TestHourlyServerErrors(t *testing.T) {
	want := cells{}
	for line := range strings.Lines(readData(t, "apache-access.log")) {
		if f := strings.Fields(line); f[8] >= "500" {
			want.add(t, "[02/Jan/2006:15:04:05-0700]", f[3]+f[4], time.Hour, "", 1)
		}
	}
	want.compare(t, 3, time.Hour, sumOf, "--format", "access-log", "--where", "status >= 500", "--time-field", "time", dataDir+"apache-access.log")
}

func TestDailyStrongestEarthquakes(t *testing.T) {
	type quake struct {
		Properties struct {
			Mag  *float64
			Net  string
			Time int64
		}
	}
	want := cells{}
	for _, q := range decodeLines[quake](t, readData(t, "usgs-earthquakes.jsonl")) {
		if p := q.Properties; p.Mag != nil {
			want.add(t, time.RFC3339, time.UnixMilli(p.Time).Format(time.RFC3339), day, p.Net, *p.Mag)
		}
	}
	want.compare(t, 78, day, slices.Max, "--key", "properties.net", "--agg", "max:properties.mag", "--time-field", "properties.time", dataDir+"usgs-earthquakes.jsonl")
}

func TestDailyMeanTemperatures(t *testing.T) {
	want := cells{}
	for _, r := range readRows(t, "nyc-airport-weather.csv") {
		if temp, err := strconv.ParseFloat(r[5], 64); err == nil {
			want.add(t, time.RFC3339, r[14], day, r[0], temp)
		}
	}
	mean := func(values []float64) float64 { return sumOf(values) / float64(len(values)) }
	want.compare(t, 1092, day, mean, "--key", "origin", "--agg", "avg:temp", "--time-field", "time_hour", dataDir+"nyc-airport-weather.csv")
}

func TestDailyPassengers(t *testing.T) {
	want := cells{}
	for _, r := range readRows(t, "nyc-taxi-passengers.csv") {
		passengers, err := strconv.ParseFloat(r[1], 64)
		check(t, err)
		want.add(t, time.DateTime, r[0], day, "", passengers)
	}
	if total := want.compare(t, 215, day, sumOf, "--agg", "sum:value", "--time-field", "timestamp", dataDir+"nyc-taxi-passengers.csv"); total != 156219716 {
		t.Errorf("the days add up to %v", total)
	}
}

// The log has no year, and all of it is of 19 August.
func TestSyslogLinesByProgram(t *testing.T) {
	year := time.Now().UTC().Add(2 * day).Year()
	if time.Now().Add(2 * day).Before(time.Date(year, time.August, 19, 12, 0, 0, 0, time.UTC)) {
		year--
	}
	want := cells{}
	for line := range strings.Lines(readData(t, "sftp-syslog.log")) {
		program, _, _ := strings.Cut(strings.Fields(line)[4], "[")
		want.add(t, "2006 "+time.Stamp, strconv.Itoa(year)+" "+line[:len(time.Stamp)], time.Hour, program, 1)
	}
	total := want.compare(t, len(want), time.Hour, sumOf, "--grep", `^(?P<when>.{15}) \S+ (?P<program>[^[]+)`, "--key", "program",
		"--time-field", "when", "--time-layout", time.Stamp, dataDir+"sftp-syslog.log")
	if total != 236 {
		t.Errorf("counted %v lines", total)
	}
}
