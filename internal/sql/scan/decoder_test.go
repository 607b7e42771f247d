package scan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestDeclaredColumns(t *testing.T) {
	const misfit = "misfit"
	for kind, cases := range map[string]map[string]string{
		"bigint": {
			`-12`: "-12", `"12"`: "12", `3.0`: "3", `1e3`: "1000", `"$1,234,567"`: "1234567", `"(5)"`: "-5", `null`: "NULL", `""`: "NULL",
			`"NA"`: "NULL", `-9223372036854775808`: "-9223372036854775808", `"9 007 199 254 740 993"`: "9007199254740993",
			`9223372036854775808`: misfit, `3.5`: misfit, `"1,234"`: misfit, `true`: misfit, `[1]`: misfit, `"x"`: misfit,
		},
		"numeric":          {`0.1234567890123456789012`: "0.1234567890123456789012", `"1.234,5"`: "1234.5", `"\u22121,5e-2"`: "-0.015", `1e9999`: misfit},
		"double precision": {`1.5`: "1.5", `"12,5"`: "12.5", `"NaN"`: "NaN", `"-Infinity"`: "-Infinity", `1e999`: misfit, `"5%"`: misfit},
		"boolean":          {`true`: "true", `"FALSE"`: "false", `1`: "true", `"no"`: "false", `""`: "NULL", `2`: misfit},
		"text":             {`"a\n\u00e9"`: "a\né", `1.50`: "1.50", `{"b": 1}`: `{"b": 1}`, `false`: "false", `"NA"`: "NA", `""`: "", `null`: "NULL"},
		"jsonb":            {`{"b":1,"a":[2]}`: `{"a": [2], "b": 1}`, `"x\u0041"`: `"xA"`, `""`: `""`, `null`: "NULL", `[1e9999]`: misfit},
		"interval":         {`"PT1M"`: "00:01:00", `90`: "00:01:30", `"soon"`: misfit},
		"date": {
			`"2025-01-31"`: "2025-01-31", `"2025-01-31T23:00:00-05:00"`: "2025-01-31", `20250131`: "2025-01-31", `"31.01.2025"`: "2025-01-31",
			`"1/31/1960 10:00"`: "1960-01-31", `"03/04/2025"`: misfit,
		},
		"timestamptz": {
			`"2025-01-31T10:00:00.5+01:00"`: "2025-01-31T09:00:00.5Z", `1738317600`: "2025-01-31T10:00:00Z", `"1738317600123"`: "2025-01-31T10:00:00.123Z",
			`"31\/Jan\/2025:10:00:00 +0000"`: "2025-01-31T10:00:00Z", `"Aug 19 02:14:38"`: "2025-08-19T02:14:38Z", `"NA"`: "NULL",
			`"2025-01-31 10:00 EST"`: "2025-01-31T15:00:00Z", `"2025-02-30 00:00:00"`: misfit, `"03/04/2025"`: misfit, `-99999999999`: misfit,
		},
	} {
		for value, want := range cases {
			s := newStream(logformat.JSONL, `{"v":`+value+`}`)
			got, misfits := s.scan(t, only(t, s.declare(t, "v "+kind)))
			if countOf(misfits) > 0 && got == "NULL" {
				got = misfit
			}
			if got != want {
				t.Errorf("%s as %s is %q, want %q", value, kind, got, want)
			}
		}
	}
}

const accessLine = `10.0.0.1 - - [17/May/2015:10:05:03 +0200] "GET /a?b HTTP/1.1" 200 - "-" "curl"`

