package weir_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "weir")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	store, err := weir.Open(dir, weir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := store.Append(ctx, "logs", []byte("started"), []byte("listening")); err != nil {
		log.Fatal(err)
	}
	if err := store.Close(); err != nil {
		log.Fatal(err)
	}

	store, err = weir.Open(dir, weir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	for record, err := range store.Read(ctx, "logs", weir.ReadOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d: %s\n", record.Offset, record.Data)
	}
	// Output:
	// 0: started
	// 1: listening
}

// A job tells OnBatch of each batch as it commits, and Stats has the totals.
func ExampleStore_Stats() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "weir")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	store, err := weir.Open(dir, weir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	if err := store.Append(ctx, "logs", []byte("to be"), []byte("or not")); err != nil {
		log.Fatal(err)
	}

	job := dstream.NewJob("split", dstream.Options{
		Batch:   200 * time.Millisecond,
		OnBatch: func(b weir.BatchStats) { fmt.Printf("batch: %d records, %d rows\n", b.Records, b.Rows) },
	}, func(g *dstream.Graph) {
		dstream.Save(dstream.FlatMap(g.Lines("logs"), dstream.Words), "words", dstream.StreamSink("words"))
	})
	if err := job.Drain(ctx, store, dstream.DrainOptions{}); err != nil {
		log.Fatal(err)
	}

	stats, err := store.Stats(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, job := range stats.Jobs {
		fmt.Printf("%s: %d records done, %d behind\n", job.Name, job.Records, job.Behind)
	}
	// Output:
	// batch: 2 records, 4 rows
	// split: 2 records done, 0 behind
}
