package dstream_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// differences shows each as "second:±value", and then the summary.
func differences[T any](t *testing.T, h *weirtest.Harness, old, changed *dstream.Job, options dstream.DiffOptions) string {
	t.Helper()
	var text strings.Builder
	s, err := dstream.Diff(t.Context(), h.Store(), old, changed, options, func(d dstream.Difference[T]) error {
		fmt.Fprintf(&text, "%d:%c%v ", secondOf(d.Batch.Time), "- +"[d.Diff+1], d.Value)
		return nil
	})
	wantNoError(t, err)
	return fmt.Sprintf("%s=%d -%d +%d", &text, s.Same, s.OnlyOld, s.OnlyNew)
}

func jobOf[T any](name string, options dstream.Options, build func(lines dstream.DStream[string]) dstream.DStream[T]) *dstream.Job {
	return dstream.NewJob(name, options, func(g *dstream.Graph) { saved(build(g.Lines("in")), "out", new(weirtest.Collector[T])) })
}

func asIs(lines dstream.DStream[string]) dstream.DStream[string] { return lines }

func TestDiffMatchesWhatBothJobsWrite(t *testing.T) {
	for seed := range uint64(12) {
		random, h := rand.New(rand.NewPCG(seed, 1)), weirtest.New(t)
		totals := func(name string, memory int64, into *weirtest.Collector[wordCount]) *dstream.Job {
			dropped, slide := strconv.Itoa(random.IntN(8)), seconds(1+random.IntN(2))
			return dstream.NewJob(name, dstream.Options{Memory: memory}, func(g *dstream.Graph) {
				words := dstream.Filter(g.Lines("in"), func(word string) bool { return word != dropped })
				counts := dstream.CountByValueAndWindow(words, dstream.Window{Length: slide, Slide: slide})
				saved(dstream.Union(counts, dstream.RunningReduceByKey(counts, "totals", plus).Rows), "out", into)
			})
		}
		var before, after weirtest.Collector[wordCount]
		old, changed := totals("old", 0, &before), totals("new", int64(seed%2)*2048, &after)
		h.Start(old, changed)
		for range 12 {
			playBatches(h, strings.Join(strings.Split(strconv.Itoa(random.IntN(1e8)), ""), " "))
		}
		left := map[wordCount]int{}
		for sign, c := range map[int]*weirtest.Collector[wordCount]{-1: &before, 1: &after} {
			for _, row := range c.Rows() {
				left[row] += sign
			}
		}
		last := origin
		s, err := dstream.Diff(t.Context(), h.Store(), old, changed, dstream.DiffOptions{}, func(d dstream.Difference[wordCount]) error {
			if left[d.Value]*d.Diff <= 0 || d.Batch.Time.Before(last) {
				t.Fatalf("seed %d: %v is no difference, or is out of order", seed, d)
			}
			left[d.Value], last = left[d.Value]-d.Diff, d.Batch.Time
			return nil
		})
		wantNoError(t, err)
		for row, n := range left {
			wantEqual(t, fmt.Sprint("unreported ", row), n, 0)
		}
		wantEqual(t, "rows", []int64{s.Same + s.OnlyOld, s.Same + s.OnlyNew}, []int64{int64(len(before.Rows())), int64(len(after.Rows()))})
	}
}

