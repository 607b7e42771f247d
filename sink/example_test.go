package sink_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

func ExampleFiles() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "weir")
	check(err)
	defer os.RemoveAll(dir)
	store, err := weir.Open(filepath.Join(dir, "store"), weir.Options{})
	check(err)
	defer store.Close()

	job := dstream.NewJob("export", dstream.Options{Batch: 200 * time.Millisecond}, func(g *dstream.Graph) {
		dstream.SaveAs(g.Bytes("events"), "events", func(dst []byte, _ dstream.Batch, row []byte) ([]byte, error) {
			return append(dst, row...), nil
		}, sink.Files(filepath.Join(dir, "out")))
	})
	for _, event := range []string{`{"id":1}`, `{"id":2}`} { // the second run repeats nothing
		check(store.Append(ctx, "events", []byte(event)))
		check(job.Drain(ctx, store, dstream.DrainOptions{}))
	}

	paths, err := filepath.Glob(filepath.Join(dir, "out", "*.jsonl"))
	check(err)
	for _, path := range paths {
		rows, err := os.ReadFile(path)
		check(err)
		fmt.Printf("%s", rows)
	}
	// Output:
	// {"id":1}
	// {"id":2}
}
