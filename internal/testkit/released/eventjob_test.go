package released

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/dstream"
)

// A reading is a line of "KEY SECOND VALUE".
type reading struct {
	Key           string
	Second, Value int64
}

func (r reading) String() string { return fmt.Sprint(r.Key, r.Second) }

var (
	lastSeen = dstream.ValueState[time.Time]{Name: "last"}
	amounts  = dstream.ListState[int64]{Name: "amounts", Expiry: time.Hour}
	bySecond = dstream.MapState[int64, int64]{Name: "seconds"}
)

// everyEventState saves each kind of state that format version 2 added. Like everyState, it must not change.
var everyEventState = dstream.NewJob("event-state", dstream.Options{SavepointEvery: time.Second, DeadLetters: "dead"}, func(g *dstream.Graph) {
	orders := readings(dstream.Map(g.Matching("orders.*"), func(m dstream.StreamMessage) string { return string(m.Data) }), "orders")
	payments := readings(g.Lines("payments"), "payments")
	window := func(name string) dstream.EventWindow {
		return dstream.EventWindow{Name: name, Length: 10 * time.Second}
	}

	paid, _ := dstream.FullOuterIntervalJoin(orders, payments, dstream.Interval{Name: "paid", To: 5 * time.Second})
	save("paid", paid)
	grouped, _ := dstream.WindowCoGroup(orders, payments, window("grouped"))
	save("grouped", dstream.Map(grouped, inWindow))
	changes := dstream.MapValues(payments, func(r reading) dstream.Optional[int64] { return dstream.Optional[int64]{Value: r.Value, Present: true} })
	asOf, _ := dstream.JoinAsOf(orders, changes, "as-of")
	save("as-of", asOf)
	unique, late := dstream.Deduplicate(orders, "unique", 10*time.Second)
	save("unique", unique)
	save("late", late)
	sums, _ := dstream.AggregateByEventWindow(orders, window("sums"),
		func(sum int64, r reading) int64 { return sum + r.Value }, func(a, b int64) int64 { return a + b })
	save("sums", dstream.Map(sums, inWindow))
	save("process", dstream.Process(orders, dstream.ProcessSpec[string, reading, string]{
		Name: "process", State: []dstream.ProcessState{lastSeen, amounts, bySecond}, InTimeOrder: true,
		OnRow: remember, OnTimer: recall("timer"), OnBatchTimer: recall("batch timer"),
	}))
})

func readings(lines dstream.DStream[string], name string) dstream.DStream[dstream.Pair[string, reading]] {
	parsed := dstream.TryMap(lines, func(line string) (r reading, err error) {
		_, err = fmt.Sscan(line, &r.Key, &r.Second, &r.Value)
		return r, err
	})
	timed := dstream.WithEventTime(parsed, dstream.EventTime[reading]{
		Name: name, Time: func(r reading) time.Time { return second(r.Second) }, Lateness: time.Second,
	})
	return dstream.KeyBy(timed, func(r reading) string { return r.Key })
}

func second(n int64) time.Time { return start.Add(time.Duration(n) * time.Second) }

func inWindow[V any](r dstream.WindowResult[string, V]) string {
	return fmt.Sprint(r.Key, " until ", r.End.Sub(start), " ", r.Value)
}

func remember(c *dstream.Call, _ string, r reading, _ func(string)) error {
	if c.Late() {
		return nil
	}
	lastSeen.Set(c, c.Time().In(time.FixedZone("CET", 3600)))
	amounts.Append(c, r.Value)
	bySecond.Set(c, r.Second, r.Value)
	c.SetTimer(c.Time().Truncate(20 * time.Second).Add(20 * time.Second))
	c.SetBatchTimer(second(6))
	return nil
}

func recall(cause string) func(*dstream.Call, string, func(string)) error {
	return func(c *dstream.Call, key string, emit func(string)) error {
		last, _ := lastSeen.Get(c)
		line := fmt.Sprint(cause, " ", key, " ", last.Format("15:04:05 MST"), " ", slices.Collect(amounts.All(c)))
		for at, value := range bySecond.All(c) {
			line += fmt.Sprintf(" %d=%d", at, value)
		}
		emit(line)
		return nil
	}
}
