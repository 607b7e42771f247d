//go:build integration

package expr

import (
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/sql/vec"
)

func split(s string) []string { return strings.Split(s, "¦") }

var edges = map[vec.Kind][]string{
	vec.Bool:    split("true¦false"),
	vec.Int:     split("0¦1¦-1¦2¦-7¦123¦3037000500¦4294967296¦9223372036854775807¦-9223372036854775808"),
	vec.Numeric: split("0¦1¦-1¦0.5¦2.5¦-2.5¦0.908¦1.05¦10¦-3¦12345.6789¦0.000012¦9223372036854775807.5¦-123456789012345678901234567890.25"),
	vec.Float:   split("0¦-0¦1¦-1¦0.5¦2.5¦-3.5¦1000¦1e15¦0.001¦1700000000.1234567¦9.3e18¦1e308¦5e-324¦NaN¦Infinity¦-Infinity"),
	vec.Text:    split("¦a¦ab¦ a,b,,c ¦,¦aaa¦Éaé世¦é¦A\nb"),
	vec.Timestamp: split("2024-01-31 13:45:56.789012¦2024-02-29 00:00:00¦2021-01-03 12:00:00.5¦1969-12-31 23:59:59.999999¦" +
		"2000-12-31 09:05:03¦" +
		"2024-11-03 05:30:00¦2024-11-03 06:30:00¦2024-03-10 07:30:00¦2018-11-04 12:00:00¦0001-01-01 00:00:00¦9999-12-31 23:59:59.999999"),
	vec.Date: split("2024-02-29¦1969-12-31¦2023-01-01¦0001-01-01¦9999-12-31"),
	vec.Interval: split("0¦1 mon¦30 days¦-1 year -2 mons +3 days -04:05:06.789¦25:00:00¦7 min¦-1 day¦1234 years 7 mons¦0.000001¦" +
		"2000000000 days"),
	vec.JSON: split(`null¦true¦2.5¦1e30¦"a\nb"¦[]¦{}¦[1, "a", null, [2]]¦{"a": {"b": [1]}, "ab": "é\"", "": null, "é": 1.50}`),
}

