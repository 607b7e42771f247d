package postgres_test

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/postgres"
)

func TestValuesCrossInBothFormats(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect()
	moment := time.Date(1969, 7, 20, 20, 17, 40, 123456000, time.UTC)
	numeric := func(digits int64, exponent int32) pgtype.Numeric {
		return pgtype.Numeric{Int: big.NewInt(digits), Exp: exponent, Valid: true}
	}
	for _, test := range []struct {
		oid    uint32
		value  any
		result uint32
		text   string
	}{
		{pgtype.BoolOID, true, pgtype.BoolOID, "t"},
		{pgtype.BoolOID, false, pgtype.BoolOID, "f"},
		{pgtype.Int2OID, -2, pgtype.Int8OID, "-2"},
		{pgtype.Int4OID, math.MinInt32, pgtype.Int8OID, "-2147483648"},
		{pgtype.Int8OID, int64(math.MaxInt64), pgtype.Int8OID, "9223372036854775807"},
		{pgtype.OIDOID, uint32(math.MaxUint32), pgtype.Int8OID, "4294967295"},
		{pgtype.Float4OID, float32(0.1), pgtype.Float8OID, "0.1"},
		{pgtype.Float8OID, -1.5e-7, pgtype.Float8OID, "-1.5e-07"},
		{pgtype.Float8OID, math.Inf(-1), pgtype.Float8OID, "-Infinity"},
		{pgtype.NumericOID, numeric(-12345678, -5), pgtype.NumericOID, "-123.45678"},
		{pgtype.NumericOID, numeric(7, -9), pgtype.NumericOID, "0.000000007"},
		{pgtype.NumericOID, numeric(12, 21), pgtype.NumericOID, "12000000000000000000000"},
		{pgtype.NumericOID, numeric(0, 0), pgtype.NumericOID, "0"},
		{pgtype.TextOID, "", pgtype.TextOID, ""},
		{pgtype.VarcharOID, "né 'e'", pgtype.TextOID, "né 'e'"},
		{pgtype.NameOID, "n", pgtype.TextOID, "n"},
		{pgtype.TimestamptzOID, moment, pgtype.TimestamptzOID, "1969-07-20 20:17:40.123456+00"},
		{pgtype.TimestampOID, moment, pgtype.TimestamptzOID, "1969-07-20 20:17:40.123456+00"},
		{pgtype.DateOID, time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC), pgtype.DateOID, "0001-01-01"},
		{pgtype.DateOID, time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC), pgtype.DateOID, "9999-12-31"},
		{pgtype.IntervalOID, pgtype.Interval{Months: 14, Days: -3, Microseconds: 1_500_000, Valid: true}, pgtype.IntervalOID,
			"1 year 2 mons -3 days +00:00:01.5"},
		{pgtype.JSONOID, `{"b":1,"a":[null]}`, pgtype.JSONBOID, `{"a": [null], "b": 1}`},
		{pgtype.JSONBOID, `"x"`, pgtype.JSONBOID, `"x"`},
	} {
		for _, format := range []int16{pgtype.TextFormatCode, pgtype.BinaryFormatCode} {
			sent, err := c.TypeMap().Encode(test.oid, format, test.value, []byte{})
			check(t, err)
			result := c.PgConn().ExecParams(t.Context(), "SELECT $1, $1, $2, $2", [][]byte{sent, nil},
				[]uint32{test.oid, test.oid}, []int16{format}, []int16{0, 1, 0, 1}).Read()
			check(t, result.Err)
			row := result.Rows[0]
			if got := result.FieldDescriptions[1].DataTypeOID; got != test.result || joinValues(append(row[2:], row[0])) != "NULL|NULL|"+test.text {
				t.Errorf("%v in format %d came back as %q of type %d", test.value, format, row, got)
			}
			var fromText, fromBinary any
			check(t, c.TypeMap().Scan(test.result, pgtype.TextFormatCode, row[0], &fromText))
			check(t, c.TypeMap().Scan(test.result, pgtype.BinaryFormatCode, row[1], &fromBinary))
			a, _ := c.TypeMap().Encode(test.result, pgtype.TextFormatCode, fromText, nil)
			b, _ := c.TypeMap().Encode(test.result, pgtype.TextFormatCode, fromBinary, nil)
			expect.Equal(t, string(b), string(a))
		}
	}
}

