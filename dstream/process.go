package dstream

import (
	"cmp"
	"errors"
	"time"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine/keyed"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/engine/watermark"
)

// A ProcessSpec holds the functions of [Process]. The calls for one key come one at
// a time. A call that fails emits nothing, and changes no state and no timer.
type ProcessSpec[K comparable, V, R any] struct {
	// Name is what its timers are saved under, and each state as Name.STATE.
	Name string
	// State declares each [ValueState], [ListState] and [MapState] that its calls use.
	State []ProcessState
	// InTimeOrder holds each row back until the watermark has passed it. A key then
	// gets its rows and timers in the order of their times, rows first.
	InTimeOrder bool

	// OnRow takes each row, late ones too.
	OnRow func(c *Call, key K, value V, emit func(R)) error
	// OnTimer takes the timers of event time, and OnBatchTimer those of batch time.
	// New code without one drops the timers that earlier code has set.
	OnTimer, OnBatchTimer func(c *Call, key K, emit func(R)) error
}

// Process calls functions for each row and timer of a key, with that key's state. In
// a batch, rows come first, then timers of batch time, and then what the watermark
// has passed.
//
// On a stream with event time, an emitted row has the time of the row or timer in
// hand. For a timer of batch time that is the watermark, once there is one.
func Process[K comparable, V, R any](in DStream[Pair[K, V]], spec ProcessSpec[K, V, R]) DStream[R] {
	op := newNode("Process", in.s.Node)
	p := &process[K, V, R]{ProcessSpec: spec, timed: len(in.s.clocks) > 0, keys: keyCodec[K](op)}
	if spec.OnRow == nil {
		op.Fail("it needs an OnRow function")
	}
	if spec.InTimeOrder || spec.OnTimer != nil {
		needTime(op, in)
	}
	description := describe("Process", p.keys, valueCodec[unit](op))
	if spec.InTimeOrder {
		p.values = valueCodec[V](op)
		description = describe("Process in time order", p.keys, p.values)
	}
	op.Save(spec.Name, description)
	for _, declared := range spec.State {
		if declared == nil {
			op.Fail("one of its states is nil")
			continue
		}
		p.states = append(p.states, declared.declare(op, description.Key))
	}
	p.keyedStream = newKeyedStream(op, in.s.clocks, p.open)
	op.Operator, p.Reach, p.Endless = p, timerReach.Milliseconds(), true
	feedKeyed(p.keyedStream, in, keyedFeed[V, processRow[V]]{wrap: func(at int64, value V) (r processRow[V], err error) {
		if r.at = at; spec.InTimeOrder {
			r.encoded, err = p.values.Append(nil, value)
		} else {
			r.value = value
		}
		return r, err
	}})
	return DStream[R]{p.out}
}

type process[K comparable, V, R any] struct {
	ProcessSpec[K, V, R]
	*keyedStream[K, processRow[V], R]
	timed  bool
	keys   *codec.Key[K]
	values *codec.Value[V] // if rows wait
	states []*declaredState
}

type processRow[V any] struct {
	at      int64
	value   V
	encoded []byte // in place of value, if it waits
}

// timerReach bounds the timers that the end of a backfill fires.
const timerReach = 366 * 24 * time.Hour

// The tags in the queue. That of a row goes on with its sequence.
const (
	tagRow   = "r"
	tagTimer = "t"
)

