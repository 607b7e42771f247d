package cli

import (
	"context"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/jobquery"
)

// keepViews keeps the store's views current until stop is called, if this process holds it.
func (s store) keepViews(ctx context.Context, c *console) (stop func()) {
	if s.remote {
		return func() {}
	}
	return inBackground(ctx, func(ctx context.Context) {
		if err := s.database(c, database.Options{}).KeepViews(ctx); err != nil {
			c.warn("views are no longer kept current: %v", err)
		}
	})
}

func isSQL(definitionQuery string) bool { return jobquery.Peek(definitionQuery).Version > 0 }

// viewOf returns the name of the view that a job keeps, or "".
func viewOf(job, definitionQuery string) string {
	if jobquery.Peek(definitionQuery).View == "" {
		return ""
	}
	return strings.TrimPrefix(job, jobquery.ViewPrefix)
}

// refuseView fails for the job of a view. Advice has %s for the view's name.
func refuseView(ctx context.Context, s *weir.Store, job, advice string) error {
	if !strings.HasPrefix(job, jobquery.ViewPrefix) {
		return nil
	}
	if err := backend.CatchUp(ctx, backend.Of(s)); err != nil {
		return err
	}
	record, err := backend.Of(s).Job(ctx, job)
	if view := viewOf(job, record.Definition.Query); view != "" {
		return usageError("job %q belongs to a materialized view; "+advice, job, view)
	}
	return err
}

// explainSQLState stands in for the state of a job in SQL, which is in a form of the operators' own.
func explainSQLState(definition checkpoint.Definition) error {
	if view := viewOf(definition.Name, definition.Query); view != "" {
		return usageError("job %q belongs to a materialized view; `streamctl sql 'SELECT * FROM %s'` shows its rows", definition.Name, view)
	}
	return usageError("job %q is in SQL, and its state has no form to show; `streamctl replay --job %[1]s` gives its rows, "+
		"and a materialized view can be read by key", definition.Name)
}
