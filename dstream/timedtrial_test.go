package dstream_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

type (
	timedRow  = dstream.Pair[string, trace]
	timedRows = dstream.DStream[timedRow]
)

// A timedRecord is a row as the inputs store it.
type timedRecord struct {
	At, ID    int
	Key, Lane string
}

// A timedTrial is a drawn history of some inputs.
type timedTrial struct {
	*rapid.T
	batches  int
	in       []modelStream
	settings []modelInput
	// byStream keeps each lane in a stored stream of its own, and gives no Lane function.
	byStream bool
	// blocks has the lines of each batch, by block and stream.
	blocks [][3]map[string][]string
}

// A timedSubject is some operators and their model. Its first stream has their results, and the others their late rows.
type timedSubject struct {
	build       func(in []timedRows) []timedRows
	want        []modelStream
	deadLetters int
}

func (c *timedTrial) number(label string, least, most int) int {
	return rapid.IntRange(least, most).Draw(c.T, label)
}

func (c *timedTrial) oneOf(label string, choices ...int) int {
	return rapid.SampledFrom(choices).Draw(c.T, label)
}

func (c *timedTrial) flag(label string) bool { return rapid.Bool().Draw(c.T, label) }

func drawTimedTrial(rt *rapid.T, inputs int) *timedTrial {
	c := &timedTrial{T: rt}
	c.batches, c.byStream = c.oneOf("batches", 24, 16, 8), c.flag("lanes by stream")
	c.blocks = make([][3]map[string][]string, c.batches+1)
	// Old data may go on a day later, and nothing at all comes during the silence.
	base, resumes := c.oneOf("base", 0, -10*modelDay), c.oneOf("a day later from", 99, 6, 12)
	silence, id := c.number("silence", 2, c.batches), 0
	for input := range inputs {
		lanes := c.number("lanes", 1, 3)
		settings := modelInput{lanes + c.oneOf("more lanes expected", 0, -1, 0, 0, 1), c.number("lateness", 0, 4), c.oneOf("idle", 2, 0, 1, 4, 7)}
		var rows []modelRow
		for lane := range lanes {
			stalls, stall, lag := c.number("stalls", 1, c.batches), c.oneOf("stall", 0, 3, 0, 8, 99), c.oneOf("lag", 0, 0, 3)
			for batch := 1; batch <= c.batches; batch++ {
				if stalls <= batch && batch < stalls+stall || silence < batch && batch < silence+7 {
					continue
				}
				for range c.oneOf("rows", 0, 1, 2, 5-lanes) {
					at := (batch - lag + c.oneOf("skew", 0, -1, 1, -2, 2, -4, -9, 6)) * 1000
					at += base + c.oneOf("jitter", 0, 0, 0, -1, 1)
					if wrong := c.number("wrong date", 0, 15) == 9; wrong && base == 0 {
						at = batch*1000 + c.oneOf("ahead", modelMaxAhead+1, modelDay)
					} else if base != 0 && wrong != (batch >= resumes) {
						at += modelDay
					}
					id++
					rows = append(rows, modelRow{batch, at, string(rune('a' + c.oneOf("key", 0, 1, 0, 2))), fmt.Sprint(id, ";"), fmt.Sprint(lane)})
				}
			}
		}
		c.settings, c.in = append(c.settings, settings), append(c.in, settings.stream(c.store(input, rows), c.batches))
	}
	return c
}

// store spreads rows over the blocks of their batches, and returns them in the order in which a job reads them.
func (c *timedTrial) store(input int, rows []modelRow) (ordered []modelRow) {
	for batch := range c.blocks {
		var partitions [9][]modelRow
		for _, r := range inBatch(rows, batch) {
			block, lane := c.number("block", 0, 2), 0
			if c.byStream {
				lane = int(r.lane[0] - '0')
			}
			if c.blocks[batch][block] == nil {
				c.blocks[batch][block] = map[string][]string{}
			}
			lines, stream := c.blocks[batch][block], fmt.Sprint("in", input, "-", lane)
			lines[stream] = append(lines[stream], fmt.Sprintf(`{"At":%d,"ID":%s,"Key":%q,"Lane":%q}`, r.at, strings.TrimSuffix(r.text, ";"), r.key, r.lane))
			partitions[3*lane+block] = append(partitions[3*lane+block], r)
		}
		ordered = append(ordered, slices.Concat(partitions[:]...)...)
	}
	return ordered
}

