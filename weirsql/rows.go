package weirsql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"io"
	"reflect"
	"strings"

	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/vec"
)

// rows owns the goroutine of a query, which is at most one batch ahead of the reader.
type rows struct {
	cancel context.CancelFunc
	// batches carries the values of whole rows, and is closed when the query has ended.
	batches chan []driver.Value
	// The query sets columns before its first batch, and err before it ends.
	columns []vec.Column
	err     error

	unread []driver.Value
}

// startRows waits for the first rows, so that most errors come from the call that made the query.
func startRows(ctx context.Context, query func(context.Context, database.Results) error) (driver.Rows, error) {
	ctx, cancel := context.WithCancel(ctx)
	r := &rows{cancel: cancel, batches: make(chan []driver.Value)}
	go func() {
		defer close(r.batches)
		r.err = query(ctx, sender{ctx, r})
	}()
	if !r.fill() && r.err != nil {
		cancel()
		return nil, r.err
	}
	return r, nil
}

func (r *rows) fill() (more bool) {
	r.unread, more = <-r.batches
	return more
}

func (r *rows) Next(dest []driver.Value) error {
	if len(r.unread) == 0 && !r.fill() {
		return cmp.Or(r.err, io.EOF)
	}
	r.unread = r.unread[max(copy(dest, r.unread), 1):]
	return nil
}

func (r *rows) Close() error {
	r.cancel()
	for r.fill() {
		continue
	}
	return nil
}

func (r *rows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, c := range r.columns {
		names[i] = c.Name
	}
	return names
}

// ColumnTypeDatabaseTypeName spells it as the drivers for PostgreSQL do.
func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	return strings.ToUpper(database.InternalName(r.columns[i].Type.Kind))
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type { return goType(r.columns[i].Type.Kind) }

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	t := r.columns[i].Type
	return int64(t.Precision), int64(t.Scale), t.Precision > 0
}

// A sender is the query's end of rows.
type sender struct {
	ctx  context.Context
	rows *rows
}

func (s sender) Columns(columns []vec.Column) error {
	s.rows.columns = columns
	return nil
}

func (s sender) Rows(b *vec.Batch) error {
	// A row without columns takes one place, so that it is counted.
	width := max(len(b.Columns), 1)
	for start := 0; start < b.Len; start += vec.BatchRows {
		n := min(b.Len-start, vec.BatchRows)
		values := make([]driver.Value, n*width)
		for place, v := range b.Columns {
			for i := range n {
				values[i*width+place] = valueAt(v, start+i)
			}
		}
		select {
		case s.rows.batches <- values:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
	return nil
}