func TestFormats(t *testing.T) {
	for name, c := range map[string]struct {
		format, declared string
		records          []string
		want             string
		misfits          int
	}{
		"the very key wins":     {logformat.JSONL, "id bigint", []string{`{"ID":1}`, `{"id":2,"ID":3}`, `{"ID":4,"id":null}`, `{"id":5,"id":6}`}, "1 / 2 / NULL / 6", 0},
		"twins stay apart":      {logformat.JSONL, "", []string{`{"t":1,"T":2}`, `{"T":3}`}, "1|2 / NULL|3", 0},
		"spellings of one key":  {logformat.JSONL, "", []string{`{"id":1}`, `{"ID":2}`}, "1 / 2", 0},
		"unreadable records":    {logformat.JSONL, "a bigint", []string{`{"a":1,"b":"x`, " ", "", "[1]", "\ufeff{\"a\":2}\r", `{"a":3}{}`}, "2", 3},
		"a declared path":       {logformat.JSONL, "a.b bigint", []string{`{"a":{"b":1}}`, `{"a":2}`}, "1 / NULL", 0},
		"no objects":            {logformat.JSONL, "", []string{"[1]", "2"}, "[1] / 2", 0},
		"names in CSV":          {logformat.CSV, "unit_price bigint", []string{`{"Unit Price":"5"}`}, "5", 0},
		"JSON in CSV":           {logformat.CSV, "j jsonb", []string{`{"j":"{\"a\":1}"}`, `{"j":""}`, `{"j":"{"}`}, `{"a": 1} / NULL / NULL`, 1},
		"an access log":         {logformat.AccessLog, "", []string{accessLine, "junk"}, "10.0.0.1|-|2015-05-17T08:05:03Z|GET|/a|b|HTTP/1.1|200|0|-|curl", 1},
		"lines":                 {logformat.Lines, "", []string{`{"a":1}`, "", "x"}, `{"a":1} /  / x`, 0},
		"declared lines":        {logformat.Lines, "line text", []string{`{"line":1}`}, `{"line":1}`, 0},
		"objects in lines":      {logformat.Lines, "line bigint, a text", []string{`{"line":1,"a":"x"}`, `{}`}, "1|x / NULL|NULL", 0},
		"no format, objects":    {"", "", []string{`{"a":1}`, `{"a":2}`, "x"}, "1 / 2", 1},
		"no format, text":       {"", "", []string{`{"a":1}`, "x", "y"}, `{"a":1} / x / y`, 0},
		"no format, declared":   {"", "status bigint", []string{`{"Status":"404"}`, accessLine, "x"}, "404 / 200", 1},
		"no format, whole line": {"", "line text", []string{`{"line":"inserted"}`, "appended"}, "inserted / appended", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(c.format, c.records...)
			table := s.infer(t)
			if c.declared != "" {
				table = s.declare(t, c.declared)
			}
			got, misfits := s.scan(t, only(t, table))
			expect.Equal(t, got, c.want)
			expect.Equal(t, countOf(misfits), c.misfits)
			table.Fields = nil
			rows, _ := s.scan(t, table)
			expect.Equal(t, strings.Count(rows, " / "), strings.Count(got, " / "))
		})
	}
}

func TestLinesHaveHiddenFields(t *testing.T) {
	s := newStream(logformat.Lines, accessLine, "junk")
	got, _ := s.scan(t, only(t, s.infer(t), "status"))
	expect.Equal(t, got, "200 / NULL")
}

func TestAnArrayInPlaceOfLinesIsPointedOut(t *testing.T) {
	s := newStream(logformat.JSONL, "[", `{"a":1},`, `{"a":2}`, "]")
	got, misfits := s.scan(t, only(t, s.infer(t)))
	expect.Equal(t, got, `[ / {"a":1}, / {"a":2} / ]`)
	expect.Equal(t, strings.Contains(fmt.Sprint(misfits), "not JSON objects"), true)
}

func TestRefusals(t *testing.T) {
	s := newStream(logformat.AccessLog)
	_, _, err := Declare(t.Context(), s, s.summary, columnsOf(t, "code bigint"))
	expect.Error(t, err, fault.ErrInvalid, `"code"`, "status")
	_, _, err = Infer(t.Context(), s, backend.Stream{Format: "avro"}, 0)
	expect.Error(t, err, fault.ErrInvalid, "avro")
	_, err = NewDecoder(&plan.Table{Format: "avro"})
	expect.Error(t, err, fault.ErrInvalid, "avro")
	_, err = NewDecoder(&plan.Table{Format: logformat.Lines, Fields: []plan.Field{{Meta: "_new"}}})
	expect.Error(t, err, fault.ErrNewerFormat)
}

