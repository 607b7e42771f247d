package sqlgen

// A Kind is a type, with what may be done to its values so that the answer stays the only one.
type Kind int

// The kinds.
const (
	Int Kind = iota
	Text
	Bool
	Numeric
	Float
	Time
	Date
	Interval
	// Wide, Huge and Extreme are integers, numerics and floats on which arithmetic might fail.
	Wide
	Huge
	Extreme
	// JSON is not sorted.
	JSON
	// RoughNumeric and RoughFloat are right but for their last digits.
	RoughNumeric
	RoughFloat
)

var kinds = [...]struct{ placeholder, typeName string }{
	Int: {"int", "bigint"}, Text: {"text", "text"}, Bool: {"bool", "boolean"}, Numeric: {"num", "numeric"},
	Float: {"float", "double precision"}, Time: {"time", "timestamptz"}, Date: {"date", "date"}, Interval: {"span", "interval"},
	Wide: {"wide", "bigint"}, Huge: {"huge", "numeric"}, Extreme: {"extreme", "double precision"}, JSON: {"json", "jsonb"},
	RoughNumeric: {"roughnum", "numeric"}, RoughFloat: {"roughfloat", "double precision"},
}

// Type returns the kind's type in SQL.
func (k Kind) Type() string { return kinds[k].typeName }

// Rough says whether two right answers may differ in their last digits.
func (k Kind) Rough() bool { return k >= RoughNumeric }

// The greatest kinds that can be sorted, grouped by, and selected.
const (
	sortable  = Extreme
	groupable = JSON
	anyKind   = RoughFloat
)

// kind returns one up to limit, with the common ones more often.
func (g gen) kind(limit Kind) Kind {
	if g.n(2) == 0 {
		return pick(g, []Kind{Int, Int, Int, Text, Numeric})
	}
	return Kind(g.n(int(limit) + 1))
}

// values has the contents of columns and literals, as PostgreSQL reads them from text. They are
// few, so that rows match and repeat.
var values = map[Kind][]string{
	Int:     {"1", "0", "2", "3", "4", "-1", "5", "7", "-6", "12", "100", "257"},
	Text:    {"a", "b", "", "ab", "A", "abc", "a b", " a ", "b,a,c", "Ba_%", "it's", `q"\`, "日本a", "12", "x\ny"},
	Bool:    {"true", "false"},
	Numeric: {"1.00", "0.00", "2.50", "-1.25", "2.00", "0.10", "3.33", "-0.50", "19.99", "1000.05"},
	Float:   {"1", "0", "0.5", "2", "-1.5", "2.5", "0.125", "-4", "3", "64.25"},
	Time: {
		"2025-03-01T00:00:00Z", "2025-03-01T00:00:04Z", "2025-03-01T00:00:10Z", "2025-02-28T23:59:59.5Z", "2025-03-01T00:00:07.000001Z",
		"2025-03-01T02:00:20+02:00", "2024-02-29T12:30:45.678Z", "2024-12-31T23:00:00Z", "2025-07-31T08:15:00Z", "1969-12-31T23:59:57Z",
	},
	Date:     {"2025-03-01", "2025-02-28", "2024-02-29", "2025-01-31", "2024-12-30", "1969-07-20"},
	Interval: {"00:00:04", "00:00:00", "00:01:30", "1 day", "24:00:00", "-00:00:06", "2 days 03:00:00", "00:00:00.25"},
	Wide:     {"0", "1", "-1", "9223372036854775807", "-9223372036854775808", "9007199254740993", "9007199254740992", "4294967296"},
	Huge:     {"0", "1", "-1", "123456789012345678901234567890.5", "-9223372036854775809", "0.000000000000000000001", "9223372036854775807"},
	Extreme:  {"0", "1", "NaN", "Infinity", "-Infinity", "1e308", "-1e-300", "0.1"},
	JSON: {
		`{"a":1,"b":"x"}`, `{"b":"x","a":1}`, `{"a":2,"c":{"a":[1,"y"]}}`, `{"a":null,"b":true}`, `{}`, `[1,"z",{"a":3}]`, `{"b":"é\"","c":[]}`,
	},
	RoughNumeric: {"0.3"},
	RoughFloat:   {"0.3"},
}

// value favours the first of a kind's values.
func (g gen) value(k Kind) string {
	all := values[k]
	return all[g.n(1+max(g.n(len(all)), g.n(len(all))))]
}
