package dstream_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/weirtest"
)

type (
	secondRow  = dstream.Pair[string, int64]
	secondRows = dstream.DStream[secondRow]
	secondSpec = dstream.ProcessSpec[string, int64, string]
)

// keysAndSeconds reads records such as "a3": a key, and an event time in seconds.
func keysAndSeconds(g *dstream.Graph) secondRows {
	return dstream.TryMap(g.Lines("in"), func(word string) (r secondRow, err error) {
		_, err = fmt.Sscanf(word, "%1s%d", &r.Key, &r.Value)
		return r, err
	})
}

func timedSeconds(in secondRows, lateness, idle int) secondRows {
	return dstream.WithEventTime(in, dstream.EventTime[secondRow]{
		Name: "time", Time: func(r secondRow) time.Time { return atSecond(int(r.Value)) }, Lateness: seconds(lateness), Idle: seconds(idle),
	})
}

func countWindows(in secondRows, w dstream.EventWindow) (results dstream.DStream[dstream.WindowResult[string, int64]], late dstream.DStream[dstream.Event[string, int64]]) {
	w.Name = "w"
	return dstream.ReduceByEventWindow(dstream.Map(in, func(r secondRow) dstream.Event[string, int64] {
		return dstream.Event[string, int64]{Time: atSecond(int(r.Value)), Key: r.Key, Value: 1}
	}), w, plus)
}

// onEachRow is a Process that emits nothing.
func onEachRow(in secondRows, use func(c *dstream.Call, value int64), states ...dstream.ProcessState) textStream {
	return dstream.Process(in, secondSpec{Name: "p", State: states, OnRow: func(c *dstream.Call, _ string, value int64, _ func(string)) error {
		use(c, value)
		return nil
	}})
}

func TestEventTimeGraphErrors(t *testing.T) {
	const noTime = "have no event time; give them one with WithEventTime"
	first := func(out, _ secondRows) { discard(out) }
	dedup := func(in secondRows) { first(dstream.Deduplicate(in, "d", time.Second)) }
	join := func(left, right secondRows, within dstream.Interval) {
		out, _ := dstream.IntervalJoin(left, right, within)
		discard(out)
	}
	coGroup := func(in secondRows, w dstream.EventWindow) {
		out, _ := dstream.WindowCoGroup(in, in, w)
		discard(out)
	}
	value := dstream.ValueState[int]{Name: "v"}
	for _, c := range []struct {
		says  string
		build func(plain, timed secondRows)
	}{
		{noTime, func(plain, _ secondRows) { dedup(plain) }},
		{noTime, func(plain, timed secondRows) { join(timed, plain, dstream.Interval{Name: "j"}) }},
		{noTime, func(plain, _ secondRows) { discard(dstream.Process(plain, ticking(true))) }},
		{"from Union", func(plain, timed secondRows) { dedup(dstream.Union(timed, plain)) }},
		{"from ReduceByKey", func(_, timed secondRows) { dedup(dstream.ReduceByKey(timed, plus)) }},
		{"from Repartition", func(_, timed secondRows) { dedup(dstream.Repartition(timed, 2)) }},
		{"from MapPartitions", func(_, timed secondRows) {
			dedup(dstream.MapPartitions(timed, func([]secondRow, func(secondRow)) error { return nil }))
		}},
		{"from late rows", func(_, timed secondRows) {
			_, late := dstream.Deduplicate(timed, "first", time.Second)
			dedup(late)
		}},
		{"needs a Time function", func(plain, _ secondRows) {
			dedup(dstream.WithEventTime(plain, dstream.EventTime[secondRow]{Name: "t"}))
		}},
		{"needs an OnRow function", func(plain, _ secondRows) { discard(dstream.Process(plain, secondSpec{Name: "p"})) }},
		{"needs a name", func(_, timed secondRows) { join(timed, timed, dstream.Interval{}) }},
		{"another operator has the same name", func(_, timed secondRows) { join(timed, timed, dstream.Interval{Name: "time"}) }},
		{`has the name "p.v"`, func(plain, _ secondRows) { discard(onEachRow(plain, nil, value, dstream.ListState[int]{Name: "v"})) }},
		{"one of its states has no name", func(plain, _ secondRows) { discard(onEachRow(plain, nil, dstream.ListState[int]{})) }},
		{"hidden", func(plain, _ secondRows) {
			discard(onEachRow(plain, nil, dstream.ValueState[struct{ hidden int }]{Name: "v"}))
		}},
		{"nothing can match", func(_, timed secondRows) { join(timed, timed, dstream.Interval{Name: "j", From: time.Second}) }},
		{"whole number of milliseconds", func(_, timed secondRows) { join(timed, timed, dstream.Interval{Name: "j", From: -1}) }},
		{"no sessions", func(_, timed secondRows) { coGroup(timed, dstream.EventWindow{Name: "w", Gap: time.Second}) }},
		{"belong in WithEventTime", func(_, timed secondRows) {
			out, _ := countWindows(timed, dstream.EventWindow{Length: time.Second, Lateness: time.Second})
			discard(out)
		}},
	} {
		t.Run(c.says, func(t *testing.T) {
			job := plainJob(func(g *dstream.Graph) { c.build(keysAndSeconds(g), timedSeconds(keysAndSeconds(g), 0, 0)) })
			wantError(t, job.Check(), weir.ErrInvalid, c.says)
		})
	}
}

