package wal_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weir/weir/wal"
)

func Example() {
	dir, err := os.MkdirTemp("", "wal")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	l, err := wal.Create(dir, wal.Options{})
	if err != nil {
		log.Fatal(err)
	}
	var last wal.Ticket
	for _, word := range []string{"river", "weir"} {
		if last, err = l.Append([]byte("word="), []byte(word)); err != nil {
			log.Fatal(err)
		}
	}
	// Waiting for the last ticket covers the earlier ones.
	if err := last.Wait(context.Background()); err != nil {
		log.Fatal(err)
	}
	if err := l.Close(); err != nil {
		log.Fatal(err)
	}

	for entry, err := range wal.Read(dir) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(entry.Index, string(entry.Data))
	}
	// Output:
	// 1 word=river
	// 2 word=weir
}
