package dstream_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

var errBadWord = errors.New("a word is wrong")

func rejectBad(word string) (string, error) {
	if strings.Contains(word, "bad") {
		return "", errBadWord
	}
	return word, nil
}

func panicOnBad(words ...string) string {
	joined, err := rejectBad(strings.Join(words, ""))
	if err != nil {
		panic(err)
	}
	return joined
}

func joinOrPanic(a, b string) string { return panicOnBad(a, b) }

type textPair = dstream.Pair[string, string]

func underKey(in textStream) dstream.DStream[textPair] {
	return dstream.Map(in, func(word string) textPair { return textPair{Key: "k", Value: word} })
}

// failingOperators fail on the word "bad". Those with perRecord can say so.
var failingOperators = []struct {
	operator  string
	perRecord bool
	build     func(in textStream)
}{
	{"Map (errors_test.go:", true, func(in textStream) { discard(dstream.Map(in, func(w string) string { return panicOnBad(w) })) }},
	{"TryMap", true, func(in textStream) { dstream.Save(dstream.TryMap(in, rejectBad), "out", &jsonRows{}) }},
	{"Filter", true, func(in textStream) { discard(dstream.Filter(in, func(w string) bool { return panicOnBad(w) != "" })) }},
	{"FlatMap", true, func(in textStream) {
		discard(dstream.FlatMap(in, func(w string, _ func(int)) error { _, err := rejectBad(w); return err }))
	}},
	{"MapValues", true, func(in textStream) {
		discard(dstream.MapValues(underKey(in), func(w string) string { return panicOnBad(w) }))
	}},
	{"Reduce", true, func(in textStream) { discard(dstream.Reduce(in, joinOrPanic)) }},
	{"ReduceByKey", true, func(in textStream) { discard(dstream.ReduceByKey(underKey(in), joinOrPanic)) }},
	{"CombineByKey", true, func(in textStream) {
		discard(dstream.CombineByKey(underKey(in), strings.Clone, joinOrPanic, joinOrPanic))
	}},
	{"ReduceByKeyAndWindow", true, func(in textStream) {
		discard(dstream.ReduceByKeyAndWindow(underKey(in), dstream.Window{Length: seconds(2)}, joinOrPanic))
	}},
	{`RunningReduceByKey "s"`, true, func(in textStream) { discard(dstream.RunningReduceByKey(underKey(in), "s", joinOrPanic).Rows) }},
	{`MapWithState "s"`, true, func(in textStream) {
		discard(dstream.MapWithState(underKey(in), dstream.StateSpec{Name: "s"}, func(_, w string, _ *dstream.State[int], _ func(int)) error {
			_, err := rejectBad(w)
			return err
		}).Rows)
	}},
	{`UpdateStateByKey "s"`, true, func(in textStream) {
		discard(dstream.UpdateStateByKey(underKey(in), "s", func(_ string, words []string, _ string, _ bool) (string, bool) {
			return panicOnBad(words...), true
		}))
	}},
	{`ReduceByEventWindow "s"`, true, func(in textStream) {
		events := dstream.Map(in, func(w string) dstream.Event[int, string] { return dstream.Event[int, string]{Time: origin, Value: w} })
		results, _ := dstream.ReduceByEventWindow(events, dstream.EventWindow{Name: "s", Length: time.Minute}, joinOrPanic)
		discard(results)
	}},
	{`Save "out"`, true, func(in textStream) {
		dstream.SaveAs(in, "out", func(dst []byte, _ dstream.Batch, w string) ([]byte, error) { return append(dst, panicOnBad(w)...), nil }, &jsonRows{})
	}},
	{"MapRDD", true, func(in textStream) {
		discard(dstream.Transform(in, func(_ dstream.Batch, r dstream.RDD[string]) (dstream.RDD[string], error) {
			return dstream.MapRDD(r, func(w string) string { return panicOnBad(w) }), nil
		}))
	}},
	{"Top", false, func(in textStream) {
		discard(dstream.Top(in, 5, func(a, b string) int { return len(panicOnBad(a, b)) }))
	}},
	{"MapPartitions", false, func(in textStream) {
		discard(dstream.MapPartitions(in, func(words []string, emit func(string)) error { emit(panicOnBad(words...)); return nil }))
	}},
	{`ReduceByKeyAndWindowInverse "s"`, false, func(in textStream) {
		concat := func(a, b string) string { return a + b }
		discard(dstream.ReduceByKeyAndWindowInverse(underKey(in), dstream.Window{Length: seconds(2), Name: "s"}, concat, concat,
			func(_, all string) bool { return panicOnBad(all) != "" }))
	}},
	{"Transform", false, func(in textStream) {
		discard(dstream.Transform(in, func(_ dstream.Batch, r dstream.RDD[string]) (dstream.RDD[string], error) {
			return r.Sort(func(a, b string) int { return len(panicOnBad(a, b)) }), nil
		}))
	}},
	{"ForeachRDD", false, func(in textStream) {
		dstream.ForeachRDD(in, func(_ context.Context, _ dstream.Batch, r dstream.RDD[string]) error {
			words, err := r.Collect()
			_, bad := rejectBad(strings.Join(words, ""))
			return cmp.Or(err, bad)
		})
	}},
}

