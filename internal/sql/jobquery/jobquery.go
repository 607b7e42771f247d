// Package jobquery has the form in which a job stores its SQL. It needs no parser, so
// any program can show a job's statement.
package jobquery

import "encoding/json"

// Version is the latest that this weir reads, and the one that it writes.
const Version = 1

// ViewPrefix makes the name of a view that of its job.
const ViewPrefix = "view."

// A Query is a job's Definition.Query, in JSON. It shares no field with a query from
// flags, whose parser therefore refuses it.
type Query struct {
	Version int    `json:"sqlVersion"`
	SQL     string `json:"sql"`
	// View is "" but for the job of a view. It is random, and tells that from an earlier view of its name.
	View string          `json:"view,omitzero"`
	Plan json.RawMessage `json:"plan"`
}

// Peek reads what it can of any version. Version is 0 for a job that was not made from SQL.
func Peek(definitionQuery string) (q Query) {
	_ = json.Unmarshal([]byte(definitionQuery), &q)
	return q
}