var (
	smallInts = split("0¦1¦2¦3¦-1¦-2¦-5¦7¦40")
	zones     = split("UTC¦utc¦America/New_York¦asia/kolkata¦America/Sao_Paulo¦Australia/Lord_Howe¦CET¦PST¦+02¦UTC-05:30¦Mars/Olympus¦")
	subjects  = split("¦abc¦aab ab¦Ab\nb-c.¦éaéb 世12¦x?channel_id=7&b=é¦a_c%\\¦GET /a/b 200")
	regexes   = split(`¦b*¦a|ab¦a?(ab)?¦^a¦^¦$¦c$¦b$¦^b¦b.b¦b[^x]b¦(a)(x)?b¦\yab\y¦\Yb¦\Aa¦\.\Z¦\s¦\S+¦[\s-]¦\d+¦\D\d{2}¦[]a]¦` +
		`[^-a]+¦é¦\u00e9(.)¦\x61` + "\\x62" +
		`¦(?i)AB¦(?n)^b¦[[:upper:]]¦a+?¦(.*?)b¦[?&]channel_id=([^&]+)¦^([^ ]+) ([^ ]*) (\d+)$¦([a-z]+)_¦\B¦(¦[a¦\q¦a\¦*a¦.b¦[^a]*b¦(.*)`)
	likePatterns = split(`¦%¦_¦abc¦ABC¦a%¦%c¦%b%¦a_c¦a\_c%¦%\%%¦%\\¦_a_b%¦%a_b%¦%_¦%__ __¦a%b%b¦%%a%%¦É%¦a#_c#%_¦%b_b%`)
	writeFormats = split(`¦YYYY-MM-DD¦HH24:MI¦yyyy-mm-dd"T"hh24:mi:ss.us"Z"¦FMDay, FMDDth FMMonth YYYY¦` +
		`DAY MONTH day month Dy MON mon|¦HH12 HH AM pm a.m. P.M.¦` +
		`YYY YY Y IYYY IYY IY I IW ID IDDD¦DDD D W WW Q CC J RM rm|¦FMHH24 FMMI FMSS FMMS FMUS FMYYYY FMYY FMDDD FMRM¦` +
		`MS FF1 FF2 FF3 FF4 FF5 FF6 SSSS SSSSS¦` +
		`TZ tz OF TZH:TZM AD b.c.¦DDTH "a \" b" \"x é`)
	readFormats = split(`YYYY-MM-DD¦YYYY-MM-DD HH24:MI:SS¦YYYY-MM-DD"T"HH24:MI:SS.US¦YYYY-MM-DD HH24:MI:SS.MS¦YYYYMMDD¦` +
		`YYYYMMDDHH24MISS¦DD Mon YYYY¦` +
		`DD/Mon/YYYY:HH24:MI:SS TZHTZM¦YYYY-MM-DD HH24:MI:SS TZH:TZM¦MM/DD/YY HH12:MI AM¦Dy, DDth Month YYYY¦YYYY DDD¦YYYY-MM-DD HH:MI`)
	readTexts = split(`2024-02-29¦2023-02-29¦2024-2-9 3:4:5¦2024-02-29 13:45:56.78¦2024-02-29T13:45:56.000123¦20240229¦` +
		`20240229134556¦ 2024/02/29  12:00¦` +
		`05 dec 2000¦10/Oct/2000:13:55:36 -0700¦2024-02-29 13:45:56 +05:30¦2024-02-29 13:45:56 -05:30¦12/31/69 12:30 am¦1/2/70 1:02 PM¦` +
		`Mon, 1st January 2024¦2024 366¦2024-13-01¦2024-01-01 24:00:00¦x`)
	numberMasks = split("999¦FM999¦000¦990.00¦9.99¦FM9.99¦FM999,999.00¦999,999¦FM990.0%¦$9G999D99¦FM0999.909¦9,999,990")
)

// grid returns the values to try for one argument.
func grid(o *overload, place int, k vec.Kind) []string {
	is := func(names ...string) bool { return slices.Contains(names, o.name) }
	switch {
	case is("~", "~*", "regexp_replace", "regexp_extract") || is("substring") && o.params[1] == vec.Text:
		if k == vec.Int {
			return split("0")
		}
		return [][]string{subjects, regexes, split(`<\1|\&\\\x>`), split("¦g¦gi¦gn¦gq¦gw¦z")}[place]
	case is("like", "ilike"):
		return [][]string{subjects, likePatterns, split("¦#")}[place]
	case is("extract", "date_part", "date_trunc") && place == 0:
		return append(slices.Sorted(maps.Keys(fields)), "HOUR", "eon")
	case is("timezone", "from_zone", "date_trunc") && k == vec.Text:
		return zones
	case is("to_char") && k == vec.Text && o.params[0] == vec.Timestamp:
		return writeFormats
	case is("to_char") && k == vec.Text:
		return numberMasks
	case is("to_char") && k == vec.Float:
		return split("0¦2.5¦-0.125¦1234.567")
	case is("to_timestamp", "to_date") && k == vec.Text:
		return [][]string{readTexts, readFormats}[place]
	case is("make_date"):
		return split("0¦1¦2¦12¦29¦2024")
	case is("cast") && k == vec.Text:
		return slices.Concat(edges[o.result], split("x¦"))
	case takesInt4(o, k):
		return smallInts
	}
	return edges[k]
}

// takesInt4 reports whether PostgreSQL has a smaller integer there.
func takesInt4(o *overload, k vec.Kind) bool {
	other := func(k vec.Kind) bool { return k != vec.Int && k != vec.Bool }
	if o.name == "cast" || o.name == "to_char" {
		return k == vec.Int && o.result == vec.Bool
	}
	return k == vec.Int && (slices.ContainsFunc(o.params, other) || o.name == "make_date")
}

