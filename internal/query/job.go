package query

import (
	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

// The names of a query's output and state, as sinks and checkpoints know them.
const (
	outputName  = "results"
	totalsName  = "totals"
	windowsName = "windows"
	leadersName = "leaders"
)

type (
	result   = dstream.Pair[string, float64]
	measured = dstream.Pair[string, measure]
)

// batchRows computes a query over batch time.
func (p *Plan) batchRows(g *dstream.Graph) dstream.DStream[result] {
	var rows dstream.DStream[result]
	if p.extractor.agg == aggCount {
		rows = p.query.counts(p.keys(g))
	} else {
		rows = p.measures(g)
	}
	if p.query.Top > 0 && !p.query.Total {
		return dstream.Top(rows, p.query.Top, largestFirst)
	}
	return rows
}

// items gives what emit makes of each item, which it may not keep.
func items[T any](p *Plan, g *dstream.Graph, emit func(it *item, down func(T))) dstream.DStream[T] {
	take := emit
	if p.options.OneResult && p.query.TimeField != "" {
		take = func(it *item, down func(T)) {
			p.extent.include(it.time)
			emit(it, down)
		}
	}
	if p.extractor.hasHeaders {
		return dstream.FlatMap(g.Messages(p.query.Stream), func(m weir.Message, down func(T)) error {
			return p.extractor.extract(p.tally, recordOf(m), m.Headers, func(it *item) { take(it, down) })
		})
	}
	return dstream.FlatMap(g.Records(p.query.Stream), func(r dstream.Record, down func(T)) error {
		return p.extractor.extract(p.tally, r, nil, func(it *item) { take(it, down) })
	})
}

// keys has one element for each thing to count.
func (p *Plan) keys(g *dstream.Graph) dstream.DStream[string] {
	if p.query.HasFields() {
		return items(p, g, func(it *item, down func(string)) { down(it.key) })
	}
	lines := g.Lines(p.query.Stream)
	if textOf := p.extractor.textOf; textOf != nil {
		lines = dstream.Map(lines, textOf)
	}
	if grep := p.extractor.grep; grep != nil {
		lines = dstream.Filter(lines, func(line string) bool {
			matches := grep.MatchString(line)
			p.tally.noteMatch(matches, 0, line) // any record will do as an example
			return matches
		})
	}
	if p.query.Words {
		return dstream.FlatMap(lines, dstream.Words)
	}
	return dstream.Map(lines, func(string) string { return "" })
}

func (q Query) counts(keys dstream.DStream[string]) dstream.DStream[result] {
	window, value := dstream.Window{Length: q.Window, Slide: q.Slide}, func(count int64) float64 { return float64(count) }
	switch {
	case !q.Total && q.Window == 0:
		return dstream.MapValues(dstream.CountByValue(keys), value)
	case !q.Total:
		return dstream.MapValues(dstream.CountByValueAndWindow(keys, window), value)
	case q.Window == 0:
		return shownTotals(q, dstream.RunningCountByValue(keys, totalsName), value)
	}
	return shownTotals(q, dstream.RunningReduceByKey(dstream.CountByValueAndWindow(keys, window), totalsName, func(a, b int64) int64 { return a + b }), value)
}

func (p *Plan) measures(g *dstream.Graph) dstream.DStream[result] {
	q, agg := p.query, p.extractor.agg
	measures := items(p, g, func(it *item, down func(measured)) { down(measured{Key: it.key, Value: agg.of(it.number)}) })
	if q.Window == 0 {
		measures = dstream.ReduceByKey(measures, agg.merge)
	} else {
		measures = dstream.ReduceByKeyAndWindow(measures, dstream.Window{Length: q.Window, Slide: q.Slide}, agg.merge)
	}
	if !q.Total {
		return dstream.MapValues(measures, agg.result)
	}
	return shownTotals(q, dstream.MapWithState(measures, dstream.StateSpec{Name: totalsName},
		func(key string, m measure, state *dstream.State[measure], emit func(measured)) error {
			if total, changed := agg.addTo(state, m); changed {
				emit(measured{Key: key, Value: total})
			}
			return nil
		}), agg.result)
}

// addTo returns the new total, and whether a row would show a change.
func (a aggregate) addTo(state *dstream.State[measure], m measure) (total measure, changed bool) {
	before, existed := state.Get()
	if existed {
		m = a.merge(before, m)
	}
	state.Set(m)
	return m, !existed || a.result(m) != a.result(before)
}