func TestMisuseOfACallStopsTheJobDespiteDeadLetters(t *testing.T) {
	for says, use := range map[string]func(*dstream.Call, int64){
		`ValueState "other" that its State does not declare`: func(c *dstream.Call, _ int64) { dstream.ValueState[int]{Name: "other"}.Set(c, 1) },
		`ListState "m" that its State does not declare`:      func(c *dstream.Call, _ int64) { dstream.ListState[int]{Name: "m"}.Append(c, 1) },
		`MapState "m" that its State does not declare`:       func(c *dstream.Call, _ int64) { dstream.MapState[string, int]{Name: "m"}.Get(c, "") },
		"not with those types":                               func(c *dstream.Call, _ int64) { dstream.MapState[int, string]{Name: "m"}.Get(c, 1) },
		"has no OnTimer":                                     func(c *dstream.Call, _ int64) { c.SetTimer(origin) },
		"has no OnBatchTimer":                                func(c *dstream.Call, _ int64) { c.SetBatchTimer(origin) },
	} {
		h, job := weirtest.New(t), dstream.NewJob("job", dstream.Options{DeadLetters: "dead"}, func(g *dstream.Graph) {
			discard(onEachRow(keysAndSeconds(g), use, dstream.MapState[int, int]{Name: "m"}))
		})
		h.Start(job)
		playBatches(h, "a1")
		wantError(t, h.Err(job), nil, `Process "p"`, says)
	}
}

func TestBadJSONAndMissingTimesBecomeDeadLetters(t *testing.T) {
	type click struct{ At time.Time }
	var out weirtest.Collector[click]
	h := weirtest.New(t)
	h.Start(dstream.NewJob("job", dstream.Options{DeadLetters: "dead"}, func(g *dstream.Graph) {
		saved(dstream.WithEventTime(dstream.JSON[click](g, "in"), dstream.EventTime[click]{Name: "time", Time: func(c click) time.Time { return c.At }}), "out", &out)
	}))
	h.Append("in", `{"At":`, " ", "null", `{"At":"2026-01-01T00:00:00Z"}`, `[1]`, `{}`)
	h.Advance(time.Second)
	wantEqual(t, "rows", out.Rows(), []click{{origin}})
	var letters []string
	for _, l := range deadLetters(t, h) {
		letters = append(letters, fmt.Sprint(strings.Fields(l.Operator)[0], " ", l.Offset))
	}
	wantEqual(t, "dead letters", letters, []string{"JSON 0", "JSON 2", "JSON 4", "WithEventTime 5"})
	record, err := dstream.DecodeDeadLetter[[]byte]([]byte(h.Records("dead")[0]))
	wantNoError(t, err)
	wantEqual(t, "first record", string(record), `{"At":`)
}

func TestStatesOfAProcessCanBeRead(t *testing.T) {
	last, list, items := dstream.ValueState[int]{Name: "last"}, dstream.ListState[int64]{Name: "list"}, dstream.MapState[int64, bool]{Name: "items"}
	h := weirtest.New(t)
	h.Start(plainJob(func(g *dstream.Graph) {
		discard(onEachRow(keysAndSeconds(g), func(c *dstream.Call, value int64) {
			last.Set(c, secondOf(c.Time()))
			list.Append(c, value)
			items.Set(c, value, true)
		}, last, list, items))
	}))
	playBatches(h, "a9 b5 a7", "a8")
	second, _, err := checkpoint.Read[int](t.Context(), h.Store(), "job", "p.last", "a")
	wantNoError(t, err)
	wantEqual(t, "the time of a row without event time", second, 2)
	type (
		listKey struct {
			Key   string
			Batch int64
			Place uint64
		}
		itemKey struct {
			Key  string
			Item int64
		}
	)
	var got []any
	for e, err := range checkpoint.Scan[int64](t.Context(), h.Store(), "job", "p.list", checkpoint.Prefix[listKey]("a")) {
		wantNoError(t, err)
		got = append(got, e.Value)
	}
	for e, err := range checkpoint.Scan[bool](t.Context(), h.Store(), "job", "p.items", checkpoint.Range[itemKey]{}) {
		wantNoError(t, err)
		got = append(got, e.Key)
	}
	wantEqual(t, "list and items", fmt.Sprint(got), "[9 7 8 {a 7} {a 8} {a 9} {b 5}]")
}

