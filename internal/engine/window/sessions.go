package window

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/keyset"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/engine/state"
)

// sessions are windows that grow, and join, while a key's events come less than
// a gap apart. Their cells are in the order in which they close, and an index
// finds them by key.
type sessions[K comparable, V any] struct {
	cells[K, V]
	gap    int64
	events shuffle.Exchange[instant[V]]
	sets   sync.Pool // of *keyset.Set
}

// An instant holds a partition's events of one key and millisecond.
type instant[V any] struct {
	at int64
	Slot[V]
}

type session[V any] struct {
	start, end int64
	value      V
}

// NewSessions returns windows that end a gap after their last event.
func NewSessions[K comparable, V any](c Cells[K, V], gap int64) Events[K, V] {
	return &sessions[K, V]{cells: newCells(c), gap: gap, sets: sync.Pool{New: func() any { return new(keyset.Set) }}}
}

func (*sessions[K, V]) Place(t int64) (int64, bool) { return t, true }

// FirstEnd makes any event before the watermark late, because it might belong
// to a session that has closed.
func (*sessions[K, V]) FirstEnd(t int64) int64 { return t + 1 }

func (s *sessions[K, V]) LastEnd(t int64) int64 { return t + s.gap }

func (s *sessions[K, V]) NextEnd(int64) int64 { return s.first }

func indexKey(encodedKey string, end int64) string {
	key := binary.AppendUvarint(append(make([]byte, 0, 64), state.PrefixIndex), uint64(len(encodedKey)))
	return string(state.AppendTime(append(key, encodedKey...), end))
}

// Load makes the index anew after the first release, which has none.
func (s *sessions[K, V]) Load(ctx context.Context) error {
	if err := s.cells.Load(ctx); err != nil {
		return err
	}
	saved := s.Node.Saved
	indexed, err := saved.HasAny(ctx, string(state.PrefixIndex), string(state.PrefixIndex+1))
	if err != nil || indexed && !s.Node.Graph.RanByFirstRelease {
		return err
	}
	err = saved.ScanPrefix(ctx, state.PrefixIndex, func(key string, _ []byte) error { return saved.Apply(ctx, []state.Item{{Key: key}}) })
	if err != nil {
		return err
	}
	return saved.ScanPrefix(ctx, state.PrefixEvent, func(key string, encoded []byte) error {
		end, encodedKey := state.SplitTimeKey(key)
		start, _ := binary.Varint(encoded)
		return saved.Apply(ctx, []state.Item{{Key: indexKey(encodedKey, end), Value: binary.AppendVarint(nil, start)}})
	})
}

func (s *sessions[K, V]) Open(t *engine.Task) Slots[K, V] {
	const timeLen = 8
	rows, keys, prefix := s.events.Open(t, s.Node.Label), s.Keys.NewEncoder(), make([]byte, 0, timeLen)
	seen := s.sets.Get().(*keyset.Set)
	t.AtEnd(func() {
		seen.Reset()
		s.sets.Put(seen)
	})
	return func(key K, at int64) *Slot[V] {
		encoded := keys.Encode(state.AppendTime(prefix, at), key)
		id, added := seen.Add(encoded)
		if added {
			rows.Add(encoded[timeLen:], instant[V]{at: at})
		}
		return &rows.Row(id).Slot
	}
}

func (s *sessions[K, V]) Absorb(b *engine.Batch) error {
	ranges := s.events.Take()
	return b.Run(ranges.Len(), func(i int, t *engine.Task) {
		rows, u := ranges.Merge(i), &sessionUpdate[K, V]{sessions: s, ctx: b.Ctx, earliest: clock.Never}
		for k := 0; k < rows.Len() && !t.Stopped(); k++ {
			u.encodedKey = rows.Key(k)
			t.Fail(u.add(rows.Rows(k)))
		}
		s.apply(t, u.changes, u.earliest)
	})
}

// A sessionUpdate is one task's work. It goes through a key's events and sessions
// in the order of time, so it never has to read what it has changed.
type sessionUpdate[K comparable, V any] struct {
	*sessions[K, V]
	ctx        context.Context
	encodedKey string
	changes    []state.Item
	earliest   int64
}

