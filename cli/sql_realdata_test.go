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
	counts, sizes := map[int]int{}, map[int][]float64{}
	for line := range strings.Lines(readData(t, "apache-access.log")) {
		fields := statusAndBytes.FindStringSubmatch(line)
		status, err := strconv.Atoi(fields[1])
		check(t, err)
		counts[status]++
		if size, err := strconv.ParseFloat(fields[2], 64); err == nil {
			sizes[status] = append(sizes[status], size)
		}
	}
	rows := decodeLines[struct {
		Status, Count int
		Percentile    float64 `json:"percentile_cont"`
	}](t, streamctl(t, "sql", "SELECT status, count(*), percentile_cont(0.99) WITHIN GROUP (ORDER BY bytes) FROM apache_access GROUP BY 1",
		"--json", "--format", "access-log", dataDir+"apache-access.log"))
	if len(rows) != len(counts) {
		t.Fatalf("got %v for the statuses %v", rows, counts)
	}
	for _, r := range rows {
		var want float64 // which NULL decodes as
		if sorted := slices.Sorted(slices.Values(sizes[r.Status])); len(sorted) > 0 {
			place := 0.99 * float64(len(sorted)-1)
			low, high := sorted[int(place)], sorted[int(math.Ceil(place))]
			want = low + (high-low)*(place-math.Floor(place))
		}
		if r.Count != counts[r.Status] || math.Abs(r.Percentile-want) > 1e-9*want {
			t.Errorf("got %+v, want a count of %d and %v", r, counts[r.Status], want)
		}
	}
}