func TestOnlyWatermarksOutliveTheirRows(t *testing.T) {
	value, list := dstream.ValueState[int64]{Name: "v", Expiry: seconds(9)}, dstream.ListState[int64]{Name: "l", Expiry: seconds(20)}
	items, sliding := dstream.MapState[int64, int64]{Name: "m", Expiry: time.Hour}, dstream.EventWindow{Name: "groups", Length: seconds(6), Slide: seconds(2)}
	for _, memory := range []int{0, 1} {
		h := weirtest.New(t)
		h.Start(dstream.NewJob("job", dstream.Options{Memory: int64(memory)}, func(g *dstream.Graph) {
			in := timedSeconds(keysAndSeconds(g), 2, 3)
			// With Save, unlike ForeachRDD, a quiet batch runs only if something is due in it.
			write := func(c *dstream.Call, n int64) { value.Set(c, n); list.Append(c, n); items.Set(c, n%2, n) }
			dstream.Save(onEachRow(in, write, value, list, items), "p", &jsonRows{})
			unique, _ := dstream.Deduplicate(in, "unique", seconds(1))
			pairs, _ := dstream.FullOuterIntervalJoin(in, unique, dstream.Interval{Name: "pairs", From: -seconds(1), To: seconds(3)})
			groups, _ := dstream.WindowCoGroup(pairs, in, sliding)
			windows, _ := countWindows(in, sliding)
			sessions, _ := dstream.AggregateByEventWindow(in, dstream.EventWindow{Name: "sessions", Gap: seconds(3)}, plus, plus)
			dstream.Save(groups, "groups", &jsonRows{})
			dstream.Save(windows, "windows", &jsonRows{})
			dstream.Save(sessions, "sessions", &jsonRows{})
		}))
		holding := func() (names []string) {
			definition, err := checkpoint.Describe(t.Context(), h.Store(), "job")
			wantNoError(t, err)
			for _, op := range definition.Operators {
				wantNoError(t, state.NewTable(backend.Of(h.Store()), "job", op.Name).Scan(t.Context(), "", "\xff", func(key string, _ []byte) (bool, error) {
					isMark := key[0] == state.PrefixMark || key[0] == state.PrefixLane || key[0] == state.PrefixWatermark
					if !isMark {
						names = append(names, op.Name)
					}
					return isMark, nil
				}))
			}
			return names
		}
		playBatches(h, "a1 b2 a1", "a5 b0", "c4 a3 a40")
		wantEqual(t, "operators with state", fmt.Sprint(holding()), "[groups p.l p.m p.v pairs sessions unique w]")
		h.Restart()
		h.Advance(time.Hour + time.Hour/8 + seconds(2))
		wantEqual(t, "operators with state in the end", holding(), nil)
	}
}

// ticking gives each row's key a timer that sets itself again a second later.
func ticking(inOrder bool) secondSpec {
	return secondSpec{
		Name: "ticks", InTimeOrder: inOrder,
		OnRow: func(c *dstream.Call, key string, _ int64, emit func(string)) error {
			c.SetTimer(c.Time())
			emit(fmt.Sprint(key, secondOf(c.Time())))
			return nil
		},
		OnTimer: func(c *dstream.Call, key string, emit func(string)) error {
			c.SetTimer(c.Time().Add(time.Second))
			emit(fmt.Sprint(key, secondOf(c.Time()), "!"))
			return nil
		},
	}
}

