package sparksql

import (
	"cmp"
	"fmt"

	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/record"
)

// A verdict is what becomes of the records that are neither kept nor filtered
// out. They are left out for a reason, or else are foreign to a flag.
type verdict struct{ reason, field, flag string }

// A rule gives the records for which it is the first to hold a verdict.
type rule struct{ when, label, example expr }

// A translator turns one outline into statements.
type translator struct {
	builder
	query.Outline
	span     Span
	zone     zone
	fields   []value
	rules    []rule
	verdicts map[string]verdict // by label
}

func (t *translator) drop(when expr) { t.rules = append(t.rules, rule{when, "dropped", "NULL"}) }

func (t *translator) leaveOut(when, reason expr, field int) {
	label, example, name := reason, expr("record"), ""
	if field >= 0 {
		label, example, name = label+sqlf(" in field %d", field+1), sqlf("coalesce(%s, record)", t.fields[field].sql), t.Fields[field].Name
	}
	t.verdicts[string(label)] = verdict{reason: string(reason), field: name}
	t.rules = append(t.rules, rule{when, label, example})
}

func (t *translator) stop(when expr, flag, what string, example expr) {
	if when != never {
		label := sqlf("foreign %d", len(t.rules))
		t.verdicts[string(label)] = verdict{reason: what, flag: flag}
		t.rules = append(t.rules, rule{when, label, example})
	}
}

// stopAtField is stop for what a flag reads in a field.
func (t *translator) stopAtField(when expr, flag, what string, field int) {
	v := t.fields[field]
	example := sqlf("IF(%s, record, %s)", v.foreign, v.sql)
	t.stop(when, flag, fmt.Sprintf("%s in %q", what, t.Fields[field].Name), example)
}

// readings gives each record that passes --grep a verdict, and a key, amount
// and event time. The order of the rules is that of package query.
func (t *translator) readings() (string, error) {
	t.step("SELECT `offset` AS position, unix_millis(`time`) AS stored, record, raw AS not_utf8")
	if flag := t.textFlag(); flag != "" {
		t.stop("not_utf8 IS NOT NULL", flag, "text that is not UTF-8", "record")
	}
	if t.Grep != nil {
		t.step("WHERE record RLIKE %s OR not_utf8 IS NOT NULL", t.param("grep", newGrep(t.Grep).Matching()))
	}
	if err := t.readFields(); err != nil {
		return "", err
	}
	unknown, err := t.filter()
	if err != nil {
		return "", err
	}
	var key, amount, at expr = "''", "double(NULL)", "bigint(NULL)"
	if t.Time >= 0 {
		if at, err = t.eventTime(unknown); err != nil {
			return "", err
		}
	} else {
		unknown()
	}
	if t.Key >= 0 {
		key = t.fields[t.Key].sql
		t.stopAtField(t.fields[t.Key].foreign, "--key", "a value", t.Key)
		t.leaveOut(key+" IS NULL", "no key", t.Key)
	}
	if t.Value >= 0 {
		amount = t.amount()
	}
	if t.Query.Words {
		key = `regexp_extract_all(record, r'[^` + space + `]+', 0)`
		t.drop(`NOT record RLIKE r'[^` + space + `]'`)
	}

	outcome := expr("named_struct('verdict', 'kept', 'example', string(NULL))")
	if t.rules != nil {
		cases := expr("CASE")
		for _, r := range t.rules {
			cases += sqlf("\n     WHEN %s THEN named_struct('verdict', '%s', 'example', string(%s))", r.when, r.label, r.example)
		}
		outcome = cases + "\n     ELSE " + outcome + " END"
	}
	t.step("EXTEND %s AS outcome", outcome)
	t.step("SELECT position, %s AS batch, outcome.*, %s AS key, %s AS amount, %s AS event", ceil("stored", t.Query.Batch.Milliseconds()), key, amount, at)
	return t.statement("exported"), nil
}

// textFlag returns a flag that looks into the records, if any does.
func (t *translator) textFlag() string {
	switch {
	case t.Grep != nil:
		return "--grep"
	case t.Query.Words:
		return "--words"
	case t.Key >= 0:
		return "--key"
	case t.Conditions != nil:
		return "--where"
	case t.Value >= 0:
		return "--agg"
	case t.Time >= 0:
		return "--time-field"
	}
	return ""
}

