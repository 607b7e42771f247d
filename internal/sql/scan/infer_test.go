package scan

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestInferredColumnsOfCSV(t *testing.T) {
	const float = "double precision"
	for _, c := range []struct {
		cells, beside string // the column, and the one value of another
		kind, want    string // want is "" for the cells as they are
		told          string
	}{
		{"1 / -2 /  / NA / NaN", "", "bigint", "1 / -2 / NULL / NULL / NULL", ""},
		{"1 / 2.5 / 1e3 / Inf", "", float, "1 / 2.5 / 1000 / Infinity", ""},
		{"1 / 9223372036854775808", "", "numeric", "", ""},
		{"$1,234.50 / ($2) / 1,234", "", float, "1234.5 / -2 / 1234", ""},
		{"1,234,567 / 1,234", "", "bigint", "1234567 / 1234", ""},
		{"1.234,5 / 1.234 / 1,234", "", float, "1234.5 / 1234 / 1.234", ""},
		{"12.5 / 12,5", "", float, "12.5 / 12.5", ""},
		{"12.5 / 12,5 / 1.234", "", "text", "", "decimals or for thousands"},
		{"1,234 / 5", "", "text", "", "decimals or for thousands"},
		{"1,234 / 5", "0.5", "bigint", "1234 / 5", ""},
		{"1.234 / 5", "0,5", "bigint", "1234 / 5", "as other columns have one"},
		{"1.234 / 5", "1,2,3", float, "", "if the dot"},
		{"1.234 / 5", "0.5", float, "", ""},
		{"01234 / 12345", "", "text", "", ""},
		{"+4712345678 / +4787654321", "", "text", "", ""},
		{"192.168.100.200 / 192.168.100.201", "", "text", "", ""},
		{"1 / 2 / 3 / oops", "", "bigint", "1 / 2 / 3 / NULL", "offset 3"},
		{"1 / a / b", "", "text", "", ""},
		{"NA / ", "", "text", "", ""},
		{"TRUE / false / ", "", "boolean", "true / false / NULL", ""},
		{"2025-01-31 / 1 Feb 2025 / ", "", "date", "2025-01-31 / 2025-02-01 / NULL", ""},
		{"2025-01-31 / 2025-01-31 00:00", "", "timestamptz", "2025-01-31T00:00:00Z / 2025-01-31T00:00:00Z", ""},
		{"03/04/2025 / 13/04/2025", "", "date", "2025-04-03 / 2025-04-13", ""},
		{"3/4/2025 2:30 PM / 4/13/2025 1:00 AM", "", "timestamptz", "2025-03-04T14:30:00Z / 2025-04-13T01:00:00Z", ""},
		{"03.04.2025", "", "date", "2025-04-03", ""},
		{"03/04/2025 / 04/04/2025", "", "text", "", "order of day and month"},
		{"03/04/2025 / 13/04/2025 / 04/13/2025", "", "text", "", "order of day and month"},
		{"2025-01-31 10:00 CST", "", "text", "", "zone"},
		{"2025-01 / 2025-02", "", "text", "", ""},
		{"20250131", "", "bigint", "", ""},
	} {
		t.Run(c.cells, func(t *testing.T) {
			var records []string
			for cell := range strings.SplitSeq(c.cells, " / ") {
				records = append(records, fmt.Sprintf(`{"v":%q,"other":%q}`, cell, c.beside))
			}
			s := newStream(logformat.CSV, records...)
			table := only(t, s.infer(t), "v")
			expect.Equal(t, describe(table), "v "+c.kind)
			got, misfits := s.scan(t, table)
			if c.want == "" {
				c.want = c.cells
			}
			expect.Equal(t, got, c.want)
			if told := fmt.Sprint(misfits); !strings.Contains(told, c.told) || c.told == "" && len(misfits) > 0 {
				t.Errorf("told %s, want %q", told, c.told)
			}
			declared, _ := s.scan(t, only(t, s.declare(t, "v "+c.kind)))
			expect.Equal(t, declared, c.want)
		})
	}
}

func TestInferredColumnsOfJSON(t *testing.T) {
	s := newStream(logformat.JSONL,
		`{"id":"12","n":1,"at":"2025-01-31T10:00:00Z","none":null,"mixed":1,"r":{"route":"/a","user":{"id":7}},"list":[1]}`,
		`{"n":"2","ok":true,"mixed":"x","R":{"Route":"/b","ms":0.5},"r.ms":"own"}`)
	table := s.infer(t)
	expect.Equal(t, describe(only(t, table)), "id text, n bigint, at timestamptz, none text, mixed text, r jsonb, list jsonb, ok boolean, r.ms text")
	got, _ := s.scan(t, only(t, table, "r.route", "r.user.id"))
	expect.Equal(t, got, "/a|7 / /b|NULL")
	expect.Equal(t, describe(s.declare(t, "r jsonb")), "r jsonb, r.route text, r.user jsonb, r.user.id bigint")
}

func TestInferenceIsBounded(t *testing.T) {
	var members []string
	for i := range 2 * maxColumns {
		members = append(members, `"`+strconv.Itoa(i)+`":1`)
	}
	wide := "{" + strings.Join(members, ",") + "}"
	deep := strings.Repeat(`{"a":`, 50) + "1" + strings.Repeat("}", 50)
	many := "{" + strings.ReplaceAll(strings.Join(members[:20], ","), ":1", ":"+wide) + "}"
	for record, want := range map[string]int{wide: maxColumns, deep: maxPathKeys, `{"a":` + wide + "}": 1 + maxNestedWidth, many: 20 + maxPaths} {
		expect.Equal(t, len(newStream(logformat.JSONL, record).infer(t).Fields), want+len(metaColumns))
	}
}

func TestSampleHasStartMiddleAndEnd(t *testing.T) {
	const n = 40_000
	records := make([]string, n)
	for i := range records {
		records[i] = fmt.Sprintf("%05d", i)
	}
	s, size := newStream(logformat.Lines, records...), sampleSize{whole: 10_000, part: 2100}
	got, err := sample(t.Context(), s, s.summary, clock.Never, size)
	expect.NoError(t, err)
	expect.Equal(t, got, slices.Concat(records[:100], records[n/2-50:n/2+50], records[n-100:]))

	got, err = sample(t.Context(), s, s.summary, firstBlockTime, size)
	expect.NoError(t, err)
	expect.Equal(t, got[200:], records[3900:4000])

	got, err = sample(t.Context(), s, s.summary, clock.Never, fullSample)
	expect.NoError(t, err)
	expect.Equal(t, len(got), n)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = sample(ctx, s, s.summary, clock.Never, size)
	expect.Error(t, err, context.Canceled)
}

func TestSerialDaysAreDoubted(t *testing.T) {
	for record, want := range map[string]bool{
		`{"timestamp":"41821.02"}`: true, `{"Order Date":"45321"}`: true, `{"createdAt":"45321,5"}`: true, `{"paid_on":"45321"}`: true,
		`{"salary":"45321"}`: false, `{"updates":"45321"}`: false, `{"day":"12"}`: false, `{"time":"1517363399"}`: false,
	} {
		s := newStream(logformat.CSV, record)
		if _, misfits := s.scan(t, only(t, s.infer(t))); strings.Contains(fmt.Sprint(misfits), "spreadsheet") != want {
			t.Errorf("%s: told %v", record, misfits)
		}
	}
}
