package exec_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/sqlcheck"
)

const perMinute = "SELECT to_char(window_start, 'MI') AS m, count(*) AS n FROM tumble(e, t, '1 minute') GROUP BY window_start"

func events(name, options string) string {
	return fmt.Sprintf("CREATE TABLE %s (k bigint, t timestamptz) WITH (event_time = 't'%s)", name, options)
}

// event is in the last hour before the harness's clock starts.
func event(k int, minutesAndSeconds string) string {
	return fmt.Sprintf(`{"k":%d,"t":"2025-12-31T23:%sZ"}`, k, minutesAndSeconds)
}

func (r *rig) deadRows() string {
	var rows []string
	for _, line := range r.Records("j.dead") {
		var letter struct{ Record, Error string }
		expect.NoError(r.t, json.Unmarshal([]byte(line), &letter))
		expect.Equal(r.t, strings.Contains(letter.Error, "division by zero"), true)
		rows = append(rows, letter.Record)
	}
	return strings.Join(rows, " ")
}

func TestChangesAreNetAndThoseTakenBackComeFirst(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (n bigint)")
	j := r.start("SELECT count(*) AS c FROM t GROUP BY n")
	r.batch("t", `{"n":1}`, `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":3}`, `{"n":3}`)
	j.wantNew(`{"c":1,"_diff":1}`, `{"c":2,"_diff":1}`, `{"c":3,"_diff":1}`)
	r.Restart()
	r.batch("t", `{"n":1}`, `{"n":3}`, `{"n":4}`, `{"n":5}`)
	j.wantNew(`{"c":2,"_diff":-1}`, `{"c":1,"_diff":1}`, `{"c":1,"_diff":1}`, `{"c":4,"_diff":1}`)
	j.checkReplay()
}

func TestRowThatFailsIsOneDeadLetter(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (n bigint)")
	j := r.start("SELECT 6 / (c - 1) AS q FROM (SELECT count(*) AS c FROM t GROUP BY n) g")
	r.batch("t", `{"n":1}`, `{"n":2}`)
	r.Restart()
	r.batch("t", `{"n":1}`)
	j.wantNew(`{"q":6,"_diff":1}`)
	expect.Equal(t, r.deadRows(), `{"n":1,"count(*)":1} {"n":2,"count(*)":1}`)
}

func TestRowThatComesAndGoesWithinABatchIsNoDeadLetter(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (n bigint)", "CREATE TABLE other (n bigint)")
	r.batch("other", `{"n":1}`)
	j := r.start("SELECT n / (SELECT count(*) FROM t) AS share FROM t WHERE n > 0 UNION ALL SELECT n FROM other")
	r.batch("t", `{"n":4}`, `{"n":0}`)
	j.wantNew(`{"share":1,"_diff":1}`, `{"share":2,"_diff":1}`)
	expect.Equal(t, r.deadRows(), "")
	j.checkReplay()
}

func TestPairThatFailsInAnOuterJoinIsNoMatch(t *testing.T) {
	r := newRig(t, "CREATE TABLE a (x bigint)", "CREATE TABLE b (y bigint)")
	j := r.start("SELECT x, y FROM a LEFT JOIN b ON x / y > 0")
	r.Append("a", `{"x":4}`)
	r.batch("b", `{"y":0}`)
	j.wantNew(`{"x":4,"y":null,"_diff":1}`)
	r.batch("b", `{"y":2}`)
	j.wantNew(`{"x":4,"y":null,"_diff":-1}`, `{"x":4,"y":2,"_diff":1}`)
	expect.Equal(t, r.deadRows(), `{"x":4,"y":0}`)
}

func TestTotalOfNothingIsGivenOnce(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (n bigint)")
	j := r.start("SELECT count(*) AS c FROM t")
	r.Advance(3 * sqlcheck.Batch)
	r.Restart()
	r.Advance(sqlcheck.Batch)
	j.wantNew(`{"c":0,"_diff":1}`)
	r.batch("t", `{"n":1}`)
	j.wantNew(`{"c":0,"_diff":-1}`, `{"c":1,"_diff":1}`)
	j.checkReplay()
}

func TestIdleTableClosesItsWindowsWithoutInput(t *testing.T) {
	r := newRig(t, events("e", ", idle = '10s'"))
	r.Options.Job.SavepointEvery = 2 * time.Second
	j := r.start(perMinute)
	r.batch("e", event(1, "58:10"), event(1, "59:10"), `{"k":1}`)
	j.wantNew(`{"m":"58","n":1}`)
	r.batch("e", event(1, "58:20"), event(1, "59:05"))
	r.Advance(sqlcheck.Batch)
	expect.Equal(t, j.replay(dstream.ReplayOptions{}), `{"m":"58","n":1}`+"\n"+`{"m":"59","n":2,"_partial":true}`+"\n")

	from := r.Now()
	r.Restart()
	r.Advance(time.Minute)
	j.wantNew(`{"m":"59","n":2}`)
	j.checkReplay()
	expect.Equal(t, j.replay(dstream.ReplayOptions{From: from, Committed: true}), `{"m":"59","n":2}`+"\n")
}

func TestClosedWindowsStayClosed(t *testing.T) {
	r := newRig(t, events("e", ""))
	r.batch("e", event(1, "50:10"))
	j := r.job(perMinute)
	expect.NoError(t, r.CloseWindows(j.Job))
	j.wantNew(`{"m":"50","n":1}`)
	r.Start(j.Job)
	r.batch("e", event(1, "50:20"), event(1, "51:00"), event(1, "52:00"))
	j.wantNew(`{"m":"51","n":1}`)
	j.checkReplay()
}

