package dstream_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/dstream"
)

// A scriptStep is one thing that a call does. Its n is an item, or a distance in seconds.
type scriptStep struct {
	do string
	n  int
}

// A processScript drives a Process and its model alike. Each call emits all that it can see, and then takes some steps.
type processScript struct {
	lists   [][]scriptStep
	expiry  [3]int // of the value, the list and the map, in seconds
	inOrder bool
}

// steps depends on how many calls of the key have succeeded. In time, timers set no more of event time.
func (s processScript) steps(what string, calls, at int) []scriptStep {
	steps := slices.Clone(s.lists[(calls+len(what)+max(at, -at)/1000)%len(s.lists)])
	return slices.DeleteFunc(steps, func(step scriptStep) bool { return step.do == "set timer" && what == "timer" && calls > 30 })
}

func (s processScript) process(in timedRows) timedRows {
	count, value := dstream.ValueState[int]{Name: "calls"}, dstream.ValueState[int]{Name: "value", Expiry: seconds(s.expiry[0])}
	list, items := dstream.ListState[int]{Name: "list", Expiry: seconds(s.expiry[1])}, dstream.MapState[int, int]{Name: "map", Expiry: seconds(s.expiry[2])}
	call := func(c *dstream.Call, key, what string, emit func(timedRow)) error {
		calls, _ := count.Get(c)
		count.Set(c, calls+1)
		var seen [3][][2]int
		if v, found := value.Get(c); found {
			seen[0] = append(seen[0], [2]int{0, v})
		}
		for v := range list.All(c) {
			seen[1] = append(seen[1], [2]int{0, v})
		}
		for item := range items.All(c) {
			v, _ := items.Get(c, item)
			seen[2] = append(seen[2], [2]int{item, v})
		}
		emit(timedRow{Key: key, Value: trace{IDs: fmt.Sprint(calls, " ", what, " ", milliOf(c.Time()), c.Late(), milliOf(c.Watermark()), seen)}})
		for _, step := range s.steps(what, calls, milliOf(c.Time())) {
			at, batchAt := c.Time().Add(seconds(step.n)), c.Batch().Time.Add(seconds(step.n))
			if step.do == "fail" {
				return errors.New("as scripted")
			}
			map[string]func(){
				"set": func() { value.Set(c, calls) }, "clear": func() { value.Clear(c) },
				"append": func() { list.Append(c, calls) }, "clear list": func() { list.Clear(c) },
				"put": func() { items.Set(c, step.n, calls) }, "delete": func() { items.Delete(c, step.n) }, "clear map": func() { items.Clear(c) },
				"set timer": func() { c.SetTimer(at) }, "delete timer": func() { c.DeleteTimer(at) },
				"set batch timer": func() { c.SetBatchTimer(batchAt) }, "delete batch timer": func() { c.DeleteBatchTimer(batchAt) },
				"panic": func() { panic("as scripted") },
			}[step.do]()
		}
		return nil
	}
	return dstream.Process(in, dstream.ProcessSpec[string, trace, timedRow]{
		Name: "p", State: []dstream.ProcessState{count, value, list, items}, InTimeOrder: s.inOrder,
		OnRow: func(c *dstream.Call, key string, v trace, emit func(timedRow)) error {
			return call(c, key, v.IDs, emit)
		},
		OnTimer:      func(c *dstream.Call, key string, emit func(timedRow)) error { return call(c, key, "timer", emit) },
		OnBatchTimer: func(c *dstream.Call, key string, emit func(timedRow)) error { return call(c, key, "batch timer", emit) },
	})
}

type modelValue struct{ item, value, written int }

// A modelKey is all that Process holds for one key.
type modelKey struct {
	calls               int
	states              [3][]modelValue
	timers, batchTimers map[int]bool
}

