// Metering bills API usage into SQLite, exactly once. It makes up its own
// requests. Stop it in any way, kill -9 included, and run it again: it goes on
// where it was, and the totals come out the same.
//
//	go run ./examples/metering -dir /tmp/metering
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/receiver"
	"github.com/weir/weir/sink"
)

func main() {
	dir := flag.String("dir", "metering-data", "directory for the store and the database")
	requests := flag.Int("requests", 30_000, "requests to make up in all, counting earlier runs")
	rate := flag.Float64("rate", 10_000, "requests a second; 0 for no limit")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, *dir, traffic{*requests}, *rate, os.Stdout); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, source receiver.Receiver, rate float64, report io.Writer) error {
	store, err := weir.Open(filepath.Join(dir, "store"), weir.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	db, err := sql.Open("sqlite", filepath.Join(dir, "billing.db")+"?_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS usage (customer TEXT PRIMARY KEY, units BIGINT NOT NULL)`); err != nil {
		return err
	}

	ingest := receiver.Start(ctx, store, "requests", receiver.Options{Rate: rate}, source)
	err = meteringJob(db).Drain(ctx, store, dstream.DrainOptions{After: ingest.Done()})
	ingest.Stop()
	if err := errors.Join(err, ingest.Wait()); err != nil {
		return err
	}
	return printUsage(ctx, db, report)
}

type usage = dstream.Pair[string, int64]

func meteringJob(db *sql.DB) *dstream.Job {
	return dstream.NewJob("metering", dstream.Options{Batch: 200 * time.Millisecond}, func(g *dstream.Graph) {
		perRequest := dstream.TryMap(g.Bytes("requests"), func(record []byte) (usage, error) {
			var r request
			err := json.Unmarshal(record, &r)
			return usage{Key: r.Customer, Value: r.Units}, err
		})
		perCustomer := dstream.ReduceByKey(perRequest, func(a, b int64) int64 { return a + b })
		dstream.SaveRows(perCustomer, "usage", sink.SQL(db, addUsage))
	})
}

// addUsage would overcharge if it ran twice for a batch. The sink sees to it
// that only one run commits.
func addUsage(ctx context.Context, tx *sql.Tx, _ time.Time, rows []usage) error {
	for _, row := range rows {
		_, err := tx.ExecContext(ctx, `INSERT INTO usage VALUES ($1, $2)
			ON CONFLICT (customer) DO UPDATE SET units = usage.units + excluded.units`, row.Key, row.Value)
		if err != nil {
			return err
		}
	}
	return nil
}

func printUsage(ctx context.Context, db *sql.DB, w io.Writer) error {
	rows, err := db.QueryContext(ctx, `SELECT customer, units FROM usage ORDER BY customer`)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var row usage
		if err := rows.Scan(&row.Key, &row.Value); err != nil {
			return err
		}
		fmt.Fprintf(w, "%-8s %8d units\n", row.Key, row.Value)
	}
	return rows.Err()
}
