package dstream_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/dstream"
)

// A modelShape has the settings of an EventWindow, in milliseconds.
type modelShape struct {
	length, slide, offset, gap int
	lateInOpen                 bool
}

func drawShape(c *timedTrial, sessions bool) modelShape {
	if sessions && c.oneOf("sessions", 0, 1, 0) == 1 {
		return modelShape{gap: c.number("gap", 1, 4) * 1000}
	}
	s := modelShape{c.oneOf("length", 4, 2, 7, 1) * 1000, c.number("slide", 1, 4) * 1000, c.number("offset", -5, 5) * 1000, 0, c.flag("late in open windows")}
	if c.flag("many panes") { // which are cached, if memory allows
		s.length, s.slide = s.length+7000, 1000
	}
	return s
}

func (s modelShape) window() dstream.EventWindow {
	return dstream.EventWindow{Name: "w", Length: millis(s.length), Slide: millis(s.slide), Offset: millis(s.offset), Gap: millis(s.gap), LateInOpenWindows: s.lateInOpen}
}

// around returns the fixed windows that hold a row and are open, and counts those that have closed.
func (s modelShape) around(r modelRow, marks modelMarks) (open []modelWindow, closed int) {
	for start := (r.at-s.length)/1000*1000 - 1000; start <= r.at; start += 1000 {
		if r.at >= start+s.length || atMilli(start-s.offset).UnixMilli()%int64(s.slide) != 0 {
			continue
		}
		if start+s.length <= marks[r.batch-1] {
			closed++
		} else {
			open = append(open, modelWindow{start, start + s.length, r.key})
		}
	}
	return open, closed
}

func (s modelShape) isLate(r modelRow, marks modelMarks) bool {
	if s.gap > 0 {
		return marks.isBehind(r)
	}
	open, closed := s.around(r, marks)
	return closed > 0 && (!s.lateInOpen || len(open) == 0)
}

// group returns the texts in each window, in the order of their times.
func (s modelShape) group(in modelStream, marks modelMarks) (windows map[modelWindow][]string, late modelStream) {
	rows, late := splitLate(in, func(r modelRow) bool { return s.isLate(r, marks) })
	windows, newest := map[modelWindow][]string{}, map[string]modelWindow{}
	for _, r := range inTimeOrder(rows) {
		if s.gap == 0 {
			open, _ := s.around(r, marks)
			for _, w := range open {
				windows[w] = append(windows[w], r.text)
			}
			continue
		}
		w, texts := modelWindow{r.at, r.at + s.gap, r.key}, []string(nil)
		if before, found := newest[r.key]; found && r.at < before.end {
			w.start, texts = before.start, windows[before]
			delete(windows, before)
		}
		windows[w], newest[r.key] = append(texts, r.text), w
	}
	return windows, late
}

func (s *modelStream) addWindow(marks modelMarks, w modelWindow, text string) {
	s.add(marks.passes(1, w.end-1), w.end-1, w.key, fmt.Sprint(w.start, w.end, " ", text))
}

func windowRows[V any](in dstream.DStream[dstream.WindowResult[string, V]], show func(V) trace) timedRows {
	return dstream.Map(in, func(r dstream.WindowResult[string, V]) timedRow {
		return timedRow{Key: r.Key, Value: joinTraces(trace{IDs: fmt.Sprint(milliOf(r.Start), milliOf(r.End), " ")}, show(r.Value))}
	})
}

func sortedText(texts []string) string { return strings.Join(slices.Sorted(slices.Values(texts)), "") }

func (s modelShape) reduce(in modelStream, marks modelMarks, out modelStream) []modelStream {
	windows, late := s.group(in, marks)
	for w, texts := range windows {
		out.addWindow(marks, w, sortedText(texts))
	}
	return []modelStream{out, late}
}

func drawAggregate(c *timedTrial, in modelStream) timedSubject {
	type bag struct {
		Texts []string
		Sum   float64
	}
	add := func(b bag, v trace) bag { return bag{append(b.Texts, v.IDs), b.Sum + v.Sum} }
	merge := func(a, b bag) bag {
		defer clear(a.Texts) // as it may
		defer clear(b.Texts)
		return bag{slices.Concat(a.Texts, b.Texts), a.Sum + b.Sum}
	}
	shape := drawShape(c, true)
	marks, out := marksOf(c.batches, in)
	return timedSubject{want: shape.reduce(in, marks, out), build: func(in []timedRows) []timedRows {
		out, late := dstream.AggregateByEventWindow(in[0], shape.window(), add, merge)
		return []timedRows{windowRows(out, func(b bag) trace { return trace{sortedText(b.Texts), b.Sum} }), late}
	}}
}

