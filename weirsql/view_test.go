package weirsql_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
)

func quickView(name, query string) string {
	return fmt.Sprintf("CREATE MATERIALIZED VIEW %s WITH (batch = '5ms') AS %s", name, query)
}

func newBids(t *testing.T) *rig {
	t.Parallel()
	r := newRig(t)
	r.do("CREATE TABLE bid (item text, price bigint); INSERT INTO bid VALUES ('a', 1), ('b', 5), ('a', 3)")
	return r
}

const best = "SELECT item, max(price) AS price FROM bid GROUP BY item"

func TestViewHoldsItsCommittedRows(t *testing.T) {
	r := newBids(t)
	r.do(quickView("best", best) + "; CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(price) FROM best WITH NO DATA")
	r.want("SELECT sum, count FROM total", "<nil> 0")
	r.do("INSERT INTO bid VALUES ('a', 9)")
	r.want("SELECT * FROM best ORDER BY 1", "a 3, b 5")
	r.do("REFRESH MATERIALIZED VIEW best; REFRESH MATERIALIZED VIEW total")
	r.want("SELECT price FROM best WHERE item = $1", "9", "a")
	r.want("SELECT * FROM total", "2 14")
}

func TestViewAsOf(t *testing.T) {
	r := newManualRig(t)
	start := r.harness.Now()
	r.do("CREATE TABLE t (n bigint); CREATE MATERIALIZED VIEW v AS SELECT count(*), max(n) FROM t WITH NO DATA")
	for n := range 2 {
		r.do("INSERT INTO t VALUES ($1)", n+5)
		r.harness.Advance(time.Second)
	}
	r.do("REFRESH MATERIALIZED VIEW v; INSERT INTO t VALUES (7)")
	r.harness.Advance(time.Second)
	for halves, want := range []string{"<nil> 0", "<nil> 0", "5 1", "5 1", "6 2", "6 2", "6 2"} {
		r.with(weirsql.Options{AsOf: start.Add(time.Duration(halves) * time.Second / 2)}).want("SELECT max, count FROM v", want)
	}
	_, err := r.store.Trim(t.Context(), "t", start.Add(time.Second))
	check(t, err)
	r.with(weirsql.Options{AsOf: r.harness.Now()}).refuse("SELECT * FROM v", weir.ErrGap, `view "v"`)
	r.refuse("CREATE MATERIALIZED VIEW above AS SELECT * FROM v WITH NO DATA", weir.ErrGap, "create it again")

	r.harness.Restart()
	r.store = r.harness.Store()
	r.with(weirsql.Options{}).want("SELECT * FROM v", "2 6")
}

func TestViewThatIsMadeBeforeItsStreamReadsAnyFormat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.do("CREATE TABLE sheet (n bigint); CREATE TABLE events (n bigint)")
	r.do(quickView("v", "SELECT n FROM sheet UNION ALL SELECT n FROM events"))
	r.want("SELECT count(*) FROM information_schema.tables WHERE table_name IN ('sheet', 'events')", "2")
	view, err := r.backend().Watch(t.Context(), backend.Watch{Streams: []string{"sheet"}})
	check(t, err)
	expect.Equal(t, view.Streams["sheet"].Format, "")

	check(t, r.backend().SetFormat(t.Context(), "sheet", "csv"))
	check(t, r.backend().SetFormat(t.Context(), "events", "jsonl"))
	r.add("sheet", `{"n":"12"}`, `{"n":"NA"}`)
	r.add("events", `{"n":3}`)
	r.do("REFRESH MATERIALIZED VIEW v")
	r.want("SELECT n FROM v ORDER BY n", "3, 12, <nil>")
	expect.Equal(t, r.log.count("NA"), 0)
}

func TestRowThatFailsInAViewIsADeadLetter(t *testing.T) {
	r := newBids(t)
	r.do(quickView("v", "SELECT 6 / (price - 3) AS q FROM bid"))
	r.want("SELECT q FROM v ORDER BY q", "-3, 3")
	r.want(`SELECT job, error LIKE '%zero%' FROM "view.v.dead"`, "view.v true")
}

func TestInterruptedCreateLeavesNothing(t *testing.T) {
	r := newManualRig(t) // in which the batch never ends
	r.do("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := r.db.ExecContext(ctx, "CREATE MATERIALIZED VIEW v AS SELECT n FROM t")
		ended <- err
	}()
	eventually(t, "the job starts", func() bool { return r.jobs() != "" })
	cancel()
	expect.Error(t, <-ended, context.Canceled, "not created")
	expect.Equal(t, r.jobs(), "")
	r.want("SELECT table_name FROM information_schema.tables", "t")
}

func TestViewAndAJobOfItsNameDoNotMix(t *testing.T) {
	r := newBids(t)
	register := func(name string) {
		check(t, r.backend().RegisterJob(t.Context(), backend.Register{Job: name, Run: "1", Definition: jobs.Definition{Interval: 5}}))
	}
	register("view.early")
	r.refuse(quickView("early", best), dstream.ErrIncompatible, "view.early")
	r.do(quickView("late", best) + " WITH NO DATA")
	register("view.late")
	r.refuse("SELECT * FROM late", dstream.ErrIncompatible, "view.late")
	r.refuse("REFRESH MATERIALIZED VIEW late", dstream.ErrIncompatible, "view.late")
	r.add("late", "a line")
	r.do("EXPLAIN SELECT * FROM late")
	expect.Equal(t, r.log.count("hides a stream") > 0, true)
	r.do("DROP MATERIALIZED VIEW late")
	expect.Equal(t, r.jobs(), "view.early view.late")
}

