package vec

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/testkit/expect"
)

// spellings gives what PostgreSQL prints for each text, or "" if it refuses it.
var spellings = map[Kind]map[string]string{
	Bool:    {" TRUE ": "true", "y": "true", "off": "false", "0": "false", "o": "", "2": "", "": ""},
	Int:     {" +7 ": "7", "-007": "-7", "9223372036854775808": "", "1.0": "", "1_000": "", "": ""},
	Numeric: {".5": "0.5", "5.": "5", " -1.25e+3 ": "-1250", "12E-4": "0.0012", ".": "", "1e": "", "1,5": "", "--1": ""},
	Float: {
		"1e15": "1e+15", "123456789012345": "123456789012345", "0.0001": "0.0001", "0.000015": "1.5e-05", "-0": "-0",
		"inf": "Infinity", "-Infinity": "-Infinity", "nan": "NaN", "1e999": "", "1e-999": "", "0e5": "0", "x": "",
	},
	Date: {
		"2024-02-29": "2024-02-29", "2025-01-31T23:00:00-05:00": "2025-01-31", "20250131": "2025-01-31", "2025/1/3": "2025-01-03",
		"January 8, 1999": "1999-01-08", "08-Jan-1999": "1999-01-08", "1999-Jan-08": "1999-01-08", "0001-01-01": "0001-01-01",
		"2025-02-29": "", "2025-13-01": "", "0000-01-01": "", "2025-04-31": "", "2025": "", "20x5-01-01": "",
	},
	Timestamp: {
		"2025-01-31T10:00:00.120Z": "2025-01-31 10:00:00.12+00", "2025-01-31 10:00:00+05:30": "2025-01-31 04:30:00+00",
		"2025-01-31 10:00:00 -0800": "2025-01-31 18:00:00+00", "2025-01-31 10:00+1": "2025-01-31 09:00:00+00",
		"1969-12-31 23:59:59.9999996": "1970-01-01 00:00:00+00", "2025-01-31": "2025-01-31 00:00:00+00",
		"2025-01-31 24:00:00": "2025-02-01 00:00:00+00", "2016-12-31 23:59:60": "2017-01-01 00:00:00+00",
		"20250131T101112Z": "2025-01-31 10:11:12+00", "Jan 5 2026 12:30 AM": "2026-01-05 00:30:00+00",
		"Mon, 05 Jan 2026 10:30:00 GMT": "2026-01-05 10:30:00+00", "Wed Dec 17 07:37:16 1997 PST": "1997-12-17 15:37:16+00",
		"2025-03-09 02:30 America/New_York": "2025-03-09 07:30:00+00", "2025-11-02 01:30 America/New_York": "2025-11-02 06:30:00+00",
		"epoch": "1970-01-01 00:00:00+00", "2025-01-31 25:00:00": "", "2025-01-31 10:60:00": "", "2025-01-31 10:00:00+16": "",
		"2025-01-31 10:00 Mars/Base": "", "2025-01-31 10:00 Local": "", "2025-01-31 13:00 pm": "", "2025-01-31 1x:00:00": "",
	},
	Interval: {
		"4s": "00:00:04", "90": "00:01:30", "1 day 02:03:04": "1 day 02:03:04", "1.5 hours": "01:30:00", "10 seconds ago": "-00:00:10",
		"1h30m": "01:30:00", "@ 2 Weeks": "14 days", "1.5 months": "1 mon 15 days", "1.5 years": "1 year 6 mons", "0.5 d": "12:00:00",
		"-1 day 2 hours": "-1 days +02:00:00", "1-2": "1 year 2 mons", "-1-2 3 4:05": "-1 years -2 mons +3 days 04:05:00",
		"1:02.5": "00:01:02.5", "100:00": "100:00:00", "250 ms": "00:00:00.25", "0": "00:00:00", "1 day, 2 min": "1 day 00:02:00",
		"P1Y2M3DT4H5M6.5S": "1 year 2 mons 3 days 04:05:06.5", "PT-1M": "-00:01:00", "P2W": "14 days",
		"P0001-02-03T04:05:06": "1 year 2 mons 3 days 04:05:06", "": "", "day": "", "1 fortnight": "", "1 s 2 s": "", "1:60": "",
		"3000000000 days": "", "9999999999999 hours": "", "P1H": "", "1 2": "",
	},
	JSON: {
		` {"bb":1,"c":[ ],"a":{},"c":[1.50,1e2,-0, true]} `: `{"a": {}, "c": [1.50, 100, 0, true], "bb": 1}`,
		`"\u00e9\/\ud83d\ude00\u0001\t"`:                    `"é/😀\u0001\t"`,
		`{"\u0061":1,"a":2}`:                                `{"a": 2}`,
		"1.0e-2":                                            "0.010", "": "", "{": "", "[1,]": "", "01": "", "nul": "", `{"a":1}x`: "", "\"\n\"": "",
	},
}

