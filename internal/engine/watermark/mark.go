package watermark

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

// A Source is an Input, or the Mark of an operator.
type Source interface {
	// read adds where it stands at batch time t. What has had no event has been
	// quiet since the reader's first, which is in batch since.
	read(t, since int64, r *reading)
	hadEvents(t int64) bool
}

// Join returns the sources of two streams, each once.
func Join(a, b []Source) []Source {
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(s Source) bool { return slices.Contains(a, s) }))
}

// A reading sums up lanes.
type reading struct {
	least  int64 // of those that count, or After
	holder holder
	// Of the idle ones: the greatest watermark, the last batch with an event, and the
	// greatest watermark of an operator.
	greatest, lastEvent, floor int64
	active                     bool // whether any is not idle
}

type holder struct {
	input, lane string
	waiting     bool
}

func newReading() reading { return reading{least: After, greatest: Before, floor: Before} }

func (r *reading) hold(by holder, at int64) {
	if at < r.least {
		r.least, r.holder = at, by
	}
}

func (r *reading) pass(at, lastEvent int64) {
	r.greatest, r.lastEvent = max(r.greatest, at), max(r.lastEvent, lastEvent)
}

// at returns the watermark. If all lanes are idle, it goes on at the rate of batch time.
func (r *reading) at(t int64) int64 {
	switch {
	case r.least != After:
		return r.least
	case r.greatest == Before:
		return r.floor
	}
	return max(r.greatest+t-r.lastEvent, r.floor)
}

func (r *reading) describe(node *engine.Node, at int64) backend.Watermark {
	w := backend.Watermark{Operator: node.Saved.Name(), Idle: !r.active}
	if r.active {
		w.HeldBy, w.Lane, w.Waiting = r.holder.input, r.holder.lane, r.holder.waiting
	}
	if at != Before {
		w.Time = clock.Time(at)
	}
	return w
}

// A Mark is the watermark of an operator, whose own rows never fall behind it
// unless they came late.
type Mark struct {
	node      *engine.Node
	sources   []Source
	saved     savedMark
	lastEvent int64

	// Before is where earlier batches left it, and judges the rows of the batch in
	// hand. Now is where those leave it.
	Before, Now int64
	// Holding says that the operator may give rows without further input.
	Holding bool
}

type savedMark struct {
	// Floor keeps it from going back when a lane comes, or is no longer idle.
	Floor int64 `cbor:"1,keyasint"`
	Since int64 `cbor:"2,keyasint"` // the first batch with an event
}

// NewMark returns the watermark of a node, which must save state.
func NewMark(node *engine.Node, sources []Source) *Mark {
	return &Mark{node: node, sources: sources, saved: savedMark{Floor: Before}, Before: Before, Now: Before}
}

// Load restores it.
func (m *Mark) Load(ctx context.Context) error {
	return m.node.Saved.ScanPrefix(ctx, state.PrefixMark, func(_ string, value []byte) (err error) {
		m.saved, err = wire.Decode[savedMark](value)
		return err
	})
}

// Begin sets Before.
func (m *Mark) Begin(b *engine.Batch) { m.Before = m.at(b.End - m.node.Slide) }

// Advance sets Now, once the sources have had their steps. Past the end of the
// input, it is After.
func (m *Mark) Advance(b *engine.Batch) {
	if slices.ContainsFunc(m.sources, func(s Source) bool { return s.hadEvents(b.End) }) {
		m.saved.Since, m.lastEvent = cmp.Or(m.saved.Since, b.End), b.End
	}
	// Without events it can fall only if a timer of batch time has an earlier operator hold rows again.
	if m.lastEvent == b.End || m.at(b.End) < m.Before {
		m.saved.Floor = m.Before
		m.node.Saved.Set(string(state.PrefixMark), wire.Encode(m.saved))
	}
	if m.Now = m.at(b.End); b.Closing {
		m.Now, b.Partial = After, true
	}
}

// Reaches returns the batch time at which it reaches an event time if no event
// comes, or 0 if it never does.
func (m *Mark) Reaches(target int64) int64 {
	const farthest = After / 2
	if m.at(farthest) < target {
		return 0
	}
	low, high := int64(1), int64(farthest)
	for low < high { // sort.Search would overflow where an int has 32 bits
		if middle := low + (high-low)/2; m.at(middle) >= target {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// Describe says where it stands after batch t.
func (m *Mark) Describe(t int64) backend.Watermark {
	r := m.reading(t, m.saved.Since)
	return r.describe(m.node, max(r.at(t), m.saved.Floor))
}

func (m *Mark) reading(t, since int64) reading {
	r := newReading()
	for _, s := range m.sources {
		s.read(t, since, &r)
	}
	return r
}

func (m *Mark) at(t int64) int64 {
	r := m.reading(t, m.saved.Since)
	return max(r.at(t), m.saved.Floor)
}

func (m *Mark) hadEvents(t int64) bool { return m.lastEvent == t }

// read passes idleness on, once the operator has given all that it holds.
func (m *Mark) read(t, since int64, into *reading) {
	r := m.reading(t, cmp.Or(m.saved.Since, since))
	at := max(r.at(t), m.saved.Floor)
	switch into.active = into.active || r.active; {
	case r.least != After:
		into.hold(r.holder, at)
	case m.Holding:
		into.hold(holder{input: m.node.Saved.Name()}, at)
	default:
		into.pass(r.greatest, r.lastEvent)
		into.floor = max(into.floor, at)
	}
}
