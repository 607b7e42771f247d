package join

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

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
	expiryStep  = 1_000_000
	maxIntBytes = 9
)

// A store has the rows of one side from earlier steps. Integers are as vec.AppendInt writes them.
//
//	'i' key origin number       → a chunk: weight and row, for each that came with the key in a batch
//	'i' key row                 → its weight, and the sum of those of its matches
//	'b' shard batch key number  → a bundle of chunks, as chunk.append writes them
//	'q' time batch first        → the keys above that expire then, each after its length as a uvarint
//	't' batch batch first       → likewise the bundles that a batch has made
//
// A side that is watched, or takes rows back, has the second form. The others have chunks, which
// cost a write for each key and not for each row. A chunk's origin is its batch, or the key of its
// bundle from there on.
type store struct {
	env     *flow.Env
	table   *engine.State
	byRow   bool
	expires *plan.Due
	// These are false only if it had none at the start of the step.
	hasKeys, hasBundles bool
	// These are the times up to which its two queues are known to be empty.
	expired, unbundled int64
	// recent has the batches of this run's last steps.
	recent []int64
}

func newStore(j *Join, side int, table *engine.State) *store {
	byRow := j.node.Join.Watches(side) || j.node.Inputs[side].Changes
	return &store{env: j.env, table: table, byRow: byRow, expires: j.node.Sides[side].Expires, expired: -flow.Never}
}

func (s *store) begin() (err error) {
	if !s.hasKeys {
		s.hasKeys, err = s.table.HasAny(s.env.Context(), string(state.PrefixIndex), string(state.PrefixIndex+1))
	}
	if err == nil && !s.hasBundles && s.bundles() {
		s.hasBundles, err = s.table.HasAny(s.env.Context(), string(prefixBundle), string(prefixBundle+1))
	}
	return err
}

func (s *store) bundles() bool { return !s.byRow && s.expires != nil }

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
		return true, eachRow(vec.String(value), visit)
	})
}

func eachRow(rows string, visit func(storedRow) (rest string, _ error)) (err error) {
	for err == nil && rows != "" {
		var r storedRow
		r.weight, r.row = vec.ReadInt(rows)
		rows, err = visit(r)
	}
	return err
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
		var counts [2 * maxIntBytes]byte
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
func (s *store) add(x *index, groups *spill.Groups) error {
	if s.byRow {
		c, expiries, err := s.addRows(x, groups)
		if err != nil {
			return err
		}
		return s.table.Apply(s.env.Context(), s.enqueue(c, state.PrefixQueue, expiries))
	}
	chunks := s.cut(x, groups)
	if s.bundles() && len(chunks) >= leastBundled {
		return s.table.Apply(s.env.Context(), s.bundle(chunks))
	}
	return s.table.Apply(s.env.Context(), s.byKey(chunks, string(vec.AppendInt(nil, s.env.Batch.End))))
}

// due returns when a row expires, and whether it has not yet. One without a time matches nothing.
func (s *store) due(x *index, i int32) (at int64, needed bool) {
	if s.expires == nil {
		return flow.Never, true
	}
	at = flow.DueAt(s.expires, x.rows.Columns, int(i))
	return at, at != flow.Never && at > s.env.Settled
}

// cut returns chunks that lie in the index's scratch space.
func (s *store) cut(x *index, groups *spill.Groups) []chunk {
	size := 0
	for _, e := range x.entries {
		size += maxIntBytes + len(e.Value)
	}
	x.chunks, x.scratch = x.chunks[:0], slices.Grow(x.scratch[:0], size)
	for g := range groups.Len() {
		start, last := len(x.scratch), int64(-flow.Never)
		for i := x.starts[g]; i < x.starts[g+1]; i++ {
			if at, needed := s.due(x, i); needed {
				x.scratch, last = append(vec.AppendInt(x.scratch, x.entries[i].Weight), x.entries[i].Value...), max(last, at)
			}
			if rows := x.scratch[start:]; len(rows) >= chunkBytes || len(rows) > 0 && i == x.starts[g+1]-1 {
				x.chunks, start = append(x.chunks, chunk{groups.Key(g), vec.String(rows), last}), len(x.scratch)
			}
		}
	}
	return x.chunks
}

// byKey returns the changes that store each chunk under its key.
func (s *store) byKey(chunks []chunk, origin string) (c changes) {
	var (
		expiries []expiry
		key      []byte
	)
	for number, one := range chunks {
		key = vec.AppendInt(append(append(append(key[:0], state.PrefixIndex), one.key...), origin...), int64(number))
		if c = append(c, state.Item{Key: string(key), Value: []byte(one.rows)}); s.expires != nil {
			expiries = append(expiries, expiry{one.due, c[number].Key})
		}
	}
	return s.enqueue(c, state.PrefixQueue, expiries)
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
func (s *store) enqueue(c changes, queue byte, expiries []expiry) changes {
	slices.SortFunc(expiries, func(a, b expiry) int { return cmp.Compare(a.at, b.at) })
	for len(expiries) > 0 {
		var list []byte
		first, last := expiries[0], expiries[0]
		for ; len(expiries) > 0 && len(list) < chunkBytes && expiries[0].at-first.at < expiryStep; expiries = expiries[1:] {
			last = expiries[0]
			list = append(binary.AppendUvarint(list, uint64(len(last.key))), last.key...)
		}
		name := string(vec.AppendInt(nil, s.env.Batch.End)) + first.key
		c = append(c, state.Item{Key: state.TimeKey(queue, last.at, name), Value: list})
	}
	return c
}

// tidy drops what no row can match any more, and ends old bundles.
func (s *store) tidy() error {
	if s.expires == nil {
		return nil
	}
	err := s.dequeue(state.PrefixQueue, &s.expired, s.env.Settled, func(key string) (changes, error) { return changes{{Key: key}}, nil })
	if err != nil || !s.bundles() {
		return err
	}
	return s.unbundle()
}

// dequeue empties a queue after the time done and through another, and makes the changes for each key there.
func (s *store) dequeue(queue byte, done *int64, through int64, handle func(key string) (changes, error)) error {
	if through = min(through, flow.Never-1); through <= *done {
		return nil
	}
	lower, upper := state.TimeKey(queue, *done, ""), state.TimeKey(queue, through+1, "")
	*done = through
	return s.table.Scan(s.env.Context(), lower, upper, func(entry string, list []byte) (bool, error) {
		all := changes{{Key: entry}}
		for len(list) > 0 {
			var key string
			key, list = readText(list)
			c, err := handle(strings.Clone(key))
			if err != nil {
				return false, err
			}
			all = append(all, c...)
		}
		return true, s.table.Apply(s.env.Context(), all)
	})
}