func literalSQL(o *overload, e *Expr) string {
	text, ok := e.literal()
	sql := "NULL"
	if ok {
		sql = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	switch {
	case takesInt4(o, e.Type.Kind):
		return sql + "::int"
	case e.Type.Kind == vec.Text && (o.name == "lower" || o.name == "upper" || o.name == "ilike"):
		return "(" + sql + `::text COLLATE "C.utf8")`
	}
	return sql + "::" + e.Type.Kind.String()
}

// callSQL writes a call through Format, so that it is tested too.
func callSQL(o *overload, t vec.Type, args []*Expr) string {
	var names []string
	call := &Expr{Op: o.name, Type: t}
	for i, arg := range args {
		names, call.Args = append(names, "("+literalSQL(o, arg)+")"), append(call.Args, Column(i, arg.Type))
	}
	list := "(" + strings.Join(names, ", ") + ")"
	switch {
	case o.name == "extract" || o.name == "position":
		return map[string]string{"extract": "pg_catalog.extract", "position": "strpos"}[o.name] + list
	case o.name == "from_zone":
		return "timezone(" + names[0] + ", " + names[1] + "::timestamp)"
	case o.name == "regexp_extract":
		return "regexp_substr(" + names[0] + ", " + names[1] + ", 1, 1, '', " + names[2] + ")"
	case o.name == "cast" && args[0].Type.Kind == vec.Bool && t.Kind == vec.Int:
		return names[0] + "::int"
	}
	return call.Format(names)
}

func product(lists [][]*Expr) [][]*Expr {
	rows := [][]*Expr{nil}
	for _, list := range lists {
		var longer [][]*Expr
		for _, row := range rows {
			for _, e := range list {
				longer = append(longer, append(slices.Clone(row), e))
			}
		}
		rows = longer
	}
	return rows
}

func argumentRows(o *overload) [][]*Expr {
	var lists [][]*Expr
	for place, k := range o.paramsFor(3) {
		list := []*Expr{Null(vec.Of(k))}
		for _, text := range grid(o, place, k) {
			list = append(list, Const(text, vec.Of(k)))
		}
		lists = append(lists, list)
	}
	return product(lists)
}

const failed = "!error"

// ask returns the text of each expression, nil for NULL, or failed.
func ask(t *testing.T, conn *pgx.Conn, expressions []string) []*string {
	t.Helper()
	rows, _ := conn.Query(t.Context(), "SELECT pg_temp.try(e) FROM unnest($1::text[]) WITH ORDINALITY AS u(e, n) ORDER BY n", expressions)
	answers, err := pgx.CollectRows(rows, pgx.RowTo[*string])
	if err != nil {
		t.Fatal(err)
	}
	return answers
}

func connect(t *testing.T) *pgx.Conn {
	t.Helper()
	dsn := os.Getenv("WEIR_POSTGRES_DSN")
	if dsn == "" {
		t.Skip("WEIR_POSTGRES_DSN is not set")
	}
	conn, err := pgx.Connect(t.Context(), dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(t.Context()) })
	_, err = conn.Exec(t.Context(), `SET TIME ZONE 'UTC';
		CREATE FUNCTION pg_temp.try(e text) RETURNS text LANGUAGE plpgsql AS $$ DECLARE r text; BEGIN
		EXECUTE 'SELECT (' || e || ')::text' INTO r; RETURN r; EXCEPTION WHEN OTHERS THEN RETURN '`+failed+`'; END $$`)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// agrees compares values. What weir's types cannot hold, such as the year 10000, must be an error.
func agrees(o *overload, got *vec.Vector, err error, answer *string) bool {
	if answer == nil {
		return err == nil && got.IsNull(0)
	}
	want, unfit := constantValue(Const(*answer, vec.Of(o.result)))
	switch {
	case *answer == failed || unfit != nil:
		return err != nil
	case err != nil: // PostgreSQL takes a separator for the sign of a number, and reads 2024-02-29 by YYYYMMDD as 2 January
		return strings.Contains(err.Error(), `format "YYYYMMDD`) && !strings.Contains(err.Error(), `"20240229`)
	case got.IsNull(0):
		return false
	case show(got, 0) == show(want, 0):
		return true
	case o.result == vec.Float && slices.Contains(split("exp¦ln¦log¦power¦date_part"), o.name):
		return math.Abs(got.Floats[0]/want.Floats[0]-1) < 1e-13
	case o.result == vec.Numeric && o.name == "power": // PostgreSQL 15 may keep fewer digits
		_, scale, _ := vec.ParseDecimal(*answer)
		return got.Decimals[0].Round(scale).Cmp(want.Decimals[0]) == 0
	}
	return false
}

func TestSQLFunctionsAgreeWithPostgreSQL(t *testing.T) {
	conn := connect(t)
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		for _, o := range functions[name] {
			if o.build != nil && name != "single" && name != "interval_key" {
				checkOverload(t, conn, &o)
			}
		}
	}
}