func TestDiffCoversOnlyCommittedBatches(t *testing.T) {
	h, old := weirtest.New(t), jobOf("job", dstream.Options{}, asIs)
	upper := func(batch time.Duration) *dstream.Job {
		return jobOf("job", dstream.Options{Batch: batch}, func(lines dstream.DStream[string]) dstream.DStream[string] {
			return dstream.Map(lines, func(s string) string { return strings.ReplaceAll(s, "b", "B") })
		})
	}
	changed := upper(0)
	_, err := dstream.Diff[string](t.Context(), h.Store(), old, changed, dstream.DiffOptions{}, nil)
	wantError(t, err, weir.ErrNotFound, `no job "job"`)
	h.Start(old)
	wantEqual(t, "nothing committed", differences[string](t, h, old, changed, dstream.DiffOptions{}), "=0 -0 +0")
	playBatches(h, "a b1", "a", "b3", "a", "b5 a")
	h.Stop()
	playBatches(h, "b6", "b7")
	for _, c := range []struct {
		batch    time.Duration
		from, to time.Time
		want     string
	}{
		{want: "1:-b1 1:+B1 3:-b3 3:+B3 5:-b5 5:+B5 =4 -3 +3"},
		{from: atSecond(1), to: atSecond(4), want: "3:-b3 3:+B3 =2 -1 +1"},
		{batch: seconds(2), want: "1:-b1 2:+B1 3:-b3 4:+B3 =3 -2 +2"},
		{batch: seconds(2), from: atSecond(3), want: "3:-b3 4:+B3 =1 -1 +1"},
		{batch: blockInterval, from: atSecond(4).Add(time.Second / 2), want: "4:+B5 5:-b5 =1 -1 +1"},
	} {
		wantEqual(t, fmt.Sprint(c), differences[string](t, h, old, upper(c.batch), dstream.DiffOptions{From: c.from, To: c.to}), c.want)
	}
	_, err = dstream.Diff[string](t.Context(), h.Store(), old, upper(time.Hour), dstream.DiffOptions{}, nil)
	wantError(t, err, weir.ErrInvalid, "none of those to compare ends together with one of 1h")

	// between runs once, after the old side's first batch.
	between := func(f func()) dstream.DiffOptions {
		return dstream.DiffOptions{Progress: func(_, _ uint64) { f(); f = func() {} }}
	}
	wantEqual(t, "the job goes on", differences[string](t, h, old, old, between(func() { h.Start(old); h.Stop() })), "=7 -0 +0")
	_, err = dstream.Diff[string](t.Context(), h.Store(), old, old, between(func() { wantNoError(t, dstream.ResetJob(t.Context(), h.Store(), "job")) }), nil)
	wantError(t, err, nil, "was reset")
}

type secondsWindow = dstream.WindowResult[string, int64]

// secondsWindows counts lines, which each name a second of the hour before the origin.
func secondsWindows(w dstream.EventWindow) func(dstream.DStream[string]) dstream.DStream[string] {
	return func(lines dstream.DStream[string]) dstream.DStream[string] {
		results, _ := dstream.ReduceByEventWindow(dstream.Map(lines, func(line string) dstream.Event[string, int64] {
			return dstream.Event[string, int64]{Time: secondIn(line), Value: 1}
		}), w, plus)
		return dstream.Map(results, func(r secondsWindow) string { return fmt.Sprintf("%dx%d", secondOf(r.Start)+3600, r.Value) })
	}
}

func secondIn(line string) time.Time {
	n, _ := strconv.Atoi(line)
	return atSecond(n - 3600)
}

func TestDiffHoldsPatientWindowsAsTheJobDid(t *testing.T) {
	patient := func(window string, batch time.Duration) *dstream.Job {
		return jobOf("job", dstream.Options{Batch: batch}, secondsWindows(dstream.EventWindow{Name: window, Length: seconds(10), Patient: true}))
	}
	h, old := weirtest.New(t), patient("w", 0)
	playBatches(h, "50", "20", "80")
	wantNoError(t, old.Drain(t.Context(), h.Store(), dstream.DrainOptions{}))
	h.Start(old)
	playBatches(h, "", "21", "90")
	wantEqual(t, "renamed", differences[string](t, h, old, patient("other", 0), dstream.DiffOptions{}), "=3 -0 +0")
	wantEqual(t, "longer batches", differences[string](t, h, old, patient("w", seconds(2)), dstream.DiffOptions{}), "=3 -0 +0")
}

func TestDiffGivesANewOperatorTheCorrectedRules(t *testing.T) {
	idle := func(name string, after time.Duration) *dstream.Job {
		return jobOf(name, dstream.Options{}, secondsWindows(dstream.EventWindow{Name: "w", Length: time.Minute, Idle: after}))
	}
	h, old := weirtest.New(t), idle("job", 0)
	h.Start(old)
	playBatches(h, "1", "", "", "2", "61")
	wantEqual(t, "with Idle", differences[string](t, h, old, idle("job", time.Second), dstream.DiffOptions{}), "=1 -0 +0")
}

