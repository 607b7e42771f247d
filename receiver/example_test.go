package receiver_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

// counter is a source that can be read from any position, so it is exactly once.
type counter struct{ last int }

func (counter) Name() string { return "counter" }

func (c counter) Receive(ctx context.Context, w *receiver.Writer) error {
	stored, _ := strconv.Atoi(string(w.Cursor())) // 0 without a cursor
	for n := stored + 1; n <= c.last; n++ {
		record := []byte(strconv.Itoa(n))
		if err := w.Store(ctx, [][]byte{record}, record); err != nil {
			return err
		}
	}
	return nil
}

func ExampleReceiver() {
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

	for _, last := range []int{2, 3} { // the second run goes on after 2
		if err := receiver.Start(ctx, store, "numbers", receiver.Options{}, counter{last}).Wait(); err != nil {
			log.Fatal(err)
		}
	}
	for record, err := range store.Read(ctx, "numbers", weir.ReadOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", record.Data)
	}
	// Output:
	// 1
	// 2
	// 3
}
