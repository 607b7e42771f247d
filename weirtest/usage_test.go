package weirtest_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// These tests are written as a user's would be, to be copied.

func hourlySum(out dstream.Sink[int]) *dstream.Job {
	return dstream.NewJob("sum", dstream.Options{}, func(g *dstream.Graph) {
		numbers := dstream.TryMap(g.Lines("numbers"), strconv.Atoi)
		hour := dstream.Window{Length: time.Hour, Slide: time.Hour}
		dstream.SaveRows(dstream.ReduceByWindow(numbers, hour, func(a, b int) int { return a + b }), "sums", out)
	})
}

func TestAWindowSurvivesAPowerCut(t *testing.T) {
	var sums weirtest.Collector[int]
	h := weirtest.New(t)
	h.Start(hourlySum(&sums))
	h.Append("numbers", "1", "2")
	h.Advance(30 * time.Minute)
	h.Restart()
	h.Append("numbers", "4")
	h.Advance(30 * time.Minute)
	if got := sums.Rows(); !slices.Equal(got, []int{7}) {
		t.Errorf("sums are %v, want [7]", got)
	}
}

func TestAJobCatchesUpAfterDowntime(t *testing.T) {
	var sums weirtest.Collector[int]
	h := weirtest.New(t)
	h.Start(hourlySum(&sums))
	h.Stop()
	for _, number := range []string{"1", "2"} {
		h.Append("numbers", number)
		h.Advance(24 * time.Hour)
	}
	h.Start(hourlySum(&sums))
	if got := sums.Rows(); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("sums are %v, want [1 2]", got)
	}
}

func TestABadRecordStopsTheJob(t *testing.T) {
	h, job := weirtest.New(t), hourlySum(new(weirtest.Collector[int]))
	h.Start(job)
	h.Append("numbers", "seven")
	h.Advance(time.Second)
	if err := h.Err(job); !errors.Is(err, strconv.ErrSyntax) {
		t.Errorf("the job stopped with %v, want a syntax error", err)
	}
}

func TestWhatAChangedRuleWouldHaveWritten(t *testing.T) {
	over := func(limit int) *dstream.Job {
		return dstream.NewJob("large", dstream.Options{}, func(g *dstream.Graph) {
			numbers := dstream.TryMap(g.Lines("numbers"), strconv.Atoi)
			dstream.SaveRows(dstream.Filter(numbers, func(n int) bool { return n > limit }), "large", new(weirtest.Collector[int]))
		})
	}
	h := weirtest.New(t)
	h.Start(over(10))
	h.Append("numbers", "3", "8", "12")
	h.Advance(time.Second)
	if lost, gained := weirtest.Diff[int](h, over(10), over(5), dstream.DiffOptions{}); lost != nil || !slices.Equal(gained, []int{8}) {
		t.Errorf("the lower limit loses %v and gains %v, want only to gain 8", lost, gained)
	}
	if got := weirtest.Replay[int](h, over(5), dstream.ReplayOptions{}); !slices.Equal(got, []int{8, 12}) {
		t.Errorf("the lower limit gives %v, want [8 12]", got)
	}
}
