package record

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

var oddNames = []string{
	"a", "A", "a b", " a_B", "a.b", "a.b.0", "a.", ".", "", "0", "1.a", "*", "a?", "#", "@this", "a|b", `a\b`, `a"b`, "!true", "[a]", "é", "\ufffd", "\xff", "path",
	"a_key_of_over_sixteen", "a_key_that_is_longer_than_thirty_two_bytes",
}

// holdReaderToRows reads the lines in turn, so that each meets what the reader expects from those before.
func holdReaderToRows(t *testing.T, lines string) {
	fields := make([]Field, len(oddNames))
	for i, name := range oddNames {
		fields[i] = NewField(name)
	}
	for _, format := range []Format{JSON, CSV, AccessLog} {
		r := format.NewReader(fields...)
		for line := range strings.SplitSeq(lines, "\n") {
			row, ok := format.Parse(line)
			if r.Read(line) != ok || *r.Row() != row && r.Row().json != line {
				t.Fatalf("format %d: %q should be readable: %v", format, line, ok)
			}
			for i, f := range fields {
				if got, want := r.Get(i), row.Get(f); got != want {
					t.Fatalf("format %d: %q of %q is %+v, want %+v", format, f.name, line, got, want)
				}
			}
		}
	}
}

func oneOf(r *rand.Rand, from ...string) string { return from[r.IntN(len(from))] }

func randomObject(r *rand.Rand, depth int) string {
	space := func() string { return oneOf(r, "", "", "", "", "", "", "", "", "", "", "", " ", " ", "\t") }
	members := make([]string, r.IntN(6))
	for i := range members {
		key := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(oneOf(r, oddNames...))
		key = oneOf(r, key, key, key, key, "a", "b", `\u0061`, `\ud800`, `\ud800\u0061`)
		value := oneOf(r, "0", "7", "-0.5e3", "12345678", "12345678901234567", "null", "true", `""`, `"é}"`, `"\ud800\u0061\n"`, `[1,{"a":2}]`,
			`"`+strings.Repeat("x", r.IntN(70))+`"`)
		if depth > 0 && r.IntN(4) == 0 {
			value = randomObject(r, depth-1)
		}
		members[i] = space() + `"` + key + `":` + space() + value
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestReaderAgreesWithRows(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 400 {
		object := randomObject(r, 2)
		i, j := r.IntN(len(object)), r.IntN(len(object))
		holdReaderToRows(t, strings.Join([]string{
			object, object, object[:i], object[:i] + object[j:], object[:i] + oneOf(r, "\x01", `\`, `"`, "0", ".") + object[i:], object + "}",
			"\u00a0" + object + "\r", "\ufeff" + object, "[0," + object + "]", randomObject(r, 2),
		}, "\n"))
	}
	holdReaderToRows(t, `{"a":1,"b":`+strings.Repeat("[", 600)+strings.Repeat("]", 600)+`,"0":2}`)
}

func FuzzReader(f *testing.F) {
	f.Add("{\"a\":1,\"A B\":\"x\",\"a\":{\"b\":[0]}}\n{\"a\":12,\"A B\":\"\\n\",\"*\":null}\n[1,{\"a\":2}]")
	f.Add(`1.2.3.4 - - [01/Jan/2026:00:00:00 +0000] "GET /a HTTP/1.1" 200 1`)
	f.Fuzz(holdReaderToRows)
}

func TestISOShortCutChangesNothing(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	r, arrival := rand.New(rand.NewPCG(2, 2)), time.Unix(1e9, 0)
	for range 50_000 {
		text := []byte(oneOf(r, "2024-", "2025-", "0000-", "0001-", "9999-", "1900-", "2000-") + oneOf(r, "02-29", "03-30", "10-26", "12-31", "04-31", "13-01", "01-00", "01-31", "02-28") +
			oneOf(r, "T", " ") + oneOf(r, "02:30:00", "23:59:60", "24:00:00", "12:60:00", "00:00:09") +
			oneOf(r, "", "", ".", ".5", ".123", ".123456789", ".1234567896") + oneOf(r, "", "", "Z", "+01:00", "-23:59", "+24:00", "+01:60", "+0100", " PM"))
		if r.IntN(2) == 0 {
			text[r.IntN(len(text))] = "0159:-+/. Tx"[r.IntN(12)]
		}
		times := Times{Zone: []*time.Location{nil, berlin}[r.IntN(2)]}
		got, err := times.Parse(string(text), arrival)
		want, wantErr := times.parseAny(string(text), arrival)
		if got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("%s is %v, %v; want %v, %v", text, got, err, want, wantErr)
		}
	}
}

func BenchmarkReader(b *testing.B) {
	const bid = `{"auction":1000,"bidder":1007,"price":36242,"channel":"channel-6479","url":"https://www.example.com/uxi/pigr/icf/item.htm?query=1",` +
		`"date_time":"2025-01-01 23:59:00.000","extra":"ovaldmtahhiuetjufcwxvjvyeruancthwjozbuhogdbcdsqmqpmvxjpshmptekeoohan"}`
	r := JSON.NewReader(NewField("bidder"), NewField("date_time"))
	for b.Loop() {
		r.Read(bid)
		if _, err := (Times{}).Parse(r.Get(1).Text, time.Time{}); err != nil || !r.Get(0).Present() {
			b.Fatal(err)
		}
	}
}
