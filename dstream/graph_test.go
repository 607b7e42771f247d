package dstream_test

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

type textStream = dstream.DStream[string]

func counted(calls *atomic.Int64) func(string) string {
	return func(word string) string {
		calls.Add(1)
		return word
	}
}

func passThrough(in textStream) textStream {
	return dstream.Transform(in, func(_ dstream.Batch, r dstream.RDD[string]) (dstream.RDD[string], error) { return r, nil })
}

func TestSharedStreamIsComputedOnce(t *testing.T) {
	makers := map[string]func(textStream, func(string) string) textStream{
		"Map": dstream.Map[string, string],
		"Transform": func(in textStream, f func(string) string) textStream {
			return dstream.Transform(in, func(_ dstream.Batch, r dstream.RDD[string]) (dstream.RDD[string], error) {
				return dstream.MapRDD(r, f), nil
			})
		},
		"Map and Transform": func(in textStream, f func(string) string) textStream { return passThrough(dstream.Map(in, f)) },
	}
	users := map[string]func(in textStream, seen func(string) string){
		"outputs": func(in textStream, seen func(string) string) {
			dstream.Save(dstream.Map(in, seen), "a", &jsonRows{})
			dstream.Save(dstream.Map(in, seen), "b", &jsonRows{})
		},
		"output and ForeachRDD": func(in textStream, seen func(string) string) {
			dstream.Print(dstream.Map(in, seen), io.Discard, 10)
			dstream.Save(dstream.Map(in, seen), "b", &jsonRows{})
		},
		"Transforms": func(in textStream, seen func(string) string) {
			dstream.Print(dstream.Map(passThrough(in), seen), io.Discard, 10)
			dstream.Save(dstream.Map(passThrough(in), seen), "b", &jsonRows{})
		},
		"Union": func(in textStream, seen func(string) string) {
			dstream.Print(dstream.Map(dstream.Union(in, in), seen), io.Discard, 10)
		},
		"TransformWith": func(in textStream, seen func(string) string) {
			dstream.Print(dstream.TransformWith(in, in, func(_ dstream.Batch, a, b dstream.RDD[string]) (dstream.RDD[string], error) {
				return dstream.MapRDD(a.Union(b), seen), nil
			}), io.Discard, 10)
		},
		"two actions after Cache": func(in textStream, seen func(string) string) {
			dstream.ForeachRDD(dstream.Cache(in), func(_ context.Context, _ dstream.Batch, r dstream.RDD[string]) error {
				_, first := dstream.MapRDD(r, seen).Count()
				_, second := dstream.MapRDD(r, seen).Collect()
				return cmp.Or(first, second)
			})
		},
	}
	for made, maker := range makers {
		for used, user := range users {
			t.Run(made+" for "+used, func(t *testing.T) {
				var computed, seen atomic.Int64
				h := weirtest.New(t)
				h.Start(plainJob(func(g *dstream.Graph) { user(maker(g.Lines("in"), counted(&computed)), counted(&seen)) }))
				playBatches(h, "a b", "", "c")
				wantEqual(t, "rows computed and seen", [2]int64{computed.Load(), seen.Load()}, [2]int64{3, 6})
			})
		}
	}
}

func TestOnlyWhatLeadsToAnOutputRuns(t *testing.T) {
	var unused, other atomic.Int64
	job := plainJob(func(g *dstream.Graph) {
		in := g.Lines("in")
		dangling := dstream.Map(in, counted(&unused))
		dstream.Windowed(dangling, dstream.Window{Length: time.Minute})
		dstream.RunningCountByValue(passThrough(dangling), "unused")
		dstream.Save(in, "out", &jsonRows{})
		dstream.Save(dstream.Map(in, counted(&other)), "other", &jsonRows{})
	})
	h := weirtest.New(t)
	h.Start(job)
	playBatches(h, "a")
	h.Restart()
	playBatches(h, "b")
	wantEqual(t, "replay", terse(replayText(t, h, job, dstream.ReplayOptions{Output: "out"})), "{01,value:a} {02,value:b} ")
	wantEqual(t, "calls", [2]int64{unused.Load(), other.Load()}, [2]int64{0, 2})
}

