package dstream

import (
	"context"

	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

// A flag is a saved bit that is set once.
type flag struct {
	saved *engine.State
	isSet bool
}

func (f *flag) load(ctx context.Context) error {
	return f.saved.ScanPrefix(ctx, state.PrefixFlag, func(string, []byte) error {
		f.isSet = true
		return nil
	})
}

func (f *flag) set() {
	if !f.isSet {
		f.isSet = true
		f.saved.Set(string(state.PrefixFlag), state.Present)
	}
}

// A batchLog saves what a named window takes in each batch, once, so that a
// checkpoint costs in proportion to the slide. The zero value saves nothing.
type batchLog[P any] struct {
	saved *engine.State // nil also in a replay
	codec *codec.Value[P]
	times []int64
}

// load calls restore with each saved batch, in order.
func (l *batchLog[P]) load(ctx context.Context, from *engine.State, restore func(t int64, content P) error) error {
	l.saved = from
	if from == nil {
		return nil
	}
	return from.ScanPrefix(ctx, state.PrefixBatch, func(key string, value []byte) error {
		content, err := l.codec.Decode(value)
		if err != nil {
			return err
		}
		t, _ := state.SplitTimeKey(key)
		l.times = append(l.times, t)
		return restore(t, content)
	})
}

func (l *batchLog[P]) add(t int64, content P) error {
	if l.saved == nil {
		return nil
	}
	encoded, err := l.codec.Append(nil, content)
	if err == nil {
		l.saved.Set(state.TimeKey(state.PrefixBatch, t, ""), encoded)
		l.times = append(l.times, t)
	}
	return err
}

func (l *batchLog[P]) evict(through int64) {
	for ; len(l.times) > 0 && l.times[0] <= through; l.times = l.times[1:] {
		l.saved.Delete(state.TimeKey(state.PrefixBatch, l.times[0], ""))
	}
}

// restamp brings entries in line with code that has added a time-out, or removed it.
// They count as written in batch now, and timer gives the key that finds one again.
// All are changed in one commit, so the first tells whether that is due.
func restamp(ctx context.Context, saved *engine.State, timesOut bool, now int64, timer func(entryKey string) string) error {
	if !timesOut {
		now = 0
	}
	lower, upper := state.EntryRange()
	err := saved.Scan(ctx, lower, upper, func(key string, entry []byte) (bool, error) {
		written, encoded := state.SplitEntry(entry)
		if (written != 0) == timesOut {
			return false, nil
		}
		changes := []state.Item{{Key: key, Value: append(state.StartEntry(nil, now), encoded...)}}
		if timesOut {
			changes = append(changes, state.Item{Key: timer(key), Value: state.Present})
		}
		return true, saved.Apply(ctx, changes)
	})
	if err != nil || timesOut {
		return err
	}
	return saved.ScanPrefix(ctx, state.PrefixTimer, func(key string, _ []byte) error { return saved.Apply(ctx, []state.Item{{Key: key}}) })
}
