//go:build realdata

package cli_test

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestStatusesOfAnAccessLog(t *testing.T) {
	statusAndBytes := regexp.MustCompile(`" (\d{3}) (\d+|-) `)
	sizes := map[int][]float64{}
	for line := range strings.Lines(readData(t, "apache-access.log")) {
		fields := statusAndBytes.FindStringSubmatch(line)
		status, err := strconv.Atoi(fields[1])
		check(t, err)
		size, err := strconv.ParseFloat(strings.Replace(fields[2], "-", "0", 1), 64)
		check(t, err)
		sizes[status] = append(sizes[status], size)
	}
	rows := decodeLines[struct {
		Status, Count int
		Percentile    float64 `json:"percentile_cont"`
	}](t, streamctl(t, "sql", "SELECT status, count(*), percentile_cont(0.99) WITHIN GROUP (ORDER BY bytes) FROM apache_access GROUP BY 1",
		"--json", "--format", "access-log", dataDir+"apache-access.log"))
	if len(rows) != len(sizes) {
		t.Fatalf("got %v for %d statuses", rows, len(sizes))
	}
	for _, r := range rows {
		sorted := slices.Sorted(slices.Values(sizes[r.Status]))
		place := 0.99 * float64(len(sorted)-1)
		low, high := sorted[int(place)], sorted[int(math.Ceil(place))]
		want := low + (high-low)*(place-math.Floor(place))
		if r.Count != len(sorted) || math.Abs(r.Percentile-want) > 1e-9*want {
			t.Errorf("got %+v, want a count of %d and %v", r, len(sorted), want)
		}
	}
}
