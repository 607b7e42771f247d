package database

import (
	"encoding/json"
	"fmt"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/internal/sql/plan"
)

// A storedQuery is a job's Definition.Query, as text and decoded.
type storedQuery struct {
	jobquery.Query
	text string
	plan *plan.Plan
}

// IsQuery reports whether a job was made from SQL, and returns its statement.
func IsQuery(definitionQuery string) (sql string, is bool) {
	q := jobquery.Peek(definitionQuery)
	return q.SQL, q.Version > 0
}

func newQuery(sql, view string, p *plan.Plan) (storedQuery, error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return storedQuery{}, err
	}
	text, err := json.Marshal(jobquery.Query{Version: jobquery.Version, SQL: sql, View: view, Plan: encoded})
	if err != nil {
		return storedQuery{}, err
	}
	// The first run has the plan as every later one will.
	return parseQuery("", string(text))
}

func parseQuery(job, text string) (q storedQuery, err error) {
	if version := jobquery.Peek(text).Version; version > jobquery.Version {
		return q, fault.New(fault.ErrNewerFormat, "the query of job %q has version %d, and this weir reads up to %d; upgrade weir",
			job, version, jobquery.Version)
	}
	q.text, q.plan = text, &plan.Plan{}
	if err := decodeStrictly([]byte(text), &q.Query); err != nil {
		return q, fault.New(fault.ErrNewerFormat, "this weir cannot read the query of job %q: %v; upgrade weir", job, err)
	}
	if err := json.Unmarshal(q.Plan, q.plan); err != nil {
		return q, fmt.Errorf("job %q: %w", job, err)
	}
	return q, nil
}