func TestDiffOfRowsThatAreNotPlainData(t *testing.T) {
	type loose struct {
		Tags []string `json:"tags,omitempty"`
		Any  any
	}
	tagged := func(tag string) *dstream.Job {
		return jobOf("job", dstream.Options{}, func(lines dstream.DStream[string]) dstream.DStream[loose] {
			return dstream.Map(lines, func(s string) loose { return loose{[]string{strings.ReplaceAll(s, "b", tag)}, true} })
		})
	}
	h, old := weirtest.New(t), tagged("b")
	h.Start(old)
	playBatches(h, "a b")
	wantEqual(t, "by JSON", differences[loose](t, h, old, tagged("c"), dstream.DiffOptions{}), "1:-{[b] true} 1:+{[c] true} =1 -1 +1")

	type opaque struct{ Inner []struct{ hidden string } }
	hidden := jobOf("job", dstream.Options{}, func(lines dstream.DStream[string]) dstream.DStream[opaque] {
		return dstream.Map(lines, func(s string) opaque { return opaque{[]struct{ hidden string }{{s}}} })
	})
	_, err := dstream.Diff[opaque](t.Context(), h.Store(), hidden, hidden, dstream.DiffOptions{}, nil)
	wantError(t, err, weir.ErrInvalid, "hidden is unexported")
	_, err = dstream.Diff[loose](t.Context(), h.Store(), old, hidden, dstream.DiffOptions{}, nil)
	wantError(t, err, weir.ErrInvalid, "the changed code", "opaque, not")
	stop := errors.New("stop")
	_, err = dstream.Diff(t.Context(), h.Store(), old, tagged("c"), dstream.DiffOptions{}, func(dstream.Difference[loose]) error { return stop })
	wantError(t, err, stop)
}

func replayedRows[T any](ctx context.Context, h *weirtest.Harness, job *dstream.Job, options dstream.ReplayOptions) (rows []string, _ error) {
	for row, err := range dstream.ReplayRows[T](ctx, h.Store(), job, options) {
		if err != nil {
			return rows, err
		}
		rows = append(rows, fmt.Sprintf("%d:%v%s", secondOf(row.Batch.Time), row.Value, map[bool]string{true: "?"}[row.Batch.Partial]))
	}
	return rows, nil
}

func TestReplayRows(t *testing.T) {
	h, seen := weirtest.New(t), 0
	job := dstream.NewJob("job", dstream.Options{Workers: 1}, func(g *dstream.Graph) {
		words := dstream.Map(g.Lines("in"), func(word string) string { seen++; return word })
		dstream.Save(dstream.RunningCountByValue(words, "totals").Rows, "totals", nil)
		dstream.SaveAs(words, "words", func(dst []byte, _ dstream.Batch, word string) ([]byte, error) {
			return append(dst, word...), map[string]error{"b": dstream.ErrSkip}[word]
		}, nil)
	})
	playBatches(h, "a b", "a", "c")
	h.Append("in", "a")
	h.Advance(blockInterval)
	rows, err := replayedRows[wordCount](t.Context(), h, job, dstream.ReplayOptions{Output: "totals", From: atSecond(1)})
	wantNoError(t, err)
	wantEqual(t, "warmed, with a preview", rows, []string{"2:{a 2}", "3:{c 1}", "4:{a 3}?"})
	words := dstream.ReplayOptions{Output: "words"}
	wantEqual(t, "what the format takes", weirtest.Replay[string](h, job, words), []string{"a", "a", "c", "a"})

	seen = 0
	for _, err := range dstream.ReplayRows[string](t.Context(), h.Store(), job, words) {
		wantNoError(t, err)
		break
	}
	wantEqual(t, "records read before the loop's end", seen, 2)
	func() {
		defer func() { wantEqual(t, "the loop's panic", recover(), any("mine")) }()
		for _, err := range dstream.ReplayRows[string](t.Context(), h.Store(), job, words) {
			wantNoError(t, err)
			panic("mine")
		}
	}()

	_, err = replayedRows[int](t.Context(), h, job, words)
	wantError(t, err, weir.ErrInvalid, `output "words" are of type string, not int`)
	_, err = replayedRows[string](t.Context(), h, job, dstream.ReplayOptions{})
	wantError(t, err, weir.ErrInvalid, `"totals", "words"; choose one`)
	_, err = replayedRows[string](t.Context(), h, job, dstream.ReplayOptions{Output: "word"})
	wantError(t, err, weir.ErrNotFound, `no output "word"`)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = replayedRows[string](cancelled, h, job, words)
	wantError(t, err, context.Canceled)
}

