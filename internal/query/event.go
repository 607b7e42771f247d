package query

import (
	"cmp"
	"sync"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
)

type windowRow = dstream.WindowResult[string, float64]

// An eventMeasure can say which record it came from, should that be late.
type eventMeasure struct {
	Measure measure
	Offset  uint64
	First   bool // of the record's words
}

type (
	event       = dstream.Event[string, eventMeasure]
	eventResult = dstream.WindowResult[string, eventMeasure]
)

// eventRows computes a query over event time. One batch may close many windows.
func (p *Plan) eventRows(g *dstream.Graph) dstream.DStream[windowRow] {
	q, agg := p.query, p.extractor.agg
	events := items(p, g, func(it *item, down func(event)) {
		down(event{Time: it.time, Key: it.key, Value: eventMeasure{agg.of(it.number), it.offset, it.first}})
	})
	results, lateEvents := dstream.ReduceByEventWindow(events, p.eventWindow(), func(a, b eventMeasure) eventMeasure {
		return eventMeasure{Measure: agg.merge(a.Measure, b.Measure)}
	})
	// Only what leads to an output runs, so the late events lead there with no rows.
	results = dstream.Union(results, dstream.FlatMap(lateEvents, p.countLate))

	switch {
	case q.Total && q.Top > 0:
		return p.leaders(engine.Of(g), p.eventTotals(results))
	case q.Total:
		rows := dstream.Map(p.eventTotals(results).Rows, func(c change) windowRow { return c.windowRow })
		return flatten(dstream.GroupByKey(dstream.KeyBy(rows, endOf)))
	}
	rows := dstream.Map(results, func(r eventResult) windowRow { return rowOf(r, agg.result(r.Value.Measure)) })
	if q.Top > 0 {
		return topOfEach(rows, q.Top)
	}
	return rows
}

// selected goes by a row's window, since ranks and totals have no event time in the graph.
func (p *Plan) selected(rows dstream.DStream[windowRow]) dstream.DStream[windowRow] {
	o := p.options
	if !o.selectsEvents() {
		return rows
	}
	return dstream.Filter(rows, func(r windowRow) bool { return clock.Within(r.End.Add(-time.Millisecond), o.EventsFrom, o.EventsTo) })
}

func (p *Plan) eventWindow() dstream.EventWindow {
	q := p.query
	w := dstream.EventWindow{Name: windowsName, Length: cmp.Or(q.Window, q.Batch), Slide: q.Slide, Lateness: DefaultLateness, Patient: true, ConfirmJumps: true}
	if q.Lateness != nil {
		w.Lateness, w.Patient = *q.Lateness, false
	}
	if q.TZ != "" && w.Length%day == 0 && w.Slide%day == 0 {
		w.Zone = p.extractor.times.Zone
	}
	if weekday, given := q.weekStart(); given {
		w.Offset = time.Duration((weekday-time.Thursday+7)%7) * day // the Unix epoch was one
	}
	return w
}

func (p *Plan) countLate(e event, _ func(eventResult)) error {
	if !e.Value.First {
		return nil
	}
	return p.tally.leaveOut(dstream.Record{Offset: e.Value.Offset}, problem{reason: late, text: FormatTime(e.Time)})
}

func rowOf(r eventResult, value float64) windowRow {
	return windowRow{Start: r.Start, End: r.End, Key: r.Key, Value: value}
}

// eventTotals gives its rows by key, and then by end.
func (p *Plan) eventTotals(results dstream.DStream[eventResult]) dstream.Stateful[string, measure, change] {
	agg := p.extractor.agg
	return dstream.MapWithState(dstream.KeyBy(results, func(r eventResult) string { return r.Key }), dstream.StateSpec{Name: totalsName},
		func(_ string, r eventResult, state *dstream.State[measure], emit func(change)) error {
			before, existed := state.Get()
			if total, changed := agg.addTo(state, r.Value.Measure); changed {
				emit(change{rowOf(r, agg.result(total)), dstream.Optional[float64]{Value: agg.result(before), Present: existed}})
			}
			return nil
		})
}

// An extent is the whole seconds that hold some event times.
type extent struct {
	mu          sync.Mutex
	first, last int64
	used        bool
}

func (e *extent) include(at time.Time) {
	second := at.Unix()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.used {
		e.first, e.last, e.used = second, second, true
	}
	e.first, e.last = min(e.first, second), max(e.last, second)
}

func (e *extent) bounds() bounds {
	e.mu.Lock()
	defer e.mu.Unlock()
	return bounds{start: time.Unix(e.first, 0), end: time.Unix(e.last+1, 0)}
}
