package sqlcheck

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
)

// These are faults that random queries have shown, which other seeds might not.
func TestFaultsThatWereFoundStayMended(t *testing.T) {
	s := NewStore(t, "CREATE TABLE t (k bigint)")
	s.Append("t", `{"k":1}`, `{"k":2}`)
	s.Advance(Batch)
	for name, c := range map[string]struct{ query, want string }{
		"a shared join whose keys are computed": {
			`WITH j AS (SELECT x FROM (SELECT k AS x FROM t) a WHERE NOT EXISTS (SELECT 1 FROM t WHERE x + 1 = k))
			SELECT (SELECT count(*) FROM j JOIN t ON x = k) FROM j`, "1",
		},
		"a join that gives rows without a key before its turn": {
			`WITH u AS (SELECT DISTINCT nullif(k, 1) AS x FROM t)
			SELECT (SELECT count(*) FROM u) FROM u WHERE NOT EXISTS (SELECT 1 FROM t WHERE k = x)`, "2",
		},
		"distinct intervals, which are compared by their length": {
			`SELECT min(DISTINCT p)::text, sum(DISTINCT p)::text FROM (SELECT interval '-45 days -01:00' AS p FROM t) spans`,
			`"-45 days -01:00:00","-45 days -01:00:00"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := s.Select(c.query)
			expect.NoError(t, err)
			var rows []string
			for _, row := range got.Rows {
				rows = append(rows, strings.Join(row, ","))
			}
			expect.Equal(t, strings.Join(rows, " "), c.want)
		})
	}
}

func TestAnExistsOnEqualEventTimesKeepsThem(t *testing.T) {
	s := NewStore(t, "CREATE TABLE t (k bigint, ts timestamptz) WITH (event_time = 'ts')")
	_, err := s.Job("j", "SELECT count(*) OVER (ORDER BY ts) FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.ts = a.ts AND b.k > 0)", nil)
	expect.NoError(t, err)
}
