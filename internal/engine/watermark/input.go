// Package watermark tells how far event time has come. An Input follows the lanes
// of one stream, and a Mark is the least of the inputs and operators before one.
//
// A watermark is a function of the stored events and of batch time. It never
// depends on which batches without events happen to run, so a restarted job and a
// replay decide as the live run did.
package watermark

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

// MaxLanes bounds the lanes of an input that are not idle.
const MaxLanes = 1 << 16

// An Input is the operator that follows a stream's event times. Its exported
// fields are those of dstream.EventTime, in milliseconds.
type Input struct {
	Node                     *engine.Node
	Lanes                    int
	Lateness, Idle, MaxAhead int64
	Guard                    Guard
	// ByStream means that its lanes are the streams that rows come from.
	ByStream bool

	horizon int64 // later events of the batch in hand do not count
	past    past
	byName  map[string]*lane
	ordered []*lane // by name
	touched []*lane // by the batch in hand
}

type lane struct {
	name string
	Progress
}

// The past is what an input knows beyond its lanes, of which it forgets the idle.
type past struct {
	First     int64 `cbor:"1,keyasint"` // the first batch with an event
	LastEvent int64 `cbor:"2,keyasint"`
	Forgotten int64 `cbor:"3,keyasint"` // the greatest time in those lanes
	// Whole means that as many lanes as expected have had events.
	Whole    bool `cbor:"4,keyasint"`
	ByStream bool `cbor:"5,keyasint"`
}

// Load implements engine.Operator. It drops the lanes that new code can no longer feed.
func (in *Input) Load(ctx context.Context) error {
	saved := in.Node.Saved
	err := saved.ScanPrefix(ctx, state.PrefixMark, func(_ string, value []byte) (err error) {
		in.past, err = wire.Decode[past](value)
		return err
	})
	if err != nil {
		return err
	}
	in.byName = map[string]*lane{}
	return saved.ScanPrefix(ctx, state.PrefixLane, func(key string, value []byte) (err error) {
		l := &lane{name: key[1:]}
		if l.Progress, err = wire.Decode[Progress](value); err != nil {
			return err
		}
		if in.past.ByStream == in.ByStream && (!in.ByStream || l.name == "" || in.Node.Graph.Reads(l.name)) {
			in.byName[l.name], in.ordered = l, append(in.ordered, l)
			return nil
		}
		in.past.Forgotten, in.past.Whole = max(in.past.Forgotten, l.Greatest), false
		saved.Set(string(state.PrefixMark), wire.Encode(in.past))
		saved.Delete(key)
		return nil
	})
}

// Open returns what takes the lane and time of each of a partition's events.
func (in *Input) Open(t *engine.Task) (see func(lane string, at int64)) {
	var (
		byLane = map[string]*[]int64{}
		name   string
		times  *[]int64
	)
	t.InOrder(in.Node.Label, func() error {
		for name, times := range byLane { // lanes do not affect each other
			l := in.touch(name, t.Batch.End)
			if in.Node.Graph.HoldsAt(t.Batch.End) { // in any order, no event speaks against another
				l.Believe()
				l.Greatest = slices.Max(append(*times, l.Greatest))
				continue
			}
			for _, at := range *times {
				l.See(at)
			}
		}
		if len(in.touched) > MaxLanes {
			return in.tooManyLanes()
		}
		return nil
	})
	return func(lane string, at int64) {
		if at > in.horizon { // a lane with only such events would hold all others back
			return
		}
		if times == nil || lane != name {
			if name, times = lane, byLane[lane]; times == nil {
				times = new([]int64)
				byLane[lane] = times
			}
		}
		*times = append(*times, at)
	}
}

func (in *Input) tooManyLanes() error {
	return fault.New(fault.ErrTooLarge, "it has over %d lanes that are not idle; a lane is a source with an order of its own, such as a host, and not a key", MaxLanes)
}

