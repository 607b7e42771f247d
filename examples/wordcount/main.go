// Wordcount makes up lines of text, stores them in ./wordcount-data, and shows
// each second the top words of the last ten. Stop it with Ctrl-C or kill -9 and
// run it again: it goes on where it was, and counts every line once.
//
//	go run ./examples/wordcount
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/receiver"
	"github.com/weir/weir/sink"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, "wordcount-data", os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, out io.Writer) error {
	store, err := weir.Open(dir, weir.Options{})
	if err != nil {
		return err
	}
	defer store.Close()

	switch cursor, err := store.Cursor(ctx, "lines", chatter{}.Name()); {
	case err != nil:
		return err
	case cursor == nil:
		fmt.Fprintf(out, "Starting in %s. Stop with Ctrl-C or kill -9, then run again.\n", dir)
	default:
		fmt.Fprintf(out, "Resuming in %s after line %s.\n", dir, cursor)
	}

	ingest := receiver.Start(ctx, store, "lines", receiver.Options{Rate: 1000}, chatter{})
	err = wordcount(out).Run(ctx, store)
	ingest.Stop()
	return errors.Join(err, ingest.Wait())
}

type count = dstream.Pair[string, int64]

func wordcount(out io.Writer) *dstream.Job {
	return dstream.NewJob("wordcount", dstream.Options{Batch: time.Second}, func(g *dstream.Graph) {
		lines := g.Lines("lines")
		words := dstream.FlatMap(lines, dstream.Words)
		counts := dstream.CountByValueAndWindow(words, dstream.Window{Length: 10 * time.Second})
		top := dstream.Top(counts, 5, func(a, b count) int { return cmp.Compare(b.Value, a.Value) })
		total := dstream.RunningCountByValue(dstream.Map(lines, func(string) string { return "lines" }), "total")
		dstream.SaveAs(dstream.TransformWith(total.Rows, top, summarize), "summary", withTime, sink.Writer(out))
	})
}

// summarize gives one row for a batch in which the total has changed.
func summarize(_ dstream.Batch, total, top dstream.RDD[count]) (dstream.RDD[string], error) {
	words, err := top.Collect()
	return dstream.MapRDD(total, func(lines count) string {
		text := fmt.Sprintf("%7d lines so far; last 10 s:", lines.Value)
		for _, word := range words {
			text += fmt.Sprintf("  %s %d", word.Key, word.Value)
		}
		return text
	}), err
}

func withTime(dst []byte, b dstream.Batch, text string) ([]byte, error) {
	return fmt.Appendf(dst, "%s %s", b.Time.Format(time.TimeOnly), text), nil
}