func TestSpellings(t *testing.T) {
	for k, cases := range spellings {
		for text, want := range cases {
			v, got := &Vector{Type: Of(k)}, ""
			v.Resize(1)
			err := Parse(v, 0, text)
			if err == nil {
				got = string(AppendText(nil, v, 0))
			} else {
				expect.Error(t, err, fault.ErrInvalid)
			}
			if got != want {
				t.Errorf("%q as %v is %q (%v), want %q", text, k, got, err, want)
			}
		}
	}
}

func TestRefusesWhatOnlyPostgreSQLReads(t *testing.T) {
	for _, text := range []string{"infinity", "now", "03/04/2025", "9999-12-31 23:59:59-01", "0001-01-01 00:00:00+01"} {
		_, err := parseTimestamp(text)
		expect.Error(t, err, fault.ErrInvalid, text)
	}
	_, err := CanonicalJSON(nil, strings.Repeat("[", 1<<20)+strings.Repeat("]", 1<<20))
	expect.Error(t, err, fault.ErrInvalid)
}

func TestTextReadsBackAndJSONIsValid(t *testing.T) {
	const n = 2000
	r := rand.New(rand.NewPCG(5, 5))
	for _, k := range allKinds {
		v, w := randomVector(r, k, n), NewJSONWriter([]Column{{Name: "a"}, {Name: `"`}})
		for i := range n {
			value := string(AppendJSON(nil, v, i))
			expect.Equal(t, json.Valid([]byte(value)), true)
			expect.Equal(t, string(w.AppendMembers(nil, &Batch{Columns: []*Vector{v, v}}, i)), `"a":`+value+`,"\"":`+value)
			if !v.IsNull(i) {
				expectSame(t, parsed(t, k, string(AppendText(nil, v, i))), 0, v, i)
				expectSame(t, parsed(t, k, string(AppendPlain(nil, v, i))), 0, v, i)
			}
		}
	}
}

func TestJSONValues(t *testing.T) {
	expect.Equal(t, string(AppendJSON(nil, parsed(t, Text, "a\xffé\x1f"), 0)), "\"a\ufffdé\\u001f\"")
	expect.Equal(t, string(AppendJSON(nil, parsed(t, Float, "-inf"), 0)), `"-Infinity"`)
	expect.Equal(t, string(AppendJSON(nil, parsed(t, Timestamp, "1969-01-02 03:04:05.60"), 0)), `"1969-01-02T03:04:05.6Z"`)
}

func TestCalendar(t *testing.T) {
	expect.Equal(t, time.UnixMicro(MinTime).UTC(), time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC))
	expect.Equal(t, time.UnixMicro(MaxTime+1).UTC(), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))
	for days := int64(-1_000_000); days < 3_000_000; days++ {
		wantY, wantM, wantD := time.Unix(days*86400, 0).UTC().Date()
		if y, m, d := Civil(days); y != wantY || m != int(wantM) || d != wantD || DaysOf(y, m, d) != days {
			t.Fatalf("day %d is %d-%d-%d", days, y, m, d)
		}
	}
}

func FuzzParse(f *testing.F) {
	for k, cases := range spellings {
		for text := range cases {
			f.Add(uint8(k), text)
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		v := &Vector{Type: Of(Kind(kind) % (JSON + 1))}
		if v.Resize(1); Parse(v, 0, text) == nil {
			expectSame(t, parsed(t, v.Type.Kind, string(AppendText(nil, v, 0))), 0, v, 0)
			expect.Equal(t, json.Valid(AppendJSON(nil, v, 0)), true)
		}
	})
}

func BenchmarkJSONWriter(b *testing.B) {
	id := parsed(b, Int, "1234567")
	batch := &Batch{Columns: []*Vector{id, id, id, parsed(b, Timestamp, "2025-01-01 10:11:12.345"), parsed(b, Text, strings.Repeat("x", 68))}}
	w := NewJSONWriter([]Column{{Name: "auction"}, {Name: "bidder"}, {Name: "price"}, {Name: "date_time"}, {Name: "extra"}})
	var out []byte
	for b.Loop() {
		out = w.AppendMembers(out[:0], batch, 0)
	}
}
