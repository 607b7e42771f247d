// Reconcile joins each order to its customer as of the order's time, matches its
// payment, and gives an alert if there is none within 15 minutes. It runs on a
// made-up morning in a temporary store, and prints what each output got.
//
//	go run ./examples/reconcile
//
// With -year it backfills a made-up year instead, and prints how the alerts would
// differ under a rule of 10 minutes.
//
//	go run ./examples/reconcile -year
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

// Each delivery has a stream and a record on each line. Ada moves between her two
// orders, and never pays the second. Bob has been deleted when he orders. Nobody
// has ordered o9, o4 is malformed, and o5 comes too late.
var deliveries = []string{`customers {"time":"2025-06-02T09:00:00Z","id":"ada","city":"London"}
customers {"time":"2025-06-02T09:00:00Z","id":"bob","city":"Oslo"}
orders {"time":"2025-06-02T09:01:00Z","id":"o1","customer":"ada","cents":1200}
customers {"time":"2025-06-02T09:02:00Z","id":"ada","city":"Paris"}
customers {"time":"2025-06-02T09:03:00Z","id":"bob","deleted":true}
orders {"time":"2025-06-02T09:04:00Z","id":"o2","customer":"ada","cents":800}
orders {"time":"2025-06-02T09:05:00Z","id":"o3","customer":"bob","cents":450}
orders {"time":"2025-06-02T09:06:00Z","id":"o4","customer":"ada","cents":"many"}
payments {"time":"2025-06-02T09:07:00Z","order":"o3","cents":450}
payments {"time":"2025-06-02T09:08:00Z","order":"o9","cents":9900}
payments {"time":"2025-06-02T09:10:00Z","order":"o1","cents":1200}
customers {"time":"2025-06-02T09:30:00Z","heartbeat":true}
orders {"time":"2025-06-02T09:30:00Z","heartbeat":true}
payments {"time":"2025-06-02T09:30:00Z","heartbeat":true}`,
	`orders {"time":"2025-06-02T09:09:00Z","id":"o5","customer":"ada","cents":300}`,
}

func main() {
	year := flag.Bool("year", false, "backfill a year, and diff its alerts against a rule of 10 minutes")
	flag.Parse()
	show := showMorning
	if *year {
		show = showYear
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, os.Stdout, show); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

// run calls show with a temporary store.
func run(ctx context.Context, report io.Writer, show func(context.Context, *weir.Store, io.Writer) error) error {
	dir, err := os.MkdirTemp("", "reconcile")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := weir.Open(dir, weir.Options{BlockInterval: batch})
	if err != nil {
		return err
	}
	defer store.Close()
	return show(ctx, store, report)
}

func showMorning(ctx context.Context, store *weir.Store, report io.Writer) error {
	for _, delivery := range deliveries {
		for line := range strings.SplitSeq(delivery, "\n") {
			stream, record, _ := strings.Cut(line, " ")
			if err := store.Append(ctx, stream, []byte(record)); err != nil {
				return err
			}
		}
		if err := reconcileJob(payWithin).Drain(ctx, store, dstream.DrainOptions{}); err != nil { // a service would call Run
			return err
		}
	}
	for _, stream := range []string{"paid", "unpaid", "stray-payments", "late-orders", "late-payments", "dead-letters"} {
		fmt.Fprintf(report, "%s:\n", stream)
		for record, err := range store.Read(ctx, stream, weir.ReadOptions{}) {
			if errors.Is(err, weir.ErrNotFound) { // an output has no stream until it has a row
				break
			} else if err != nil {
				return err
			}
			fmt.Fprintf(report, "  %s\n", record.Data)
		}
	}
	return nil
}
