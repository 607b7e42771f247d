package spark

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/scan"
	"github.com/weir/weir/internal/sql/vec"
)

// rowGroupBytes bounds memory: a row group is held until it is whole.
const rowGroupBytes = 32 << 20

// A table is the rows of a Scan or of Values, in a file. Its column o0 numbers them, on from
// the table before. A numeric is text there, since its scale is not known until the last row.
type table struct {
	Name   string `json:"name"`
	Schema string `json:"schema"`
	Path   string `json:"path"`
}

func tableName(place int) string { return fmt.Sprint("t", place) }

// stage writes the tables of a plan to dir.
func stage(ctx context.Context, p *plan.Plan, options exec.SelectOptions, dir string) (_ *job, err error) {
	j := &job{Output: filepath.Join(dir, "rows"), Failure: filepath.Join(dir, "failure.txt"), types: p.Root.Types()}
	scales, told, rows := map[*plan.Node][]int{}, options.Misfits, int64(0)
	for i, n := range p.Nodes {
		if n.Op != plan.Scan && n.Op != plan.Values {
			continue
		}
		w := newTableWriter(n, rows)
		t := table{Name: tableName(i), Schema: w.ddl(), Path: filepath.Join(dir, tableName(i)+".parquet")}
		options.Misfits = &scan.Misfits{}
		err := w.write(ctx, t.Path, options)
		addNew(told, options.Misfits.All())
		if err != nil {
			return nil, err
		}
		j.Tables, scales[n], rows = append(j.Tables, t), w.scales, w.next
	}
	j.statement, err = translate(p, scales)
	return j, err
}

// addNew counts a column once, however many scans read it.
func addNew(told *scan.Misfits, found []scan.Misfit) {
	if told == nil {
		return
	}
	known := told.All()
	told.Add(slices.DeleteFunc(found, func(m scan.Misfit) bool {
		return slices.ContainsFunc(known, func(k scan.Misfit) bool { return k.Stream == m.Stream && k.Column == m.Column })
	}))
}

type tableWriter struct {
	node   *plan.Node
	schema *parquet.Schema
	out    *parquet.GenericWriter[any]
	// scales has the most decimals that each column has had.
	scales []int
	next   int64
	held   int
	values []parquet.Value
}

func newTableWriter(n *plan.Node, first int64) *tableWriter {
	fields := parquet.Group{orderName(0): parquet.Optional(parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked))}
	for i, c := range n.Columns {
		fields[columnName(i)] = parquet.Optional(parquet.Encoded(parquetType(c.Type.Kind), &parquet.Plain))
	}
	return &tableWriter{node: n, schema: parquet.NewSchema("table", fields), scales: make([]int, len(n.Columns)), next: first}
}

func parquetType(k vec.Kind) parquet.Node {
	switch fileType(k) {
	case "BOOLEAN":
		return parquet.Leaf(parquet.BooleanType)
	case "BIGINT":
		return parquet.Int(64)
	case "DOUBLE":
		return parquet.Leaf(parquet.DoubleType)
	}
	return parquet.String()
}

// fileType is Spark's type for a kind in the tables and the result.
func fileType(k vec.Kind) string {
	if k == vec.Numeric {
		return "STRING"
	}
	return value{kind: k}.sparkType()
}

func (w *tableWriter) ddl() string {
	fields := []string{orderName(0) + " BIGINT"}
	for i, c := range w.node.Columns {
		fields = append(fields, columnName(i)+" "+fileType(c.Type.Kind))
	}
	return strings.Join(fields, ", ")
}

func (w *tableWriter) write(ctx context.Context, path string, options exec.SelectOptions) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	w.out = parquet.NewGenericWriter[any](file, w.schema, parquet.Compression(&parquet.Snappy), parquet.DataPageStatistics(false))
	if err := exec.Select(ctx, &plan.Plan{Root: w.node, Nodes: []*plan.Node{w.node}}, options, w.add); err != nil {
		return err
	}
	return w.out.Close()
}

func (w *tableWriter) add(b *vec.Batch) error {
	for c := range b.Columns {
		if err := w.addColumn(columnName(c), b.Len, func(i int) (parquet.Value, error) { return w.cell(b, c, i) }); err != nil {
			return err
		}
	}
	err := w.addColumn(orderName(0), b.Len, func(i int) (parquet.Value, error) { return parquet.Int64Value(w.next + int64(i)), nil })
	if w.next += int64(b.Len); err != nil || w.held < rowGroupBytes {
		return err
	}
	w.held = 0
	return w.out.Flush()
}

func (w *tableWriter) addColumn(name string, rows int, cell func(i int) (parquet.Value, error)) error {
	leaf, _ := w.schema.Lookup(name) // the schema was made of these names
	w.values, w.held = w.values[:0], w.held+8*rows
	for i := range rows {
		v, err := cell(i)
		if err != nil {
			return err
		}
		defined := 1
		if v.IsNull() {
			defined = 0
		}
		w.values = append(w.values, v.Level(0, defined, leaf.ColumnIndex))
	}
	_, err := w.out.ColumnWriters()[leaf.ColumnIndex].WriteRowValues(w.values)
	return err
}

func (w *tableWriter) cell(b *vec.Batch, c, i int) (parquet.Value, error) {
	v := b.Columns[c]
	if v.IsNull(i) {
		return parquet.Value{}, nil
	}
	switch v.Type.Kind {
	case vec.Bool:
		return parquet.BooleanValue(v.Ints[i] != 0), nil
	case vec.Int, vec.Timestamp, vec.Date:
		return parquet.Int64Value(v.Ints[i]), nil
	case vec.Float:
		return parquet.DoubleValue(v.Floats[i]), nil
	case vec.Numeric:
		text := v.Decimals[i].String()
		_, fraction, _ := strings.Cut(text, ".")
		w.scales[c], w.held = max(w.scales[c], len(fraction)), w.held+len(text)
		return parquet.ByteArrayValue(vec.Bytes(text)), nil
	}
	if w.held += len(v.Texts[i]); !utf8.ValidString(v.Texts[i]) {
		return parquet.Value{}, fault.New(fault.ErrInvalid,
			"column %q has text that is not UTF-8, which Spark would read differently; leave it out, or leave out --engine", w.node.Columns[c].Name)
	}
	return parquet.ByteArrayValue(vec.Bytes(v.Texts[i])), nil
}
