package dstream

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/watermark"
)

// EventTime says when a stream's rows happened, and how far out of order they come.
type EventTime[T any] struct {
	// Name is what its progress is saved and shown under.
	Name string
	// Time gives a row's time, which counts to the millisecond. The zero time is an error.
	Time func(T) time.Time
	// Lateness is how far a lane's watermark trails its greatest time so far.
	Lateness time.Duration

	// Lane, unless nil, names the source of a row, such as a host or a Kafka
	// partition. Each has a watermark, and the stream has the least of them. By
	// default a lane is the stored stream that the row came from.
	Lane func(T) string
	// Lanes is how many lanes to expect, 1 by default. There is no watermark until
	// that many have had an event, or Idle has passed.
	Lanes int
	// Idle, unless 0, is the batch time without an event after which a lane no
	// longer holds the watermark back. Once no lane of an operator does, its
	// watermark goes on at the rate of batch time. With 0, it waits for good.
	Idle time.Duration

	// MaxAhead guards against wrong dates, and is an hour by default. An event that
	// is further ahead of its batch has no effect on the watermark, or on its lane.
	MaxAhead time.Duration
	// MaxJump, which is MaxAhead by default, does so in old data. An event that is further
	// ahead of its lane, beyond Lateness, counts only once four later ones agree, a drain
	// ends, or none has come for ConfirmAfter, which is a minute of batch time by default.
	MaxJump, ConfirmAfter time.Duration
}

// WithEventTime gives each row its time, and the stream a watermark. Both pass
// through the operators that work row by row, through a [Union] of streams that
// all have them, and through those that need them.
//
// An operator's watermark is the least of its streams'. It judges a row by the
// watermark that earlier batches left, so a replay decides as the live run did.
func WithEventTime[T any](in DStream[T], e EventTime[T]) DStream[T] {
	op := newNode("WithEventTime", in.s.Node)
	op.Save(e.Name, jobs.Operator{Kind: "event time"})
	input := &watermark.Input{Node: op, Lanes: e.Lanes, ByStream: e.Lane == nil}
	input.Lateness, input.Idle, input.MaxAhead = watermarkSettings(op, e.Lateness, e.Idle, e.MaxAhead)
	input.Guard = watermark.Guard{
		Jump:  op.Milliseconds("MaxJump", cmp.Or(e.MaxJump, clock.Duration(input.MaxAhead))) + input.Lateness,
		Quiet: op.Milliseconds("ConfirmAfter", cmp.Or(e.ConfirmAfter, watermark.DefaultQuiet)),
	}
	if e.Time == nil {
		op.Fail("it needs a Time function")
	}
	if e.Lanes < 0 || e.Lanes > watermark.MaxLanes {
		op.Fail("it can expect up to %d lanes, not %d", watermark.MaxLanes, e.Lanes)
	}
	op.Operator = input
	out := merged(op, []DStream[T]{in}, always, func(label string) pipe[T, T] {
		return func(t *engine.Task, down func(T)) func(T) {
			see := input.Open(t)
			return guard(t, label, func(row T) error {
				at, lane := e.Time(row), t.Stream
				if e.Lane != nil {
					lane = e.Lane(row)
				}
				if err := checkEvent(at, lane); err != nil {
					return err
				}
				see(lane, at.UnixMilli())
				passAt(t, at.UnixMilli(), down, row)
				return nil
			})
		}
	})
	return out.timedBy([]watermark.Source{input})
}

func checkEvent(at time.Time, lane string) error {
	const maxLaneName = 1024
	switch {
	case at.IsZero():
		return fault.New(fault.ErrInvalid, "it has no time")
	case len(lane) > maxLaneName:
		return fault.New(fault.ErrTooLarge, "the name of its lane is over %d bytes", maxLaneName)
	}
	return watermark.CheckTime(at)
}

// watermarkSettings checks durations, and returns them in milliseconds.
func watermarkSettings(op *engine.Node, lateness, idle, maxAhead time.Duration) (_, idleMillis, _ int64) {
	if lateness < 0 {
		op.Fail("its lateness is negative")
	}
	if idle != 0 {
		idleMillis = op.Milliseconds("idle time", idle)
	}
	return lateness.Milliseconds(), idleMillis, op.Milliseconds("MaxAhead", cmp.Or(maxAhead, time.Hour))
}

// passAt gives a row a time, which the other consumers of the row in hand do not see.
func passAt[T any](t *engine.Task, at int64, down func(T), row T) {
	before := t.Time
	t.Time = at
	down(row)
	t.Time = before
}

// timedBy gives a stream event time. Its rows must then be pushed, not pulled.
func (d DStream[T]) timedBy(clocks []watermark.Source) DStream[T] {
	d.s.clocks, d.s.exclusive = clocks, never
	return d
}

// needTime returns the clocks of a stream that op cannot take without them.
func needTime[T any](op *engine.Node, in DStream[T]) []watermark.Source {
	if len(in.s.clocks) == 0 {
		op.Fail("its rows, from %s, have no event time; give them one with WithEventTime, "+
			"after any operator that gathers rows or works by batch", in.s.Label)
	}
	return in.s.clocks
}

// A stamped row is one that is held with its time.
type stamped[T any] struct {
	at  int64
	row T
}

// timedUnion keeps each row's time although a union may hold rows back.
func timedUnion[T any](ins []DStream[T]) DStream[T] {
	var clocks []watermark.Source
	all := make([]DStream[stamped[T]], len(ins))
	for i, in := range ins {
		clocks = watermark.Join(clocks, in.s.clocks)
		all[i] = narrow("Union", in, func(string) pipe[T, stamped[T]] {
			return func(t *engine.Task, down func(stamped[T])) func(T) {
				return func(row T) { down(stamped[T]{t.Time, row}) }
			}
		})
	}
	return narrow("Union", union(all), func(string) pipe[stamped[T], T] {
		return func(t *engine.Task, down func(T)) func(stamped[T]) {
			return func(s stamped[T]) { passAt(t, s.at, down, s.row) }
		}
	}).timedBy(clocks)
}

// lateRows gives the rows of in whose times op finds late. They have no event time.
func lateRows[T any](op *engine.Node, in DStream[T], isLate func(at int64) bool) DStream[T] {
	return merged(newNode("late rows", op), []DStream[T]{in}, always, func(string) pipe[T, T] {
		return func(t *engine.Task, down func(T)) func(T) {
			return func(row T) {
				if isLate(t.Time) {
					down(row)
				}
			}
		}
	})
}