// playBadWord puts the word "bad" at offset 3, in the second partition of batch 2.
func playBadWord(h *weirtest.Harness) {
	playBatches(h, "a")
	h.Append("in", "b")
	h.Advance(blockInterval)
	h.Append("in", "c", "bad", "d")
	h.Advance(time.Second - blockInterval)
}

func TestFailureNamesOperatorBatchAndRecord(t *testing.T) {
	for _, c := range failingOperators {
		for _, workers := range []int{1, 4} {
			t.Run(fmt.Sprint(c.operator, " on ", workers), func(t *testing.T) {
				h := weirtest.New(t)
				job := dstream.NewJob("job", dstream.Options{Workers: workers}, func(g *dstream.Graph) { c.build(g.Lines("in")) })
				var bystander jsonRows
				h.Start(job, dstream.NewJob("bystander", dstream.Options{}, func(g *dstream.Graph) { dstream.Save(g.Lines("in"), "out", &bystander) }))
				playBadWord(h)
				wantError(t, h.Err(job), errBadWord, `job "job": `+c.operator, "batch 2026-01-01T00:00:02Z")
				if failure, _ := errors.AsType[*dstream.Error](h.Err(job)); c.perRecord && !strings.Contains(failure.Record, "bad") {
					t.Errorf("the record is %q", failure.Record)
				}
				playBatches(h, "e")
				wantEqual(t, "rows of another job", len(bystander.Rows()), 6)
				wantEqual(t, "checkpoint", secondOf(time.UnixMilli(jobRecord(t, h).Committed)), 1)
			})
		}
	}
}

type letter struct {
	Job, Operator, Error, Record, Stream string
	Batch                                time.Time
	Offset                               int
}

func deadLetters(t testing.TB, h *weirtest.Harness) []letter {
	records := h.Records("dead")
	letters := make([]letter, len(records))
	for i, record := range records {
		wantNoError(t, json.Unmarshal([]byte(record), &letters[i]))
	}
	return letters
}

func TestEachOperatorWritesOneDeadLetter(t *testing.T) {
	for _, c := range failingOperators {
		if !c.perRecord {
			continue
		}
		t.Run(c.operator, func(t *testing.T) {
			h := weirtest.New(t)
			h.Start(dstream.NewJob("job", dstream.Options{DeadLetters: "dead"}, func(g *dstream.Graph) { c.build(g.Lines("in")) }))
			playBadWord(h)
			h.Restart()
			playBatches(h, "e")
			letters := deadLetters(t, h)
			if len(letters) != 1 || !strings.HasPrefix(letters[0].Operator, c.operator) || !strings.Contains(letters[0].Record, "bad") {
				t.Errorf("letters: %+v", letters)
			}
		})
	}
}

