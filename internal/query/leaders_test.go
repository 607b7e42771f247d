package query

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/weirtest"
)

func ranking(totals map[string]float64, n int) (all []result) {
	for key, value := range totals {
		all = append(all, result{Key: key, Value: value})
	}
	slices.SortFunc(all, largestFirst)
	return all[:min(n, len(all))]
}

// More keys than a board holds, whose leaders fall by thousands at a time.
func TestLeadersMatchARankingOfAllTotals(t *testing.T) {
	const keys, top = 3 * minBoardRoom, 3
	for _, c := range []struct {
		timeField       string
		windowsPerBatch int
	}{{"", 1}, {"t", 3}} {
		q := Query{Stream: "s", Key: "k", Agg: "sum:v", Total: true, Top: top, TimeField: c.timeField}
		var live strings.Builder
		_, job := compile(t, q, Options{Sink: sink.Writer(&live)})
		if c.timeField != "" {
			q.Window, q.Lateness = time.Second, new(time.Duration(0))
			_, job = compile(t, q, Options{Sink: sink.Writer(&live)})
		}
		h, random := weirtest.New(t), rand.New(rand.NewPCG(1, 2))
		origin, totals, want := h.Now(), map[string]float64{}, []string(nil)
		h.Start(job)
		for window := range 12 {
			var lines []string
			add := func(key string, value int) {
				totals[key] += float64(value)
				lines = append(lines, fmt.Sprintf(`{"t":%d,"k":%q,"v":%d}`, origin.Unix()+int64(window), key, value))
			}
			for _, leader := range ranking(totals, []int{1, minBoardRoom + 50, 2, 1500}[window%4]) {
				add(leader.Key, -100_000)
			}
			for range []int{keys, 5, 0}[window%3] {
				add(fmt.Sprint("k", random.IntN(keys+100*window)), 1+random.IntN(500))
			}
			for _, leader := range ranking(totals, top) {
				want = append(want, fmt.Sprintf("%d-%d %s=%v", window, window+1, leader.Key, leader.Value))
			}
			if h.Append("s", lines...); (window+1)%c.windowsPerBatch == 0 {
				h.Advance(time.Second)
			}
			if window == 5 {
				h.Restart()
			}
		}
		if c.timeField != "" {
			h.Append("s", fmt.Sprintf(`{"t":%d,"k":"last","v":0}`, origin.Unix()+12))
			h.Advance(time.Second)
		}
		h.Stop()
		if got := summarize(t, live.String(), origin); got != strings.Join(want, ", ") {
			t.Errorf("%v:\n got %s\nwant %s", q, got, strings.Join(want, ", "))
		}
	}
}

func TestBoardReadsAllTotalsOnlyWhenItRunsOut(t *testing.T) {
	var b board
	totals, reads := map[string]float64{}, 0
	for i := range 2 * minBoardRoom {
		totals[fmt.Sprint(i)] = float64(i)
	}
	for range minBoardRoom + 10 {
		leaders, err := b.first(1, func() dstream.RDD[result] {
			reads++
			return dstream.NewRDD(ranking(totals, len(totals)))
		})
		if err != nil {
			t.Fatal(err)
		}
		totals[leaders[0].Key] = -1
		b.set(result{Key: leaders[0].Key, Value: -1})
	}
	if reads != 2 {
		t.Errorf("read all totals %d times", reads)
	}
}
