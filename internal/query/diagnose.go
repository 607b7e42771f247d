package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/record"
)

// Survey reads the start of the stream, before the job does. It fails if no
// record has some field, and lets the values of a column settle its decimal
// mark. It reads on only while one of those questions is open.
func (p *Plan) Survey(ctx context.Context, store *weir.Store) error {
	const sample = 1000
	if !p.query.HasFields() {
		return nil
	}
	x, t, read := p.extractor, newTally(p.extractor), 0
	for r, err := range store.Read(ctx, p.query.Stream, weir.ReadOptions{SkipGaps: true}) {
		if err != nil {
			return err
		}
		_ = x.extract(t, dstream.Record{Text: string(r.Data), Offset: r.Offset, Time: r.Time}, func(*item) {}) // t is not strict
		if x.format == formatCSV && x.guessesDecimals && x.readsNumbers() {
			if row, ok := x.parse(string(r.Data)); ok {
				t.cells.note(&row, r.Offset)
			}
		}
		if read++; read >= sample && t.foundAll.Load() && !t.lacksProof() {
			break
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
	lines := append(p.tally.report(), p.decimalWarnings()...)
	if !p.csv || !p.options.Reported.IsZero() {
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

func (x *extractor) suggest(name string, samples []dstream.Record) string {
	var fields []string
	for _, sample := range samples {
		row, _ := x.parse(sample.Text)
		fields = append(fields, row.Names()...)
	}
	groups := slices.DeleteFunc(slices.Clone(x.groupNames()), func(group string) bool { return group == "" })
	if rest, isArray := strings.CutPrefix(strings.TrimSpace(samples[0].Text), "["); isArray && strings.HasPrefix(strings.TrimSpace(rest), "{") {
		return arrayAdvice
	}
	if len(fields) > 0 {
		return "try " + closest(name, append(groups, fields...))
	}
	first := samples[0].Text
	isAccessLog := slices.ContainsFunc(samples, func(r dstream.Record) bool {
		_, ok := record.ParseAccessLog(r.Text)
		return ok
	})
	switch {
	case isAccessLog:
		return "the records look like an access log, which has fields if it is read with --format access-log"
	case len(groups) > 0:
		return "try " + closest(name, groups)
	case x.format == formatAccessLog:
		return "the records are not in the common or combined log format; the first is " + Excerpt(first)
	case strings.IndexAny(strings.TrimSpace(first), "{[") == 0:
		return "the records are not JSON Lines, with one whole object on each line; the first is " + Excerpt(first) +
			"; `jq -c` makes such lines of other JSON, and a named group of --grep makes a field of any text"
	case strings.ContainsAny(first, ",;\t|") && strings.Contains(strings.ToLower(first), strings.ToLower(name)):
		return "the records look like CSV, which has columns if it is read with --format csv"
	}
	return "the records are plain text, such as " + Excerpt(first) +
		"; make a field with a named group, as in --grep '(?P<name>\\w+)', or read them with --format csv, jsonl or access-log"
}

// closest lists some of names, those most like the wanted one first.
func closest(wanted string, names []string) string {
	const mostListed, longestCompared = 12, 100
	fold := func(name string) string {
		runes := []rune(strings.ToLower(name))
		return string(runes[max(len(runes)-longestCompared, 0):])
	}
	distances := map[string]int{}
	names = slices.DeleteFunc(names, func(name string) bool {
		_, repeated := distances[name]
		if !repeated {
			last := name[strings.LastIndexByte(name, '.')+1:]
			distances[name] = min(levenshtein.ComputeDistance(fold(wanted), fold(name)), levenshtein.ComputeDistance(fold(wanted), fold(last)))
			if strings.Contains(fold(name), fold(wanted)) {
				distances[name] = min(distances[name], 1)
			}
		}
		return repeated
	})
	// Names that are not close keep the record's order.
	far := max(utf8.RuneCountInString(fold(wanted))/2, 2) + 1
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(min(distances[a], far), min(distances[b], far)) })
	var listed []string
	for _, name := range names[:min(len(names), mostListed)] {
		listed = append(listed, Excerpt(name))
	}
	if len(names) > mostListed {
		listed = append(listed, "...")
	}
	return strings.Join(listed, ", ")
}
