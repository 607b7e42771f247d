package weirsql_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/weirsql"
)

// openShop returns a new store with a stream of orders.
func openShop() (store *weir.Store, remove func()) {
	dir, err := os.MkdirTemp("", "weirsql")
	if err != nil {
		log.Fatal(err)
	}
	if store, err = weir.Open(dir, weir.Options{BlockInterval: 10 * time.Millisecond}); err != nil {
		log.Fatal(err)
	}
	err = store.Append(context.Background(), "orders",
		[]byte(`{"item":"tea","cents":300}`), []byte(`{"item":"jam","cents":450}`), []byte(`{"item":"tea","cents":250}`))
	if err != nil {
		log.Fatal(err)
	}
	return store, func() {
		store.Close()
		os.RemoveAll(dir)
	}
}

func ExampleConnector() {
	store, remove := openShop()
	defer remove()
	db := sql.OpenDB(weirsql.Connector(store, weirsql.Options{}))
	defer db.Close()

	var orders, cents int64
	if err := db.QueryRow("SELECT count(*), sum(cents) FROM orders WHERE item = $1", "tea").Scan(&orders, &cents); err != nil {
		log.Fatal(err)
	}
	fmt.Println(orders, cents)
	// Output: 2 550
}

func ExampleKeepViews() {
	store, remove := openShop()
	defer remove()
	db := sql.OpenDB(weirsql.Connector(store, weirsql.Options{}))
	defer db.Close()

	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- weirsql.KeepViews(ctx, store, weirsql.Options{}) }()

	_, err := db.Exec("CREATE MATERIALIZED VIEW sales WITH (batch = '10ms') AS SELECT item, sum(cents) AS cents FROM orders GROUP BY item")
	if err != nil {
		log.Fatal(err)
	}
	var cents int64
	if err := db.QueryRow("SELECT cents FROM sales WHERE item = 'jam'").Scan(&cents); err != nil {
		log.Fatal(err)
	}
	stop()
	fmt.Println(cents, <-stopped)
	// Output: 450 <nil>
}

func ExampleNewJob() {
	store, remove := openShop()
	defer remove()

	ctx, options := context.Background(), weirsql.Options{Job: dstream.Options{Batch: 10 * time.Millisecond}}
	job, err := weirsql.NewJob(ctx, store, "large", "SELECT item, cents FROM orders WHERE cents >= 300", sink.Writer(os.Stdout), options)
	if err != nil {
		log.Fatal(err)
	}
	if err := job.Drain(ctx, store, dstream.DrainOptions{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"item":"tea","cents":300}
	// {"item":"jam","cents":450}
}

func ExampleFunc2() {
	store, remove := openShop()
	defer remove()
	bar := weirsql.Func2("bar", func(cents, step int64) (string, error) { return strings.Repeat("#", int(cents/step)), nil })
	db := sql.OpenDB(weirsql.Connector(store, weirsql.Options{Funcs: []weirsql.Func{bar}}))
	defer db.Close()

	var line string
	if err := db.QueryRow("SELECT item || ' ' || bar(cents, 100) FROM orders ORDER BY cents DESC LIMIT 1").Scan(&line); err != nil {
		log.Fatal(err)
	}
	fmt.Println(line)
	// Output: jam ####
}