func (in *Input) touch(name string, t int64) *lane {
	if in.byName == nil {
		in.byName = map[string]*lane{}
	}
	l := in.byName[name]
	if l == nil {
		l = &lane{name: strings.Clone(name), Progress: Progress{Greatest: Before}}
		in.byName[l.name] = l
	}
	if l.LastEvent != t {
		l.Begin(t, t, in.Node.Slide, in.Guard)
		in.touched = append(in.touched, l)
	}
	return l
}

// Step implements engine.Operator.
func (in *Input) Step(b *engine.Batch) error {
	for _, l := range in.touched {
		l.End()
	}
	if ends, _ := in.Node.EndsBackfill(b.End); ends {
		for _, l := range in.ordered {
			l.Believe()
			in.Node.Saved.Set(string(state.PrefixLane)+l.name, wire.Encode(l.Progress))
		}
	}
	if len(in.touched) == 0 {
		return nil
	}
	saved, p, known := in.Node.Saved, &in.past, len(in.ordered)
	if p.First == 0 {
		p.First, p.Forgotten = b.End, Before
	}
	p.LastEvent, p.ByStream, p.Whole = b.End, in.ByStream, p.Whole || len(in.byName) >= in.Lanes
	changed := len(in.byName) != known
	for _, l := range in.ordered {
		if p.Whole && in.isIdle(l.LastEvent, b.End) && (len(l.Doubted) == 0 || b.End >= l.LastEvent+in.Guard.Quiet) {
			p.Forgotten, changed = max(p.Forgotten, l.GreatestAt(b.End, in.Guard)), true
			delete(in.byName, l.name)
			saved.Delete(string(state.PrefixLane) + l.name)
		}
	}
	if changed {
		in.ordered = slices.SortedFunc(maps.Values(in.byName), func(a, b *lane) int { return strings.Compare(a.name, b.name) })
	}
	for _, l := range in.touched {
		saved.Set(string(state.PrefixLane)+l.name, wire.Encode(l.Progress))
	}
	saved.Set(string(state.PrefixMark), wire.Encode(*p))
	if in.touched = in.touched[:0]; len(in.ordered) > MaxLanes {
		return in.tooManyLanes()
	}
	return nil
}

// Pending implements engine.Operator.
func (in *Input) Pending() engine.Pending {
	return engine.Pending{Doubts: slices.ContainsFunc(in.ordered, func(l *lane) bool { return len(l.Doubted) > 0 })}
}

// Begin implements engine.Timed.
func (in *Input) Begin(b *engine.Batch) { in.horizon = b.End + in.MaxAhead }

// Watermark implements engine.Timed.
func (in *Input) Watermark(t int64) backend.Watermark {
	r := newReading()
	in.read(t, in.past.First, &r)
	w := r.describe(in.Node, r.at(t))
	w.Input = true
	return w
}

func (in *Input) isIdle(lastEvent, t int64) bool { return in.Idle > 0 && t >= lastEvent+in.Idle }

func (in *Input) reached() int64 { return in.horizon }

func (in *Input) hadEvents(t int64) bool { return in.past.LastEvent == t }

func (in *Input) read(t, since int64, r *reading) {
	name := in.Node.Saved.Name()
	if !in.past.Whole && (since == 0 || !in.isIdle(max(since, in.past.First), t)) {
		r.active = true
		r.hold(holder{input: name, waiting: true}, Before)
	}
	if in.past.First != 0 {
		r.pass(in.trail(in.past.Forgotten), in.past.LastEvent)
	}
	for _, l := range in.ordered {
		if at := in.trail(l.GreatestAt(t, in.Guard)); in.isIdle(l.LastEvent, t) {
			r.pass(at, l.LastEvent)
		} else {
			r.active = true
			r.hold(holder{input: name, lane: l.name}, at)
		}
	}
}

func (in *Input) trail(greatest int64) int64 { return max(greatest-in.Lateness, Before) }
