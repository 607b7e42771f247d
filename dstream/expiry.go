package dstream

import (
	"cmp"
	"context"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/keyed"
	"github.com/weir/weir/internal/engine/state"
)

// A value carries the batch that wrote it, so a read knows whether it has expired.
// To free its space, each write also leaves a note of where to look, and when. Notes
// have coarse times, so that a key that is written in every batch leaves few.

const (
	noExpiry       = clock.Never
	notesPerExpiry = 8
)

func (d *declaredState) hasExpired(written, now int64) bool {
	return d.expiry != 0 && now-written > d.expiry
}

func (d *declaredState) noteTime(written int64) int64 {
	return clock.Ceil(written, max(d.expiry/notesPerExpiry, 1))
}

func (d *declaredState) expiryKey(written int64, group string) string {
	return state.TimeKey(state.PrefixTimer, d.noteTime(written), group)
}

// sweep removes the expired values that the notes lead to, once those are due.
func (d *declaredState) sweep(b *engine.Batch) (err error) {
	from := min(d.oldest, d.noteTime(b.End))
	if due := b.End - d.expiry; from < due {
		remove := func(key string) error { return d.saved.Apply(b.Ctx, []state.Item{{Key: key}}) }
		err = d.saved.Scan(b.Ctx, state.TimeKey(state.PrefixTimer, from, ""), state.TimeKey(state.PrefixTimer, due, ""), func(note string, _ []byte) (bool, error) {
			_, group := state.SplitTimeKey(note)
			end := state.After(group)
			if d.kind == state.KindList {
				end = state.PrefixEnd(group)
			}
			err := d.saved.Scan(b.Ctx, group, end, func(key string, entry []byte) (bool, error) {
				if written, _ := state.SplitEntry(entry); !d.hasExpired(written, b.End) {
					return false, nil // nor has the rest of a list
				}
				return true, remove(key)
			})
			return true, cmp.Or(err, remove(note))
		})
		from = due
	}
	if err == nil {
		d.oldest, err = d.saved.FirstTime(b.Ctx, state.PrefixTimer, from)
	}
	return err
}

func (p *process[K, V, R]) Load(ctx context.Context) (err error) {
	err = p.Operator.Load(ctx)
	for _, d := range p.states {
		if err == nil {
			err = restamp(ctx, d.saved, d.expiry != 0, p.op.Graph.Resumed, func(group string) string {
				if d.kind == state.KindList {
					group = group[:len(group)-keyed.SequenceLen]
				}
				return d.expiryKey(p.op.Graph.Resumed, group)
			})
		}
		if err == nil && d.expiry != 0 {
			d.oldest, err = d.saved.FirstTime(ctx, state.PrefixTimer, 0)
		}
	}
	return err
}

func (p *process[K, V, R]) Step(b *engine.Batch) error {
	err := p.Operator.Step(b)
	for _, d := range p.states {
		if err == nil && d.expiry != 0 {
			err = d.sweep(b)
		}
	}
	return err
}

func (p *process[K, V, R]) Pending() engine.Pending {
	pending := p.Operator.Pending()
	for _, d := range p.states {
		if d.oldest != noExpiry {
			pending.Timer = min(cmp.Or(pending.Timer, clock.Never), d.oldest+d.expiry+1)
		}
	}
	return pending
}
