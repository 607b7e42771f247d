package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/query"
)

// ofQuery compares a job's stored query with what the flags make of it. Both read
// records as a live run would.
func (d *differ) ofQuery(ctx context.Context, c *console, s store, stored string) (how comparison, _ error) {
	q, err := query.Parse(stored)
	if err != nil {
		return how, err
	} else if q.Forward {
		return how, usageError("job %q forwards records as they are, so it has no query to change", d.job)
	}
	amended, err := d.amend(q)
	if err != nil {
		return how, err
	}
	if !q.HasFields() && q.Format == "" { // it had no use for the stream's format, and so did not store it
		stream, err := s.stream(ctx, q.Stream)
		if err != nil {
			return how, err
		}
		amended.Format = stream.Format
	}
	if err := amended.CheckForJob(); err != nil {
		return how, err
	}
	options := query.Options{Workers: d.workers, Memory: d.memory, EventsFrom: d.eventsFrom.Time, EventsTo: d.eventsTo.Time}
	oldPlan, oldJob, err := q.Compile(d.job, options)
	if err != nil {
		return how, err
	}
	newPlan, newJob, err := amended.Compile(d.job, options)
	if err != nil {
		return how, fmt.Errorf("%w\nthe job's query is %v; --without FLAG drops a flag from it", err, q)
	}
	d.warnOfUTCDates(c, amended)

	format := query.Columns
	how = comparison{code: newJob, out: c, heading: fmt.Sprintf("old: %s\nnew: %s\n", escape(q.String()), escape(amended.String()))}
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
	how.sides = func(view store, replay dstream.ReplayOptions) (old, changed diff.Changes) {
		replay.EventsFrom, replay.EventsTo = time.Time{}, time.Time{} // the plans select
		return oldPlan.Side(ctx, s.public(), oldJob, replay).Changes(), newPlan.Side(ctx, view.public(), newJob, replay).Changes()
	}
	how.warnings = func() []string {
		before, after := findings(oldPlan), findings(newPlan)
		return append(onlyIn("old: ", before, after), onlyIn("new: ", after, before)...)
	}
	return how, nil
}

func findings(plan *query.Plan) []string {
	if err := plan.Misfit(); err != nil {
		return append(plan.LeftOut(), err.Error())
	}
	return plan.LeftOut()
}

func onlyIn(label string, lines, others []string) (labelled []string) {
	for _, line := range lines {
		if !slices.Contains(others, line) {
			labelled = append(labelled, label+line)
		}
	}
	return labelled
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