func TestJobOverSeveralStreams(t *testing.T) {
	var joined weirtest.Collector[dstream.Pair[string, dstream.Joined[int64, int64]]]
	h := weirtest.New(t)
	playBatches(h, "a") // the other stream does not exist yet
	h.Start(plainJob(func(g *dstream.Graph) {
		recent := dstream.CountByValueAndWindow(g.Lines("in"), dstream.Window{Length: seconds(3)})
		saved(dstream.Join(recent, dstream.CountByValue(g.Lines("other"))), "out", &joined)
	}))
	h.Append("other", "a", "a", "b")
	playBatches(h, "b")
	h.Restart()
	h.Append("other", "a")
	playBatches(h, "")
	h.Append("other", "a", "b")
	playBatches(h, "")
	wantEqual(t, "joined", timeline(&joined), "2:[{a {1 2}} {b {1 1}}] 3:[{a {1 1}}] 4:[{b {1 1}}]")
}

func appendWord(dst []byte, _ dstream.Batch, word string) ([]byte, error) {
	return append(dst, word...), nil
}

func TestJobsChainThroughAStream(t *testing.T) {
	h := weirtest.New(t)
	first := dstream.NewJob("first", dstream.Options{}, func(g *dstream.Graph) {
		dstream.SaveAs(g.Lines("in"), "out", appendWord, dstream.StreamSink("middle"))
	})
	var out weirtest.Collector[string]
	second := dstream.NewJob("second", dstream.Options{Batch: blockInterval}, func(g *dstream.Graph) { saved(g.Lines("middle"), "out", &out) })
	h.Start(first, second)
	playBatches(h, "a b")
	h.Restart()
	playBatches(h, "c")
	h.Stop()
	wantNoError(t, dstream.ResetJob(t.Context(), h.Store(), "first"))
	h.Start(first, second)
	playBatches(h, "d", "")
	wantEqual(t, "stream", h.Records("middle"), []string{"a", "b", "c", "d"})
	wantEqual(t, "rows", out.Rows(), []string{"a", "b", "c", "d"})
}

func discard[T any](in dstream.DStream[T]) { dstream.Print(in, io.Discard, 1) }

func keepState[S any](in textStream, name string) {
	discard(dstream.MapWithState(withOnes(in), dstream.StateSpec{Name: name}, func(string, int64, *dstream.State[S], func(int)) error { return nil }).Rows)
}

