package dstream_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

// Stateless operators work on each row by itself.
func ExampleFlatMap() {
	job := dstream.NewJob("shout", dstream.Options{}, func(g *dstream.Graph) {
		words := dstream.FlatMap(g.Lines("text"), dstream.Words)
		long := dstream.Filter(words, func(word string) bool { return len(word) > 3 })
		dstream.Save(dstream.Map(long, strings.ToUpper), "words", sink.Writer(os.Stdout))
	})
	drainOver(job,
		arrivals{"text": {"the river", "and the weir"}},
		arrivals{"text": {"a heron"}},
	)
	// Output:
	// {"time":"2026-01-01T00:00:01Z","value":"RIVER"}
	// {"time":"2026-01-01T00:00:01Z","value":"WEIR"}
	// {"time":"2026-01-01T00:00:02Z","value":"HERON"}
}

// Keyed operators work within one batch, and give their keys in order.
func ExampleReduceByKey() {
	job := dstream.NewJob("traffic", dstream.Options{}, func(g *dstream.Graph) {
		sizes := dstream.TryMap(g.Lines("requests"), func(line string) (p dstream.Pair[string, int], err error) {
			_, err = fmt.Sscan(line, &p.Key, &p.Value)
			return p, err
		})
		dstream.Save(dstream.ReduceByKey(sizes, func(a, b int) int { return a + b }), "bytes", sink.Writer(os.Stdout))
	})
	drainOver(job,
		arrivals{"requests": {"/home 300", "/cart 50", "/home 200"}},
		arrivals{"requests": {"/cart 70"}},
	)
	// Output:
	// {"time":"2026-01-01T00:00:01Z","key":"/cart","value":50}
	// {"time":"2026-01-01T00:00:01Z","key":"/home","value":500}
	// {"time":"2026-01-01T00:00:02Z","key":"/cart","value":70}
}

// A join matches rows of the same batch. To match across batches, join windows.
func ExampleLeftOuterJoin() {
	job := dstream.NewJob("ads", dstream.Options{}, func(g *dstream.Graph) {
		views, clicks := dstream.CountByValue(g.Lines("views")), dstream.CountByValue(g.Lines("clicks"))
		rates := dstream.MapValues(dstream.LeftOuterJoin(views, clicks), func(j dstream.Joined[int64, dstream.Optional[int64]]) float64 {
			return float64(j.Right.Value) / float64(j.Left) // a missing side is zero
		})
		dstream.Save(rates, "rates", sink.Writer(os.Stdout))
	})
	drainOver(job, arrivals{"views": {"boots", "boots", "hats"}, "clicks": {"boots"}})
	// Output:
	// {"time":"2026-01-01T00:00:01Z","key":"boots","value":0.5}
	// {"time":"2026-01-01T00:00:01Z","key":"hats","value":0}
}

func ExampleCountByValueAndWindow() {
	job := dstream.NewJob("levels", dstream.Options{Batch: time.Second}, func(g *dstream.Graph) {
		counts := dstream.CountByValueAndWindow(g.Lines("logs"), dstream.Window{Length: 2 * time.Second, Slide: time.Second})
		dstream.Save(counts, "counts", sink.Writer(os.Stdout))
	})
	drainOver(job,
		arrivals{"logs": {"ERROR", "ERROR"}},
		arrivals{"logs": {"ERROR"}},
		arrivals{"logs": {"WARN"}},
		arrivals{},
	)
	// Output:
	// {"time":"2026-01-01T00:00:01Z","key":"ERROR","value":2}
	// {"time":"2026-01-01T00:00:02Z","key":"ERROR","value":3}
	// {"time":"2026-01-01T00:00:03Z","key":"ERROR","value":1}
	// {"time":"2026-01-01T00:00:03Z","key":"WARN","value":1}
	// {"time":"2026-01-01T00:00:04Z","key":"WARN","value":1}
}

func ExampleMapWithState() {
	job := dstream.NewJob("presence", dstream.Options{}, func(g *dstream.Graph) {
		pages := dstream.Map(g.Lines("visits"), func(line string) dstream.Pair[string, string] {
			user, page, _ := strings.Cut(line, " ")
			return dstream.Pair[string, string]{Key: user, Value: page}
		})
		changes := dstream.MapWithState(pages, dstream.StateSpec{Name: "last-page", Timeout: time.Second},
			func(user, page string, state *dstream.State[string], emit func(string)) error {
				last, known := state.Get()
				if state.TimingOut() {
					emit(user + " left from " + last)
					return nil
				}
				if !known {
					emit(user + " came to " + page)
				}
				state.Set(page)
				return nil
			})
		dstream.Save(changes.Rows, "changes", sink.Writer(os.Stdout))
	})
	drainOver(job,
		arrivals{"visits": {"u1 /home"}},
		arrivals{"visits": {"u1 /cart"}},
		arrivals{},
		arrivals{},
	)
	// Output:
	// {"time":"2026-01-01T00:00:01Z","value":"u1 came to /home"}
	// {"time":"2026-01-01T00:00:04Z","value":"u1 left from /cart"}
}

