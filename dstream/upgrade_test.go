package dstream_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

type (
	tally      struct{ N int }
	widerTally struct {
		Last string
		N    int
	}
)

func tallying[S any](in textStream, name string, add func(s *S, word string)) dstream.DStream[S] {
	return dstream.MapWithState(withOnes(in), dstream.StateSpec{Name: name}, func(word string, _ int64, state *dstream.State[S], emit func(S)) error {
		s, _ := state.Get()
		add(&s, word)
		state.Set(s)
		emit(s)
		return nil
	}).Rows
}

func addTally(in textStream)  { discard(tallying(in, "tally", func(s *tally, _ string) { s.N++ })) }
func addTotals(in textStream) { discard(dstream.RunningCountByValue(in, "totals").Rows) }

func lineJob(options dstream.Options, parts ...func(textStream)) *dstream.Job {
	return dstream.NewJob("job", options, func(g *dstream.Graph) {
		in := g.Lines("in")
		for _, add := range parts {
			add(in)
		}
	})
}

// withOldJob returns a store in which a job has counted "a" twice, and stopped.
func withOldJob(t *testing.T) *weirtest.Harness {
	h := weirtest.New(t)
	h.Start(lineJob(dstream.Options{}, addTally, addTotals))
	playBatches(h, "a", "a b")
	h.Stop()
	return h
}

// stateOf returns the zero value for a key without state.
func stateOf[S any](t *testing.T, h *weirtest.Harness, operator, key string) S {
	t.Helper()
	value, _, err := dstream.ReadState[S](t.Context(), h.Store(), "job", operator, key)
	wantNoError(t, err)
	return value
}

func TestNewCodeResumes(t *testing.T) {
	h := withOldJob(t)
	var (
		tallies weirtest.Collector[widerTally]
		recent  weirtest.Collector[wordCount]
	)
	h.Start(lineJob(dstream.Options{Workers: 3}, addTotals, func(in textStream) {
		kept := dstream.Filter(in, func(word string) bool { return word != "b" })
		saved(tallying(kept, "tally", func(s *widerTally, word string) { s.N, s.Last = s.N+1, word }), "tallies", &tallies)
		saved(dstream.CountByValueAndWindow(in, dstream.Window{Length: seconds(3)}), "recent", &recent)
		discard(dstream.RunningCountByValue(in, "new").Rows)
	}))
	playBatches(h, "a b")
	wantEqual(t, "state with a new field", timeline(&tallies), "3:[{a 3}]")
	wantEqual(t, "new window, built from blocks", timeline(&recent), "3:[{a 3} {b 2}]")
	wantEqual(t, "filtered key", stateOf[widerTally](t, h, "tally", "b"), widerTally{N: 1})
	wantEqual(t, "moved operator", stateOf[int64](t, h, "totals", "b"), 2)
	wantEqual(t, "new operator", stateOf[int64](t, h, "new", "b"), 1)
}

func TestIncompatibleCodeIsRefused(t *testing.T) {
	h, none := withOldJob(t), dstream.Options{}
	before := jobRecord(t, h)
	for says, job := range map[string]*dstream.Job{
		"interval was 1s and is now 2s":  lineJob(dstream.Options{Batch: seconds(2)}, addTally, addTotals),
		"defined as":                     lineJob(dstream.Options{Query: "other"}, addTally, addTotals),
		`ResetOperator("job", "totals")`: lineJob(none, addTally),
		`"tally": its state type`:        lineJob(none, addTotals, func(in textStream) { keepState[struct{ N string }](in, "tally") }),
		"state type changed":             lineJob(none, addTotals, func(in textStream) { keepState[struct{ Renamed int }](in, "tally") }),
		`"totals": it was`:               lineJob(none, addTally, func(in textStream) { keepState[int64](in, "totals") }),
		`"totals": its key type`: lineJob(none, addTally, func(in textStream) {
			discard(dstream.RunningCountByValue(dstream.Map(in, func(w string) int { return len(w) }), "totals").Rows)
		}),
	} {
		h.Start(job)
		wantError(t, h.Err(job), dstream.ErrIncompatible, says, "checkpoint.Reset")
		wantEqual(t, "record", jobRecord(t, h), before)
	}
	wantEqual(t, "state", stateOf[tally](t, h, "tally", "a"), tally{2})
}

func TestChangedNamedWindowIsRefused(t *testing.T) {
	h := weirtest.New(t)
	job := func(length time.Duration) *dstream.Job {
		return lineJob(dstream.Options{}, func(in textStream) { discard(dstream.CountByWindow(in, dstream.Window{Length: length, Name: "w"})) })
	}
	h.Start(job(time.Minute))
	h.Stop()
	longer := job(time.Hour)
	h.Start(longer)
	wantError(t, h.Err(longer), dstream.ErrIncompatible, `"w"`, "1m0s", "checkpoint.Reset")
}

