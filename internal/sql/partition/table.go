package partition

import (
	"encoding/binary"

	"github.com/weir/weir/internal/engine/state"
)

// The first bytes of keys that the engine has no name for.
const (
	PrefixChunk   = "r"
	PrefixSession = "s"
)

// Changes are one task's writes to the table. Nothing may count on reading them, or on not
// reading them, before the step ends.
type Changes struct {
	base  *Base
	items []state.Item
	size  int
}

// Set stores a value, or with nil removes a key. It keeps both.
func (c *Changes) Set(key string, value []byte) {
	const itemBytes = 40
	c.items = append(c.items, state.Item{Key: key, Value: value})
	c.size += len(key) + len(value) + itemBytes
}

// Trim applies the changes if they are many.
func (c *Changes) Trim() error {
	if c.size < state.TaskBytes {
		return nil
	}
	return c.apply()
}

func (c *Changes) apply() error {
	if len(c.items) == 0 {
		return nil
	}
	err := c.base.Table.Apply(c.base.Env.Context(), c.items)
	clear(c.items)
	c.items, c.size = c.items[:0], 0
	return err
}

// RowKey returns where a row is stored by itself, in order among those of its key.
func RowKey(key, value string) string { return string(state.PrefixIndex) + key + value }

// SetRow stores a row by itself, or removes it if it has no weight.
func (c *Changes) SetRow(key string, r Row) {
	var weight []byte
	if r.Weight != 0 {
		weight = binary.AppendVarint(nil, r.Weight)
	}
	c.Set(RowKey(key, r.Value), weight)
}

// AddRows adds the weights of rows to those that SetRow has stored.
func (c *Changes) AddRows(key string, rows []Row) error {
	const rowsPerRead = 256
	for len(rows) > 0 {
		keys := make([]string, min(len(rows), rowsPerRead))
		for i := range keys {
			keys[i] = RowKey(key, rows[i].Value)
		}
		weights, err := c.base.Table.Get(c.base.Env.Context(), keys...)
		if err != nil {
			return err
		}
		for i, weight := range weights {
			stored, _ := binary.Varint(weight)
			c.SetRow(key, Row{Value: rows[i].Value, Weight: rows[i].Weight + stored})
		}
		if err := c.Trim(); err != nil {
			return err
		}
		rows = rows[len(keys):]
	}
	return nil
}

// ScanRows visits what SetRow has stored for a key, from a value on, until visit returns false.
func (b *Base) ScanRows(key, from string, visit func(Row) (more bool, _ error)) error {
	prefix := RowKey(key, "")
	return b.Table.Scan(b.Env.Context(), prefix+from, state.PrefixEnd(prefix), func(stored string, value []byte) (bool, error) {
		weight, _ := binary.Varint(value)
		return visit(Row{Value: stored[len(prefix):], Weight: weight})
	})
}
