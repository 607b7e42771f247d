package dstream

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/engine/watermark"
	"github.com/weir/weir/internal/engine/window"
)

// An Event is a keyed value with the time at which it happened.
type Event[K, V any] struct {
	Time  time.Time
	Key   K
	Value V
}

// A WindowResult is a key's value over the event times [Start, End).
type WindowResult[K, V any] struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Key   K         `json:"key"`
	Value V         `json:"value"`
}

// An EventWindow groups events by their own time, to the millisecond. Set
// Length for tumbling windows, Length and Slide for sliding ones, or Gap for
// sessions.
//
// Lateness, Patient, Idle, MaxAhead and ConfirmJumps are for a window with a
// watermark of its own. On a stream from [WithEventTime] they must be zero.
type EventWindow struct {
	// Name is what the open windows are saved under.
	Name string
	// Windows start at the multiples of Slide since the Unix epoch. It is Length
	// by default.
	Length, Slide time.Duration
	// Gap ends a key's session this long after its last event.
	Gap time.Duration
	// Zone, unless nil, measures windows and lateness on that zone's clocks. A
	// window of 24 hours then runs from local midnight to the next, even if that
	// takes 23 or 25. It is meant for windows of whole days, and on a stream
	// with event time takes no others.
	Zone *time.Location

	// Lateness is how far the watermark trails the greatest event time so far. A
	// window closes when the watermark reaches its end.
	Lateness time.Duration
	// Patient holds the watermark still while the input is known to end, in
	// [Job.Drain] and [Job.Replay]. No window closes then, so history may come in
	// any order. A Committed replay treats each batch as the job's own run did.
	Patient bool
	// Idle, unless 0, lets windows close on a quiet stream. After this much batch
	// time without any event, event time is taken to have gone on since the last
	// one at the rate of batch time, and each window closes once that is Lateness
	// past its end.
	Idle time.Duration
	// MaxAhead guards against a wrong date: an event that is further ahead of its
	// batch waits in its window, but does not move the watermark. It is an hour
	// by default.
	MaxAhead time.Duration
	// ConfirmJumps extends that guard to old data, as [EventTime.MaxJump] describes.
	ConfirmJumps bool

	// Offset moves the starts of windows. The Unix epoch was a Thursday, so weeks
	// start on Monday with an Offset of four days.
	Offset time.Duration
	// LateInOpenWindows counts an event in those of its sliding windows that are
	// still open. It is then late only once all have closed.
	LateInOpenWindows bool
}

// ReduceByEventWindow reduces each key's values over windows of event time.
// Results gives each window once, in the batch that closes it, ordered by end
// and then by key. It follows the stream's watermark, if that has one, and else
// keeps its own.
//
// An event is judged by the watermark that earlier batches left, so a replay
// decides as the live run did. It is late if a window that would hold it has
// closed or, for sessions, if it is before the watermark. A late event counts in
// no window, and goes to the late stream.
func ReduceByEventWindow[K comparable, V any](in DStream[Event[K, V]], w EventWindow, f func(V, V) V) (results DStream[WindowResult[K, V]], late DStream[Event[K, V]]) {
	return eventWindows(newNode("ReduceByEventWindow", in.s.Node), in, w, windowing[Event[K, V], K, V]{
		place: func(_ *engine.Task, event Event[K, V]) (K, time.Time) { return event.Key, event.Time },
		start: func(event Event[K, V]) V { return event.Value },
		add:   func(value V, event Event[K, V]) V { return f(value, event.Value) },
		merge: f,
	})
}

// AggregateByEventWindow is [ReduceByEventWindow] for a stream with event time, and
// with an accumulator of another type than the values. Add takes a value into an
// accumulator, which starts as the zero A, and merge joins an earlier and a later
// one. Both may change the accumulators that they are given. A result has the time
// of its window's last millisecond.
func AggregateByEventWindow[K comparable, V, A any](in DStream[Pair[K, V]], w EventWindow,
	add func(A, V) A, merge func(A, A) A,
) (results DStream[WindowResult[K, A]], late DStream[Pair[K, V]]) {
	op := newNode("AggregateByEventWindow", in.s.Node)
	needTime(op, in)
	return eventWindows(op, in, w, windowing[Pair[K, V], K, A]{
		place: func(t *engine.Task, row Pair[K, V]) (K, time.Time) { return row.Key, clock.Time(t.Time) },
		start: func(row Pair[K, V]) A { return add(*new(A), row.Value) },
		add:   func(sum A, row Pair[K, V]) A { return add(sum, row.Value) },
		merge: merge, consumes: codec.Shares[A](),
	})
}

// A windowing says how rows of type T make a window's value.
type windowing[T any, K comparable, V any] struct {
	place    func(*engine.Task, T) (K, time.Time)
	start    func(T) V
	add      func(V, T) V
	merge    func(V, V) V
	consumes bool
}

// A dial turns instants into the times that windows are measured in, and back.
type dial struct {
	zone   *time.Location
	offset int64
}

func (d dial) read(t time.Time) int64 { return window.WallMilli(t, d.zone) - d.offset }

func (d dial) readMilli(t int64) int64 { return d.read(clock.Time(t)) }

// reached is read for a watermark, and never goes back.
func (d dial) reached(t int64) int64 {
	if t == watermark.Before || t == watermark.After {
		return t
	}
	return window.LatestShown(t, d.zone) - d.offset
}

func (d dial) instant(t int64) time.Time {
	if d.zone == nil {
		return clock.Time(t + d.offset)
	}
	return window.FirstShowing(clock.Time(t+d.offset), d.zone)
}

// shape checks tumbling or sliding windows, and describes them for the checkpoint.
func (w EventWindow) shape(op *engine.Node) (s window.Shape, d dial, kind string) {
	w.Slide = cmp.Or(w.Slide, w.Length)
	s = window.Shape{Length: op.Milliseconds("length", w.Length), Slide: op.Milliseconds("slide", w.Slide)}
	offset := wholeMilliseconds(op, "offset", w.Offset)
	d = dial{zone: w.Zone, offset: offset - clock.Floor(offset, s.Slide)}
	if kind = fmt.Sprintf("%s of %v sliding by %v", state.KindEventWindows, w.Length, w.Slide); d.zone != nil {
		kind += " in " + d.zone.String()
	}
	if d.offset != 0 {
		kind += fmt.Sprintf(" offset by %v", clock.Duration(d.offset))
	}
	return s, d, kind
}

// checkOnTimedStream is for a window on a stream with event time.
func (w EventWindow) checkOnTimedStream(op *engine.Node) {
	if w.Lateness != 0 || w.Patient || w.Idle != 0 || w.MaxAhead != 0 || w.ConfirmJumps {
		op.Fail("it follows its stream's watermark, so Lateness, Idle and MaxAhead belong in WithEventTime, and Patient and ConfirmJumps do not apply")
	}
	if w.Zone != nil && (w.Length%(24*time.Hour) != 0 || w.Slide%(24*time.Hour) != 0) {
		op.Fail("with a Zone, its length and slide must be whole days, since clocks that go back repeat an hour; shorter windows can have an Offset")
	}
}
