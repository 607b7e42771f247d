package database

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// ErrOutcomeUnknown marks the error of an INSERT that gave up waiting for the ack of its rows.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// An encoder makes the record of one row.
type encoder func(b *vec.Batch, i int) ([]byte, error)

// insert makes one append of all the rows.
func (db *DB) insert(ctx context.Context, s bind.Statement, params []*expr.Expr) (int64, error) {
	c, bound, err := db.bindOnce(ctx, s, params)
	if err != nil {
		return 0, err
	}
	encode, err := c.encoderFor(bound)
	if err != nil {
		return 0, err
	}
	p, err := plan.ForSelect(bound.Query)
	if err != nil {
		return 0, err
	}
	rows, size := backend.Entry{Stream: bound.Name, Awaited: true}, 0
	err = c.run(p, func(b *vec.Batch) error {
		for i := range b.Len {
			record, err := encode(b, i)
			if err != nil {
				return err
			}
			rows.Records, size = append(rows.Records, record), size+len(record)
			if size > backend.MaxAppendBytes || len(rows.Records) > backend.MaxAppendRecords {
				return fault.New(fault.ErrTooLarge, "an INSERT is one append, of at most %d MiB and %d rows; split it, or copy with a job",
					backend.MaxAppendBytes>>20, backend.MaxAppendRecords)
			}
		}
		return nil
	})
	if err != nil || len(rows.Records) == 0 {
		return 0, err
	}
	ack, err := db.backend.Append(ctx, rows)
	if err != nil {
		return 0, err
	}
	if _, err := ack.Wait(ctx); err != nil {
		return 0, doubtOutcome(ctx, err)
	}
	return int64(len(rows.Records)), nil
}

// doubtOutcome keeps an error in the wait for an ack from passing for a refusal.
func doubtOutcome(ctx context.Context, err error) error {
	if !fault.IsAny(err, context.Canceled, context.DeadlineExceeded, fault.ErrNoQuorum, fault.ErrFailed, fault.ErrClosed) {
		return err
	}
	return fault.Mark(err, fault.New(ErrOutcomeUnknown, "%v; the rows may be stored all the same", cmp.Or(context.Cause(ctx), err)))
}

func (c *catalog) encoderFor(bound *bind.Bound) (encoder, error) {
	n, err := c.Relation(bound.Name)
	if err != nil {
		return nil, err
	}
	if n == nil || n.Table == nil || n.Table.Stream == "" {
		return nil, invalid("%q is not a table, so it takes no INSERT; insert into a table that it reads", bound.Name)
	}
	t := n.Table
	keys, isLine := slices.Clone(bound.Columns), false
	for i, column := range keys {
		at := slices.IndexFunc(t.Fields, func(f plan.Field) bool { return f.Name == column.Name })
		if at < 0 || t.Fields[at].Meta != "" || len(t.Fields[at].Path) > 1 {
			return nil, invalid("an INSERT cannot set the column %q; leave it out", column.Name)
		}
		isLine = t.Fields[at].Line
		if path := t.Fields[at].Path; len(path) == 1 {
			keys[i].Name = path[0]
		}
	}
	switch {
	case t.Format == logformat.AccessLog, logformat.Find(t.Format) != nil:
		return nil, invalid("stream %q holds %s records, which an INSERT cannot write; append lines to it instead", t.Stream, t.Format)
	case t.Format == logformat.Lines:
		if len(keys) != 1 || !isLine || keys[0].Type.Kind != vec.Text {
			return nil, invalid("stream %q holds lines, so an INSERT gives only its column line", t.Stream)
		}
		return encodeLine, nil
	}
	w := vec.NewJSONWriter(keys)
	return func(b *vec.Batch, i int) ([]byte, error) { return append(w.AppendMembers([]byte{'{'}, b, i), '}'), nil }, nil
}

func encodeLine(b *vec.Batch, i int) ([]byte, error) {
	if b.Columns[0].IsNull(i) {
		return nil, invalid("a line cannot be NULL; insert '' for an empty one")
	}
	return []byte(b.Columns[0].Texts[i]), nil
}
