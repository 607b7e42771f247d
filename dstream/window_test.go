package dstream_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

type tracedRow = dstream.Pair[string, trace]

func traceRow(id int) tracedRow { return tracedRow{Key: fmt.Sprint("k", id*id%5), Value: newTrace(id)} }

// A windowStage is one of a chain of windows, in seconds.
type windowStage struct {
	length, slide int
	name          string
	plain         bool
}

func drawStages(rt *rapid.T) (stages []windowStage) {
	slide, named := 1, false
	for i := range rapid.IntRange(1, 3).Draw(rt, "stages") {
		s := windowStage{
			length: slide * rapid.IntRange(1, 6-2*i).Draw(rt, "length"), slide: slide * rapid.IntRange(1, 3-min(i, 1)).Draw(rt, "slide"),
			plain: rapid.IntRange(0, 2).Draw(rt, "plain") == 2,
		}
		if named = named || rapid.IntRange(0, 2).Draw(rt, "named") == 2; named {
			s.name = fmt.Sprint("w", i)
		}
		stages, slide = append(stages, s), s.slide
	}
	return stages
}

func applyStages(g *dstream.Graph, stages []windowStage) dstream.DStream[tracedRow] {
	rows := dstream.TryMap(g.Lines("in"), func(line string) (tracedRow, error) {
		id, err := strconv.Atoi(line)
		return traceRow(id), err
	})
	for _, s := range stages {
		if w := (dstream.Window{Length: seconds(s.length), Slide: seconds(s.slide), Name: s.name}); s.plain {
			rows = dstream.ReduceByKey(dstream.Windowed(rows, w), joinTraces)
		} else {
			rows = dstream.ReduceByKeyAndWindow(rows, w, joinTraces)
		}
	}
	return rows
}

// modelStages computes each window from nothing. Batches are indexed by their second.
func modelStages(batches [][]tracedRow, stages []windowStage) (lines []string) {
	for _, s := range stages {
		windows := make([][]tracedRow, len(batches))
		for end := range batches {
			if atSecond(end).Unix()%int64(s.slide) != 0 {
				continue
			}
			byKey := map[string]trace{}
			for _, row := range slices.Concat(batches[max(end-s.length+1, 0) : end+1]...) {
				byKey[row.Key] = joinTraces(byKey[row.Key], row.Value)
			}
			for _, key := range slices.Sorted(maps.Keys(byKey)) {
				windows[end] = append(windows[end], tracedRow{Key: key, Value: byKey[key]})
			}
		}
		batches = windows
	}
	for end, rows := range batches {
		for _, row := range rows {
			lines = append(lines, fmt.Sprintf("%d %s %s", end, row.Key, row.Value.IDs))
		}
	}
	return lines
}

// withoutSums turns saved rows into the model's lines.
func withoutSums(t testing.TB, text string) (lines []string) {
	for line := range strings.Lines(text) {
		var row struct {
			Time  time.Time
			Key   string
			Value trace
		}
		wantNoError(t, json.Unmarshal([]byte(line), &row))
		lines = append(lines, fmt.Sprintf("%d %s %s", secondOf(row.Time), row.Key, row.Value.IDs))
	}
	return lines
}

func TestBatchWindowsMatchModelAndAreDeterministic(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		t, stages := propertyTB{t, rt}, drawStages(rt)
		h, outputs := weirtest.New(t), make([]jsonRows, 3)
		var job *dstream.Job
		for i, workers := range []int{1, 2, 8} {
			job = dstream.NewJob(fmt.Sprint("job", workers), dstream.Options{Workers: workers}, func(g *dstream.Graph) {
				dstream.Save(applyStages(g, stages), "out", &outputs[i])
			})
			h.Start(job)
		}
		last := rapid.IntRange(6, 26).Draw(rt, "batches")
		restartAfter := rapid.SliceOfN(rapid.IntRange(1, 5*last), 1, 2).Draw(rt, "restarts")
		batches, id := make([][]tracedRow, last+1), 0
		for batch := 1; batch <= last; batch++ {
			quiet := rapid.IntRange(0, 2).Draw(rt, "quiet") == 2
			for block := 1; block <= 5; block++ {
				var lines []string
				for n := rapid.IntRange(0, 4).Draw(rt, "records"); !quiet && n > 0; n-- {
					id++
					lines, batches[batch] = append(lines, strconv.Itoa(id)), append(batches[batch], traceRow(id))
				}
				if len(lines) > 0 {
					h.Append("in", lines...)
				}
				if h.Advance(blockInterval); slices.Contains(restartAfter, 5*(batch-1)+block) {
					h.Restart()
				}
			}
		}

		live := textBetween(&outputs[0], origin, h.Now())
		wantEqual(t, "one worker", withoutSums(t, live), modelStages(batches, stages))
		wantEqual(t, "two workers", textBetween(&outputs[1], origin, h.Now()), live)
		wantEqual(t, "eight workers", textBetween(&outputs[2], origin, h.Now()), live)
		wantEqual(t, "committed replay", replayText(t, h, job, dstream.ReplayOptions{Committed: true}), live)

		first := rapid.IntRange(0, last).Draw(rt, "from")
		end := rapid.IntRange(first, last).Draw(rt, "to")
		options := dstream.ReplayOptions{From: atSecond(first).Add(rapid.SampledFrom([]time.Duration{0, 300 * time.Millisecond}).Draw(rt, "skew")), To: atSecond(end)}
		wantEqual(t, "warm replay", replayText(t, h, job, options), textBetween(&outputs[0], options.From, options.To))
		options.Cold = true
		clear(batches[:first+1])
		wantEqual(t, "cold replay", withoutSums(t, replayText(t, h, job, options)), modelStages(batches[:end+1], stages))
	})
}

func TestInverseWindowAgreesWithPlainOne(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		t := propertyTB{t, rt}
		w := dstream.Window{Length: seconds(rapid.IntRange(1, 5).Draw(rt, "length")), Slide: seconds(rapid.IntRange(1, 4).Draw(rt, "slide"))}
		var plain, inverse jsonRows
		job := plainJob(func(g *dstream.Graph) {
			ones, named := withOnes(g.Lines("in")), w
			named.Name = "w"
			dstream.Save(dstream.ReduceByKeyAndWindow(ones, w, plus), "plain", &plain)
			dstream.Save(dstream.ReduceByKeyAndWindowInverse(ones, named, plus, minus, func(_ string, n int64) bool { return n > 0 }), "inverse", &inverse)
		})
		h := weirtest.New(t)
		h.Start(job)
		texts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "", "a b a", "c b"}), 1, 8)
		playBatches(h, texts.Draw(rt, "before")...)
		h.Restart()
		playBatches(h, texts.Draw(rt, "after")...)
		h.Advance(10 * time.Second)
		want := textBetween(&plain, origin, h.Now())
		wantEqual(t, "live", textBetween(&inverse, origin, h.Now()), want)
		wantEqual(t, "replay", replayText(t, h, job, dstream.ReplayOptions{Output: "inverse"}), want)
	})
}