func (u *sessionUpdate[K, V]) add(events []instant[V]) (err error) {
	if events = slices.DeleteFunc(events, func(e instant[V]) bool { return !e.Present }); len(events) == 0 {
		return nil
	}
	slices.SortStableFunc(events, func(a, b instant[V]) int { return cmp.Compare(a.at, b.at) })
	var last, saved session[V]
	for first := true; len(events) > 0; first = false {
		t := events[0].at
		joined := session[V]{t, t + u.gap, events[0].Value}
		for events = events[1:]; len(events) > 0 && events[0].at == t; events = events[1:] {
			joined.value = u.Reduce(joined.value, events[0].Value)
		}
		if !first && last.end > t {
			u.join(&joined, last, t)
		} else if !first {
			err = u.save(last)
		}
		if err == nil && (first || saved.end <= t) {
			saved, err = u.find(t)
		}
		for err == nil && saved.start < t+u.gap {
			if saved.value, err = u.take(saved.end); err == nil {
				u.join(&joined, saved, t)
				saved, err = u.find(saved.end)
			}
		}
		if last = joined; err != nil {
			return err
		}
	}
	return u.save(last)
}

// join adds a session to that of the events at t.
func (u *sessionUpdate[K, V]) join(joined *session[V], other session[V], t int64) {
	if other.start <= t {
		joined.value = u.Reduce(other.value, joined.value)
	} else {
		joined.value = u.Reduce(joined.value, other.value)
	}
	joined.start, joined.end = min(joined.start, other.start), max(joined.end, other.end)
}

// find returns the bounds of the first saved session that ends after t, or Never.
func (u *sessionUpdate[K, V]) find(t int64) (found session[V], err error) {
	found.start, found.end = clock.Never, clock.Never
	err = u.Node.Saved.Scan(u.ctx, indexKey(u.encodedKey, t+1), indexKey(u.encodedKey, clock.Never), func(key string, start []byte) (bool, error) {
		found.start, _ = binary.Varint(start)
		found.end = state.TimeAt(key[len(key)-8:])
		return false, nil
	})
	return found, err
}

// take removes a saved session, and returns its value.
func (u *sessionUpdate[K, V]) take(end int64) (value V, err error) {
	key := state.TimeKey(state.PrefixEvent, end, u.encodedKey)
	cells, err := u.Node.Saved.Get(u.ctx, key)
	if err == nil {
		_, value, err = u.decode(cells[0])
	}
	u.changes = append(u.changes, state.Item{Key: key}, state.Item{Key: indexKey(u.encodedKey, end)})
	return value, err
}

func (u *sessionUpdate[K, V]) save(s session[V]) error {
	encoded, err := u.encode(s.start, s.value)
	_, startLen := binary.Varint(encoded)
	u.earliest, u.changes = min(u.earliest, s.end), append(u.changes,
		state.Item{Key: state.TimeKey(state.PrefixEvent, s.end, u.encodedKey), Value: encoded},
		state.Item{Key: indexKey(u.encodedKey, s.end), Value: slices.Clone(encoded[:startLen])})
	return err
}

// Close also finds the earliest end again, since that session may have grown.
func (s *sessions[K, V]) Close(b *engine.Batch, _, to int64, emit Emit[K, V]) error {
	for lower, upper := span(s.first, to); lower != "" && lower < upper; {
		page, next, err := s.Node.Saved.Page(b.Ctx, lower, upper, pageCells)
		if err != nil {
			return err
		}
		parts := slices.Collect(slices.Chunk(page, taskCells))
		if err := s.closeParts(b, len(parts), emit, func(i int, into *closing[K, V]) error { return s.closeCells(parts[i], into) }); err != nil {
			return err
		}
		lower = next
	}
	return s.findFirst(b.Ctx, max(s.first, to+1))
}

func (s *sessions[K, V]) closeCells(cells []state.Item, into *closing[K, V]) error {
	for _, cell := range cells {
		end, encodedKey := state.SplitTimeKey(cell.Key)
		key, badKey := s.Keys.Decode(encodedKey)
		start, value, err := s.decode(cell.Value)
		if err = cmp.Or(badKey, err); err != nil {
			return err
		}
		into.results = append(into.results, Result[K, V]{start, end, key, value})
		into.drop(cell.Key)
		into.drop(indexKey(encodedKey, end))
	}
	return nil
}
