package join

import (
	"encoding/binary"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// Rows that soon expire are not worth a key each. So many chunks of one step lie in a few
// bundles at first, which a probe reads whole. Those that outlive recentSteps get their keys.
const (
	prefixBundle = 'b'
	recentSteps  = 16
	// leastBundled is how many chunks a task must have to bundle them.
	leastBundled = 32
)

// A chunk is rows with one key, as a store has them.
type chunk struct {
	key, rows string
	// due is when the last of them expires.
	due int64
}

func (c chunk) append(dst []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(c.key))), c.key...)
	dst = append(binary.AppendUvarint(dst, uint64(len(c.rows))), c.rows...)
	return binary.LittleEndian.AppendUint64(dst, uint64(c.due))
}

func readChunk(bundle []byte) (c chunk, rest []byte) {
	c.key, rest = readText(bundle)
	c.rows, rest = readText(rest)
	c.due = int64(binary.LittleEndian.Uint64(rest))
	return c, rest[8:]
}

func readText(data []byte) (text string, rest []byte) {
	length, size := binary.Uvarint(data)
	return vec.String(data[size:][:length]), data[size:][length:]
}

// bundle returns the changes that store chunks by the shard of their keys.
func (s *store) bundle(chunks []chunk) (c changes) {
	var (
		byShard            [spill.Shards][]chunk
		expiries, agedOnes []expiry
	)
	for _, one := range chunks {
		shard := spill.Shard(one.key)
		byShard[shard] = append(byShard[shard], one)
	}
	for shard, rest := range byShard {
		for number := int64(0); len(rest) > 0; number++ {
			key := string(vec.AppendInt(append(vec.AppendInt([]byte{prefixBundle, byte(shard)}, s.env.Batch.End), rest[0].key...), number))
			n, size, due := 0, 0, int64(-flow.Never)
			for ; n < len(rest) && size < bundleBytes; n++ {
				size, due = size+len(rest[n].key)+len(rest[n].rows)+bundleOverhead, max(due, rest[n].due)
			}
			value := make([]byte, 0, size)
			for _, one := range rest[:n] {
				value = one.append(value)
			}
			c, rest = append(c, state.Item{Key: key, Value: value}), rest[n:]
			expiries, agedOnes = append(expiries, expiry{due, key}), append(agedOnes, expiry{s.env.Batch.End, key})
		}
	}
	return s.enqueue(s.enqueue(c, state.PrefixQueue, expiries), state.PrefixTimer, agedOnes)
}

const (
	bundleBytes    = 256 << 10
	bundleOverhead = 12 // about
)

// scanBundles visits the rows of the groups that an index has rows for.
func (s *store) scanBundles(groups *spill.Groups, x *index, visit func(g int, r storedRow) (rest string, _ error)) error {
	if !s.hasBundles {
		return nil
	}
	var wanted [spill.Shards]bool
	for g := range groups.Len() {
		if x.size(g) > 0 {
			wanted[spill.Shard(groups.Key(g))] = true
		}
	}
	take := func(_ string, bundle []byte) (_ bool, err error) {
		for err == nil && len(bundle) > 0 {
			var c chunk
			c, bundle = readChunk(bundle)
			if g, found := groups.Find(c.key); found && x.size(g) > 0 {
				err = eachRow(c.rows, func(r storedRow) (string, error) { return visit(g, r) })
			}
		}
		return true, err
	}
	for shard, is := range wanted {
		if prefix := string([]byte{prefixBundle, byte(shard)}); is {
			if err := s.table.Scan(s.env.Context(), prefix, state.PrefixEnd(prefix), take); err != nil {
				return err
			}
		}
	}
	return nil
}

// unbundle gives the chunks of old bundles their keys.
func (s *store) unbundle() error {
	if s.recent = append(s.recent, s.env.Batch.End); len(s.recent) <= recentSteps {
		return nil
	}
	through := s.recent[0]
	s.recent = s.recent[1:]
	return s.dequeue(state.PrefixTimer, &s.unbundled, through, func(key string) (changes, error) {
		values, err := s.table.Get(s.env.Context(), key)
		if err != nil || values[0] == nil {
			return nil, err
		}
		var chunks []chunk
		for bundle := values[0]; len(bundle) > 0; {
			var c chunk
			if c, bundle = readChunk(bundle); c.due > s.env.Settled {
				chunks = append(chunks, c)
			}
		}
		return append(s.byKey(chunks, key[2:]), state.Item{Key: key}), nil
	})
}