func (p *process[K, V, R]) open(t *turn[K, R]) keyed.Handler[processRow[V]] {
	c := &Call{keyed: t.Call, states: p.states, timed: p.timed, takesTimers: p.OnTimer != nil, takesBatchTimers: p.OnBatchTimer != nil}
	var (
		rows      []R
		succeeded bool
	)
	emit, keys := func(row R) { rows = append(rows, row) }, p.keys.NewEncoder()
	// settle notes how a call has ended. A misuse or a failure of the store is no fault of its row.
	settle := func(err error) error {
		if succeeded = err == nil; c.err != nil {
			return nil
		}
		return err
	}
	onRow := guard(t.Task, p.op.Label, func(row Pair[K, V]) error { return settle(p.OnRow(c, row.Key, row.Value, emit)) })
	onTimer := guard(t.Task, p.op.Label, func(timer Pair[K, time.Time]) error { return settle(p.OnTimer(c, timer.Key, emit)) })
	onBatchTimer := guard(t.Task, p.op.Label, func(timer Pair[K, time.Time]) error { return settle(p.OnBatchTimer(c, timer.Key, emit)) })
	finish := func(at int64) error {
		if !succeeded || c.err != nil {
			t.Undo()
		} else {
			for _, row := range rows {
				t.emit(at, row)
			}
		}
		rows, succeeded = rows[:0], false
		return c.err
	}
	callRow := func(at int64, value V) error {
		c.at, c.inTimer = at, false
		onRow(Pair[K, V]{t.key, value})
		return finish(at)
	}
	return keyed.Handler[processRow[V]]{
		Start: func() error {
			c.valueKey = state.EntryKey(keys.Encode(nil, t.key))
			return nil
		},
		Row: func(r processRow[V]) error {
			if !p.InTimeOrder {
				return callRow(cmp.Or(c.untimed(), r.at), r.value)
			}
			t.Queue(keyed.Entry{Time: r.at, Tag: string(t.AppendSequence([]byte(tagRow))), Value: r.encoded})
			return nil
		},
		Due: func(e keyed.Entry) error {
			if e.Tag != tagTimer {
				value, err := p.values.Decode(e.Value)
				if err != nil {
					return err
				}
				return callRow(e.Time, value)
			}
			if c.at, c.inTimer = e.Time, true; c.takesTimers { // new code may have no use for them
				onTimer(Pair[K, time.Time]{t.key, c.Time()})
			}
			return finish(e.Time)
		},
		BatchDue: func(at int64) error {
			if c.at, c.inTimer = at, true; c.takesBatchTimers {
				onBatchTimer(Pair[K, time.Time]{t.key, c.Time()})
			}
			if before := t.Mark.Before; before != watermark.Before {
				at = before
			}
			return finish(at)
		},
	}
}

// A Call gives a function of [Process] the time, state and timers of the key in hand.
// It is valid only during that call, and on its goroutine.
type Call struct {
	keyed                                *keyed.Call
	valueKey                             string
	states                               []*declaredState
	timed, takesTimers, takesBatchTimers bool

	at      int64
	inTimer bool
	err     error // stops the job
}

// untimed returns the time of every row of a stream without event time, or else 0.
func (c *Call) untimed() int64 {
	if c.timed {
		return 0
	}
	return c.keyed.Task.Batch.End
}

func (c *Call) fail(err error) { c.err = cmp.Or(c.err, err) }

// Time returns that of the timer or the row in hand. Without event time, a row has its batch's.
func (c *Call) Time() time.Time { return clock.Time(c.at) }

// Batch returns the batch in hand.
func (c *Call) Batch() Batch { return identify(c.keyed.Task.Batch) }

// Watermark returns the one that earlier batches left, or the zero time if there is none yet.
func (c *Call) Watermark() time.Time {
	if c.keyed.Mark.Before == watermark.Before {
		return time.Time{}
	}
	return clock.Time(c.keyed.Mark.Before)
}

// Late reports whether the row in hand came behind the watermark.
func (c *Call) Late() bool { return !c.inTimer && c.at < c.keyed.Mark.Before }

// SetTimer has OnTimer called for this key once the watermark is past t, and so after
// every row up to t that is not late. A key has at most one timer for a millisecond.
// In a preview, timers set no further ones, so that it ends.
func (c *Call) SetTimer(t time.Time) {
	if !c.takesTimers {
		c.fail(errors.New("it sets a timer, but has no OnTimer function"))
	}
	if c.fail(watermark.CheckTime(t)); c.err == nil && (!c.inTimer || !c.keyed.Task.Batch.Closing) {
		c.keyed.Queue(keyed.Entry{Time: t.UnixMilli(), Tag: tagTimer, Value: state.Present})
	}
}

// DeleteTimer removes this key's timer for t, if it has one.
func (c *Call) DeleteTimer(t time.Time) {
	c.keyed.Queue(keyed.Entry{Time: t.UnixMilli(), Tag: tagTimer})
}

// SetBatchTimer has OnBatchTimer called for this key in the first batch from t on. A
// time that is not after the batch in hand stands for the millisecond after it.
func (c *Call) SetBatchTimer(t time.Time) {
	if !c.takesBatchTimers {
		c.fail(errors.New("it sets a timer of batch time, but has no OnBatchTimer function"))
	}
	if c.fail(watermark.CheckTime(t)); c.err == nil {
		c.keyed.SetTimer(t.UnixMilli())
	}
}

// DeleteBatchTimer removes this key's timer of batch time for t, if it has one.
func (c *Call) DeleteBatchTimer(t time.Time) { c.keyed.DeleteTimer(t.UnixMilli()) }