func TestPreviewEndsAndChangesNothing(t *testing.T) {
	var out weirtest.Collector[[]byte]
	job := plainJob(func(g *dstream.Graph) {
		in := timedSeconds(keysAndSeconds(g), 0, 0)
		pairs, _ := dstream.LeftOuterIntervalJoin(in, in, dstream.Interval{Name: "j", From: seconds(5), To: seconds(5)})
		windows, _ := dstream.AggregateByEventWindow(dstream.MapValues(pairs, func(j dstream.Joined[int64, dstream.Optional[int64]]) int64 { return j.Left }),
			dstream.EventWindow{Name: "w", Length: time.Minute}, plus, plus)
		sums := dstream.Map(windows, func(r dstream.WindowResult[string, int64]) string { return fmt.Sprint(r.Key, "=", r.Value) })
		dstream.SaveAs(dstream.Union(dstream.Process(in, ticking(true)), sums), "out", func(dst []byte, b dstream.Batch, row string) ([]byte, error) {
			if b.Partial {
				row += "?"
			}
			return append(dst, row...), nil
		}, &out)
	})
	const final, partial = "a1 a1! a2!", "a3!? b3? b3!? a=1? b=3?"
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	h := weirtest.New(t)
	playBatches(h, "a1", "b3")
	wantEqual(t, "replay", words(replayText(t, h, job, dstream.ReplayOptions{})), final+" "+partial)
	var preview strings.Builder
	wantNoError(t, job.Drain(t.Context(), h.Store(), dstream.DrainOptions{Partial: &preview}))
	wantEqual(t, "preview of a drain", words(preview.String()), partial)
	h.Start(job)
	playBatches(h, "c4")
	wantEqual(t, "rows", words(textBetween(&out, origin, h.Now())), final+" a3! b3 b3!")
}

func TestWeeksStartOnMondayInTheirZone(t *testing.T) {
	week := dstream.EventWindow{Name: "groups", Length: 7 * 24 * time.Hour, Offset: 4 * 24 * time.Hour, Zone: berlin(t)}
	var counts, groups weirtest.Collector[string]
	show := func(start, end time.Time, n int) string {
		return fmt.Sprint(start.In(week.Zone).Format("Mon 2 15:04 "), end.Sub(start).Hours(), "h ", n)
	}
	h := weirtest.New(t)
	h.Start(plainJob(func(g *dstream.Graph) {
		in := timedSeconds(keysAndSeconds(g), 0, 0)
		counted, _ := countWindows(in, week)
		saved(dstream.Map(counted, func(r dstream.WindowResult[string, int64]) string { return show(r.Start, r.End, int(r.Value)) }), "counts", &counts)
		grouped, _ := dstream.WindowCoGroup(in, in, week)
		saved(dstream.Map(grouped, func(r dstream.WindowResult[string, dstream.Joined[[]int64, []int64]]) string {
			return show(r.Start, r.End, len(r.Value.Left))
		}), "groups", &groups)
	}))
	// The clocks go back on the Sunday before. The jump to the present counts after a minute.
	monday := secondOf(time.Date(2025, time.October, 27, 0, 0, 0, 0, week.Zone))
	playBatches(h, fmt.Sprint("a", monday-2, " a", monday-1), fmt.Sprint("a", monday), "a0")
	h.Advance(time.Minute)
	const want = "2:[Mon 20 00:00 169h 2] 63:[Mon 27 00:00 168h 1]"
	wantEqual(t, "counts and groups", []string{timeline(&counts), timeline(&groups)}, []string{want, want})
}

func TestAddingOrRemovingEventTimeGivesNoWindowTwice(t *testing.T) {
	for _, released := range []bool{false, true} {
		var results, late weirtest.Collector[string]
		version := func(timed bool) *dstream.Job {
			return plainJob(func(g *dstream.Graph) {
				in := keysAndSeconds(g)
				if timed {
					in = timedSeconds(in, 3, 0)
				}
				closed, missed := countWindows(in, dstream.EventWindow{Length: seconds(2)})
				saved(dstream.Map(closed, func(r dstream.WindowResult[string, int64]) string { return fmt.Sprint(secondOf(r.End), "=", r.Value) }), "results", &results)
				saved(dstream.Map(missed, func(e dstream.Event[string, int64]) string { return fmt.Sprint(secondOf(e.Time)) }), "late", &late)
			})
		}
		h := weirtest.New(t)
		playBatches(h, "a0 a1 a2")
		store := backend.Of(h.Store())
		if released {
			store = asReleased{store}
		}
		wantDrain(t, store, version(false))
		h.Start(version(true))
		playBatches(h, "a1 a3", "a1", "a7")
		h.Stop()
		wantNoError(t, checkpoint.ResetOperator(t.Context(), h.Store(), "job", "time"))
		h.Start(version(false))
		playBatches(h, "a3 a8")
		wantEqual(t, "windows", timeline(&results), "1:[2=2] 4:[4=2] 5:[8=1]")
		wantEqual(t, "late events", timeline(&late), "2:[1] 3:[1] 5:[3]")
	}
}
