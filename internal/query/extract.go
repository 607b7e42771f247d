package query

import (
	"regexp"
	"sync"
	"time"

	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/record"
)

// AnyFormat is for a stream that does not exist yet. Each record is read as a
// CSV row or other JSON if it is that, and else as a line of an access log.
const AnyFormat = "any"

// formatsByName lacks those whose records are read as JSON, which is the zero Format.
var formatsByName = map[string]record.Format{
	logformat.CSV: record.CSV, logformat.AccessLog: record.AccessLog, logformat.Logfmt: record.Logfmt,
	logformat.Syslog: record.Syslog, logformat.Container: record.Container, logformat.W3C: record.W3C,
}

// An extractor turns records into what is aggregated.
type extractor struct {
	format           string
	grep             *regexp.Regexp
	columns          []column
	where            []Condition
	words            bool
	key, value, time int // indexes in columns
	agg              aggregate
	times            record.Times
	guessesDecimals  bool
	hasGroups        bool
	hasFields        bool
	hasHeaders       bool
	onlyHeaders      bool                       // every column that may be a field may also be a header
	textOf           func(record string) string // nil unless the format wraps what was logged
	yearEnd          time.Time                  // the arrival of all records, under --year
	timeline         *timeline                  // nil in a job
	from, to         time.Time
	readings         sync.Pool // of *reading
}

// An item is a record's contribution to a result.
type item struct {
	time   time.Time
	key    string
	number float64
	offset uint64
	first  bool // of the record's items
}

func newExtractor(q Query) (_ *extractor, err error) {
	x := &extractor{format: q.Format, words: q.Words, guessesDecimals: q.numbers().Decimal == 0, textOf: logformat.TextOf(q.Format)}
	if q.Grep != "" {
		if x.grep, err = regexp.Compile(q.Grep); err != nil {
			return nil, err
		}
	}
	for _, text := range q.Where {
		c, err := parseCondition(text, q)
		if err != nil {
			return nil, err
		}
		c.Field = x.addColumn(c.name, q)
		if c.Field == none {
			return nil, invalid("--where %q names no field", text)
		}
		x.where = append(x.where, c)
	}
	var valueField string
	if x.agg, valueField, err = parseAggregate(q.Agg); err != nil {
		return nil, err
	}
	x.key, x.value, x.time = x.addColumn(q.Key, q), x.addColumn(valueField, q), x.addColumn(q.TimeField, q)
	x.addTimeParts(q)
	x.noteKinds()
	if x.times.Zone, err = q.zone(); err != nil {
		return nil, err
	}
	if year, err := q.year(); err != nil {
		return nil, err
	} else if q.Year != "" {
		x.yearEnd = year.Arrival(x.times.Zone)
	}
	x.times.Layout = q.TimeLayout
	return x, InFlags(x.times.Check())
}

// recordFormats returns those to try, in order.
func (x *extractor) recordFormats() []record.Format {
	if x.format == AnyFormat {
		return []record.Format{record.CSV, record.AccessLog}
	}
	return []record.Format{formatsByName[x.format]}
}

// expectsJSON reports whether a record that cannot be read may be JSON that is laid out wrongly.
func (x *extractor) expectsJSON() bool {
	return x.format != logformat.AccessLog && logformat.Find(x.format) == nil
}

func (x *extractor) parse(text string) (record.Row, bool) {
	for _, format := range x.recordFormats() {
		if row, ok := format.Parse(text); ok {
			return row, true
		}
	}
	return record.Row{}, false
}
