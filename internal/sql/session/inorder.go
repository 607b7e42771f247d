package session

import (
	"encoding/binary"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/partition"
	"github.com/weir/weir/internal/sql/vec"
)

// A header is what a key with open sessions stores, as varints. Their rows are in chunks under
// the key, the time of a chunk's first row, and its number.
type header struct {
	// timer is when the key's one timer fires. That is no later than its first session is due. It
	// stays where it is as the session grows, which saves two writes in most steps.
	timer  int64
	chunks int64  // so far
	open   []span // in order
}

func readHeader(stored partition.Fields, open []span) header {
	if stored == nil {
		return header{timer: flow.Never, open: open}
	}
	h := header{timer: stored.Int(), chunks: stored.Int(), open: open}
	for len(stored) > 0 {
		first := stored.Int()
		h.open = append(h.open, span{first, first + stored.Int()})
	}
	return h
}

func (h header) bytes() []byte {
	stored := binary.AppendVarint(binary.AppendVarint(make([]byte, 0, 12+14*len(h.open)), h.timer), h.chunks)
	for _, s := range h.open {
		stored = binary.AppendVarint(binary.AppendVarint(stored, s.first), s.last-s.first)
	}
	return stored
}

func chunkKey(key string, time int64) []byte {
	stored := append(append(make([]byte, 0, len(key)+12), partition.PrefixChunk...), key...)
	return state.AppendTime(stored, time)
}

func (o *operator) due(s span) int64 { return o.end(s) + 1 }

func (o *operator) finishInOrder() error {
	if err := o.Timers.Release(o.Env.Now); err != nil {
		return err
	}
	return o.EachKey(state.EntryKey, o.advance)
}

// advance joins a step's rows to a key's open sessions, and closes those that are due.
func (o *operator) advance(t *partition.Task, g partition.Group) error {
	scratch := o.scratch(t.Worker)
	h := readHeader(g.Stored, scratch.spans[:0])
	old, rows := h.open, g.Rows
	scratch.spans, h.open = old, scratch.open[:0]
	for len(old)+len(rows) > 0 {
		s, spans, n := o.join(old, rows)
		var err error
		if o.due(s) <= o.Env.Now {
			err = o.close(t, g.Key, s, spans > 0, rows[:n])
		} else {
			h.open = append(h.open, s)
			err = h.store(t, g.Key, rows[:n])
		}
		if err != nil {
			return err
		}
		old, rows = old[spans:], rows[n:]
	}
	scratch.open = h.open
	o.save(t, g, h)
	return nil
}

// join returns the first session that spans and rows make together, and how many of each are in it.
func (o *operator) join(old []span, rows []partition.Row) (s span, spans, n int) {
	for spans < len(old) || n < len(rows) {
		next := span{flow.Never, flow.Never}
		if n < len(rows) {
			t := partition.Time(rows[n].Value)
			next = span{t, t}
		}
		stored := spans < len(old) && old[spans].first <= next.first
		if stored {
			next = old[spans]
		}
		if spans+n == 0 {
			s = next
		} else if next.first-s.last > o.gap {
			break
		}
		s.last = max(s.last, next.last)
		if stored {
			spans++
		} else {
			n++
		}
	}
	return s, spans, n
}

func (h *header) store(t *partition.Task, key string, rows []partition.Row) error {
	for len(rows) > 0 {
		n := partition.Fit(rows, len(rows))
		t.Set(vec.String(vec.AppendInt(chunkKey(key, partition.Time(rows[0].Value)), h.chunks)), partition.Chunk(rows[:n]))
		h.chunks, rows = h.chunks+1, rows[n:]
		if err := t.Trim(); err != nil {
			return err
		}
	}
	return nil
}

func (o *operator) close(t *partition.Task, key string, s span, hasChunks bool, rows []partition.Row) error {
	o.Env.Closed(o.due(s))
	if err := o.give(t, s, rows, 1); err != nil || !hasChunks {
		return err
	}
	scratch := o.scratch(t.Worker)
	lower, upper := vec.String(chunkKey(key, s.first)), vec.String(chunkKey(key, s.last+1))
	return o.Table.Scan(o.Env.Context(), lower, upper, func(stored string, chunk []byte) (bool, error) {
		t.Set(stored, nil)
		scratch.rows = partition.ReadChunk(scratch.rows[:0], chunk)
		if err := o.give(t, s, scratch.rows, 1); err != nil {
			return false, err
		}
		return true, t.Trim()
	})
}

// save stores or drops a header. If a session has closed, then the timer has fired.
func (o *operator) save(t *partition.Task, g partition.Group, h header) {
	if len(h.open) == 0 {
		if g.Stored != nil {
			t.Set(state.EntryKey(g.Key), nil)
		}
		return
	}
	if g.Woken {
		h.timer = flow.Never
	}
	if due := o.due(h.open[0]); due < h.timer {
		if h.timer != flow.Never {
			t.Set(o.Timers.Key(h.timer, g.Key), nil)
		}
		h.timer = due
		o.Timers.Wake(t, due, g.Key)
	}
	t.Set(state.EntryKey(g.Key), h.bytes())
}
