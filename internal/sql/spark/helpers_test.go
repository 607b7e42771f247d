package spark

import (
	"context"
	"testing"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/sqlcheck"
)

const awkwardSchema = `
CREATE TABLE a (id bigint, k bigint, n bigint, d numeric, f double precision, s text, t timestamptz, day date, b boolean, j jsonb);
CREATE TABLE b (k bigint, d numeric(6,1), s text);
CREATE TABLE digits (x numeric, y numeric, f double precision);
CREATE TABLE spans (i interval);
CREATE TABLE nothing (k bigint, s text)`

// A query is a finished plan, and what it reads.
type query struct {
	*plan.Plan
	options exec.SelectOptions
}

type noResults struct{}

func (noResults) Columns([]vec.Column) error { return nil }
func (noResults) Rows(*vec.Batch) error      { return nil }

func planOf(t *testing.T, s *sqlcheck.Store, sql string) (q query) {
	t.Helper()
	db := database.New(backend.Of(s.Store()), database.Options{
		Funcs: expr.Funcs{"mine": {Args: []vec.Kind{vec.Int}, Result: vec.Int}},
		Engine: func(_ context.Context, p *plan.Plan, options exec.SelectOptions, _ func(*vec.Batch) error) error {
			q = query{p, options}
			return nil
		},
	})
	statements, err := bind.Split(sql)
	expect.NoError(t, err)
	_, err = db.Exec(t.Context(), statements[0], nil, noResults{})
	expect.NoError(t, err)
	return q
}
