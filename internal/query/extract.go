package query

import (
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/record"
)

const (
	formatCSV       = "csv"
	formatAccessLog = "access-log"
	// AnyFormat is for a stream that does not exist yet. Each record is read as a
	// CSV row or other JSON if it is that, and else as a line of an access log.
	AnyFormat = "any"
)

// none is the index of a column that the query does not use.
const none = -1

// A column is a FIELD that the query names.
type column struct {
	name    string
	groups  []int // of --grep with that name; without any it is a field
	field   record.Field
	numbers record.Numbers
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
	x := &extractor{format: q.Format, words: q.Words, guessesDecimals: q.Decimal == ""}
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
	if x.times.Zone, err = q.zone(); err != nil {
		return nil, err
	}
	x.times.Layout = q.TimeLayout
	return x, InFlags(x.times.Check())
}

func (x *extractor) addColumn(name string, q Query) int {
	if i := slices.IndexFunc(x.columns, func(c column) bool { return c.name == name }); i >= 0 || name == "" {
		return i
	}
	c := column{name: name, field: record.NewField(name), numbers: record.Numbers{Decimal: q.decimalMark()}}
	for i, group := range x.groupNames() {
		if group == name {
			c.groups = append(c.groups, i)
		}
	}
	x.hasGroups, x.hasFields = x.hasGroups || c.groups != nil, x.hasFields || c.groups == nil
	x.columns = append(x.columns, c)
	return len(x.columns) - 1
}

func (x *extractor) groupNames() []string {
	if x.grep == nil {
		return nil
	}
	return x.grep.SubexpNames()
}

// recordFormats returns those to try, in order.
func (x *extractor) recordFormats() []record.Format {
	switch x.format {
	case formatCSV:
		return []record.Format{record.CSV}
	case formatAccessLog:
		return []record.Format{record.AccessLog}
	case AnyFormat:
		return []record.Format{record.CSV, record.AccessLog}
	}
	return []record.Format{record.JSON}
}

func (x *extractor) parse(text string) (record.Row, bool) {
	for _, format := range x.recordFormats() {
		if row, ok := format.Parse(text); ok {
			return row, true
		}
	}
	return record.Row{}, false
}