func TestResetJobRebuildsAndRepeatsNoRow(t *testing.T) {
	h := weirtest.New(t)
	var out weirtest.Collector[int]
	h.Start(lineJob(dstream.Options{}, func(in textStream) { saved(tallying(in, "s", func(n *int, _ string) { *n++ }), "out", &out) }))
	playBatches(h, "a", "a")
	h.Stop()
	wantNoError(t, dstream.ResetJob(t.Context(), h.Store(), "job"))
	h.Start(lineJob(dstream.Options{}, func(in textStream) {
		texts := tallying(in, "s", func(s *string, _ string) { *s += "xx" })
		saved(dstream.Map(texts, func(s string) int { return len(s) }), "out", &out)
	}))
	playBatches(h, "a")
	wantEqual(t, "rows", timeline(&out), "1:[1] 2:[2] 3:[6]")
}

func TestResetOperatorKeepsTheRest(t *testing.T) {
	h := withOldJob(t)
	wantError(t, dstream.ResetOperator(t.Context(), h.Store(), "job", "absent"), weir.ErrNotFound)
	wantError(t, dstream.ResetOperator(t.Context(), h.Store(), "job", ""), weir.ErrInvalid)
	wantNoError(t, dstream.ResetOperator(t.Context(), h.Store(), "job", "tally"))
	h.Start(lineJob(dstream.Options{}, addTotals, func(in textStream) { discard(tallying(in, "tally", func(s *string, w string) { *s += w })) }))
	playBatches(h, "a")
	wantEqual(t, "reset", stateOf[string](t, h, "tally", "a"), "a")
	wantEqual(t, "kept", stateOf[int64](t, h, "totals", "a"), 3)
}

func TestRemoveJobForgetsIt(t *testing.T) {
	h := withOldJob(t)
	wantNoError(t, dstream.RemoveJob(t.Context(), h.Store(), "job"))
	wantError(t, dstream.RemoveJob(t.Context(), h.Store(), "job"), weir.ErrNotFound)
	wantError(t, dstream.ResetJob(t.Context(), h.Store(), "job"), weir.ErrNotFound)
	_, _, err := dstream.ReadState[int64](t.Context(), h.Store(), "job", "totals", "a")
	wantError(t, err, weir.ErrNotFound, "job list")
	h.Start(lineJob(dstream.Options{Batch: seconds(2)}, addTotals))
	wantEqual(t, "recounted", stateOf[int64](t, h, "totals", "a"), 2)
}

func TestReadState(t *testing.T) {
	h := withOldJob(t)
	for key, want := range map[string]bool{"a": true, "z": false, "": false} {
		_, found, err := dstream.ReadState[tally](t.Context(), h.Store(), "job", "tally", key)
		wantNoError(t, err)
		wantEqual(t, "found "+key, found, want)
	}
	_, _, err := dstream.ReadState[string](t.Context(), h.Store(), "job", "tally", "a")
	wantError(t, err, dstream.ErrIncompatible, "state type")
	_, _, err = dstream.ReadState[tally](t.Context(), h.Store(), "job", "tally", 1)
	wantError(t, err, dstream.ErrIncompatible, "key type")
	_, _, err = dstream.ReadState[tally](t.Context(), h.Store(), "job", "absent", "a")
	wantError(t, err, weir.ErrNotFound, `"absent"`)
}

func addUnusedTotals(in textStream) { dstream.RunningCountByValue(in, "totals") }

func TestStateGoesOnWhenItsOutputIsRemoved(t *testing.T) {
	h := withOldJob(t)
	playBatches(h, "a")
	wantDrain(t, backendOf(h), lineJob(dstream.Options{}, addTally, addUnusedTotals))
	wantEqual(t, "total", stateOf[int64](t, h, "totals", "a"), 3)
}

func TestStateThatWasNeverUsedIsNoAnswer(t *testing.T) {
	h := weirtest.New(t)
	playBatches(h, "a")
	wantDrain(t, backendOf(h), lineJob(dstream.Options{}, addTally, addUnusedTotals), "no output uses this state", "totals")
	_, _, err := dstream.ReadState[int64](t.Context(), h.Store(), "job", "totals", "a")
	wantError(t, err, weir.ErrNotFound, "no output uses it")
	playBatches(h, "a")
	wantDrain(t, backendOf(h), lineJob(dstream.Options{}, addTally, addTotals), "starts empty", "operator=totals")
	wantEqual(t, "total", stateOf[int64](t, h, "totals", "a"), 1)
}

func TestAddedInputTellsWhatItSkips(t *testing.T) {
	h := weirtest.New(t)
	h.Append("old", "a")
	playBatches(h, "a")
	job := func(streams ...string) *dstream.Job {
		return plainJob(func(g *dstream.Graph) {
			for _, stream := range streams {
				discard(g.Lines(stream))
			}
		})
	}
	wantDrain(t, backendOf(h), job("in"))
	h.Append("new", "a")
	playBatches(h, "")
	wantDrain(t, backendOf(h), job("in", "new"))
	wantDrain(t, backendOf(h), job("in", "new", "old"), "new input", "stream=old")
	wantDrain(t, backendOf(h), job("in", "new", "old"))
}