func checkOverload(t *testing.T, conn *pgx.Conn, o *overload) {
	rows := argumentRows(o)
	var calls []string
	var columns []*Expr
	for _, args := range rows {
		calls = append(calls, callSQL(o, vec.Of(o.result), args))
	}
	for place, arg := range rows[0] {
		columns = append(columns, Column(place, arg.Type))
	}
	e := apply(o.name, vec.Of(o.result), columns...)
	p, err := Compile(e, nil)
	if err != nil {
		t.Fatal(err)
	}
	wrong := 0
	for i, answer := range ask(t, conn, calls) {
		b, err := batchOf(rows[i])
		if err != nil {
			t.Fatal(err)
		}
		got, err := p.Run(b)
		if err != nil && !e.CanFail() {
			t.Errorf("%s cannot fail, but gives %v", calls[i], err)
		}
		if agrees(o, got, err, answer) {
			continue
		}
		if wrong++; wrong <= 6 {
			t.Errorf("%.200s = %.80q, want %.80q", calls[i], outcome(got, err), (&Expr{Op: OpConst, Value: answer}).Format(nil))
		}
	}
}

// TestSQLOperatorsResolveAsInPostgreSQL compares the type of each call over every pair of kinds.
func TestSQLOperatorsResolveAsInPostgreSQL(t *testing.T) {
	conn := connect(t)
	names := split("+¦-¦*¦/¦%¦^¦=¦<¦||¦->>¦like¦coalesce¦greatest¦power¦log¦div")
	var calls, got []string
	for _, name := range names {
		for _, a := range allKinds {
			for _, b := range allKinds {
				if a == vec.JSON && b == vec.JSON || a == vec.JSON && name == "-" {
					continue // order, || and - are not supported
				}
				args := []*Expr{Column(0, vec.Of(a)), Column(1, vec.Of(b))}
				sql := apply(name, vec.Type{}, args...).Format([]string{"NULL::" + a.String(), "NULL::" + b.String()})
				calls = append(calls, "pg_typeof("+strings.ReplaceAll(sql, "bigint", "int")+")")
				if e, err := Call(name, args...); err == nil {
					got = append(got, e.Type.String())
				} else {
					got = append(got, failed)
				}
			}
		}
	}
	ours := strings.NewReplacer("integer", "bigint", "timestamp with time zone", "timestamptz", "timestamp without time zone", "timestamptz")
	for i, answer := range ask(t, conn, calls) {
		if want := ours.Replace(*answer); got[i] != want {
			t.Errorf("%s = %s, want %s", calls[i], got[i], want)
		}
	}
}
