package sparksql

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/weir/weir/internal/spark/javare"
)

// Pieces of Java patterns. Their groups are the parts of a time.
const (
	year      = `(?<year>(?!0000)\d{4})`
	month     = `(?<month>\d\d?+)`
	monthName = `(?<month>(?i:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec))`
	day       = `(?<day>\d\d?+)`
	hour      = `(?<hour>[01]\d|2[0-3]|\d(?!\d))`
	minute    = `(?<minute>[0-5]\d)`
	second    = `(?<second>[0-5]\d)`
	fraction  = `(?:[.,](?<fraction>\d++))?+`
	weekday   = `(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)`
	zoneHour  = `(?<sign>[+-])(?<zoneHour>[01]\d)`
	zoneMin   = `(?<zoneMinute>[0-5]\d)`
	timeOfDay = hour + `:` + minute + `(?::` + second + fraction + `)?(?: ?(?:(?<utc>Z|UTC|GMT)|` + zoneHour + `(?::?` + zoneMin + `)?))?`
)

// spellings are the common ones among those that record.Times reads without a layout.
var spellings = []string{
	year + `(?<mark>[-/])` + month + `\k<mark>` + day + `(?:[T ]` + timeOfDay + `)?`,
	`(?:` + weekday + `, )?` + day + `[-/ ]` + monthName + `[-/ ]` + year + `(?:[: ]` + timeOfDay + `)?`,
	monthName + ` +` + day + ` ` + timeOfDay,
	day + `\.` + month + `\.` + year + `(?: ` + timeOfDay + `)?`,
}

var timeParts = []string{"year", "month", "day", "hour", "minute", "second", "fraction", "sign", "zoneHour", "zoneMinute", "utc"}

var (
	layoutToken    = regexp.MustCompile(`(?s)05[.,](?:0+|9+)\d?|2006|Jan|Mon|[Z-]07:?00|0[1245]|15|_2| +|.`)
	layoutPatterns = map[string]string{
		"2006": year, "01": `(?<month>\d\d)`, "1": month, "Jan": monthName, "02": `(?<day>\d\d)`, "2": day, "_2": ` ?+` + day,
		"Mon": weekday, "15": hour, "04": minute, "05": second + fraction,
		"-0700": zoneHour + zoneMin, "-07:00": zoneHour + `:` + zoneMin,
		"Z0700": `(?:(?<utc>Z)|` + zoneHour + zoneMin + `)`, "Z07:00": `(?:(?<utc>Z)|` + zoneHour + `:` + zoneMin + `)`,
	}
	// unixPlaces is how many decimal places of each unit make a nanosecond.
	unixPlaces = map[string]int{"unix": 9, "unixms": 6, "unixus": 3, "unixns": 0}
)

// layoutPattern returns a pattern for texts that time.Parse reads with a layout.
func layoutPattern(layout string) (pattern string, _ error) {
	for _, token := range layoutToken.FindAllString(strings.TrimSpace(layout), -1) {
		places := token[min(len("05."), len(token)):]
		switch {
		case layoutPatterns[token] != "":
			pattern += layoutPatterns[token]
		case token[0] == ' ':
			pattern += ` ++`
		case len(token) == 1 && strings.Contains("-/:.,TZ[]", token):
			pattern += javare.Literal(token)
		case places != "" && strings.Trim(places, "9") == "":
			pattern += second + fraction
		case places != "" && strings.Trim(places, "0") == "":
			pattern += fmt.Sprintf(`%s[.,](?<fraction>\d{%d})`, second, len(places))
		default:
			return "", refusal("--time-layout", "%q has more than 2006, 01, 1, Jan, 02, 2, _2, Mon, 15, 04, 05, fractions, numeric zones and punctuation", layout)
		}
	}
	if strings.HasSuffix(layout, "Z") && !strings.Contains(pattern, "(?<sign>") {
		pattern += `(?<=(?<utc>Z))`
	}
	for _, name := range timeParts {
		if strings.Count(pattern, "(?<"+name+">") > 1 {
			return "", refusal("--time-layout", "%q has the %s twice", layout, name)
		}
	}
	return pattern, nil
}

// nanoseconds returns a time in the form that builder.time gives.
func nanoseconds(t time.Time) expr {
	n := big.NewInt(t.Unix())
	return expr(n.Add(n.Mul(n, big.NewInt(1e9)), big.NewInt(int64(t.Nanosecond()))).String() + "BD")
}

