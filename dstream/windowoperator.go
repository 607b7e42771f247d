package dstream

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/engine/watermark"
	"github.com/weir/weir/internal/engine/window"
)

// A windowMark is the watermark of event windows, as their dial reads it.
type windowMark interface {
	engine.Timed
	Load(ctx context.Context) error
	Pending() engine.Pending
	// before is where earlier batches left it.
	before() int64
	// open returns what takes the times of a partition's events, or nil.
	open(t *engine.Task) (see func(at int64, late bool))
	// advance moves it, and has the windows closed that end in (from, to].
	advance(b *engine.Batch, closeWindows func(from, to int64) error) error
	// horizon is watermark.Mark's, and raise moves it to at least the end of a window.
	horizon(b *engine.Batch) (horizon int64, closes bool)
	raise(end int64)
}

// openWindows is what a watermark needs to know of them.
type openWindows interface {
	HoldsAny() bool
	NextEnd(watermark int64) int64
	LastEnd(t int64) int64
}

type windowOperator[T any, K comparable, V any] struct {
	windowing[T, K, V]
	windowMark
	dial
	windows window.Events[K, V]
	// closedFor returns the watermark from which an event is late.
	closedFor      func(at int64) int64
	out            *stream[WindowResult[K, V]]
	late, lastLate []T
}

func eventWindows[T any, K comparable, V any](op *engine.Node, in DStream[T], w EventWindow, how windowing[T, K, V]) (results DStream[WindowResult[K, V]], late DStream[T]) {
	o := &windowOperator[T, K, V]{windowing: how, out: pushed[WindowResult[K, V]](op)}
	cells := window.Cells[K, V]{Node: op, Keys: keyCodec[K](op), Values: valueCodec[V](op), Reduce: how.merge, Consumes: how.consumes}
	if cells.Values != nil {
		// The first release encoded no window in a replay.
		cells.Values.DropsZones = func() bool { return op.Graph.Rules1 && !op.Graph.Replaying }
	}
	var kind string
	if w.Gap != 0 {
		if w.Length != 0 || w.Slide != 0 || w.Zone != nil || w.Offset != 0 || w.LateInOpenWindows {
			op.Fail("a session window has a Gap, and no Length or Slide and no Zone, Offset or LateInOpenWindows")
		}
		kind, o.windows = fmt.Sprintf("%s with a gap of %v", state.KindSessions, w.Gap), window.NewSessions(cells, op.Milliseconds("gap", w.Gap))
	} else {
		var shape window.Shape
		shape, o.dial, kind = w.shape(op)
		o.windows = window.NewFixed(cells, shape)
	}
	op.Save(w.Name, describe(kind, cells.Keys, cells.Values))
	if o.closedFor = o.windows.FirstEnd; w.LateInOpenWindows {
		o.closedFor = o.windows.LastEnd
	}
	if len(in.s.clocks) == 0 {
		o.windowMark, o.out.dated = newOwnMark(op, w, o.dial, o.windows), true
	} else {
		w.checkOnTimedStream(op)
		mark := watermark.NewMark(op, in.s.clocks)
		o.windowMark, o.out.clocks = newStreamMark(op, mark, o.dial, o.windows), []watermark.Source{mark}
	}
	op.Operator, op.Windowed = o, true
	in.s.feed(op, o.take)
	late = source(newNode("late events", op), func(b *engine.Batch) (RDD[T], error) { return fromRows(b, o.lastLate), nil })
	return DStream[WindowResult[K, V]]{o.out}, late
}

func (o *windowOperator[T, K, V]) Load(ctx context.Context) error {
	if err := o.windows.Load(ctx); err != nil {
		return err
	}
	return o.windowMark.Load(ctx)
}

func (o *windowOperator[T, K, V]) take(t *engine.Task) func(T) {
	var late []T
	t.InOrder(o.out.Label, func() error {
		o.late = append(o.late, late...)
		return nil
	})
	slots, see, mark := o.windows.Open(t), o.open(t), o.before()
	// These are of the row before, whose time the next one often has.
	var (
		last                time.Time
		at, place           int64
		known, held, isLate bool
	)
	return guard(t, o.out.Label, func(row T) error {
		key, instant := o.place(t, row)
		if !known || !instant.Equal(last) {
			if err := watermark.CheckTime(instant); err != nil {
				return err
			}
			last, known, at = instant, true, o.read(instant)
			place, held = o.windows.Place(at)
			isLate = held && o.closedFor(at) <= mark
		}
		if isLate {
			late = append(late, row)
		} else if held {
			slot := slots(key, place)
			if slot.Present {
				slot.Value = o.add(slot.Value, row)
			} else {
				slot.Value, slot.Present = o.start(row), true
			}
		}
		if see != nil {
			see(at, isLate)
		}
		return nil
	})
}

