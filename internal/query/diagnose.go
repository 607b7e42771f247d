package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/logformat"
)

// Survey reads the start of the stream, before the job does. It fails if no
// record has some field, and lets the values of a column settle its decimal
// mark. It reads on only while one of those questions is open, or to find the
// years of a log that has none.
func (p *Plan) Survey(ctx context.Context, store *weir.Store) (err error) {
	x, t := p.extractor, newTally(p.extractor)
	for m, err := range store.ReadMessages(ctx, p.query.Stream, weir.ReadOptions{SkipGaps: true}) {
		if err != nil && !p.query.HasFields() { // the job may have no need of that block
			break
		} else if err != nil {
			return err
		}
		r := recordOf(m)
		if p.sample.add(p, r, m.Headers); p.query.HasFields() {
			_ = x.extract(t, r, m.Headers, func(*item) {}) // t is not strict
		}
		if x.format == logformat.CSV && x.guessesDecimals && x.readsNumbers() {
			if row, ok := x.parse(r.Text); ok {
				t.cells.note(&row, r.Offset)
			}
		}
		if p.sample.read >= sampleRecords && t.foundAll.Load() && !t.lacksProof() {
			break
		}
	}
	if p.sample.joinsTimes = t.joined.Load(); x.time != none {
		if x.timeline, err = newTimeline(ctx, store, p.query); err != nil {
			return err
		} else if p.options.IgnoresOrder {
			x.timeline.forget()
		}
	}
	for i := range t.columns {
		point, comma := t.columns[i].point.Load(), t.columns[i].comma.Load()
		if point != nil && comma == nil {
			x.columns[i].numbers.Decimal = '.'
			p.tally.columns[i].point.Store(point)
		} else if comma != nil && point == nil {
			x.columns[i].numbers.Decimal = ','
			p.tally.columns[i].comma.Store(comma)
		}
	}
	p.tally.foundAll.Store(true)
	return cmp.Or(t.jsonArray(), x.missingField(t), p.borrowDecimals(t), x.checkValues())
}

const arrayAdvice = "the input looks like a JSON array, but is read as JSON Lines, with one whole object on each line; convert it with `jq -c '.[]'`"

// jsonArray does not take one stray bracket among other records for an array.
func (t *tally) jsonArray() error {
	if start := t.arrayStart.Load(); start != nil && (start.offset == 0 || t.arrayElement.Load() != nil) {
		return &AmbiguityError{fmt.Sprintf("record %d is %s: %s", start.offset+1, start.text, arrayAdvice)}
	}
	return nil
}

func (t *tally) lacksProof() bool {
	for i := range t.columns {
		if t.columns[i].lacksProof() {
			return true
		}
	}
	return false
}

// LeftOut describes the records that the job has left out so far, a line for
// each reason, and then what else may have made the result a surprise.
func (p *Plan) LeftOut() []string {
	lines := slices.Concat(p.tally.report(), p.decimalWarnings(), p.sample.warnings(p), p.timeWarnings())
	if !logformat.IsTable(p.format) || !p.options.Reported.IsZero() {
		return lines
	}
	if p.query.Words {
		lines = append(lines, "--words splits the JSON object that a CSV row is stored as, column names and all; to group by a column, use --key COLUMN")
	}
	if row := p.tally.unmatched.Load(); row != nil && !p.tally.matched.Load() {
		lines = append(lines, "--grep has matched nothing; it sees a CSV row as stored, such as "+row.text+"; to test a column, use --where 'COLUMN = VALUE'")
	}
	return lines
}

func (p *Plan) timeWarnings() (lines []string) {
	if line := p.extractor.timeline; line != nil && line.warning != "" {
		lines = append(lines, line.warning)
	}
	if old := p.tally.yearless.Load(); old != nil {
		lines = append(lines, fmt.Sprintf("record %d has the time %s, which is taken to be less than a year old; for an older log, pass --year YYYY-MM", old.offset+1, old.text))
	}
	if p.extractor.timeline != nil && p.query.WeekStart == "" && p.query.slidesByWeeks() {
		lines = append(lines, "these weeks start on Thursday, as the Unix epoch did; pass --week-start monday for those of a calendar")
	}
	return lines
}

var timeOfDay = regexp.MustCompile(`^"\d\d?:\d\d`)

// Misfit returns an error if the records so far show that the query does not
// fit them: none has some field, any time or any number to aggregate, they are
// lines of a JSON array, or decimal marks are mixed.
func (p *Plan) Misfit() error {
	if err := cmp.Or(p.tally.jsonArray(), p.extractor.missingField(p.tally), p.mixedDecimals()); err != nil {
		return err
	}
	if x := p.extractor; x.value != none && !p.tally.numbered.Load() {
		if g, found := p.tally.first(noNumber, x.columns[x.value].name); found {
			return fmt.Errorf("no record has a number in %q; record %d has %s; choose another field, check --decimal, "+
				"or take the number out of the text with a named group, as in --grep '(?P<n>[0-9.]+)ms' --agg sum:n",
				g.first.field, g.offset+1, g.first.text)
		}
	}
	if g, found := p.tally.first(noTime, p.query.TimeField); found && !p.tally.timed.Load() {
		advice := "describe it with --time-layout"
		if timeOfDay.MatchString(g.first.text) {
			advice = fmt.Sprintf("name the field of its date too, as in --time-field date,%s, or %s", g.first.field, advice)
		}
		if p.query.TimeLayout != "" {
			advice = fmt.Sprintf("--time-layout %q does not fit", p.query.TimeLayout)
		}
		return fmt.Errorf("no record has a time in %q; record %d has %s; %s: a layout shows how Mon Jan 2 15:04:05 2006 would be written",
			g.first.field, g.offset+1, g.first.text, advice)
	}
	return nil
}

func (p *Plan) mixedDecimals() error {
	for i := range p.tally.columns {
		c := &p.tally.columns[i]
		if point, comma := cmp.Or(c.point.Load(), c.assumedPoint.Load()), c.comma.Load(); point != nil && comma != nil {
			return &AmbiguityError{fmt.Sprintf("field %q mixes decimal marks: record %d has %s and record %d has %s; "+
				"choose with --decimal , or --decimal . (values that do not fit are then left out and counted)",
				p.extractor.columns[i].name, point.offset+1, point.text, comma.offset+1, comma.text)}
		}
	}
	return nil
}

func (x *extractor) missingField(t *tally) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, c := range x.columns {
		if len(t.samples) > 0 && !t.foundAll.Load() && !t.columns[i].found.Load() {
			return errors.New("no record has the field " + strconv.Quote(c.name) + "; " + x.suggest(c.name, t.samples))
		}
	}
	return nil
}
