package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/server/postgres/internal/pgvalue"
)

// A run is a statement under way in a goroutine of its own, which never waits on the network.
// So it ends with its context, and gives up its place and memory, whatever the client does.
type run struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	formats pgvalue.Formats
	check   func([]vec.Column) error

	// events is closed once affected and err are set.
	events   chan event
	affected int64
	err      error

	// unsent belongs to the session.
	unsent pgvalue.Rows
}

// An event has one of its fields.
type event struct {
	columns *pgproto3.RowDescription
	rows    pgvalue.Rows
	warning string
}

// eventsAhead lets a short query end before its rows are taken.
const eventsAhead = 2

func startRun(ctx context.Context, formats pgvalue.Formats, check func([]vec.Column) error, work func(context.Context, *run) (int64, error)) *run {
	r := &run{formats: formats, check: check, events: make(chan event, eventsAhead)}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	go func() {
		defer close(r.events)
		err := engine.Protect(func() (err error) {
			r.affected, err = work(r.ctx, r)
			return err
		})
		r.err = causeOf(r.ctx, err)
	}()
	return r
}

// stop returns once the goroutine has ended.
func (r *run) stop() {
	r.cancel(nil)
	for range r.events {
		continue
	}
}

func (r *run) emit(e event) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	select {
	case r.events <- e:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (r *run) warn(line string) { _ = r.emit(event{warning: line}) }

// Columns implements database.Results.
func (r *run) Columns(columns []vec.Column) error {
	if err := r.check(columns); err != nil {
		return err
	}
	return r.emit(event{columns: pgvalue.Describe(columns, r.formats)})
}

// Rows implements database.Results.
func (r *run) Rows(b *vec.Batch) (err error) {
	var rows pgvalue.Rows
	for i := range b.Len {
		if rows, err = rows.Append(b, i, r.formats); err != nil {
			return err
		}
		if len(rows) < chunkBytes && i < b.Len-1 {
			continue
		}
		if err := r.emit(event{rows: rows}); err != nil {
			return err
		}
		rows = nil
		if i < b.Len-1 {
			rows = make(pgvalue.Rows, 0, chunkBytes+chunkBytes/8)
		}
	}
	return nil
}
