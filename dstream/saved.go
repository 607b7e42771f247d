package dstream

import (
	"context"

	"github.com/weir/weir/internal/codec"
	"github.com/weir/weir/internal/state"
)

// The first byte of a key in an operator's table says what it holds. The state
// package adds 'k', for the state of one of the user's keys.
const (
	prefixBatch     = 'b' // batch time → what a window took in that batch
	prefixEvent     = 'e' // event time, key → a pane or session
	prefixFlag      = 'f'
	prefixPatience  = 'p' // batch time → whether the watermark stands still after it
	prefixTimer     = 't' // last seen, key
	prefixWatermark = 'w'
)

// present is the value of a key that only needs to exist.
var present = []byte{1}

// onLoad adds to what the operator does before its first batch.
func (op *operator) onLoad(load func(ctx context.Context) error) {
	earlier := op.load
	op.load = func(ctx context.Context) error {
		if earlier != nil {
			if err := earlier(ctx); err != nil {
				return err
			}
		}
		return load(ctx)
	}
}

// scan visits all that is saved under a prefix.
func (s *savedState) scan(ctx context.Context, prefix byte, visit func(key string, value []byte) error) error {
	return s.table.Scan(ctx, string(prefix), string(prefix+1), func(key string, value []byte) (bool, error) {
		return true, visit(key, value)
	})
}

// scanEntries visits the encoded key and state of each of the user's keys.
func (s *savedState) scanEntries(ctx context.Context, visit func(encodedKey string, encoded []byte) error) error {
	prefix, _ := state.EntryRange()
	return s.scan(ctx, prefix[0], func(key string, value []byte) error {
		_, encoded := state.SplitEntry(value)
		return visit(key[len(prefix):], encoded)
	})
}

// A flag is a saved bit that is set once.
type flag struct {
	saved *savedState
	value bool
}

func newFlag(op *operator, saved *savedState) *flag {
	f := &flag{saved: saved}
	op.onLoad(func(ctx context.Context) error {
		return saved.scan(ctx, prefixFlag, func(string, []byte) error {
			f.value = true
			return nil
		})
	})
	return f
}

func (f *flag) isSet() bool { return f.value }

func (f *flag) set() {
	if !f.value {
		f.value = true
		f.saved.table.Set(string(prefixFlag), present)
	}
}

// A batchLog saves what a named window takes in each batch, once, so that a
// checkpoint costs in proportion to the slide. A nil one saves nothing.
type batchLog[P any] struct {
	graph *Graph
	saved *savedState
	codec *codec.Value[P]
	times []int64
}

// newBatchLog has restore called at start with each saved batch, in order.
func newBatchLog[P any](op *operator, saved *savedState, restore func(t int64, content P) error) *batchLog[P] {
	l := &batchLog[P]{graph: op.graph, saved: saved, codec: valueCodec[P](op)}
	op.onLoad(func(ctx context.Context) error {
		return saved.scan(ctx, prefixBatch, func(key string, value []byte) error {
			content, err := l.codec.Decode(value)
			if err != nil {
				return err
			}
			t, _ := state.SplitTimeKey(key)
			l.times = append(l.times, t)
			return restore(t, content)
		})
	})
	return l
}

func (l *batchLog[P]) add(t int64, content P) error {
	if l == nil || l.graph.replaying {
		return nil
	}
	encoded, err := l.codec.Append(nil, content)
	if err == nil {
		l.saved.table.Set(state.TimeKey(prefixBatch, t, ""), encoded)
		l.times = append(l.times, t)
	}
	return err
}

func (l *batchLog[P]) evict(through int64) {
	for ; l != nil && len(l.times) > 0 && l.times[0] <= through; l.times = l.times[1:] {
		l.saved.table.Delete(state.TimeKey(prefixBatch, l.times[0], ""))
	}
}
