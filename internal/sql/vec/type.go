// Package vec has SQL's types and values, in vectors of one column each, and their
// forms as bytes: keys that sort, compact rows, text and JSON.
//
// Keys and rows are stored in the state of views and jobs, so they never change.
package vec

import "fmt"

// A Kind is a type without its modifiers.
type Kind uint8

// The kinds. Unknown is that of a literal or parameter until its use gives it a type.
const (
	Unknown Kind = iota
	Bool
	Int
	Numeric
	Float
	Text
	Timestamp
	Date
	Interval
	JSON
)

var kindNames = [...]string{"unknown", "boolean", "bigint", "numeric", "double precision", "text", "timestamptz", "date", "interval", "jsonb"}

// String returns the kind's name in SQL.
func (k Kind) String() string { return kindNames[k] }

// MarshalText stores a kind by its name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (k *Kind) UnmarshalText(name []byte) error {
	for kind, known := range kindNames {
		if known == string(name) {
			*k = Kind(kind)
			return nil
		}
	}
	return fmt.Errorf("there is no type %q", name)
}

// A Type is that of a column or an expression.
//
// A numeric value has no scale of its own, so that equal values are the same bytes
// whichever came first. It prints with its type's scale, or without trailing zeros.
type Type struct {
	Kind Kind `json:"kind"`
	// Scaled means that every value has at most Scale digits after the point.
	Scaled bool `json:"scaled,omitzero"`
	Scale  int  `json:"scale,omitzero"`
	// Precision, unless 0, is the most digits that a declaration or a cast allows.
	Precision int `json:"precision,omitzero"`
	// Zoneless marks PostgreSQL's timestamp, which is in UTC for all but AT TIME ZONE.
	Zoneless bool `json:"zoneless,omitzero"`
}

// Of returns the type of a kind with no modifiers.
func Of(k Kind) Type { return Type{Kind: k} }

// String returns the type's name in SQL.
func (t Type) String() string {
	if t.Precision > 0 {
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	}
	return t.Kind.String()
}

// A Column is a name with a type.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Types returns the type of each column.
func Types(columns []Column) []Type {
	types := make([]Type, len(columns))
	for i, c := range columns {
		types[i] = c.Type
	}
	return types
}

// A Span is a value of the type interval.
type Span struct {
	Months, Days int32
	Micros       int64
}
