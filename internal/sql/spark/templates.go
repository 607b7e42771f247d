package spark

// Spark has no errors for doubles, but for a division by zero.
var floatRange = raise("value out of range: overflow or underflow; double precision runs from 5e-324 to 1e308")

const (
	divisionByZero = "division by zero; guard the divisor, as in x / NULLIF(y, 0)"
	twoFloats      = "(double precision, double precision)"
)

func isFinite(x string) string { return "abs(" + x + ") < CAST('Infinity' AS DOUBLE)" }

// checkedFloat fails where finite arguments give an infinity, or a zero although vanishes is true.
func checkedFloat(operator, vanishes string) string {
	result := "($1 " + operator + " $2)"
	finite := isFinite("$1") + " AND " + isFinite("$2")
	return "IF(" + finite + " AND (NOT " + isFinite(result) + " OR " + vanishes + "), " + floatRange + ", " + result + ")"
}

// count narrows a number of characters to the INT that Spark's functions take.
func count(n string) string {
	return "CAST(CASE WHEN " + n + " > 1000000000 THEN 1000000000 WHEN " + n + " < -1000000000 THEN -1000000000 ELSE " + n + " END AS INT)"
}

// parsed casts the spellings that both engines read alike, and fails at any other.
func parsed(pattern, kind, example, sql string) string {
	return `IF(NOT $1 RLIKE r'\A *(?:` + pattern + `) *\z', ` + beyond("text that is cast to "+kind+" must be like "+example) + ", " + sql + ")"
}

const (
	isoDate     = `(?!0000)\d{4}-\d\d-\d\d`
	isoTime     = `[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?(Z|[+-](0\d|1[0-4])(:\d\d)?)?)?`
	plainNumber = `[+-]?(\d{1,99}(\.\d{0,99})?|\.\d{1,99})`
)

var (
	textFrom = "substring($1, " + count("IF($2 < 1, 1, $2)") + ")"
	textPart = "IF($3 < 0, " + raise("negative substring length not allowed; guard it, as in GREATEST(n, 0)") +
		", substring($1, " + count("IF($2 < 1, 1, $2)") + ", " + count("IF($2 < 1, $3 + $2 - 1, $3)") + "))"
)

