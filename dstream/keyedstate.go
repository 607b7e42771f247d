package dstream

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/engine/state"
)

// Keys time out keysPerFetch at a time, and keysPerTask to a worker, which reads keysPerRead at a time.
const (
	keysPerFetch = 16 << 10
	keysPerTask  = 2 << 10
	keysPerRead  = 256
)

// keyedState keeps an entry for each key in a table and, if keys time out, a
// timer for each that sorts by when it was last seen.
type keyedState[K comparable, S any] struct {
	op      *engine.Node
	keys    *codec.Key[K]
	values  *codec.Value[S]
	saved   *engine.State
	timeout int64
	// mayNeedUndo means that a failed call can change an S in place.
	mayNeedUndo bool
	// oldest is no later than the earliest timer, or Never if there is none.
	oldest    int64
	changedAt int64
}

// An updater binds a function that updates the state s of one key after another
// by that key's values, and appends to rows.
type updater[K comparable, V, S, R any] func(t *engine.Task, k *keyedState[K, S], s *State[S], rows *[]R) func(K, []V)

// A keyedInput gives a batch's rows as n ranges of keys.
type keyedInput[V any] func(b *engine.Batch) (n int, rangeAt func(i int) *shuffle.Run[V], err error)

// shuffled gives op all the rows of in.
func shuffled[K comparable, V any](op *engine.Node, in DStream[Pair[K, V]]) keyedInput[V] {
	var exchange shuffle.Exchange[V]
	codec := keyCodec[K](op)
	in.s.feed(op, func(t *engine.Task) func(Pair[K, V]) {
		rows, keys := exchange.Open(t, op.Label), codec.NewEncoder()
		return func(row Pair[K, V]) { rows.Add(keys.Encode(nil, row.Key), row.Value) }
	})
	return func(*engine.Batch) (int, func(int) *shuffle.Run[V], error) {
		ranges := exchange.Take()
		return ranges.Len(), ranges.Merge, nil
	}
}

// ranges is a keyedInput with one row for each key.
func (c *combiner[K, V]) ranges(b *engine.Batch) (int, func(int) *shuffle.Run[V], error) {
	runs, err := c.result(b)
	return len(runs), func(i int) *shuffle.Run[V] { return runs[i] }, err
}

func withKeyedState[K comparable, V, S, R any](kind string, parent *engine.Node, feed func(op *engine.Node) keyedInput[V],
	spec StateSpec, initial []Pair[K, S], update updater[K, V, S, R],
) Stateful[K, S, R] {
	op := newNode(kind, parent)
	k := &keyedState[K, S]{op: op, keys: keyCodec[K](op), values: valueCodec[S](op), oldest: clock.Never}
	if spec.Timeout != 0 {
		k.timeout, kind = op.Milliseconds("timeout", spec.Timeout), kind+jobs.WithTimeout
	}
	k.saved = op.Save(spec.Name, describe(kind, k.keys, k.values))
	u := &keyedOperator[K, V, S, R]{keyedState: k, input: feed(op), update: update, initial: initial, seeded: flag{saved: k.saved}}
	k.mayNeedUndo = prepareUndo[S](op)
	return Stateful[K, S, R]{Rows: produce(op, u), keyed: k}
}

// A keyedOperator updates the keys that have rows in a batch, and then those that time out.
type keyedOperator[K comparable, V, S, R any] struct {
	*keyedState[K, S]
	input   keyedInput[V]
	update  updater[K, V, S, R]
	initial []Pair[K, S]
	seeded  flag
}

func (k *keyedOperator[K, V, S, R]) Load(ctx context.Context) error {
	if err := cmp.Or(k.saved.Warm(ctx), k.seeded.load(ctx)); err != nil {
		return err
	}
	now := k.op.Graph.Resumed
	err := restamp(ctx, k.saved, k.timeout != 0, now, func(entryKey string) string { return state.TimeKey(state.PrefixTimer, now, entryKey) })
	if err != nil {
		return err
	}
	k.oldest = 0
	_, err = k.overdue(ctx, 0)
	return err
}

func (k *keyedOperator[K, V, S, R]) Pending() engine.Pending {
	if len(k.initial) > 0 && !k.seeded.isSet {
		return engine.Pending{Timer: 1}
	}
	return engine.Pending{Timer: min(k.oldest, clock.Never-k.timeout-1) + k.timeout + 1}
}

func (k *keyedOperator[K, V, S, R]) compute(b *engine.Batch) (none RDD[R], _ error) {
	n, rangeAt, err := k.input(b)
	if err != nil {
		return none, err
	}
	if !k.seeded.isSet {
		if err := k.seed(b, k.initial); err != nil {
			return none, err
		}
		k.seeded.set()
	}
	out := recut[R]{size: keysPerTask}
	err = b.Run(n, func(i int, t *engine.Task) {
		rows := rangeAt(i)
		keys := make([]string, rows.Len())
		for j := range keys {
			keys[j] = state.EntryKey(rows.Key(j))
		}
		k.updateKeys(t, keys, rows.Rows, &out)
	})
	for err == nil && k.timeout > 0 && k.oldest < b.End-k.timeout {
		var keys []string
		if keys, err = k.overdue(b.Ctx, b.End-k.timeout); err == nil {
			out.cut()
			parts := slices.Collect(slices.Chunk(keys, keysPerTask))
			err = b.Run(len(parts), func(i int, t *engine.Task) { k.updateKeys(t, parts[i], nil, &out) })
		}
	}
	out.cut()
	return RDD[R]{partitions: out.partitions}, err
}

