package dstream_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// The model of event time. Its times are milliseconds from the origin, and batch n ends at n seconds.
const (
	noMark        = math.MinInt32
	modelMaxAhead = 120_000
	modelDay      = 86_400_000
)

func millis(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func atMilli(n int) time.Time { return origin.Add(millis(n)) }

func milliOf(t time.Time) int {
	if t.IsZero() {
		return noMark
	}
	return int(t.Sub(origin).Milliseconds())
}

type modelRow struct {
	batch, at int
	key, text string
	lane      string
}

// A modelStream is all the rows that a stream ever has, in the order of their arrival.
type modelStream struct {
	rows   []modelRow
	clocks []modelClock
	// waits has, for an operator's stream, when it takes each row that it holds, and until what time.
	waits *[]modelRow
}

func (s modelStream) wait(batch, until int) {
	*s.waits = append(*s.waits, modelRow{batch: batch, at: until})
}

// A modelClock is an input or an operator, as a later operator sees it.
type modelClock struct {
	first int // the first batch with an event
	// holds gives what counts after a batch, for an operator whose first event was in batch since.
	holds func(batch, since int) []modelHold
}

type modelHold struct {
	mark, lastEvent int
	idle, operator  bool
}

// A modelLane guards against jumps. It needs times that are either much closer than
// MaxAhead or much further apart; package watermark tests what lies between.
type modelLane struct {
	greatest, lastEvent int
	doubted             []int
	forgotten           bool
}

func (l *modelLane) believe() {
	l.greatest, l.doubted = slices.Max(append(l.doubted, l.greatest)), nil
}

func (l *modelLane) see(batch, at int) {
	l.lastEvent = batch
	l.doubted = slices.DeleteFunc(l.doubted, func(d int) bool { return d > at+modelMaxAhead })
	if l.greatest == noMark { // the first date in old data needs only one witness
		l.believe()
	}
	l.doubted = append(l.doubted, at)
	if current := at > batch*1000-modelMaxAhead; current || at < l.greatest+modelMaxAhead || len(l.doubted) > 4 {
		l.believe()
	}
}

func (l *modelLane) endBatch(batch, quiet int) {
	if batch >= l.lastEvent+quiet {
		l.believe()
	}
}

// A modelInput has the settings of an EventTime, in seconds.
type modelInput struct{ lanes, lateness, idle int }

func (in modelInput) isIdle(lastEvent, batch int) bool {
	return in.idle > 0 && batch-lastEvent >= in.idle
}

func (in modelInput) stream(rows []modelRow, batches int) modelStream {
	var (
		first          = math.MaxInt32
		byName, lanes  = map[string]*modelLane{}, []*modelLane{}
		holds, isWhole = make([][]modelHold, batches+1), make([]bool, batches+1)
	)
	for batch := 1; batch <= batches; batch++ {
		events := slices.DeleteFunc(inBatch(rows, batch), func(r modelRow) bool { return r.at > batch*1000+modelMaxAhead })
		for _, r := range events {
			if l := byName[r.lane]; l == nil || l.forgotten {
				byName[r.lane] = &modelLane{greatest: noMark}
				lanes = append(lanes, byName[r.lane])
			}
			byName[r.lane].see(batch, r.at)
			first = min(first, batch)
		}
		isWhole[batch] = len(byName) >= max(in.lanes, 1)
		for _, l := range lanes {
			l.endBatch(batch, 5)
			idle := in.isIdle(l.lastEvent, batch)
			// A lane that is idle while others go on starts anew when it comes back.
			l.forgotten = l.forgotten || idle && len(events) > 0 && isWhole[batch] && len(l.doubted) == 0
			holds[batch] = append(holds[batch], modelHold{trailing(l.greatest, in.lateness), l.lastEvent, idle, false})
		}
	}
	return modelStream{rows: rows, clocks: []modelClock{{first, func(batch, since int) []modelHold {
		if first <= batch {
			since = first
		}
		if !isWhole[batch] && !in.isIdle(since, batch) {
			return []modelHold{{mark: noMark}}
		}
		return holds[batch]
	}}}}
}

func trailing(greatest, lateness int) int {
	if greatest == noMark {
		return noMark
	}
	return greatest - lateness*1000
}

func inBatch(rows []modelRow, batch int) []modelRow {
	return slices.DeleteFunc(slices.Clone(rows), func(r modelRow) bool { return r.batch != batch })
}

// modelMarks has an operator's watermark after each batch.
type modelMarks []int

// marksOf returns the watermarks of an operator on some streams, and its own stream without rows.
func marksOf(batches int, ins ...modelStream) (modelMarks, modelStream) {
	first, marks := math.MaxInt32, modelMarks{noMark}
	var clocks []modelClock
	for _, in := range ins {
		for _, c := range in.clocks {
			first, clocks = min(first, c.first), append(clocks, c)
		}
	}
	holds := func(batch, since int) (all []modelHold) {
		for _, c := range clocks {
			all = append(all, c.holds(batch, since)...)
		}
		return all
	}
	for batch := 1; batch <= batches; batch++ {
		var active []int
		greatest, lastEvent, mark := noMark, 0, noMark
		for _, h := range holds(batch, first) {
			if h.operator {
				mark = max(mark, h.mark)
			} else if greatest, lastEvent = max(greatest, h.mark), max(lastEvent, h.lastEvent); !h.idle {
				active = append(active, h.mark)
			}
		}
		if len(active) > 0 {
			mark = slices.Min(active)
		} else if greatest != noMark {
			mark = max(mark, greatest+(batch-lastEvent)*1000)
		}
		marks = append(marks, max(mark, marks[batch-1]))
	}
	var waits []modelRow
	return marks, modelStream{waits: &waits, clocks: []modelClock{{first, func(batch, since int) []modelHold {
		if batch < first {
			return holds(batch, since)
		}
		lanes := holds(batch, first)
		if slices.ContainsFunc(lanes, func(h modelHold) bool { return !h.idle }) ||
			slices.ContainsFunc(waits, func(w modelRow) bool { return w.batch <= batch && w.at >= marks[batch] }) {
			return []modelHold{{mark: marks[batch]}}
		}
		return append(lanes, modelHold{mark: marks[batch], idle: true, operator: true})
	}}}}
}

func (m modelMarks) isBehind(r modelRow) bool { return r.at < m[r.batch-1] }

// passes returns the first batch, from one on, that leaves the watermark past a time. It may be yet to come.
func (m modelMarks) passes(from, at int) int {
	for from < len(m) && m[from] <= at {
		from++
	}
	return from
}

// splitLate gives the late rows no event time.
func splitLate(in modelStream, isLate func(modelRow) bool) (taken []modelRow, late modelStream) {
	for _, r := range in.rows {
		if isLate(r) {
			late.add(r.batch, r.batch*1000, r.key, r.text)
		} else {
			taken = append(taken, r)
		}
	}
	return taken, late
}

func (s *modelStream) add(batch, at int, key, text string) {
	s.rows = append(s.rows, modelRow{batch: batch, at: at, key: key, text: text})
}

func modelUnion(a, b modelStream) modelStream {
	rows := slices.Concat(a.rows, b.rows)
	slices.SortStableFunc(rows, func(a, b modelRow) int { return a.batch - b.batch })
	return modelStream{rows: rows, clocks: slices.Concat(a.clocks, b.clocks)}
}

func inTimeOrder(rows []modelRow) []modelRow {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b modelRow) int { return a.at - b.at })
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
