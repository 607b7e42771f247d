package weirtest_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// This is the body of a test: an hour's window, with a power cut in the middle.
func Example() {
	var t *testing.T // the test's argument

	var counts weirtest.Collector[int64]
	job := dstream.NewJob("hourly", dstream.Options{}, func(g *dstream.Graph) {
		hour := dstream.Window{Length: time.Hour, Slide: time.Hour}
		dstream.SaveRows(dstream.CountByWindow(g.Lines("logs"), hour), "counts", &counts)
	})

	h := weirtest.New(t)
	h.Start(job)
	h.Append("logs", "one", "two")
	h.Advance(30 * time.Minute)
	h.Restart()
	h.Append("logs", "three")
	h.Advance(30 * time.Minute)
	if got := counts.Rows(); !slices.Equal(got, []int64{3}) {
		t.Errorf("counts are %v, want [3]", got)
	}
}