func (c *timedTrial) inputs(g *dstream.Graph) (all []timedRows) {
	for i, s := range c.settings {
		read := func(lane int) dstream.DStream[timedRecord] {
			return dstream.JSON[timedRecord](g, fmt.Sprint("in", i, "-", lane))
		}
		records, e := read(0), dstream.EventTime[timedRecord]{
			Name: fmt.Sprint("time", i), Time: func(r timedRecord) time.Time { return atMilli(r.At) },
			Lanes: s.lanes, Lateness: seconds(s.lateness), Idle: seconds(s.idle), MaxAhead: millis(modelMaxAhead), ConfirmAfter: seconds(5),
		}
		if c.byStream {
			records = dstream.Union(records, read(1), read(2))
		} else {
			e.Lane = func(r timedRecord) string { return r.Lane }
		}
		keyed := dstream.KeyBy(dstream.WithEventTime(records, e), func(r timedRecord) string { return r.Key })
		all = append(all, dstream.MapValues(keyed, func(r timedRecord) trace { return newTrace(r.ID) }))
	}
	return all
}

func showTimedRow(r modelRow, mark int) string {
	return fmt.Sprintf("\nbatch %2d: %s %s at %d, watermark %d", r.batch, r.key, r.text, r.at, mark)
}

// probed shows each row as the next operator gets it.
func probed(in timedRows, name string) textStream {
	return dstream.Process(in, dstream.ProcessSpec[string, trace, string]{Name: name, OnRow: func(c *dstream.Call, key string, v trace, emit func(string)) error {
		emit(showTimedRow(modelRow{batch: secondOf(c.Batch().Time), at: milliOf(c.Time()), key: key, text: v.IDs}, milliOf(c.Watermark())))
		return nil
	}})
}

func (c *timedTrial) options() dstream.Options {
	return dstream.Options{Workers: c.oneOf("workers", 1, 2, 8), Memory: int64(c.oneOf("memory", 0, 1, 4<<10)), DeadLetters: "dead"}
}

// check runs a subject against its model, and then replays it with other workers and memory.
func (c *timedTrial) check(t testing.TB, s timedSubject) {
	probes, texts := make([]weirtest.Collector[string], len(s.want)), make([]jsonRows, len(s.want))
	build := func(g *dstream.Graph) {
		for i, out := range s.build(c.inputs(g)) {
			saved(probed(out, fmt.Sprint("probe", i)), fmt.Sprint("probe", i), &probes[i])
			dstream.Save(dstream.KeyBy(out, func(timedRow) int { return i }), fmt.Sprint("text", i), &texts[i])
		}
	}
	options, lateCount := c.options(), 0
	options.OnBatch = func(b weir.BatchStats) { lateCount += int(b.Late) }
	h := weirtest.New(t)
	h.Start(dstream.NewJob("job", options, build))
	cuts := []int{c.number("power cut", 1, c.batches), c.batches - c.number("power cut from the end", 0, c.batches)}
	for batch := 1; batch <= c.batches; batch++ {
		rest := time.Second
		for _, block := range c.blocks[batch] {
			for _, stream := range sortedKeys(block) {
				h.Append(stream, block[stream]...)
			}
			if block != nil {
				h.Advance(blockInterval)
				rest -= blockInterval
			}
		}
		if h.Advance(rest); slices.Contains(cuts, batch) {
			h.Restart()
		}
	}

	replayed := replayText(t, h, dstream.NewJob("job", c.options(), build), dstream.ReplayOptions{Committed: true})
	for i, stream := range s.want {
		var want []string
		marks, _ := marksOf(c.batches, stream)
		for _, r := range stream.rows {
			if r.batch <= c.batches {
				want = append(want, showTimedRow(r, marks[r.batch-1]))
			}
		}
		if i > 0 {
			lateCount -= len(want)
		}
		wantSameRows(t, fmt.Sprint("stream ", i), probes[i].Rows(), want)
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(replayed)), func(line string) bool { return !strings.Contains(line, fmt.Sprintf(`"key":%d,`, i)) })
		wantEqual(t, fmt.Sprint("replay of stream ", i), strings.Join(lines, ""), textBetween(&texts[i], origin, h.Now()))
	}
	wantEqual(t, "late rows that OnBatch counts beyond those", lateCount, 0)
	wantEqual(t, "dead letters", len(h.Records("dead")), s.deadLetters)
}

// wantSameRows ignores their order, and shows them from the first that differs.
func wantSameRows(t testing.TB, what string, got, want []string) {
	t.Helper()
	slices.Sort(got)
	slices.Sort(want)
	for len(got) > 0 && len(want) > 0 && got[0] == want[0] {
		got, want = got[1:], want[1:]
	}
	wantEqual(t, what, strings.Join(got, ""), strings.Join(want, ""))
}

// checkFewer runs fewer trials than rapid would, since each is a long history. Use -rapid.checks for more.
func checkFewer(t *testing.T, property func(*rapid.T)) {
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		wantNoError(t, checks.Value.Set("40"))
		defer func() { wantNoError(t, checks.Value.Set(checks.DefValue)) }()
	}
	rapid.Check(t, property)
}

func checkTimed(t *testing.T, inputs int, draw func(*timedTrial) timedSubject) {
	checkFewer(t, func(rt *rapid.T) {
		c := drawTimedTrial(rt, inputs)
		c.check(propertyTB{t, rt}, draw(c))
	})
}
