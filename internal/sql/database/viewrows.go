package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// readView emits the columns of a view that a scan asks for.
func (c *catalog) readView(ctx context.Context, t *plan.Table, emit func(*vec.Batch) error) (err error) {
	db, e := c.db, c.used[t.Name]
	emitFields := fieldsOf(t, emit)
	var started bool
	if db.options.AsOf.IsZero() {
		started, err = exec.ReadView(ctx, viewBackend{db.backend, e}, e.jobName(), e.View.Columns, t, emit)
	} else {
		started, err = db.replayView(ctx, e, emitFields)
	}
	if err != nil || started {
		return err
	}
	if err := db.checkNotDropped(ctx, e); err != nil { // and its job with it
		return err
	}
	return db.overNoRecords(ctx, e, emitFields)
}

// fieldsOf returns what takes whole rows of a view, and emits the fields of a scan.
func fieldsOf(t *plan.Table, emit func(*vec.Batch) error) func(*vec.Batch) error {
	return func(b *vec.Batch) error {
		picked := &vec.Batch{Len: b.Len}
		for _, f := range t.Fields {
			picked.Columns = append(picked.Columns, b.Columns[f.Place])
		}
		return emit(picked)
	}
}

// overNoRecords gives what a view holds before its first batch, such as a count of 0.
func (db *DB) overNoRecords(ctx context.Context, e entry, emit func(*vec.Batch) error) error {
	job, err := db.viewJob(e, dstream.Options{}, exec.BuildOptions{})
	hasOwnRows := func(n *plan.Node) bool { return n.Op == plan.Values || n.Op == plan.Aggregate && len(n.Keys) == 0 }
	if job != nil && !slices.ContainsFunc(job.Plan.Nodes, hasOwnRows) { // so no Go function is needed
		return nil
	} else if err != nil {
		return err
	}
	p, err := plan.ForSelect(job.Plan.AsInput())
	if err != nil {
		return err
	}
	return exec.Select(ctx, p, db.selectOptions(), emit)
}

// replayView sums the changes of the batches that a view had committed by Options.AsOf, if any.
func (db *DB) replayView(ctx context.Context, e entry, emit func(*vec.Batch) error) (started bool, _ error) {
	record, err := viewBackend{db.backend, e}.Job(ctx, e.jobName())
	if err != nil || record.First == 0 {
		return false, err
	}
	pool := spill.NewStrictPool(cmp.Or(db.options.Memory, exec.DefaultMemory), db.limits.Spill)
	defer pool.Close()
	rows := &rowSet{sorter: spill.NewSorter(pool, 1)}
	defer rows.sorter.Reset()
	job, err := db.viewJob(e, dstream.Options{}, exec.BuildOptions{Output: Output, Take: rows.add})
	if err != nil {
		return false, err
	}
	options := dstream.ReplayOptions{To: db.options.AsOf, Committed: true, Rebuild: true, Progress: func(_, _ uint64) { started = true }}
	if err := job.Replay(ctx, db.storeFor(e), io.Discard, options); errors.Is(err, fault.ErrGap) {
		// The replay's own advice names options that a SELECT does not have.
		return false, fault.New(fault.ErrGap, "the view %q cannot be computed again as of that time, since records that it has read "+
			"are trimmed or lost; read it as it is now, or select from its tables, which answer from what is left", e.ref.Name)
	} else if err != nil {
		return false, fmt.Errorf("the view %q cannot be computed again as of that time: %w", e.ref.Name, err)
	}
	return started, rows.each(ctx, vec.Types(e.View.Columns), emit)
}

// A rowSet nets rows that are added and taken back, on disk if need be.
type rowSet struct {
	sorter *spill.Sorter
	row    []byte
}

func (s *rowSet) add(b *vec.Batch) error {
	for i := range b.Len {
		s.row = vec.AppendRow(s.row[:0], b.Columns, i)
		if err := s.sorter.Add(0, s.row, nil, b.Weight(i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *rowSet) each(ctx context.Context, types []vec.Type, emit func(*vec.Batch) error) error {
	b, n := vec.NewBatch(types), 0
	b.Resize(vec.BatchRows)
	err := s.sorter.Each(ctx, func(row string, e spill.Entry) (more bool, _ error) {
		for range e.Weight {
			vec.ReadRow(b.Columns, n, row)
			if n++; n == vec.BatchRows {
				if err := emit(b); err != nil {
					return false, err
				}
				b.Resize(vec.BatchRows)
				n = 0
			}
		}
		return true, nil
	})
	if err != nil || n == 0 {
		return err
	}
	b.Truncate(n)
	return emit(b)
}