func (t *translator) readFields() error {
	var format reader
	for _, f := range t.Fields {
		if f.Groups != nil {
			v, err := t.group(newGrep(t.Grep), f)
			if err != nil {
				return err
			}
			t.fields = append(t.fields, v)
			continue
		}
		if format.field == nil {
			line := t.let("line", "%s", trimmed("record"))
			if t.Format == record.AccessLog {
				format = t.accessLog(line)
			} else {
				format = t.json(line, t.Format)
			}
			t.drop(line + " = ''")
			t.stop(format.foreign, t.fieldFlag(len(t.fields)), "JSON", "record")
			t.leaveOut(format.unreadable, "unreadable", -1)
		}
		t.fields = append(t.fields, format.field(f.Name))
	}
	return nil
}

func (t *translator) fieldFlag(field int) string {
	return cmp.Or(map[int]string{t.Key: "--key", t.Value: "--agg", t.Time: "--time-field"}[field], "--where")
}

// filter adds the rules of --where. Those for a missing number or time come
// after --from and --to, so it returns a function that adds them.
func (t *translator) filter() (unknown func(), _ error) {
	values := make([]value, len(t.Conditions))
	for i, c := range t.Conditions {
		field, holds := t.fields[c.Field], expr("")
		values[i] = field
		switch {
		case c.Numeric:
			values[i] = t.number(field, t.Fields[c.Field].Decimal)
			holds = t.compareNumber(field, values[i], c)
		case c.Timed:
			var err error
			if values[i], err = t.timeIn(c.Field); err != nil {
				return nil, err
			}
			holds = sqlf("%s %s %s", values[i].sql, operators[c.Operator], nanoseconds(c.Time))
		case c.Operator == "=" || c.Operator == "!=":
			holds = sqlf("coalesce(%s, '') %s %s", field.sql, operators[c.Operator], t.param("text", c.Value))
		default:
			holds = sqlf("coalesce(%s %s %s, false)", field.sql, operators[c.Operator], t.param("text", c.Value))
		}
		t.drop(sqlf("NOT (%s) AND (%s) IS NOT TRUE", holds, field.foreign))
	}
	for i, c := range t.Conditions {
		t.stopAtField(values[i].foreign, "--where", "a value", c.Field)
	}
	return func() {
		for i, c := range t.Conditions {
			if missing := values[i].sql + " IS NULL"; c.Numeric {
				t.leaveOut(missing, "no number", c.Field)
			} else if c.Timed {
				t.leaveOut(missing, "no time", c.Field)
			}
		}
	}, nil
}

func (t *translator) timeIn(field int) (value, error) {
	if field != t.Time {
		return t.time(t.fields[field], "", t.zone)
	}
	return t.time(t.fields[field], t.Query.TimeLayout, t.zone)
}

// eventTime returns Unix milliseconds.
func (t *translator) eventTime(unknown func()) (expr, error) {
	at, err := t.timeIn(t.Time)
	if err != nil {
		return "", err
	}
	t.stopAtField(at.foreign, "--time-field", "a time", t.Time)
	if !t.span.From.IsZero() {
		t.drop(at.sql + " < " + nanoseconds(t.span.From))
	}
	if !t.span.To.IsZero() {
		t.drop(at.sql + " >= " + nanoseconds(t.span.To))
	}
	unknown()
	t.leaveOut(at.sql+" IS NULL", "no time", t.Time)
	return sqlf("(%[1]s - pmod(%[1]s, 1000000)) DIV 1000000", at.sql), nil
}

func (t *translator) amount() expr {
	n := t.number(t.fields[t.Value], t.Fields[t.Value].Decimal)
	t.stopAtField(n.foreign, "--agg", "a number", t.Value)
	t.leaveOut(n.sql+" IS NULL", "no number", t.Value)
	if t.Agg == "sum" || t.Agg == "avg" {
		t.stopAtField(sqlf("%[1]s != 0 AND abs(%[1]s) NOT BETWEEN %[2]s AND %[3]s", n.sql, double(smallestAddend), double(largestAddend)),
			"--agg", "a very large or small number", t.Value)
	}
	return n.sql
}