func TestDeadLetterLeavesNoRowsOrState(t *testing.T) {
	var doubled, running weirtest.Collector[string]
	h := weirtest.New(t)
	h.Start(dstream.NewJob("job", dstream.Options{DeadLetters: "dead"}, func(g *dstream.Graph) {
		in := g.Lines("in")
		saved(dstream.FlatMap(in, func(w string, emit func(string)) error { emit(w); emit(panicOnBad(w)); return nil }), "doubled", &doubled)
		saved(dstream.MapWithState(underKey(in), dstream.StateSpec{Name: "s"}, func(_, w string, s *dstream.State[string], emit func(string)) error {
			before, _ := s.Get()
			s.Set(before + w)
			emit(before + w)
			_, err := rejectBad(w)
			return err
		}).Rows, "running", &running)
	}))
	playBatches(h, "a bad b")
	wantEqual(t, "rows", timeline(&doubled)+timeline(&running), "1:[a a b b]1:[a ab]")
	first := deadLetters(t, h)[0]
	first.Operator = ""
	wantEqual(t, "letter", first, letter{Job: "job", Error: "panic: a word is wrong", Record: "bad", Stream: "in", Batch: atSecond(1), Offset: 1})
}

func TestRecomputedRDDRepeatsNoDeadLetter(t *testing.T) {
	h := weirtest.New(t)
	h.Start(dstream.NewJob("job", dstream.Options{DeadLetters: "dead"}, func(g *dstream.Graph) {
		dstream.ForeachRDD(dstream.TryMap(g.Lines("in"), rejectBad), func(_ context.Context, _ dstream.Batch, r dstream.RDD[string]) error {
			_, first := r.Count()
			_, second := r.Filter(func(w string) bool { return panicOnBad(w+"ad") != "" }).Collect()
			return cmp.Or(first, second)
		})
	}))
	playBatches(h, "bad b bad c")
	var offsets []int
	for _, l := range deadLetters(t, h) {
		offsets = append(offsets, l.Offset)
	}
	wantEqual(t, "offsets", offsets, []int{0, 2, 1})
}

func TestSecondRunIsRefused(t *testing.T) {
	var out weirtest.Collector[string]
	job := plainJob(func(g *dstream.Graph) { saved(g.Lines("in"), "out", &out) })
	h := weirtest.New(t)
	h.Start(job)
	wantError(t, job.Run(t.Context(), h.Store()), dstream.ErrRunning, `"job"`)
	wantError(t, dstream.ResetJob(t.Context(), h.Store(), "job"), dstream.ErrRunning)
	wantError(t, dstream.RemoveJob(t.Context(), h.Store(), "job"), dstream.ErrRunning)
	playBatches(h, "a")
	wantEqual(t, "rows", timeline(&out), "1:[a]")
}

func TestClosingTheStoreEndsAJob(t *testing.T) {
	for _, busy := range []bool{false, true} {
		store, err := weir.Open(t.TempDir(), weir.Options{BlockInterval: time.Millisecond, NoSocket: true})
		wantNoError(t, err)
		wantNoError(t, store.Append(t.Context(), "in", []byte("a")))
		reached, closed, ended := make(chan struct{}, 1), make(chan struct{}), make(chan error)
		job := dstream.NewJob("job", dstream.Options{Batch: time.Millisecond}, func(g *dstream.Graph) {
			words := dstream.Map(g.Lines("in"), func(w string) string {
				if reached <- struct{}{}; busy {
					<-closed
				}
				return w
			})
			dstream.Save(dstream.RunningCountByValue(words, "counts").Rows, "out", dstream.StreamSink("out"))
		})
		go func() { ended <- job.Run(t.Context(), store) }()
		<-reached
		wantNoError(t, store.Close())
		close(closed)
		wantError(t, <-ended, weir.ErrClosed)
		wantError(t, job.Run(t.Context(), store), weir.ErrClosed)
		wantError(t, job.Replay(t.Context(), store, io.Discard, dstream.ReplayOptions{}), weir.ErrClosed)
	}
}
