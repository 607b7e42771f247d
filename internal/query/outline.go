package query

import (
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/record"
)

// An Outline is a plan as another engine needs it: parsed, and with the decimal
// marks that Survey has settled.
type Outline struct {
	Query      Query          // canonical
	Grep       *regexp.Regexp // nil without --grep
	Format     record.Format
	Fields     []Field
	Conditions []Condition
	// Key, Value and Time are indexes in Fields, or negative if not used.
	Key, Value, Time int
	Agg              string // count, sum, min, max or avg
	Zone             *time.Location
	// LocalDays says that windows are measured on the clocks of Zone.
	LocalDays bool
	// Unsupported, unless "", names something that the outline cannot express.
	Unsupported string
}

// A Field is a FIELD that the query names.
type Field struct {
	Name    string
	Groups  []int // of --grep with that name
	Decimal rune  // 0 if nothing has settled it
}

// Outline describes the plan.
func (p *Plan) Outline() Outline {
	x := p.extractor
	o := Outline{
		Query: p.query, Grep: x.grep, Conditions: x.where, Key: x.key, Value: x.value, Time: x.time, Agg: string(x.agg),
		Zone: x.times.Zone, LocalDays: p.eventWindow().Zone != nil && x.time != none,
		Format: formatsByName[x.format], Unsupported: p.unsupported(),
	}
	for _, c := range x.columns {
		o.Fields = append(o.Fields, Field{c.name, c.groups, c.numbers.Decimal})
	}
	return o
}

func (p *Plan) unsupported() string {
	switch q := p.query; {
	case logformat.Find(q.Format) != nil:
		return "the format " + q.Format
	case q.Year != "":
		return "--year"
	case q.WeekStart != "":
		return "--week-start"
	case p.sample.joinsTimes:
		return "a time in several fields"
	case p.sample.hasOrigin:
		return "_file or _host"
	}
	return ""
}

// A Row is a result that another engine has computed.
type Row struct {
	Start, End time.Time
	Key        string
	Value      float64
	Partial    bool
}

// Appender returns a function that appends a row in the format f, without a line end.
func (f Format) Appender() func(dst []byte, row Row) []byte {
	rows := &encoder{whole: f, partial: f}
	return func(dst []byte, row Row) []byte {
		return rows.append(dst, bounds{row.Start, row.End, row.Partial}, row.Key, row.Value)
	}
}

// An Omission is the records that another engine has left out for one reason.
type Omission struct {
	Reason string // "unreadable", "no time", "no key", "no number" or "late"
	Field  string
	Count  uint64
	// Offset and Text are those of the first.
	Offset uint64
	Text   string
}

// Adopt lets LeftOut and Misfit speak for another engine, which has made these
// omissions, and has or has not seen any event time and any number to aggregate.
func (p *Plan) Adopt(omissions []Omission, timed, numbered bool) {
	t := p.tally
	t.timed.Store(timed)
	t.numbered.Store(numbered)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range omissions {
		why := reason(slices.Index(reasonNames[:], o.Reason))
		t.leftOut[why] = append(t.leftOut[why], &group{o.Count, o.Offset, problem{reason: why, field: o.Field, text: Excerpt(o.Text)}})
	}
}
