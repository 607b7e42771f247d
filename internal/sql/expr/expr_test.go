package expr

import (
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/fault"
)

func TestValues(t *testing.T) {
	for _, c := range [][2]string{
		{`(/ -7 2)`, "-3"},
		{`(% -7 2)`, "-1"},
		{`(+ '1' 2)`, "3"},
		{`(* 1000 0.908)`, "908.000"},
		{`(+ 1.50 '2.125')`, "3.625"},
		{`(/ 1 3.0)`, "0.33333333333333333333"},
		{`(round 2.5)`, "3"},
		{`(round (:f 2.5))`, "2"},
		{`(round 1 2)`, "1.00"},
		{`(round 1250.0 -2)`, "1300"},
		{`(:i (:f 3.5))`, "4"},
		{`(:n5,2 '1.005')`, "1.01"},
		{`(:s (:n5,2 1))`, "1.00"},
		{`(coalesce null 1 2.50)`, "1.00"},
		{`(> (:f 'NaN') (:f 'Infinity'))`, "true"},
		{`(sqrt 2.0)`, "1.414213562373095"},
		{`(ln 2.0)`, "0.6931471805599453"},
		{`(exp 1.0)`, "2.7182818284590452"},
		{`(log 1000)`, "3"},
		{`(log 2 8)`, "3"},
		{`(^ 1.5 2)`, "2.25"},
		{`(div 7.5 2)`, "3"},
		{`(and null false)`, "false"},
		{`(or null false)`, "NULL"},
		{`(in 1 2 null)`, "NULL"},
		{`(in 1 2.5 null 1)`, "true"},
		{`(is_distinct_from null 1)`, "true"},
		{`(nullif 1 1)`, "NULL"},
		{`(greatest null 1 3 2)`, "3"},
		{`(case true 1 (/ 1 0))`, "1"},
		{`(single 1 'a')`, "a"},
		{`(|| 1 'a')`, "1a"},
		{`(concat true null 1.0)`, "t1.0"},
		{`(concat_ws ',' 'a' null 'b')`, "a,b"},
		{`(substring 'éabc' -1 4)`, "éa"},
		{`(substring 'abc' -9223372036854775808 9223372036854775807)`, ""},
		{`(right 'abc' -9223372036854775808)`, ""},
		{`(substring 'abc' 'a|ab')`, "ab"},
		{`(split_part 'a,b,c' ',' -2)`, "b"},
		{`(upper (lpad (reverse 'éa') 5 'xy'))`, "XYXAÉ"},
		{`(position 'éab' 'b')`, "3"},
		{`(md5 'a')`, "0cc175b9c0f1b6a831c399e269772661"},
		{`(replace 'aXbX' 'X' '--')`, "a--b--"},
		{`(like 'a_c' 'a#__' '#')`, "true"},
		{`(ilike 'xÉyz' '%é_%Z')`, "true"},
		{"(!~ 'a\nb' 'a.b')", "false"},
		{`(regexp_replace 'abc' 'b*' 'X' 'g')`, "XaXXcX"},
		{`(regexp_replace 'ab Ab' '\y(a)' '[\1\&]' 'gi')`, "[aa]b [AA]b"},
		{`(regexp_extract 'x?channel_id=7&b' '[?&]channel_id=([^&]+)' 1)`, "7"},
		{`(regexp_extract 'x' 'y' 0)`, "NULL"},
		{`(+ '1 mon 1 hour' (:t '2024-01-31'))`, "2024-02-29 01:00:00+00"},
		{`(- (:t '2024-03-01') '2024-02-28 12:00')`, "1 day 12:00:00"},
		{`(+ 1 (date '2024-02-28'))`, "2024-02-29"},
		{`(* 1.5 (:v '1 mon 1 day'))`, "1 mon 16 days 12:00:00"},
		{`(extract 'epoch' (:t '1970-01-01 00:00:01.5'))`, "1.500000"},
		{`(extract 'week' (:d '2021-01-03'))`, "53"},
		{`(date_part 'epoch' (:v '1 day'))`, "86400"},
		{`(date_trunc 'quarter' (:d '2024-05-05'))`, "2024-04-01 00:00:00+00"},
		{`(date_trunc 'day' (:t '2024-03-10 12:00') 'america/new_york')`, "2024-03-10 05:00:00+00"},
		{`(date_bin '15 min' (:t '1999-12-31 23:59') '2000-01-01')`, "1999-12-31 23:45:00+00"},
		{`(timezone 'Asia/Kolkata' (:t '2024-01-01'))`, "2024-01-01 05:30:00+00"},
		{`(to_char (:t '2024-03-02 13:04') 'FMDay FMDDth Mon YY "at" HH12:MI am')`, "Saturday 2nd Mar 24 at 01:04 pm"},
		{`(to_char -1234.5 'FM999,990.00')`, "-1,234.50"},
		{`(to_timestamp 1.5)`, "1970-01-01 00:00:01.5+00"},
		{`(to_timestamp '10/Oct/2000:13:55:36 -0700' 'DD/Mon/YYYY:HH24:MI:SS TZHTZM')`, "2000-10-10 20:55:36+00"},
		{`(->> (-> (:j '{"a": [1, "x\ty"]}') 'a') -1)`, "x\ty"},
		{`(->> (:j '{"a": null}') 'a')`, "NULL"},
		{`(:i (:j '2.5'))`, "3"},
	} {
		if got := outcome(Eval(mustParse(t, c[0]))); got != c[1] {
			t.Errorf("%s = %q, want %q", c[0], got, c[1])
		}
	}
}

