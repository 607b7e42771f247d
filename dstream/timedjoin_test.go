package dstream_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// bothSides makes one trace of a join's sides, each a trace or an Optional one.
func bothSides[L, R any](j dstream.Joined[L, R]) trace {
	side := func(v any) trace {
		if o, optional := v.(dstream.Optional[trace]); optional && o.Present {
			return o.Value
		} else if optional {
			return trace{IDs: "none"}
		}
		return v.(trace)
	}
	return joinTraces(joinTraces(side(j.Left), trace{IDs: "&"}), side(j.Right))
}

func joinStreams[L, R any](out dstream.DStream[dstream.Pair[string, dstream.Joined[L, R]]], late dstream.Late[string, trace, trace]) []timedRows {
	return []timedRows{dstream.MapValues(out, bothSides), late.Left, late.Right}
}

func drawIntervalJoin(c *timedTrial, left, right modelStream) timedSubject {
	from := c.number("from", -4, 2) * 1000
	to, outerLeft, outerRight := from+c.oneOf("width", 2000, 0, 5000), c.flag("left outer"), c.flag("right outer")
	marks, out := marksOf(c.batches, left, right)
	lefts, lateLeft := splitLate(left, marks.isBehind)
	rights, lateRight := splitLate(right, marks.isBehind)
	if outerLeft || outerRight {
		for _, l := range lefts {
			out.wait(l.batch, max(l.at, l.at+to))
		}
		for _, r := range rights {
			out.wait(r.batch, max(r.at, r.at-from))
		}
	}
	matches := func(l, r modelRow) bool { return l.key == r.key && l.at+from <= r.at && r.at <= l.at+to }
	for _, l := range lefts {
		for _, r := range rights {
			if matches(l, r) {
				out.add(max(l.batch, r.batch), max(l.at, r.at), l.key, l.text+"&"+r.text)
			}
		}
		if end := max(l.at, l.at+to); outerLeft && !slices.ContainsFunc(rights, func(r modelRow) bool { return matches(l, r) }) {
			out.add(marks.passes(l.batch, end), end, l.key, l.text+"&none")
		}
	}
	for _, r := range rights {
		if end := max(r.at, r.at-from); outerRight && !slices.ContainsFunc(lefts, func(l modelRow) bool { return matches(l, r) }) {
			out.add(marks.passes(r.batch, end), end, r.key, "none&"+r.text)
		}
	}
	return timedSubject{want: []modelStream{out, lateLeft, lateRight}, build: func(in []timedRows) []timedRows {
		within := dstream.Interval{Name: "join", From: millis(from), To: millis(to)}
		switch {
		case outerLeft && outerRight:
			return joinStreams(dstream.FullOuterIntervalJoin(in[0], in[1], within))
		case outerLeft:
			return joinStreams(dstream.LeftOuterIntervalJoin(in[0], in[1], within))
		case outerRight:
			return joinStreams(dstream.RightOuterIntervalJoin(in[0], in[1], within))
		}
		return joinStreams(dstream.IntervalJoin(in[0], in[1], within))
	}}
}

func TestIntervalJoinsMatchModel(t *testing.T) {
	checkTimed(t, 2, func(c *timedTrial) timedSubject { return drawIntervalJoin(c, c.in[0], c.in[1]) })
}

func drawJoinAsOf(c *timedTrial) timedSubject {
	deletes := func(id string) bool { return id[len(id)-2]%4 == 0 }
	marks, out := marksOf(c.batches, c.in[0], c.in[1])
	rows, late := splitLate(c.in[0], marks.isBehind)
	_, lateChanges := splitLate(c.in[1], marks.isBehind)
	for _, r := range slices.Concat(rows, c.in[1].rows) {
		out.wait(r.batch, r.at)
	}
	for _, r := range rows {
		batch, value := marks.passes(r.batch, r.at), "none"
		for _, change := range inTimeOrder(c.in[1].rows) {
			if change.key == r.key && change.at <= r.at && change.batch <= batch {
				if value = change.text; deletes(value) {
					value = "none"
				}
			}
		}
		out.add(batch, r.at, r.key, r.text+"&"+value)
	}
	return timedSubject{want: []modelStream{out, late, lateChanges}, build: func(in []timedRows) []timedRows {
		out, late := dstream.JoinAsOf(in[0], dstream.MapValues(in[1], func(v trace) dstream.Optional[trace] {
			return dstream.Optional[trace]{Value: v, Present: !deletes(v.IDs)}
		}), "table")
		return []timedRows{dstream.MapValues(out, bothSides), late.Left, dstream.MapValues(late.Right, func(v dstream.Optional[trace]) trace { return v.Value })}
	}}
}