func TestAReplaySelectsByEventTime(t *testing.T) {
	h := weirtest.New(t)
	job := plainJob(func(g *dstream.Graph) {
		lines := g.Lines("in")
		timed := dstream.WithEventTime(lines, dstream.EventTime[string]{Name: "t", Time: secondIn})
		saved(dstream.Filter(timed, func(string) bool { return true }), "timed", new(weirtest.Collector[string]))
		saved(secondsWindows(dstream.EventWindow{Name: "w", Length: seconds(10), Lateness: time.Minute})(lines), "windows", new(weirtest.Collector[string]))
		saved(dstream.Count(timed), "counts", new(weirtest.Collector[int64]))
	})
	h.Start(job)
	playBatches(h, "9 10 25", "15 19 30", "20 99")
	between := func(output string, from, to int) dstream.ReplayOptions {
		return dstream.ReplayOptions{Output: output, EventsFrom: atSecond(from - 3600), EventsTo: atSecond(to - 3600)}
	}
	wantEqual(t, "rows", weirtest.Replay[string](h, job, between("timed", 10, 20)), []string{"10", "15", "19"})
	wantEqual(t, "whole windows, by their last millisecond", weirtest.Replay[string](h, job, between("windows", 19, 30)), []string{"10x3", "20x2"})
	wantEqual(t, "a preview", weirtest.Replay[string](h, job, dstream.ReplayOptions{Output: "windows", EventsFrom: secondIn("40")}), []string{"90x1"})
	wantEqual(t, "lines", strings.Count(replayText(t, h, job, between("timed", 10, 20)), "\n"), 3)
	wantEqual(t, "a diff", differences[string](t, h, job, job, dstream.DiffOptions{Output: "timed", EventsTo: secondIn("15")}), "=2 -0 +0")
	for _, output := range []string{"counts", ""} {
		wantError(t, job.Replay(t.Context(), h.Store(), new(strings.Builder), between(output, 10, 20)), weir.ErrInvalid, `output "counts" have no event time`)
	}
}

func TestDiffFollowsABackfillAndSavepoints(t *testing.T) {
	windows := func(batch time.Duration, dropped string) *dstream.Job {
		return jobOf("job", dstream.Options{Batch: batch, SavepointEvery: seconds(2)}, func(lines dstream.DStream[string]) dstream.DStream[string] {
			return secondsWindows(dstream.EventWindow{Name: "w", Length: seconds(10)})(dstream.Filter(lines, func(line string) bool { return line != dropped }))
		})
	}
	h, old := weirtest.New(t), windows(0, "")
	playBatches(h, "50", "", "20", "80")
	h.Advance(time.Second)
	drained := make(chan error, 1)
	go func() { drained <- old.Drain(t.Context(), h.Store(), dstream.DrainOptions{Backfill: true}) }()
	for len(drained) == 0 {
		h.Advance(time.Second)
		time.Sleep(time.Millisecond)
	}
	wantNoError(t, <-drained)
	h.Start(old)
	playBatches(h, "", "", "81", "", "")
	late := h.Now()
	playBatches(h, "82", "90", "", "100", "", "110")
	for _, batch := range []time.Duration{0, seconds(2), blockInterval} {
		wantEqual(t, fmt.Sprint("batches of ", batch), differences[string](t, h, old, windows(batch, ""), dstream.DiffOptions{EventsTo: secondIn("90")}), "=3 -0 +0")
	}
	_, gained := weirtest.Diff[string](h, old, windows(0, "80"), dstream.DiffOptions{From: late})
	wantEqual(t, "from a savepoint", gained, nil)
	_, gained = weirtest.Diff[string](h, old, windows(0, "80"), dstream.DiffOptions{From: late, Rebuild: true})
	wantEqual(t, "rebuilt", gained, []string{"80x2"})
}