func TestMetaColumns(t *testing.T) {
	s := newStream(logformat.Lines, "a")
	headers := []backend.MessageHeader{{Name: "to", Value: []byte("x")}, {Name: "a"}, {Name: "to", Value: []byte("y")}}
	s.addBlock(backend.Message{Key: []byte("gone"), Tombstone: true}, backend.Message{Key: []byte("k"), Time: time.Unix(5, 0), Headers: headers})
	got, _ := s.scan(t, s.infer(t))
	expect.Equal(t, got, `a|0|2026-01-01T00:00:00Z|NULL|NULL|NULL|NULL / |2|1970-01-01T00:00:05Z|k|{"a": null, "to": "y"}|NULL|NULL`)

	s = newStream(logformat.JSONL, "", `{"_offset":"own"}`)
	got, _ = s.scan(t, only(t, s.infer(t), "_offset", "__offset"))
	expect.Equal(t, got, "own|1")
}

func TestMisfitsNameTheFirst(t *testing.T) {
	records := slices.Repeat([]string{`{"n":1}`}, 9000)
	records[1500], records[8000], records[4100] = `{"n":"1,234"}`, `{"n":"y"}`, strings.Repeat("é", 100)
	s := newStream(logformat.JSONL, records...)
	rows, misfits := s.scan(t, only(t, s.declare(t, "n bigint")))
	expect.Equal(t, strings.Count(rows, "1"), 8997)
	expect.Equal(t, fmt.Sprint(misfits), `[s: left out 1 unreadable record; it is at offset 4100: "`+strings.Repeat("é", 40)+`…" `+
		`s: took 2 values of column "n" as NULL for not being bigint; the first is at offset 1500: "1,234", `+
		`whose comma may mark decimals or thousands; declare the column as text and use replace()]`)

	var sum Misfits
	sum.Add([]Misfit{{Count: 1, Offset: 9, Example: "late"}, {Count: 2, Offset: 3, Example: "early"}})
	expect.Equal(t, sum.All(), []Misfit{{Count: 3, Offset: 3, Example: "early"}})
}

func TestDecodeStopsAtAnError(t *testing.T) {
	s := newStream(logformat.JSONL, slices.Repeat([]string{"{}"}, 3000)...)
	d, err := NewDecoder(s.infer(t))
	expect.NoError(t, err)
	records, err := backend.ReadBlock(t.Context(), s, "s", s.refs[0])
	expect.NoError(t, err)
	stop, rows := errors.New("stop"), 0
	expect.Error(t, d.Decode(records, 0, func(b *vec.Batch) error { rows += b.Len; return stop }), stop)
	expect.Equal(t, rows, vec.BatchRows)
}

func bids(n int) []string {
	records := make([]string, n)
	for i := range records {
		records[i] = fmt.Sprintf(`{"auction":%d,"bidder":%d,"price":%d,"channel":"channel-%d",`+
			`"url":"https://www.nexmark.com/abcd/efgh/ijk/item.htm?query=1&channel_id=%[4]d","date_time":"2025-01-01T00:00:%02d.%03dZ","extra":"%s"}`,
			1000+i*7%9000, 1000+i%500, i*i*7919%10_000_000>>(i%7), i*31%10000, i/1000%60, i%1000, strings.Repeat("x", 55+i*13%27))
	}
	return records
}

func BenchmarkDecode(b *testing.B) {
	s := newStream(logformat.JSONL, bids(4000)...)
	d, err := NewDecoder(only(b, s.infer(b), "auction", "bidder", "price", "date_time"))
	expect.NoError(b, err)
	records, err := backend.ReadBlock(b.Context(), s, "s", s.refs[0])
	expect.NoError(b, err)
	for b.Loop() {
		expect.NoError(b, d.Decode(records, 0, func(*vec.Batch) error { return nil }))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(4000*b.N), "ns/row")
}

func BenchmarkInfer(b *testing.B) {
	for _, n := range []int{50_000, 100_000} {
		b.Run(fmt.Sprint("records=", n), func(b *testing.B) {
			s := newStream(logformat.JSONL, bids(n)...)
			for b.Loop() {
				s.infer(b)
			}
		})
	}
}
