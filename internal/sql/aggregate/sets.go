package aggregate

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/aggregate/accum"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

func appendSetPrefix(dst []byte, set int, group string) []byte {
	return append(vec.AppendInt(append(dst, prefixValue), int64(set)), group...)
}

// splitSetKey returns the number of a set, and the group and the value that follow.
func splitSetKey(key string) (set int, rest string) {
	n, rest := vec.ReadInt(key[1:])
	return int(n), rest
}

// appendValue turns the key of a value into the form that the set has, or back.
func (s *set) appendValue(dst []byte, key string) []byte {
	dst = append(dst, key...)
	for i := len(dst) - len(key); s.descending && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}

func appendCounts(dst []byte, counts []int64) []byte {
	for _, n := range counts {
		dst = vec.AppendInt(dst, n)
	}
	return dst
}

func addCounts(counts []int64, encoded string) {
	for i := 0; encoded != ""; i++ {
		var n int64
		n, encoded = vec.ReadInt(encoded)
		counts[i] += n
	}
}

func allZero(counts []int64) bool {
	return !slices.ContainsFunc(counts, func(n int64) bool { return n != 0 })
}

// mergeCounts brings some values of the sets up to date, and feeds the worker's partial.
func (m *merger) mergeCounts(w *flow.Worker, entries *spill.Groups) error {
	p := m.partialOf(w)
	for first := 0; first < entries.Len() && !w.Task.Stopped(); first += chunkKeys {
		m.keys = m.keys[:0]
		for i := first; i < min(first+chunkKeys, entries.Len()); i++ {
			m.keys = append(m.keys, entries.Key(i))
		}
		stored, err := m.read(m.values, func(key string) string { _, group := splitSetKey(key); return group })
		if err != nil {
			return err
		}
		for i, key := range m.keys {
			m.mergeCount(p, key, vec.String(stored[i]), entries.Entries(first+i))
		}
		if err := m.write(m.values); err != nil {
			return err
		}
		if err := p.fit(w); err != nil {
			return err
		}
	}
	return w.Task.Err
}

func (m *merger) mergeCount(p *partial, key, stored string, entries []spill.Entry) {
	number, rest := splitSetKey(key)
	s, group, value := &m.sets[number], rest[:entries[0].Weight], rest[entries[0].Weight:]
	m.before = append(m.before[:0], make([]int64, len(s.filters))...)
	addCounts(m.before, stored)
	m.after = append(m.after[:0], m.before...)
	for _, e := range entries {
		addCounts(m.after, e.Value)
	}
	for i := 0; !m.retracts && !s.scanned && i < len(m.after); i++ {
		m.after[i] = min(m.after[i], 1) // so that a value which comes again needs no write
	}
	if slices.Equal(m.before, m.after) {
		return
	}
	m.feed(p, number, group, value)
	switch {
	case m.values == nil, m.closesNow(group) && !s.scanned:
	case allZero(m.after):
		m.changes = append(m.changes, state.Item{Key: strings.Clone(key)})
	default:
		m.state = appendCounts(m.state[:0], m.after)
		m.changes = append(m.changes, state.Item{Key: strings.Clone(key), Value: slices.Clone(m.state)})
		m.noteStored(group)
	}
}

// feed gives a value to the slots for which it has entered or left a set.
func (m *merger) feed(p *partial, number int, group, value string) {
	s, id := &m.sets[number], none
	for _, f := range s.feeds {
		weight := min(m.after[f.count], 1) - min(m.before[f.count], 1)
		switch m.slots[f.slot].source {
		case fromEntering:
			weight = max(weight, 0)
		case fromLeaving:
			weight = max(-weight, 0)
		}
		if weight == 0 {
			continue
		}
		if id == none {
			id = p.group(group)
			m.scratch = s.appendValue(m.scratch[:0], value)
			m.members[number].ReadKey(0, vec.String(m.scratch))
		}
		m.one.Add(p.columns[f.slot], id, m.members[number], 0, weight)
	}
}

// mendExtreme finds a group's best value again if that has left. It starts where that was,
// to pass over the traces of those that left before.
func (m *merger) mendExtreme(e extreme, group string) error {
	best := m.merged[e.best]
	m.scratch = best.Append(m.scratch[:0])
	m.state = m.merged[e.left].Append(m.state[:0])
	if string(m.state) == accum.NoExtreme || string(m.state) != string(m.scratch) {
		return nil
	}
	s, prefix := &m.sets[e.set], string(appendSetPrefix(nil, e.set, group))
	best.Reset()
	from := string(s.appendValue([]byte(prefix), vec.String(m.state)))
	return m.values.Scan(m.env.Context(), from, state.PrefixEnd(prefix), func(key string, _ []byte) (bool, error) {
		m.scratch = s.appendValue(m.scratch[:0], key[len(prefix):])
		best.Merge(vec.String(m.scratch))
		return false, nil
	})
}

// findPercentile reads a group's values up to the percentile.
func (m *merger) findPercentile(p percentile, group string) error {
	result, v := m.merged[p.result], m.members[p.set]
	result.Reset()
	n := m.countIn(p.count)
	if n == 0 {
		return nil
	}
	search, prefix := accum.NewPercentile(m.slots[p.result].fraction, n), string(appendSetPrefix(nil, p.set, group))
	return m.values.Scan(m.env.Context(), prefix, state.PrefixEnd(prefix), func(key string, value []byte) (bool, error) {
		v.ReadKey(0, key[len(prefix):])
		count, _ := vec.ReadInt(vec.String(value))
		x, found := search.Next(v.Floats[0], count)
		if found {
			v.Floats[0] = x
			result.Add(v, 0, 1)
		}
		return !found, nil
	})
}
