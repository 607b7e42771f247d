package session

import (
	"encoding/binary"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/partition"
	"github.com/weir/weir/internal/sql/vec"
)

// revise is for a view that keeps all rows, and an index of their sessions. It reads only
// the sessions that a step's rows are near, and gives what changes in them.
func (o *operator) revise(t *partition.Task, g partition.Group) error {
	scratch := o.scratch(t.Worker)
	if err := o.findNear(scratch, g); err != nil {
		return err
	}
	if err := o.readSessions(scratch, g.Key); err != nil {
		return err
	}
	scratch.after = append(append(scratch.after[:0], scratch.rows...), g.Rows...)
	after := partition.Sum(scratch.after)
	storeWeights(t, g, after)
	return o.giveChange(t, g.Key, scratch.rows, after)
}

func indexKey(key string, last int64) string {
	return partition.PrefixSession + key + vec.String(vec.AppendInt(nil, last))
}

// findNear sets spans to the stored sessions that are within a gap of any of the rows.
func (o *operator) findNear(scratch *scratch, g partition.Group) error {
	prefix := partition.PrefixSession + g.Key
	scratch.spans = scratch.spans[:0]
	for rows := g.Rows; len(rows) > 0; {
		run, n := o.firstSession(rows)
		from := run.first - o.gap
		if found := len(scratch.spans); found > 0 {
			from = max(from, scratch.spans[found-1].last+1)
		}
		err := o.Table.Scan(o.Env.Context(), indexKey(g.Key, from), state.PrefixEnd(prefix), func(stored string, value []byte) (bool, error) {
			first, _ := binary.Varint(value)
			if first-run.last > o.gap {
				return false, nil
			}
			scratch.spans = append(scratch.spans, span{first, partition.Time(stored[len(prefix):])})
			return true, nil
		})
		if err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// readSessions sets rows to those of spans.
func (o *operator) readSessions(scratch *scratch, key string) error {
	const rowBytes = 64
	scratch.rows = scratch.rows[:0]
	size := int64(0)
	for _, s := range scratch.spans {
		err := o.ScanRows(key, vec.String(vec.AppendInt(nil, s.first)), func(r partition.Row) (bool, error) {
			if partition.Time(r.Value) > s.last {
				return false, nil
			}
			scratch.rows, size = append(scratch.rows, r), size+int64(len(r.Value))+rowBytes
			return true, o.Env.Memory.CheckWhole("the rows of the sessions that change", size)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// storeWeights stores each of the step's rows with the weight that it has in after.
func storeWeights(t *partition.Task, g partition.Group, after []partition.Row) {
	for _, r := range g.Rows {
		for len(after) > 0 && after[0].Value < r.Value {
			after = after[1:]
		}
		r.Weight = 0
		if len(after) > 0 && after[0].Value == r.Value {
			r.Weight = after[0].Weight
		}
		t.SetRow(g.Key, r)
	}
}

// giveChange goes through the sessions of both lists by their last events, and mends the index.
func (o *operator) giveChange(t *partition.Task, key string, before, after []partition.Row) (err error) {
	was, is := run{rest: before}, run{rest: after}
	was.next(o)
	is.next(o)
	for err == nil && len(was.rows)+len(is.rows) > 0 {
		switch {
		case len(was.rows) > 0 && len(is.rows) > 0 && was.span == is.span:
			err = o.giveWithin(t, is.span, was.rows, is.rows)
			was.next(o)
			is.next(o)
		case len(is.rows) == 0 || len(was.rows) > 0 && was.last <= is.last:
			t.Set(indexKey(key, was.last), nil)
			err = o.give(t, was.span, was.rows, -1)
			was.next(o)
		default:
			t.Set(indexKey(key, is.last), binary.AppendVarint(nil, is.first))
			err = o.give(t, is.span, is.rows, 1)
			is.next(o)
		}
	}
	return err
}

// A run is the session in hand, and the rows after it.
type run struct {
	span
	rows, rest []partition.Row
}

func (r *run) next(o *operator) {
	n := 0
	if len(r.rest) > 0 {
		r.span, n = o.firstSession(r.rest)
	}
	r.rows, r.rest = r.rest[:n], r.rest[n:]
}

func (o *operator) giveWithin(t *partition.Task, s span, before, after []partition.Row) error {
	change := append(make([]partition.Row, 0, len(before)+len(after)), after...)
	for _, r := range before {
		change = append(change, partition.Row{Value: r.Value, Weight: -r.Weight})
	}
	return o.give(t, s, partition.Sum(change), 1)
}