// time reads a field as a DECIMAL of nanoseconds since 1970. A text without a
// digit is no time, and any other that it cannot read is foreign.
func (b *builder) time(field value, layout string, z zone) (value, error) {
	text := b.let("time_text", "%s", trimmed(field.sql))
	var at expr
	if places, isUnit := unixPlaces[layout]; isUnit {
		at = b.unixTime(text, sqlf("%d", places))
	} else if layout == "" {
		// Other sizes may be something else as well, such as 20260105.
		guess := b.let("whole", `try_cast(regexp_substr(%s, r'\A\d{10,}') AS BIGINT)`, text)
		at = sqlf("coalesce(%s, %s)", b.spelledTime(text, spellings, z), b.unixTime(text, sqlf(
			"CASE WHEN %[1]s >= 1e17BD THEN 0 WHEN %[1]s >= 1e14BD AND %[1]s < 1e16BD THEN 3 WHEN %[1]s >= 1e11BD AND %[1]s < 1e13BD THEN 6 "+
				"WHEN %[1]s >= 1e9BD AND %[1]s < stored DIV 1000 + 364 * 86400 THEN 9 END", guess)))
	} else {
		pattern, err := layoutPattern(layout)
		if err != nil {
			return value{}, err
		}
		at = b.spelledTime(text, []string{pattern}, z)
	}
	at = b.let("nanos", "CAST(%s AS DECIMAL(30, 0))", at)
	if z.fixed == "" {
		at = b.let("nanos", "IF(%[1]s < %[2]s, %[1]s, NULL)", at, nanoseconds(time.Unix(zoneEnd, 0)))
	}
	return value{sql: at, foreign: anyOf(field.foreign, sqlf(`%s IS NULL AND %s RLIKE r'\d'`, at, text))}, nil
}

func (b *builder) unixTime(text, places expr) expr {
	const count = `r'\A(\d{1,19})(?:\.(\d*))?\z'`
	at := b.let("unix_nanos", "IF(%[1]s RLIKE "+count+", CAST(try_cast(regexp_extract(%[1]s, "+count+", 1) AS BIGINT) ||\n"+
		"     rpad(regexp_extract(%[1]s, "+count+", 2), %[2]s, '0') AS DECIMAL(30, 0)), NULL)", text, places)
	return sqlf("IF(%[1]s < %[2]s, %[1]s, NULL)", at, nanoseconds(time.Date(10000, time.January, 1, 0, 0, 0, 0, time.UTC)))
}

func (b *builder) spelledTime(text expr, patterns []string, z zone) expr {
	var cases []expr
	for _, pattern := range patterns {
		groups := make([]string, len(timeParts))
		for i, name := range timeParts {
			if strings.Contains(pattern, "(?<"+name+">") {
				groups[i] = "${" + name + "}"
			}
		}
		cases = append(cases, sqlf("WHEN %[1]s RLIKE %[2]s THEN regexp_replace(%[1]s, %[2]s, %[3]s)",
			text, b.param("spelling", `\A`+pattern+`\z`), b.param("spelling_parts", strings.Join(groups, ","))))
	}
	parts := b.let("parts", "split(CASE %s END, ',')", join(cases, "\n     "))
	part := map[string]expr{}
	for i, name := range timeParts {
		part[name] = parts + sqlf("[%d]", i)
	}
	number := func(name string) expr { return sqlf("bigint('0' || %s)", part[name]) }
	monthAndDay := b.let("month_day", "'-' || CASE length(%[1]s) WHEN 0 THEN '1' WHEN 3 THEN string(find_in_set(lower(%[1]s), 'jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec')) ELSE %[1]s END || '-' || IF(%[2]s = '', '1', %[2]s)",
		part["month"], part["day"])
	seconds := b.let("day_seconds", "%s * 3600 + %s * 60 + %s", number("hour"), number("minute"), number("second"))
	offset := b.let("own_offset", "IF(%[1]s || %[2]s = '', NULL, IF(%[1]s = '-', -60, 60) * (%[3]s * 60 + %[4]s))", part["sign"], part["utc"], number("zoneHour"), number("zoneMinute"))

	// A time without a year takes the latest that is at most two days after the record.
	const latest = "(stored + 172800000)"
	walls := sqlf("transform(IF(%[1]s = '', transform(sequence(1, -8), d -> string(year(timestamp_millis"+latest+") + d)), array(%[1]s)),\n     y -> unix_date(try_cast(y || %[2]s AS DATE)) * 86400L + %[3]s)",
		part["year"], monthAndDay, seconds)
	// As time.Date does, take the offset at the time that a first guess gives.
	instants := sqlf("transform(transform(%s,\n     w -> named_struct('wall', w, 'guess', w - %s)),\n     g -> 1000000000BD * (g.wall - coalesce(%s, %s)) + bigint(rpad(%s, 9, '0')))",
		walls, z.offset("w"), offset, z.offset("g.guess"), part["fraction"])
	return sqlf("get(filter(%s,\n     t -> %s != '' OR t <= 1000000BD * "+latest+"), 0)", instants, part["year"])
}
