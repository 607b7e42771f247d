// Package sqlcheck compares the answers of queries, views and jobs. Its tests hold random queries
// to PostgreSQL, and random views and jobs to their own SELECT:
//
//	go test ./internal/testkit/sqlcheck
//	WEIR_POSTGRES_DSN=$(.ci/postgres.sh start) go test -tags integration ./internal/testkit/sqlcheck
//
// With -seed and -seeds they take other worlds. A failure prints its seed, and a query and
// rows that have been shrunk.
package sqlcheck

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Result has each value in a text that is the same for all equal values, whoever computed them.
type Result struct {
	Names, Types []string
	Rows         [][]string
}

// A Querier is a *sql.DB or a *sql.Conn.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Select asks weir or PostgreSQL.
func Select(ctx context.Context, db Querier, query string, params ...any) (r Result, _ error) {
	rows, err := db.QueryContext(ctx, query, params...)
	if err != nil {
		return r, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return r, err
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i, c := range columns {
		r.Names, r.Types, targets[i] = append(r.Names, c.Name()), append(r.Types, typeName(c.DatabaseTypeName())), &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return r, err
		}
		row, err := canonicalRow(r.Types, values)
		if err != nil {
			return r, err
		}
		r.Rows = append(r.Rows, row)
	}
	return r, rows.Err()
}

// Where returns the rows that pass a test.
func (r Result) Where(keep func(row []string) bool) Result {
	r.Rows = slices.DeleteFunc(slices.Clone(r.Rows), func(row []string) bool { return !keep(row) })
	return r
}

// A Comparison says what counts. The zero value asks for the same rows, as often, in any order.
type Comparison struct {
	Ordered bool
	// Subset lets rows be missing.
	Subset bool
	// Rough lists the columns of numbers whose last digits may differ.
	Rough []int
}

// Check describes how got differs from want, if it does.
func (c Comparison) Check(got, want Result) error {
	if !slices.Equal(got.Names, want.Names) || !slices.Equal(got.Types, want.Types) {
		return fmt.Errorf("the columns are %q of %q, want %q of %q", got.Names, got.Types, want.Names, want.Types)
	}
	extra, missing := c.unmatched(got.Rows, want.Rows)
	if len(extra) > 0 || len(missing) > 0 && !c.Subset {
		return fmt.Errorf("got %d rows, want %d%s%s", len(got.Rows), len(want.Rows), sample("extra", extra), sample("missing", missing))
	}
	if c.Ordered && !slices.EqualFunc(got.Rows, want.Rows, slices.Equal) {
		return fmt.Errorf("the order is wrong%s%s", sample("got", got.Rows), sample("want", want.Rows))
	}
	return nil
}

func (c Comparison) unmatched(got, want [][]string) (extra, missing [][]string) {
	waiting := map[string][][]string{}
	for _, row := range want {
		key := c.exactPart(row)
		waiting[key] = append(waiting[key], row)
	}
	for _, row := range got {
		key := c.exactPart(row)
		others := waiting[key]
		if i := slices.IndexFunc(others, func(other []string) bool { return c.near(row, other) }); i >= 0 {
			others[i] = others[0]
			waiting[key] = others[1:]
		} else {
			extra = append(extra, row)
		}
	}
	for _, rows := range waiting {
		missing = append(missing, rows...)
	}
	slices.SortFunc(missing, slices.Compare)
	return extra, missing
}

func (c Comparison) exactPart(row []string) string {
	row = slices.Clone(row)
	for _, i := range c.Rough {
		row[i] = ""
	}
	return strings.Join(row, "\x00")
}

// near allows for a small number that is left of large ones, as in a deviation of equal floats.
func (c Comparison) near(a, b []string) bool {
	for _, i := range c.Rough {
		x, errX := strconv.ParseFloat(a[i], 64)
		y, errY := strconv.ParseFloat(b[i], 64)
		if a[i] != b[i] && (errX != nil || errY != nil || !(math.Abs(x-y) <= 1e-9*max(1, math.Abs(y)))) {
			return false
		}
	}
	return true
}

func sample(label string, rows [][]string) (text string) {
	for _, row := range rows[:min(len(rows), 6)] {
		text += fmt.Sprintf("\n\t%s: %s", label, strings.Join(row, " | "))
	}
	return text
}