func TestGraphErrors(t *testing.T) {
	window := func(w dstream.Window) func(textStream) {
		return func(in textStream) { discard(dstream.Windowed(in, w)) }
	}
	eventWindow := func(w dstream.EventWindow) func(textStream) {
		return func(in textStream) {
			results, _ := dstream.ReduceByEventWindow(dstream.TryMap(in, parseTracedEvent), w, joinTraces)
			discard(results)
		}
	}
	everyOther := dstream.Window{Length: seconds(2), Slide: seconds(2)}
	var foreign textStream
	wantNoError(t, plainJob(func(g *dstream.Graph) { foreign = g.Lines("in"); discard(foreign) }).Check())
	cases := []struct {
		says  string
		build func(in textStream)
	}{
		{"no output", func(textStream) {}},
		{"panic: oops", func(textStream) { panic("oops") }},
		{"length is 1.5s", window(dstream.Window{Length: 1500 * time.Millisecond})},
		{"length is 0s", window(dstream.Window{})},
		{"slide is 500ms", window(dstream.Window{Length: time.Second, Slide: 500 * time.Millisecond})},
		{"slide is -1s", window(dstream.Window{Length: time.Second, Slide: -time.Second})},
		{"of its input, 2s", func(in textStream) { window(dstream.Window{Length: seconds(3)})(dstream.Windowed(in, everyOther)) }},
		{"must slide alike", func(in textStream) { discard(dstream.Union(in, dstream.Windowed(in, everyOther))) }},
		{"different graphs", func(in textStream) { discard(dstream.Union(in, foreign)) }},
		{"set Window.Name", func(in textStream) { discard(dstream.Windowed(dstream.RunningCountByValue(in, "n").Rows, everyOther)) }},
		{"needs a name", func(in textStream) { keepState[int](in, "") }},
		{"needs a name", func(in textStream) {
			discard(dstream.ReduceByKeyAndWindowInverse(withOnes(in), everyOther, plus, minus, nil))
		}},
		{"needs a name", eventWindow(dstream.EventWindow{Length: time.Second})},
		{`"a/b"`, func(in textStream) { keepState[int](in, "a/b") }},
		{"another operator has the same name", func(in textStream) { keepState[int](in, "s"); keepState[int](in, "s") }},
		{"another output has the same name", func(in textStream) { dstream.Save(in, "o", nil); dstream.Save(in, "o", nil) }},
		{"output", func(in textStream) { dstream.Save(in, "", nil) }},
		{"*int", func(in textStream) { discard(dstream.CountByValue(dstream.Map(in, func(string) *int { return nil }))) }},
		{"interface", func(in textStream) {
			discard(dstream.CountByValueAndWindow(dstream.Map(in, func(string) any { return nil }), dstream.Window{Length: time.Second, Name: "w"}))
		}},
		{"hidden", func(in textStream) { keepState[struct{ hidden int }](in, "s") }},
		{"func", func(in textStream) { keepState[struct{ F func() }](in, "s") }},
		{"length is 0s", eventWindow(dstream.EventWindow{Name: "w"})},
		{"no Length or Slide", eventWindow(dstream.EventWindow{Name: "w", Gap: time.Second, Length: time.Second})},
		{"lateness is negative", eventWindow(dstream.EventWindow{Name: "w", Gap: time.Second, Lateness: -1})},
		{"idle time is 1ns", eventWindow(dstream.EventWindow{Name: "w", Gap: time.Second, Idle: 1})},
		{"at least one row", func(in textStream) { discard(dstream.Top(in, 0, cmp.Compare[string])) }},
		{"partitions, not 0", func(in textStream) { discard(dstream.Repartition(in, 0)) }},
	}
	h := weirtest.New(t)
	for _, c := range cases {
		t.Run(c.says, func(t *testing.T) {
			job := plainJob(func(g *dstream.Graph) { c.build(g.Lines("in")) })
			wantError(t, job.Check(), weir.ErrInvalid, `job "job"`, c.says)
			wantError(t, job.Run(t.Context(), h.Store()), weir.ErrInvalid, c.says)
			wantError(t, job.Replay(t.Context(), h.Store(), io.Discard, dstream.ReplayOptions{}), weir.ErrInvalid, c.says)
		})
	}
	wantEqual(t, "registered job", jobRecord(t, h).Name, "")
}

func TestOptionErrors(t *testing.T) {
	build := func(g *dstream.Graph) { discard(g.Lines("in")) }
	for says, job := range map[string]*dstream.Job{
		`"a b"`:    dstream.NewJob("a b", dstream.Options{}, build),
		"is -1s":   dstream.NewJob("job", dstream.Options{Batch: -time.Second}, build),
		"is 1.5ms": dstream.NewJob("job", dstream.Options{Batch: 1500 * time.Microsecond}, build),
		"not -1":   dstream.NewJob("job", dstream.Options{Workers: -1}, build),
		`"../x"`:   dstream.NewJob("job", dstream.Options{DeadLetters: "../x"}, build),
		`input ""`: plainJob(func(g *dstream.Graph) { discard(g.Lines("")) }),
	} {
		wantError(t, job.Check(), weir.ErrInvalid, says)
	}
}
