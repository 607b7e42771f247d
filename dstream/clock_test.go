package dstream_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

const (
	week     = 7 * 24 * time.Hour
	tenYears = 3650 * 24 * time.Hour
)

// windowedJob has an output for each kind of operator that batch time alone can move.
func windowedJob(name string) (*dstream.Job, map[string]*jsonRows) {
	outputs := map[string]*jsonRows{"counts": {}, "named": {}, "total": {}, "sessions": {}, "timeouts": {}}
	return dstream.NewJob(name, dstream.Options{}, func(g *dstream.Graph) {
		lines := g.Lines("in")
		dstream.Save(dstream.CountByValueAndWindow(lines, dstream.Window{Length: seconds(5), Slide: seconds(2)}), "counts", outputs["counts"])
		dstream.Save(dstream.Windowed(lines, dstream.Window{Length: seconds(3), Name: "named"}), "named", outputs["named"])
		dstream.Save(dstream.CountByWindow(lines, dstream.Window{Length: seconds(30), Slide: seconds(10)}), "total", outputs["total"])
		events := dstream.Map(lines, func(word string) dstream.Event[string, int64] {
			return dstream.Event[string, int64]{Time: atSecond(10 * int(word[0]-'a')), Key: word, Value: 1}
		})
		sessions, _ := dstream.ReduceByEventWindow(events, dstream.EventWindow{Name: "sessions", Gap: time.Second, Idle: time.Minute}, plus)
		dstream.Save(sessions, "sessions", outputs["sessions"])
		timeouts := dstream.MapWithState(withOnes(lines), dstream.StateSpec{Name: "timeouts", Timeout: time.Minute},
			func(word string, _ int64, s *dstream.State[bool], emit func(string)) error {
				if s.Set(true); s.TimingOut() {
					emit(word)
				}
				return nil
			})
		dstream.Save(timeouts.Rows, "timeouts", outputs["timeouts"])
	}), outputs
}

func TestAWeeksDowntimeChangesNoOutput(t *testing.T) {
	run := func(stop bool) map[string]string {
		h := weirtest.New(t)
		job, outputs := windowedJob("job")
		h.Start(job)
		playBatches(h, "a a", "b", "c")
		if stop {
			h.Stop()
		}
		for range 100 {
			h.Advance(time.Second)
		}
		h.Advance(week / 2)
		playBatches(h, "d", "e d")
		if h.Advance(week / 2); stop {
			h.Restart()
			h.Start(job)
		}
		playBatches(h, "f", "", "g")
		h.Advance(2 * time.Minute)
		texts := map[string]string{}
		for name, rows := range outputs {
			texts[name] = textBetween(rows, origin, h.Now())
		}
		wantEqual(t, "windows of CountByWindow", len(outputs["total"].Rows()), secondOf(h.Now())/10)
		wantEqual(t, "time-outs", len(outputs["timeouts"].Rows()), 7)
		wantEqual(t, "sessions", len(outputs["sessions"].Rows()), 7)
		return texts
	}
	want := run(false)
	for name, got := range run(true) {
		wantEqual(t, name, got, want[name])
	}
}

func TestClockSteps(t *testing.T) {
	steps := map[string]func(h *weirtest.Harness, jobs []*dstream.Job, d time.Duration){
		"running": func(h *weirtest.Harness, _ []*dstream.Job, d time.Duration) { h.StepClock(d) },
		"then a restart": func(h *weirtest.Harness, _ []*dstream.Job, d time.Duration) {
			h.StepClock(d)
			h.Restart()
		},
		"stopped": func(h *weirtest.Harness, jobs []*dstream.Job, d time.Duration) {
			h.Stop()
			h.StepClock(d)
			h.Restart()
			h.Start(jobs...)
		},
		"and back, then a restart": func(h *weirtest.Harness, _ []*dstream.Job, d time.Duration) {
			h.StepClock(d)
			h.StepClock(-d)
			h.Restart()
		},
	}
	for name, step := range steps {
		for _, d := range []time.Duration{-time.Hour, tenYears} {
			t.Run(fmt.Sprint(d, " ", name), func(t *testing.T) {
				h := weirtest.New(t)
				job, outputs := windowedJob("job")
				var times []time.Time
				everyBatch := dstream.NewJob("every", dstream.Options{}, func(g *dstream.Graph) {
					dstream.ForeachRDD(g.Lines("in"), func(_ context.Context, b dstream.Batch, _ dstream.RDD[string]) error {
						if n := len(times); n > 0 && !b.Time.After(times[n-1]) {
							return fmt.Errorf("it follows %v", times[n-1])
						} else if n > 200 {
							return fmt.Errorf("it is number %d", n)
						}
						times = append(times, b.Time)
						return nil
					})
				})
				h.Start(job, everyBatch)
				playBatches(h, "a", "b", "c")
				step(h, []*dstream.Job{job, everyBatch}, d)
				playBatches(h, "d", "e", "f")
				h.Advance(2 * time.Minute)

				if len(times) < 126 {
					t.Errorf("126 s have passed in %d batches", len(times))
				}
				for name, rows := range outputs {
					live := textBetween(rows, origin, h.Now())
					wantEqual(t, "replay of "+name, replayText(t, h, job, dstream.ReplayOptions{Output: name, To: h.Now()}), live)
				}
				wantEqual(t, "whole replay", replayText(t, h, job, dstream.ReplayOptions{Output: "timeouts"}), textBetween(outputs["timeouts"], origin, h.Now()))
				named := textBetween(outputs["named"], origin, h.Now())
				for _, word := range strings.Fields("a b c d e f") {
					wantEqual(t, "windows with "+word, strings.Count(named, `"`+word+`"`), 3)
				}
				wantEqual(t, "time-outs", len(outputs["timeouts"].Rows()), 6)
				wantEqual(t, "sessions", len(outputs["sessions"].Rows()), 6)
			})
		}
	}
}