// after returns the key as a call's steps leave it.
func (k modelKey) after(steps []scriptStep, batch, at int) (_ modelKey, failed bool) {
	next := modelKey{k.calls + 1, k.states, maps.Clone(k.timers), maps.Clone(k.batchTimers)}
	for _, step := range steps {
		v := modelValue{0, k.calls, batch}
		others := slices.DeleteFunc(slices.Clone(next.states[2]), func(v modelValue) bool { return v.item == step.n })
		switch step.do {
		case "set":
			next.states[0] = []modelValue{v}
		case "clear":
			next.states[0] = nil
		case "append":
			next.states[1] = append(slices.Clone(next.states[1]), v)
		case "clear list":
			next.states[1] = nil
		case "put":
			v.item = step.n
			next.states[2] = slices.SortedFunc(slices.Values(append(others, v)), func(a, b modelValue) int { return a.item - b.item })
		case "delete":
			next.states[2] = others
		case "clear map":
			next.states[2] = nil
		case "set timer":
			next.timers[at+step.n*1000] = true
		case "delete timer":
			delete(next.timers, at+step.n*1000)
		case "set batch timer":
			next.batchTimers[batch*1000+max(step.n*1000, 1)] = true
		case "delete batch timer":
			delete(next.batchTimers, (batch+step.n)*1000)
		default:
			return k, true
		}
	}
	return next, false
}

// model adds the rows of one key to out.
func (s processScript) model(key string, rows []modelRow, marks modelMarks, out *modelStream) (failures int) {
	k, waiting := modelKey{timers: map[int]bool{}, batchTimers: map[int]bool{}}, []modelRow(nil)
	for batch := 1; batch < len(marks); batch++ {
		call := func(what string, at, emitAt int, late bool) {
			var seen [3][][2]int
			for i, values := range k.states {
				for _, v := range values {
					if s.expiry[i] == 0 || batch-v.written <= s.expiry[i] {
						seen[i] = append(seen[i], [2]int{v.item, v.value})
					}
				}
			}
			next, failed := k.after(s.steps(what, k.calls, at), batch, at)
			if failed {
				failures++
			} else {
				out.add(batch, emitAt, key, fmt.Sprint(k.calls, " ", what, " ", at, late, marks[batch-1], seen))
			}
			k = next
		}
		for _, r := range inBatch(rows, batch) {
			if r.key == key && s.inOrder {
				waiting = inTimeOrder(append(waiting, r))
			} else if r.key == key {
				call(r.text, r.at, r.at, marks.isBehind(r))
			}
		}
		for _, at := range sortedKeys(k.batchTimers) {
			if emitAt := marks[batch-1]; at <= batch*1000 && k.batchTimers[at] {
				if delete(k.batchTimers, at); emitAt == noMark {
					emitAt = at
				}
				call("batch timer", at, emitAt, false)
			}
		}
		for {
			timer := slices.Min(append(sortedKeys(k.timers), marks[batch]))
			if len(waiting) > 0 && waiting[0].at <= timer && waiting[0].at < marks[batch] {
				call(waiting[0].text, waiting[0].at, waiting[0].at, marks.isBehind(waiting[0]))
				waiting = waiting[1:]
			} else if timer < marks[batch] {
				delete(k.timers, timer)
				call("timer", timer, timer, false)
			} else {
				break
			}
		}
	}
	return failures
}

func TestProcessMatchesModel(t *testing.T) {
	step := rapid.Custom(func(rt *rapid.T) scriptStep {
		return scriptStep{rapid.SampledFrom([]string{
			"set timer", "append", "put", "set", "set batch timer", "delete timer", "set timer", "delete batch timer",
			"delete", "fail", "clear", "clear list", "clear map", "panic",
		}).Draw(rt, "do"), rapid.IntRange(-2, 4).Draw(rt, "n")}
	})
	checkTimed(t, 1, func(c *timedTrial) timedSubject {
		s := processScript{lists: rapid.SliceOfN(rapid.SliceOfN(step, 2, 5), 3, 7).Draw(c.T, "steps"), inOrder: c.flag("in time order")}
		for i := range s.expiry {
			s.expiry[i] = c.oneOf("expiry", 2, 0, 1, 9)
		}
		marks, out := marksOf(c.batches, c.in[0])
		failures := 0
		for _, key := range []string{"a", "b", "c"} {
			failures += s.model(key, c.in[0].rows, marks, &out)
		}
		return timedSubject{want: []modelStream{out}, deadLetters: failures, build: func(in []timedRows) []timedRows { return []timedRows{s.process(in[0])} }}
	})
}