// Step pushes results on as windows close, so they are never all in memory.
func (o *windowOperator[T, K, V]) Step(b *engine.Batch) error {
	const maxPartitions = 16
	b.Late.Add(uint64(len(o.late)))
	o.late, o.lastLate = nil, o.late
	if err := o.windows.Absorb(b); err != nil {
		return err
	}
	out, tapped := recut[window.Result[K, V]]{size: rowsPerPartition}, o.out.tapped()
	push := func() error {
		defer func() { out.partitions = nil }()
		return RDD[window.Result[K, V]]{batch: b, partitions: out.partitions}.push(o.openResults)
	}
	last := int64(watermark.Before)
	emit := func(results []window.Result[K, V]) error {
		if len(results) > 0 {
			last = results[len(results)-1].End
		}
		if tapped {
			out.add(results, len(results), func(n int) int { return n })
		}
		if len(out.partitions) < min(2*b.Job.Workers, maxPartitions) {
			return nil
		}
		return push()
	}
	if err := o.advance(b, func(from, to int64) error { return o.windows.Close(b, from, to, emit) }); err != nil {
		return err
	}
	if horizon, closes := o.horizon(b); closes {
		if err := o.windows.Close(b, o.before(), o.windows.LastEnd(o.readMilli(horizon)), emit); err != nil {
			return err
		}
		o.raise(last)
	}
	out.cut()
	return push()
}

func (o *windowOperator[T, K, V]) openResults(t *engine.Task) func(window.Result[K, V]) {
	var row WindowResult[K, V]
	down, end := o.out.open(t), int64(watermark.Before)
	return func(r window.Result[K, V]) {
		if o.zone == nil || r.End != end {
			row.Start, row.End, end = o.instant(r.Start), o.instant(r.End), r.End
		}
		row.Key, row.Value, t.Time = r.Key, r.Value, row.End.UnixMilli()-1
		down(row)
	}
}

// A streamMark is the watermark of a window's stream.
type streamMark struct {
	*watermark.Mark
	dial
	op      *engine.Node
	windows openWindows
	// progress has the end of the windows that have closed, so that none is given
	// twice if new code adds or removes WithEventTime.
	progress eventProgress
	due      int64
}

func newStreamMark(op *engine.Node, mark *watermark.Mark, d dial, windows openWindows) *streamMark {
	return &streamMark{Mark: mark, dial: d, op: op, windows: windows, progress: noProgress}
}

func (m *streamMark) Load(ctx context.Context) error {
	if err := m.progress.load(ctx, m.op.Saved); err != nil {
		return err
	}
	err := m.Mark.Load(ctx)
	m.schedule(m.progress.Watermark)
	return err
}

func (m *streamMark) Watermark(t int64) backend.Watermark { return m.Describe(t) }

func (m *streamMark) Pending() engine.Pending {
	return engine.Pending{EventTimer: m.due, Open: m.windows.HoldsAny()}
}

func (m *streamMark) before() int64 { return max(m.reached(m.Before), m.progress.Watermark) }

func (*streamMark) open(*engine.Task) func(int64, bool) { return nil }

func (m *streamMark) advance(b *engine.Batch, closeWindows func(from, to int64) error) error {
	m.Advance(b)
	from := m.before()
	to := max(from, m.reached(m.Now))
	if to != m.progress.Watermark {
		m.progress.Watermark = to
		m.progress.save(m.op.Saved)
	}
	err := closeWindows(from, to)
	m.schedule(to)
	return err
}

func (m *streamMark) horizon(b *engine.Batch) (int64, bool) { return m.Horizon(b) }

func (m *streamMark) raise(end int64) {
	if end > m.progress.Watermark {
		m.progress.Watermark = end
		m.progress.save(m.op.Saved)
		m.Raise(m.instant(end).UnixMilli())
	}
	m.schedule(m.progress.Watermark)
}

func (m *streamMark) schedule(now int64) {
	if m.due, m.Due, m.Holding = 0, watermark.After, m.windows.HoldsAny(); m.Holding {
		m.Due = m.instant(m.windows.NextEnd(now)).UnixMilli() - 1
		m.due = m.Reaches(m.Due + 1)
	}
}
