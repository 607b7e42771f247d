package partition

import (
	"context"
	"encoding/binary"
	"sync/atomic"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	stepsKey = "n"
	// A chunk's id is the number of its step, and then chunkBits of its place among its key's in that step.
	chunkBits = 28
	idBytes   = 8
)

// timer is a chunk with the one row that has no value.
var timer = Chunk([]Row{{Weight: 1}})

// A Queue has stored rows by due time. They come back through the exchange, and so meet
// the rows that the step brings for their key.
type Queue struct {
	base   *Base
	prefix byte
	next   atomic.Int64 // no entry is due earlier
	steps  uint64
	added  atomic.Bool // by Hold, in this step
}

func (q *Queue) init(base *Base, prefix byte) {
	q.base, q.prefix = base, prefix
	q.next.Store(flow.Never)
}

func (q *Queue) load(ctx context.Context) error {
	first, err := q.base.Table.FirstTime(ctx, q.prefix, -flow.Never)
	if err != nil {
		return err
	}
	q.next.Store(first)
	if q.prefix != state.PrefixQueue {
		return nil
	}
	values, err := q.base.Table.Get(ctx, stepsKey)
	if err == nil {
		q.steps, _ = binary.Uvarint(values[0])
	}
	return err
}

// Key returns where Put stores.
func (q *Queue) Key(due int64, key string) string { return q.chunkKey(due, key, 0) }

func (q *Queue) chunkKey(due int64, key string, id uint64) string {
	stored := state.AppendTime(append(make([]byte, 0, 9+len(key)+idBytes), q.prefix), due)
	return vec.String(binary.BigEndian.AppendUint64(append(stored, key...), id))
}

// Put stores a chunk in place of the one that it has stored for that time and key.
func (q *Queue) Put(t *Task, due int64, key string, chunk []byte) { q.put(t, due, key, 0, chunk) }

// Wake sets a timer.
func (q *Queue) Wake(t *Task, due int64, key string) { q.put(t, due, key, 0, timer) }

func (q *Queue) put(t *Task, due int64, key string, id uint64, chunk []byte) {
	t.Set(q.chunkKey(due, key, id), chunk)
	for seen := q.next.Load(); due < seen && !q.next.CompareAndSwap(seen, due); {
		seen = q.next.Load()
	}
}

// Hold adds a key's rows, once in a step, in chunks of at most perChunk. A chunk is due when its first row is.
func (q *Queue) Hold(t *Task, key string, rows []Row, perChunk int, due func(Row) int64) error {
	for id := (q.steps + 1) << chunkBits; len(rows) > 0; id++ {
		n := Fit(rows, perChunk)
		q.put(t, due(rows[0]), key, id, Chunk(rows[:n]))
		q.added.Store(true)
		if err := t.Trim(); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

func (q *Queue) endStep() {
	switch {
	case q.added.Swap(false):
		q.steps++
		q.base.Table.Set(stepsKey, binary.AppendUvarint(nil, q.steps))
	case q.steps > 0 && q.next.Load() == flow.Never:
		q.steps = 0
		q.base.Table.Delete(stepsKey)
	}
}

// Release moves what is due by a time to the exchange. It comes before EachKey.
func (q *Queue) Release(until int64) error {
	until = min(until, flow.Never-1)
	if q.next.Load() > until {
		return nil
	}
	var (
		ctx     = q.base.Env.Context()
		changes = Changes{base: q.base}
		rows    []Row
	)
	lower, upper := state.TimeKey(q.prefix, q.next.Load(), ""), state.TimeKey(q.prefix, until+1, "")
	err := q.base.Table.Scan(ctx, lower, upper, func(stored string, chunk []byte) (bool, error) {
		_, key := state.SplitTimeKey(stored[:len(stored)-idBytes])
		rows = ReadChunk(rows[:0], chunk)
		for _, r := range rows {
			if err := q.base.Exchange.Add(0, vec.Bytes(key), vec.Bytes(r.Value), r.Weight); err != nil {
				return false, err
			}
		}
		changes.Set(stored, nil)
		return true, changes.Trim()
	})
	if err != nil {
		return err
	}
	first, err := q.base.Table.FirstTime(ctx, q.prefix, until+1)
	if err != nil {
		return err
	}
	q.next.Store(first)
	return changes.apply()
}
