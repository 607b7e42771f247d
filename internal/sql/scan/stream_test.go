package scan

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/internal/testkit/expect"
)

// firstBlockTime is 2026-01-01. Each later block is stored a second after the one before.
const firstBlockTime = 1767225600_000

// A testStream is a store with one stream.
type testStream struct {
	backend.Reader
	summary backend.Stream
	refs    []backend.BlockRef
	encoded [][]byte
}

func newStream(format string, records ...string) *testStream {
	s := &testStream{summary: backend.Stream{Name: "s", Format: format}}
	for block := range slices.Chunk(records, 4000) {
		messages := make([]backend.Message, len(block))
		for i, record := range block {
			messages[i].Data = []byte(record)
		}
		s.addBlock(messages...)
	}
	return s
}

func (s *testStream) addBlock(messages ...backend.Message) {
	var b blocks.Builder
	for _, m := range messages {
		b.AddWithMeta(m.Data, m.AppendMeta(nil))
	}
	s.summary.LastTime = firstBlockTime + 1000*int64(len(s.refs))
	s.encoded = append(s.encoded, b.Encode(nil, blocks.None))
	s.refs = append(s.refs, backend.BlockRef{Time: s.summary.LastTime, Offset: s.summary.Next, Records: b.Len(), Index: uint64(len(s.encoded))})
	s.summary.Next += uint64(b.Len())
	s.summary.Bytes += uint64(b.Bytes())
}

func (s *testStream) Blocks(_ context.Context, q backend.BlockQuery) ([]backend.BlockRef, error) {
	return slices.DeleteFunc(slices.Clone(s.refs), func(r backend.BlockRef) bool { return r.End() <= q.Offset || r.Time <= q.After }), nil
}

func (s *testStream) ViewBlock(_ context.Context, index uint64, use func([]byte) error) error {
	return use(s.encoded[index-1])
}

func (s *testStream) infer(t testing.TB) *plan.Table {
	t.Helper()
	format, fields, err := Infer(t.Context(), s, s.summary, clock.Never)
	expect.NoError(t, err)
	return &plan.Table{Stream: "s", Format: format, Fields: fields}
}

// columnsOf reads "a bigint, b text".
func columnsOf(t testing.TB, list string) (columns []vec.Column) {
	for item := range strings.SplitSeq(list, ", ") {
		name, kind, _ := strings.Cut(item, " ")
		c := vec.Column{Name: name}
		expect.NoError(t, c.Type.Kind.UnmarshalText([]byte(kind)))
		columns = append(columns, c)
	}
	return columns
}

func (s *testStream) declare(t testing.TB, columns string) *plan.Table {
	t.Helper()
	format, fields, err := Declare(t.Context(), s, s.summary, columnsOf(t, columns))
	expect.NoError(t, err)
	return &plan.Table{Stream: "s", Format: format, Fields: fields}
}

// only returns a table with the named fields, or without names those that are not hidden.
func only(t testing.TB, table *plan.Table, names ...string) *plan.Table {
	t.Helper()
	chosen := *table
	chosen.Fields = slices.DeleteFunc(slices.Clone(table.Fields), func(f plan.Field) bool {
		return len(names) == 0 && f.Hidden || len(names) > 0 && !slices.Contains(names, f.Name)
	})
	if len(names) > 0 {
		expect.Equal(t, len(chosen.Fields), len(names))
	}
	return &chosen
}

func describe(table *plan.Table) string {
	var columns []string
	for _, f := range table.Fields {
		if f.Meta == "" {
			columns = append(columns, f.Name+" "+f.Type.String())
		}
	}
	return strings.Join(columns, ", ")
}

// scan returns the rows with | between values and " / " between rows.
func (s *testStream) scan(t testing.TB, table *plan.Table) (string, []Misfit) {
	t.Helper()
	d, err := NewDecoder(table)
	expect.NoError(t, err)
	var rows []string
	var misfits Misfits
	for _, ref := range s.refs {
		records, err := backend.ReadBlock(t.Context(), s, "s", ref)
		expect.NoError(t, err)
		expect.NoError(t, d.Decode(records, ref.Time, func(b *vec.Batch) error {
			for i := range b.Len {
				rows = append(rows, rowText(b, i))
			}
			return nil
		}))
		misfits.Add(d.TakeMisfits())
	}
	return strings.Join(rows, " / "), misfits.All()
}

func rowText(b *vec.Batch, i int) string {
	values := make([]string, len(b.Columns))
	for c, v := range b.Columns {
		if values[c] = "NULL"; !v.IsNull(i) {
			values[c] = string(vec.AppendPlain(nil, v, i))
		}
	}
	return strings.Join(values, "|")
}

func countOf(misfits []Misfit) (n int) {
	for _, m := range misfits {
		n += int(m.Count)
	}
	return n
}
