package join

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/keyset"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	// chunkBytes is the size at which a chunk, or a list of keys that expire, ends.
	chunkBytes = 64 << 10
	// expiryStep is the event time within which rows expire together, in microseconds.
	expiryStep = 1_000_000
)

// A store has the rows of one side from earlier steps. Integers are as vec.AppendInt writes them.
//
//	'i' key batch number → a chunk: weight and row, for each that came with the key in the batch
//	'i' key row          → its weight, and the sum of those of its matches
//	'q' time batch first → the keys above that expire then, each after its length as a uvarint
//
// A side that is watched, or takes rows back, has the second form. The others have the first,
// which costs a write for each key and not for each row.
type store struct {
	env     *flow.Env
	table   *engine.State
	byRow   bool
	expires *plan.Due
	// wasEmpty is as of the start of the step.
	wasEmpty, hasHadRows bool
	// expired is the time up to which the queue is known to be empty.
	expired int64
}

func newStore(j *Join, side int, table *engine.State) *store {
	byRow := j.node.Join.Watches(side) || j.node.Inputs[side].Changes
	return &store{env: j.env, table: table, byRow: byRow, expires: j.node.Sides[side].Expires, expired: -flow.Never}
}

func (s *store) begin() (err error) {
	if !s.hasHadRows {
		s.hasHadRows, err = s.table.HasAny(s.env.Context(), string(state.PrefixIndex), string(state.PrefixIndex+1))
	}
	s.wasEmpty = !s.hasHadRows
	return err
}

// A storedRow starts its row. One that is stored by itself has its key there.
type storedRow struct {
	row, key        string
	weight, matches int64
}

// scan visits the rows with a key. Visit returns what follows the row.
func (s *store) scan(key string, visit func(storedRow) (rest string, _ error)) error {
	prefix := string(state.PrefixIndex) + key
	return s.table.Scan(s.env.Context(), prefix, state.PrefixEnd(prefix), func(key string, value []byte) (_ bool, err error) {
		if s.byRow {
			r := storedRow{row: key[len(prefix):], key: key}
			r.weight, r.matches = readCounts(value)
			_, err = visit(r)
			return true, err
		}
		for chunk := vec.String(value); err == nil && chunk != ""; {
			var r storedRow
			r.weight, r.row = vec.ReadInt(chunk)
			chunk, err = visit(r)
		}
		return true, err
	})
}

func readCounts(value []byte) (weight, matches int64) {
	if value == nil {
		return 0, 0
	}
	weight, rest := vec.ReadInt(vec.String(value))
	matches, _ = vec.ReadInt(rest)
	return weight, matches
}

type changes []state.Item

func (c *changes) setCounts(key string, weight, matches int64) {
	item := state.Item{Key: key}
	if weight != 0 {
		var counts [2 * (1 + 8)]byte
		item.Value = slices.Clone(vec.AppendInt(vec.AppendInt(counts[:0], weight), matches))
	}
	*c = append(*c, item)
}

// An expiry is when a stored key is to go.
type expiry struct {
	at  int64
	key string
}

// add stores the rows of an index that a later one may still match.
func (s *store) add(x *index, groups *spill.Groups) (err error) {
	var (
		c        changes
		expiries []expiry
	)
	if s.byRow {
		c, expiries, err = s.addRows(x, groups)
	} else {
		c, expiries = s.addChunks(x, groups)
	}
	if err != nil || len(c) == 0 {
		return err
	}
	return s.table.Apply(s.env.Context(), s.enqueue(c, expiries))
}

// due returns when a row expires, and whether it has not yet. One without a time matches nothing.
func (s *store) due(x *index, i int32) (at int64, needed bool) {
	if s.expires == nil {
		return flow.Never, true
	}
	at = flow.DueAt(s.expires, x.rows.Columns, int(i))
	return at, at != flow.Never && at > s.env.Settled
}

func (s *store) addChunks(x *index, groups *spill.Groups) (c changes, expiries []expiry) {
	var chunk, key []byte
	for g := range groups.Len() {
		last, number := int64(-flow.Never), int64(0)
		for i := x.starts[g]; i < x.starts[g+1]; i++ {
			if at, needed := s.due(x, i); needed {
				chunk, last = append(vec.AppendInt(chunk, x.entries[i].Weight), x.entries[i].Value...), max(last, at)
			}
			if len(chunk) == 0 || len(chunk) < chunkBytes && i < x.starts[g+1]-1 {
				continue
			}
			key = append(append(key[:0], state.PrefixIndex), groups.Key(g)...)
			key = vec.AppendInt(vec.AppendInt(key, s.env.Batch.End), number)
			if c = append(c, state.Item{Key: string(key), Value: slices.Clone(chunk)}); s.expires != nil {
				expiries = append(expiries, expiry{last, c[len(c)-1].Key})
			}
			chunk, number = chunk[:0], number+1
		}
	}
	return c, expiries
}

func (s *store) addRows(x *index, groups *spill.Groups) (c changes, expiries []expiry, _ error) {
	var (
		distinct keyset.Set
		keys     []string
		firsts   []int32
		weights  []int64
	)
	for g := range groups.Len() {
		for i := x.starts[g]; i < x.starts[g+1]; i++ {
			if _, needed := s.due(x, i); !needed {
				continue
			}
			key := string(state.PrefixIndex) + groups.Key(g) + x.entries[i].Value
			id, added := distinct.Add(key)
			if added {
				keys, firsts, weights = append(keys, key), append(firsts, i), append(weights, 0)
			}
			weights[id] += x.entries[i].Weight
		}
	}
	old, err := s.table.Get(s.env.Context(), keys...)
	for id := 0; err == nil && id < len(keys); id++ {
		if weights[id] == 0 {
			continue
		}
		weight, matches := readCounts(old[id])
		if x.watched {
			matches = x.matches[firsts[id]]
		}
		if c.setCounts(keys[id], weight+weights[id], matches); old[id] == nil && s.expires != nil {
			at, _ := s.due(x, firsts[id])
			expiries = append(expiries, expiry{at, keys[id]})
		}
	}
	return c, expiries, err
}

// enqueue lists the keys that expire at about the same time in one entry.
func (s *store) enqueue(c changes, expiries []expiry) changes {
	slices.SortFunc(expiries, func(a, b expiry) int { return cmp.Compare(a.at, b.at) })
	for len(expiries) > 0 {
		var list []byte
		first, last := expiries[0], expiries[0]
		for ; len(expiries) > 0 && len(list) < chunkBytes && expiries[0].at-first.at < expiryStep; expiries = expiries[1:] {
			last = expiries[0]
			list = append(binary.AppendUvarint(list, uint64(len(last.key))), last.key...)
		}
		name := string(vec.AppendInt(nil, s.env.Batch.End)) + first.key
		c = append(c, state.Item{Key: state.TimeKey(state.PrefixQueue, last.at, name), Value: list})
	}
	return c
}

// expire drops what no row can match any more.
func (s *store) expire() error {
	through := min(s.env.Settled, flow.Never-1)
	if s.expires == nil || through <= s.expired {
		return nil
	}
	lower, upper := state.TimeKey(state.PrefixQueue, s.expired, ""), state.TimeKey(state.PrefixQueue, through+1, "")
	s.expired = through
	return s.table.Scan(s.env.Context(), lower, upper, func(key string, list []byte) (bool, error) {
		gone := changes{{Key: key}}
		for len(list) > 0 {
			length, size := binary.Uvarint(list)
			gone, list = append(gone, state.Item{Key: string(list[size:][:length])}), list[size:][length:]
		}
		return true, s.table.Apply(s.env.Context(), gone)
	})
}