func TestJoinAsOfMatchesModel(t *testing.T) { checkTimed(t, 2, drawJoinAsOf) }

func TestDeduplicatedUnionMatchesModel(t *testing.T) {
	checkTimed(t, 2, func(c *timedTrial) timedSubject {
		within, first := c.number("within", 1, 4)*1000, c.number("first of the union", 0, 1)
		both := modelUnion(c.in[first], c.in[1-first])
		marks, out := marksOf(c.batches, both)
		rows, late := splitLate(both, marks.isBehind)
		for _, r := range rows {
			if !slices.ContainsFunc(out.rows, func(given modelRow) bool { return given.key == r.key && max(given.at-r.at, r.at-given.at) <= within }) {
				out.rows = append(out.rows, r)
			}
		}
		return timedSubject{want: []modelStream{out, late}, build: func(in []timedRows) []timedRows {
			out, late := dstream.Deduplicate(dstream.Union(in[first], in[1-first]), "seen", millis(within))
			return []timedRows{out, late}
		}}
	})
}

func TestChainLosesNoRowBetweenOperators(t *testing.T) {
	checkTimed(t, 3, func(c *timedTrial) timedSubject {
		asOf := drawJoinAsOf(c)
		join := drawIntervalJoin(c, asOf.want[0], c.in[2])
		window := drawAggregate(c, join.want[0])
		// The next operator may go on without one whose inputs are all idle.
		if mayIdle := c.settings[0].idle > 0 && c.settings[1].idle > 0; len(window.want[1].rows) > 0 || len(join.want[1].rows) > 0 && !mayIdle {
			c.Fatalf("late for the join: %v; for the window: %v", join.want[1].rows, window.want[1].rows)
		}
		return timedSubject{want: slices.Concat(window.want, join.want[1:], asOf.want[1:]), build: func(in []timedRows) []timedRows {
			looked := asOf.build(in)
			matched := join.build([]timedRows{looked[0], in[2]})
			return slices.Concat(window.build(matched), matched[1:], looked[1:])
		}}
	})
}

func TestOldIdleTableHoldsNothingBackThroughAnOperator(t *testing.T) {
	var joined weirtest.Collector[string]
	h := weirtest.New(t)
	h.Start(plainJob(func(g *dstream.Graph) {
		table := dstream.WithEventTime(g.Lines("table"), dstream.EventTime[string]{
			Name: "table", Time: func(string) time.Time { return origin.AddDate(0, -1, 0) }, Idle: seconds(10),
		})
		unique, _ := dstream.Deduplicate(dstream.KeyBy(table, func(string) string { return "a" }), "once", 24*time.Hour)
		changes := dstream.MapValues(unique, func(v string) dstream.Optional[string] { return dstream.Optional[string]{Value: v, Present: true} })
		rows, _ := dstream.JoinAsOf(timedSeconds(keysAndSeconds(g), 0, 0), changes, "join")
		saved(dstream.Map(rows, func(r dstream.Pair[string, dstream.Joined[int64, dstream.Optional[string]]]) string {
			return r.Value.Right.Value
		}), "out", &joined)
	}))
	h.Append("table", "old", "again")
	playBatches(h, "a1 a2")
	h.Advance(time.Minute)
	wantEqual(t, "rows", timeline(&joined), "11:[old]")
}
