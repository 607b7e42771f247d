package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/record"
	"github.com/weir/weir/sink"
)

const adWindow = 10 * time.Second

var (
	typeField = record.NewField("event_type")
	adField   = record.NewField("ad_id")
	timeField = record.NewField("event_time")
)

// campaigns gives the campaign of each ad.
type campaigns map[string]string

// adEvents makes n events over 1,000 ads in 100 campaigns. A third are clicks.
func adEvents(n int) ([][]byte, campaigns) {
	random, table := rand.New(rand.NewPCG(2, 2)), campaigns{}
	ads := make([]string, 1000)
	for i := range ads {
		ads[i] = fmt.Sprintf("%016x", random.Uint64())
		table[ads[i]] = fmt.Sprint("campaign-", i/10)
	}
	types := []string{"view", "click", "purchase"}
	start := historyStart.Add(-24 * time.Hour).UnixMilli()
	var text []byte
	for i := range n {
		text = fmt.Appendf(text, `{"user_id":"%016x","page_id":"%08x","ad_id":"%s","ad_type":"banner","event_type":"%s","event_time":%d}`+"\n",
			random.Uint64(), random.Uint32(), ads[random.IntN(len(ads))], types[random.IntN(len(types))], start+int64(i/10))
	}
	return splitLines(text), table
}

// click parses, filters and joins one event, for the job and the loop alike.
func (c campaigns) click(line string) (campaign string, at time.Time, ok bool) {
	event, ok := record.JSON.Parse(line)
	if !ok || event.Get(typeField).Text != "click" {
		return "", at, false
	}
	campaign, ok = c[event.Get(adField).Text]
	millis, err := strconv.ParseInt(event.Get(timeField).Text, 10, 64)
	return campaign, time.UnixMilli(millis), ok && err == nil
}

type campaignWindow struct {
	campaign string
	start    int64
}

func (w campaignWindow) format(clicks int) string {
	return fmt.Sprintf("%d %s %d", w.start, w.campaign, clicks)
}

func (c campaigns) job() *dstream.Job {
	return dstream.NewJob("ads", dstream.Options{}, func(g *dstream.Graph) {
		clicks := dstream.FlatMap(g.Lines(stream), func(line string, emit func(dstream.Event[string, int])) error {
			if campaign, at, ok := c.click(line); ok {
				emit(dstream.Event[string, int]{Time: at, Key: campaign, Value: 1})
			}
			return nil
		})
		counts, _ := dstream.ReduceByEventWindow(clicks, dstream.EventWindow{Name: "clicks", Length: adWindow}, func(a, b int) int { return a + b })
		dstream.SaveAs(counts, "counts", func(dst []byte, _ dstream.Batch, r dstream.WindowResult[string, int]) ([]byte, error) {
			return append(dst, campaignWindow{r.Key, r.Start.UnixMilli()}.format(r.Value)...), nil
		}, sink.Writer(io.Discard))
	})
}

func (c campaigns) loop(events [][]byte) (rows []string) {
	counts := inHalves(events, func(events [][]byte) map[campaignWindow]*int {
		counts := map[campaignWindow]*int{}
		for _, event := range events {
			if campaign, at, ok := c.click(asString(event)); ok {
				increment(counts, campaignWindow{campaign, at.UnixMilli() / adWindow.Milliseconds() * adWindow.Milliseconds()})
			}
		}
		return counts
	})
	for window, clicks := range counts {
		rows = append(rows, window.format(*clicks))
	}
	slices.Sort(rows)
	return rows
}

func (b *bench) ads() {
	events, table := adEvents(len(b.lines) / 2)
	var want []string
	loop := func() float64 { return timed(func() { want = table.loop(events) }) }
	r := row{work: fmt.Sprintf("`Job.Replay`, clicks by campaign in 10 s event-time windows, %d JSON events", len(events)), peer: loopPeer + ", same parser"}
	b.replayBeside(r, table.job(), b.history(events, batchLines), len(events), loop, func(output []byte) {
		got := slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(output)), "\n"))
		require(slices.Equal(got, want), "weir's %d rows differ from the loop's %d", len(got), len(want))
	})
}