// templates has the functions that need only their arguments filled in, by signature. None gives a numeric.
var templates = map[string]string{
	"not(boolean)":      "NOT $1",
	"is_true(boolean)":  "$1 <=> true",
	"is_false(boolean)": "$1 <=> false",

	"+(bigint, bigint)": "$1 + $2",
	"-(bigint, bigint)": "$1 - $2",
	"*(bigint, bigint)": "$1 * $2",
	"/(bigint, bigint)": "$1 div $2",
	"%(bigint, bigint)": "$1 % $2",
	"neg(bigint)":       "- $1",
	"abs(bigint)":       "abs($1)",

	"+" + twoFloats:           checkedFloat("+", "false"),
	"-" + twoFloats:           checkedFloat("-", "false"),
	"*" + twoFloats:           checkedFloat("*", "$1 * $2 = 0 AND $1 <> 0 AND $2 <> 0"),
	"/" + twoFloats:           "IF(isnan($1), $1 + $2, " + checkedFloat("/", "$1 / $2 = 0 AND $1 <> 0") + ")",
	"neg(double precision)":   "- $1",
	"abs(double precision)":   "abs($1)",
	"round(double precision)": "rint($1)",
	"sign(double precision)":  "IF(isnan($1), 0D, signum($1))",
	// Spark's floor and ceil give a BIGINT.
	"floor(double precision)": "IF(rint($1) > $1, rint($1) - 1D, rint($1))",
	"ceil(double precision)":  "IF(rint($1) < $1, rint($1) + 1D, rint($1))",
	"trunc(double precision)": "IF(abs(rint($1)) > abs($1), rint($1) - signum($1), rint($1))",
	"sqrt(double precision)":  "IF($1 < 0, " + raise("cannot take square root of a negative number; guard it with CASE WHEN x >= 0") + ", sqrt($1))",

	"length(text)":                    "CAST(length($1) AS BIGINT)",
	"octet_length(text)":              "CAST(octet_length($1) AS BIGINT)",
	"position(text, text)":            "CAST(instr($1, $2) AS BIGINT)",
	"starts_with(text, text)":         "startswith($1, $2)",
	"left(text, bigint)":              "left($1, " + count("IF($2 < 0, length($1) + $2, $2)") + ")",
	"right(text, bigint)":             "reverse(left(reverse($1), " + count("IF($2 < 0, length($1) + $2, $2)") + "))",
	"split_part(text, text, bigint)":  "split_part($1, $2, " + count("$3") + ")",
	"reverse(text)":                   "reverse($1)",
	"md5(text)":                       "md5($1)",
	"||(text, text)":                  "concat($1, $2)",
	"replace(text, text, text)":       "replace($1, $2, $3)",
	"repeat(text, bigint)":            "repeat($1, " + count("$2") + ")",
	"substring(text, bigint)":         textFrom,
	"substr(text, bigint)":            textFrom,
	"substring(text, bigint, bigint)": textPart,
	"substr(text, bigint, bigint)":    textPart,
	"ltrim(text)":                     "ltrim($1)",
	"rtrim(text)":                     "rtrim($1)",
	"btrim(text)":                     "trim($1)",
	"ltrim(text, text)":               "trim(LEADING $2 FROM $1)",
	"rtrim(text, text)":               "trim(TRAILING $2 FROM $1)",
	"btrim(text, text)":               "trim(BOTH $2 FROM $1)",
	"lpad(text, bigint)":              "lpad($1, " + count("$2") + ", ' ')",
	"rpad(text, bigint)":              "rpad($1, " + count("$2") + ", ' ')",
	"lpad(text, bigint, text)":        "lpad($1, " + count("$2") + ", $3)",
	"rpad(text, bigint, text)":        "rpad($1, " + count("$2") + ", $3)",

	"-(timestamptz, timestamptz)":       "$1 - $2",
	"-(date, date)":                     "$1 - $2",
	"+(date, bigint)":                   checkedDate("($1 + $2)"),
	"-(date, bigint)":                   checkedDate("($1 - $2)"),
	"interval_key(interval)":            "$1",
	"neg(interval)":                     "- $1",
	"make_date(bigint, bigint, bigint)": checkedDate("CAST(unix_date(make_date(" + count("$1") + ", " + count("$2") + ", " + count("$3") + ")) AS BIGINT)"),
	// PostgreSQL counts from the year 2000, and rounds there.
	"to_timestamp(double precision)": checkedTime("(CAST(rint(($1 - 946684800D) * 1000000D) AS BIGINT) + 946684800000000L)"),

	"cast(boolean) to bigint":          "CAST($1 AS BIGINT)",
	"cast(boolean) to text":            "CAST($1 AS STRING)",
	"cast(bigint) to boolean":          "$1 <> 0",
	"cast(bigint) to double precision": "CAST($1 AS DOUBLE) + 0D", // or Spark would compare the bigint in its place
	"cast(bigint) to text":             "CAST($1 AS STRING)",
	"cast(double precision) to bigint": "IF($1 >= 9223372036854775808D, " + raise(intRange) + ", CAST(rint($1) AS BIGINT))",
	"cast(numeric) to bigint":          "CAST(round($1, 0) AS BIGINT)",
	// Before version 21, Java rounds a decimal correctly only from text.
	"cast(numeric) to double precision": "CAST(CAST($1 AS STRING) AS DOUBLE)",
	"cast(date) to timestamptz":         midnight("$1"),
	"cast(date) to text":                "date_format(timestamp_micros(" + midnight("$1") + "), 'yyyy-MM-dd')",
	"cast(timestamptz) to date":         dayOf("$1"),
	"cast(timestamptz) to text":         "concat(CAST(timestamp_micros($1) AS STRING), '+00')",
	"cast(timestamptz) to timestamptz":  "$1",
	"cast(jsonb) to text":               "$1",
	"cast(text) to text":                "$1",
	"cast(text) to boolean":             parsed(`(?i)t|true|f|false|y|yes|n|no|1|0`, "boolean", "true", "CAST($1 AS BOOLEAN)"),
	"cast(text) to bigint":              parsed(`[+-]?\d+`, "bigint", "-12", "CAST($1 AS BIGINT)"),
	"cast(text) to double precision":    parsed(plainNumber+`([eE][+-]?\d\d?)?`, "double precision", "-1.5e3", "CAST($1 AS DOUBLE)"),
	"cast(text) to date":                parsed(isoDate, "date", "2026-01-31", "CAST(unix_date(CAST($1 AS DATE)) AS BIGINT)"),
	"cast(text) to timestamptz": parsed(isoDate+"("+isoTime+")?", "timestamptz", "2026-01-31T23:59:00Z",
		checkedTime("unix_micros(CAST($1 AS TIMESTAMP))")),
}
