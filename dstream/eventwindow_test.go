package dstream_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// A modelEvent has its time in seconds from the origin.
type modelEvent struct {
	at  int
	key string
	id  int
}

func (e modelEvent) String() string { return fmt.Sprintf("%d,%s,%d", e.at, e.key, e.id) }

func parseTracedEvent(line string) (dstream.Event[string, trace], error) {
	var e modelEvent
	_, err := fmt.Sscan(strings.ReplaceAll(line, ",", " "), &e.at, &e.key, &e.id)
	return dstream.Event[string, trace]{Time: atSecond(e.at), Key: e.key, Value: newTrace(e.id)}, err
}

type modelWindow struct {
	start, end int
	key        string
}

// An eventModel keeps every event, and works out all windows anew for each batch.
type eventModel struct {
	length, slide, gap, lateness, idle, maxAhead int

	watermark, greatest, lastEvent int
	accepted                       []modelEvent
	results, late                  []string
}

// starts returns those of the fixed windows that hold a time.
func (m *eventModel) starts(at int) (starts []int) {
	for start := at - m.length + 1; start <= at; start++ {
		if atSecond(start).Unix()%int64(m.slide) == 0 {
			starts = append(starts, start)
		}
	}
	return starts
}

func (m *eventModel) isLate(at int) bool {
	if m.gap > 0 {
		return at < m.watermark
	}
	return slices.ContainsFunc(m.starts(at), func(start int) bool { return start+m.length <= m.watermark })
}

func (m *eventModel) windows() map[modelWindow][]string {
	windows, newest := map[modelWindow][]string{}, map[string]modelWindow{}
	for _, e := range slices.SortedFunc(slices.Values(m.accepted), func(a, b modelEvent) int { return a.at - b.at }) {
		id := fmt.Sprint(e.id, ";")
		for _, start := range m.starts(e.at) {
			w := modelWindow{start, start + m.length, e.key}
			windows[w] = append(windows[w], id)
		}
		if m.gap > 0 {
			w, ids := modelWindow{e.at, e.at + m.gap, e.key}, []string{id}
			if before, found := newest[e.key]; found && e.at < before.end {
				w.start, ids = before.start, append(windows[before], id)
				delete(windows, before)
			}
			windows[w], newest[e.key] = ids, w
		}
	}
	return windows
}

func (m *eventModel) run(batch int, events []modelEvent) {
	for _, e := range events {
		if m.isLate(e.at) {
			m.late = append(m.late, fmt.Sprintf("%d: %d;", batch, e.id))
			continue
		}
		if m.accepted = append(m.accepted, e); e.at <= batch+m.maxAhead {
			m.greatest = max(m.greatest, e.at)
		}
	}
	before := m.watermark
	if len(events) > 0 {
		m.watermark, m.lastEvent = max(m.watermark, m.greatest-m.lateness), batch
	}
	windows := m.windows()
	for w := range windows {
		if len(events) == 0 && m.idle > 0 && batch >= m.lastEvent+m.idle && w.end <= m.greatest+batch-m.lastEvent-m.lateness {
			m.watermark = max(m.watermark, w.end)
		}
	}
	for _, w := range slices.SortedFunc(maps.Keys(windows), func(a, b modelWindow) int { return cmp.Or(a.end-b.end, cmp.Compare(a.key, b.key)) }) {
		if before < w.end && w.end <= m.watermark {
			m.results = append(m.results, showWindow(batch, w, windows[w]))
		}
	}
}

func showWindow(batch int, w modelWindow, ids []string) string {
	return fmt.Sprintf("%d: %v %s", batch, w, strings.Join(slices.Sorted(slices.Values(ids)), ""))
}