func TestCloseWindowsReachesThoseThatAJoinDelays(t *testing.T) {
	r := newRig(t, events("a", ""), events("b", ""))
	r.Append("a", event(1, "50:10"))
	r.batch("b", event(1, "55:00"))
	j := r.job("WITH e AS (SELECT a.t FROM a JOIN b ON a.k = b.k AND b.t BETWEEN a.t AND a.t + '1 day') " + perMinute)
	expect.NoError(t, r.CloseWindows(j.Job))
	j.wantNew(`{"m":"50","n":1}`)
	j.checkReplay()
}

func TestJoinWithATimeBoundDropsItsState(t *testing.T) {
	r := newRig(t, events("e", ""))
	j := r.start("SELECT a.k, b.k AS next FROM e a LEFT JOIN e b ON b.t > a.t AND b.t <= a.t + '1 minute'")
	entries := func() (count int) {
		for _, side := range []string{"left", "right"} {
			place := slices.IndexFunc(j.plan().Nodes, func(n *plan.Node) bool { return n.Op == plan.Join })
			q := backend.StateQuery{Job: "j", Operator: fmt.Sprintf("join-%d.%s", place, side)}
			expect.NoError(t, backend.Of(r.Store.Store()).ScanState(t.Context(), q, func(page backend.StatePage) error {
				count += len(page.Keys)
				return nil
			}))
		}
		return count
	}
	r.batch("e", event(1, "10:00"), event(2, "11:00"), `{"k":0}`)
	j.wantNew(`{"k":0,"next":null,"_diff":1}`, `{"k":1,"next":2,"_diff":1}`, `{"k":2,"next":null,"_diff":1}`)
	early := entries()
	r.batch("e", event(3, "12:00"), event(9, "10:59"))
	j.wantNew(`{"k":2,"next":null,"_diff":-1}`, `{"k":2,"next":3,"_diff":1}`, `{"k":3,"next":null,"_diff":1}`)
	for minute := 13; minute < 20; minute++ {
		r.Restart()
		r.batch("e", event(minute, fmt.Sprint(minute, ":00")))
	}
	expect.Equal(t, early > 0 && entries() <= early, true)
	j.checkReplay()
}

func (j *job) plan() (p plan.Plan) {
	definition, err := j.Definition()
	expect.NoError(j.rig.t, err)
	expect.NoError(j.rig.t, json.Unmarshal(jobquery.Peek(definition.Query).Plan, &p))
	return p
}

func TestBackfillTakesHistoryInAnyOrder(t *testing.T) {
	r := newRig(t, events("e", ""))
	r.batch("e", event(1, "52:00"), event(1, "52:01"))
	r.batch("e", event(1, "50:00"))
	j := r.job(perMinute)
	expect.NoError(t, j.Drain(t.Context(), r.hurried(), dstream.DrainOptions{Backfill: true}))
	j.wantNew(`{"m":"50","n":1}`)
	r.Start(j.Job)
	r.batch("e", event(1, "52:30"), event(1, "51:00"), event(1, "53:00"))
	j.wantNew(`{"m":"52","n":3}`)
	j.checkReplay()
}

func TestJoinFindsRowsInBundlesAndAfterThem(t *testing.T) {
	const keys, batches = 400, 40
	r := newRig(t,
		"CREATE TABLE a (k bigint, t timestamptz) WITH (event_time = 't')", "CREATE TABLE b (k bigint, t timestamptz) WITH (event_time = 't')")
	query := "SELECT count(*) AS pairs, sum(a.k) AS keys FROM a JOIN b ON a.k = b.k AND b.t BETWEEN a.t AND a.t + interval '25s'"
	j := r.start(query)
	record := func(k, second int) string {
		return fmt.Sprintf(`{"k":%d,"t":"2020-01-01T00:%02d:%02dZ"}`, k, second/60, second%60)
	}
	for second := range batches {
		var left []string
		for k := range keys {
			left = append(left, record(k, second))
		}
		r.Append("b", record(second, second), record(keys-1, second))
		if r.batch("a", left...); second == 9 || second == 34 {
			r.Restart()
		}
	}
	want, err := r.Select(query)
	expect.NoError(t, err)
	got, _, err := sqlcheck.Sum(j.out.Batches(), want)
	expect.NoError(t, err)
	expect.NoError(t, sqlcheck.Comparison{}.Check(got, want))

	r.Append("b", record(0, 200))
	r.batch("a", record(1, 200))
	page, err := backend.Of(r.Store.Store()).State(t.Context(), backend.StateQuery{Job: "j", Operator: "join-2.left"})
	if err != nil || len(page.Keys) == 0 || len(page.Keys) > batches { // the last row with its expiry, and notes of recent bundles
		t.Errorf("it holds %d keys (%v)", len(page.Keys), err)
	}
}

func TestLateRowCountsInTheHoppingWindowsThatAreOpen(t *testing.T) {
	r := newRig(t, "CREATE TABLE a (t timestamptz) WITH (event_time = 't')")
	j := r.start("SELECT extract(second FROM window_end)::int AS s, count(*) AS n FROM hop(a, t, '2s', '6s') GROUP BY window_end")
	r.batch("a", `{"t":"2020-01-01T00:00:01Z"}`, `{"t":"2020-01-01T00:00:04Z"}`)
	j.wantNew(`{"s":2,"n":1}`, `{"s":4,"n":1}`)
	r.batch("a", `{"t":"2020-01-01T00:00:01Z"}`, `{"t":"2020-01-01T00:00:30Z"}`)
	j.wantNew(`{"s":6,"n":3}`, `{"s":8,"n":1}`, `{"s":10,"n":1}`)
}
