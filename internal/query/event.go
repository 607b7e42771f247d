package query

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/dstream"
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
	events := dstream.Map(p.items(g), func(it item) event {
		return event{Time: it.time, Key: it.key, Value: eventMeasure{agg.of(it.number), it.offset, it.first}}
	})
	results, lateEvents := dstream.ReduceByEventWindow(events, p.eventWindow(), func(a, b eventMeasure) eventMeasure {
		return eventMeasure{Measure: agg.merge(a.Measure, b.Measure)}
	})
	// Only what leads to an output runs, so the late events lead there with no rows.
	results = dstream.Union(results, dstream.FlatMap(lateEvents, p.countLate))

	var rows dstream.DStream[windowRow]
	if q.Total {
		rows = p.eventTotals(results)
	} else {
		rows = dstream.Map(results, func(r eventResult) windowRow { return rowOf(r, agg.result(r.Value.Measure)) })
	}
	if !q.Total && q.Top == 0 {
		return rows
	}
	byEnd := dstream.Map(rows, func(r windowRow) dstream.Pair[int64, windowRow] {
		return dstream.Pair[int64, windowRow]{Key: r.End.UnixMilli(), Value: r}
	})
	windows := dstream.Map(dstream.GroupByKey(byEnd), func(w dstream.Pair[int64, []windowRow]) []windowRow { return w.Value })
	if q.Total && q.Top > 0 {
		return p.leaders(windows)
	}
	return dstream.FlatMap(windows, func(window []windowRow, emit func(windowRow)) error {
		if q.Top > 0 {
			window = top(slices.Clone(window), q.Top)
		}
		for _, row := range window {
			emit(row)
		}
		return nil
	})
}

func (p *Plan) eventWindow() dstream.EventWindow {
	const day = 24 * time.Hour
	q := p.query
	w := dstream.EventWindow{Name: windowsName, Length: cmp.Or(q.Window, q.Batch), Slide: q.Slide, Lateness: DefaultLateness, Patient: true}
	if q.Lateness != nil {
		w.Lateness, w.Patient = *q.Lateness, false
	}
	if q.TZ != "" && w.Length%day == 0 && w.Slide%day == 0 {
		w.Zone = p.extractor.times.Zone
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
func (p *Plan) eventTotals(results dstream.DStream[eventResult]) dstream.DStream[windowRow] {
	agg := p.extractor.agg
	byKey := dstream.Map(results, func(r eventResult) dstream.Pair[string, eventResult] {
		return dstream.Pair[string, eventResult]{Key: r.Key, Value: r}
	})
	return dstream.MapWithState(byKey, dstream.StateSpec{Name: totalsName},
		func(_ string, r eventResult, state *dstream.State[measure], emit func(windowRow)) error {
			if total, changed := agg.addTo(state, r.Value.Measure); changed {
				emit(rowOf(r, agg.result(total)))
			}
			return nil
		}).Rows
}

// leaders ranks all totals at the end of each window that changes some. If no
// total can fall, it needs to remember only the leaders.
func (p *Plan) leaders(changes dstream.DStream[[]windowRow]) dstream.DStream[windowRow] {
	n, onlyRise := p.query.Top, p.extractor.agg == aggCount || p.extractor.agg == aggMax
	inOrder := dstream.Map(changes, func(rows []windowRow) dstream.Pair[string, []windowRow] {
		return dstream.Pair[string, []windowRow]{Value: rows}
	})
	return dstream.MapWithState(inOrder, dstream.StateSpec{Name: leadersName},
		func(_ string, changed []windowRow, state *dstream.State[[]result], emit func(windowRow)) error {
			before, _ := state.Get()
			totals := make([]result, 0, len(before)+len(changed))
			for _, total := range before {
				if _, found := slices.BinarySearchFunc(changed, total.Key, func(r windowRow, key string) int { return cmp.Compare(r.Key, key) }); !found {
					totals = append(totals, total)
				}
			}
			for _, row := range changed {
				totals = append(totals, result{Key: row.Key, Value: row.Value})
			}
			slices.SortFunc(totals, largestFirst)
			shown := totals[:min(n, len(totals))]
			for _, total := range shown {
				emit(windowRow{Start: changed[0].Start, End: changed[0].End, Key: total.Key, Value: total.Value})
			}
			if onlyRise {
				totals = shown
			}
			state.Set(totals)
			return nil
		}).Rows
}

func top(rows []windowRow, n int) []windowRow {
	slices.SortFunc(rows, func(a, b windowRow) int {
		return largestFirst(result{Key: a.Key, Value: a.Value}, result{Key: b.Key, Value: b.Value})
	})
	return rows[:min(n, len(rows))]
}

// An extent is the whole seconds that hold some event times.
type extent struct {
	mu          sync.Mutex
	first, last int64
	used        bool
}

func (e *extent) include(it item) item {
	second := it.time.Unix()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.used {
		e.first, e.last, e.used = second, second, true
	}
	e.first, e.last = min(e.first, second), max(e.last, second)
	return it
}

func (e *extent) bounds() bounds {
	e.mu.Lock()
	defer e.mu.Unlock()
	return bounds{start: time.Unix(e.first, 0), end: time.Unix(e.last+1, 0)}
}
