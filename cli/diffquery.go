package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/query"
)

// ofQuery compares a job's stored query with what the flags make of it.
func (d *differ) ofQuery(ctx context.Context, c *console, s store, stored string) (how comparison, _ error) {
	q, err := query.ToChange(d.job, stored)
	if err != nil {
		return how, err
	}
	amended, err := d.amend(q)
	if err != nil {
		return how, err
	}
	if err := d.placeBounds(c, amended); err != nil {
		return how, err
	}
	options := query.Options{Workers: d.workers, Memory: d.memory, EventsFrom: d.eventsFrom.Time, EventsTo: d.eventsTo.Time}
	if how.Comparison, err = q.Compare(ctx, s.Backend, d.job, amended, options); err != nil {
		return how, err
	}

	format := query.Columns
	how.out, how.heading = c, fmt.Sprintf("old: %s\nnew: %s\n", escape(q.String()), escape(amended.String()))
	switch {
	case d.json:
		format = query.JSON
	case d.csv:
		format = query.CSV
	default:
		how.out = c.columns("DIFF", "START", "END", "KEY", "VALUE")
	}
	appendRow := format.Differences()
	how.appendRow = func(dst []byte, sign int, row diff.Row) []byte { return appendRow(dst, sign, row.Value) }
	return how, nil
}

func (d *differ) checkWithout() error {
	for i, name := range d.without {
		name = strings.TrimPrefix(name, "--")
		if d.without[i] = name; !slices.Contains(queryFlagNames, name) {
			return usageError("--without %q names no flag of a query; use one of %s", name, strings.Join(queryFlagNames, ", "))
		} else if d.cmd.Flags().Changed(name) {
			return usageError("--%s and --without %[1]s contradict each other; --%[1]s alone replaces the job's", name)
		}
	}
	return nil
}

func (d *differ) amend(q query.Query) (query.Query, error) {
	for _, name := range d.without {
		if q.Amend(query.Query{}, name).Stored() == q.Stored() {
			return q, usageError("--without %s: the query of job %q has no such flag; it is %v", name, d.job, q)
		}
	}
	given := slices.DeleteFunc(slices.Clone(queryFlagNames), func(name string) bool { return !d.cmd.Flags().Changed(name) })
	return q.Amend(d.query, append(given, d.without...)...), nil
}