func TestCodeGoesBackToBeforeAnAddedField(t *testing.T) {
	type retyped struct {
		Last bool
		N    int
	}
	type renamed struct{ M int }
	wider := func(in textStream) {
		discard(tallying(in, "tally", func(s *widerTally, word string) { s.N, s.Last = s.N+1, word }))
	}
	h := withOldJob(t)
	for i, tally := range []func(textStream){wider, addTally} {
		job := lineJob(dstream.Options{}, tally, addTotals)
		wantNoError(t, checkpoint.Check(t.Context(), h.Store(), job))
		h.Start(job)
		playBatches(h, []string{"a b", "a"}[i])
		h.Stop()
	}
	wantEqual(t, "changed since", stateOf[tally](t, h, "tally", "a"), tally{4})
	wantEqual(t, "as the later code left it", stateOf[tally](t, h, "tally", "b"), tally{2})
	check := func(add func(textStream)) error {
		return checkpoint.Check(t.Context(), h.Store(), lineJob(dstream.Options{}, add, addTotals))
	}
	wantNoError(t, check(wider))
	wantError(t, check(func(in textStream) { discard(tallying(in, "tally", func(*retyped, string) {})) }), dstream.ErrIncompatible, "earlier code", "field Last changed")
	wantError(t, check(func(in textStream) { discard(tallying(in, "tally", func(*renamed, string) {})) }), dstream.ErrIncompatible, "field N was removed")
}

func TestTimeoutsComeAndGo(t *testing.T) {
	var timedOut weirtest.Collector[string]
	job := func(timeout time.Duration) *dstream.Job {
		list := dstream.ListState[int64]{Name: "list", Expiry: timeout}
		return plainJob(func(g *dstream.Graph) {
			in := withOnes(g.Lines("in"))
			saved(dstream.MapWithState(in, dstream.StateSpec{Name: "s", Timeout: timeout}, func(key string, _ int64, s *dstream.State[int], emit func(string)) error {
				if s.Set(1); s.TimingOut() {
					emit(key)
				}
				return nil
			}).Rows, "out", &timedOut)
			discard(onEachRow(in, func(c *dstream.Call, value int64) { list.Append(c, value) }, list))
		})
	}
	h := weirtest.New(t)
	run := func(timeout time.Duration, batches ...string) (kept int) {
		h.Start(job(timeout))
		playBatches(h, batches...)
		h.Stop()
		for _, err := range checkpoint.ScanJSON(t.Context(), h.Store(), "job", jobRecordState(t, h, "list"), checkpoint.Range[json.RawMessage]{}) {
			wantNoError(t, err)
			kept++
		}
		return kept
	}
	wantEqual(t, "without", run(0, "a a b", "c"), 4)
	wantEqual(t, "once it is added", run(seconds(3), "", "b", "", "", ""), 1)
	wantEqual(t, "once it is removed", run(0, "", "", "", "", "d"), 2)
	wantEqual(t, "once it is back", run(seconds(1), "", "", ""), 0)
	wantEqual(t, "keys that timed out", timeline(&timedOut), "6:[a c] 14:[b d]")
}

func jobRecordState(t *testing.T, h *weirtest.Harness, suffix string) (name string) {
	for name = range jobRecord(t, h).Definition.Operators {
		if strings.HasSuffix(name, "."+suffix) {
			break
		}
	}
	return name
}

func TestAddedInputStartsFromItsBeginning(t *testing.T) {
	var totals, recent jsonRows
	job := func(streams ...string) *dstream.Job {
		return dstream.NewJob("job", dstream.Options{NewInputsFromStart: true}, func(g *dstream.Graph) {
			all := g.Lines(streams[0])
			for _, stream := range streams[1:] {
				all = dstream.Union(all, g.Lines(stream))
			}
			dstream.Save(dstream.RunningCountByValue(all, "totals").Rows, "totals", &totals)
			dstream.Save(dstream.CountByValueAndWindow(all, dstream.Window{Length: seconds(2)}), "recent", &recent)
		})
	}
	h := weirtest.New(t)
	h.Start(job("in"))
	for range 3 {
		h.Append("old", "x")
		playBatches(h, "a")
	}
	h.Stop()
	h.Start(job("in", "old"))
	trimmed, err := h.Store().Trim(t.Context(), "old", h.Now())
	wantNoError(t, err)
	wantEqual(t, "records trimmed before the job has them", trimmed, 0)
	for _, record := range []string{"x", "y", "y"} {
		h.Restart()
		h.Append("old", record)
		h.Advance(time.Second)
	}
	wantEqual(t, "total", stateOf[int64](t, h, "totals", "x"), 4)
	wantEqual(t, "window", terse(textBetween(&recent, atSecond(4), h.Now())), "{05,key:x,value:4} {05,key:y,value:1} {06,key:y,value:2} ")
	for output, rows := range map[string]*jsonRows{"totals": &totals, "recent": &recent} {
		wantEqual(t, "replay", replayText(t, h, job("in", "old"), dstream.ReplayOptions{Committed: true, Output: output}), textBetween(rows, origin, h.Now()))
	}
}