func ExampleReduceByEventWindow() {
	type sale = dstream.Event[string, int]
	job := dstream.NewJob("sales", dstream.Options{}, func(g *dstream.Graph) {
		sales := dstream.TryMap(g.Lines("sales"), func(line string) (sale, error) {
			stamp, item, _ := strings.Cut(line, " ")
			at, err := time.Parse(time.RFC3339, stamp)
			return sale{Time: at, Key: item, Value: 1}, err
		})
		hourly, late := dstream.ReduceByEventWindow(sales,
			dstream.EventWindow{Name: "hourly", Length: time.Hour, Lateness: 10 * time.Minute},
			func(a, b int) int { return a + b })
		dstream.Save(hourly, "hourly", sink.Writer(os.Stdout))
		dstream.Save(dstream.Map(late, func(s sale) string { return "late: " + s.Time.Format(time.Kitchen) }), "late", sink.Writer(os.Stdout))
	})
	drainOver(job,
		arrivals{"sales": {"2025-12-31T09:15:00Z tea", "2025-12-31T10:05:00Z tea"}},
		arrivals{"sales": {"2025-12-31T09:50:00Z tea"}}, // out of order, but in time
		arrivals{"sales": {"2025-12-31T10:10:00Z tea"}}, // moves the watermark to 10:00
		arrivals{"sales": {"2025-12-31T09:55:00Z tea"}},
	)
	// Output:
	// {"time":"2026-01-01T00:00:03Z","value":{"start":"2025-12-31T09:00:00Z","end":"2025-12-31T10:00:00Z","key":"tea","value":2}}
	// {"time":"2026-01-01T00:00:04Z","value":"late: 9:55AM"}
}

// A Process has state and timers for each key. This one reports carts that are left for 15 minutes.
func ExampleProcess() {
	type click struct {
		At         time.Time
		User, Item string
	}
	items, deadline := dstream.ListState[string]{Name: "items"}, dstream.ValueState[time.Time]{Name: "deadline"}
	job := dstream.NewJob("carts", dstream.Options{}, func(g *dstream.Graph) {
		clicks := dstream.WithEventTime(dstream.JSON[click](g, "clicks"), dstream.EventTime[click]{
			Name: "clicks", Time: func(c click) time.Time { return c.At },
		})
		left := dstream.Process(dstream.KeyBy(clicks, func(c click) string { return c.User }), dstream.ProcessSpec[string, click, string]{
			Name: "carts", State: []dstream.ProcessState{items, deadline}, InTimeOrder: true,
			OnRow: func(c *dstream.Call, _ string, click click, _ func(string)) error {
				if earlier, found := deadline.Get(c); found {
					c.DeleteTimer(earlier)
				}
				items.Append(c, click.Item)
				deadline.Set(c, c.Time().Add(15*time.Minute))
				c.SetTimer(c.Time().Add(15 * time.Minute))
				return nil
			},
			OnTimer: func(c *dstream.Call, user string, emit func(string)) error {
				emit(fmt.Sprint(user, " left ", slices.Collect(items.All(c)), " at ", c.Time().Format(time.Kitchen)))
				items.Clear(c)
				deadline.Clear(c)
				return nil
			},
		})
		dstream.Save(left, "left", sink.Writer(os.Stdout))
	})
	drainOver(job,
		arrivals{"clicks": {`{"at":"2025-12-31T09:10:00Z","user":"a","item":"milk"}`, `{"at":"2025-12-31T09:00:00Z","user":"a","item":"tea"}`}},
		arrivals{"clicks": {`{"at":"2025-12-31T09:30:00Z","user":"b","item":"jam"}`}},
	)
	// Output:
	// {"time":"2026-01-01T00:00:02Z","value":"a left [tea milk] at 9:25AM"}
}

// Transform and ForeachRDD work on a batch as a whole.
func ExampleTransform() {
	type orders = dstream.Pair[string, int64]
	type priced = dstream.Pair[string, dstream.Joined[int64, int64]]
	prices := map[string]int64{"tea": 3, "cake": 5}
	job := dstream.NewJob("takings", dstream.Options{}, func(g *dstream.Graph) {
		takings := dstream.Transform(dstream.CountByValue(g.Lines("orders")),
			func(_ dstream.Batch, rdd dstream.RDD[orders]) (dstream.RDD[orders], error) {
				return dstream.MapRDD(dstream.JoinTableRDD(rdd, prices), func(p priced) orders {
					return orders{Key: p.Key, Value: p.Value.Left * p.Value.Right}
				}), nil
			})
		dstream.ForeachRDD(takings, func(_ context.Context, b dstream.Batch, rdd dstream.RDD[orders]) error {
			ranked, err := rdd.Top(2, func(a, b orders) int { return cmp.Compare(b.Value, a.Value) })
			fmt.Println(b.Time.Format(time.TimeOnly), ranked)
			return err
		})
	})
	drainOver(job, arrivals{"orders": {"tea", "cake", "tea", "water"}})
	// Output:
	// 00:00:01 [{tea 6} {cake 5}]
}

// A replay needs no sink, and the job need never have run. It shows only the
// range that is asked for, with state warmed from the batches before it.
func ExampleJob_Replay() {
	store, remove := storeWith(
		arrivals{"logs": {"ERROR", "ERROR"}},
		arrivals{"logs": {"ERROR"}},
		arrivals{"logs": {"ERROR"}},
	)
	defer remove()
	job := dstream.NewJob("totals", dstream.Options{}, func(g *dstream.Graph) {
		dstream.Save(dstream.RunningCountByValue(g.Lines("logs"), "totals").Rows, "totals", nil)
	})
	from := time.Date(2026, time.January, 1, 0, 0, 1, 0, time.UTC)
	if err := job.Replay(context.Background(), store, os.Stdout, dstream.ReplayOptions{From: from}); err != nil {
		log.Panic(err)
	}
	// Output:
	// {"time":"2026-01-01T00:00:02Z","key":"ERROR","value":3}
	// {"time":"2026-01-01T00:00:03Z","key":"ERROR","value":4}
}