func TestEventWindowsMatchModel(t *testing.T) {
	for name, shape := range map[string]func(*rapid.T, *eventModel){
		"fixed": func(rt *rapid.T, m *eventModel) {
			m.length, m.slide = rapid.IntRange(1, 7).Draw(rt, "length"), rapid.IntRange(1, 5).Draw(rt, "slide")
		},
		"sessions": func(rt *rapid.T, m *eventModel) { m.gap = rapid.IntRange(1, 4).Draw(rt, "gap") },
	} {
		t.Run(name, rapid.MakeCheck(func(rt *rapid.T) {
			m := &eventModel{
				lateness: rapid.IntRange(0, 6).Draw(rt, "lateness"), idle: rapid.IntRange(0, 3).Draw(rt, "idle"),
				maxAhead: rapid.IntRange(2, 12).Draw(rt, "ahead"), watermark: math.MinInt32 / 2, greatest: math.MinInt32 / 2,
			}
			shape(rt, m)
			checkEventWindows(propertyTB{t, rt}, rt, m)
		}))
	}
}

func checkEventWindows(t testing.TB, rt *rapid.T, m *eventModel) {
	var (
		results weirtest.Collector[dstream.WindowResult[string, trace]]
		late    weirtest.Collector[dstream.Event[string, trace]]
		text    jsonRows
	)
	build := func(g *dstream.Graph) {
		closed, tooLate := dstream.ReduceByEventWindow(dstream.TryMap(g.Lines("in"), parseTracedEvent), dstream.EventWindow{
			Name: "w", Length: seconds(m.length), Slide: seconds(m.slide), Gap: seconds(m.gap),
			Lateness: seconds(m.lateness), Idle: seconds(m.idle), MaxAhead: seconds(m.maxAhead),
		}, joinTraces)
		saved(closed, "results", &results)
		saved(tooLate, "late", &late)
		dstream.Save(closed, "text", &text)
	}
	h := weirtest.New(t)
	h.Start(dstream.NewJob("job", dstream.Options{Workers: 4}, build))
	offsets := rapid.OneOf(rapid.IntRange(-4, 3), rapid.IntRange(-4, 3), rapid.IntRange(-15, 15), rapid.SampledFrom([]int{-1e8, 1e8, 0}))
	id, batches := 0, rapid.IntRange(4, 24).Draw(rt, "batches")
	restartAfter := rapid.SliceOfN(rapid.IntRange(1, batches), 1, 2).Draw(rt, "restarts")
	for batch := 1; batch <= batches; batch++ {
		var events []modelEvent
		blocks := rapid.IntRange(0, 2).Draw(rt, "blocks")
		for range blocks {
			var lines []string
			for _, offset := range rapid.SliceOfN(offsets, 1, 5).Draw(rt, "offsets") {
				id++
				e := modelEvent{batch + offset, rapid.SampledFrom([]string{"a", "b"}).Draw(rt, "key"), id}
				events, lines = append(events, e), append(lines, e.String())
			}
			h.Append("in", lines...)
			h.Advance(blockInterval)
		}
		h.Advance(time.Second - time.Duration(blocks)*blockInterval)
		if m.run(batch, events); slices.Contains(restartAfter, batch) {
			h.Restart()
		}
	}

	var gotResults, gotLate []string
	for _, b := range results.Batches() {
		for _, r := range b.Rows {
			w := modelWindow{secondOf(r.Start), secondOf(r.End), r.Key}
			gotResults = append(gotResults, showWindow(secondOf(b.Time), w, strings.SplitAfter(r.Value.IDs, ";")))
		}
	}
	for _, b := range late.Batches() {
		for _, e := range b.Rows {
			gotLate = append(gotLate, fmt.Sprintf("%d: %s", secondOf(b.Time), e.Value.IDs))
		}
	}
	wantEqual(t, "results", gotResults, m.results)
	wantEqual(t, "late events", gotLate, m.late)

	job, from := dstream.NewJob("job", dstream.Options{Workers: 1}, build), atSecond(rapid.IntRange(0, batches).Draw(rt, "from"))
	wantEqual(t, "replay of a range", replayText(t, h, job, dstream.ReplayOptions{Output: "text", From: from, To: h.Now()}), textBetween(&text, from, h.Now()))
	var final strings.Builder
	for line := range strings.Lines(replayText(t, h, job, dstream.ReplayOptions{Output: "text"})) {
		if !strings.Contains(line, `"partial":true`) {
			final.WriteString(line)
		}
	}
	wantEqual(t, "closed windows of a whole replay", final.String(), textBetween(&text, origin, h.Now()))
}
