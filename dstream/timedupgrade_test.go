package dstream_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// lookedUpAndCounted joins stream "in" with a table that has one row, and shows each window of 10 s as "end=count".
func lookedUpAndCounted(rows, table dstream.EventTime[secondRow], out *weirtest.Collector[string]) *dstream.Job {
	return plainJob(func(g *dstream.Graph) {
		rows.Name, table.Name = "rows", "table"
		rows.Time = func(r secondRow) time.Time { return atSecond(int(r.Value)) }
		table.Time = rows.Time
		changes := dstream.WithEventTime(dstream.Map(g.Lines("table"), func(string) secondRow { return secondRow{Key: "a", Value: 1} }), table)
		joined, late := dstream.JoinAsOf(dstream.WithEventTime(keysAndSeconds(g), rows), dstream.MapValues(changes, func(int64) dstream.Optional[bool] { return dstream.Optional[bool]{} }), "join")
		counts, lateForWindow := dstream.AggregateByEventWindow(joined, dstream.EventWindow{Name: "w", Length: seconds(10)},
			func(n int64, _ dstream.Joined[int64, dstream.Optional[bool]]) int64 { return n + 1 }, plus)
		shown := dstream.Map(counts, func(r dstream.WindowResult[string, int64]) string { return fmt.Sprint(secondOf(r.End), "=", r.Value) })
		saved(dstream.Union(shown, labelled("late", late.Left), labelled("late for the window", lateForWindow)), "out", out)
	})
}

func TestWatermarkThatMovesWithoutABatchSkipsNothing(t *testing.T) {
	type settings = dstream.EventTime[secondRow]
	idle, byKey := settings{Idle: seconds(1)}, func(r secondRow) string { return r.Key }
	for name, c := range map[string]struct {
		rows, table [2]settings // before and after
		down        time.Duration
		want        string
	}{
		"a leap":         {[2]settings{{Lateness: time.Minute, Idle: time.Minute}, {Lateness: time.Minute, Idle: time.Minute}}, [2]settings{idle, idle}, 13 * 24 * time.Hour, "[10=1 20=1 30=1 40=1 late {a 5} late {a 45}]"},
		"less lateness":  {[2]settings{{Lateness: time.Minute}, {}}, [2]settings{idle, idle}, 0, "[10=2 20=1 30=1 40=1]"},
		"an added Idle":  {[2]settings{}, [2]settings{{}, idle}, 0, "[10=2 20=1 30=1 40=1]"},
		"more lateness":  {[2]settings{{}, {Lateness: time.Minute}}, [2]settings{idle, idle}, 0, "[10=1 20=1 30=1 late {a 5}]"},
		"an added Lane":  {[2]settings{{}, {Lane: byKey}}, [2]settings{idle, idle}, 0, "[10=1 20=1 30=1 40=1 late {a 5}]"},
		"a removed Lane": {[2]settings{{Lane: byKey}, {}}, [2]settings{idle, idle}, 0, "[10=1 20=1 30=1 40=1 late {a 5}]"},
	} {
		t.Run(name, func(t *testing.T) {
			var out weirtest.Collector[string]
			h := weirtest.New(t)
			h.Start(lookedUpAndCounted(c.rows[0], c.table[0], &out))
			h.Append("table", "row")
			playBatches(h, "a1", "a11 a21 a31")
			h.Stop()
			h.Advance(c.down)
			h.Start(lookedUpAndCounted(c.rows[1], c.table[1], &out))
			if c.down > 0 {
				playBatches(h, "", "")
			}
			playBatches(h, "a5 a45", "")
			wantEqual(t, "rows", fmt.Sprint(out.Rows()), c.want)
		})
	}
}

func TestHostWithItsClockAheadHoldsNothingBack(t *testing.T) {
	var out weirtest.Collector[string]
	h := weirtest.New(t)
	h.Start(lookedUpAndCounted(dstream.EventTime[secondRow]{Lane: func(r secondRow) string { return r.Key }}, dstream.EventTime[secondRow]{Idle: seconds(1)}, &out))
	playBatches(h, "a1 b7201", "a11 b7211")
	wantEqual(t, "rows", out.Rows(), []string{"10=1"})
}

func TestDrainEndsTheDoubtOfItsLastDates(t *testing.T) {
	const day = 86_400
	var own, followed jsonRows
	job := plainJob(func(g *dstream.Graph) {
		results, _ := countWindows(keysAndSeconds(g), dstream.EventWindow{Length: time.Hour, ConfirmJumps: true})
		dstream.Save(results, "own", &own)
		results, _ = dstream.AggregateByEventWindow(timedSeconds(keysAndSeconds(g), 0, 0), dstream.EventWindow{Name: "followed", Length: time.Hour}, plus, plus)
		dstream.Save(results, "followed", &followed)
	})
	h := weirtest.New(t)
	playBatches(h, fmt.Sprint("a", -9*day, " a", -8*day, " a", -7*day))
	drain(t, h, job, dstream.DrainOptions{})
	for output, rows := range map[string]*jsonRows{"own": &own, "followed": &followed} {
		wantEqual(t, "windows", len(rows.Rows()), 2)
		wantEqual(t, "the batch of the last", rows.Batches()[0].Time.Before(atSecond(60)), true)
		wantEqual(t, "replay", replayText(t, h, job, dstream.ReplayOptions{Committed: true, Output: output}), textBetween(rows, origin, h.Now()))
	}
}

func TestResettingAProcessDropsItsStates(t *testing.T) {
	list := dstream.ListState[int64]{Name: "list"}
	h := weirtest.New(t)
	h.Start(plainJob(func(g *dstream.Graph) {
		discard(onEachRow(keysAndSeconds(g), func(c *dstream.Call, value int64) { list.Append(c, value) }, list))
	}))
	playBatches(h, "a1")
	h.Stop()
	process, _ := strings.CutSuffix(jobRecordState(t, h, "list"), ".list")
	wantNoError(t, dstream.ResetOperator(t.Context(), h.Store(), "job", process))
	wantEqual(t, "operators that are left", len(jobRecord(t, h).Definition.Operators), 0)
}
