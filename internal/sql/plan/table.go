package plan

import (
	"time"

	"github.com/weir/weir/internal/sql/vec"
)

// A Table says how a stream's records become rows, or names a view whose committed rows are read.
type Table struct {
	Name string `json:"name"`
	// Stream is "" for a view.
	Stream string `json:"stream,omitzero"`
	// Format is that of the records, as a stream's summary spells it.
	Format string  `json:"format,omitzero"`
	Fields []Field `json:"fields"`
	// Arrival, unless 0, takes the place of a block's time, in milliseconds, for times without a year.
	Arrival int64 `json:"arrival,omitzero"`
	// EventTime is nil unless the table declares one.
	EventTime *EventTime `json:"eventTime,omitempty"`

	// BuiltIn marks a table of pg_catalog or information_schema, which no stored plan reads.
	BuiltIn bool `json:"-"`
	// Hint is set in the finished plan of a SELECT.
	Hint Hint `json:"-"`
}

// A Field is a column of a table.
type Field struct {
	vec.Column
	// Hidden keeps it out of *, as for _offset and for a path into nested JSON.
	Hidden bool `json:"hidden,omitzero"`
	// Meta is "", or for a column that is not in the record's data one of the names below.
	Meta string `json:"meta,omitzero"`
	// Path is the keys that lead to it in a record.
	Path []string `json:"path,omitempty"`
	// Exact matches Path only as it is spelt, since records have keys that differ in letter case alone.
	Exact bool `json:"exact,omitzero"`
	// Line makes it the whole record, unless Path finds a value there.
	Line bool `json:"line,omitzero"`
	// DecimalMark is "." or "," for numbers in text, or "" if each must speak for itself.
	DecimalMark string `json:"decimalMark,omitzero"`
	// DateOrder is "dmy" or "mdy" for dates such as 03/04/2025, or "" if each must speak for itself.
	DateOrder string `json:"dateOrder,omitzero"`
	// Doubt tells whoever reads the column that its values have a second reading.
	Doubt string `json:"doubt,omitzero"`
	// Place is that of a view's column among all of them.
	Place int `json:"place,omitzero"`
}

// The columns that every stream has.
const (
	MetaOffset  = "_offset"
	MetaTime    = "_time"
	MetaKey     = "_key"
	MetaHeaders = "_headers"
	MetaFile    = "_file"
	MetaHost    = "_host"
)

// EventTime declares when a table's rows happened. Its columns are places in Fields.
type EventTime struct {
	Column   int           `json:"column"`
	Lateness time.Duration `json:"lateness,omitzero"`
	Idle     time.Duration `json:"idle,omitzero"`
	Lane     *int          `json:"lane,omitempty"`
}

// A Hint lets a scan pass over rows that a filter above it would drop.
type Hint struct {
	// Key, unless nil, is the only _key of interest.
	Key *string
	// These are inclusive, where not nil. Times are in microseconds.
	FromTime, ToTime, FromOffset, ToOffset *int64
	// Prefix, for a view, is the start of vec.AppendKey of every row of interest.
	Prefix []byte
}
