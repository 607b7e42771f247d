package dstream

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/engine/watermark"
)

type eventProgress struct {
	Watermark int64
	Greatest  int64 // of the event times that count for the watermark
	LastEvent int64 // the last batch with any event; 0 once Idle has acted under rules 1
}

var noProgress = eventProgress{Watermark: watermark.Before, Greatest: watermark.Before}

func (p *eventProgress) load(ctx context.Context, from *engine.State) error {
	return from.ScanPrefix(ctx, state.PrefixWatermark, func(_ string, value []byte) error {
		_, err := binary.Decode(value, binary.BigEndian, p)
		return err
	})
}

func (p *eventProgress) save(to *engine.State) {
	encoded, _ := binary.Append(nil, binary.BigEndian, p) // cannot fail on integers
	to.Set(string(state.PrefixWatermark), encoded)
}

// An ownMark is the watermark of a window whose stream has none.
type ownMark struct {
	dial
	op                       *engine.Node
	windows                  openWindows
	lateness, idle, maxAhead int64
	confirms                 bool
	progress                 eventProgress
	doubted                  []int64

	// What the batch in hand has brought: its greatest time, and what the guard makes of them all.
	greatest Optional[int64]
	guard    watermark.Progress
	spare    sync.Pool // of *[]int64, for the times of a partition
}

func newOwnMark(op *engine.Node, w EventWindow, d dial, windows openWindows) *ownMark {
	m := &ownMark{dial: d, op: op, windows: windows, confirms: w.ConfirmJumps, progress: noProgress}
	if m.lateness, m.idle, m.maxAhead = watermarkSettings(op, w.Lateness, w.Idle, w.MaxAhead); m.idle != 0 {
		op.DiffersUnderRules1 = always
	}
	op.Saved.Patient = w.Patient
	return m
}

func (m *ownMark) Load(ctx context.Context) error {
	err := m.op.Saved.ScanPrefix(ctx, state.PrefixDoubt, func(_ string, value []byte) (err error) {
		m.doubted, err = wire.Decode[[]int64](value)
		return err
	})
	return cmp.Or(err, m.progress.load(ctx, m.op.Saved))
}

func (m *ownMark) Begin(*engine.Batch) {
	m.greatest = Optional[int64]{}
	m.guard = watermark.Progress{Greatest: m.progress.Greatest, LastEvent: m.progress.LastEvent, Doubted: slices.Clone(m.doubted)}
}

func (m *ownMark) Watermark(t int64) backend.Watermark {
	w := backend.Watermark{Operator: m.op.Saved.Name(), Idle: t >= m.idleAt(), Waiting: m.progress.Greatest == watermark.Before}
	if m.progress.Watermark != watermark.Before {
		w.Time = m.instant(m.progress.Watermark)
	}
	return w
}

func (m *ownMark) before() int64 { return m.progress.Watermark }

func (m *ownMark) open(t *engine.Task) func(int64, bool) {
	var greatest Optional[int64]
	times, reused := m.spare.Get().(*[]int64)
	if !reused {
		times = new([]int64)
	}
	now := m.read(t.Batch.Time)
	t.InOrder(m.op.Label, func() error {
		if greatest.Present && !m.greatest.Present {
			m.guard.Begin(t.Batch.End, now, m.op.Slide, m.rules())
		}
		for _, at := range *times {
			m.guard.See(at)
		}
		*times = (*times)[:0]
		m.spare.Put(times)
		m.greatest = mergeOptional(m.greatest, greatest, func(a, b int64) int64 { return max(a, b) })
		return nil
	})
	greatest.Value = watermark.Before
	return func(at int64, late bool) {
		if greatest.Present = true; late || at > now+m.maxAhead {
			return
		}
		if greatest.Value = max(greatest.Value, at); m.confirms {
			*times = append(*times, at)
		}
	}
}

func (m *ownMark) advance(b *engine.Batch, closeWindows func(from, to int64) error) error {
	before, doubted := m.progress, m.doubted
	err := m.move(b, closeWindows)
	if m.progress != before {
		m.progress.save(m.op.Saved)
	}
	if len(m.doubted) > 0 {
		m.op.Saved.Set(string(state.PrefixDoubt), wire.Encode(m.doubted))
	} else if len(doubted) > 0 {
		m.op.Saved.Delete(string(state.PrefixDoubt))
	}
	return err
}

