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
	// reached returns the latest time that a row can have in the batch in hand without a wrong date.
	reached() int64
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
	// Due is the greatest watermark that leaves the operator nothing to do, or After.
	Due int64
	// lags means that Due has kept Before back.
	lags bool
}

type savedMark struct {
	// Floor is where the last batch left it, and keeps it from going back.
	Floor int64 `cbor:"1,keyasint"`
	Since int64 `cbor:"2,keyasint"` // the first batch with an event
}

// NewMark returns the watermark of a node, which must save state.
func NewMark(node *engine.Node, sources []Source) *Mark {
	return &Mark{node: node, sources: sources, saved: savedMark{Floor: Before}, Before: Before, Now: Before, Due: After}
}

// Load restores it.
func (m *Mark) Load(ctx context.Context) error {
	return m.node.Saved.ScanPrefix(ctx, state.PrefixMark, func(_ string, value []byte) (err error) {
		m.saved, err = wire.Decode[savedMark](value)
		return err
	})
}

// Begin sets Before. New code, or a leap in batch time, can have moved the watermark
// with no batch in which to act on that. It then moves only in this one.
func (m *Mark) Begin(b *engine.Batch) {
	at, limit := m.at(b.End-m.node.Slide), m.Due
	for _, s := range m.sources {
		if earlier, is := s.(*Mark); is && earlier.lags {
			limit = min(limit, earlier.Before)
		}
	}
	m.Before, m.lags = max(min(at, limit), m.saved.Floor), limit < at
}

// Advance sets Now, once the sources have had their steps. Past the end of the
// input, it is After.
func (m *Mark) Advance(b *engine.Batch) {
	saved := m.saved
	if slices.ContainsFunc(m.sources, func(s Source) bool { return s.hadEvents(b.End) }) {
		m.saved.Since, m.lastEvent = cmp.Or(m.saved.Since, b.End), b.End
	}
	m.Now = max(m.at(b.End), m.Before)
	if m.saved.Floor = m.Now; m.saved != saved {
		m.node.Saved.Set(string(state.PrefixMark), wire.Encode(m.saved))
	}
	if b.Closing {
		m.Now, b.Partial = After, true
	}
}

// Horizon reports whether a batch closes all windows. What belongs to rows after
// horizon stays open, or the watermark would follow a wrong date.
func (m *Mark) Horizon(b *engine.Batch) (horizon int64, closes bool) {
	if _, closes = m.node.EndsBackfill(b.End); !closes || b.Closing || len(m.sources) == 0 {
		return 0, false
	}
	return m.reached(), true
}

// Raise moves Now to at least t, for good.
func (m *Mark) Raise(t int64) {
	m.Now = max(m.Now, t)
	m.saved.Floor = m.Now
	m.node.Saved.Set(string(state.PrefixMark), wire.Encode(m.saved))
}

// Reaches returns the batch time at which it reaches an event time if no event
// comes and no backfill holds it, or 0 if it never does.
func (m *Mark) Reaches(target int64) int64 {
	const farthest = After / 2
	if m.unheld(farthest) < target {
		return 0
	}
	low, high := int64(1), int64(farthest)
	for low < high { // sort.Search would overflow where an int has 32 bits
		if middle := low + (high-low)/2; m.unheld(middle) >= target {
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
	return r.describe(m.node, m.at(t))
}

func (m *Mark) reading(t, since int64) reading {
	r := newReading()
	for _, s := range m.sources {
		s.read(t, since, &r)
	}
	return r
}

func (m *Mark) at(t int64) int64 {
	if m.node.Graph.HoldsAt(t) {
		return m.saved.Floor
	}
	return m.unheld(t)
}

func (m *Mark) unheld(t int64) int64 {
	r := m.reading(t, m.saved.Since)
	return max(r.at(t), m.saved.Floor)
}

func (m *Mark) reached() int64 {
	t := m.Now
	for _, s := range m.sources {
		t = max(t, s.reached())
	}
	return t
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