// drawReduce has the window follow its stream's watermark, or keep its own with ConfirmJumps.
func drawReduce(c *timedTrial, own bool) timedSubject {
	type event = dstream.Event[string, trace]
	shape, times := drawShape(c, true), map[string]int{}
	for _, r := range c.in[0].rows {
		times[r.text] = r.at
	}
	marks, out := marksOf(c.batches, c.in[0])
	w := shape.window()
	if own {
		w.Lateness, w.MaxAhead, w.ConfirmJumps, out = seconds(c.settings[0].lateness), millis(modelMaxAhead), true, modelStream{}
		for batch, lane := 1, (&modelLane{greatest: noMark}); batch <= c.batches; batch++ {
			for _, r := range inBatch(c.in[0].rows, batch) {
				if lane.lastEvent = batch; !shape.isLate(r, marks) && r.at <= batch*1000+modelMaxAhead {
					lane.see(batch, r.at)
				}
			}
			lane.endBatch(batch, 60)
			marks[batch] = trailing(lane.greatest, c.settings[0].lateness)
		}
	}
	want := shape.reduce(c.in[0], marks, out)
	for i := 0; own && i < len(want[0].rows); i++ {
		want[0].rows[i].at = want[0].rows[i].batch * 1000
	}
	return timedSubject{want: want, build: func(in []timedRows) []timedRows {
		events := dstream.Map(in[0], func(r timedRow) event { return event{Time: atMilli(times[r.Value.IDs]), Key: r.Key, Value: r.Value} })
		if own {
			events = dstream.Transform(events, func(_ dstream.Batch, r dstream.RDD[event]) (dstream.RDD[event], error) { return r, nil })
		}
		out, late := dstream.ReduceByEventWindow(events, w, joinTraces)
		return []timedRows{
			windowRows(out, func(v trace) trace { return trace{sortedText(strings.SplitAfter(v.IDs, ";")), v.Sum} }),
			dstream.Map(late, func(e event) timedRow { return timedRow{Key: e.Key, Value: e.Value} }),
		}
	}}
}

func TestTimedWindowsMatchModel(t *testing.T) {
	checkTimed(t, 1, func(c *timedTrial) timedSubject { return drawAggregate(c, c.in[0]) })
	checkTimed(t, 1, func(c *timedTrial) timedSubject { return drawReduce(c, c.flag("own watermark")) })
}

func TestWindowJoinsMatchModel(t *testing.T) {
	checkTimed(t, 2, func(c *timedTrial) timedSubject {
		shape, pairs := drawShape(c, false), c.flag("pairs")
		marks, out := marksOf(c.batches, c.in...)
		lefts, lateLeft := shape.group(c.in[0], marks)
		rights, lateRight := shape.group(c.in[1], marks)
		either, _ := shape.group(modelUnion(c.in[0], c.in[1]), marks)
		for w := range either {
			if !pairs {
				out.addWindow(marks, w, strings.Join(lefts[w], "")+"&"+strings.Join(rights[w], ""))
				continue
			}
			for _, l := range lefts[w] {
				for _, r := range rights[w] {
					out.addWindow(marks, w, l+"&"+r)
				}
			}
		}
		return timedSubject{want: []modelStream{out, lateLeft, lateRight}, build: func(in []timedRows) []timedRows {
			if pairs {
				out, late := dstream.WindowJoin(in[0], in[1], shape.window())
				return []timedRows{windowRows(out, bothSides), late.Left, late.Right}
			}
			out, late := dstream.WindowCoGroup(in[0], in[1], shape.window())
			return []timedRows{windowRows(out, func(j dstream.Joined[[]trace, []trace]) (all trace) {
				for _, v := range slices.Concat(j.Left, []trace{{IDs: "&"}}, j.Right) {
					all = joinTraces(all, v)
				}
				return all
			}), late.Left, late.Right}
		}}
	})
}