func (m *ownMark) move(b *engine.Batch, closeWindows func(from, to int64) error) error {
	p := &m.progress
	ends, _ := m.op.EndsBackfill(b.End)
	from, holds := p.Watermark, !b.Closing && !ends && (m.op.Saved.HoldsAt(b.End) || m.op.Graph.HoldsAt(b.End))
	if !m.greatest.Present && !holds && (ends || len(m.doubted) > 0 && b.End >= m.undecided()) {
		m.guard.Believe()
		p.Greatest, m.doubted = m.guard.Greatest, nil
		p.Watermark = max(p.Watermark, p.Greatest-m.lateness)
	}
	switch {
	case b.Closing:
		p.Watermark, b.Partial = watermark.After, true
	case m.greatest.Present:
		if err := m.takeEvents(b.End, holds || ends); err != nil {
			return err
		}
	case b.End < m.idleAt():
	case m.op.Graph.Rules1:
		p.Watermark, p.LastEvent = max(p.Watermark, m.windows.LastEnd(p.Greatest)), 0
	case !holds:
		if err := closeWindows(from, p.Watermark); err != nil {
			return err
		}
		return m.closeWhileIdle(b.End, closeWindows)
	}
	if holds {
		p.Watermark = from
	}
	return closeWindows(from, p.Watermark)
}

func (m *ownMark) takeEvents(t int64, believes bool) error {
	p := &m.progress
	p.Greatest, p.LastEvent, m.doubted = max(p.Greatest, m.greatest.Value), t, nil
	if m.guard.End(); believes {
		m.guard.Believe()
	}
	switch {
	case !m.confirms || m.op.Graph.HoldsAt(t): // in any order, no event speaks against another
	case m.guard.Greatest == p.Greatest && len(m.guard.Doubted) == 0:
	case !m.op.Graph.Rules1:
		p.Greatest, m.doubted = m.guard.Greatest, m.guard.Doubted
	default:
		if err := m.op.Graph.NeedRules2(m.op.Label); err != nil {
			return err
		}
	}
	p.Watermark = max(p.Watermark, p.Greatest-m.lateness)
	return nil
}

func (m *ownMark) horizon(b *engine.Batch) (int64, bool) {
	_, closes := m.op.EndsBackfill(b.End)
	return b.End + m.maxAhead, closes && !b.Closing
}

func (m *ownMark) raise(end int64) {
	m.progress.Watermark = max(m.progress.Watermark, end)
	m.progress.save(m.op.Saved)
}

func (m *ownMark) rules() watermark.Guard {
	return watermark.Guard{Jump: m.maxAhead + m.lateness, Quiet: watermark.DefaultQuiet.Milliseconds()}
}

// undecided returns the batch time at which it believes what it doubts.
func (m *ownMark) undecided() int64 { return m.progress.LastEvent + m.rules().Quiet }

func (m *ownMark) Pending() engine.Pending {
	p := engine.Pending{EventTimer: m.due(), Open: m.windows.HoldsAny()}
	if at := m.op.Saved.FirstFree(clock.Ceil(m.undecided(), m.op.Slide)); len(m.doubted) > 0 && at != clock.Never {
		p.EventTimer, p.Doubts = min(p.EventTimer, at), true
	}
	return p
}

// On an idle stream event time goes on, from the greatest so far, at the rate of
// batch time. The watermark follows only from the end of one open window to the
// next, so it makes no more events late than it must, and does not depend on
// which other batches happen to run.

// idleAt returns the batch time from which the stream counts as idle.
func (m *ownMark) idleAt() int64 {
	if m.idle == 0 || m.progress.LastEvent == 0 {
		return clock.Never
	}
	return m.progress.LastEvent + m.idle
}

// idleCloseAt returns the batch time at which the next window closes if no event
// comes, and that window's end.
func (m *ownMark) idleCloseAt() (at, end int64) {
	p := m.progress
	if m.idleAt() == clock.Never || p.Greatest == watermark.Before || !m.windows.HoldsAny() {
		return clock.Never, 0
	}
	end = m.windows.NextEnd(p.Watermark)
	wait := m.instant(end+m.lateness).UnixMilli() - m.instant(p.Greatest).UnixMilli() // a zone's clocks may change meanwhile
	return max(m.idleAt(), p.LastEvent+wait), end
}

func (m *ownMark) due() int64 {
	g, slide := m.op.Graph, m.op.Slide
	if g.Rules1 && clock.Ceil(m.idleAt(), slide) <= g.Rules1Through {
		return m.idleAt()
	}
	at, _ := m.idleCloseAt()
	if g.Rules1 && at != clock.Never {
		at = max(at, g.Rules1Through+1)
	}
	return m.op.Saved.FirstFree(clock.Ceil(at, slide))
}

// closeWhileIdle moves the watermark past the windows that have ended by batch t.
func (m *ownMark) closeWhileIdle(t int64, closeWindows func(from, to int64) error) error {
	for at, end := m.idleCloseAt(); at <= t; at, end = m.idleCloseAt() {
		if err := closeWindows(m.progress.Watermark, end); err != nil {
			return err
		}
		m.progress.Watermark = end
	}
	return nil
}