func TestMalformedParametersAreRefused(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect()
	for _, test := range []struct {
		oid        uint32
		format     int16
		data, code string
	}{
		{pgtype.Int8OID, 0, "1.5x", "22P02"},
		{pgtype.Int8OID, 1, "\x01", "22P03"},
		{pgtype.BoolOID, 1, "", "22P03"},
		{pgtype.JSONBOID, 1, "{}", "22P03"},
		{pgtype.TextOID, 0, "a\x00", "22021"},
		{pgtype.TextOID, 1, "\xff", "22021"},
		{pgtype.TimestamptzOID, 1, "\x7f\xff\xff\xff\xff\xff\xff\xff", "22008"},
		{pgtype.DateOID, 1, "\x80\x00\x00\x00", "22008"},
		{pgtype.NumericOID, 1, "\x00\x00\x00\x00\xc0\x00\x00\x00", "22003"},
		{pgtype.NumericOID, 1, "\x00\x01\x7f\xff\x00\x00\x00\x00\x00\x01", "22003"},
		{pgtype.NumericOID, 1, "\x00\x09\x00\x00\x00\x00\x00\x00", "22P03"},
		{pgtype.ByteaOID, 1, "x", "0A000"},
	} {
		result := c.PgConn().ExecParams(t.Context(), "SELECT $1", [][]byte{[]byte(test.data)}, []uint32{test.oid}, []int16{test.format}, nil).Read()
		expectCode(t, result.Err, test.code, "$1")
	}
}

func TestPgxInEachOfItsModes(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	r.connect().expect("CREATE TABLE sales (mode text, at timestamptz, amount numeric(8,2), n bigint, note text)", "CREATE TABLE")
	at := time.Date(2026, 3, 1, 9, 30, 0, 0, time.FixedZone("", 2*3600))
	for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
		c := r.connect("default_query_exec_mode=" + mode)
		check(t, c.Ping(t.Context()))
		tag, err := c.Exec(t.Context(), "INSERT INTO sales VALUES ($1, $2, $3, $4, $5), ($1, $2, 0, 0, '')", mode, at, 12.5, 3, nil)
		check(t, err)
		expect.Equal(t, tag.String(), "INSERT 0 2")

		type sale struct {
			At     time.Time
			Amount string
			N      int
			Note   *string
		}
		rows, _ := c.Query(t.Context(), "SELECT at, amount, n, note FROM sales WHERE mode = $1 AND at >= $2 AND n > $3 LIMIT $4", mode, at, 1, 5)
		got, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByName[sale])
		check(t, err)
		got.At = got.At.UTC()
		expect.Equal(t, got, sale{at.UTC(), "12.50", 3, nil})
	}
}

func TestASliceIsAnArrayForAny(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	r.append("t", `{"n":1,"s":"a"}`, `{"n":2,"s":"NULL"}`, `{"n":4,"s":"\\\","}`, `{"n":8,"s":""}`)
	for _, mode := range []string{"cache_statement", "exec"} {
		c := r.connect("default_query_exec_mode=" + mode)
		sum := func(condition string, list any) (n int) {
			check(t, c.QueryRow(t.Context(), "SELECT coalesce(sum(n), 0) FROM t WHERE "+condition, list).Scan(&n))
			return n
		}
		expect.Equal(t, sum("n = ANY($1)", []int32{1, 4, 5}), 5)
		expect.Equal(t, sum("n <> ALL($1)", []int64{}), 15)
		expect.Equal(t, sum("n <> ALL($1)", []*int64{nil}), 0)
		expect.Equal(t, sum("s = ANY($1)", []string{"NULL", `\",`, ""}), 14)
	}
	result := r.connect().PgConn().ExecParams(t.Context(), "SELECT $1", [][]byte{[]byte("{1}")}, []uint32{pgtype.Int8ArrayOID}, nil, nil).Read()
	expectCode(t, result.Err, "0A000", "ANY")
}

