package raftrepl_test

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/weirsql"
)

// keepViews runs until stop is called, or the test ends.
func (n *testNode) keepViews() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended, store := make(chan error), n.Store
	go func() { ended <- weirsql.KeepViews(ctx, store, weirsql.Options{}) }()
	stop = sync.OnceFunc(func() {
		cancel()
		check(n.t, <-ended)
	})
	n.t.Cleanup(stop)
	return stop
}

// sql returns the one value of the last statement, if it has any.
func (n *testNode) sql(text string) (value string) {
	n.t.Helper()
	db := sql.OpenDB(weirsql.Connector(n.Store, weirsql.Options{}))
	defer db.Close()
	rows, err := db.QueryContext(patiently(n.t), text)
	check(n.t, err)
	defer rows.Close()
	if rows.Next() {
		check(n.t, rows.Scan(&value))
	}
	check(n.t, rows.Err())
	return value
}

func TestViewSurvivesAFailoverAndReachesANodeThatFetchesASnapshot(t *testing.T) {
	t.Setenv("WEIR_RAFT_LOG_BYTES", "5000")
	const total = "SELECT sum(price) FROM best"
	nodes := newCluster(t, 3)
	stops := map[*testNode]func(){}
	for _, n := range nodes {
		stops[n] = n.keepViews()
	}
	old := leaderOf(t, nodes)
	others := slices.DeleteFunc(slices.Clone(nodes), func(n *testNode) bool { return n == old })

	others[0].sql(`CREATE TABLE bid (item text, price bigint); INSERT INTO bid VALUES ('a', 1), ('b', 5);
		CREATE MATERIALIZED VIEW best WITH (batch = '10ms') AS SELECT item, max(price) AS price FROM bid GROUP BY item`)
	expect.Equal(t, others[0].sql(total), "6")
	expect.Equal(t, others[1].sql("INSERT INTO bid VALUES ('a', 3); REFRESH MATERIALIZED VIEW best; "+total), "8")

	stops[old]()
	old.stop()
	others[0].sql("INSERT INTO bid VALUES ('a', 2), ('b', 7), ('c', 10)")
	heir := leaderOf(t, others)
	eventually(t, "the new leader keeps the view", func() bool { return heir.sql(total) == "20" })

	others[1].sql("CREATE MATERIALIZED VIEW items AS SELECT count(*) FROM best")
	for range 40 {
		heir.add("filler")
	}
	old.start()
	old.add("back")
	expect.Equal(t, old.sql("SELECT * FROM items"), "3")

	old.stop()
	var err error
	old.Store, err = weir.Open(old.dir, weir.Options{NoSocket: true}) // which only reads
	check(t, err)
	expect.Equal(t, old.sql("SELECT count(*) FROM bid JOIN best USING (item), information_schema.tables WHERE table_name = 's'"), "6")
	old.stop()

	old.start()
	old.sql("DROP MATERIALIZED VIEW best CASCADE")
	check(t, backend.CatchUp(patiently(t), heir.backend()))
	info, err := heir.backend().Info(patiently(t))
	check(t, err)
	expect.Equal(t, len(info.Jobs), 0)
}