func checkRefusal(t *testing.T, source string, err error, want string) {
	t.Helper()
	if !fault.IsAny(err, fault.ErrInvalid, fault.ErrTooLarge) || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got the error %v, want %q", source, err, want)
	}
}

func TestCallRefuses(t *testing.T) {
	for _, c := range [][2]string{
		{`(+ $s0 1)`, "operator does not exist: text + bigint; add a cast, such as x::bigint"},
		{`(log $f0 2)`, "x::numeric, to call log(numeric, numeric)"},
		{`(lower 'a' 'b')`, "number of arguments"},
		{`(coalesce)`, "number of arguments"},
		{`(lowr 'a')`, "function lowr(unknown) does not exist"},
		{`(+ $d0 '1')`, "not unique"},
		{`(+ $i0 'x')`, `"x"`},
		{`(and true 1)`, "argument of AND must be type boolean"},
		{`(case true 1 $s0)`, "CASE types bigint and text cannot be matched"},
		{`(:t 1)`, "cannot cast type bigint to timestamptz"},
		{`(< $j0 $j1)`, "jsonb < jsonb"},
		{`(|| $j0 '{}')`, "not supported"},
		{`(like $s0 'a\')`, "must not end with escape"},
		{`(like $s0 'a' 'xy')`, "invalid escape string"},
		{`(~ $s0 '(a')`, "missing closing )"},
		{`(~ $s0 '(a)\1')`, "back references"},
		{`(~ $s0 'a(?=b)')`, "lookahead"},
		{`(~ $s0 '\ma')`, `use \y`},
		{`(~ $s0 '` + strings.Repeat("a", maxPattern+1) + `')`, "over 64 KiB"},
		{`(regexp_replace $s0 'a' 'b' 'x')`, `option "x"`},
		{`(regexp_extract $s0 '(a)' 2)`, "no group 2"},
		{`(extract 'eon' $t0)`, `unit "eon" not recognized`},
		{`(extract 'hour' $d0)`, "not supported for type date"},
		{`(date_trunc 'dow' $t0)`, "not supported"},
		{`(timezone 'Local' $t0)`, "not recognized"},
		{`(to_char $t0 'TMDay')`, `"TM" is not supported`},
		{`(to_char $i0 'RN')`, "not supported"},
		{`(to_timestamp $s0 'YYYY IW')`, "only supported in to_char"},
		{`(to_timestamp $s0 'YYYY-MM HH24:MM')`, "twice"},
		{`(to_timestamp $s0 'HH24')`, "no year"},
	} {
		_, err := parse(nil, c[0])
		checkRefusal(t, c[0], err, c[1])
		if errors.Is(err, ErrNoFunction) != strings.HasPrefix(c[0], "(lowr") {
			t.Errorf("%s: ErrNoFunction is for unknown names alone: %v", c[0], err)
		}
	}
}

func TestRowsFail(t *testing.T) {
	for _, c := range [][2]string{
		{`(/ 1 0)`, "division by zero"},
		{`(% 1.0 0)`, "division by zero"},
		{`(+ 9223372036854775807 1)`, "bigint out of range"},
		{`(* 3037000500 3037000500)`, "bigint out of range"},
		{`(/ -9223372036854775808 -1)`, "bigint out of range"},
		{`(abs -9223372036854775808)`, "bigint out of range"},
		{`(:i (:f 'NaN'))`, "bigint out of range"},
		{`(* (:f '1e308') 10)`, "overflow"},
		{`(/ (:f '5e-324') 10)`, "underflow"},
		{`(:n3,2 10)`, "overflow"},
		{`(power 10.0 5000)`, "overflows numeric"},
		{`(exp 1000000.0)`, "overflows numeric"},
		{`(ln 0)`, "logarithm of zero"},
		{`(single 2 1)`, "more than one row"},
		{`(substring 'a' 1 -1)`, "negative substring length"},
		{`(split_part 'a' ',' 0)`, "must not be zero"},
		{`(repeat 'ab' 9223372036854775807)`, "over 16 MiB"},
		{`(lpad 'a' 9223372036854775807)`, "over 16 MiB"},
		{`(replace (repeat 'a' 100000) 'a' (repeat 'b' 100000))`, "over 16 MiB"},
		{`(regexp_replace (repeat 'a' 100000) 'a' (repeat 'b' 100000) 'g')`, "over 16 MiB"},
		{`(+ (:t '9999-12-31') '1 day')`, "timestamp out of range"},
		{`(+ (:t '2000-01-01') '213503982 days')`, "timestamp out of range"},
		{`(+ (:d '2000-01-01') 9223372036854775807)`, "date out of range"},
		{`(to_timestamp 1700000000000)`, "divide milliseconds"},
		{`(to_timestamp '2023-02-29' 'YYYY-MM-DD')`, "out of range"},
		{`(date_bin '1 mon' (:t '2024-01-01') '2000-01-01')`, "months"},
		{`(date_bin '0' (:t '2024-01-01') '2000-01-01')`, "greater than zero"},
		{`(:i (:j '"1"'))`, "cannot cast jsonb string"},
	} {
		e := mustParse(t, c[0])
		_, err := Eval(e)
		checkRefusal(t, c[0], err, c[1])
		if !e.CanFail() {
			t.Errorf("%s is said not to fail", c[0])
		}
	}
}