func TestReaderOfAViewNeverGetsTheRowsOfItsSuccessor(t *testing.T) {
	for meanwhile, want := range map[string]string{"": "has been dropped", quickView("v", "SELECT price FROM bid"): "created again"} {
		r := newRig(t)
		r.do("CREATE TABLE bid (item text, price bigint); INSERT INTO bid VALUES ('a', 1); " + quickView("v", "SELECT item FROM bid"))
		late := *r
		late.store = backend.As[weir.Store](afterCatalog{r.backend(), sync.OnceFunc(func() { r.do("DROP MATERIALIZED VIEW v; " + meanwhile) })})
		late.with(weirsql.Options{}).refuse("SELECT * FROM v", weir.ErrNotFound, want)
	}
}

// afterCatalog lets something happen once the catalog has been read.
type afterCatalog struct {
	backend.Backend
	happen func()
}

func (b afterCatalog) Catalog(ctx context.Context) (backend.Catalog, error) {
	defer b.happen()
	return b.Backend.Catalog(ctx)
}

func TestJobThatStartsAsItsViewIsDroppedLeavesNothing(t *testing.T) {
	r := newBids(t)
	r.do(quickView("v", best))
	late := *r
	late.store = backend.As[weir.Store](beforeRegister{r.backend(), func() { r.do("DROP MATERIALIZED VIEW v") }})
	late.with(weirsql.Options{}).refuse("REFRESH MATERIALIZED VIEW v", weir.ErrNotFound, "dropped")
	expect.Equal(t, r.jobs(), "")
}

type beforeRegister struct {
	backend.Backend
	happen func()
}

func (b beforeRegister) RegisterJob(ctx context.Context, r backend.Register) error {
	b.happen()
	return b.Backend.RegisterJob(ctx, r)
}

func TestKeepViewsFollowsTheCatalog(t *testing.T) {
	r := newBids(t)
	r.do(quickView("best", best))
	r.keep(weirsql.Options{})
	r.do("INSERT INTO bid VALUES ('c', 2)")
	r.await("SELECT count(*) FROM best", "3")
	for round := range 10 {
		r.do(quickView("v", fmt.Sprintf("SELECT count(*) + %d AS n FROM bid", round)))
		r.want("SELECT n FROM v", fmt.Sprint(4+2*round))
		r.do("INSERT INTO bid VALUES ('c', 2); REFRESH MATERIALIZED VIEW v")
		r.want("SELECT n FROM v", fmt.Sprint(5+2*round))
		r.do("DROP MATERIALIZED VIEW v")
		expect.Equal(t, r.jobs(), "view.best")
	}
	r.do("INSERT INTO bid VALUES ('d', 2)")
	r.await("SELECT count(*) FROM best", "4")
	expect.Equal(t, r.log.count("level="), 0)

	applied := r.header().Applied
	time.Sleep(50 * time.Millisecond) // ten batches
	expect.Equal(t, r.header().Applied, applied)
}

func TestAStatementReadsOneCommitOfAView(t *testing.T) {
	r := newBids(t)
	r.do(quickView("v", "SELECT count(*) AS n FROM bid"))
	before := r.rows("SELECT n FROM v")
	thenCommit := weirsql.Func1("then_commit", func(n int64) (int64, error) {
		return n, r.try("INSERT INTO bid VALUES ('c', 1); REFRESH MATERIALIZED VIEW v")
	})
	r.with(weirsql.Options{Funcs: []weirsql.Func{thenCommit}}).
		want("SELECT max(m) FROM (SELECT then_commit(n) AS m FROM v UNION ALL SELECT then_commit(n) FROM v WHERE n > 0) scans", before)
}

func TestViewWithAGoFunctionIsLeftToAProgramThatHasIt(t *testing.T) {
	r := newBids(t)
	options := weirsql.Options{Funcs: []weirsql.Func{weirsql.Func1("twice", func(n int64) (int64, error) { return 2 * n, nil })}}
	r.with(options).do(quickView("v", "SELECT sum(twice(price)) FROM bid"))
	r.keep(weirsql.Options{})
	r.do(quickView("best", best) + "; INSERT INTO bid VALUES ('c', 1)")
	r.await("SELECT count(*) FROM best", "3")
	r.want("SELECT * FROM v", "18")
	r.refuse("REFRESH MATERIALIZED VIEW v", weir.ErrInvalid, "twice")
	expect.Equal(t, r.log.count("left to another program"), 1)

	r.keep(options)
	r.await("SELECT * FROM v", "20")
	r.do("INSERT INTO bid VALUES ('c', 1); REFRESH MATERIALIZED VIEW v")
	r.want("SELECT * FROM v", "22")
}

func TestKeepViewsTriesAFailedViewAgain(t *testing.T) {
	r := newBids(t)
	r.do(quickView("best", best) + " WITH NO DATA; " + quickView("other", best) + " WITH NO DATA")
	check(t, r.backend().RegisterJob(t.Context(), backend.Register{Job: "view.best", Run: "1", Definition: jobs.Definition{Interval: 5}}))
	r.keep(weirsql.Options{})
	r.await("SELECT count(*) FROM other", "2")
	eventually(t, "the failure is logged", func() bool { return r.log.count("tried again") > 0 })
	check(t, r.backend().ResetJob(t.Context(), backend.Reset{Job: "view.best", Remove: true}))
	r.await("SELECT count(*) FROM best", "2")
}
