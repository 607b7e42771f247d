package replay

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// pairingMemory is for the sort that finds which rows have changed.
const pairingMemory = 32 << 20

type diffResult struct {
	Command, Zone string
	// Old and New are the two queries. Unchanged means that they are the same.
	Old, New  string
	Unchanged bool
	// After is nil if the batches are compared from the first, and Through if there are none.
	After, Through *moment
	// The summary is that of streamctl, in which a changed row counts once for each side.
	diff.Summary
	Added, Removed, Changed int64
	Columns                 []column
	// Matched means that rows are told apart by the columns that are keys. Otherwise none counts as changed.
	Matched  bool
	Rows     []difference
	Warnings []string
}

type column struct {
	Name   string
	Key    bool `json:",omitempty"`
	Number bool `json:",omitempty"`
	// Time means that the cells are the Text of a moment, followed by "*" if that is Repeated.
	Time bool `json:",omitempty"`
	// Only is "old" or "new" for a column that the other side lacks.
	Only string `json:",omitempty"`
}

// A difference has a cell for each column, in which nil is NULL. A row that was added has no Old, and one that was removed no New.
type difference struct{ Old, New []*string }

// A rowForm reads the values of one kind of comparison.
type rowForm struct {
	// identify is nil if rows have no identity but their whole value.
	identify func(dst, value []byte) []byte
	cells    func(value []byte) []*string
}

// diffFlags are those that the form has for either kind of job, beside its query.
var diffFlags = []string{"from", "to", "cold", "skip-gaps", "rebuild"}

func (s *service) diff(ctx context.Context, f *form) (result *diffResult, err error) {
	record, err := s.record(ctx, f.text("job"))
	if err != nil {
		return nil, err
	}
	switch kindOf(record) {
	case inGo:
		return nil, errGoCode
	case fromFlags:
		return s.diffQuery(ctx, f, record)
	}
	return s.diffSQL(ctx, f, record)
}

func (s *service) diffQuery(ctx context.Context, f *form, record jobs.Record) (*diffResult, error) {
	q, err := query.ToChange(record.Name, record.Definition.Query)
	if err != nil {
		return nil, err
	}
	amended, words, err := amend(q, f)
	if err != nil {
		return nil, err
	}
	from, to, err := f.bounds(amended, "events-")
	if err != nil {
		return nil, err
	}
	comparison, err := q.Compare(ctx, s.Backend, record.Name, amended, query.Options{Workers: spareCores(), EventsFrom: from.Time, EventsTo: to.Time})
	if err != nil {
		return nil, err
	}
	result := &diffResult{
		Command: s.command("diff", slices.Concat(f.words("job"), words, f.words("events-from", "events-to"), f.words(diffFlags...))...),
		Old:     page.Visible(q.String(), page.MaxMessageBytes), New: page.Visible(amended.String(), page.MaxMessageBytes),
		Columns: []column{
			{Name: "start", Key: true, Time: true}, {Name: "end", Key: true, Time: true}, {Name: "key", Key: true}, {Name: "value", Number: true},
		},
	}
	result.Unchanged = q.String() == amended.String()
	return result, s.compare(ctx, f, record, amended, comparison, rowForm{query.AppendIdentity, windowCells(amended.Zone())}, result)
}

// amend returns what the form has made of a job's query, and the flags with which streamctl diff makes the same.
func amend(q query.Query, f *form) (amended query.Query, words []string, _ error) {
	given, err := f.query(query.FlagNames...)
	if err != nil {
		return q, nil, err
	}
	var changed, dropped []string
	for _, name := range query.FlagNames {
		switch before := q.Flag(name); {
		case f.fields.Get(name) == before || given.Flag(name) == before:
			continue
		case given.Flag(name) == "" && !f.has(name):
			dropped = append(dropped, name)
		default:
			words = append(words, f.words(name)...)
		}
		changed = append(changed, name)
	}
	if len(dropped) > 0 {
		words = append(words, "--without", strings.Join(dropped, ","))
	}
	amended = q.Amend(given, changed...)
	return amended, words, amended.Check() // here, as the advice that Compare adds is for a shell
}

func windowCells(zone *time.Location) func([]byte) []*string {
	timeCell := func(t time.Time) *string {
		m := momentOf(t, zone)
		if m.Repeated {
			m.Text += "*"
		}
		return &m.Text
	}
	return func(value []byte) []*string {
		row := query.RowOf(value)
		key, number := cellText(row.Key), string(query.AppendNumber(nil, row.Value))
		return []*string{timeCell(row.Start), timeCell(row.End), &key, &number}
	}
}

// compare runs a comparison over the form's range, whose times are in the zone of q, and completes the result.
func (s *service) compare(
	ctx context.Context, f *form, job jobs.Record, q query.Query, c diff.Comparison, rows rowForm, result *diffResult,
) (err error) {
	from, to, err := f.bounds(q, "")
	if err != nil {
		return err
	}
	c.MaxBytes = s.limits.comparedBytes
	options := engine.ReplayOptions{From: from.Time, To: to.Time, Cold: f.has("cold"), SkipGaps: f.has("skip-gaps"), Rebuild: f.has("rebuild")}
	outcome, err := c.Run(ctx, backend.ForCaller(ctx, s.Backend), options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, outcome.Close()) }()
	span := outcome.Span
	if span.To.After(span.From) && span.To.UnixMilli() >= job.First || outcome.Summary != (diff.Summary{}) {
		result.Through = new(momentOf(span.To, q.Zone()))
		f.warnings.Add(outcome.Warnings...)
	}
	result.Summary, result.Zone, result.Matched, result.Warnings = outcome.Summary, q.Zone().String(), rows.identify != nil, f.warnings.All()
	if span.From.UnixMilli() > 0 {
		result.After = new(momentOf(span.From, q.Zone()))
	}
	take := result.taker(rows.cells, int64(s.limits.differences))
	if rows.identify != nil {
		return outcome.Pairs(ctx, pairingMemory, rows.identify, take)
	}
	return outcome.Each(ctx, func(sign int, row diff.Row) error {
		if sign < 0 {
			return take(row.Value, nil)
		}
		return take(nil, row.Value)
	})
}

// taker counts every difference, and keeps the first of each kind.
func (r *diffResult) taker(cells func([]byte) []*string, limit int64) func(old, changed []byte) error {
	bytes := map[*int64]int{}
	return func(old, changed []byte) error {
		count := &r.Changed
		if old == nil {
			count = &r.Added
		} else if changed == nil {
			count = &r.Removed
		}
		if *count++; *count > limit || bytes[count] > maxTextBytes/2 {
			return nil
		}
		var d difference
		if old != nil {
			d.Old = cells(old)
		}
		if changed != nil {
			d.New = cells(changed)
		}
		r.Rows = append(r.Rows, d)
		bytes[count] += len(old) + len(changed)
		return nil
	}
}
