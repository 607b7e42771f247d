package weirsql

import (
	"context"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/reader"
)

var _ reader.Comparer = connector{}

func (c connector) Compare(ctx context.Context, change reader.Change, run func(context.Context, reader.Comparison) error) error {
	if c.err != nil {
		return c.err
	}
	db := c.limited.With(func(o *database.Options) { o.Warn = change.Warn })
	return placed(db.Within(ctx, func(ctx context.Context) error {
		statements, err := bind.Split(change.SQL)
		if err != nil {
			return err
		} else if len(statements) != 1 || statements[0].Kind != bind.Select {
			return fault.New(fault.ErrInvalid, "a diff takes one SELECT; for a view, give only what follows AS")
		}
		comparison, err := db.Compare(ctx, change.Job, change.SQL, dstream.Options{Batch: change.Batch})
		if err != nil {
			return err
		}
		return run(ctx, comparison)
	}), change.SQL)
}
