package weir_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weir/weir"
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
