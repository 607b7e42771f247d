package blocks_test

import (
	"fmt"
	"log"

	"github.com/weir/weir/blocks"
)

func Example() {
	var builder blocks.Builder
	builder.Add([]byte("started"))
	builder.Add([]byte("listening"))
	encoded := builder.Encode(nil, blocks.Zstd)

	block, err := blocks.Decode(encoded)
	if err != nil {
		log.Fatal(err)
	}
	for record := range block.All() {
		fmt.Printf("%s\n", record)
	}
	// Output:
	// started
	// listening
}
