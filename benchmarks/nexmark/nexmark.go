// Package nexmark has the Nexmark auction benchmark in weir's SQL: its tables, 25 queries,
// and a generator of its events. README.md says how to hold the answers to DuckDB's.
package nexmark

import (
	"embed"
	"strconv"
)

// Schema is a script that declares the [Tables].
//
//go:embed schema.sql
var Schema string

//go:embed queries
var queries embed.FS

// Tables are the streams that the queries read. Side is fixed, and has no event time.
var Tables = []string{"person", "auction", "bid", "side"}

// A Query is one SELECT, which has one right answer.
type Query struct{ Name, SQL string }

// Queries returns q0 to q22, and then x1 and x2, which the usual Nexmark lacks.
func Queries() (all []Query) {
	for i := range 23 {
		all = append(all, load("q"+strconv.Itoa(i)))
	}
	return append(all, load("x1"), load("x2"))
}

func load(name string) Query {
	text, err := queries.ReadFile("queries/" + name + ".sql")
	if err != nil {
		panic(err) // the files are embedded
	}
	return Query{name, string(text)}
}