func (k *keyedState[K, S]) seed(b *engine.Batch, initial []Pair[K, S]) error {
	var c entryChanges
	for i := range initial {
		entry, err := k.encode(b, initial[i].Value)
		if err != nil {
			return err
		}
		k.replace(b, &c, state.EntryKey(string(k.keys.Append(nil, &initial[i].Key))), nil, entry)
	}
	return k.apply(b, c)
}

func (k *keyedState[K, S]) encode(b *engine.Batch, value S) ([]byte, error) {
	seen := int64(0)
	if k.timeout > 0 {
		seen = b.End
	}
	return k.values.Append(state.StartEntry(make([]byte, 0, 16), seen), value)
}

// updateKeys runs update on the entries of keys, which are timing out if values is nil.
func (k *keyedOperator[K, V, S, R]) updateKeys(t *engine.Task, keys []string, values func(i int) []V, out *recut[R]) {
	var (
		rows    []R
		changes entryChanges
		entries [][]byte
		held    int
		err     error
	)
	b, s, ends := t.Batch, &State[S]{timingOut: values == nil}, make([]int, len(keys))
	apply := k.update(t, k.keyedState, s, &rows)
	for i := 0; i < len(keys) && err == nil && !t.Stopped(); i++ {
		if len(entries) == 0 {
			if entries, err = k.saved.Get(b.Ctx, keys[i:min(i+keysPerRead, len(keys))]...); err != nil {
				break
			}
		}
		var (
			key   K
			entry []byte
		)
		if key, s.value, err = k.decode(keys[i], entries[0]); err == nil && s.timingOut {
			apply(key, nil)
		} else if err == nil {
			if apply(key, values(i)); s.value.Present {
				entry, err = k.encode(b, s.value.Value)
			}
		}
		ends[i] = len(rows)
		k.replace(b, &changes, keys[i], entries[0], entry)
		if entries, held = entries[1:], held+len(entry); held > state.TaskBytes && err == nil {
			err, changes.items, held = k.saved.Apply(b.Ctx, changes.items), nil, 0
		}
	}
	t.Fail(err)
	t.InOrder(k.op.Label, func() error {
		out.add(rows, len(ends), func(n int) int { return ends[n-1] })
		return k.apply(b, changes)
	})
}

func (k *keyedState[K, S]) decode(entryKey string, entry []byte) (key K, value Optional[S], err error) {
	if key, err = k.keys.Decode(entryKey[1:]); err == nil && entry != nil {
		_, encoded := state.SplitEntry(entry)
		value.Present = true
		value.Value, err = k.values.Decode(encoded)
	}
	return key, value, err
}

type entryChanges struct {
	items []state.Item
	// values means that they change some state, and timers that they add a timer.
	values, timers bool
}

// replace changes an entry and its timer. Nil stands for no entry.
func (k *keyedState[K, S]) replace(b *engine.Batch, c *entryChanges, entryKey string, old, entry []byte) {
	if bytes.Equal(old, entry) {
		return
	}
	c.items = append(c.items, state.Item{Key: entryKey, Value: entry})
	seen, oldValue := state.SplitEntry(old)
	_, value := state.SplitEntry(entry)
	c.values = c.values || !bytes.Equal(oldValue, value)
	if k.timeout > 0 && old != nil {
		c.items = append(c.items, state.Item{Key: state.TimeKey(state.PrefixTimer, seen, entryKey)})
	}
	if k.timeout > 0 && entry != nil {
		c.items, c.timers = append(c.items, state.Item{Key: state.TimeKey(state.PrefixTimer, b.End, entryKey), Value: state.Present}), true
	}
}

func (k *keyedState[K, S]) apply(b *engine.Batch, c entryChanges) error {
	if c.values {
		k.changedAt = b.End
	}
	if c.timers {
		k.oldest = min(k.oldest, b.End)
	}
	return k.saved.Apply(b.Ctx, c.items)
}

// overdue returns some of the keys last seen before a time, and moves oldest
// past them. Starting at oldest steps over the traces of deleted timers.
func (k *keyedState[K, S]) overdue(ctx context.Context, before int64) (keys []string, err error) {
	lower := state.TimeKey(state.PrefixTimer, k.oldest, "")
	k.oldest = clock.Never
	err = k.saved.Scan(ctx, lower, string(state.PrefixTimer+1), func(timer string, _ []byte) (bool, error) {
		seen, entryKey := state.SplitTimeKey(timer)
		if seen >= before || len(keys) == keysPerFetch {
			k.oldest = seen
			return false, nil
		}
		keys = append(keys, entryKey)
		return true, nil
	})
	return keys, err
}

// snapshot streams all entries from the table.
func (k *keyedState[K, S]) snapshot(b *engine.Batch) RDD[Pair[K, S]] {
	lower, upper := state.EntryRange()
	return RDD[Pair[K, S]]{batch: b, partitions: []partition[Pair[K, S]]{func(t *engine.Task, emit func(Pair[K, S])) {
		t.Stop(k.saved.Scan(b.Ctx, lower, upper, func(entryKey string, entry []byte) (bool, error) {
			key, value, err := k.decode(entryKey, entry)
			if err == nil {
				emit(Pair[K, S]{key, value.Value})
			}
			return t.Err == nil, err
		}))
	}}}
}
