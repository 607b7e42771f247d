package pgcatalog

import (
	"slices"

	"github.com/weir/weir/internal/sql/vec"
)

// A Type is one of PostgreSQL's.
type Type struct {
	// ArrayOID is that of an array of it, which only a parameter can be.
	OID, ArrayOID uint32
	// Name is that in pg_type, and SQLName that in a statement.
	Name, SQLName string
	// Size is in bytes, or -1 if it varies.
	Size int16
	// Kind holds its values in weir.
	Kind     vec.Kind
	category string
}

// types begins with the one that stands for each kind. The others are only taken as parameters and in casts.
var types = []Type{
	{16, 1000, "bool", "boolean", 1, vec.Bool, "B"},
	{20, 1016, "int8", "bigint", 8, vec.Int, "N"},
	{1700, 1231, "numeric", "numeric", -1, vec.Numeric, "N"},
	{701, 1022, "float8", "double precision", 8, vec.Float, "N"},
	{25, 1009, "text", "text", -1, vec.Text, "S"},
	{1184, 1185, "timestamptz", "timestamp with time zone", 8, vec.Timestamp, "D"},
	{1082, 1182, "date", "date", 4, vec.Date, "D"},
	{1186, 1187, "interval", "interval", 16, vec.Interval, "T"},
	{3802, 3807, "jsonb", "jsonb", -1, vec.JSON, "U"},

	{19, 1003, "name", "name", 64, vec.Text, "S"},
	{21, 1005, "int2", "smallint", 2, vec.Int, "N"},
	{23, 1007, "int4", "integer", 4, vec.Int, "N"},
	{26, 1028, "oid", "oid", 4, vec.Int, "N"},
	{114, 199, "json", "json", -1, vec.JSON, "U"},
	{700, 1021, "float4", "real", 4, vec.Float, "N"},
	{705, 0, "unknown", "unknown", -2, vec.Unknown, "X"},
	{1042, 1014, "bpchar", "character", -1, vec.Text, "S"},
	{1043, 1015, "varchar", "character varying", -1, vec.Text, "S"},
	{1114, 1115, "timestamp", "timestamp without time zone", 8, vec.Timestamp, "D"},
}

// TypeOf returns the type that a client sees for one of weir's.
func TypeOf(t vec.Type) Type {
	if t.Kind == vec.Unknown {
		t.Kind = vec.Text
	}
	found, _ := findType(func(other Type) bool { return other.Kind == t.Kind })
	return found
}

// TypeByOID reports false for a type whose values weir cannot hold.
func TypeByOID(oid uint32) (Type, bool) { return findType(func(t Type) bool { return t.OID == oid }) }

// TypeByArrayOID returns the type of an array's elements.
func TypeByArrayOID(oid uint32) (Type, bool) {
	return findType(func(t Type) bool { return t.ArrayOID == oid && oid != 0 })
}

func findType(is func(Type) bool) (Type, bool) {
	i := slices.IndexFunc(types, is)
	if i < 0 {
		return Type{}, false
	}
	return types[i], true
}

// modifierBase is what PostgreSQL adds to every modifier.
const modifierBase = 4

// Modifier returns the precision and scale of a numeric as PostgreSQL packs them, and -1 for any other type.
func Modifier(t vec.Type) int32 {
	if t.Precision == 0 {
		return -1
	}
	return int32(t.Precision<<16|t.Scale) + modifierBase
}