func TestArraysAndSeriesKeepTheirTypes(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	r.append("t", `{"n":2,"day":"2026-01-02"}`)
	c := r.connect()
	for _, test := range []struct {
		query string
		oid   uint32
		param []byte
		want  string
	}{
		{"SELECT max(x) FROM unnest($1) x", pgtype.Int2ArrayOID, []byte("{9,10,100}"), "100"},
		{"SELECT count(*) FROM t WHERE day = ANY($1)", pgtype.TimestampArrayOID, []byte(`{"2026-01-02 05:00"}`), "0"},
		{"SELECT count(*) FROM t WHERE n = ANY($1)", pgtype.Float8ArrayOID, []byte("{1.5,2.0}"), "1"},
		{"SELECT count(*) FROM t WHERE n IN (SELECT x FROM unnest($1::int[]) x)", 0, []byte("{}"), "0"},
		{"SELECT count(*) FROM t JOIN unnest($1) x ON n = x", pgtype.Int8ArrayOID, nil, "0"},
		{"SELECT * FROM generate_series(3, $1)", 0, []byte("3"), "3"},
		{"SELECT sum(n) FROM generate_series($1, '2026-01-03', '1 day') g LEFT JOIN t ON day = g", pgtype.TimestamptzOID, []byte("2026-01-01"), "2"},
	} {
		result := c.PgConn().ExecParams(t.Context(), test.query, [][]byte{test.param}, []uint32{test.oid}, nil, nil).Read()
		if result.Err != nil || joinValues(result.Rows[0]) != test.want {
			t.Errorf("%s gives %q and %v, want %s", test.query, result.Rows, result.Err, test.want)
		}
	}
	both := c.PgConn().ExecParams(t.Context(), "SELECT $1, 1 = ANY($1)", [][]byte{[]byte("{1}")}, []uint32{pgtype.Int8ArrayOID}, nil, nil).Read()
	expectCode(t, both.Err, "0A000", "is an array")
}

func TestTextThatIsNotUTF8IsMended(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	r.append("raw", "a\xffb", "c\x00d")
	r.append("odd", `{"k\u0000":"e\u0000f"}`)
	c := r.connect()
	c.expect("SELECT line FROM raw", "a\uFFFDb\nc\uFFFDd")
	result := c.PgConn().ExecParams(t.Context(), "SELECT * FROM odd", nil, nil, nil, []int16{1}).Read()
	check(t, result.Err)
	expect.Equal(t, result.FieldDescriptions[0].Name+"="+joinValues(result.Rows[0]), "k\uFFFD=e\uFFFDf")
}

func TestErrorsHaveCodePositionAndHint(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	r.append("sales", `{"amount":1}`)
	c := r.connect()
	const script = "SELECT 'é';\n SELECT amonut FROM sales"
	e := c.expectError(script, "42703", "")
	expect.Equal(t, []any{e.Message, e.Hint, e.Position}, []any{`column "amonut" does not exist`, `did you mean "amount"?`, int32(21)})
	_, err := c.Exec(t.Context(), " SELECT $1 + amonut FROM sales", 1)
	expect.Equal(t, expectCode(t, err, "42703", "").Position, 14)
	c.expectError("SELECT FROM WHERE", "42601", "syntax error")
	c.expectError("SELECT * FROM nothing", "42P01", "nothing")
	c.expectError("SELECT 1 / (amount - 1) FROM sales", "22012", "division by zero")
	c.expectError("SELECT (amount * 99999)::numeric(4,1) FROM sales", "22003", "overflow")
	c.expectError("SELECT '99999'::numeric(4,1)", "22003", "overflow")
	c.expectError("UPDATE sales SET amount = 2", "0A000", "UPDATE")
}

func TestMisfitsComeAsNotices(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	c := r.connect()
	c.expect("CREATE TABLE t (n bigint)", "CREATE TABLE")
	r.append("t", `{"n":1}`, `{"n":"many"}`)
	c.expect("SELECT n FROM t", "1\nNULL")
	c.expect("SET client_min_messages = error; SELECT count(n) FROM t", "SET\n1")
	if len(c.notices) != 1 || !strings.Contains(c.notices[0], "many") {
		t.Errorf("the notices are %q", c.notices)
	}
}
