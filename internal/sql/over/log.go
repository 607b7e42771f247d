package over

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/partition"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// chunkRows is part of the stored format.
const chunkRows = 64

// A log has the rows of a key that are still needed. Those of earlier steps have only the
// columns that calls read. Row r is stored in chunk r/chunkRows once that is complete, and
// until then in the tail, which is part of the key's entry.
//
// first <= tail.from <= base
type log struct {
	owner *partition.Base
	kept  []int
	key   string
	// first is the least row that is kept, and base is the number of fresh's first.
	first, base int64
	tail        segment
	fresh       *vec.Batch
	picked      []*vec.Vector // of fresh
	chunks      []*segment    // of its cursors
}

// A segment is the rows in [from, to). It is stored as those two varints, and then the rows.
type segment struct {
	from, to int64
	// columns are in the places of the input's, and picked are those that are kept.
	columns, picked []*vec.Vector
}

func (l *log) init(owner *partition.Base) {
	l.owner, l.kept, l.fresh = owner, keptColumns(owner.Node), vec.NewBatch(owner.Node.Inputs[0].Types())
	l.tail, l.picked = l.newSegment(), l.fresh.Pick(nil, l.kept)
}

func keptColumns(n *plan.Node) (kept []int) {
	for _, call := range n.Calls {
		f := call.Frame
		if f != nil && f.Start.Unbounded && f.End.Distance == nil {
			continue // it takes each row at once, and for good
		}
		kept = append(kept, call.Args[:min(len(call.Args), 1)]...)
		if call.Filter != nil {
			kept = append(kept, *call.Filter)
		}
		if f != nil && f.Range && len(n.Order) > 0 {
			kept = append(kept, n.Order[0].Column)
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept)
}

func (l *log) newSegment() segment {
	b := vec.NewBatch(l.owner.Node.Inputs[0].Types())
	return segment{columns: b.Columns, picked: b.Pick(nil, l.kept)}
}

func (l *log) reset() {
	l.first, l.base, l.tail.from, l.tail.to, l.fresh.Len = 0, 0, 0, 0, 0
	for _, s := range l.chunks {
		s.to = 0
	}
}

func (l *log) end() int64 { return l.base + int64(l.fresh.Len) }

// add sets the rows of this step.
func (l *log) add(rows []partition.Row) error {
	const valueBytes, tooMany = 12, 1 << 40
	n := int64(0)
	for _, r := range rows {
		n = min(n+min(r.Weight, tooMany), tooMany)
	}
	if err := l.owner.Env.Memory.CheckWhole("the rows of one partition", n*valueBytes*int64(len(l.fresh.Columns))); err != nil {
		return err
	}
	l.fresh.Resize(int(n))
	i := 0
	for _, r := range rows {
		for range r.Weight {
			partition.Read(l.fresh.Columns, i, r.Value)
			i++
		}
	}
	return nil
}

func (s *segment) read(stored *partition.Fields) {
	s.from, s.to = stored.Int(), stored.Int()
	for _, v := range s.picked {
		v.Resize(int(s.to - s.from))
	}
	rows := vec.String(*stored)
	for i := range int(s.to - s.from) {
		rows = vec.ReadRow(s.picked, i, rows)
	}
	*stored = vec.Bytes(rows)
}

// appendSegment appends rows that are in the tail or fresh.
func (l *log) appendSegment(dst []byte, from, to int64) []byte {
	dst = binary.AppendVarint(binary.AppendVarint(dst, from), to)
	for row := from; row < to; row++ {
		if row < l.base {
			dst = vec.AppendRow(dst, l.tail.picked, int(row-l.tail.from))
		} else {
			dst = vec.AppendRow(dst, l.picked, int(row-l.base))
		}
	}
	return dst
}

func (l *log) chunkKey(chunk int64) string {
	return partition.PrefixChunk + l.key + vec.String(vec.AppendInt(nil, chunk))
}

func (l *log) load(stored *partition.Fields) {
	l.first = stored.Int()
	l.tail.read(stored)
	l.base = l.tail.to
}

// drop removes the chunks that end by a row.
func (l *log) drop(t *partition.Task, row int64) {
	for chunk := l.first / chunkRows; chunk < min(row, l.base)/chunkRows; chunk++ {
		t.Set(l.chunkKey(chunk), nil)
	}
}

// save keeps the rows from first on, and appends what load reads.
func (l *log) save(t *partition.Task, dst []byte, first int64) []byte {
	l.drop(t, first)
	from := max(first, l.tail.from)
	for chunk := from / chunkRows; (chunk+1)*chunkRows <= l.end(); chunk++ {
		to := (chunk + 1) * chunkRows
		t.Set(l.chunkKey(chunk), slices.Clone(l.appendSegment(dst, from, to)[len(dst):]))
		from = to
	}
	return l.appendSegment(binary.AppendVarint(dst, first), from, l.end())
}

// A cursor reads a log's rows, in ascending order.
type cursor struct {
	log   *log
	chunk *segment
}

func (l *log) newCursor() cursor {
	chunk := l.newSegment()
	l.chunks = append(l.chunks, &chunk)
	return cursor{l, &chunk}
}

func (c cursor) at(row int64) (columns []*vec.Vector, i int, _ error) {
	l := c.log
	switch {
	case row >= l.base:
		return l.fresh.Columns, int(row - l.base), nil
	case row >= l.tail.from:
		return l.tail.columns, int(row - l.tail.from), nil
	case row >= c.chunk.to:
		if err := c.fetch(row / chunkRows); err != nil {
			return nil, 0, err
		}
	}
	return c.chunk.columns, int(row - c.chunk.from), nil
}

func (c cursor) fetch(chunk int64) error {
	ctx := c.log.owner.Env.Context()
	values, err := c.log.owner.Table.Get(ctx, c.log.chunkKey(chunk))
	if err != nil {
		return err
	}
	stored := partition.Fields(values[0])
	if stored == nil {
		return fault.New(fault.ErrCorrupt, "the state of an OVER lacks some of its rows; reset the job, or create the view again")
	}
	c.chunk.read(&stored)
	return ctx.Err()
}
